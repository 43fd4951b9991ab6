//! Forward-backward without a sweep, for chains that soon forget: each step's weights are made once.
//!
//! Each sequence is cut into groups of [neighbours](super::neighbours), which are smoothed in order. α comes from the
//! group before. β is guessed from the steps just after the group, and the next group shows whether that was right. A
//! task's first α is guessed and verified in the same way.
//!
//! A wrong guess of this kind comes to light after its results have been counted. The whole attempt is then given up,
//! and the caller sweeps. So these guesses get a far longer warm-up than those within a group.

use std::ops::Range;

use super::blocks::{Batch, BlockPlace};
use super::chunking::may_forget;
use super::fallback::Engines;
use super::forward_rows::TASK_CELLS;
use super::neighbours::Neighbours;
use super::threads::Tasks;
use crate::chain::Direction;
use crate::engine::Block;
use crate::error::{Error, Result};
use crate::numerics::{Limits, Row, Sum};

/// Shorter blocks would spend their time on seams.
const SHORTEST_BLOCK: usize = 96;
/// A group's lattice should have about this many numbers, to stay in the second-level cache.
const CACHED_CELLS: usize = 1 << 14;
/// Whatever the cache holds, the longest block that a chain may have lies in this range.
const LONGEST_BLOCKS: [usize; 2] = [2 * SHORTEST_BLOCK, 1024];
/// A chain whose lattice would have more numbers than this is swept.
const LARGEST_LATTICE: usize = 1 << 19;
/// Symbols need no loading, so longer blocks of them outgrow the cache less. Their lattice has up to this many numbers.
const TABLED_CELLS: usize = 1 << 18;
/// The first warm-up within a group. Symbols take longer to tell more than [`FEW_STATES`] apart.
const WARM_UP: usize = 32;
const LONG_WARM_UP: usize = 160;
const FEW_STATES: usize = 8;
/// A guess between groups is warmed up on this many times the steps of one within a group, but on no more than
/// [`FIRST_LOOK`] steps beyond those. A task's first guesses take that many, as nothing shows yet how soon the chain forgets.
const WARM_UP_MARGIN: usize = 6;
const FIRST_LOOK: usize = 352;

/// What is done with each group of one task.
pub(crate) trait GroupPass {
    /// Smooths the blocks at `places` by means of `neighbours`, and keeps the results if their seams hold.
    fn run_neighbours(&mut self, engines: &mut Engines, places: &[BlockPlace], neighbours: &mut Neighbours<'_>);
}

/// The rows at the seam between two groups, as one of them has them.
#[derive(Default)]
struct Seam {
    alpha: Row,
    beta: Row,
}

impl Seam {
    /// The log of the factor by which α is scaled from this side to the later one, if the two agree.
    fn log_ratio(&self, alpha: &Row, beta: &Row, limits: Limits) -> Option<f64> {
        self.beta.view().log_ratio(beta.view(), limits).and(self.alpha.view().log_ratio(alpha.view(), limits))
    }
}

/// What a task has found, beside the results of its pass.
#[derive(Default)]
struct Findings {
    /// Its first block, and the seams at its two ends.
    first_block: usize,
    first: Seam,
    last: Seam,
    /// The sequence of each group, and the group's term of its log-likelihood.
    terms: Vec<(usize, Sum)>,
}

impl Batch<'_> {
    /// Runs a pass over every block without a sweep, and returns the log-likelihoods. If that does not pay or does not
    /// succeed it returns `None`, and whatever the tasks have committed is void.
    pub fn run_groups<T: Tasks<Task: GroupPass>>(&self, tasks: &mut T) -> Result<Option<Vec<f64>>> {
        let mut verified = Verified { batch: self, tasks, last: Seam::default(), scores: Vec::new() };
        verified.scores.resize(self.sources.len(), Sum::default());
        let work = |(pass, findings): &mut (T::Task, Findings), blocks| self.run_task(blocks, pass, findings);
        match self.schedule.run_tasks(self.tasks_of_groups(), &mut verified, work) {
            Err(Error::LostState { .. }) => Ok(None),
            Err(error) => Err(error),
            Ok(()) => {
                let empty_log = self.chain().empty_log();
                let scores = verified.scores.iter().zip(self.sources);
                Ok(Some(
                    scores.map(|(sum, source)| if source.steps() == 0 { empty_log } else { sum.value() }).collect(),
                ))
            }
        }
    }

