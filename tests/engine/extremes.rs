//! Huge logs, certain states, empty sequences, broken sources and huge chains: the right answer, or an error that says
//! where.

use std::ops::Range;

use hmm_compare::STRATEGIES;
use hmm_core::{
    Buffer, Chain, Error, Layout, Likelihoods, LogLikelihoods, Plan, Potentials, Source, StreamOptions, Symbols, Table,
    Transitions,
};
use markova::{Backend, Planner};

use crate::{assert_close, noise};

fn plans(start: &[f64], matrix: &[f64]) -> impl Iterator<Item = Plan> + use<> {
    let chain = Chain::new(start, Transitions::dense(start.len(), matrix).unwrap(), None).unwrap();
    Backend::available().map(move |backend| Planner::default().with_backend(backend).unwrap().plan(&chain))
}

#[test]
fn viterbi_keeps_the_order_of_states_that_an_outlier_put_far_behind() {
    for outlier in [-1e7, -1e17, -1e200] {
        for gap in [0, 5000] {
            // The third state leads until the last step. The second is then 1.5 times as likely as the first.
            let last = [0.5f64.ln(), 0.25f64.ln(), f64::NEG_INFINITY];
            let logs = [&[outlier, outlier, 0.0][..], &vec![-1.0; 3 * gap], &last].concat();
            let source = LogLikelihoods::new(3, &logs).unwrap();
            for plan in plans(&[0.2, 0.6, 0.2], &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]) {
                let expected = vec![1; gap + 2];
                assert!(plan.viterbi(&[&source as &dyn Source; 9]).unwrap().iter().all(|path| path.states == expected));
                assert!(plan.activity().fallback_steps > 0);
                assert_eq!(plan.beam_search(&source, 3).unwrap().states, expected);
                let ranked = plan.best_paths(&source, 2).unwrap();
                assert_eq!([ranked[0].states[0], ranked[1].states[0]], [1, 0]);
                let mut stream = plan.stream(StreamOptions { lag: None, undecided: Some(10_000) }).unwrap();
                stream.push(&source).unwrap();
                assert_eq!([stream.decided().to_vec(), stream.ending().unwrap().decided].concat(), expected);
            }
        }
    }
}

#[test]
fn a_route_through_silent_states_may_be_less_likely_than_any_float() {
    // State 0 leads to state 1 only by way of all silent states, in their order or against it.
    for (silent, is_reversed) in [(600, false), (600, true), (2000, false)] {
        let mut route: Vec<usize> = (2..2 + silent).collect();
        if is_reversed {
            route.reverse();
        }
        route.push(1);
        let edges = route.windows(2).map(|pair| (pair[0], pair[1], 0.25)).chain([(0, route[0], 1.0)]);
        let mut start = vec![0.0; 2 + silent];
        start[0] = 1.0;
        let chain = Chain::new(&start, Transitions::sparse(2 + silent, edges).unwrap(), None).unwrap();
        let chain = chain.with_silent(silent).unwrap();
        let logs = LogLikelihoods::new(2, &[0.0; 4]).unwrap();
        let expected = silent as f64 * 0.25f64.ln();
        for backend in Backend::available() {
            let plan = Planner::default().with_backend(backend).unwrap().plan(&chain);
            assert_close(&plan.score(&[&logs]).unwrap(), &[expected], 1e-12);
            let mut posteriors = [0.0; 4];
            assert_close(&plan.posteriors_into(&[&logs], &mut posteriors).unwrap(), &[expected], 1e-12);
            assert_close(&posteriors, &[1.0, 0.0, 0.0, 1.0], 1e-12);
        }
    }
}

#[test]
fn a_leader_that_cannot_emit_leaves_the_state_far_behind_it() {
    // State 1 can only be stayed in. It falls far behind state 0, which cannot emit symbol 1 but can follow it.
    let table = Table::new(2, vec![1.0, 0.01, 0.0, 0.99]).unwrap();
    let symbols = [vec![0; 1000], vec![1, 0]].concat();
    let expected = 1001.0 * (0.5f64 * 0.01).ln() + 0.5f64.ln() + 0.99f64.ln() + 101f64.ln();
    for plan in plans(&[0.5, 0.5], &[1.0, 0.0, 0.5, 0.5]) {
        assert_close(&plan.score(&[&Symbols::new(&table, &symbols).unwrap()]).unwrap(), &[expected], 1e-12);
    }
}

