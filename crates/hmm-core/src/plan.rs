//! A chain, prepared for a backend's kernels.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use crate::engine::{Engine, Factory, MaxEngine, Roster, SumEngine};
use crate::maxplus::{best, scalar_engines};
use crate::row::{Form, Row, RowView};
use crate::{Activity, Chain, Kernel, MaxKernel, Result, SumKernel, Transitions, on_grid};

/// A pool of threads. Results never depend on how many there are.
pub trait Workers: Send + Sync {
    /// The number of threads.
    fn threads(&self) -> usize;

    /// Calls `work` `copies` times, in parallel, and waits for all of them.
    fn run(&self, copies: usize, work: &(dyn Fn() + Sync));
}

/// Is told what fraction of a call is done, from any thread, and may cancel it.
pub type Progress = Arc<dyn Fn(f64) -> ControlFlow<()> + Send + Sync>;

/// Overrides how work is cut up, for tests and experiments. No setting makes a result wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Steps between checkpoints.
    pub block: Option<usize>,
    /// Blocks in a chunk that starts from a guess, whatever the chain. 0 forbids guessing.
    pub chunk: Option<usize>,
    /// Blocks in a thread's share of posteriors or of a path.
    pub task: Option<usize>,
    /// Blocks in which a lane is to forget a guess before its share of posteriors. 0 sweeps both ways instead.
    pub warm_up: Option<usize>,
    /// The most steps between two rescales.
    pub rescale_interval: Option<usize>,
    /// Recompute backpointers, as for a sequence too long to store them.
    pub forget_pointers: bool,
    /// Steps in the passages that symbols are cut into for Viterbi.
    pub passage: Option<usize>,
    /// Never put several chains side by side.
    pub single_lane: bool,
}

/// The rows at the two ends of every sequence, for one semiring.
#[derive(Clone, Debug)]
pub(crate) struct Ends {
    pub start: Row,
    pub end: Row,
    /// Probability 1 everywhere: a guess, or a future of which nothing is known.
    pub free: Row,
}

impl Ends {
    fn new(chain: &Chain, form: Form, convert: impl Fn(f64) -> f64) -> Self {
        let row = |values: &[f64]| Row::new(form, values.iter().copied().map(&convert).collect());
        let free = Row::new(form, vec![convert(1.0); chain.states()]);
        Self { start: row(chain.start()), end: chain.end().map_or_else(|| free.clone(), row), free }
    }

    /// The state in which the best path ends, given the last row of a Viterbi lattice.
    #[inline]
    pub fn best_end(&self, weighed: RowView<'_>) -> Option<u32> {
        let scores = weighed.values.iter().zip(&self.end.values).map(|(score, end)| score + end);
        let (state, score) = best((0..).zip(scores));
        (score > f64::NEG_INFINITY).then_some(state)
    }
}

/// A chain and the kernels that will run it. Make it once and use it often, from any thread.
///
/// Each backend crate has a `plan` function. The algorithms are this type's methods.
#[derive(Clone)]
pub struct Plan {
    pub(crate) chain: Chain,
    pub(crate) sum: Roster<dyn SumEngine>,
    pub(crate) max: Roster<dyn MaxEngine>,
    /// For symbols, if the backend has a kernel that notes backpointers.
    pub(crate) pointing: Option<Roster<dyn Engine>>,
    pub(crate) sum_ends: Ends,
    pub(crate) max_ends: Ends,
    pub(crate) layout: Layout,
    pub(crate) progress: Option<Progress>,
    workers: Option<Arc<dyn Workers>>,
    name: String,
}

impl Plan {
    /// A plan that sums with the kernel from `prepare`, and decodes with the scalar max-plus kernel.
    pub fn new<K: SumKernel>(
        name: impl Into<String>,
        chain: &Chain,
        prepare: impl Fn(&Transitions) -> K + Send + Sync + 'static,
    ) -> Self {
        Self {
            chain: chain.clone(),
            sum: Roster::new(Factory::<dyn SumEngine>::new(chain.transitions(), prepare)),
            max: Roster::new(scalar_engines(chain.transitions())),
            pointing: None,
            sum_ends: Ends::new(chain, Form::Linear, |p| p),
            max_ends: Ends::new(chain, Form::Log, |p| on_grid(libm::log(p))),
            layout: Layout::default(),
            progress: None,
            workers: None,
            name: name.into(),
        }
    }

    /// Uses this kernel for sums: beside the first if it has several lanes, and otherwise instead.
    pub fn with_sum_kernel<K: SumKernel>(
        mut self,
        prepare: impl Fn(&Transitions) -> K + Send + Sync + 'static,
    ) -> Self {
        self.sum = self.sum.with(Factory::<dyn SumEngine>::new(self.chain.transitions(), prepare));
        self
    }

