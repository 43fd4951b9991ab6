//! The questions that a model answers about sequences. Results with a row for each step lie one after another.

use std::ops::Range;
use std::sync::OnceLock;

use markova::engine::{Chain, Plan, Sum};
use markova::io::Gap;
use markova::model::{Joined, Remedy, Setting};
use markova::{Decoding, LabelShares, Lattice, Observations, Pieces, Residuals, StreamOptions};
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::data::{Data, View, contiguous, matrix};
use crate::error::{Result, invalid};
use crate::model::Model;
use crate::task::{self, Planner, Task};

pub type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

/// How many passes a question is taken to cost if it runs step by step.
pub const STEP_BY_STEP: usize = 20;

/// A model, and where it is to run.
#[pyclass(frozen)]
pub struct Hmm {
    pub model: Py<Model>,
    pub planner: Planner,
    /// Where DNA is cut, unless that is as suits the model.
    pub gap: Option<Gap>,
    /// The plan for short work, which nothing cancels. Making it can take longer than the work.
    prepared: OnceLock<markova::Hmm>,
}

impl Hmm {
    /// Puts a question that costs about so many `passes` over the data.
    pub fn ask<T: Send>(
        &self,
        py: Python<'_>,
        data: &Data<'_>,
        passes: usize,
        question: impl FnOnce(&markova::Hmm, &View<'_>, &Task) -> Result<T> + Send,
    ) -> PyResult<T> {
        let model = &self.model.get().0;
        let view = data.view()?;
        let operations = view.operations(model).saturating_mul(passes);
        if operations < task::SHORT_WORK {
            let hmm = self.prepared.get_or_init(|| markova::Hmm::with_planner(model.clone(), self.planner.0.clone()));
            return task::run(py, self.planner, operations, |task| question(hmm, &view, task));
        }
        task::run(py, self.planner, operations, |task| {
            question(&markova::Hmm::with_planner(model.clone(), task.planner.clone()), &view, task)
        })
    }

    /// Puts a question about the pieces between the gaps of DNA. Any other sequence is one piece.
    pub fn ask_pieces<T: Send>(
        &self,
        py: Python<'_>,
        data: &Data<'_>,
        passes: usize,
        question: impl FnOnce(&markova::Hmm, &Pieces<'_>, &View<'_>, &Task) -> Result<T> + Send,
    ) -> PyResult<T> {
        let gap = self.gap;
        self.ask(py, data, passes, |hmm, view, task| {
            let pieces = Pieces::new(hmm.model(), view.observations()?, gap);
            question(hmm, &pieces, view, task).map_err(|error| error.in_record(&pieces))
        })
    }

    /// Puts a question about many short sequences as one. There is no answer unless that is quicker, and all are sound.
    fn ask_joined<T: Send>(
        &self,
        py: Python<'_>,
        data: &Data<'_>,
        passes: usize,
        question: impl FnOnce(&Joined<'_>, &dyn Fn(&Chain) -> Plan) -> markova::model::Result<Option<T>> + Send,
    ) -> PyResult<Option<T>> {
        if data.is_one_sequence() {
            return Ok(None);
        }
        let (model, view) = (&self.model.get().0, data.view()?);
        let Some((rows, joints)) = view.joinable() else { return Ok(None) };
        task::run(py, self.planner, view.operations(model).saturating_mul(passes), |task| {
            let Some(joined) = Joined::new(model, rows, &joints) else { return Ok(None) };
            Ok(question(&joined, &|chain| task.planner.plan(chain))?)
        })
    }

    fn rows<'py, T: numpy::Element>(&self, py: Python<'py>, values: Vec<T>) -> PyResult<Matrix<'py, T>> {
        matrix(py, values, self.model.get().0.states().len())
    }
}

/// States as the integers that NumPy indexes with.
pub fn indices(states: &[u32]) -> impl Iterator<Item = i64> {
    states.iter().map(|&state| state.into())
}

