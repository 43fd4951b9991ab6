//! What the runs of EM on the same data share.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use hmm_core::Workers;

use super::m_step::MStep;
use crate::error::{Error, ErrorKind, Result};
use crate::train::e_step::dataset::Dataset;
use crate::train::progress::Monitor;

/// The data, the way to estimate a model from them, and when to stop.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub data: &'a dyn Dataset,
    /// The total length of the data.
    pub steps: usize,
    pub m_step: MStep<'a>,
    /// The most iterations of a run.
    pub iterations: usize,
    /// A run has converged when less than this is left to gain.
    pub tolerance: f64,
    /// Whether runs are only compared, so that a likelihood need not follow the rare stays that are very long.
    pub is_rough: bool,
    /// Whether labels give the state at every step.
    pub path_is_known: bool,
    pub monitor: &'a Monitor,
    /// Threads for running several models side by side.
    pub workers: Option<&'a dyn Workers>,
}

impl Problem<'_> {
    /// Two runs whose objectives are this close are taken to have found the same optimum.
    pub fn agreement(&self) -> f64 {
        1e-6 * self.steps.max(10_000) as f64
    }

    /// Calls `work` with each index below `count`, on any threads.
    fn for_each_index(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let take_turns = || {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            indices.take_while(|&index| index < count).for_each(work);
        };
        match self.workers {
            Some(workers) if count > 1 && workers.threads() > 1 => {
                workers.run(count.min(workers.threads()), &take_turns)
            }
            _ => take_turns(),
        }
    }

    /// Does `work` on every item, on any threads, and gives the results in the items' order.
    ///
    /// An item that fails is left out, as one start may where others do well. It is an error only if all fail, or if
    /// training is cancelled.
    pub fn attempt<T: Send, R: Send>(&self, items: Vec<T>, work: &(dyn Fn(T) -> Result<R> + Sync)) -> Result<Vec<R>> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.for_each_index(slots.len(), &|index| {
            let (item, outcome) = &mut *slots[index].lock().unwrap_or_else(PoisonError::into_inner);
            *outcome = item.take().map(work);
        });
        let mut results = Vec::new();
        let mut failure: Option<Error> = None;
        for slot in slots {
            match slot.into_inner().unwrap_or_else(PoisonError::into_inner).1 {
                Some(Ok(result)) => results.push(result),
                Some(Err(error)) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Some(Err(error)) => failure = failure.or(Some(error)),
                None => {}
            }
        }
        match failure {
            Some(error) if results.is_empty() => Err(error),
            _ => Ok(results),
        }
    }
}

/// Turns the failure of something that was only worth a try into `None`. Cancelling stays an error.
pub(crate) fn optional<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
        outcome => Ok(outcome.ok()),
    }
}
