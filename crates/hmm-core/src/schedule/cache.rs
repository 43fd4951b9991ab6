//! Computing costly likelihoods once, where the passes of a call would each ask for them again.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::blocks::Batch;
use crate::emissions::{Buffer, Likelihoods, Source, read};
use crate::error::Result;
use crate::memory::{grown, zeros};
use crate::moves::read_transitions;

/// The most numbers that are kept: 32 MiB. A larger batch computes its likelihoods in every pass.
const MOST_CELLS: usize = 1 << 22;
/// The steps whose logs are computed and kept together.
const PAGE: usize = 512;
/// A page of wide steps has only about this many numbers, since a call can be cancelled only between pages.
const PAGE_CELLS: usize = 1 << 18;

fn page_steps(width: usize) -> usize {
    (PAGE_CELLS / width).clamp(1, PAGE)
}

/// The logs of one sequence, as its source gave them.
struct Cached<'a> {
    states: usize,
    /// The logs of one step: those of the states, and then those of the move into it.
    width: usize,
    /// Page after page, each with all its steps' first logs, then their second, and so on.
    pages: &'a [f64],
}

impl Cached<'_> {
    /// Some of the logs of each of `steps`, in the order of a page.
    fn copy<'b>(&self, values: Range<usize>, steps: Range<usize>, buffer: &'b mut Buffer) -> &'b [f64] {
        let logs = grown(&mut buffer.logs, values.len() * steps.len(), 0.0);
        let mut step = steps.start;
        while step < steps.end {
            let first = step - step % page_steps(self.width);
            let length = page_steps(self.width).min(self.steps() - first);
            let count = steps.end.min(first + length) - step;
            let columns = self.pages[first * self.width + values.start * length..].chunks(length);
            for (to, from) in logs.chunks_exact_mut(steps.len()).zip(columns) {
                to[step - steps.start..][..count].copy_from_slice(&from[step - first..][..count]);
            }
            step += count;
        }
        logs
    }
}

impl Source for Cached<'_> {
    fn states(&self) -> usize {
        self.states
    }

    fn steps(&self) -> usize {
        self.pages.len() / self.width
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        Likelihoods::Logs { steps: steps.len(), logs: self.copy(0..self.states, steps, buffer) }
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        self.copy(self.states..self.width, steps, buffer)
    }
}

/// A page that is still to be filled from its source.
struct UnfilledPage<'a> {
    source: &'a dyn Source,
    steps: Range<usize>,
    logs: &'a mut [f64],
}

impl UnfilledPage<'_> {
    /// Says whether the source gave a usable log for each state.
    fn fill(&mut self, buffer: &mut Buffer) -> bool {
        let (emissions, moves) = self.logs.split_at_mut(self.source.states() * self.steps.len());
        let Ok(Likelihoods::Logs { logs, .. }) = read(self.source, self.steps.clone(), buffer) else { return false };
        emissions.copy_from_slice(logs);
        if !moves.is_empty() {
            let given = read_transitions(self.source, moves.len() / self.steps.len(), self.steps.clone(), buffer);
            let Ok(Likelihoods::Logs { logs, .. }) = given else { return false };
            moves.copy_from_slice(logs);
        }
        true
    }
}

impl Batch<'_> {
    /// Does `work` on this batch, which reads about `steps_again` of its steps more than once. If those are many, and
    /// the logs of its sources are costly and fit in memory, they are kept there.
    pub fn with_cache<R>(mut self, steps_again: usize, work: impl FnOnce(&Batch<'_>) -> Result<R>) -> Result<R> {
        let mut memory = Vec::new();
        let cached = if steps_again > self.steps() / 4 { self.cache(&mut memory)? } else { Vec::new() };
        let sources: Vec<&dyn Source> = cached.iter().map(|source| source as _).collect();
        let mut batch: Batch<'_> = self;
        if !sources.is_empty() {
            batch.sources = &sources;
        }
        work(&batch)
    }

    /// Stand-ins for all sources, or for none. One that gives something unusable is left for the passes to report.
    fn cache<'m>(&mut self, memory: &'m mut Vec<f64>) -> Result<Vec<Cached<'m>>> {
        let (states, width) = (self.states, self.states + self.pool.factories().chain.step_values());
        let total = self.steps();
        if total > MOST_CELLS / width || !self.sources.iter().all(|source| source.is_costly()) {
            return Ok(Vec::new());
        }
        self.work += total;
        *memory = zeros(total * width);
        let mut pages = Vec::with_capacity(self.sources.len() + total / page_steps(width));
        let mut rest = &mut memory[..];
        for &source in self.sources {
            let logs = rest.split_off_mut(..source.steps() * width).unwrap_or_default();
            for (first, logs) in (0..).step_by(page_steps(width)).zip(logs.chunks_mut(page_steps(width) * width)) {
                pages.push(UnfilledPage { source, steps: first..first + logs.len() / width, logs });
            }
        }
        if !self.fill_pages(&mut pages)? {
            self.work -= total;
            return Ok(Vec::new());
        }
        let mut rest = &memory[..];
        let cached = |source: &&dyn Source| {
            let pages = rest.split_off(..source.steps() * width).unwrap_or_default();
            Cached { states, width, pages }
        };
        Ok(self.sources.iter().map(cached).collect())
    }

    /// Says whether every page could be filled.
    fn fill_pages(&self, pages: &mut [UnfilledPage<'_>]) -> Result<bool> {
        let is_usable = AtomicBool::new(true);
        let share = pages.len().div_ceil(self.schedule.threads());
        let mut tasks: Vec<_> = pages.chunks_mut(share).map(|pages| (pages, Ok(()))).collect();
        self.schedule.each(tasks.iter_mut(), |(pages, result)| {
            let mut buffer = Buffer::default();
            let mut pages = pages.iter_mut().take_while(|_| is_usable.load(Ordering::Relaxed));
            *result = pages.try_for_each(|page| {
                is_usable.fetch_and(page.fill(&mut buffer), Ordering::Relaxed);
                self.tick(page.steps.len())
            });
        });
        tasks.into_iter().try_for_each(|(_, result)| result)?;
        Ok(is_usable.into_inner())
    }
}