    /// The blocks for [`Batch::run_groups`], if the batch suits that. A short sequence is a group of one block.
    pub fn places_in_groups(&self) -> Option<Vec<BlockPlace>> {
        let (longest, lanes, total) = (self.longest_block_in_groups()?, self.lanes, self.steps());
        let shortest = SHORTEST_BLOCK.max(2 * self.first_warm_up()).min(longest);
        let is_long = |steps: usize| steps / lanes >= shortest;
        let lengths = || self.sources.iter().map(|source| source.steps());
        // Whole sequences that fill the lanes need no guesses.
        let fills_lanes = self.checkpoints == 0 && lengths().all(|steps| total >= lanes * steps);
        let is_mostly_long = || 8 * lengths().filter(|&steps| !is_long(steps)).sum::<usize>() < total;
        if fills_lanes || !is_mostly_long() || !may_forget(self.chain()) {
            return None;
        }
        let mut places = Vec::with_capacity(total / longest + 2 * lanes * self.sources.len());
        let mut offset = 0;
        for (sequence, steps) in lengths().enumerate().filter(|(_, steps)| *steps > 0) {
            let blocks_per_group = if is_long(steps) { lanes } else { 1 };
            let steps_per_lane = steps / blocks_per_group;
            let groups = if is_long(steps) { steps_per_lane.div_ceil(longest) } else { 1 };
            let (blocks, mut start) = (groups * blocks_per_group, 0);
            for block in 0..blocks {
                let is_last = block + 1 == blocks;
                let even = steps_per_lane / groups + usize::from(block / blocks_per_group < steps_per_lane % groups);
                let steps = if is_last { steps - start } else { even };
                places.push(BlockPlace { sequence, start, steps, is_last, offset, checkpoints_before: 0 });
                start += steps;
                offset += steps;
            }
        }
        Some(places)
    }

    /// The most steps of a block, unless the layout or the chain rules groups out.
    fn longest_block_in_groups(&self) -> Option<usize> {
        let (layout, lanes) = (self.schedule.layout, self.lanes);
        let cells_per_step = lanes * (self.states + self.chain().step_values());
        let mut cached = (CACHED_CELLS / cells_per_step).clamp(LONGEST_BLOCKS[0], LONGEST_BLOCKS[1]);
        if self.chain().has_step_matrices() {
            // Shorter blocks are better than a sweep, which would make every matrix three times.
            cached = cached.min(LARGEST_LATTICE / cells_per_step).max(SHORTEST_BLOCK);
        }
        let roomy = (TABLED_CELLS / cells_per_step).clamp(cached, LONGEST_BLOCKS[1]);
        let longest = layout.block.unwrap_or(if self.forgets_slowly() { roomy } else { cached });
        let shortest = SHORTEST_BLOCK.min(longest / 2);
        let may_guess = layout.chunk != Some(0) && layout.warm_up.is_none();
        let has_room = longest.saturating_mul(cells_per_step) <= LARGEST_LATTICE;
        // The last block of a sequence also takes the steps that are left over, which must not leave the other lanes idle.
        let fills_lanes = shortest >= 2 && self.pool.factories().lanes_pay(lanes * shortest, shortest + lanes);
        (may_guess && has_room && fills_lanes).then_some(longest)
    }

    fn forgets_slowly(&self) -> bool {
        self.states > FEW_STATES && self.sources.iter().all(|source| source.table().is_some())
    }

    fn first_warm_up(&self) -> usize {
        if self.forgets_slowly() { LONG_WARM_UP } else { WARM_UP }
    }

    /// The number of blocks in the group that begins at this one.
    fn group_at(&self, block: usize) -> usize {
        if self.places[block].is_last { 1 } else { self.lanes }
    }

