//! The forward algorithm: the likelihood of a sequence (Rabiner's problem 1, section III.A, equations 19 to 21).
//!
//! ```text
//! α₁(j)   = πⱼ bⱼ(x₁)
//! αₜ₊₁(j) = [Σᵢ αₜ(i) aᵢⱼ] bⱼ(xₜ₊₁)
//! P(x)    = Σⱼ α_T(j) eⱼ
//! ```
//!
//! α is scaled as it goes (section V.A), so log P(x) is the log of the last sum plus the logs of all the scales.

use std::ops::Range;

use super::tree::are_trees;
use crate::chain::Direction;
use crate::emissions::Source;
use crate::error::{Error, Result};
use crate::numerics::RowView;
use crate::plan::Plan;
use crate::schedule::{Batch, Checkpoints, Engines, Group, Order, Outcome, Pass, Place, Tasks};

/// The last blocks of this many sequences make one task.
const SEQUENCES_PER_TASK: usize = 512;

impl Plan {
    /// log P(sequence) for each sequence: −∞ if it is impossible, and 0 if it is empty.
    pub fn score(&self, sources: &[&dyn Source]) -> Result<Vec<f64>> {
        if are_trees(sources) {
            return self.score_trees(sources);
        }
        match self.forward(sources).map_err(|error| self.explain(sources, error)) {
            // A state was lost before the last path died, which only a plan with a single kernel lets happen.
            Err(Error::Impossible { .. }) => self.score_one_by_one(sources),
            scores => scores,
        }
    }

    fn forward(&self, sources: &[&dyn Source]) -> Result<Vec<f64>> {
        let batch = &Batch::new(&self.schedule, &self.sums, sources, 1, 0)?;
        // Induction: α from the start of each sequence up to its last block.
        let checkpoints = &Checkpoints::sweep(batch, Direction::Forward)?;
        // Termination: on through the last block, and the sum at its end.
        let mut all = vec![0.0; sources.len()];
        let mut scores = Scores { batch, checkpoints, rest: &mut all, first_sequence: 0 };
        let tasks = (0..sources.len()).step_by(SEQUENCES_PER_TASK);
        let tasks = tasks.map(|first| batch.blocks_of(first..first + SEQUENCES_PER_TASK));
        batch.schedule.run_tasks(tasks, &mut scores, |termination, blocks| {
            let last_blocks = batch.places[blocks].iter().filter(|place| place.is_last);
            batch.run_blocks(checkpoints, last_blocks, Order::Any, termination)
        })?;
        Ok(all)
    }

    fn score_one_by_one(&self, sources: &[&dyn Source]) -> Result<Vec<f64>> {
        let score = |source: &dyn Source| match self.check_possible(source) {
            Ok(()) => Ok(self.forward(&[source])?[0]),
            Err(Error::Impossible { .. }) => Ok(f64::NEG_INFINITY),
            Err(error) => Err(error),
        };
        sources.iter().enumerate().map(|(at, &source)| score(source).map_err(|error| error.in_sequence(at))).collect()
    }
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
    fn run(&mut self, engines: &mut Engines, places: &[Place], alphas: &[RowView<'_>]) {
        let mut blocks = Group::new();
        blocks.extend(places.iter().zip(alphas).map(|(place, &alpha)| self.batch.block(place, alpha)));
        engines.advance(Direction::Forward, &blocks);
    }

    fn keep(&mut self, place: &Place, outcome: &Outcome, _: bool) -> bool {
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
