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
mod drawing;
mod extras;
mod instance;
mod shrink;
mod streams;
mod tolerance;
mod trees;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use answers::Answers;
pub use case::Case;
use hmm_core::{Activity, Chain, Error, Layout, Limits, Path, Plan, Source, Workers};
pub use instance::Instance;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tolerance::Tolerance;
pub use tolerance::{LOG_TOLERANCE, POSTERIOR_TOLERANCE, close};

use crate::Enumeration;

/// A backend: its `plan` function.
pub type Prepare<'a> = &'a dyn Fn(&Chain) -> Plan;

/// An error above this is no rounding, so a failure suggests no larger tolerance.
const LARGEST_TOLERANCE: f64 = 0.25;

/// A seeded run of the suite. A failure comes back as a text, with a small case and the tolerance that would pass.
#[derive(Clone, Copy, Debug)]
pub struct Suite {
    cases: u32,
    seed: u64,
    guard_may_fire: bool,
    tolerance: Option<f64>,
    longest: Option<usize>,
}

impl Default for Suite {
    fn default() -> Self {
        Self { cases: 256, seed: 1, guard_may_fire: false, tolerance: None, longest: None }
    }
}

/// Why a part of the suite did not pass.
enum Verdict {
    /// A case failed this check, with this message.
    Case(Box<Case>, Check, String),
    /// Every answer was right, but not for the right reason.
    Coverage(String),
}

