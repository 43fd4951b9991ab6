//! The equivalence suite. Any backend's `plan` function can be put through it:
//!
//! ```
//! hmm_compare::suite::Suite::default().cases(20).run(&hmm_logspace::plan)?;
//! # Ok::<(), String>(())
//! ```
//!
//! Backends that share recursions share bugs, so short cases are held against a list of every path.
//! Long ones are held against log space run as one block, which has no checkpoints, chunks or lanes.

mod answers;
mod case;
mod extras;
mod streams;
mod trees;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use answers::{Answers, Tolerance};
pub use answers::{LOG_TOLERANCE, POSTERIOR_TOLERANCE, close};
pub use case::{Case, Instance};
use hmm_core::{Activity, Chain, Error, Layout, Plan, Source, Workers};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use crate::Enumeration;

/// A backend: its `plan` function.
pub type Prepare<'a> = &'a dyn Fn(&Chain) -> Plan;

/// A seeded run of the suite. Failures are shrunk, and come back as a description.
#[derive(Clone, Copy, Debug)]
pub struct Suite {
    cases: u32,
    seed: u64,
    guard_may_fire: bool,
    tolerance: Tolerance,
}

impl Default for Suite {
    fn default() -> Self {
        let tolerance = Tolerance { log: LOG_TOLERANCE, posterior: POSTERIOR_TOLERANCE };
        Self { cases: 256, seed: 1, guard_may_fire: false, tolerance }
    }
}

/// Why a case did not pass.
enum Failure {
    Wrong(String),
    Refused(Error),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Wrong(message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

fn ensure(holds: bool, message: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(message().into()) }
}

impl Suite {
    /// Tries this many cases in each part.
    pub fn cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// Draws other cases.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// For a plan without a fallback: accepts [`Error::LostState`], except on cases that are
    /// nowhere near the end of a float's range. A wrong number still fails.
    pub fn guard_may_fire(self) -> Self {
        Self { guard_may_fire: true, ..self }
    }

    /// For a kernel whose sums are approximate: each number may be off by this, times its size if that is more than 1.
    /// Viterbi's paths must still be the same.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Tolerance { log: tolerance, posterior: tolerance }, ..self }
    }

    /// Runs every part.
    pub fn run(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.against_enumeration(prepare)?;
        self.at_length(prepare)?;
        self.at_scale(prepare)?;
        self.other_algorithms(prepare)?;
        self.streams(prepare)?;
        self.trees(prepare)
    }

    /// Score, posteriors, the E-step and Viterbi, against every path of short sequences.
    pub fn against_enumeration(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.each(Case::short(), prepare, against_enumeration)
    }

    /// The four operations against log space, at sizes that enumeration cannot reach. The paths must be identical.
    pub fn at_length(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.each(Case::long(), prepare, against_log_space)
    }

    /// The four operations against log space, at the sizes at which the default layout takes its fast paths. It fails
    /// unless the plan took each one that it has: lanes, guessed chunks, warm-ups, stored backpointers, threads and the
    /// fallback.
    pub fn at_scale(self, prepare: Prepare<'_>) -> Result<(), String> {
        let workers = Arc::new(Threads::default());
        let mut taken = Activity::default();
        let mut is_guarded = false;
        let mut has_lanes = false;
        let mut stores_pointers = false;
        for case in Case::large() {
            let plan = self.attempt(&case, &|chain| prepare(chain).with_workers(workers.clone()), against_log_space);
            let plan = plan.map_err(|message| format!("{message}: {case:?}"))?;
            taken.merge(plan.activity());
            // The fallback would hide a kernel that is wrong wherever the guard fires.
            if case.is_benign() && plan.activity().fallback_steps > 0 {
                let percent = 100.0 * plan.activity().fallback_share();
                return Err(format!("the kernel left {percent:.1}% of its steps to the fallback: {case:?}"));
            }
            is_guarded |= plan.domain().is_linear();
            has_lanes |= plan.lanes() > 1;
            stores_pointers |= plan.stores_pointers();
        }
        let paths = [
            ("lanes", !has_lanes || taken.lane_steps > 0),
            ("one chain at a time", taken.single_steps > 0),
            ("seams", taken.seam_steps > 0),
            // The rows of an approximate kernel need never meet closely enough.
            ("warm-ups", self.tolerance.log > LOG_TOLERANCE || taken.warm_up_steps > 0),
            ("stored backpointers", !stores_pointers || taken.pointer_steps > 0),
            ("threads", workers.were_used.load(Ordering::Relaxed)),
            ("the guard", !is_guarded || taken.guard_position.is_some()),
            ("the fallback", !is_guarded || self.guard_may_fire || taken.fallback_steps > 0),
        ];
        let missed = paths.iter().find(|(_, was_taken)| !was_taken);
        missed.map_or(Ok(()), |(path, _)| Err(format!("no large case ran through {path}: {taken:?}")))
    }

