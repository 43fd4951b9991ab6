//! Emissions that the caller has already computed.

use std::ops::Range;

use super::{Buffer, Likelihoods, Source, first_non_log};
use crate::error::{Error, Result, require};

/// A caller's own log-likelihoods, or log potentials: one row per step, one column per state.
#[derive(Clone, Copy, Debug)]
pub struct LogLikelihoods<'a> {
    states: usize,
    logs: &'a [f64],
    /// How far apart neighbouring steps are, and neighbouring states.
    strides: (usize, usize),
}

impl<'a> LogLikelihoods<'a> {
    /// From `logs[step * states + state]`. −∞ rules a state out; NaN and +∞ are errors.
    pub fn new(states: usize, logs: &'a [f64]) -> Result<Self> {
        Self { states, logs, strides: (states, 1) }.checked()
    }

    /// From `logs[state * steps + step]`, as a column-major matrix holds them.
    pub fn by_state(states: usize, logs: &'a [f64]) -> Result<Self> {
        Self { states, logs, strides: (1, logs.len() / states.max(1)) }.checked()
    }

    fn checked(self) -> Result<Self> {
        let Self { states, logs, strides } = self;
        require!(
            states > 0 && logs.len().is_multiple_of(states),
            "log-likelihoods: {} values are not whole rows of {states} states",
            logs.len()
        );
        let Some(at) = first_non_log(logs) else { return Ok(self) };
        Err(Error::Invalid(format!(
            "log-likelihoods: position {}, column {} has {:e}; use -inf or a number within ±{:e}",
            at / strides.0 % self.steps() + 1,
            at / strides.1 % states + 1,
            logs[at],
            Likelihoods::MAX_LOG
        )))
    }
}

impl Source for LogLikelihoods<'_> {
    fn states(&self) -> usize {
        self.states
    }

    fn steps(&self) -> usize {
        self.logs.len() / self.states
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        buffer.logs.resize(steps.len() * self.states, 0.0);
        for (state, column) in buffer.logs.chunks_exact_mut(steps.len()).enumerate() {
            let logs = &self.logs[steps.start * self.strides.0 + state * self.strides.1..];
            match self.strides.0 {
                1 => column.copy_from_slice(&logs[..steps.len()]),
                stride => column.iter_mut().enumerate().for_each(|(step, slot)| *slot = logs[step * stride]),
            }
        }
        Likelihoods::Logs { logs: &buffer.logs, steps: steps.len() }
    }
}
