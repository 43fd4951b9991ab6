//! Which engine runs a group of pieces, and what happens when the guard fires.

use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::runner::Runner;
use super::{Engine, MaxEngine, Outcome, Piece, SumEngine};
use crate::{Direction, Kernel, MaxKernel, SumKernel, Transitions};

/// What a plan's engines have done so far, in steps. Each pass over a step counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Steps taken with several chains side by side.
    pub lane_steps: u64,
    /// Steps taken one chain at a time.
    pub single_steps: u64,
    /// Steps redone by the fallback because the guard fired.
    pub fallback_steps: u64,
    /// The lowest position, from 1, near which the guard fired.
    pub guard_position: Option<usize>,
}

impl Activity {
    /// Adds another's work to this.
    pub fn merge(&mut self, other: Activity) {
        self.lane_steps += other.lane_steps;
        self.single_steps += other.single_steps;
        self.fallback_steps += other.fallback_steps;
        self.guard_position = self.guard_position.into_iter().chain(other.guard_position).min();
    }
}

/// Makes engines that share one kernel, which is prepared on first use.
pub(crate) struct Factory<E: ?Sized> {
    pub lanes: usize,
    make: Arc<dyn Fn(usize) -> Box<E> + Send + Sync>,
}

impl<E: ?Sized> Clone for Factory<E> {
    fn clone(&self) -> Self {
        Self { lanes: self.lanes, make: Arc::clone(&self.make) }
    }
}

macro_rules! factory {
    ($engine:ident, $kernel:ident) => {
        impl Factory<dyn $engine> {
            pub fn new<K: $kernel>(
                transitions: &Transitions,
                prepare: impl Fn(&Transitions) -> K + Send + Sync + 'static,
            ) -> Self {
                let (transitions, kernel) = (transitions.clone(), OnceLock::new());
                let make = move |longest_interval| -> Box<dyn $engine> {
                    let kernel = kernel.get_or_init(|| Arc::new(prepare(&transitions)));
                    Box::new(Runner::new(Arc::clone(kernel), &transitions, longest_interval))
                };
                Self { lanes: K::LANES, make: Arc::new(make) }
            }
        }
    };
}

factory!(Engine, Kernel);
factory!(SumEngine, SumKernel);
factory!(MaxEngine, MaxKernel);

impl Factory<dyn MaxEngine> {
    /// The same engines, for work that needs no traceback.
    pub fn plain(&self) -> Factory<dyn Engine> {
        let make = Arc::clone(&self.make);
        Factory { lanes: self.lanes, make: Arc::new(move |longest_interval| make(longest_interval)) }
    }
}

/// An engine that is built when it is first needed.
struct Member<E: ?Sized> {
    factory: Factory<E>,
    engine: Option<Box<E>>,
}

impl<E: ?Sized> Member<E> {
    fn new(factory: &Factory<E>) -> Self {
        Self { factory: factory.clone(), engine: None }
    }

    #[inline]
    fn engine(&mut self, longest_interval: usize) -> &mut E {
        self.engine.get_or_insert_with(|| (self.factory.make)(longest_interval))
    }
}

/// The engines of one thread.
pub(crate) struct Crew<E: ?Sized> {
    single: Member<E>,
    wide: Option<Member<E>>,
    fallbacks: Vec<Member<E>>,
    longest_interval: usize,
    pub activity: Activity,
    pub outcomes: Vec<Outcome>,
}

impl<E: Engine + ?Sized> Crew<E> {
    /// How many of `waiting` pieces to run at once. Lanes pay once a third of them are filled.
    #[inline]
    pub fn width(&self, waiting: usize) -> usize {
        match &self.wide {
            Some(wide) if waiting > 1 && 3 * waiting >= wide.factory.lanes => waiting.min(wide.factory.lanes),
            _ => 1,
        }
    }