#[test]
fn huge_logs_that_cancel_leave_the_small_ones() {
    let logs = [1e15, 1e15, -1.3, -1.3, -1e15, -1e15];
    let source = LogLikelihoods::new(2, &logs).unwrap();
    for plan in plans(&[0.5, 0.5], &[0.9, 0.1, 0.1, 0.9]) {
        for count in [1, 16] {
            let sources = vec![&source as &dyn Source; count];
            assert_close(&plan.score(&sources).unwrap(), &vec![-1.3; count], 1e-14);
            assert_close(
                &plan.expect_into(&sources, None, &mut ()).unwrap().log_likelihoods,
                &vec![-1.3; count],
                1e-14,
            );
            assert_close(&[plan.viterbi(&sources).unwrap()[0].log_probability], &[0.405f64.ln() - 1.3], 1e-14);
        }
    }
}

/// Gives a bad value for the second state at one step.
struct Broken {
    steps: usize,
    bad_step: usize,
    bad_value: f64,
}

impl Source for Broken {
    fn states(&self) -> usize {
        2
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        buffer.logs = vec![-1.0; steps.len()];
        buffer.logs.extend(steps.clone().map(|step| if step == self.bad_step { self.bad_value } else { -2.0 }));
        Likelihoods::Logs { logs: &buffer.logs, steps: steps.len() }
    }
}

#[test]
fn a_source_that_gives_no_likelihood_is_named_by_every_call() {
    let good = LogLikelihoods::new(2, &[0.0; 6]).unwrap();
    for (steps, bad_step, bad_value) in [(3, 0, f64::NAN), (50_000, 31_234, f64::NAN), (700, 699, f64::INFINITY)] {
        let broken = Broken { steps, bad_step, bad_value };
        for plan in plans(&[0.5, 0.5], &[0.9, 0.1, 0.1, 0.9]) {
            let both: [&dyn Source; 2] = [&good, &broken];
            let of_the_second = [
                plan.score(&both).err(),
                plan.viterbi(&both).err(),
                plan.expect_into(&both, None, &mut ()).err(),
                plan.posteriors_into(&both, &mut vec![0.0; 6 + 2 * steps]).err(),
            ];
            let of_the_only = [
                plan.best_paths(&broken, 2).err(),
                plan.beam_search(&broken, 2).err(),
                plan.sample_paths(&broken, 1, &mut || 0.5).err(),
                plan.score_path(&broken, vec![0; steps]).err(),
                plan.forward_lattice(&broken).err(),
                plan.viterbi_lattice(&broken).err(),
                plan.stream(StreamOptions::default()).unwrap().push(&broken).err(),
            ];
            for (expected, error) in
                of_the_second.map(|error| (1, error)).into_iter().chain(of_the_only.map(|error| (0, error)))
            {
                let Some(Error::BadSource { sequence, position, cause }) = error else { panic!("{plan}: {error:?}") };
                assert_eq!((sequence, position), (expected, bad_step + 1));
                assert!(cause.contains("state 2"), "{cause}");
            }
        }
    }
}

#[test]
fn a_source_that_leaves_its_table_is_an_error() {
    struct Stray(Table);

    impl Source for Stray {
        fn states(&self) -> usize {
            2
        }

        fn steps(&self) -> usize {
            1
        }

        fn table(&self) -> Option<&Table> {
            Some(&self.0)
        }

        fn fill<'a>(&'a self, _: Range<usize>, _: &'a mut Buffer) -> Likelihoods<'a> {
            Likelihoods::Indexed { table: &self.0, index: &[7] }
        }
    }
    for width in [2, 3] {
        let stray = Stray(Table::new(width, vec![0.5; 6]).unwrap());
        for plan in plans(&[0.5, 0.5], &[0.9, 0.1, 0.1, 0.9]) {
            assert!(matches!(plan.score(&[&stray]), Err(Error::BadSource { position: 1, .. })));
        }
    }
}

#[test]
fn work_that_could_never_finish_is_refused_at_once() {
    let states = Chain::MAX_STATES;
    let ring = Transitions::sparse(states, (0..states).map(|state| (state, (state + 1) % states, 1.0))).unwrap();
    let plan = Planner::default().plan(&Chain::new(&vec![1.0 / states as f64; states], ring, None).unwrap());

    struct Endless(usize, usize);

    impl Source for Endless {
        fn states(&self) -> usize {
            self.0
        }

        fn steps(&self) -> usize {
            self.1
        }

        fn fill<'a>(&'a self, _: Range<usize>, _: &'a mut Buffer) -> Likelihoods<'a> {
            panic!("the call should have been refused")
        }
    }
    let error = plan.best_paths(&Endless(states, 1000), 100).unwrap_err();
    assert!(error.to_string().contains("ask for fewer paths"), "{error}");
    // This would take 2⁴⁷ bytes, which is more than a process can address.
    let error = plan.expect_into(&[&Endless(states, 1 << 42)], None, &mut ()).unwrap_err();
    assert!(error.to_string().contains("more memory than there is"), "{error}");
}

