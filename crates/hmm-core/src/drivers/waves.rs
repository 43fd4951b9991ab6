//! Dealing blocks out to threads, and handing their results back in order.

use std::ops::Range;

use super::batch::{Batch, Job};
use crate::{Error, Result};

/// Each thread gets this many tasks before results are handed back.
const TASKS_PER_THREAD: usize = 4;

/// Where a run of results belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Which sequence of the batch.
    pub sequence: usize,
    /// The first step, counted from 0.
    pub start: usize,
}

/// Consecutive blocks: one thread's work at a time.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub first: Job,
    pub last: Job,
    pub blocks: usize,
    pub steps: usize,
}

/// A block, and where its results go, counted in steps from the start of its task.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub job: Job,
    pub offset: usize,
}

impl Placed {
    pub fn span(&self) -> Span {
        Span { sequence: self.job.sequence, start: self.job.start }
    }

    /// Its part of an output that has `width` numbers per step.
    pub fn target(&self, width: usize) -> Range<usize> {
        self.offset * width..(self.offset + self.job.owned()) * width
    }
}

impl Batch<'_> {
    /// Cuts up the blocks. A task ends at a multiple of the lanes once it has `steps`.
    pub(super) fn tasks(&self, steps: usize) -> impl Iterator<Item = Task> {
        let mut first = self.first_job(0);
        std::iter::from_fn(move || {
            let job = first?;
            let mut task = Task { first: job, last: job, blocks: 1, steps: job.owned() };
            loop {
                first = self.after(&task.last);
                let full = match self.plan.layout.task {
                    Some(blocks) => task.blocks >= blocks,
                    None => task.steps >= steps && task.blocks.is_multiple_of(self.lanes),
                };
                let Some(last) = first.filter(|_| !full) else { return Some(task) };
                task = Task { last, blocks: task.blocks + 1, steps: task.steps + last.owned(), ..task };
            }
        })
    }

    /// The blocks of a task, in order.
    pub(super) fn placed(&self, task: &Task) -> impl Iterator<Item = Placed> {
        let next = |placed: &Placed| {
            Some(Placed { job: self.after(&placed.job)?, offset: placed.offset + placed.job.owned() })
        };
        std::iter::successors(Some(Placed { job: task.first, offset: 0 }), next).take(task.blocks)
    }

    /// Runs `work` on each task in parallel, then `commit` in order. The slots that they share are
    /// reused, so memory does not grow with the input.
    pub(super) fn waves<T: Send, S: Send, E: From<Error>>(
        &self,
        mut tasks: impl Iterator<Item = T>,
        new: impl Fn() -> S,
        work: impl Fn(T, &mut S) -> Result<()> + Sync,
        mut commit: impl FnMut(&mut S) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let threads = self.plan.threads();
        let (mut wave, mut slots) = (Vec::new(), Vec::<(S, Result<()>)>::new());
        loop {
            wave.extend(tasks.by_ref().take(if threads > 1 { threads * TASKS_PER_THREAD } else { 1 }));
            let count = wave.len();
            if count == 0 {
                return Ok(());
            }
            slots.resize_with(slots.len().max(count), || (new(), Ok(())));
            // A failure waits its turn, so that the same results precede it with any number of threads.
            self.plan.each(wave.drain(..).zip(&mut slots), |(task, (slot, result))| {
                *result = work(task, slot);
                Ok(())
            })?;
            for (slot, result) in &mut slots[..count] {
                result.clone()?;
                commit(slot)?;
            }
        }
    }
}

/// Splits each task's share off the front of `out`, if results are to be written in place.
pub(super) fn share<'a, T>(out: &mut Option<&'a mut [T]>, length: usize) -> Option<&'a mut [T]> {
    out.as_mut()?.split_off_mut(..length)
}
