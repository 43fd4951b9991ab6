//! Which engine runs a group of blocks, and what happens when the guard fires.

use std::sync::Arc;

use super::activity::Activity;
use super::backoff::Backoff;
use super::forward_rows::Group;
use super::lanes::{GuardedEngine, Outcome};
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
    /// The factory of an engine with several lanes.
    pub wide: Option<EngineFactory>,
    /// An engine with several lanes, for blocks that are lost together.
    pub wide_fallback: Option<EngineFactory>,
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
        self.fills_enough(self.lanes(), steps, longest)
    }

    #[inline]
    fn fills_enough(&self, lanes: usize, steps: usize, longest: usize) -> bool {
        let is_dense = || self.chain.is_plain() && !self.chain.transitions().is_sparse();
        let thirds = if self.chain.states() >= STATES_THAT_FILL_VECTORS && is_dense() { 2 } else { 1 };
        steps > longest && 3 * steps >= thirds * lanes * longest
    }

    /// Whether the engine that runs long sequences stores its backpointers.
    pub fn stores_pointers(&self) -> bool {
        self.wide.as_ref().unwrap_or(&self.single).abilities.stores_pointers
    }

    #[cold]
    fn engine(&self, number: usize) -> Box<GuardedEngine> {
        let factory = match number {
            SINGLE => &self.single,
            WIDE => self.wide.as_ref().unwrap_or(&self.single),
            WIDE_FALLBACK => self.wide_fallback.as_ref().unwrap_or(&self.single),
            _ => &self.fallbacks[number - FIRST_FALLBACK],
        };
        let longest_interval = factory.abilities.longest_interval.min(self.longest_interval);
        let abilities = Abilities { longest_interval, ..factory.abilities };
        Box::new(GuardedEngine::new(factory.make(&self.chain, self.is_dirty), abilities, &self.chain))
    }
}

const SINGLE: usize = 0;
const WIDE: usize = 1;
const WIDE_FALLBACK: usize = 2;
const FIRST_FALLBACK: usize = 3;

/// The engines of one thread. Each is made when it is first needed.
pub(crate) struct Engines {
    factories: Arc<Factories>,
    /// The engine with one lane, the one with several, and the fallbacks.
    made: Vec<Option<Box<GuardedEngine>>>,
    /// Which of them ran last.
    latest: usize,
    /// Whether the engine with one lane still holds the row that [`Engines::step`] predicted.
    holds_row: bool,
    pub(super) backoff: Backoff,
    pub activity: Activity,
    /// The outcome of each block of the last call.
    pub outcomes: Vec<Outcome>,
}

impl Engines {
    pub(super) fn new(factories: Arc<Factories>) -> Self {
        let made = (0..FIRST_FALLBACK + factories.fallbacks.len()).map(|_| None).collect();
        Self {
            factories,
            made,
            latest: SINGLE,
            holds_row: false,
            backoff: Backoff::NEVER,
            activity: Activity::default(),
            outcomes: Vec::new(),
        }
    }