type Check = fn(&Tolerance, &Plan, &[&dyn Source]) -> Result<(), Failure>;
type Part = fn(Suite, &Tolerance, Prepare<'_>) -> Result<(), Verdict>;

const AGAINST_ENUMERATION: Part =
    |suite, tolerance, prepare| suite.each(Case::short(), tolerance, prepare, against_enumeration);
const AT_LENGTH: Part = |suite, tolerance, prepare| suite.each(Case::long(), tolerance, prepare, against_log_space);
const OTHER_ALGORITHMS: Part = |suite, tolerance, prepare| suite.each(Case::short(), tolerance, prepare, extras::check);
const STREAMS: Part = |suite, tolerance, prepare| suite.each(Case::long(), tolerance, prepare, streams::check);
const TREES: Part = |suite, tolerance, prepare| {
    let half = suite.cases(suite.cases.div_ceil(2));
    half.each(Case::short().prop_map(Case::for_trees), tolerance, prepare, trees::check_small)?;
    half.each(Case::long().prop_map(Case::for_trees), tolerance, prepare, trees::check_large)
};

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

    /// For a kernel that is approximate: each number may be off by this, times its size if that is more than 1.
    ///
    /// A plan with a Viterbi kernel of its own may then return any path whose score is as close to the best.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// For a short float, whose errors add up along a sequence: cuts every sequence to so many steps. The suite then no
    /// longer demands that the fast paths are taken.
    pub fn longest(self, steps: usize) -> Self {
        Self { longest: Some(steps), ..self }
    }

    /// Runs every part.
    pub fn run(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[AGAINST_ENUMERATION, AT_LENGTH, Self::large_cases, OTHER_ALGORITHMS, STREAMS, TREES], prepare)
    }

    /// Score, posteriors, the E-step and Viterbi, against every path of short sequences.
    pub fn against_enumeration(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[AGAINST_ENUMERATION], prepare)
    }

    /// The four operations against log space, at sizes that enumeration cannot reach.
    pub fn at_length(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[AT_LENGTH], prepare)
    }

    /// The four operations against log space, at the sizes at which the default layout takes its fast paths. It fails
    /// unless the plan took each one that it has: lanes, guessed chunks, warm-ups, stored backpointers, threads and the
    /// fallback.
    pub fn at_scale(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[Self::large_cases], prepare)
    }

    /// Lattices, the k best paths, beam search and posterior decoding, against every path.
    pub fn other_algorithms(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[OTHER_ALGORITHMS], prepare)
    }

    /// Any way of cutting a sequence into pushes, and of saving and resuming, gives the batch result.
    pub fn streams(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[STREAMS], prepare)
    }

    /// Trees against every assignment, and larger ones against log space. One without branches must be the chain.
    pub fn trees(self, prepare: Prepare<'_>) -> Result<(), String> {
        self.judge(&[TREES], prepare)
    }

    /// Runs some parts. If they fail, runs them again with the largest tolerance, to find the one that would pass.
    fn judge(self, parts: &[Part], prepare: Prepare<'_>) -> Result<(), String> {
        let run = |tolerance: &Tolerance| parts.iter().try_for_each(|part| part(self, tolerance, prepare));
        let (tolerance, loose) = (Tolerance::new(self.tolerance), Tolerance::new(Some(LARGEST_TOLERANCE)));
        let Err(verdict) = run(&tolerance) else { return Ok(()) };
        let advice = match run(&loose) {
            // The margin makes the one digit that is printed round up.
            Ok(()) => format!("It would pass with tolerance({:.0e}).", (1.5 * loose.largest.get()).max(1e-10)),
            Err(Verdict::Case(case, _, message)) => {
                format!("No tolerance up to {LARGEST_TOLERANCE} would pass: {message}, on {case:?}")
            }
            Err(Verdict::Coverage(message)) => format!("No tolerance would pass: {message}"),
        };
        let fault = match verdict {
            Verdict::Case(case, check, message) => {
                shrink::report(*case, message, |case| self.attempt(case, &tolerance, prepare, check).err())
            }
            Verdict::Coverage(message) => message + "\n",
        };
        Err(fault + &advice)
    }

    fn large_cases(self, tolerance: &Tolerance, prepare: Prepare<'_>) -> Result<(), Verdict> {
        let workers = Arc::new(Threads::default());
        let with_threads = |chain: &Chain| prepare(chain).with_workers(workers.clone());
        let mut taken = Activity::default();
        let mut is_guarded = false;
        let mut has_lanes = false;
        let mut stores_pointers = false;
        for case in Case::large() {
            let plan = self.pass(&case, tolerance, &with_threads, against_log_space)?;
            taken.merge(plan.activity());
            // The fallback would hide a kernel that is wrong wherever the guard fires.
            if is_easy(&case, &plan) && plan.activity().fallback_steps > 0 {
                let percent = 100.0 * plan.activity().fallback_share();
                let message = format!("the kernel left {percent:.1}% of its steps to the fallback, on {case:?}");
                return Err(Verdict::Coverage(message));
            }
            is_guarded |= plan.domain().is_linear();
            has_lanes |= plan.lanes() > 1;
            stores_pointers |= plan.stores_pointers();
        }
        let is_cut = self.longest.is_some();
        let paths = [
            ("the kernel", taken.fallback_share() < 1.0),
            ("lanes", is_cut || !has_lanes || taken.lane_steps > 0),
            ("one chain at a time", taken.single_steps > 0),
            ("seams", is_cut || taken.seam_steps > 0),
            // The rows of an approximate kernel need never meet closely enough.
            ("warm-ups", is_cut || tolerance.is_approximate() || taken.warm_up_steps > 0),
            ("stored backpointers", is_cut || !stores_pointers || taken.pointer_steps > 0),
            ("threads", is_cut || workers.were_used.load(Ordering::Relaxed)),
            ("the guard", is_cut || !is_guarded || taken.guard_position.is_some()),
            ("the fallback", is_cut || !is_guarded || self.guard_may_fire || taken.fallback_steps > 0),
        ];
        let missed = paths.iter().find(|(_, was_taken)| !was_taken);
        missed
            .map_or(Ok(()), |(path, _)| Err(Verdict::Coverage(format!("no large case ran through {path}: {taken:?}"))))
    }

    fn each(
        self,
        cases: impl Strategy<Value = Case>,
        tolerance: &Tolerance,
        prepare: Prepare<'_>,
        check: Check,
    ) -> Result<(), Verdict> {
        let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(self.seed), ..Config::default() });
        for _ in 0..self.cases {
            let case = cases.new_tree(&mut runner).expect("no case is rejected").current();
            self.pass(&case, tolerance, prepare, check)?;
        }
        Ok(())
    }

    fn pass(self, case: &Case, tolerance: &Tolerance, prepare: Prepare<'_>, check: Check) -> Result<Plan, Verdict> {
        let lengths = case.lengths.iter().map(|&length| length.min(self.longest.unwrap_or(length))).collect();
        let case = Case { lengths, ..case.clone() };
        self.attempt(&case, tolerance, prepare, check).map_err(|message| Verdict::Case(Box::new(case), check, message))
    }

    /// Runs one case, and returns the plan that passed it.
    fn attempt(self, case: &Case, tolerance: &Tolerance, prepare: Prepare<'_>, check: Check) -> Result<Plan, String> {
        let instance = case.build();
        let sources = instance.sources();
        let sources: Vec<&dyn Source> = sources.iter().map(|source| &**source).collect();
        let plan = prepare(&instance.chain).with_layout(case.layout);
        let outcome = catch_unwind(AssertUnwindSafe(|| check(tolerance, &plan, &sources)));
        match outcome.map_err(|_| "the plan panicked")? {
            Ok(()) => Ok(plan),
            Err(Failure::Refused(Error::LostState { .. })) if self.guard_may_fire && !is_easy(case, &plan) => Ok(plan),
            // A tree refuses observations that contradict each other by more than its messages can hold.
            Err(Failure::Refused(Error::BadSource { .. })) if case.may_contradict_on_a_tree() => Ok(plan),
            Err(Failure::Refused(error)) => Err(format!("{error:?}")),
            Err(Failure::Wrong(message)) => Err(message),
        }
    }
}

