//! The latest steps of a stream, which it can run again.

use std::ops::Range;

use super::saved::{SavedRow, SavedStep, require_intact};
use crate::chain::Chain;
use crate::emissions::{Buffer, Likelihoods, Source, first_non_log, read};
use crate::error::Result;
use crate::moves::read_transitions;
use crate::numerics::{Row, RowView};

/// A ring of steps, which is a source of them in order.
#[derive(Clone)]
pub(super) struct Window {
    /// The predicted row at each step.
    entries: Vec<Row>,
    /// Each state's log-likelihoods, one state after another.
    emissions: Vec<f64>,
    /// If the chain varies, each edge's logs for the moves into the steps, in the same way.
    transitions: Vec<f64>,
    oldest: usize,
    held: usize,
}

impl Window {
    pub fn new(chain: &Chain, capacity: usize, blank: &Row) -> Self {
        Self {
            entries: vec![blank.clone(); capacity],
            emissions: vec![0.0; capacity * chain.states()],
            transitions: vec![0.0; capacity * chain.step_values()],
            oldest: 0,
            held: 0,
        }
    }

    /// The steps that it holds, oldest first.
    pub fn save(&self) -> Vec<SavedStep> {
        let step = |slot: usize| {
            let logs = |rings: &[f64]| rings.iter().skip(slot).step_by(self.capacity()).copied().collect();
            SavedStep {
                predicted: SavedRow::new(self.entries[slot].view()),
                log_densities: logs(&self.emissions),
                log_moves: logs(&self.transitions),
                filtered: None,
            }
        };
        (0..self.held).map(|at| step(self.slot(at))).collect()
    }

    /// Appends a saved step, after which there must be room for another.
    pub fn push_saved(&mut self, step: &SavedStep) -> Result<()> {
        let (capacity, slot) = (self.capacity(), self.slot(self.held));
        require_intact(self.held + 1 < capacity)?;
        self.entries[slot] = step.predicted.to_row(self.states())?;
        for (rings, logs) in [(&mut self.emissions, &step.log_densities), (&mut self.transitions, &step.log_moves)] {
            require_intact(logs.len() * capacity == rings.len() && first_non_log(logs).is_none())?;
            rings.chunks_exact_mut(capacity).zip(logs).for_each(|(ring, &log)| ring[slot] = log);
        }
        self.held += 1;
        Ok(())
    }

    pub fn capacity(&self) -> usize {
        self.entries.len()
    }

    /// Where a step lies in the ring. A remainder would take a division.
    #[inline]
    pub fn slot(&self, step: usize) -> usize {
        (self.oldest + step).checked_sub(self.capacity()).unwrap_or(self.oldest + step)
    }

    /// The predicted row at the oldest step.
    pub fn entry(&self) -> RowView<'_> {
        self.entries[self.oldest].view()
    }

    /// Appends one step of `source`, whose predicted row is `entry`.
    pub fn push(&mut self, entry: RowView<'_>, source: &dyn Source, step: usize, buffer: &mut Buffer) -> Result<()> {
        let capacity = self.capacity();
        let slot = self.slot(self.held);
        let store = |rings: &mut [f64], logs: Likelihoods<'_>| {
            rings.chunks_exact_mut(capacity).enumerate().for_each(|(at, ring)| ring[slot] = logs.log(0, at));
        };
        store(&mut self.emissions, read(source, step..step + 1, buffer)?);
        let edges = self.transitions.len() / capacity;
        if edges > 0 {
            store(&mut self.transitions, read_transitions(source, edges, step..step + 1, buffer)?);
        }
        self.entries[slot].assign(entry);
        self.held += 1;
        Ok(())
    }

    /// Appends a step with whatever numbers its slot holds.
    pub fn push_stale(&mut self) {
        self.held += 1;
    }

    /// Keeps at most the `steps` oldest.
    pub fn truncate(&mut self, steps: usize) {
        self.held = self.held.min(steps);
    }

    pub fn drop_oldest(&mut self) {
        self.oldest = self.slot(1);
        self.held -= 1;
    }

    fn unroll<'a>(&self, rings: &[f64], steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        buffer.logs.clear();
        for ring in rings.chunks_exact(self.capacity()) {
            let (wrapped, first) = ring.split_at(self.oldest);
            buffer.logs.extend(first.iter().chain(wrapped).skip(steps.start).take(steps.len()));
        }
        &buffer.logs
    }
}

impl Source for Window {
    fn states(&self) -> usize {
        self.emissions.len() / self.capacity()
    }

    fn steps(&self) -> usize {
        self.held
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        Likelihoods::Logs { steps: steps.len(), logs: self.unroll(&self.emissions, steps, buffer) }
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        self.unroll(&self.transitions, steps, buffer)
    }
}