fn keep_run(part: &mut Vec<u32>, _: markova::Span, states: &[u32]) {
    part.extend_from_slice(states);
}

/// Does `work` on the rows of each piece in turn.
fn each<T>(pieces: &Pieces<'_>, mut work: impl FnMut(Range<usize>) -> Result<T>) -> Result<Vec<T>> {
    pieces.rows().enumerate().map(|(piece, rows)| work(rows).map_err(|error| error.in_sequence(piece))).collect()
}

/// The only piece, for a question about one unbroken sequence.
fn only_piece<'a>(pieces: &Pieces<'a>, view: &View<'_>) -> Result<Observations<'a>> {
    let remedy = || Remedy::new("ask about each piece, or give ").setting(Setting::with("gap", ["none"]));
    match pieces.sequences().collect::<Vec<_>>()[..] {
        // A closing `*` is one row that no piece has.
        [only] if only.steps() + 1 >= view.steps => Ok(only),
        _ => Err(markova::model::Error::remediable("this takes one sequence, and gaps cut it", remedy()).into()),
    }
}

/// An empty vector with room for a row of `width` values at each step, if there is that much memory.
fn room<T>(steps: usize, width: usize) -> Result<Vec<T>> {
    let cells = steps.saturating_mul(width);
    markova::engine::require_memory(cells.saturating_mul(size_of::<T>()), width, steps)?;
    Ok(markova::engine::with_room(cells))
}

#[pymethods]
impl Hmm {
    #[new]
    #[pyo3(signature = (model, planner, gap = None))]
    fn new(model: Py<Model>, planner: Planner, gap: Option<usize>) -> Self {
        let gap = gap.map(|shortest| if shortest == 0 { Gap::None } else { Gap::AtLeast(shortest) });
        Self { model, planner, gap, prepared: OnceLock::new() }
    }

    fn score<'py>(&self, py: Python<'py>, data: Data<'py>) -> PyResult<Vector<'py>> {
        let scores = self.ask_pieces(py, &data, 1, |hmm, pieces, _, _| {
            Ok(pieces.sum_by_record(&hmm.score_all(pieces.sequences())?))
        })?;
        Ok(scores.into_pyarray(py))
    }

    /// The log-likelihood of all the sequences.
    fn total_score(&self, py: Python<'_>, data: Data<'_>) -> PyResult<f64> {
        if let Some(score) = self.ask_joined(py, &data, 1, |joined, plan| joined.score(plan))? {
            return Ok(score);
        }
        self.ask_pieces(py, &data, 1, |hmm, pieces, _, _| {
            Ok(pieces.sum_by_record(&hmm.score_all(pieces.sequences())?).into_iter().collect::<Sum>().value())
        })
    }

    /// Each sequence's log-odds against a profile's background.
    fn bits<'py>(&self, py: Python<'py>, data: Data<'py>) -> PyResult<Vector<'py>> {
        let bits = self.ask_pieces(py, &data, 1, |hmm, pieces, _, _| {
            Ok(pieces.sum_by_record(&hmm.bits(pieces.sequences(), &hmm.score_all(pieces.sequences())?)?))
        })?;
        Ok(bits.into_pyarray(py))
    }

