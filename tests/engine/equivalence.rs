//! Every backend and instruction set through the equivalence suite, which varies the layouts.
//!
//! `MARKOVA_SEED` and `MARKOVA_CASES` draw other cases, or more.

use hmm_compare::Unguarded;
use hmm_compare::suite::{Case, Suite};
use hmm_core::{Chain, LogLikelihoods, Plan, Source, Transitions};
use hmm_simd::Isa;
use markova::{Backend, Planner};
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn suite() -> Suite {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    Suite::default().seed(setting("MARKOVA_SEED", 1).into()).cases(setting("MARKOVA_CASES", 300))
}

fn passes(outcome: Result<(), String>) {
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

fn backend_passes(backend: Backend) {
    let planner = Planner::default().with_backend(backend).unwrap().with_threads(1).unwrap();
    passes(suite().run(&|chain| planner.plan(chain)));
}

#[cfg(feature = "logspace")]
#[test]
fn backend_logspace() {
    backend_passes(Backend::LogSpace);
}

#[cfg(feature = "scaled")]
#[test]
fn backend_scaled() {
    backend_passes(Backend::Scaled);
}

#[cfg(feature = "simd")]
#[test]
fn backend_simd() {
    backend_passes(Backend::Simd);
}

#[test]
fn scaling_alone_is_right_or_refuses() {
    passes(suite().guard_may_fire().run(&hmm_scaled::plan));
}

#[test]
fn simd_alone_is_right_or_refuses_on_every_instruction_set() {
    for isa in Isa::available() {
        let outcome = suite().guard_may_fire().run(&|chain| hmm_simd::plan_for(chain, isa).without_fallbacks());
        passes(outcome.map_err(|failure| format!("{}: {failure}", isa.name())));
    }
}

#[test]
fn the_kernel_with_exponents_passes_without_vectors_and_on_every_instruction_set() {
    for isa in Isa::available().into_iter().map(Some).chain([None]) {
        let prepare = |chain: &Chain| hmm_logspace::as_fallback(hmm_simd::extended_plan(chain, isa));
        passes(suite().cases(100).run(&prepare).map_err(|failure| format!("{isa:?}: {failure}")));
    }
}

#[test]
fn the_kernel_with_exponents_refuses_a_huge_log_only_where_it_matters() {
    let chain = Chain::new(&[0.5, 0.5, 0.0], Transitions::dense(3, &[0.25; 9]).unwrap(), None).unwrap();
    let plan = hmm_simd::extended_plan(&chain, Some(Isa::best()));
    // The last state has collapsed onto a value that never comes, and the other two explain the data.
    for repeats in [5, 10_000] {
        let logs = [-0.5, -900.0, -1e20, -2.0, -0.25, -3e15].repeat(repeats);
        let source = LogLikelihoods::new(3, &logs).unwrap();
        let [exponents, log_space] = [plan.clone(), hmm_logspace::plan(&chain)].map(|plan| {
            let mut posteriors = vec![0.0; logs.len()];
            let scores = plan.posteriors_into(&[&source], &mut posteriors).unwrap();
            [scores, posteriors].concat()
        });
        crate::assert_close(&exponents, &log_space, 1e-13);
    }
    // Only the third state explains the first step well, but no sequence starts in it.
    let source = LogLikelihoods::new(3, &[-1e15, -2e15, 0.0]).unwrap();
    assert!(matches!(plan.score(&[&source]), Err(hmm_core::Error::LostState { .. })));
    assert_eq!(hmm_logspace::as_fallback(plan).score(&[&source]), Ok(vec![-1e15 + 0.5f64.ln()]));
}

#[test]
fn a_lane_that_joins_at_a_rescale_is_not_taken_for_lost() {
    let transitions = Transitions::dense(2, &[0.5, 0.5, 0.25, 0.25]).unwrap();
    let chain = Chain::new(&[0.5, 0.5], transitions, Some(&[0.0, 0.5])).unwrap();
    let logs = [0.0, -30.0].repeat(160);
    for isa in Isa::available() {
        for short in 1..160 {
            let [long, short] = [160, short].map(|steps| LogLikelihoods::new(2, &logs[..2 * steps]).unwrap());
            let sources: Vec<&dyn Source> = [&long as &dyn Source, &short].repeat(4);
            let plan = hmm_simd::plan_for(&chain, isa).without_fallbacks();
            assert_eq!(plan.expect(&sources, || (), |(), _, _| {}, |()| {}).err(), None);
        }
    }
}

#[test]
fn the_suite_fails_without_the_guard() {
    let unguarded = |chain: &Chain| Plan::new("unguarded", chain, Unguarded);
    for part in [Suite::against_enumeration, Suite::at_length] {
        let failure = part(Suite::default().guard_may_fire(), &unguarded).unwrap_err();
        assert!(failure.contains("] is "), "a wrong number was due, not: {failure}");
    }
}

#[test]
fn threads_never_change_a_bit() {
    let planners = [1, 2, 5].map(|threads| Planner::default().with_threads(threads).unwrap());
    let config = Config { cases: 100, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&Case::long(), |case| {
        let instance = case.build();
        let sources = instance.sources();
        let sources: Vec<&dyn Source> = sources.iter().map(|source| &**source).collect();
        let [one, two, five] = planners.each_ref().map(|planner| {
            let plan = planner.plan(&instance.chain).with_layout(case.layout);
            let mut posteriors = Vec::<f64>::new();
            let counts = plan.expect(&sources, Vec::new, |own, _, rows| own.extend(rows), |own| posteriors.append(own));
            (plan.score(&sources), plan.viterbi(&sources), counts, posteriors)
        });
        proptest::prop_assert!(one == two && one == five);
        Ok(())
    });
    passes(outcome.map_err(|failure| failure.to_string()));
}
