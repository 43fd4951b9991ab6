//! Running one sequence in several lanes at once: the one way to guess a row and verify the seam.
//!
//! A recursion needs the row before, but most chains soon forget it. So a task is cut into chunks, and then:
//!
//! 1. *Guess.* Each chunk starts from a row of ones, which may first be warmed up on the blocks before it.
//! 2. *Verify.* In order, each chunk's first row is compared with the last row of the chunk before it.
//! 3. *Run again.* Where they differ, the chunk is run from that row, until it rejoins its own earlier rows.
//!
//! Nothing is used before an unbroken chain of seams leads to it from the start of its sequence. A guess therefore
//! changes the time that a call takes, but never a path, and a sum only within `Limits::tolerance` at each seam.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::blocks::{Batch, BlockPlace};
use super::chunking::begins;
use super::fallback::Engines;
use super::pass::Pass;
use crate::chain::Direction;
use crate::engine::Block;
use crate::error::{Error, Result};
use crate::kernel::MAX_LANES;
use crate::numerics::{Row, RowView};

/// The blocks of a pass, in the order in which it takes them.
#[derive(Clone, Copy)]
pub(super) struct Itinerary<'a> {
    pub batch: &'a Batch<'a>,
    pub order: &'a [BlockPlace],
    pub direction: Direction,
}

impl Itinerary<'_> {
    fn begins(&self, position: usize) -> bool {
        begins(&self.order[position], self.direction)
    }
}

/// The pass that only carries rows from one checkpoint to the next.
impl Pass for Itinerary<'_> {
    fn run_group(&mut self, engines: &mut Engines, places: &[BlockPlace], rows: &[RowView<'_>]) {
        let mut blocks = ArrayVec::<_, MAX_LANES>::new();
        for (place, &row) in places.iter().zip(rows) {
            // A backward checkpoint is β at the first step of a block, which holds nothing of that step's observation.
            let end = place.start + place.steps;
            let steps = match self.direction {
                Direction::Forward => place.start..end,
                Direction::Backward => place.start + 1..end + usize::from(!place.is_last),
            };
            blocks.push(Block::from_row(self.batch.sources[place.sequence], steps, row));
        }
        engines.carry_rows(self.direction, &blocks);
    }
}

#[derive(Default)]
struct Chunk {
    /// Its positions in the itinerary.
    blocks: Range<usize>,
    /// The row that its results follow from, and the row that they end with.
    entry: Row,
    exit: Row,
    /// The blocks that are still to be run, and the row for the first of them.
    waiting: Range<usize>,
    row: Row,
    /// Whether every block has a result.
    is_complete: bool,
    /// Where the guard fired with no fallback to take over. A bad guess may be to blame.
    failure: Option<Error>,
}

impl Chunk {
    fn start_from(&mut self, row: RowView<'_>) {
        self.entry.assign(row);
        self.row.assign(row);
        self.waiting = self.blocks.clone();
        self.failure = None;
    }
}

/// The chunks of one task.
#[derive(Default)]
pub(super) struct Chunks {
    chunks: Vec<Chunk>,
    /// The most blocks that a chunk was run again for.
    pub longest_rerun: usize,
}

impl Chunks {
    /// Runs each of `ranges` from a guess, which has been warmed up on `warm_up` blocks.
    pub fn guess(
        &mut self,
        mut itinerary: Itinerary<'_>,
        ranges: impl ExactSizeIterator<Item = Range<usize>>,
        warm_up: usize,
        pass: &mut dyn Pass,
    ) -> Result<()> {
        let (batch, ones) = (itinerary.batch, itinerary.batch.pool.ones.view());
        self.chunks.resize_with(ranges.len(), Chunk::default);
        for (chunk, range) in self.chunks.iter_mut().zip(ranges) {
            let earlier_blocks = itinerary.order[range.start].start / batch.block_length;
            chunk.waiting = range.start - warm_up.min(earlier_blocks)..range.start;
            chunk.blocks = range;
            chunk.row.assign(ones);
            chunk.exit.assign(ones);
            chunk.is_complete = false;
        }
        if warm_up > 0 {
            let steps = self.chunks.iter().map(|chunk| chunk.waiting.len() * batch.block_length).sum::<usize>();
            batch.pool.take().activity.warm_up_steps += steps as u64;
            self.walk(itinerary, 0, &mut itinerary)?;
        }
        for chunk in &mut self.chunks {
            let guess = std::mem::take(&mut chunk.exit);
            chunk.start_from(guess.view());
            chunk.exit = guess;
            chunk.is_complete = false;
        }
        // With a warm-up, the pass also does the work of finding checkpoints.
        self.walk(itinerary, if warm_up > 0 { 2 } else { 1 }, pass)?;
        Ok(())
    }

    /// The row that the last chunk ended with, unless it failed.
    pub fn exit(&self) -> Option<Row> {
        self.chunks.last().filter(|chunk| chunk.failure.is_none()).map(|chunk| chunk.exit.clone())
    }