    /// Cuts the blocks into tasks of whole groups.
    fn tasks_of_groups(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let (start, origin) = (end, self.places.get(end)?.offset);
            let has_room = |end: usize| match self.schedule.layout.task {
                Some(blocks) => end - start < blocks,
                None => (self.places[end].offset - origin) * self.states < TASK_CELLS,
            };
            end += self.group_at(end);
            while end < self.places.len() && has_room(end) {
                end += self.group_at(end);
            }
            Some(start..end)
        })
    }

    /// Smooths the groups of one task. Any seam that does not hold is reported as a lost block.
    fn run_task(&self, mut blocks: Range<usize>, pass: &mut dyn GroupPass, findings: &mut Findings) -> Result<()> {
        let mut engines = self.pool.take();
        let mut neighbours = Neighbours::new(self.pool.ones.view(), self.limits(), self.lanes, self.first_warm_up());
        findings.first_block = blocks.start;
        findings.terms.clear();
        while !blocks.is_empty() {
            let places = &self.places[blocks.start..][..self.group_at(blocks.start)];
            let (first, last) = (&places[0], &places[places.len() - 1]);
            let is_first_group = blocks.start == findings.first_block;
            let longest_look = neighbours.warm_up + FIRST_LOOK;
            let look =
                if is_first_group { longest_look } else { longest_look.min(WARM_UP_MARGIN * neighbours.warm_up) };
            if first.start == 0 || is_first_group {
                self.guess_row(&mut engines, first, Direction::Forward, look, &mut neighbours.entry)?;
            } else {
                neighbours.entry.assign(findings.last.alpha.view());
            }
            self.guess_row(&mut engines, last, Direction::Backward, look, &mut neighbours.exit)?;

            pass.run_neighbours(&mut engines, places, &mut neighbours);
            let mut term = neighbours.seam_scale.ok_or_else(|| first.lost(0))?;
            let first_beta = neighbours.found_betas[0].predicted.view();
            if is_first_group {
                findings.first.alpha.assign(neighbours.entry.view());
                findings.first.beta.assign(first_beta);
            } else if first.start > 0 {
                findings.last.beta.view().log_ratio(first_beta, self.limits()).ok_or_else(|| first.lost(0))?;
            }
            for (place, outcome) in places.iter().zip(&engines.outcomes) {
                term += if place.is_last { outcome.total } else { outcome.predicted_scale };
            }
            findings.terms.push((first.sequence, term));
            findings.last.alpha.assign(engines.outcomes[places.len() - 1].predicted.view());
            findings.last.beta.assign(neighbours.exit.view());
            blocks.start += places.len();
            self.tick((last.offset + last.steps - first.offset) * self.work.div_ceil(self.steps()))?;
        }
        Ok(())
    }

    /// Sets `row` to that with which a pass in `direction` enters a block, as up to `look` steps before it suggest.
    fn guess_row(
        &self,
        engines: &mut Engines,
        place: &BlockPlace,
        direction: Direction,
        look: usize,
        row: &mut Row,
    ) -> Result<()> {
        let source = self.sources[place.sequence];
        // β is that of the step which a block shares with the next, and holds nothing of that step's observation.
        let after = source.steps().min(place.start + place.steps + 1);
        let steps = match direction {
            Direction::Forward => place.start.saturating_sub(look)..place.start,
            Direction::Backward => after..source.steps().min(after + look),
        };
        let reaches_an_end = steps.start == 0 || steps.end == source.steps();
        let origin = if reaches_an_end { self.pool.origin(direction) } else { &self.pool.ones }.view();
        if steps.is_empty() {
            row.assign(origin);
            return Ok(());
        }
        engines.activity.warm_up_steps += steps.len() as u64;
        row.assign(engines.advance_one(direction, Block::from_row(source, steps, origin))?.predicted.view());
        Ok(())
    }

    fn limits(&self) -> Limits {
        self.pool.factories().single.abilities.domain.limits()
    }
}

/// Tasks that are committed only if their first seam holds.
struct Verified<'a, T> {
    batch: &'a Batch<'a>,
    tasks: &'a mut T,
    /// The seam at the end of the latest task.
    last: Seam,
    scores: Vec<Sum>,
}

impl<T: Tasks> Tasks for Verified<'_, T> {
    type Task = (T::Task, Findings);

    fn new_task(&mut self) -> Self::Task {
        (self.tasks.new_task(), Findings::default())
    }

    fn begin(&mut self, (pass, _): &mut Self::Task, blocks: Range<usize>) {
        self.tasks.begin(pass, blocks);
    }

    fn commit(&mut self, (pass, findings): &mut Self::Task) -> Result<()> {
        let place = &self.batch.places[findings.first_block];
        if place.start > 0 {
            let Seam { alpha, beta } = &findings.first;
            let log_ratio = self.last.log_ratio(alpha, beta, self.batch.limits());
            self.scores[place.sequence] += log_ratio.ok_or_else(|| place.lost(0))?;
        }
        findings.terms.iter().for_each(|&(sequence, term)| self.scores[sequence] += term);
        std::mem::swap(&mut self.last, &mut findings.last);
        self.tasks.commit(pass)
    }
}
