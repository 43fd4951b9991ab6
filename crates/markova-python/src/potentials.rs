//! General chains, which the CRF layer rests on.

use markova::Potentials;
use numpy::prelude::*;
use numpy::{PyArrayDyn, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::data::{contiguous, matrix};
use crate::error::Result;
use crate::hmm::{Matrix, Vector, indices};
use crate::task::{self, Planner};

/// The scores of the states at each step and of the moves, for sequences that lie one after another.
#[derive(FromPyObject)]
pub struct Scores<'py>(PyReadonlyArray2<'py, f64>, PyReadonlyArrayDyn<'py, f64>, Vec<usize>);

impl Scores<'_> {
    fn ask<T: Send>(
        &self,
        planner: Planner,
        question: impl FnOnce(&markova::Planner, &Potentials<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self(state_scores, pair_scores, lengths) = self;
        let py = state_scores.py();
        let states = state_scores.shape()[1];
        let state_scores = contiguous(state_scores)?;
        let pair_scores = contiguous(pair_scores)?;
        task::run(py, planner, state_scores.len().saturating_mul(4 * states), |task| {
            question(&task.planner, &Potentials::batch(states, state_scores, pair_scores, lengths)?)
        })
    }
}

/// Each sequence's log-partition value, and the marginals in the shapes of the scores.
#[pyfunction]
pub fn chain_marginals<'py>(
    py: Python<'py>,
    planner: Planner,
    scores: Scores<'py>,
) -> PyResult<(Vector<'py>, Matrix<'py>, Bound<'py, PyArrayDyn<f64>>)> {
    let marginals = scores.ask(planner, |planner, potentials| Ok(planner.marginals(potentials)?))?;
    let states = matrix(py, marginals.states, scores.0.shape()[1])?;
    let pairs = marginals.pairs.into_pyarray(py).reshape(scores.1.shape())?;
    Ok((marginals.log_partitions.into_pyarray(py), states, pairs))
}

/// The states of the best paths, one after another, and each path's score.
#[pyfunction]
pub fn chain_paths<'py>(
    py: Python<'py>,
    planner: Planner,
    scores: Scores<'py>,
) -> PyResult<(Vector<'py, i64>, Vec<f64>)> {
    let paths = scores.ask(planner, |planner, potentials| Ok(planner.best_paths(potentials)?))?;
    let states: Vec<i64> = paths.iter().flat_map(|path| indices(&path.states)).collect();
    Ok((states.into_pyarray(py), paths.iter().map(|path| path.log_probability).collect()))
}
