//! Posterior decoding: the permitted path with the largest expected number of right labels (Rabiner's section III.B,
//! equation 29, with the remedy for the fault that he notes there).
//!
//! ```text
//! gₜ(j) = Σ γₜ(i), over the states i that have the label of j
//! z     = arg max Σₜ gₜ(zₜ), over the paths whose probability is not zero
//! ```
//!
//! If the chain has every edge, each step can choose for itself. Otherwise the best states of two steps may have no
//! edge between them, so this is Viterbi with the gains g as emissions, on a chain whose permitted moves all score 0.

use std::ops::Range;
use std::sync::OnceLock;

use super::consumer::{Callbacks, Consumer, Span};
use super::posterior_reader::PosteriorReader;
use super::smoother::Wanted;
use super::tree::are_trees;
use crate::chain::Chain;
use crate::emissions::{Buffer, Likelihoods, Source};
use crate::error::{Error, Result, require};
use crate::memory::grown;
use crate::plan::Plan;
use crate::schedule::{Order, Schedule};
use crate::tree::Tree;

/// Gains are rounded to multiples of 1/this, so that backends see the same ties.
const RESOLUTION: f64 = (1u64 << 30) as f64;

impl Plan {
    /// Streams, for each sequence, the possible path whose labels have the largest summed posterior.
    ///
    /// `labels` has a number below the number of states for each state. The rest is as in [`Plan::stream_paths`].
    pub fn stream_posterior_paths<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        labels: &[u32],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        Callbacks::new(&new, &visit, &mut commit).serve(|consumer| {
            let states = self.chain().states();
            require!(
                labels.len() == states && labels.iter().all(|&label| (label as usize) < states),
                "labels: each of the {states} states needs a label below {states}"
            );
            if self.chain().has_every_edge() && !self.chain().varies() && !are_trees(sources) {
                let has_own_labels = (0..).zip(labels).all(|(state, &label)| state == label);
                let problem = Problem { chain: self.chain(), sources, labels, has_own_labels };
                let mut choices = Choices { problem, consumer };
                return self.forward_backward(sources, Wanted::Posteriors(Order::Any), None, &mut choices).map(drop);
            }
            self.decode_gains(sources, labels, consumer)
        })
    }

    fn decode_gains(&self, sources: &[&dyn Source], labels: &[u32], consumer: &mut impl Consumer<u32>) -> Result<()> {
        // Only the decoder reports progress.
        let quiet = Schedule { progress: None, ..self.schedule.clone() };
        let reader = self.scheduled_reader(&quiet, sources)?;
        let failure = OnceLock::new();
        let gains = |(sequence, &source)| Gains { reader: &reader, source, sequence, labels, failure: &failure };
        let gains: Vec<Gains<'_>> = sources.iter().enumerate().map(gains).collect();
        let gains: Vec<&dyn Source> = gains.iter().map(|gains| gains as &dyn Source).collect();
        let decoded = self.with_chain(&self.chain().permitted()?).paths_into(&gains, consumer);
        // A sequence whose posteriors failed looks impossible to the decoder, but not where it died.
        failure.get().cloned().map_or(decoded, Err)
    }
}

/// Sets `sums[label]` to the rounded posterior of each label.
#[inline]
fn label_gains(labels: &[u32], posteriors: &[f64], sums: &mut [f64]) {
    sums.fill(0.0);
    labels.iter().zip(posteriors).for_each(|(&label, share)| sums[label as usize] += share);
    sums.iter_mut().for_each(|sum| *sum = rounded(*sum));
}

#[inline]
fn rounded(posterior: f64) -> f64 {
    // Adding a number whose last bit is worth 1/RESOLUTION rounds to that.
    const ROUNDER: f64 = (1u64 << 52) as f64 / RESOLUTION;
    (posterior + ROUNDER) - ROUNDER
}

#[derive(Clone, Copy)]
struct Problem<'a> {
    chain: &'a Chain,
    sources: &'a [&'a dyn Source],
    labels: &'a [u32],
    /// Whether each state is the only one with its label.
    has_own_labels: bool,
}

/// Chooses the best state of each step, and shows the paths to a consumer.
struct Choices<'a, C> {
    problem: Problem<'a>,
    consumer: &'a mut C,
}

/// One task's choices. They are made in any order, and are sorted before they are shown.
struct Chosen<'a, P> {
    problem: Problem<'a>,
    states: Vec<u32>,
    runs: Vec<(Span, Range<usize>)>,
    sums: Vec<f64>,
    buffer: Buffer,
    part: P,
}

