//! Which engine runs a group of blocks, and what happens when the guard fires.

use std::ops::Range;
use std::sync::Arc;

use super::activity::Activity;
use super::lanes::{Outcome, ScaledEngine};
use crate::chain::{Chain, Direction};
use crate::engine::{Abilities, Block, EngineFactory};
use crate::error::{Error, Result};
use crate::numerics::{Form, RowView, centre};

/// As a rule, the guard of a linear kernel fires on a row whose logs differ by more than this.
const HOPELESS_SPREAD: f64 = 420.0;
/// Lanes pay once a third of them are filled. From this many states it takes two thirds, because one dense chain then
/// makes good use of vectors by itself.
const STATES_THAT_FILL_VECTORS: usize = 16;

/// The engines that a plan can make for one semiring.
#[derive(Clone)]
pub(crate) struct Factories {
    pub chain: Chain,
    pub single: EngineFactory,
    /// One with several lanes.
    pub wide: Option<EngineFactory>,
    /// Tried in order, until one does not lose the block.
    pub fallbacks: Vec<EngineFactory>,
    pub longest_interval: usize,
    pub is_dirty: bool,
}

impl Factories {
    #[inline]
    pub fn lanes(&self) -> usize {
        self.wide.as_ref().map_or(1, |wide| wide.abilities.lanes)
    }

    /// Whether blocks of so many `steps` in all run faster side by side, where each lane takes as long as the `longest`.
    #[inline]
    pub fn lanes_pay(&self, steps: usize, longest: usize) -> bool {
        let is_dense = || self.chain.is_plain() && !self.chain.transitions().is_sparse();
        let thirds = if self.chain.states() >= STATES_THAT_FILL_VECTORS && is_dense() { 2 } else { 1 };
        steps > longest && 3 * steps >= thirds * self.lanes() * longest
    }

    /// Whether the engine that runs long sequences stores its backpointers.
    pub fn stores_pointers(&self) -> bool {
        self.wide.as_ref().unwrap_or(&self.single).abilities.stores_pointers
    }

    #[cold]
    fn engine(&self, number: usize) -> Box<ScaledEngine> {
        let factory = match number {
            SINGLE => &self.single,
            WIDE => self.wide.as_ref().unwrap_or(&self.single),
            _ => &self.fallbacks[number - FIRST_FALLBACK],
        };
        let longest_interval = factory.abilities.longest_interval.min(self.longest_interval);
        let abilities = Abilities { longest_interval, ..factory.abilities };
        Box::new(ScaledEngine::new(factory.make(&self.chain, self.is_dirty), abilities, &self.chain))
    }
}

const SINGLE: usize = 0;
const WIDE: usize = 1;
const FIRST_FALLBACK: usize = 2;

/// The engines of one thread. Each is made when it is first needed.
pub(crate) struct Engines {
    factories: Arc<Factories>,
    /// The engine with one lane, the one with several, and the fallbacks.
    made: Vec<Option<Box<ScaledEngine>>>,
    /// Which of them ran last.
    latest: usize,
    /// Whether the engine with one lane still holds the row that [`Engines::step`] predicted.
    holds_row: bool,
    pub activity: Activity,
    /// One for each block of the last call.
    pub outcomes: Vec<Outcome>,
}

impl Engines {
    pub(super) fn new(factories: Arc<Factories>) -> Self {
        let made = (0..FIRST_FALLBACK + factories.fallbacks.len()).map(|_| None).collect();
        Self { factories, made, latest: SINGLE, holds_row: false, activity: Activity::default(), outcomes: Vec::new() }
    }