/// Whether the plan's guard has no excuse to fire on a case. Even those cases span more than a 16-bit float can hold.
fn is_easy(case: &Case, plan: &Plan) -> bool {
    case.is_benign() && plan.domain().limits().trusted <= Limits::SINGLE.trusted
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

fn against_enumeration(tolerance: &Tolerance, plan: &Plan, sources: &[&dyn Source]) -> Result<(), Failure> {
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
        tolerance.logs("the path's own score", &[path.log_probability], &[listed])?;
    }
    same_paths(tolerance, plan, &answers, &reference.viterbi(&possible)?)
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

fn against_log_space(tolerance: &Tolerance, plan: &Plan, sources: &[&dyn Source]) -> Result<(), Failure> {
    let reference = plain(plan.chain());
    let death = |at: usize| death(&reference, sources[at]);
    let possible = screen(tolerance, plan, sources, &reference.score(sources)?, death)?;
    let expected = Answers::by_plan(&reference, &possible)?;
    let answers = Answers::by_plan(plan, &possible)?;
    answers.agree(tolerance, &expected)?;
    same_paths(tolerance, plan, &answers, &expected.paths)?;
    expected.check_streamed(tolerance, plan, &possible)
}

/// Log space with every sequence in one block.
fn plain(chain: &Chain) -> Plan {
    hmm_logspace::plan(chain).with_layout(Layout { block: Some(1 << 30), ..Layout::default() })
}

/// Checks the scores and the errors of impossible sequences, and returns the possible ones.
fn screen<'a>(
    tolerance: &Tolerance,
    plan: &Plan,
    sources: &[&'a dyn Source],
    scores: &[f64],
    death: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<&'a dyn Source>, Failure> {
    tolerance.logs("log-likelihood", &plan.score(sources)?, scores)?;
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

fn same_paths(tolerance: &Tolerance, plan: &Plan, answers: &Answers, expected: &[Path]) -> Result<(), Failure> {
    let differs = answers.paths.iter().zip(expected).position(|(path, expected)| path.states != expected.states);
    match differs.filter(|_| tolerance.demands_the_path_of(plan)) {
        Some(sequence) => Err(format!("the path of sequence {sequence} is not the one that log space finds").into()),
        None => Ok(()),
    }
}