impl<'a, C: Consumer<u32>> Consumer<f64> for Choices<'a, C> {
    type Part = Chosen<'a, C::Part>;

    fn new_part(&mut self) -> Self::Part {
        let (sums, part) = (vec![0.0; self.problem.labels.len()], self.consumer.new_part());
        Chosen { problem: self.problem, states: Vec::new(), runs: Vec::new(), sums, buffer: Buffer::default(), part }
    }

    fn visit(chosen: &mut Self::Part, span: Span, posteriors: &[f64]) {
        let Chosen { problem: Problem { chain, sources, labels, has_own_labels }, states, sums, .. } = chosen;
        let rows = posteriors.chunks_exact(labels.len());
        chosen.runs.push((span, states.len()..states.len() + rows.len()));
        if *has_own_labels {
            return states.extend(rows.map(|row| first_best(row.iter().copied().map(rounded))));
        }
        // A label can be likely while one of its states is impossible.
        let source = sources[span.sequence];
        let emissions = source.fill(span.start..span.start + rows.len(), &mut chosen.buffer);
        for (at, row) in rows.enumerate() {
            let step = span.start + at;
            let end = chain.end().filter(|_| step + 1 == source.steps());
            let is_possible = |state: usize| {
                let may_start = step > 0 || chain.start()[state] > 0.0;
                emissions.log(at, state).is_finite() && may_start && end.is_none_or(|end| end[state] > 0.0)
            };
            label_gains(labels, row, sums);
            let gain = |(state, &label): (usize, &u32)| if is_possible(state) { sums[label as usize] } else { -1.0 };
            states.push(first_best(labels.iter().enumerate().map(gain)));
        }
    }

    fn commit(&mut self, chosen: &mut Self::Part) -> Result<()> {
        chosen.runs.sort_unstable_by_key(|(span, _)| (span.sequence, span.start));
        for (span, run) in chosen.runs.drain(..) {
            C::visit(&mut chosen.part, span, &chosen.states[run]);
        }
        chosen.states.clear();
        self.consumer.commit(&mut chosen.part)
    }
}

/// The first state with the largest gain. It has no branch, as the winner is hard to predict.
#[inline]
fn first_best(gains: impl Iterator<Item = f64>) -> u32 {
    let mut best = 0;
    let mut highest = -1.0;
    for (state, gain) in (0..).zip(gains) {
        best = std::hint::select_unpredictable(gain > highest, state, best);
        highest = if gain > highest { gain } else { highest };
    }
    best
}

/// The gains of one sequence, as the log-likelihoods of [`Chain::permitted`].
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

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let (count, states) = (steps.len(), self.labels.len());
        let Buffer { logs: gains, scratch: posteriors, .. } = buffer;
        let gains = grown(gains, count * states, 0.0);
        posteriors.clear();
        if let Err(error) = self.reader.read_rows(self.sequence, steps.clone(), &mut |rows| posteriors.extend(rows)) {
            self.failure.get_or_init(|| error);
            gains.fill(f64::NEG_INFINITY);
            return Likelihoods::Logs { logs: gains, steps: count };
        }
        let mut label_sums = vec![0.0; count * states];
        for (state, &label) in self.labels.iter().enumerate() {
            let sums = &mut label_sums[label as usize * count..][..count];
            sums.iter_mut().zip(posteriors.chunks_exact(states)).for_each(|(sum, row)| *sum += row[state]);
        }
        for (gains, &label) in gains.chunks_exact_mut(count).zip(self.labels) {
            gains.iter_mut().zip(&label_sums[label as usize * count..]).for_each(|(gain, &sum)| *gain = rounded(sum));
        }
        // A label can be likely while one of its states cannot emit the observation. That state's posterior is 0.
        if posteriors.contains(&0.0) {
            let mut emission_buffer = Buffer::default();
            let emissions = self.source.fill(steps, &mut emission_buffer);
            for (state, gains) in gains.chunks_exact_mut(count).enumerate() {
                for (step, gain) in gains.iter_mut().enumerate() {
                    *gain = if emissions.log(step, state).is_finite() { *gain } else { f64::NEG_INFINITY };
                }
            }
        }
        Likelihoods::Logs { logs: gains, steps: count }
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        let mut own = Buffer::default();
        let logs = self.source.fill_transitions(steps, &mut own).iter();
        buffer.logs.clear();
        buffer.logs.extend(logs.map(|log| if log.is_finite() { 0.0 } else { f64::NEG_INFINITY }));
        &buffer.logs
    }

    fn tree(&self) -> Option<&Tree> {
        self.source.tree()
    }
}
