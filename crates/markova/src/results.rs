//! Named results.

use std::fmt;
use std::ops::{Index, Range};
use std::sync::Arc;

use nalgebra::DMatrix;

/// A number for each state at each step. Index it by `(step, state)`.
#[derive(Clone)]
pub struct Lattice<T = f64> {
    pub(crate) states: usize,
    pub(crate) values: Arc<Vec<T>>,
    /// The part of `values` that belongs to this sequence.
    pub(crate) cells: Range<usize>,
}

impl<T: PartialEq> PartialEq for Lattice<T> {
    fn eq(&self, other: &Self) -> bool {
        self.rows().eq(other.rows())
    }
}

impl<T: fmt::Debug> fmt::Debug for Lattice<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.rows()).finish()
    }
}

impl<T> Lattice<T> {
    /// Rows of so many `states`, one after another.
    pub(crate) fn new(states: usize, values: Vec<T>) -> Self {
        Self { states, cells: 0..values.len(), values: values.into() }
    }

    /// The rows, one for each step.
    pub fn rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.as_slice().chunks_exact(self.states)
    }

    /// The row of one step, if there is such a step.
    pub fn row(&self, step: usize) -> Option<&[T]> {
        self.rows().nth(step)
    }

    /// All rows, one after another.
    pub fn as_slice(&self) -> &[T] {
        &self.values[self.cells.clone()]
    }
}

impl Lattice {
    /// A copy with a row for each step and a column for each state.
    pub fn to_matrix(&self) -> DMatrix<f64> {
        DMatrix::from_row_slice(self.rows().len(), self.states, self.as_slice())
    }
}

impl<T> Index<(usize, usize)> for Lattice<T> {
    type Output = T;

    /// Panics, as a slice does, if either index is out of range.
    fn index(&self, (step, state): (usize, usize)) -> &T {
        &self.as_slice()[step * self.states..][..self.states][state]
    }
}

/// What a whole sequence says about each of its steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Posterior {
    /// `γₜ(j) = P(zₜ = j | x₁…x_T)`.
    pub probabilities: Lattice,
    /// `log P(x₁…x_T)`.
    pub log_likelihood: f64,
}

/// Viterbi's working.
#[derive(Clone, Debug, PartialEq)]
pub struct ViterbiLattice {
    /// `log δₜ(j) = max log P(z₁…zₜ₋₁, zₜ = j, x₁…xₜ)`.
    pub logs: Lattice,
    /// The `zₜ₋₁` of that maximum; `None` at the first step and where no path arrives.
    pub backpointers: Lattice<Option<u32>>,
}