    /// The states of Viterbi's path or of posterior decoding, and each sequence's log probability if it is wanted.
    fn path<'py>(
        &self,
        py: Python<'py>,
        data: Data<'py>,
        method: &str,
        is_scored: bool,
    ) -> PyResult<(Vector<'py, i64>, Vector<'py>)> {
        if !is_scored
            && matches!(method.parse(), Ok(Decoding::Viterbi))
            && let Some(states) = self.ask_joined(py, &data, 3, |joined, plan| joined.viterbi(plan))?
        {
            return Ok((PyArray1::from_iter(py, indices(&states)), Vec::new().into_pyarray(py)));
        }
        let (states, scores) = self.ask_pieces(py, &data, 3, |hmm, pieces, view, _| {
            let mut states = room(view.steps, 1)?;
            let mut scores = Vec::new();
            let commit = |part: &mut Vec<u32>| {
                states.extend(indices(part));
                part.clear();
                Result::Ok(())
            };
            match method.parse()? {
                Decoding::Viterbi if is_scored => {
                    scores = pieces.sum_by_record(&hmm.stream_paths(pieces.sequences(), Vec::new, keep_run, commit)?);
                }
                decoding => hmm.stream_decoded(pieces.sequences(), decoding, Vec::new, keep_run, commit)?,
            }
            Ok((pieces.path_with_gaps(hmm.model(), states), scores))
        })?;
        Ok((states.into_pyarray(py), scores.into_pyarray(py)))
    }

    /// The posteriors, and each sequence's log-likelihood.
    fn posterior<'py>(&self, py: Python<'py>, data: Data<'py>) -> PyResult<(Matrix<'py>, Vector<'py>)> {
        let (rows, scores) = self.ask_pieces(py, &data, 4, |hmm, pieces, _, _| posteriors(hmm, pieces))?;
        Ok((self.rows(py, rows)?, scores.into_pyarray(py)))
    }

    /// The posteriors alone.
    fn probabilities<'py>(&self, py: Python<'py>, data: Data<'py>) -> PyResult<Matrix<'py>> {
        match self.ask_joined(py, &data, 4, |joined, plan| joined.posteriors(plan))? {
            Some(rows) => self.rows(py, rows),
            None => Ok(self.posterior(py, data)?.0),
        }
    }

    /// The posteriors of the labels that `only` names, or of all.
    fn label_posterior<'py>(&self, py: Python<'py>, data: Data<'py>, only: Vec<String>) -> PyResult<Matrix<'py>> {
        let (rows, width) = self.ask_pieces(py, &data, 4, |hmm, pieces, _, _| {
            let mut shares = LabelShares::new(hmm.model(), &only)?;
            Ok((shares.each_in(&posteriors(hmm, pieces)?.0).to_vec(), shares.width()))
        })?;
        matrix(py, rows, width)
    }

    /// The expected starts, moves and ends, summed over the sequences.
    fn counts<'py>(&self, py: Python<'py>, data: Data<'py>) -> PyResult<(Vector<'py>, Matrix<'py>, Vector<'py>)> {
        let (moves, counts) = self.ask_pieces(py, &data, 4, |hmm, pieces, _, _| {
            let counts = hmm.expected_counts(pieces.sequences())?;
            Ok((square(hmm.model(), &counts.edges)?, counts))
        })?;
        let moves = matrix(py, moves, self.model.get().0.possible_moves().states())?;
        Ok((counts.start.into_pyarray(py), moves, counts.end.into_pyarray(py)))
    }

    /// Each step's distribution given the rows up to `lag` later.
    fn smooth<'py>(&self, py: Python<'py>, data: Data<'py>, lag: usize) -> PyResult<Matrix<'py>> {
        const CELLS_AT_ONCE: usize = 1 << 16;
        let rows = self.ask_pieces(
            py,
            &data,
            lag.saturating_mul(2).saturating_add(STEP_BY_STEP),
            |hmm, pieces, view, task| {
                let states = hmm.model().states().len();
                if lag == 0
                    && let Some(rows) = hmm.filter_all(pieces.sequences())?
                {
                    return Ok(pieces.probabilities_with_gaps(hmm.model(), Lattice::join(vec![rows])));
                }
                let size = CELLS_AT_ONCE.div_ceil(states);
                let mut all = room(view.steps, states)?;
                let mut stream = hmm.stream_with(StreamOptions { lag: Some(lag), undecided: None })?;
                stream.set_progress(task.watcher());
                each(pieces, |rows| {
                    stream.reset();
                    for first in rows.clone().step_by(size) {
                        task.check()?;
                        stream.push(view.rows(first..rows.end.min(first + size))?)?;
                        stream.smoothed().for_each(|row| all.extend_from_slice(row));
                    }
                    if lag > 0 {
                        all.extend(stream.ending()?.smoothed);
                    }
                    Ok(())
                })?;
                Ok(pieces.probabilities_with_gaps(hmm.model(), all))
            },
        )?;
        self.rows(py, rows)
    }

    /// After each row: the distribution so many steps `ahead`, and the row's log density given those before.
    fn forecast<'py>(&self, py: Python<'py>, data: Data<'py>, ahead: usize) -> PyResult<(Matrix<'py>, Vector<'py>)> {
        let (rows, densities) =
            self.ask_pieces(py, &data, STEP_BY_STEP.saturating_mul(ahead.max(1)), |hmm, pieces, view, task| {
                let mut all = room(view.steps, hmm.model().states().len())?;
                let mut densities = room(view.steps, 1)?;
                let mut stream = hmm.stream()?;
                stream.set_progress(task.watcher());
                each(pieces, |rows| {
                    stream.reset();
                    for row in rows {
                        task.check()?;
                        stream.push(view.rows(row..row + 1)?)?;
                        densities.push(stream.log_predictive());
                        all.extend_from_slice(stream.forecast(ahead)?);
                    }
                    Ok(())
                })?;
                Ok((pieces.probabilities_with_gaps(hmm.model(), all), pieces.with_gaps(densities, || vec![0.0])))
            })?;
        Ok((self.rows(py, rows)?, densities.into_pyarray(py)))
    }

    /// log α, or log β.
    fn lattice<'py>(&self, py: Python<'py>, data: Data<'py>, is_backward: bool) -> PyResult<Matrix<'py>> {
        let rows = self.ask_pieces(py, &data, STEP_BY_STEP, |hmm, pieces, view, _| {
            let sequence = only_piece(pieces, view)?;
            let lattice = if is_backward { hmm.backward_lattice(sequence)? } else { hmm.forward_lattice(sequence)? };
            Ok(Lattice::join(vec![lattice]))
        })?;
        self.rows(py, rows)
    }

    /// log δ and the backpointers, with −1 where there is none.
    fn viterbi_lattice<'py>(&self, py: Python<'py>, data: Data<'py>) -> PyResult<(Matrix<'py>, Matrix<'py, i64>)> {
        let (logs, pointers) = self.ask_pieces(py, &data, STEP_BY_STEP, |hmm, pieces, view, _| {
            let lattice = hmm.viterbi_lattice(only_piece(pieces, view)?)?;
            let pointers = lattice.backpointers.as_slice().iter().map(|state| state.map_or(-1, i64::from)).collect();
            Ok((Lattice::join(vec![lattice.logs]), pointers))
        })?;
        Ok((self.rows(py, logs)?, self.rows(py, pointers)?))
    }

    fn beam_search<'py>(&self, py: Python<'py>, data: Data<'py>, width: usize) -> PyResult<Vector<'py, i64>> {
        let states: Vec<i64> = self.ask_pieces(py, &data, STEP_BY_STEP, |hmm, pieces, view, _| {
            let paths = each(pieces, |rows| Ok(hmm.beam_search(view.rows(rows)?, width)?))?;
            Ok(pieces.path_with_gaps(hmm.model(), paths.iter().flat_map(|path| indices(&path.states)).collect()))
        })?;
        Ok(states.into_pyarray(py))
    }

    /// The best paths through all the rows as one sequence, with their log probabilities.
    fn best_paths<'py>(
        &self,
        py: Python<'py>,
        data: Data<'py>,
        count: usize,
    ) -> PyResult<Vec<(Vector<'py, i64>, f64)>> {
        let passes = count.saturating_mul(STEP_BY_STEP);
        let paths = self.ask_pieces(py, &data, passes, |hmm, pieces, view, _| {
            let whole =
                |path: markova::Path| markova::Path { states: pieces.path_with_gaps(hmm.model(), path.states), ..path };
            Ok(hmm.best_paths(only_piece(pieces, view)?, count)?.into_iter().map(whole).collect::<Vec<_>>())
        })?;
        Ok(paths.iter().map(|path| (PyArray1::from_iter(py, indices(&path.states)), path.log_probability)).collect())
    }

    /// Paths that are drawn from the posterior of all the rows as one sequence, one after another.
    fn sample_paths<'py>(
        &self,
        py: Python<'py>,
        data: Data<'py>,
        count: usize,
        seed: u64,
    ) -> PyResult<Vector<'py, i64>> {
        let states: Vec<i64> =
            self.ask_pieces(py, &data, count.saturating_mul(STEP_BY_STEP), |hmm, pieces, view, _| {
                let paths = hmm.sample_paths(only_piece(pieces, view)?, count, seed)?;
                let mut states = room(view.steps, count)?;
                paths.into_iter().for_each(|path| states.extend(indices(&pieces.path_with_gaps(hmm.model(), path))));
                Ok(states)
            })?;
        Ok(states.into_pyarray(py))
    }

    fn score_path(&self, py: Python<'_>, data: Data<'_>, states: PyReadonlyArray1<'_, u32>) -> PyResult<Vec<f64>> {
        let states = contiguous(&states)?;
        self.ask_pieces(py, &data, 1, |hmm, pieces, view, _| {
            if states.len() != view.steps {
                return Err(invalid(format!(
                    "the path has {} states; give one for each of {} rows",
                    states.len(),
                    view.steps
                )));
            }
            each(pieces, |rows| Ok(hmm.score_path(view.rows(rows.clone())?, &states[rows])?))
        })
    }

    /// The pseudo-residuals of each column. A column of symbols has none.
    fn residuals<'py>(&self, py: Python<'py>, data: Data<'py>, is_ordinary: bool) -> PyResult<Vec<Vector<'py>>> {
        let kind = if is_ordinary { Residuals::Ordinary } else { Residuals::Forecast };
        let columns = self.ask(py, &data, STEP_BY_STEP, |hmm, view, task| {
            let mut columns = vec![Vec::new(); hmm.model().width()];
            let mut sequences = view.sequences()?.into_iter();
            view.each(|_| {
                task.check()?;
                let residuals = sequences.next().map(|sequence| hmm.residuals(sequence, kind)).transpose()?;
                for (all, more) in columns.iter_mut().zip(residuals.unwrap_or_default()) {
                    let more = more.unwrap_or_default();
                    if all.is_empty() { *all = more } else { all.extend(more) }
                }
                Ok(())
            })?;
            Ok(columns)
        })?;
        Ok(columns.into_iter().map(|column| column.into_pyarray(py)).collect())
    }
}

/// A row of posteriors for each row of the input, and each sequence's log-likelihood.
fn posteriors(hmm: &markova::Hmm, pieces: &Pieces<'_>) -> Result<(Vec<f64>, Vec<f64>)> {
    let posteriors = hmm.posterior_all(pieces.sequences())?.into_iter();
    let (lattices, scores): (_, Vec<f64>) = posteriors.map(|piece| (piece.probabilities, piece.log_likelihood)).unzip();
    Ok((pieces.probabilities_with_gaps(hmm.model(), Lattice::join(lattices)), pieces.sum_by_record(&scores)))
}

/// The counts of a model's edges, as a matrix with a row for each state that is left.
pub fn square(model: &markova::Model, edges: &[f64]) -> Result<Vec<f64>> {
    let states = model.possible_moves().states();
    let mut counts = room(states, states)?;
    counts.resize(states * states, 0.0);
    for ((from, to, _), count) in model.possible_moves().edges().zip(edges) {
        counts[from * states + to] = *count;
    }
    Ok(counts)
}
