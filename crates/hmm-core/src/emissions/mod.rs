//! How observations reach the recursions: as likelihoods per state, a block of steps at a time.

mod checks;
mod given_logs;
mod table;
mod views;

use std::ops::Range;

pub(crate) use checks::{check_logs, first_non_log, read, require_sequence};
pub use given_logs::LogLikelihoods;
pub use table::{Symbols, Table};
pub use views::{Excerpt, OnTree};

use crate::numerics::Form;
use crate::tree::Tree;

/// One sequence, seen through a model's emissions.
///
/// Algorithms ask for the same steps more than once, from any thread, and must get the same bits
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

    /// Without such a table: one that [`Source::fill`] indexes for any steps apart from the first and the last.
    #[inline]
    fn inner_table(&self) -> Option<&Table> {
        None
    }

    /// The likelihoods of `steps`, which is never empty. `buffer` is reused between calls.
    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a>;

    /// Whether its logs take longer to compute than to copy. Forward-backward and Viterbi then keep them between their
    /// passes, if they are few enough and no states [share](Likelihoods::Shared) them.
    #[inline]
    fn is_costly(&self) -> bool {
        false
    }

    /// The log-likelihood of each of `steps` in the state that the path `states` has there, in any order. Give it where
    /// that costs much less than [`Source::fill`].
    fn along_path<'a>(&self, _steps: Range<usize>, _states: &[u32], _buffer: &'a mut Buffer) -> Option<&'a [f64]> {
        None
    }

    /// If the states of every step have only two log-likelihoods between them, as those that match a query and those
    /// that do not: the two. The source must then implement [`Source::write_choices`], which is faster than logs.
    #[inline]
    fn two_logs(&self) -> Option<[f64; 2]> {
        None
    }

    /// Says which of the [two logs](Source::two_logs) each state has at each of `steps`. A step has a row of
    /// `states.div_ceil(8)` bytes in `bits`, and bit `state % 8` of byte `state / 8` is the index of the log.
    ///
    /// `offsets` arrives as zeros. A step's offset is added to the logs of all its states.
    fn write_choices(&self, _steps: Range<usize>, _bits: &mut [u8], _offsets: &mut [f64]) {}

    /// For a [varying](crate::Chain::varying) chain: the log probabilities of the moves *into* each of `steps`, as
    /// `logs[value * steps.len() + step]`. Unless edges [share them](crate::Chain::varying_in), the values are in the
    /// order of [`Transitions::edges`](crate::Transitions::edges).
    ///
    /// The edges that leave a state must sum to at most 1. No move leads into step 0, so any such logs will do there.
    fn fill_transitions<'a>(&'a self, _steps: Range<usize>, _buffer: &'a mut Buffer) -> &'a [f64] {
        &[]
    }

    /// Whether the source implements [`Source::write_move_rows`].
    #[inline]
    fn has_move_rows(&self) -> bool {
        false
    }

    /// Whether its rows of moves are logs to begin with. A kernel then asks for those, and exponentiates them itself.
    #[inline]
    fn holds_moves_as_logs(&self) -> bool {
        false
    }

    /// Writes the moves of [`Source::fill_transitions`] as `rows[step * values + value]`, in either form. That spares a
    /// source which computes probabilities from taking their logs, and the kernel from undoing it.
    ///
    /// Logs must have the bits that [`Source::fill_transitions`] gives. A probability that is above 0 but would
    /// underflow must be given as [`f64::MIN_POSITIVE`], so that the guard sees it.
    fn write_move_rows(&self, _steps: Range<usize>, _form: Form, _rows: &mut [f64]) {}

    /// If the steps are the nodes of a hidden Markov tree, its shape. The move into a node is then from its parent.
    #[inline]
    fn tree(&self) -> Option<&Tree> {
        None
    }
}

/// Memory that a [`Source`] may fill. It arrives with stale contents of any length.
#[derive(Debug, Default)]
pub struct Buffer {
    /// For [`Likelihoods::Indexed`].
    pub index: Vec<u32>,
    /// For [`Likelihoods::Logs`] and [`Likelihoods::Shared`].
    pub logs: Vec<f64>,
    /// For the source's own use.
    pub scratch: Vec<f64>,
}

/// The likelihoods of consecutive observations.
#[derive(Clone, Copy, Debug)]
pub enum Likelihoods<'a> {
    /// Each step picks a row of a table that was prepared once.
    Indexed {
        /// The rows.
        table: &'a Table,
        /// A row number for each step.
        index: &'a [u32],
    },
    /// Log-likelihoods, state by state, so that densities vectorise along time.
    Logs {
        /// `logs[state * steps + step]`: −∞, or within ±[`Likelihoods::MAX_LOG`].
        logs: &'a [f64],
        /// The number of steps.
        steps: usize,
    },
    /// Log-likelihoods that several states share, as the ages of a stay do. Each column is exponentiated once.
    Shared {
        /// `logs[column * steps + step]`, as for [`Likelihoods::Logs`]. Leave out the columns that no state reads.
        logs: &'a [f64],
        /// The number of steps.
        steps: usize,
        /// The column of each state. Long runs of one column are the quickest.
        column_of: &'a [u32],
    },
}

impl Likelihoods<'_> {
    /// The largest magnitude of a finite log-likelihood. No sum of these overflows.
    pub const MAX_LOG: f64 = 1e290;

    /// The number of steps.
    #[inline]
    pub fn steps(&self) -> usize {
        match *self {
            Likelihoods::Indexed { index, .. } => index.len(),
            Likelihoods::Logs { steps, .. } | Likelihoods::Shared { steps, .. } => steps,
        }
    }

    /// The log-likelihood of one step in one state.
    #[inline]
    pub fn log(&self, step: usize, state: usize) -> f64 {
        match *self {
            Likelihoods::Indexed { table, index } => table.logs()[index[step] as usize * table.states() + state],
            Likelihoods::Logs { logs, steps } => logs[state * steps + step],
            Likelihoods::Shared { logs, steps, column_of } => logs[column_of[state] as usize * steps + step],
        }
    }
}
