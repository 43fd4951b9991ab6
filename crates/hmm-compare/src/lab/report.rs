//! The results of a comparison.

use std::fmt;

use super::Operation;
use crate::PreciseLog;

/// Every strategy on one chain and one batch of sequences. It prints as an aligned table.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The number of states.
    pub states: usize,
    /// The number of observations in all sequences.
    pub length: usize,
    /// What was timed.
    pub operation: Operation,
    /// The true log-likelihood of all sequences together.
    pub reference: PreciseLog,
    /// A row for each strategy.
    pub rows: Vec<Row>,
}

impl Comparison {
    /// The row of a strategy.
    pub fn row(&self, strategy: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.strategy == strategy)
    }
}

/// What one strategy cost, and how wrong it was. What it failed to give is NaN or `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// Its name.
    pub strategy: String,
    /// The median time of the operation.
    pub seconds: f64,
    /// The interquartile range of that time.
    pub spread: f64,
    /// The median processor time of the operation, over all threads of the program.
    pub cpu_seconds: f64,
    /// The share of the timed operation's steps that the fallback took, and not the strategy itself.
    pub fallback_share: f64,
    /// The peak of the heap while a plan was made and ran the operation; see [`CountingAllocator`](crate::CountingAllocator).
    pub bytes: Option<usize>,
    /// Its log-likelihood of all sequences together.
    pub log_likelihood: f64,
    /// The absolute error of that.
    pub error: f64,
    /// The largest absolute error of a posterior.
    pub posterior_error: f64,
    /// The number of positions at which its most probable path is not the reference's.
    pub path_differences: Option<usize>,
    /// What happened to it.
    pub status: Status,
    /// Where that first happened.
    pub place: Option<Place>,
}

impl Row {
    pub(super) fn unmeasured(strategy: &str) -> Self {
        Self {
            strategy: strategy.to_owned(),
            seconds: f64::NAN,
            spread: f64::NAN,
            cpu_seconds: f64::NAN,
            fallback_share: f64::NAN,
            bytes: None,
            log_likelihood: f64::NAN,
            error: f64::NAN,
            posterior_error: f64::NAN,
            path_differences: None,
            status: Status::Ok,
            place: None,
        }
    }
}

/// What happened to a strategy. Its errors say whether it mattered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It kept every state that mattered. Rounding may still have made it inaccurate.
    Ok,
    /// Its guard fired, and its fallback took over.
    Fallback,
    /// It dropped a state, or all of them, and carried on.
    Underflow,
    /// Its numbers became infinite or NaN.
    Overflow,
    /// It returned an error, as a guard without a fallback does.
    Refused,
    /// It panicked.
    Panicked,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(["ok", "fallback", "underflow", "overflow", "refused", "panicked"][*self as usize])
    }
}

/// An observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The index of its sequence in the batch.
    pub sequence: usize,
    /// Its position there, from 1.
    pub position: usize,
}
