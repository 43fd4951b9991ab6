//! Results about histories of states, turned into results about the model's own states.
//!
//! In Hamilton's form, and with durations, the algorithms run on a larger chain; see [`Model::histories_per_state`]. For any other model
//! nothing here changes or copies a result.

use std::borrow::Cow;
use std::ops::Range;

use crate::{Model, Path};

/// Rows of probabilities.
#[inline]
pub(crate) fn probabilities<'a>(model: &Model, rows: impl Into<Cow<'a, [f64]>>) -> Cow<'a, [f64]> {
    match model.histories_per_state() {
        1 => rows.into(),
        group => rows.into().chunks_exact(group).map(|histories| histories.iter().sum()).collect(),
    }
}

/// Rows of log probabilities.
pub(crate) fn logs(model: &Model, rows: Vec<f64>) -> Vec<f64> {
    let total = |logs: &[f64]| {
        let peak = logs.iter().copied().fold(f64::MIN, f64::max);
        peak + libm::log(logs.iter().map(|log| libm::exp(log - peak)).sum())
    };
    match model.histories_per_state() {
        1 => rows,
        group => rows.chunks_exact(group).map(total).collect(),
    }
}

/// The states of a path.
#[inline]
pub(crate) fn states<'a>(model: &Model, path: impl Into<Cow<'a, [u32]>>) -> Cow<'a, [u32]> {
    match model.histories_per_state() as u32 {
        1 => path.into(),
        group => path.into().iter().map(|history| history / group).collect(),
    }
}

#[inline]
pub(crate) fn path(model: &Model, path: Path) -> Path {
    Path { states: states(model, path.states).into_owned(), ..path }
}

/// The other way: the histories along a path of the model's states.
pub(crate) fn histories(model: &Model, states: &[u32]) -> Vec<u32> {
    let mut history = None;
    let next = |&state: &u32| {
        // A state that the model lacks stays one that the chain lacks.
        let state = (state as usize).min(model.states().len());
        let now = history.map_or_else(|| model.first_history(state), |before| model.next_history(before, state));
        history = Some(now);
        now as u32
    };
    if model.histories_per_state() == 1 { states.to_vec() } else { states.iter().map(next).collect() }
}

/// The label of each of the chain's states.
pub(crate) fn labels(model: &Model) -> Cow<'_, [u32]> {
    match model.histories_per_state() {
        1 => model.state_labels().into(),
        group => model.state_labels().iter().flat_map(|&label| std::iter::repeat_n(label, group)).collect(),
    }
}

/// The posteriors of any steps of a batch, in bounded memory; see [`Hmm::read_posteriors`](crate::Hmm::read_posteriors).
pub struct PosteriorReader<'a> {
    pub(crate) model: &'a Model,
    pub(crate) engine: hmm_core::PosteriorReader<'a>,
}

impl PosteriorReader<'_> {
    /// Shows `visit` the posteriors of `steps` of one sequence, a row at a time. Reading in order is cheap.
    pub fn read(&self, sequence: usize, steps: Range<usize>, mut visit: impl FnMut(&[f64])) -> hmm_core::Result<()> {
        self.engine.read(sequence, steps, |row| visit(&probabilities(self.model, row)))
    }
}