    /// Lattices, the k best paths, beam search and posterior decoding, against every path.
    pub fn other_algorithms(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.each(Case::short(), prepare, |tolerance, plan, sources| extras::check(tolerance, plan, sources[0]))
    }

    /// Any way of cutting a sequence into pushes, and of saving and resuming, gives the batch result.
    pub fn streams(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.each(Case::long(), prepare, |tolerance, plan, sources| streams::check(tolerance, plan, sources[0]))
    }

    /// Trees against every assignment, and larger ones against log space. One without branches must be the chain.
    pub fn trees(self, prepare: Prepare<'_>) -> Result<(), String> {
        let half = self.cases(self.cases.div_ceil(2));
        half.each(Case::short().prop_map(Case::for_trees), prepare, trees::check_small)?;
        half.each(Case::long().prop_map(Case::for_trees), prepare, trees::check_large)
    }

    fn each(
        self,
        cases: impl Strategy<Value = Case>,
        prepare: Prepare<'_>,
        check: impl Fn(Tolerance, &Plan, &[&dyn Source]) -> Result<(), Failure>,
    ) -> Result<(), String> {
        let rng_seed = RngSeed::Fixed(self.seed);
        let config = Config {
            cases: self.cases,
            rng_seed,
            failure_persistence: None,
            max_shrink_iters: 64,
            ..Config::default()
        };
        let attempt = |case: Case| self.attempt(&case, prepare, &check).map(drop).map_err(TestCaseError::fail);
        TestRunner::new(config).run(&cases, attempt).map_err(|error| error.to_string())
    }

    /// Runs one case, and returns the plan that passed it.
    fn attempt(
        self,
        case: &Case,
        prepare: Prepare<'_>,
        check: impl Fn(Tolerance, &Plan, &[&dyn Source]) -> Result<(), Failure>,
    ) -> Result<Plan, String> {
        let instance = case.build();
        let sources = instance.sources();
        let sources: Vec<&dyn Source> = sources.iter().map(|source| &**source).collect();
        let plan = prepare(&instance.chain).with_layout(case.layout);
        match check(self.tolerance, &plan, &sources) {
            Ok(()) => Ok(plan),
            Err(Failure::Refused(Error::LostState { .. })) if self.guard_may_fire && !case.is_benign() => Ok(plan),
            // A tree refuses observations that contradict each other by more than its messages can hold.
            Err(Failure::Refused(Error::BadSource { .. })) if case.may_contradict_on_a_tree() => Ok(plan),
            Err(Failure::Refused(error)) => Err(format!("{error:?}")),
            Err(Failure::Wrong(message)) => Err(message),
        }
    }
}

/// Two threads, which note that they were asked for.
#[derive(Default)]
struct Threads {
    were_used: AtomicBool,
}

impl Workers for Threads {
    fn threads(&self) -> usize {
        2
    }

    fn run(&self, _copies: usize, work: &(dyn Fn() + Sync)) {
        self.were_used.store(true, Ordering::Relaxed);
        std::thread::scope(|scope| {
            scope.spawn(work);
            work();
        });
    }
}