    /// Has `work` done on at most a full set of lanes, and again by the fallback where the guard fired.
    ///
    /// `work` is given an engine, the blocks for it, their places among `blocks`, and their outcomes.
    #[inline]
    pub fn run_with_fallback(
        &mut self,
        blocks: &[Block<'_>],
        mut work: impl FnMut(&mut GuardedEngine, &[Block<'_>], &[usize], &mut [Outcome]),
    ) {
        self.holds_row = false;
        if self.outcomes.len() < blocks.len() {
            self.outcomes.resize_with(blocks.len(), Outcome::default);
        }
        let (steps, longest) = lengths(blocks.iter());
        if self.factories.lanes_pay(steps, longest) {
            self.try_side_by_side(blocks, &mut work);
        } else {
            // From the last, because a path is traced from its end.
            (0..blocks.len()).rev().for_each(|member| self.try_alone(blocks, member, &mut work));
        }
        if self.outcomes[..blocks.len()].iter().any(|outcome| outcome.lost_at.is_some()) {
            self.fall_back(blocks, &mut work);
        }
    }

    #[inline]
    fn try_alone(&mut self, blocks: &[Block<'_>], member: usize, work: &mut Work<'_>) {
        if self.starts_lost(&blocks[member]) {
            self.outcomes[member].lost_at = Some(0);
        } else if self.backoff.skips_a_turn() {
            self.outcomes[member].lost_at = Some(0);
            return;
        } else {
            self.activity.single_steps += blocks[member].steps as u64;
            self.work_alone(SINGLE, blocks, member, work);
            self.backoff.note(self.outcomes[member].lost_at.is_some());
            self.count_lost_steps(blocks, member);
        }
        self.note_loss(&blocks[member], member);
    }

    /// Runs all blocks in the lanes of the first kernel, unless its guard is likely to fire.
    ///
    /// A fallback with lanes takes about as long for one block as for all. So it gets them all if one starts lost.
    #[inline]
    fn try_side_by_side(&mut self, blocks: &[Block<'_>], work: &mut Work<'_>) {
        let has_wide_fallback = self.factories.wide_fallback.is_some();
        let hopeless = blocks.iter().filter(|block| self.starts_lost(block)).count();
        if self.backoff.skips_a_turn() || hopeless == blocks.len() || hopeless > 0 && has_wide_fallback {
            return self.outcomes[..blocks.len()].iter_mut().for_each(|outcome| outcome.lost_at = Some(0));
        }
        self.activity.lane_steps += lengths(blocks.iter()).0 as u64;
        let members: Group<usize> = (0..blocks.len()).collect();
        let engine = self.made[WIDE].get_or_insert_with(|| self.factories.engine(WIDE));
        work(engine, blocks, &members, &mut self.outcomes[..blocks.len()]);
        let lost = self.outcomes[..blocks.len()].iter().filter(|outcome| outcome.lost_at.is_some()).count();
        self.backoff.note(lost > if has_wide_fallback { 0 } else { blocks.len() / 2 });
        if lost == 0 {
            return;
        }
        for (member, block) in blocks.iter().enumerate() {
            self.note_loss(block, member);
            self.count_lost_steps(blocks, member);
        }
    }

    /// Redoes the blocks that are lost: side by side where that pays, and then alone by each fallback in turn.
    #[cold]
    fn fall_back(&mut self, blocks: &[Block<'_>], work: &mut Work<'_>) {
        let lost: Group<usize> = (0..blocks.len()).filter(|&member| self.outcomes[member].lost_at.is_some()).collect();
        self.count_fallback_steps(lengths(lost.iter().map(|&member| &blocks[member])).0);
        if let Some(lanes) = self.factories.wide_fallback.as_ref().map(|wide| wide.abilities.lanes) {
            lost.chunks(lanes).for_each(|members| self.fall_back_side_by_side(lanes, blocks, members, work));
        }
        for &member in lost.iter().rev() {
            for number in FIRST_FALLBACK..self.made.len() {
                if self.outcomes[member].lost_at.is_some() {
                    self.work_alone(number, blocks, member, work);
                }
            }
        }
    }

    fn fall_back_side_by_side(&mut self, lanes: usize, blocks: &[Block<'_>], members: &[usize], work: &mut Work<'_>) {
        let group: Group<Block<'_>> = members.iter().map(|&member| blocks[member]).collect();
        let (steps, longest) = lengths(group.iter());
        if !self.factories.fills_enough(lanes, steps, longest) {
            return;
        }
        // The engine needs their outcomes next to each other, so those come to the front for a while.
        members.iter().enumerate().for_each(|(lane, &member)| self.outcomes.swap(lane, member));
        let engine = self.made[WIDE_FALLBACK].get_or_insert_with(|| self.factories.engine(WIDE_FALLBACK));
        work(engine, &group, members, &mut self.outcomes[..members.len()]);
        members.iter().enumerate().rev().for_each(|(lane, &member)| self.outcomes.swap(lane, member));
    }

    #[inline]
    fn work_alone(&mut self, number: usize, blocks: &[Block<'_>], member: usize, work: &mut Work<'_>) {
        let engine = self.made[number].get_or_insert_with(|| self.factories.engine(number));
        work(engine, &blocks[member..=member], &[member], &mut self.outcomes[member..=member]);
        self.latest = number;
    }

    /// Records where the guard fired on a block, if it did.
    #[inline]
    fn note_loss(&mut self, block: &Block<'_>, member: usize) {
        if let Some(step) = self.outcomes[member].lost_at {
            self.note_guard((block.start + step).max(1));
        }
    }

    fn note_guard(&mut self, position: usize) {
        self.activity.merge(Activity { guard_position: Some(position), ..Activity::default() });
    }

    /// Counts a block that the first kernel has just run, if it was in vain.
    #[inline]
    fn count_lost_steps(&mut self, blocks: &[Block<'_>], member: usize) {
        if self.outcomes[member].lost_at.is_some() {
            self.activity.lost_steps += blocks[member].steps as u64;
        }
    }

    fn count_fallback_steps(&mut self, steps: usize) {
        self.activity.fallback_steps += if self.factories.fallbacks.is_empty() { 0 } else { steps as u64 };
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

    /// Runs blocks in one direction, and keeps only the rows that they end with.
    #[inline]
    pub fn carry_rows(&mut self, direction: Direction, blocks: &[Block<'_>]) {
        self.run_with_fallback(blocks, |engine, blocks, _, outcomes| engine.carry_rows(direction, blocks, outcomes));
    }

    /// Has `work` done on one block, and returns the engine that held its numbers, with its outcome.
    #[inline]
    pub fn run_one(
        &mut self,
        block: Block<'_>,
        mut work: impl FnMut(&mut GuardedEngine, &[Block<'_>], &mut [Outcome]),
    ) -> Result<(&GuardedEngine, &mut Outcome)> {
        self.run_with_fallback(&[block], |engine, blocks, _, outcomes| work(engine, blocks, outcomes));
        match (self.outcomes[0].lost_at, &self.made[self.latest]) {
            (None, Some(engine)) => Ok((engine, &mut self.outcomes[0])),
            (step, _) => Err(Error::LostState { sequence: 0, position: (block.start + step.unwrap_or(0)).max(1) }),
        }
    }

    /// Takes one step forward, which follows `earlier_steps` of a stream. Unless something else has been run or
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
        self.note_guard(position);
        self.count_fallback_steps(1);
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

    /// [`Engines::carry_rows`] for one block.
    #[inline]
    pub fn advance_one(&mut self, direction: Direction, block: Block<'_>) -> Result<&mut Outcome> {
        Ok(self.run_one(block, |engine, blocks, outcomes| engine.carry_rows(direction, blocks, outcomes))?.1)
    }
}

type Work<'a> = dyn FnMut(&mut GuardedEngine, &[Block<'_>], &[usize], &mut [Outcome]) + 'a;

/// The steps of all `blocks`, and those of the longest.
#[inline]
fn lengths<'a>(blocks: impl Iterator<Item = &'a Block<'a>>) -> (usize, usize) {
    blocks.fold((0, 0), |(steps, longest), block| (steps + block.steps, longest.max(block.steps)))
}