/// Four states without emissions, which stay with probability 0.7. The move into one step may be NaN.
struct Moving {
    steps: usize,
    bad_step: Option<usize>,
}

impl Source for Moving {
    fn states(&self) -> usize {
        4
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        buffer.logs = vec![0.0; 4 * steps.len()];
        Likelihoods::Logs { logs: &buffer.logs, steps: steps.len() }
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        let log = |edge: usize, step| match (self.bad_step == Some(step), edge.is_multiple_of(5)) {
            (true, _) => f64::NAN,
            (false, stays) => if stays { 0.7f64 } else { 0.1 }.ln(),
        };
        buffer.logs = (0..16).flat_map(|edge| steps.clone().map(move |step| log(edge, step))).collect();
        &buffer.logs
    }
}

fn varying_plans() -> impl Iterator<Item = Plan> {
    let chain = Chain::new(&[0.25; 4], Transitions::dense(4, &[0.25; 16]).unwrap(), None).unwrap().varying();
    Backend::available().map(move |backend| Planner::default().with_backend(backend).unwrap().plan(&chain))
}

#[test]
fn a_lane_that_ends_early_adds_nothing_to_the_counts_of_a_varying_chain() {
    for lengths in [&[150, 150, 150, 10, 150, 150, 150, 150][..], &[3397]] {
        let sequences: Vec<Moving> = lengths.iter().map(|&steps| Moving { steps, bad_step: None }).collect();
        let sources: Vec<&dyn Source> = sequences.iter().map(|sequence| sequence as &dyn Source).collect();
        let moves = lengths.iter().map(|steps| steps - 1).sum::<usize>() as f64;
        for plan in varying_plans() {
            let edges = plan.expect_into(&sources, None, &mut ()).unwrap().edges;
            assert_close(&edges[..2], &[0.25 * 0.7 * moves, 0.25 * 0.1 * moves], 1e-10);
        }
    }
}

#[test]
fn a_bad_move_is_blamed_on_the_step_that_it_leads_into() {
    let source = Moving { steps: 10, bad_step: Some(5) };
    for plan in varying_plans() {
        let mut stream = plan.stream(StreamOptions::default()).unwrap();
        let errors = [
            plan.score(&[&source]).err(),
            plan.forward_lattice(&source).err(),
            plan.backward_lattice(&source).err(),
            plan.viterbi_lattice(&source).err(),
            stream.push(&source).err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Some(Error::BadSource { position: 6, .. }))), "{errors:?}");
        assert_eq!(stream.steps(), 5);
    }
}

#[test]
fn the_paths_before_an_impossible_sequence_do_not_depend_on_the_threads() {
    let chain = Chain::new(&[0.5; 2], Transitions::dense(2, &[0.9, 0.1, 0.1, 0.9]).unwrap(), None).unwrap();
    let table = Table::new(2, vec![0.9, 0.1, 0.1, 0.9, 0.0, 0.0]).unwrap();
    let possible = crate::noise(3000);
    let impossible = [&possible[..], &[2]].concat();
    let [possible, impossible] = [&possible, &impossible].map(|symbols| Symbols::new(&table, symbols).unwrap());
    let layout = Layout { block: Some(10), chunk: Some(4), task: Some(20), ..Layout::default() };
    let handed_out = [1, 2, 16].map(|threads| {
        let plan = Planner::default().with_threads(threads).unwrap().plan(&chain).with_layout(layout);
        let mut total = 0;
        let commit = |count: &mut usize| {
            total += std::mem::take(count);
            Ok(())
        };
        let sources: [&dyn Source; 3] = [&possible, &possible, &impossible];
        let error = plan.stream_paths(&sources, || 0, |count, _, states| *count += states.len(), commit);
        assert_eq!(error, Err(Error::Impossible { sequence: 2, position: 3001 }));
        total
    });
    assert_eq!(handed_out, [6000; 3]);
}

fn planners() -> impl Iterator<Item = Planner> {
    Backend::available().map(|backend| Planner::default().with_backend(backend).unwrap())
}

/// Logs of two states, of which one is all but certain at each step.
fn decisive_logs(steps: usize) -> Vec<f64> {
    let row = |(step, bit): (usize, u32)| {
        let winner = -0.1 * (step % 17) as f64;
        if bit == 0 { [winner, -60.0] } else { [-60.0, winner] }
    };
    noise(steps).into_iter().enumerate().flat_map(row).collect()
}