    /// Runs the chunks again, side by side, each from the row that the one before it ended with. For the first, that is
    /// `entry`. This usually leaves nothing for [`Chunks::rerun_in_order`].
    pub fn rerun_side_by_side(
        &mut self,
        itinerary: Itinerary<'_>,
        entry: Option<Row>,
        pass: &mut dyn Pass,
    ) -> Result<()> {
        let mut before = entry.as_ref();
        for chunk in &mut self.chunks {
            let is_sound = chunk.failure.is_none();
            if let Some(row) = before.filter(|_| !itinerary.begins(chunk.blocks.start)) {
                chunk.start_from(row.view());
            }
            before = is_sound.then_some(&chunk.exit);
        }
        self.longest_rerun = self.walk(itinerary, 0, pass)?;
        Ok(())
    }

    /// For a pass that can replace its results: runs each chunk again that does not follow from the true `row`, and
    /// moves that row on to the end of the task.
    pub fn rerun_in_order(&mut self, itinerary: Itinerary<'_>, row: &mut Row, pass: &mut dyn Pass) -> Result<()> {
        for number in 0..self.chunks.len() {
            let chunk = &mut self.chunks[number];
            if !itinerary.begins(chunk.blocks.start) && chunk.entry != *row {
                chunk.start_from(row.view());
                self.longest_rerun = self.longest_rerun.max(self.walk(itinerary, 0, pass)?);
            }
            self.finish(number, row)?;
        }
        Ok(())
    }

    /// Whether an unbroken chain of seams leads from the true `row` through all chunks.
    pub fn follow_from(&self, itinerary: Itinerary<'_>, row: &Row) -> bool {
        let limits = itinerary.batch.pool.factories().single.abilities.domain.limits();
        let exits = std::iter::once(row).chain(self.chunks.iter().map(|chunk| &chunk.exit));
        self.chunks.iter().zip(exits).all(|(chunk, before)| {
            let agrees = || chunk.entry.view().log_ratio(before.view(), limits).is_some();
            chunk.failure.is_none() && (itinerary.begins(chunk.blocks.start) || agrees())
        })
    }

    /// For a pass that has dropped its results: runs the whole task again from the true `row`, as one chunk.
    pub fn rerun_as_one(&mut self, itinerary: Itinerary<'_>, row: &Row, pass: &mut dyn Pass) -> Result<()> {
        let end = self.chunks[self.chunks.len() - 1].blocks.end;
        self.chunks.truncate(1);
        let chunk = &mut self.chunks[0];
        chunk.blocks.end = end;
        chunk.is_complete = false;
        chunk.start_from(row.view());
        itinerary.batch.pool.take().activity.seam_steps += itinerary.batch.steps_of(chunk.blocks.clone()).len() as u64;
        self.walk(itinerary, 0, pass).map(drop)
    }

    /// Sets `row` to the row at the end of the task, once all chunks are known to be true.
    pub fn finish_all(&self, row: &mut Row) -> Result<()> {
        self.finish(self.chunks.len() - 1, row)
    }

    fn finish(&self, number: usize, row: &mut Row) -> Result<()> {
        row.assign(self.chunks[number].exit.view());
        self.chunks[number].failure.clone().map_or(Ok(()), Err)
    }

    /// Runs the waiting blocks, one of each chunk at a time, and returns how many rounds that took. Each step counts
    /// `work` times toward the call's progress.
    fn walk(&mut self, itinerary: Itinerary<'_>, work: usize, pass: &mut dyn Pass) -> Result<usize> {
        let pool = itinerary.batch.pool;
        let mut engines = pool.take();
        for round in 0.. {
            let mut places = ArrayVec::<_, MAX_LANES>::new();
            let mut rows = ArrayVec::<_, MAX_LANES>::new();
            for chunk in self.chunks.iter().filter(|chunk| !chunk.waiting.is_empty()) {
                let position = chunk.waiting.start;
                places.push(itinerary.order[position]);
                rows.push(
                    if itinerary.begins(position) { pool.origin(itinerary.direction) } else { &chunk.row }.view(),
                );
            }
            if places.is_empty() {
                return Ok(round);
            }
            pass.run_group(&mut engines, &places, &rows);
            drop(rows);

            let Engines { outcomes, activity, .. } = &mut *engines;
            let running = self.chunks.iter_mut().filter(|chunk| !chunk.waiting.is_empty());
            for ((chunk, place), outcome) in running.zip(&places).zip(outcomes) {
                activity.seam_steps += if chunk.is_complete { place.steps as u64 } else { 0 };
                chunk.waiting.start += 1;
                if let Some(step) = outcome.lost_at {
                    chunk.failure = Some(place.lost(step));
                    chunk.is_complete = false;
                    chunk.waiting = 0..0;
                } else if pass.keep(place, outcome, chunk.is_complete) {
                    chunk.waiting = 0..0;
                } else if chunk.waiting.is_empty() {
                    chunk.exit.assign(outcome.predicted.view());
                    chunk.is_complete = true;
                } else if chunk.is_complete && itinerary.begins(chunk.waiting.start) {
                    // The next sequence never depended on the guess.
                    chunk.waiting = 0..0;
                } else {
                    std::mem::swap(&mut chunk.row, &mut outcome.predicted);
                }
            }
            itinerary.batch.tick(work * places.iter().map(|place| place.steps).sum::<usize>())?;
        }
        unreachable!("every round shortens a chunk")
    }
}
