//! Dealing tasks out to threads, and handing their results back in order.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::{Error, Result};

/// Each thread gets this many tasks before results are handed back.
const TASKS_PER_THREAD: usize = 4;

/// A pool of threads. Results never depend on how many there are.
pub trait Workers: Send + Sync {
    /// The number of threads.
    fn threads(&self) -> usize;

    /// Calls `work` `copies` times, in parallel, and waits for all of them.
    fn run(&self, copies: usize, work: &(dyn Fn() + Sync));
}

/// Is told what fraction of a call is done, from any thread, and may cancel it.
pub type Progress = Arc<dyn Fn(f64) -> ControlFlow<()> + Send + Sync>;

/// Overrides how work is cut up, for tests and experiments. No setting makes a result wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Steps between checkpoints.
    pub block: Option<usize>,
    /// Blocks in a chunk that starts from a guess, whatever the chain. 0 forbids guessing.
    pub chunk: Option<usize>,
    /// Blocks in a thread's share of posteriors or of a path.
    pub task: Option<usize>,
    /// Blocks that lead up to each chunk of posteriors. 0 finds forward checkpoints instead.
    pub warm_up: Option<usize>,
    /// The most steps between two rescales.
    pub rescale_interval: Option<usize>,
    /// Recompute backpointers, as when there is no room to store them.
    pub forget_pointers: bool,
    /// Never put several chains side by side.
    pub single_lane: bool,
    /// Fill the engines' memory with NaN before each block, so that reading a stale number shows.
    pub dirty_memory: bool,
}

/// The settings that decide where and when a plan's work runs.
#[derive(Clone, Default)]
pub(crate) struct Schedule {
    pub layout: Layout,
    pub workers: Option<Arc<dyn Workers>>,
    pub progress: Option<Progress>,
}

/// The side of some work that stays on the calling thread.
pub(crate) trait Tasks {
    /// One task's memory and results. It is reused for later tasks.
    type Task: Send;

    fn new_task(&mut self) -> Self::Task;

    /// Comes before the work on some blocks of the batch. Tasks begin in order.
    fn begin(&mut self, _task: &mut Self::Task, _blocks: Range<usize>) {}

    /// Drops what a task has done, so that it can be done again.
    fn restart(&mut self, _task: &mut Self::Task) {}

    /// Takes a task's results. Tasks are committed in order.
    fn commit(&mut self, task: &mut Self::Task) -> Result<()>;

    /// Takes back a task after the last commit, in case its memory is of further use.
    fn retire(&mut self, _task: Self::Task) {}
}

impl Schedule {
    pub fn threads(&self) -> usize {
        self.workers.as_ref().map_or(1, |workers| workers.threads().max(1))
    }

    /// Reports that `done` of `all` steps are finished, and fails if the caller wants to stop.
    pub fn report(&self, done: usize, all: usize) -> Result<()> {
        let fraction = (done as f64 / all as f64).min(1.0);
        if self.progress.as_ref().is_some_and(|progress| progress(fraction).is_break()) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    /// Does `work` on every item, on any threads.
    pub fn each<T: Send>(&self, items: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let count = items.len();
        let Some(workers) = self.workers.as_ref().filter(|workers| count > 1 && workers.threads() > 1) else {
            return items.for_each(work);
        };
        let queue = Mutex::new(items);
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        workers.run(count.min(workers.threads()), &|| {
            while let Some(item) = next() {
                work(item);
            }
        });
    }

    /// Does `work` on each range of blocks in parallel, a few at a time, so that memory does not grow with the input.
    pub fn run_tasks<T: Tasks>(
        &self,
        ranges: impl IntoIterator<Item = Range<usize>>,
        tasks: &mut T,
        work: impl Fn(&mut T::Task, Range<usize>) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut ranges = ranges.into_iter().peekable();
        let Some(first) = ranges.next() else { return Ok(()) };
        let threads = if ranges.peek().is_some() { self.threads() } else { 1 };
        let mut ranges = std::iter::once(first).chain(ranges);
        if threads == 1 {
            let mut task = tasks.new_task();
            for range in ranges {
                tasks.begin(&mut task, range.clone());
                work(&mut task, range)?;
                tasks.commit(&mut task)?;
            }
            tasks.retire(task);
            return Ok(());
        }
        let mut slots: Vec<(T::Task, Range<usize>, Result<()>)> = Vec::new();
        loop {
            let mut count = 0;
            for range in ranges.by_ref().take(threads * TASKS_PER_THREAD) {
                if count == slots.len() {
                    slots.push((tasks.new_task(), 0..0, Ok(())));
                }
                tasks.begin(&mut slots[count].0, range.clone());
                slots[count].1 = range;
                count += 1;
            }
            if count == 0 {
                slots.into_iter().for_each(|(task, ..)| tasks.retire(task));
                return Ok(());
            }
            self.each(slots[..count].iter_mut(), |(task, range, result)| *result = work(task, range.clone()));
            // A failure waits its turn, so that the same results precede it with any number of threads.
            for (task, _, result) in &mut slots[..count] {
                result.clone()?;
                tasks.commit(task)?;
            }
        }
    }
}
