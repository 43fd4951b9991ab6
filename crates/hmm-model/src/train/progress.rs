//! Reporting how far training has come, and hearing that it should stop.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::Result;

/// What training is busy with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Running EM from many starts.
    Starts,
    /// Trying to better the best of them by moves such as splitting one state and merging two.
    SplitMerge,
    /// Carrying the best run to convergence on all the data.
    Final,
}

/// How far training has come; see [`Trainer::progress`](crate::Trainer::progress).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Training {
    /// The iterations done, in all runs together.
    pub total: usize,
    /// The iterations done in the run at hand.
    pub iteration: usize,
    /// The run's log-likelihood, which during a search on large data is that of a sample.
    pub log_likelihood: f64,
    /// What training is busy with.
    pub stage: Stage,
    /// An estimate of the share of the work that is done, from 0 to 1. It never falls.
    pub fraction: f64,
}

pub(super) type Listener = Arc<dyn Fn(Training) -> ControlFlow<()> + Send + Sync>;

struct Progress {
    latest: Training,
    /// The fractions at which the task at hand begins and ends.
    span: Range<f64>,
    is_cancelled: bool,
}

/// What all the runs of one fit report to, from any thread.
pub(super) struct Monitor {
    listener: Option<Listener>,
    interrupt: Option<Arc<AtomicBool>>,
    progress: Mutex<Progress>,
}

impl Monitor {
    pub fn new(listener: Option<Listener>, interrupt: Option<Arc<AtomicBool>>) -> Self {
        let latest = Training { total: 0, iteration: 0, log_likelihood: 0.0, stage: Stage::Final, fraction: 0.0 };
        Self { listener, interrupt, progress: Mutex::new(Progress { latest, span: 0.0..1.0, is_cancelled: false }) }
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the caller wants the best model so far.
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// Begins a task that takes this share of the work that is left.
    pub fn begin(&self, stage: Stage, share: f64) {
        let mut progress = self.lock();
        let done = progress.latest.fraction;
        progress.latest.stage = stage;
        progress.span = done..done + share * (1.0 - done);
    }

    /// Says what share of the task at hand is done.
    pub fn set_done(&self, share: f64) {
        let mut progress = self.lock();
        let Range { start, end } = progress.span;
        progress.latest.fraction = progress.latest.fraction.max(start + share.min(1.0) * (end - start));
    }

    /// Reports an iteration of some run. It is an error if the listener cancels, or has done so before.
    pub fn report(&self, iteration: usize, log_likelihood: f64) -> Result<()> {
        let Some(listener) = &self.listener else { return Ok(()) };
        // The lock is held during the call, so that the listener hears of one iteration at a time, and in order.
        let mut progress = self.lock();
        progress.latest = Training { total: progress.latest.total + 1, iteration, log_likelihood, ..progress.latest };
        progress.is_cancelled = progress.is_cancelled || listener(progress.latest).is_break();
        if progress.is_cancelled { Err(hmm_core::Error::Cancelled.into()) } else { Ok(()) }
    }
}
