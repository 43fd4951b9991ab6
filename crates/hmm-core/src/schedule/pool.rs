//! A pool of engines, reused between calls.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::activity::Activity;
use super::backoff::Backoff;
use super::fallback::{Engines, Factories};
use super::threads::Layout;
use crate::chain::{Chain, Direction};
use crate::engine::EngineFactory;
use crate::numerics::{Domain, Form, Row, on_grid};

/// With more states than this, a block in each of several lanes would take too much memory.
const MOST_STATES_IN_LANES: usize = 1 << 16;

/// The engines of one semiring, and the rows with which its sequences start and end. A clone starts empty.
pub(crate) struct EnginePool {
    factories: Arc<Factories>,
    pub start: Row,
    pub end: Row,
    /// Probability 1 in every state: a guess, or a future of which nothing is known.
    pub ones: Row,
    idle: Mutex<Vec<Engines>>,
}

impl Clone for EnginePool {
    fn clone(&self) -> Self {
        Self {
            factories: Arc::clone(&self.factories),
            start: self.start.clone(),
            end: self.end.clone(),
            ones: self.ones.clone(),
            idle: Mutex::default(),
        }
    }
}

impl EnginePool {
    pub fn new(chain: &Chain, single: EngineFactory) -> Self {
        let is_max_plus = single.abilities.domain == Domain::MaxPlus;
        let for_viterbi = is_max_plus.then(|| chain.for_viterbi());
        let chain = for_viterbi.as_ref().unwrap_or(chain);
        let row = |probabilities: &[f64], logs: &[f64]| {
            // The way through many silent states can be less likely than a float can say.
            let has_underflowed = |(&p, &log): (&f64, &f64)| p < f64::MIN_POSITIVE && log.is_finite();
            if is_max_plus {
                Row::new(Form::Log, logs.iter().copied().map(on_grid).collect())
            } else if !chain.silent_states().is_empty() && probabilities.iter().zip(logs).any(has_underflowed) {
                Row::new(Form::Log, logs.to_vec())
            } else {
                Row::new(Form::Linear, probabilities.to_vec())
            }
        };
        let (form, one) = if is_max_plus { (Form::Log, 0.0) } else { (Form::Linear, 1.0) };
        let ones = Row::new(form, vec![one; chain.states()]);
        let factories = Factories {
            chain: chain.clone(),
            single,
            wide: None,
            wide_fallback: None,
            fallbacks: Vec::new(),
            longest_interval: usize::MAX,
            is_dirty: false,
        };
        Self {
            factories: Arc::new(factories),
            start: row(chain.start(), chain.start_logs()),
            end: chain.end().zip(chain.end_logs()).map_or_else(|| ones.clone(), |(end, logs)| row(end, logs)),
            ones,
            idle: Mutex::default(),
        }
    }

    /// A pool of the same engines, for another chain with the same edges.
    pub fn for_chain(&self, chain: &Chain) -> Self {
        let mut pool = Self::new(chain, self.factories.single.unprepared());
        let factories = pool.factories_mut();
        factories.wide = self.factories.wide.as_ref().map(EngineFactory::unprepared);
        factories.wide_fallback = self.factories.wide_fallback.as_ref().map(EngineFactory::unprepared);
        factories.fallbacks = self.factories.fallbacks.iter().map(EngineFactory::unprepared).collect();
        pool
    }

    #[inline]
    pub fn factories(&self) -> &Factories {
        &self.factories
    }

    /// For changing the factories. Engines that were already made are dropped.
    pub fn factories_mut(&mut self) -> &mut Factories {
        self.idle.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
        Arc::make_mut(&mut self.factories)
    }

    /// Takes over what a layout says about engines.
    pub fn follow(&mut self, layout: Layout) {
        let factories = self.factories_mut();
        factories.longest_interval = layout.rescale_interval.map_or(usize::MAX, |steps| steps.max(1));
        factories.is_dirty = layout.dirty_memory;
        if layout.single_lane {
            factories.wide = None;
            factories.wide_fallback = None;
        }
    }

    /// Adds a factory beside the first if it has several lanes, and otherwise in its place.
    pub fn add(&mut self, factory: EngineFactory) {
        let factories = self.factories_mut();
        if factory.abilities.lanes == 1 {
            factories.single = factory;
        } else if factories.chain.states() <= MOST_STATES_IN_LANES {
            factories.wide = Some(factory);
        }
    }

    /// The row with which a pass in `direction` begins a sequence.
    #[inline]
    pub fn origin(&self, direction: Direction) -> &Row {
        if direction == Direction::Forward { &self.start } else { &self.end }
    }

    /// Engines to keep.
    pub fn new_engines(&self) -> Engines {
        Engines::new(Arc::clone(&self.factories))
    }

    /// Engines that come back, with their memory, when they are dropped.
    pub fn take(&self) -> Borrowed<'_> {
        let idle = self.idle().pop();
        let mut engines = idle.unwrap_or_else(|| self.new_engines());
        // What they ran before depends on the threads, and so must not decide which kernel runs next.
        let may_skip = self.factories.single.abilities.domain.is_linear() && !self.factories.fallbacks.is_empty();
        engines.backoff = if may_skip { Backoff::FRESH } else { Backoff::NEVER };
        Borrowed { pool: self, engines: Some(engines) }
    }

    /// What the engines that have come back have done.
    pub fn activity(&self) -> Activity {
        let mut total = Activity::default();
        self.idle().iter().for_each(|engines| total.merge(engines.activity));
        total
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Engines>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Engines that return to their pool.
pub(crate) struct Borrowed<'a> {
    pool: &'a EnginePool,
    engines: Option<Engines>,
}

impl Deref for Borrowed<'_> {
    type Target = Engines;

    fn deref(&self) -> &Engines {
        self.engines.as_ref().expect("present until dropped")
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut Engines {
        self.engines.as_mut().expect("present until dropped")
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        self.pool.idle().extend(self.engines.take());
    }
}
