//! Fixed-lag smoothing: forward and backward over the steps that are still waiting.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::drivers::kept;
use crate::emissions::is_log;
use crate::engine::{Crew, Piece, SumEngine};
use crate::row::{Row, RowView};
use crate::{Block, Buffer, Plan, Result, Source};

/// A ring of the steps that have not been released.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Window {
    /// The row carried into each step.
    entries: Vec<Row>,
    /// Each state's log-likelihoods, one state after another.
    logs: Vec<f64>,
    oldest: usize,
    waiting: usize,
}

impl Source for Window {
    fn states(&self) -> usize {
        self.logs.len() / self.entries.len()
    }

    fn steps(&self) -> usize {
        self.waiting
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a> {
        buffer.logs.clear();
        for ring in self.logs.chunks_exact(self.entries.len()) {
            let (wrapped, first) = ring.split_at(self.oldest);
            buffer.logs.extend(first.iter().chain(wrapped).skip(steps.start).take(steps.len()));
        }
        Block::Logs { logs: &buffer.logs, steps: steps.len() }
    }
}

impl Window {
    pub fn new(lag: usize, blank: &Row) -> Self {
        Self {
            entries: vec![blank.clone(); lag + 1],
            logs: vec![0.0; (lag + 1) * blank.values.len()],
            oldest: 0,
            waiting: 0,
        }
    }

    /// Whether the lag is 0, so that nothing ever waits.
    pub fn is_filter(&self) -> bool {
        self.entries.len() == 1
    }

    pub fn clear(&mut self) {
        self.waiting = 0;
    }

    pub fn fits(&self, states: usize) -> bool {
        self.oldest.max(self.waiting) < self.entries.len()
            && self.logs.len() == self.entries.len() * states
            && self.logs.iter().all(|&log| is_log(log))
            && self.entries.iter().all(|row| row.fits(states))
    }

    /// Takes in one step, and appends the oldest step's posterior to `out` if it has waited enough.
    pub fn push(
        &mut self,
        plan: &Plan,
        crew: &mut Crew<dyn SumEngine>,
        entry: RowView<'_>,
        block: Block<'_>,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        let length = self.entries.len();
        let slot = (self.oldest + self.waiting) % length;
        self.entries[slot].assign(entry);
        self.logs.chunks_exact_mut(length).enumerate().for_each(|(state, ring)| ring[slot] = block.log(0, state));
        self.waiting += 1;
        if self.waiting == length {
            let smoothed = self.smooth(plan, crew, 1, out);
            self.waiting -= 1;
            smoothed?;
            self.oldest = (self.oldest + 1) % length;
        }
        Ok(())
    }

    /// Appends the posteriors of at most `rows` of the oldest steps.
    pub fn smooth(&self, plan: &Plan, crew: &mut Crew<dyn SumEngine>, rows: usize, out: &mut Vec<f64>) -> Result<()> {
        if self.waiting == 0 {
            return Ok(());
        }
        let onward = Piece::onward(self, 0..self.waiting, self.entries[self.oldest].view());
        let piece = [Piece { exit: plan.sum_ends.free.view(), closes: true, ..onward }];
        let target = out.len()..out.len() + rows.min(self.waiting) * self.states();
        out.resize(target.end, 0.0);
        crew.run(&piece, |engine, _, outcomes| {
            engine.smooth(&piece, outcomes, std::slice::from_ref(&target), out, None)
        });
        kept(&crew.outcomes[0], 0).inspect_err(|_| out.truncate(target.start))
    }
}
