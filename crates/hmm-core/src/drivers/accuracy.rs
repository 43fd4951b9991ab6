//! Posterior decoding: the permitted path with the largest expected number of right labels.
//!
//! Picking the likeliest label at each step can join states that no edge joins. So this is Viterbi
//! on a chain whose permitted moves all score 0, with each label's posterior as the score of a step.

use std::ops::Range;
use std::sync::OnceLock;

use crate::error::require;
use crate::{Block, Buffer, Error, Plan, PosteriorReader, Source, Span};

/// Posteriors are rounded to multiples of 1/this, so that backends see the same ties.
const RESOLUTION: f64 = (1u64 << 30) as f64;

struct Gains<'a> {
    reader: &'a PosteriorReader<'a>,
    source: &'a dyn Source,
    sequence: usize,
    labels: &'a [u32],
    failure: &'a OnceLock<Error>,
}

impl Source for Gains<'_> {
    fn states(&self) -> usize {
        self.source.states()
    }

    fn steps(&self) -> usize {
        self.source.steps()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a> {
        let (count, mut own) = (steps.len(), Buffer::default());
        let emissions = self.source.fill(steps.clone(), &mut own);
        let Buffer { logs, scratch: sums, .. } = buffer;
        logs.resize(count * self.labels.len(), 0.0);
        let mut step = 0;
        let read = self.reader.read(self.sequence, steps, |posteriors| {
            sums.clear();
            sums.resize(self.labels.len(), 0.0);
            self.labels.iter().zip(posteriors).for_each(|(&label, share)| sums[label as usize] += share);
            for (state, &label) in self.labels.iter().enumerate() {
                let gain = f64::from((sums[label as usize] * RESOLUTION + 0.5) as u32) / RESOLUTION;
                logs[state * count + step] =
                    if emissions.log(step, state).is_finite() { gain } else { f64::NEG_INFINITY };
            }
            step += 1;
        });
        if let Err(error) = read {
            self.failure.get_or_init(|| error);
            logs.fill(f64::NEG_INFINITY);
        }
        Block::Logs { logs, steps: count }
    }
}

impl Plan {
    /// Streams, for each sequence, the possible path whose labels have the largest summed posterior.
    ///
    /// `labels` has a number below the number of states for each state. The rest is as in
    /// [`Plan::stream_paths`].
    pub fn stream_posterior_paths<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        labels: &[u32],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        mut commit: impl FnMut(&mut T) -> Result<(), E>,
    ) -> Result<(), E> {
        check_labels(labels, self.chain.states())?;
        let mut quiet = self.clone();
        quiet.progress = None;
        let (reader, failure) = (quiet.posterior_reader(sources)?, OnceLock::new());
        let gains = |(sequence, &source)| Gains { reader: &reader, source, sequence, labels, failure: &failure };
        let gains: Vec<Gains<'_>> = sources.iter().enumerate().map(gains).collect();
        let gains: Vec<&dyn Source> = gains.iter().map(|gains| gains as &dyn Source).collect();
        let decoded = self.permitted()?.stream_paths(&gains, new, visit, &mut commit);
        // A sequence whose posteriors failed looks impossible to the decoder, but not where it died.
        match (decoded, failure.get()) {
            (Ok(_), None) => Ok(()),
            (Err(error), None) => Err(error),
            (_, Some(error)) => Err(error.clone().into()),
        }
    }
}

fn check_labels(labels: &[u32], states: usize) -> crate::Result<()> {
    require!(
        labels.len() == states && labels.iter().all(|&label| (label as usize) < states),
        "labels: each of the {states} states needs a label below {states}"
    );
    Ok(())
}