fn against_enumeration(tolerance: Tolerance, plan: &Plan, sources: &[&dyn Source]) -> Result<(), Failure> {
    let reference = plain(plan.chain());
    let oracles: Vec<_> = sources.iter().map(|source| Enumeration::new(plan.chain(), *source)).collect();
    let scores: Vec<f64> = oracles.iter().map(Enumeration::log_likelihood).collect();
    // An impossible tree has no one position at which its paths die.
    let death =
        |at: usize| if sources[at].tree().is_some() { death(&reference, sources[at]) } else { oracles[at].death };
    let possible = screen(tolerance, plan, sources, &scores, death)?;
    let oracles: Vec<_> = oracles.iter().filter(|oracle| oracle.death.is_none()).collect();
    let answers = Answers::by_plan(plan, &possible)?;
    answers.agree(tolerance, &Answers::by_enumeration(plan.chain(), &oracles))?;
    answers.check_streamed(tolerance, plan, &possible)?;
    for (path, oracle) in answers.paths.iter().zip(oracles) {
        let listed = oracle.ranked().find(|listed| listed.0 == path.states).map_or(f64::NAN, |listed| listed.1);
        close("the path's own score", &[path.log_probability], &[listed], tolerance.log)?;
    }
    same_paths(&answers, &reference.viterbi(&possible)?)
}

fn death(plan: &Plan, source: &dyn Source) -> Option<usize> {
    match plan.viterbi(&[source]) {
        Err(Error::Impossible { position, .. }) => Some(position),
        Err(Error::Empty { .. }) => Some(0),
        _ => None,
    }
}

/// The error for a sequence whose last path dies at `position`.
fn impossible_at(position: usize) -> Error {
    if position == 0 { Error::Empty { sequence: 0 } } else { Error::Impossible { sequence: 0, position } }
}

fn against_log_space(tolerance: Tolerance, plan: &Plan, sources: &[&dyn Source]) -> Result<(), Failure> {
    let reference = plain(plan.chain());
    let death = |at: usize| death(&reference, sources[at]);
    let possible = screen(tolerance, plan, sources, &reference.score(sources)?, death)?;
    let expected = Answers::by_plan(&reference, &possible)?;
    let answers = Answers::by_plan(plan, &possible)?;
    answers.agree(tolerance, &expected)?;
    same_paths(&answers, &expected.paths)?;
    expected.check_streamed(tolerance, plan, &possible)
}

/// Log space with every sequence in one block.
fn plain(chain: &Chain) -> Plan {
    hmm_logspace::plan(chain).with_layout(Layout { block: Some(1 << 30), ..Layout::default() })
}

/// Checks the scores and the errors of impossible sequences, and returns the possible ones.
fn screen<'a>(
    tolerance: Tolerance,
    plan: &Plan,
    sources: &[&'a dyn Source],
    scores: &[f64],
    death: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<&'a dyn Source>, Failure> {
    close("log-likelihood", &plan.score(sources)?, scores, tolerance.log)?;
    for (at, &source) in sources.iter().enumerate().filter(|(at, _)| scores[*at] == f64::NEG_INFINITY) {
        let expected = death(at).map(impossible_at);
        let mut leaked = false;
        let mut leak = |_: &mut ()| {
            leaked = true;
            Ok(())
        };
        let decoded = plan.stream_paths(&[source], || (), |(), _, _| {}, &mut leak).err();
        let smoothed = plan.stream_posteriors(&[source], || (), |(), _, _| {}, &mut leak).err();
        ensure(!leaked, || format!("part of the impossible sequence {at} was handed out"))?;
        // Without a fallback, the guard can fire in one branch of a tree before another shows that it is impossible.
        if let (Some(refusal @ Error::LostState { .. }), Some(_)) = (&smoothed, source.tree()) {
            return Err(refusal.clone().into());
        }
        ensure(decoded == expected && smoothed == expected, || {
            format!("{decoded:?} and {smoothed:?}, not {expected:?}")
        })?;
    }
    Ok(sources.iter().zip(scores).filter(|(_, score)| score.is_finite()).map(|(source, _)| *source).collect())
}

fn same_paths(answers: &Answers, expected: &[hmm_core::Path]) -> Result<(), Failure> {
    let differs = answers.paths.iter().zip(expected).position(|(path, expected)| path.states != expected.states);
    ensure(differs.is_none(), || format!("the path of sequence {differs:?} is not the one that log space finds"))
}