    /// The engine for `pieces`, of which there are as many as [`Crew::width`] said, and their outcomes.
    #[inline]
    pub fn engine(&mut self, pieces: &[Piece<'_>]) -> (&mut E, &mut [Outcome]) {
        self.engine_at(pieces, 0)
    }

    #[inline]
    fn engine_at(&mut self, pieces: &[Piece<'_>], first: usize) -> (&mut E, &mut [Outcome]) {
        let (member, tally) = match &mut self.wide {
            Some(wide) if pieces.len() > 1 => (wide, &mut self.activity.lane_steps),
            _ => (&mut self.single, &mut self.activity.single_steps),
        };
        *tally += pieces.iter().map(|piece| piece.steps as u64).sum::<u64>();
        (member.engine(self.longest_interval), &mut self.outcomes[first..][..pieces.len()])
    }

    /// Has `work` done on at most a full set of lanes, and again by the fallback where the guard
    /// fired. `work` is told which of the pieces to take. The results are left in `self.outcomes`.
    #[inline]
    pub fn run(&mut self, pieces: &[Piece<'_>], mut work: impl FnMut(&mut E, Range<usize>, &mut [Outcome])) {
        let mut first = 0;
        while first < pieces.len() {
            let group = first..first + self.width(pieces.len() - first);
            if !self.fallbacks.is_empty() && pieces[group.clone()].iter().all(Piece::starts_lost) {
                group.clone().for_each(|at| self.outcomes[at].lost_at = Some(pieces[at].start));
            } else {
                let (engine, outcomes) = self.engine_at(&pieces[group.clone()], first);
                work(engine, group.clone(), outcomes);
            }
            first = group.end;
        }
        for (at, piece) in pieces.iter().enumerate() {
            if self.outcomes[at].lost_at.is_some() {
                let mut outcome = std::mem::take(&mut self.outcomes[at]);
                self.fall_back(piece, &mut outcome, |engine, outcome| {
                    work(engine, at..at + 1, std::slice::from_mut(outcome))
                });
                self.outcomes[at] = outcome;
            }
        }
    }

    fn fall_back(&mut self, piece: &Piece<'_>, outcome: &mut Outcome, mut work: impl FnMut(&mut E, &mut Outcome)) {
        let fallback_steps = if self.fallbacks.is_empty() { 0 } else { piece.steps as u64 };
        self.activity.merge(Activity {
            fallback_steps,
            guard_position: outcome.lost_at.map(|step| step.max(1)),
            ..Activity::default()
        });
        for fallback in &mut self.fallbacks {
            if outcome.lost_at.is_some() {
                work(fallback.engine(self.longest_interval), outcome);
            }
        }
    }

    /// [`Engine::step`], and again by the fallback if the guard fired. `step` counts from the start of the sequence.
    #[inline]
    pub fn step(&mut self, piece: &Piece<'_>, step: usize, outcome: &mut Outcome) {
        self.activity.single_steps += 1;
        self.single.engine(self.longest_interval).step(piece, outcome);
        if outcome.lost_at.is_some() {
            outcome.lost_at = Some(step + 1);
            self.fall_back(piece, outcome, |engine, outcome| engine.step(piece, outcome));
        }
    }

    /// [`Engine::advance`], through [`Crew::run`].
    #[inline]
    pub fn advance(&mut self, direction: Direction, pieces: &[Piece<'_>]) -> &mut [Outcome] {
        self.run(pieces, |engine, group, outcomes| engine.advance(direction, &pieces[group], outcomes));
        &mut self.outcomes[..pieces.len()]
    }
}

/// A plan's kernels for one semiring, and the crews that are not at work.
pub(crate) struct Roster<E: ?Sized> {
    pub single: Factory<E>,
    pub wide: Option<Factory<E>>,
    /// Tried in order, until one does not lose the piece.
    pub fallbacks: Vec<Factory<E>>,
    pub longest_interval: usize,
    idle: Mutex<Vec<Crew<E>>>,
}

impl<E: ?Sized> Clone for Roster<E> {
    fn clone(&self) -> Self {
        let (wide, fallbacks) = (self.wide.clone(), self.fallbacks.clone());
        Self { wide, fallbacks, longest_interval: self.longest_interval, ..Self::new(self.single.clone()) }
    }
}

impl<E: ?Sized> Roster<E> {
    pub fn new(single: Factory<E>) -> Self {
        Self { single, wide: None, fallbacks: Vec::new(), longest_interval: usize::MAX, idle: Mutex::default() }
    }

    pub fn with(&self, factory: Factory<E>) -> Self {
        let mut roster = self.clone();
        if factory.lanes > 1 {
            roster.wide = Some(factory);
        } else {
            roster.single = factory;
        }
        roster
    }

    pub fn lanes(&self) -> usize {
        self.wide.as_ref().map_or(1, |wide| wide.lanes)
    }

    /// A crew to keep.
    pub fn recruit(&self) -> Crew<E> {
        Crew {
            single: Member::new(&self.single),
            wide: self.wide.as_ref().map(Member::new),
            fallbacks: self.fallbacks.iter().map(Member::new).collect(),
            longest_interval: self.longest_interval,
            activity: Activity::default(),
            outcomes: vec![Outcome::default(); self.lanes()],
        }
    }

    /// A crew that comes back, with its scratch memory, when it is dropped.
    pub fn hire(&self) -> Hired<'_, E> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Hired { roster: self, crew: Some(idle.unwrap_or_else(|| self.recruit())) }
    }

    pub fn activity(&self) -> Activity {
        let mut total = Activity::default();
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|crew| total.merge(crew.activity));
        total
    }
}

pub(crate) struct Hired<'a, E: ?Sized> {
    roster: &'a Roster<E>,
    crew: Option<Crew<E>>,
}

impl<E: ?Sized> Deref for Hired<'_, E> {
    type Target = Crew<E>;

    fn deref(&self) -> &Crew<E> {
        self.crew.as_ref().expect("present until dropped")
    }
}

impl<E: ?Sized> DerefMut for Hired<'_, E> {
    fn deref_mut(&mut self) -> &mut Crew<E> {
        self.crew.as_mut().expect("present until dropped")
    }
}

impl<E: ?Sized> Drop for Hired<'_, E> {
    fn drop(&mut self) {
        self.roster.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(self.crew.take());
    }
}
