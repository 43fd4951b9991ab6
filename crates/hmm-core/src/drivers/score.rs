//! The log-likelihood.

use std::cmp::Reverse;

use super::batch::{Batch, Keeps};
use super::checkpoints::Checkpoints;
use crate::{Direction, Error, Plan, Result, Source};

/// This many sequences are sorted by length together, and make one thread's task.
const SEQUENCES_PER_TASK: usize = 512;

impl Plan {
    /// log P(sequence) for each sequence: −∞ if it is impossible, and 0 if it is empty.
    pub fn score(&self, sources: &[&dyn Source]) -> Result<Vec<f64>> {
        let batch = Batch::new(self, sources, self.sum.lanes(), Keeps::Checkpoints, 1)?;
        let forward = match Checkpoints::sweep(&batch, &self.sum, &self.sum_ends, Direction::Forward) {
            // Only a plan without a fallback gets here, when a state is lost before the last path dies.
            Err(Error::Impossible { .. }) => return self.score_apart(sources),
            forward => forward?,
        };
        let mut scores = vec![0.0; sources.len()];
        self.each(scores.chunks_mut(SEQUENCES_PER_TASK).enumerate(), |(task, scores)| {
            let first = task * SEQUENCES_PER_TASK;
            let lengths =
                (first..first + scores.len()).map(|sequence| (Reverse(batch.last_job(sequence).steps), sequence));
            let mut order: Vec<_> = lengths.filter(|(steps, _)| steps.0 > 0).collect();
            order.sort_unstable();
            let (mut crew, mut pieces) = (self.sum.hire(), Vec::new());
            for group in order.chunks(batch.lanes) {
                pieces.clear();
                pieces.extend(group.iter().map(|&(_, sequence)| forward.piece(&batch, &batch.last_job(sequence))));
                for (&(_, sequence), outcome) in group.iter().zip(crew.advance(Direction::Forward, &pieces)) {
                    scores[sequence - first] = match outcome.lost_at.map(|step| batch.explain(sequence, step)) {
                        None => forward.total(&batch, sequence, outcome).value(),
                        Some(Error::Impossible { .. }) => f64::NEG_INFINITY,
                        Some(error) => return Err(error),
                    };
                }
                batch.tick(group.iter().map(|(steps, _)| steps.0).sum())?;
            }
            Ok(())
        })?;
        Ok(scores)
    }

    fn score_apart(&self, sources: &[&dyn Source]) -> Result<Vec<f64>> {
        let score = |(sequence, &source): (usize, &&dyn Source)| match self.death(source) {
            Some(_) => Ok(f64::NEG_INFINITY),
            None => self.score(&[source]).map(|scores| scores[0]).map_err(|error| error.in_sequence(sequence)),
        };
        sources.iter().enumerate().map(score).collect()
    }
}
