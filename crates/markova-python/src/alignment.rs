//! Forced alignment, and the CTC loss.

use markova::alignment::{self, FrameLength, Frames, Scores, SymbolSpan, Utterance};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyReadwriteArray3};
use pyo3::prelude::*;

use crate::data::contiguous;
use crate::error::{Failure, Result, invalid};
use crate::hmm::{Vector, indices};
use crate::task::{self, Planner};

/// About the operations of a slot at a frame.
const PER_SLOT: usize = 20;

/// Log probabilities in C order, whose last index is the symbol.
#[derive(FromPyObject)]
pub enum Logs<'py> {
    Single(PyReadonlyArrayDyn<'py, f32>),
    Double(PyReadonlyArrayDyn<'py, f64>),
}

impl Logs<'_> {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Single(array) => array.shape(),
            Self::Double(array) => array.shape(),
        }
    }

    /// The values from the `first` on.
    fn scores(&self, first: usize) -> Result<Scores<'_>> {
        Ok(match self {
            Self::Single(array) => contiguous(array)?.get(first..).unwrap_or_default().into(),
            Self::Double(array) => contiguous(array)?.get(first..).unwrap_or_default().into(),
        })
    }

    /// A matrix as the frames of one recording.
    pub fn frames(&self) -> Result<Frames<'_>> {
        Ok(Frames::new(self.shape().last().copied().unwrap_or(0), self.scores(0)?)?)
    }
}

fn operations(utterances: &[Utterance<'_>]) -> usize {
    let slots = |utterance: &Utterance<'_>| utterance.frames().count().saturating_mul(utterance.fewest_frames() + 1);
    utterances.iter().map(slots).fold(0, usize::saturating_add).saturating_mul(PER_SLOT)
}

/// The names of a network's columns.
#[pyclass(frozen)]
pub struct Vocabulary(alignment::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(symbols: Vec<String>, blank: &str) -> Result<Self> {
        Ok(Self(alignment::Vocabulary::new(symbols)?.blank_symbol(blank)?))
    }

    fn blank(&self) -> u32 {
        self.0.blank()
    }

    fn encode<'py>(&self, py: Python<'py>, text: &str) -> Result<Vector<'py, u32>> {
        Ok(self.0.encode(text)?.into_pyarray(py))
    }
}

/// A span as its symbol, its start, its end and its posterior.
pub type SpanRow<T = u32> = (T, usize, usize, f64);

pub fn span_of((symbol, start, end, posterior): SpanRow) -> SymbolSpan {
    SymbolSpan { symbol, start, end, posterior }
}

#[derive(IntoPyObject)]
pub struct Found<'py> {
    log_likelihood: f64,
    best_path: f64,
    path: Vector<'py, i64>,
    symbols: Vec<SpanRow>,
    words: Option<Vec<SpanRow<String>>>,
}

/// Aligns each matrix with its target. The result has words too if their vocabulary is given.
#[pyfunction]
pub fn align<'py>(
    py: Python<'py>,
    planner: Planner,
    recordings: Vec<(Logs<'py>, PyReadonlyArray1<'py, u32>)>,
    blank: u32,
    words: Option<&Vocabulary>,
) -> PyResult<Vec<Found<'py>>> {
    let mut utterances = Vec::new();
    for (index, (logs, target)) in recordings.iter().enumerate() {
        let utterance = || Ok(Utterance::new(logs.frames()?, contiguous(target)?, blank)?);
        utterances.push(utterance().map_err(|error: Failure| error.in_sequence(index))?);
    }
    let alignments = task::run(py, planner, operations(&utterances), |task| match words {
        Some(vocabulary) => Ok(task.planner.align_words(&utterances, &vocabulary.0)?),
        None => Ok(task.planner.align_all(&utterances)?),
    })?;
    let found = |alignment: alignment::Alignment| Found {
        log_likelihood: alignment.log_likelihood,
        best_path: alignment.best_path,
        path: PyArray1::from_iter(py, indices(&alignment.path)),
        symbols: alignment.spans.iter().map(|span| (span.symbol, span.start, span.end, span.posterior)).collect(),
        words: words.map(|vocabulary| {
            let words = vocabulary.0.words(&alignment).into_iter();
            words.map(|word| (word.text, word.start, word.end, word.posterior)).collect()
        }),
    };
    Ok(alignments.into_iter().map(found).collect())
}

/// The seconds at which each of some frames begins.
#[pyfunction]
pub fn frame_times(seconds: f64, frames: Vec<usize>) -> Result<Vec<f64>> {
    let length = FrameLength::new(seconds)?;
    Ok(frames.into_iter().map(|frame| length.time(frame)).collect())
}

/// Zeros in the shape of the log probabilities.
#[derive(FromPyObject)]
pub enum Gradient<'py> {
    Single(PyReadwriteArray3<'py, f32>),
    Double(PyReadwriteArray3<'py, f64>),
}

/// The loss of each sequence of `logs[frame, sequence, symbol]`. Each has its number of frames, and of `targets`.
#[pyfunction]
pub fn ctc_losses<'py>(
    py: Python<'py>,
    planner: Planner,
    logs: Logs<'py>,
    targets: PyReadonlyArray1<'py, u32>,
    lengths: Vec<(usize, usize)>,
    blank: u32,
    gradient: Option<Gradient<'py>>,
) -> PyResult<Vector<'py>> {
    let &[_, sequences, symbols] = logs.shape() else {
        return Err(invalid("give frames × sequences × symbols").into());
    };
    let mut targets = contiguous(&targets)?;
    let mut utterances = Vec::new();
    for (index, &(count, target_length)) in lengths.iter().enumerate() {
        let target = targets.split_off(..target_length).ok_or_else(|| invalid("the targets are too short"))?;
        let utterance = || {
            let frames = Frames::strided(symbols, count, sequences * symbols, logs.scores(index * symbols)?)?;
            Ok(Utterance::new(frames, target, blank)?)
        };
        utterances.push(utterance().map_err(|error: Failure| error.in_sequence(index))?);
    }
    let losses = match gradient {
        None => task::run(py, planner, operations(&utterances), |task| Ok(task.planner.ctc_losses(&utterances)?)),
        Some(Gradient::Single(array)) => with_gradient(py, planner, &utterances, array, |value| value as f32),
        Some(Gradient::Double(array)) => with_gradient(py, planner, &utterances, array, |value| value),
    };
    Ok(losses?.into_pyarray(py))
}

fn with_gradient<F: Element + Send>(
    py: Python<'_>,
    planner: Planner,
    utterances: &[Utterance<'_>],
    mut gradient: PyReadwriteArray3<'_, F>,
    rounded: impl Fn(f64) -> F + Sync,
) -> PyResult<Vec<f64>> {
    let mut gradient = gradient.as_array_mut();
    let mut by_sequence: Vec<_> = gradient.axis_iter_mut(numpy::ndarray::Axis(1)).collect();
    task::run(py, planner, operations(utterances), |task| {
        Ok(task.planner.ctc_gradients(utterances, &mut by_sequence, |matrix, frame, symbols, posteriors| {
            let mut row = matrix.row_mut(frame);
            for (&symbol, &posterior) in symbols.iter().zip(posteriors) {
                // A denormal number would slow the rest of training, and this much is lost in any sum.
                row[symbol as usize] = rounded(if posterior > 1e-30 { -posterior } else { 0.0 });
            }
        })?)
    })
}
