//! How observations reach the recursions: as likelihoods per state, a block of steps at a time.

use std::ops::Range;
use std::sync::Arc;

use crate::chain::MOST_MASS;
use crate::error::{Result, require};

/// One sequence, seen through a model's emissions.
///
/// Drivers ask for the same steps more than once, from any thread, and must get the same bits
/// however the steps are cut into blocks.
pub trait Source: Sync {
    /// The number of states.
    fn states(&self) -> usize;

    /// The number of observations.
    fn steps(&self) -> usize;

    /// The table that every block of this source indexes, if there is one. Naming it is faster.
    #[inline]
    fn table(&self) -> Option<&Table> {
        None
    }

    /// The likelihoods of `steps`, which is never empty. `buffer` is reused between calls.
    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a>;
}

/// Some steps of another source, which must have them. Public only for the equivalence suite.
#[doc(hidden)]
pub struct Excerpt<'a>(pub &'a dyn Source, pub Range<usize>);

impl Source for Excerpt<'_> {
    fn states(&self) -> usize {
        self.0.states()
    }

    fn steps(&self) -> usize {
        self.1.len()
    }

    fn table(&self) -> Option<&Table> {
        self.0.table()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a> {
        self.0.fill(self.1.start + steps.start..self.1.start + steps.end, buffer)
    }
}

/// Memory that a [`Source`] may fill. It arrives with stale contents of any length.
#[derive(Debug, Default)]
pub struct Buffer {
    /// For [`Block::Indexed`].
    pub index: Vec<u32>,
    /// For [`Block::Logs`].
    pub logs: Vec<f64>,
    /// For the source's own use.
    pub scratch: Vec<f64>,
}

/// The likelihoods of consecutive observations.
#[derive(Clone, Copy, Debug)]
pub enum Block<'a> {
    /// Each step picks a row of a table that was prepared once.
    Indexed {
        /// The rows.
        table: &'a Table,
        /// A row number for each step.
        index: &'a [u32],
    },
    /// Log-likelihoods, state by state, so that densities vectorise along time.
    Logs {
        /// `logs[state * steps + step]`: −∞, or within ±[`Block::MAX_LOG`].
        logs: &'a [f64],
        /// The number of steps.
        steps: usize,
    },
}

impl Block<'_> {
    /// The largest magnitude of a finite log-likelihood. No sum of these overflows.
    pub const MAX_LOG: f64 = 1e290;

    /// The number of steps.
    #[inline]
    pub fn steps(&self) -> usize {
        match *self {
            Block::Indexed { index, .. } => index.len(),
            Block::Logs { steps, .. } => steps,
        }
    }

    /// The log-likelihood of one step in one state.
    #[inline]
    pub fn log(&self, step: usize, state: usize) -> f64 {
        match *self {
            Block::Indexed { table, index } => table.logs[index[step] as usize * table.states + state],
            Block::Logs { logs, steps } => logs[state * steps + step],
        }
    }

    /// Writes the log-likelihood of one step in every state.
    #[inline]
    pub(crate) fn log_row(&self, step: usize, row: &mut [f64]) {
        row.iter_mut().enumerate().for_each(|(state, log)| *log = self.log(step, state));
    }
}

/// The probability of each symbol in each state: one row per symbol. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Table {
    states: usize,
    probabilities: Arc<[f64]>,
    logs: Arc<[f64]>,
    smallest: f64,
    smallest_peak: f64,
}

impl Table {
    /// From `probabilities[row * states + state]`. A row of ones is a missing value.
    pub fn new(states: usize, probabilities: Vec<f64>) -> Result<Self> {
        require!(
            states > 0 && !probabilities.is_empty() && probabilities.len().is_multiple_of(states),
            "emissions: {} values are not whole rows of {states} states",
            probabilities.len()
        );
        for (at, p) in probabilities.iter().enumerate() {
            let (row, state) = (at / states, at % states);
            require!(
                (0.0..=MOST_MASS).contains(p),
                "emissions: row {row}, state {state} has {p}, which is no probability"
            );
        }
        let least = |least: f64, p: f64| if p > 0.0 { least.min(p) } else { least };
        let peaks = probabilities.chunks(states).map(|row| row.iter().copied().fold(0.0, f64::max));
        Ok(Self {
            states,
            logs: probabilities.iter().copied().map(libm::log).collect(),
            smallest: probabilities.iter().copied().fold(1.0, least),
            smallest_peak: peaks.fold(1.0, least),
            probabilities: probabilities.into(),
        })
    }

    /// Whether `other` is this table or a clone of it.
    #[inline]
    pub(crate) fn is(&self, other: &Table) -> bool {
        Arc::ptr_eq(&self.logs, &other.logs)
    }

    /// The length of a row.
    #[inline]
    pub fn states(&self) -> usize {
        self.states
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.logs.len() / self.states
    }

    /// All rows, one after another.
    #[inline]
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    /// The logarithms of [`Table::probabilities`].
    #[inline]
    pub fn logs(&self) -> &[f64] {
        &self.logs
    }

    /// The smallest probability that is not zero.
    #[inline]
    pub fn smallest(&self) -> f64 {
        self.smallest
    }

    /// The smallest of the rows' largest probabilities, leaving out rows of zeros.
    #[inline]
    pub(crate) fn smallest_peak(&self) -> f64 {
        self.smallest_peak
    }
}

/// A sequence of row numbers of a [`Table`].
#[derive(Clone, Copy, Debug)]
pub struct Symbols<'a> {
    table: &'a Table,
    index: &'a [u32],
}

impl<'a> Symbols<'a> {
    /// Checks that the table has a row for every symbol.
    pub fn new(table: &'a Table, index: &'a [u32]) -> Result<Self> {
        let rows = table.rows();
        for (step, &symbol) in index.iter().enumerate() {
            require!(
                (symbol as usize) < rows,
                "position {}: symbol {symbol} is not among the table's {rows}",
                step + 1
            );
        }
        Ok(Self { table, index })
    }
}

impl Source for Symbols<'_> {
    fn states(&self) -> usize {
        self.table.states
    }

    fn steps(&self) -> usize {
        self.index.len()
    }

    fn table(&self) -> Option<&Table> {
        Some(self.table)
    }

    fn fill<'a>(&'a self, steps: Range<usize>, _: &'a mut Buffer) -> Block<'a> {
        Block::Indexed { table: self.table, index: &self.index[steps] }
    }
}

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
        for (at, &log) in logs.iter().enumerate() {
            require!(
                is_log(log),
                "log-likelihoods: position {}, column {} has {log:e}; use -inf or a number within ±{:e}",
                at / strides.0 % self.steps() + 1,
                at / strides.1 % states + 1,
                Block::MAX_LOG
            );
        }
        Ok(self)
    }
}

/// Whether the recursions can work with this logarithm.
#[inline]
pub(crate) fn is_log(log: f64) -> bool {
    log.abs() <= Block::MAX_LOG || log == f64::NEG_INFINITY
}

impl Source for LogLikelihoods<'_> {
    fn states(&self) -> usize {
        self.states
    }

    fn steps(&self) -> usize {
        self.logs.len() / self.states
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a> {
        buffer.logs.resize(steps.len() * self.states, 0.0);
        for (state, column) in buffer.logs.chunks_exact_mut(steps.len()).enumerate() {
            let logs = self.logs[steps.start * self.strides.0 + state * self.strides.1..].iter();
            column.iter_mut().zip(logs.step_by(self.strides.0)).for_each(|(slot, log)| *slot = *log);
        }
        Block::Logs { logs: &buffer.logs, steps: steps.len() }
    }
}