#[test]
fn no_marginal_of_a_state_or_a_pair_passes_1() {
    for (planner, steps) in planners().flat_map(|planner| [2, 300, 12_000].map(|steps| (planner.clone(), steps))) {
        let (states, pairs) = (decisive_logs(steps), [-0.1, -2.3, -1.7, -0.3].repeat(steps - 1));
        let marginals = planner.marginals(&Potentials::new(2, &states, &pairs).unwrap()).unwrap();
        for probabilities in [marginals.states, marginals.pairs] {
            let highest = probabilities.into_iter().fold(0.0, f64::max);
            assert!((1.0 - 1e-15..=1.0).contains(&highest), "{highest:?} in {steps} steps");
        }
    }
}

/// One state that emits, and two silent ones. Both of those can end, and the first leads to the second.
fn skippable() -> Chain {
    let transitions = Transitions::dense(3, &[0.5, 0.0, 0.0, 0.1, 0.0, 0.5, 0.4, 0.0, 0.0]).unwrap();
    Chain::new(&[0.75, 0.25, 0.0], transitions, Some(&[0.5, 0.4, 0.6])).unwrap().with_silent(2).unwrap()
}

#[test]
fn the_lengths_of_a_model_with_an_end_have_probabilities_that_sum_to_1() {
    let zeros = [0.0; 70];
    let sequences: Vec<_> = (0..70).map(|steps| LogLikelihoods::new(1, &zeros[..steps]).unwrap()).collect();
    let sources: Vec<&dyn Source> = sequences.iter().map(|sequence| sequence as _).collect();
    for plan in planners().map(|planner| planner.plan(&skippable())) {
        let probabilities: Vec<f64> = plan.score(&sources).unwrap().into_iter().map(f64::exp).collect();
        assert_close(&[probabilities[0], probabilities.iter().sum()], &[0.25 * (0.4 + 0.5 * 0.6), 1.0], 1e-14);
        assert_close(&[plan.viterbi(&sources).unwrap()[0].log_probability], &[(0.25f64 * 0.4).ln()], 1e-14);

        let counts = plan.expect(&sources[..1], || (), |(), _, _| {}, |()| {}).unwrap();
        assert_close(&counts.start, &[0.0, 1.0, 0.0], 1e-14);
        assert_close(&counts.edges, &[0.0, 0.0, 3.0 / 7.0, 0.0], 1e-14);
        assert_close(&counts.end, &[0.0, 4.0 / 7.0, 3.0 / 7.0], 1e-14);
    }
}

#[test]
fn an_empty_sequence_is_impossible_if_the_end_needs_an_observation() {
    let chain = Chain::new(&[1.0], Transitions::dense(1, &[0.5]).unwrap(), Some(&[0.5])).unwrap();
    let [one, empty] = [&[0.0][..], &[]].map(|logs| LogLikelihoods::new(1, logs).unwrap());
    for planner in planners() {
        let plan = planner.plan(&chain);
        assert_close(&plan.score(&[&one, &empty]).unwrap(), &[0.5f64.ln(), f64::NEG_INFINITY], 1e-15);
        assert_eq!(plan.viterbi(&[&one, &empty]), Err(Error::Empty { sequence: 1 }));
        assert_eq!(plan.posteriors_into(&[&one, &empty], &mut [0.0]), Err(Error::Empty { sequence: 1 }));
        assert_eq!(planner.plan(&chain.without_end()).score(&[&empty]), Ok(vec![0.0]));
    }
}

#[test]
fn an_offset_that_all_states_share_costs_single_precision_no_digits() {
    let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[0.9, 0.1, 0.2, 0.8]).unwrap(), None).unwrap();
    let strategies = STRATEGIES.iter().filter(|strategy| strategy.name.ends_with("-f32"));
    // The longer sequence runs in lanes.
    for (strategy, repeats) in strategies.flat_map(|strategy| [(strategy, 20), (strategy, 5000)]) {
        let logs = [-1000000.11, -1000000.73, -1000001.37, -1000000.29, -1000000.52, -1000000.55].repeat(repeats);
        let source = LogLikelihoods::new(2, &logs).unwrap();
        let [single, double] = [strategy.prepare, hmm_logspace::plan].map(|prepare| {
            let mut posteriors = vec![0.0; logs.len()];
            let score = prepare(&chain).posteriors_into(&[&source], &mut posteriors).unwrap()[0];
            (score, posteriors)
        });
        assert_close(&[single.0], &[double.0], 1e-12);
        assert_close(&single.1, &double.1, 1e-5);
    }
}