    /// Has `work` done on at most a full set of lanes, and again by the fallback where the guard fired.
    ///
    /// `work` is told which of the blocks to take, and is given their outcomes.
    #[inline]
    pub fn run(&mut self, blocks: &[Block<'_>], mut work: impl FnMut(&mut ScaledEngine, Range<usize>, &mut [Outcome])) {
        self.holds_row = false;
        if self.outcomes.len() < blocks.len() {
            self.outcomes.resize_with(blocks.len(), Outcome::default);
        }
        let steps = blocks.iter().map(|block| block.steps);
        let is_wide = blocks.len() > 1 && self.factories.lanes_pay(steps.clone().sum(), steps.fold(0, usize::max));
        let width = if is_wide { blocks.len() } else { 1 };
        // From the last, because a path is traced from its end.
        for group in (0..blocks.len() / width).rev().map(|number| number * width..(number + 1) * width) {
            if blocks[group.clone()].iter().all(|block| self.starts_lost(block)) {
                self.outcomes[group].iter_mut().for_each(|outcome| outcome.lost_at = Some(0));
                continue;
            }
            let steps: u64 = blocks[group.clone()].iter().map(|block| block.steps as u64).sum();
            *(if is_wide { &mut self.activity.lane_steps } else { &mut self.activity.single_steps }) += steps;
            self.work_with(if is_wide { WIDE } else { SINGLE }, group, &mut work);
        }
        for (at, block) in blocks.iter().enumerate().rev() {
            if let Some(step) = self.outcomes[at].lost_at {
                self.fall_back(at, block, step, &mut work);
            }
        }
    }

    #[inline]
    fn work_with(&mut self, number: usize, group: Range<usize>, work: &mut Work<'_>) {
        let engine = self.made[number].get_or_insert_with(|| self.factories.engine(number));
        work(engine, group.clone(), &mut self.outcomes[group]);
        self.latest = number;
    }

    #[cold]
    fn fall_back(&mut self, at: usize, block: &Block<'_>, step: usize, work: &mut Work<'_>) {
        self.note_fallback(block.steps, (block.start + step).max(1));
        for number in FIRST_FALLBACK..self.made.len() {
            if self.outcomes[at].lost_at.is_some() {
                self.work_with(number, at..at + 1, work);
            }
        }
    }

    fn note_fallback(&mut self, steps: usize, position: usize) {
        let fallback_steps = if self.factories.fallbacks.is_empty() { 0 } else { steps as u64 };
        self.activity.merge(Activity { fallback_steps, guard_position: Some(position), ..Activity::default() });
    }

    /// Whether a row from the fallback is still too spread out for scaling to be worth a try.
    #[inline]
    fn starts_lost(&self, block: &Block<'_>) -> bool {
        let is_hopeless = |row: RowView<'_>| {
            row.form == Form::Log && self.factories.single.abilities.domain.is_linear() && {
                let top = centre(row.values.iter().copied());
                row.values.iter().any(|log| log.is_finite() && top - log > HOPELESS_SPREAD)
            }
        };
        is_hopeless(block.entry) || is_hopeless(block.exit)
    }

    /// [`ScaledEngine::advance`], through [`Engines::run`].
    #[inline]
    pub fn advance(&mut self, direction: Direction, blocks: &[Block<'_>]) {
        self.run(blocks, |engine, group, outcomes| engine.advance(direction, &blocks[group], outcomes));
    }

    /// Has `work` done on one block, and returns the engine that held its numbers, with its outcome.
    #[inline]
    pub fn run_one(
        &mut self,
        block: Block<'_>,
        mut work: impl FnMut(&mut ScaledEngine, &[Block<'_>], &mut [Outcome]),
    ) -> Result<(&ScaledEngine, &mut Outcome)> {
        let blocks = [block];
        self.run(&blocks, |engine, _, outcomes| work(engine, &blocks, outcomes));
        match (self.outcomes[0].lost_at, &self.made[self.latest]) {
            (None, Some(engine)) => Ok((engine, &mut self.outcomes[0])),
            (step, _) => Err(Error::LostState { sequence: 0, position: (block.start + step.unwrap_or(0)).max(1) }),
        }
    }

    /// One step forward, which follows `earlier_steps` of a stream. Unless something else has been run or
    /// [`Engines::forget_row`] was called, it must start from the row that the last such step predicted.
    #[inline]
    pub fn step(&mut self, block: &Block<'_>, earlier_steps: usize, outcome: &mut Outcome) -> Result<()> {
        self.activity.single_steps += 1;
        let single = self.made[SINGLE].get_or_insert_with(|| self.factories.engine(SINGLE));
        single.step(block, self.holds_row, outcome);
        self.holds_row = outcome.lost_at.is_none();
        if self.holds_row { Ok(()) } else { self.step_in_fallback(block, earlier_steps + 1, outcome) }
    }

    #[cold]
    fn step_in_fallback(&mut self, block: &Block<'_>, position: usize, outcome: &mut Outcome) -> Result<()> {
        self.note_fallback(1, position);
        for number in FIRST_FALLBACK..self.made.len() {
            self.made[number].get_or_insert_with(|| self.factories.engine(number)).step(block, false, outcome);
            if outcome.lost_at.is_none() {
                return Ok(());
            }
        }
        Err(Error::LostState { sequence: 0, position })
    }

    /// Says that the next [`Engines::step`] starts from another row.
    pub fn forget_row(&mut self) {
        self.holds_row = false;
    }

    /// [`ScaledEngine::advance`] for one block.
    #[inline]
    pub fn advance_one(&mut self, direction: Direction, block: Block<'_>) -> Result<&mut Outcome> {
        Ok(self.run_one(block, |engine, blocks, outcomes| engine.advance(direction, blocks, outcomes))?.1)
    }
}

type Work<'a> = dyn FnMut(&mut ScaledEngine, Range<usize>, &mut [Outcome]) + 'a;
