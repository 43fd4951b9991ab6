//! The state after each task of Viterbi, which is what lets the task be traced.
//!
//! That state is usually settled a little further on, because all paths that are still candidates there pass through
//! it. Where they do not meet, it comes from tracing the next task first.

use std::ops::Range;

use super::backtracking::Backtracking;
use crate::chain::Direction;
use crate::error::{Error, Result};
use crate::schedule::{Batch, may_forget};
use crate::traceback::best_end;

/// The search for where the paths meet looks ahead by at most this share of a task.
const LOOKAHEAD_SHARE: usize = 16;
/// Each search that fails is followed by one that looks this many times as far.
const LOOKAHEAD_GROWTH: usize = 4;

/// The tasks of a batch, and what is known of the states between them.
pub(super) struct Boundaries {
    pub tasks: Vec<Range<usize>>,
    /// For each task that has been looked at: the state after it, or 0 if its last sequence ends with it.
    states: Vec<Option<u32>>,
    /// Whether paths are handed out as they are traced. None may then be of a sequence that proves impossible.
    is_streamed: bool,
    /// Why the next task cannot be settled. It waits until those before it are done, as it would on one thread.
    failure: Option<Error>,
}

impl Boundaries {
    pub fn new(tasks: Vec<Range<usize>>, is_streamed: bool) -> Self {
        Self { states: Vec::with_capacity(tasks.len()), tasks, is_streamed, failure: None }
    }

    /// The state after a task that has been settled.
    pub fn state_after(&self, blocks: &Range<usize>) -> u32 {
        self.states[self.tasks.partition_point(|task| task.start < blocks.start)].unwrap_or(0)
    }

    /// Settles as many tasks from the `first` as the checkpoints so far allow, and returns where they end.
    pub fn settle(&mut self, paths: Backtracking<'_>, first: usize) -> Result<usize> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let batch = paths.batch;
        let swept = paths.deltas.blocks_swept(batch);
        let ready = (self.states.len()..self.tasks.len()).take_while(|&task| self.blocks_needed(batch, task) <= swept);
        let mut found: Vec<_> = ready.map(|task| (&self.tasks[task], Ok(None))).collect();
        batch.schedule.each(found.iter_mut(), |(task, state)| *state = self.look_ahead(paths, task, swept));
        for (_, state) in found {
            match state {
                Ok(state) => self.states.push(state),
                Err(error) => {
                    self.failure = Some(error);
                    break;
                }
            }
        }

        let end = self.states.iter().rposition(Option::is_some).map_or(first, |last| first.max(last + 1));
        let mut states = Vec::new();
        for task in (first + 1..end).rev() {
            if let [None, Some(next)] = self.states[task - 1..=task] {
                let start = self.tasks[task].start;
                let blocks = start..self.tasks[task].end.min(sequence_blocks(batch, start).end);
                states.resize(batch.steps_of(blocks.clone()).len(), 0);
                paths.trace(&batch.places[blocks], next, &mut states)?;
                self.states[task - 1] = Some(states[0]);
            }
        }
        Ok(end)
    }

    /// How many blocks must have been swept before a task is looked at.
    fn blocks_needed(&self, batch: &Batch<'_>, task: usize) -> usize {
        let last_block = self.tasks[task].end - 1;
        let sequence_end = sequence_blocks(batch, last_block).end;
        match self.tasks.get(task + 1) {
            Some(next) if !self.must_check_end(batch, last_block) => next.end.min(sequence_end),
            _ => sequence_end,
        }
    }

    /// Whether the sequence of a block has to be known possible first. On symbols that some state can emit, a chain
    /// with every edge cannot die after its first step.
    fn must_check_end(&self, batch: &Batch<'_>, block: usize) -> bool {
        let chain = batch.chain();
        let always_goes_on = chain.has_every_edge() && !chain.varies();
        let always_emits =
            batch.sources[batch.places[block].sequence].table().is_some_and(|table| table.emits_every_row());
        self.is_streamed && !(always_goes_on && always_emits && chain.can_always_end())
    }

    /// The state after `task`, if every path that is alive a few blocks later passes through it.
    fn look_ahead(&self, paths: Backtracking<'_>, task: &Range<usize>, swept: usize) -> Result<Option<u32>> {
        let batch = paths.batch;
        if batch.places[task.end - 1].is_last {
            return Ok(Some(0));
        }
        let sequence = sequence_blocks(batch, task.end - 1);
        let mut engines = batch.pool.take();
        if sequence.start >= task.start && self.must_check_end(batch, task.end - 1) {
            let last = &batch.places[sequence.end - 1];
            let outcome = engines.advance_one(Direction::Forward, paths.block(last)).map_err(|_| last.lost(0))?;
            best_end(outcome.updated.view(), &batch.pool.end).ok_or_else(|| last.lost(0))?;
        }
        let next = &batch.places[task.end];
        if paths.deltas.entering(batch, next).is_dead() {
            return Err(next.lost(0));
        }
        if !may_forget(batch.chain()) {
            return Ok(None);
        }

        let ahead = &batch.places[task.end..sequence.end.min(swept)];
        let reach = task.len().div_ceil(LOOKAHEAD_SHARE).min(ahead.len().saturating_sub(1));
        let mut survivors = Vec::new();
        let mut blocks = 1;
        while blocks <= reach {
            survivors.clear();
            survivors.extend(paths.deltas.entering(batch, &ahead[blocks]).living());
            for place in ahead[..blocks].iter().rev() {
                paths.trace_survivors(&mut engines, place, &mut survivors)?;
            }
            if let [state] = survivors[..] {
                return Ok(Some(state));
            }
            blocks *= LOOKAHEAD_GROWTH;
        }
        Ok(None)
    }
}

/// The blocks of the sequence that a block belongs to.
fn sequence_blocks(batch: &Batch<'_>, block: usize) -> Range<usize> {
    let sequence = batch.places[block].sequence;
    batch.blocks_of(sequence..sequence + 1)
}
