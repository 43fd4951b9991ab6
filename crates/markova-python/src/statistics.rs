//! The E-step of hmmlearn's classes, which show their users the sums of every iteration.

use markova::engine::{Chain, Source, Transitions};
use markova::model::Family;
use markova::{Sequence, Span};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::data::{Data, View, contiguous, matrix};
use crate::error::{Failure, Result, invalid};
use crate::hmm::{Hmm, Matrix, Vector, square};
use crate::task;

/// The family of a model that has one part and no covariates.
fn only_family(model: &markova::Model) -> Result<&dyn Family> {
    match model.parts() {
        [part] if model.covariates().len() == 0 => Ok(part.family()),
        _ => Err(invalid("the model must have one part, and no covariates")),
    }
}

fn bind<'a>(model: &'a markova::Model, sequences: &[Sequence<'a>]) -> Result<Vec<markova::model::Bound<'a>>> {
    let bind = |(at, sequence)| model.bind(sequence).map_err(|error| Failure::from(error).in_sequence(at));
    sequences.iter().enumerate().map(bind).collect()
}

fn weighted_chain(start: &[f64], moves: &[f64]) -> Result<Chain> {
    Ok(Chain::new(start, Transitions::dense(start.len(), moves)?, None)?)
}

/// The log-likelihood, the expected starts and moves, and the family's statistics. Each column must be contiguous.
///
/// `weights` take the place of the model's start and transitions. They may sum to less than 1, and must not be 0.
#[pyfunction]
pub fn expect<'py>(
    py: Python<'py>,
    hmm: &Hmm,
    data: Data<'py>,
    weights: Option<(PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>)>,
) -> PyResult<(f64, Vector<'py>, Matrix<'py>, Vector<'py>)> {
    let chain = weights.map(|(start, moves)| weighted_chain(contiguous(&start)?, contiguous(&moves)?)).transpose()?;
    let (counts, moves, statistics) = hmm.ask(py, &data, 4, |hmm, view, task| {
        let model = hmm.model();
        let family = only_family(model)?;
        let sequences = view.sequences()?;
        let bound = bind(model, &sequences)?;
        let sources: Vec<&dyn Source> = bound.iter().map(|bound| bound as _).collect();
        let mut totals = vec![0.0; family.statistics()];
        let new = || (vec![0.0; family.statistics()], Vec::new());
        let visit = |(sums, scratch): &mut (Vec<f64>, Vec<f64>), span: Span, posteriors: &[f64]| {
            let steps = span.start..span.start + posteriors.len() / model.states().len();
            family.accumulate(sequences[span.sequence], steps, posteriors, sums, scratch);
        };
        let commit = |(sums, _): &mut (Vec<f64>, Vec<f64>)| {
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += std::mem::take(sum));
        };
        let weighted = chain.as_ref().map(|chain| task.planner.plan(chain));
        let counts = weighted.as_ref().unwrap_or_else(|| hmm.plan()).expect(&sources, new, visit, commit)?;
        let moves = square(model, &counts.edges)?;
        Ok((counts, moves, totals))
    })?;
    let log_likelihood = counts.log_likelihoods.into_iter().collect::<markova::engine::Sum>().value();
    let moves = matrix(py, moves, counts.start.len())?;
    Ok((log_likelihood, counts.start.into_pyarray(py), moves, statistics.into_pyarray(py)))
}

/// The family's statistics of one sequence, under posteriors that the caller has.
#[pyfunction]
pub fn accumulate<'py>(
    py: Python<'py>,
    hmm: &Hmm,
    data: Data<'py>,
    posteriors: PyReadonlyArray2<'py, f64>,
) -> PyResult<Vector<'py>> {
    let posteriors = contiguous(&posteriors)?;
    let sums = hmm.ask(py, &data, 1, |hmm, view, _| {
        let (family, sequence) = family_and_sequence(hmm.model(), view)?;
        if posteriors.len() != view.steps * hmm.model().states().len() {
            return Err(invalid("the posteriors need a row for each step, and a column for each state"));
        }
        let mut sums = vec![0.0; family.statistics()];
        if view.steps > 0 {
            family.accumulate(sequence, 0..view.steps, posteriors, &mut sums, &mut Vec::new());
        }
        Ok(sums)
    })?;
    Ok(sums.into_pyarray(py))
}

/// The log-densities of one sequence, state by state.
#[pyfunction]
pub fn log_densities<'py>(py: Python<'py>, hmm: &Hmm, data: Data<'py>) -> PyResult<Vector<'py>> {
    let logs = hmm.ask(py, &data, 1, |hmm, view, _| {
        let (family, sequence) = family_and_sequence(hmm.model(), view)?;
        let mut logs = vec![0.0; view.steps * hmm.model().states().len()];
        if view.steps > 0 {
            family.log_densities(sequence, 0..view.steps, &mut logs, &mut Vec::new());
        }
        Ok(logs)
    })?;
    Ok(logs.into_pyarray(py))
}

fn family_and_sequence<'a>(model: &'a markova::Model, view: &'a View<'_>) -> Result<(&'a dyn Family, Sequence<'a>)> {
    let [sequence] = view.sequences()?[..] else { return Err(invalid("give one sequence")) };
    model.bind(sequence)?;
    Ok((only_family(model)?, sequence))
}

/// The group of each row of `points`.
#[pyfunction]
pub fn k_means<'py>(
    py: Python<'py>,
    points: PyReadonlyArray2<'py, f64>,
    groups: usize,
    rounds: usize,
    seed: u64,
) -> PyResult<Vector<'py, i64>> {
    let dimensions = points.shape()[1];
    let values = contiguous(&points)?;
    let members = task::release(py, || Ok(markova::model::k_means(values, dimensions, groups, rounds, seed)))?;
    Ok(PyArray1::from_iter(py, members.into_iter().map(|group| group as i64)))
}
