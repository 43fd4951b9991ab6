//! What a stream knows, as probabilities that any backend can carry on from.
//!
//! These types are serialised in users' files. A change to a field, or to their order, needs a new format number in
//! `markova`, and a migration from the old one.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::numerics::{Form, Row, RowView};

/// A stream after T steps. Serialise it in a format that keeps infinities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedStream {
    /// T, the number of observations.
    pub steps: usize,
    /// For each entry of a row, the model's state that it stands for.
    pub model_states: Vec<u32>,
    /// log P(x_T | x₁…x_T₋₁).
    pub log_predictive: f64,
    /// The forward variables α, each divided by exp(`log_scale`) and by a scale for that row alone.
    pub forward: SavedRows,
    /// The log of the factor that both rows share. Each scale is two numbers, whose exact sum it is.
    pub log_scale: [f64; 2],
    /// The log of the further factor of the updated row.
    pub updated_log_scale: [f64; 2],
    /// The log of the further factor of the predicted row.
    pub predicted_log_scale: [f64; 2],
    /// If the moves depend on the data: log P(x_T | state). The move out of step T is then unknown, so all predicted
    /// rows are those of step T, and not of step T + 1.
    pub newest_log_densities: Option<Vec<f64>>,
    /// The steps whose posteriors have not been released, if the stream smooths.
    pub lag: Option<SavedLag>,
    /// The paths that may still be the best, if the stream decodes.
    pub decoding: Option<SavedDecoding>,
}

/// A number for each state, up to a common factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SavedRow {
    /// The numbers themselves.
    Linear(Vec<f64>),
    /// Their natural logs, and then either nothing or what rounding dropped from each.
    Logs(Vec<f64>, Vec<f64>),
}

/// Where a recursion stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRows {
    /// The row at the newest step, with its observation.
    pub updated: SavedRow,
    /// The row after a move, before the observation that follows it.
    pub predicted: SavedRow,
}

/// The part of a saved stream that smooths.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedLag {
    /// How many later observations a posterior waits for.
    pub lag: usize,
    /// The steps that wait, oldest first.
    pub waiting: Vec<SavedStep>,
}

/// A step whose posterior has not been released.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedStep {
    /// The probability of each state, given the earlier observations.
    pub predicted: SavedRow,
    /// log P(the observation | state).
    pub log_densities: Vec<f64>,
    /// The log of each probability that varies, for the move into this step.
    pub log_moves: Vec<f64>,
    /// The product of `predicted` and the densities, if it was kept. It only makes the last bits repeat.
    pub filtered: Option<SavedRow>,
}

/// The part of a saved stream that decodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedDecoding {
    /// The most steps that may be undecided.
    pub limit: usize,
    /// Viterbi's scores δ.
    pub scores: SavedRows,
    /// How many steps of the path have been released.
    pub released: usize,
    /// The runs of the surviving paths, in the order of their starts.
    pub runs: Vec<SavedRun>,
    /// For each entry of a row that a path reaches, the index of the run in which its best path ends.
    pub last_runs: Vec<Option<usize>>,
}

/// Consecutive steps of a path in one of the model's states. It lasts until the path's next run starts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRun {
    /// The model's state.
    pub state: u32,
    /// The first step, counted from 0.
    pub start: usize,
    /// The index of the run before it, unless that has been released in full.
    pub parent: Option<usize>,
}

impl SavedRow {
    pub(super) fn new(row: RowView<'_>) -> Self {
        match row.form {
            Form::Linear => Self::Linear(row.values.to_vec()),
            Form::Log => Self::Logs(row.values.to_vec(), row.residues.to_vec()),
        }
    }

    /// Checks that a kernel can start from this row, in a chain with this many states.
    pub(super) fn to_row(&self, states: usize) -> Result<Row> {
        let (form, values, residues, zero) = match self {
            Self::Linear(values) => (Form::Linear, values, &[][..], 0.0),
            Self::Logs(logs, residues) => (Form::Log, logs, &residues[..], f64::NEG_INFINITY),
        };
        require_intact(
            values.len() == states
                && [0, states].contains(&residues.len())
                && values.iter().all(|value| (zero..f64::INFINITY).contains(value))
                && residues.iter().all(|residue| residue.is_finite()),
        )?;
        Ok(Row { form, values: values.clone(), residues: residues.to_vec() })
    }

    /// The log of one entry. Panics if there is no such entry.
    pub fn log(&self, entry: usize) -> f64 {
        match self {
            Self::Linear(values) => libm::log(values[entry]),
            Self::Logs(logs, _) => logs[entry],
        }
    }
}

/// Fails unless a condition on a saved stream holds.
pub(super) fn require_intact(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid("the saved stream is damaged, or is of another chain".to_owned())) }
}
