//! The last line of the forward algorithm, P(x) = Σⱼ α_T(j) eⱼ, dealt out to lanes and threads.

use std::ops::Range;

use crate::chain::Direction;
use crate::error::Result;
use crate::numerics::RowView;
use crate::schedule::{Batch, BlockPlace, Checkpoints, Engines, Group, Order, Outcome, Pass, Tasks};

/// The last blocks of this many sequences make one task.
const SEQUENCES_PER_TASK: usize = 512;

/// Runs the last block of each sequence from its α among the `checkpoints`, and returns the log-likelihoods.
pub(super) fn terminate(batch: &Batch<'_>, checkpoints: &Checkpoints) -> Result<Vec<f64>> {
    // An empty sequence has no block, and keeps this value.
    let mut log_likelihoods = vec![batch.chain().empty_log(); batch.sources.len()];
    let mut scores = Scores { batch, checkpoints, rest: &mut log_likelihoods, first_sequence: 0 };
    let first_sequences = (0..batch.sources.len()).step_by(SEQUENCES_PER_TASK);
    let tasks = first_sequences.map(|first| batch.blocks_of(first..first + SEQUENCES_PER_TASK));
    batch.schedule.run_tasks(tasks, &mut scores, |termination, blocks| {
        let last_blocks = batch.places[blocks].iter().filter(|place| place.is_last);
        batch.run_blocks(checkpoints, last_blocks, Order::Any, termination)
    })?;
    Ok(log_likelihoods)
}

/// Runs the last blocks of some sequences.
struct Termination<'a> {
    batch: &'a Batch<'a>,
    checkpoints: &'a Checkpoints,
    /// The log-likelihoods of the sequences from this one on.
    first_sequence: usize,
    scores: &'a mut [f64],
}

impl Pass for Termination<'_> {
    fn run_group(&mut self, engines: &mut Engines, places: &[BlockPlace], alphas: &[RowView<'_>]) {
        let mut blocks = Group::new();
        blocks.extend(places.iter().zip(alphas).map(|(place, &alpha)| self.batch.block(place, alpha)));
        engines.carry_rows(Direction::Forward, &blocks);
    }

    fn keep(&mut self, place: &BlockPlace, outcome: &Outcome, _: bool) -> bool {
        let log_likelihood = self.checkpoints.scale_entering(self.batch, place) + outcome.total;
        self.scores[place.sequence - self.first_sequence] = log_likelihood.value();
        false
    }
}

/// Gives each task its share of the log-likelihoods.
struct Scores<'a> {
    batch: &'a Batch<'a>,
    checkpoints: &'a Checkpoints,
    first_sequence: usize,
    rest: &'a mut [f64],
}

impl<'a> Tasks for Scores<'a> {
    type Task = Termination<'a>;

    fn new_task(&mut self) -> Termination<'a> {
        Termination { batch: self.batch, checkpoints: self.checkpoints, first_sequence: 0, scores: &mut [] }
    }

    fn begin(&mut self, task: &mut Termination<'a>, _: Range<usize>) {
        task.first_sequence = self.first_sequence;
        task.scores = self.rest.split_off_mut(..SEQUENCES_PER_TASK.min(self.rest.len())).unwrap_or_default();
        self.first_sequence += SEQUENCES_PER_TASK;
    }

    fn commit(&mut self, _: &mut Termination<'a>) -> Result<()> {
        Ok(())
    }
}