    /// The same, for Viterbi.
    pub fn with_max_kernel<K: MaxKernel>(
        mut self,
        prepare: impl Fn(&Transitions) -> K + Send + Sync + 'static,
    ) -> Self {
        self.max = self.max.with(Factory::<dyn MaxEngine>::new(self.chain.transitions(), prepare));
        self
    }

    /// Decodes sequences of symbols with this kernel, which has several lanes and [notes its
    /// backpointers](Kernel::pointers). Call it after [`Plan::with_max_kernel`].
    pub fn with_pointing_kernel<K: Kernel>(
        mut self,
        prepare: impl Fn(&Transitions) -> K + Send + Sync + 'static,
    ) -> Self {
        let wide = Factory::<dyn Engine>::new(self.chain.transitions(), prepare);
        let fits = K::POINTS && K::LANES == self.max.lanes() && self.chain.transitions().is_full();
        self.pointing = fits.then(|| Roster::new(self.max.single.plain()).with(wide));
        self
    }

    /// Where the guard fires, redoes the block with this kernel instead of returning
    /// [`Error::LostState`](crate::Error::LostState). Several fallbacks are tried in the order given.
    pub fn with_fallback<K: SumKernel>(mut self, prepare: impl Fn(&Transitions) -> K + Send + Sync + 'static) -> Self {
        self.sum = self.sum.clone();
        self.sum.fallbacks.push(Factory::<dyn SumEngine>::new(self.chain.transitions(), prepare));
        self
    }

    /// Overrides how work is cut up.
    pub fn with_layout(mut self, layout: Layout) -> Self {
        (self.sum, self.max, self.layout) = (self.sum.clone(), self.max.clone(), layout);
        self.sum.longest_interval = layout.rescale_interval.map_or(usize::MAX, |steps| steps.max(1));
        if layout.single_lane {
            (self.sum.wide, self.max.wide, self.pointing) = (None, None, None);
        }
        self
    }

    /// Spreads long work over threads.
    pub fn with_workers(mut self, workers: Arc<dyn Workers>) -> Self {
        self.workers = Some(workers);
        self
    }

    /// Reports the progress of long calls.
    pub fn with_progress(mut self, progress: Progress) -> Self {
        self.progress = Some(progress);
        self
    }

    /// The chain.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// What the engines have done in all finished calls, including whether the guard fired.
    pub fn activity(&self) -> Activity {
        let mut activity = self.sum.activity();
        activity.merge(self.max.activity());
        self.pointing.iter().for_each(|roster| activity.merge(roster.activity()));
        activity
    }

    /// A plan that only decodes, over the paths that this chain permits, all equally likely.
    pub(crate) fn permitted(&self) -> Result<Plan> {
        let edges = self.chain.transitions().edges().map(|(from, to, _)| (from, to, 0.0, 0.0));
        let transitions = Transitions::build(self.chain.states(), edges)?;
        let support = |row: &[f64]| row.iter().map(|&p| f64::from(p > 0.0)).collect::<Vec<_>>();
        let chain = Chain::new(&support(self.chain.start()), transitions, self.chain.end().map(support).as_deref())?;
        let max = Roster::new(scalar_engines(chain.transitions()));
        Ok(Plan { max, pointing: None, max_ends: Ends::new(&chain, Form::Log, libm::log), chain, ..self.clone() })
    }

    pub(crate) fn threads(&self) -> usize {
        self.workers.as_ref().map_or(1, |workers| workers.threads().max(1))
    }

    /// Does `work` on every item, on any threads. Of several errors, returns the first item's.
    pub(crate) fn each<T: Send>(
        &self,
        mut items: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = items.len();
        let Some(workers) = self.workers.as_ref().filter(|workers| count > 1 && workers.threads() > 1) else {
            return items.try_for_each(work);
        };
        let queue = Mutex::new((items.enumerate(), None));
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || {
            let (items, failure) = &mut *lock();
            if failure.is_none() { items.next() } else { None }
        };
        workers.run(count.min(workers.threads()), &|| {
            while let Some((at, item)) = next() {
                if let Err(error) = work(item) {
                    let failure = &mut lock().1;
                    if failure.as_ref().is_none_or(|(first, _)| at < *first) {
                        *failure = Some((at, error));
                    }
                }
            }
        });
        lock().1.take().map_or(Ok(()), |(_, error)| Err(error))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.name)?;
        if self.sum.lanes() > 1 {
            write!(out, ", up to {} chains side by side", self.sum.lanes())?;
        }
        Ok(())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Plan({self})")
    }
}
