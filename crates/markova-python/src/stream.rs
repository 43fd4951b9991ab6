//! A sequence that is still arriving.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use markova::{Column, StreamOptions};
use numpy::PyReadonlyArray1;
use numpy::ndarray::{ArrayView1, ArrayView2};
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::data::{Data, matrix};
use crate::error::Result;
use crate::hmm::{Hmm, Matrix, STEP_BY_STEP, Vector, indices};
use crate::task::{self, Planner};

/// A push of fewer operations takes well under a millisecond.
const QUICK_PUSH: usize = 100_000;

#[pyclass(frozen)]
pub struct Stream {
    stream: Mutex<markova::Stream>,
    model: markova::Model,
    planner: Planner,
    lag: usize,
}

impl Stream {
    fn open(hmm: &Hmm, open: impl FnOnce(markova::Hmm) -> markova::Result<markova::Stream>) -> Result<Self> {
        let model = &hmm.model.get().0;
        let stream = open(markova::Hmm::with_planner(model.clone(), hmm.planner.0.clone()))?;
        let lag = stream.options().lag.unwrap_or(0);
        Ok(Self { lag, stream: Mutex::new(stream), model: model.for_streams()?.into_owned(), planner: hmm.planner })
    }

    /// The lock is taken only while the interpreter is released, so that two threads cannot wait for each other.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut markova::Stream) -> Result<T> + Send,
    ) -> PyResult<T> {
        task::release(py, || work(&mut self.stream.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Does work of about so many `operations` on the stream, which Ctrl-C stops if they are many.
    fn with_long<T: Send>(
        &self,
        py: Python<'_>,
        operations: usize,
        work: impl FnOnce(&mut markova::Stream) -> Result<T> + Send,
    ) -> PyResult<T> {
        task::run(py, self.planner, operations, |task| {
            let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
            stream.set_progress(task.watcher());
            work(&mut stream)
        })
    }

    /// The stream, if so many `steps` take too little time to release the interpreter, and no other thread has it.
    fn for_quick_push(&self, steps: usize) -> Option<MutexGuard<'_, markova::Stream>> {
        let is_quick = self.operations_ahead(steps.saturating_mul(1 + self.lag)) < QUICK_PUSH;
        self.stream.try_lock().ok().filter(|_| is_quick && !self.model.has_horizon())
    }

    /// Pushes one value [quickly](Self::for_quick_push). Takes nothing and gives no rows if it cannot, or the value is rejected.
    fn push_one<'py>(&self, py: Python<'py>, value: Column<'_>) -> PyResult<Option<Matrix<'py>>> {
        let Some(mut stream) = self.for_quick_push(1) else { return Ok(None) };
        let is_taken = task::without_panic(|| Ok(stream.push(value).is_ok()))?;
        Ok(is_taken.then(|| self.released_rows(py, &stream)))
    }

    fn released_rows<'py>(&self, py: Python<'py>, stream: &markova::Stream) -> Matrix<'py> {
        let (values, states) = (stream.smoothed_values(), self.model.states().len());
        ArrayView2::from_shape([values.len() / states, states], values).expect("the rows are whole").to_pyarray(py)
    }

    /// About the operations of so many steps in which nothing is observed.
    fn operations_ahead(&self, ahead: usize) -> usize {
        ahead.saturating_mul(STEP_BY_STEP * self.model.chain().transitions().edge_count())
    }

    fn arrays<'py>(&self, py: Python<'py>, released: markova::Ending) -> PyResult<(Matrix<'py>, Vector<'py, i64>)> {
        let decided: Vec<i64> = indices(&released.decided).collect();
        Ok((matrix(py, released.smoothed, self.model.states().len())?, decided.into_pyarray(py)))
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(hmm: &Hmm, lag: usize, decodes: bool) -> Result<Self> {
        let undecided = decodes.then(|| markova::Stream::MAX_CELLS / hmm.model.get().0.states().len());
        Self::open(hmm, |hmm| hmm.stream_with(StreamOptions { lag: Some(lag), undecided }))
    }

    #[staticmethod]
    fn resume(hmm: &Hmm, saved: &[u8]) -> Result<Self> {
        Self::open(hmm, |hmm| hmm.resume_releasing(saved))
    }

    fn save(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |stream| Ok(stream.save()))
    }

    /// Returns the rows that this push releases, which another thread's push cannot come between.
    fn push<'py>(&self, py: Python<'py>, data: Data<'_>) -> PyResult<Matrix<'py>> {
        let view = data.view()?;
        let passes = STEP_BY_STEP + 2 * self.lag;
        let rows = self.with_long(py, view.operations(&self.model).saturating_mul(passes), |stream| {
            stream.push(view.rows(0..view.steps)?)?;
            Ok(stream.smoothed_values().to_vec())
        })?;
        matrix(py, rows, self.model.states().len())
    }

    /// Pushes the numbers of a model that has one column.
    fn push_numbers<'py>(&self, py: Python<'py>, numbers: PyReadonlyArray1<'py, f64>) -> PyResult<Matrix<'py>> {
        if let (Ok(values), Some(mut stream)) = (numbers.as_slice(), self.for_quick_push(numbers.len())) {
            // The callback of an earlier call may have been cancelled.
            stream.set_progress(|_| ControlFlow::Continue(()));
            task::without_panic(|| Ok(stream.push(Column::Numbers(values))?))?;
            return Ok(self.released_rows(py, &stream));
        }
        self.push(py, Data::of_numbers(numbers))
    }

    /// Pushes one number, as [`Stream::push_one`] does.
    fn push_number<'py>(&self, py: Python<'py>, number: f64) -> PyResult<Option<Matrix<'py>>> {
        self.push_one(py, Column::Numbers(&[number]))
    }

    /// Pushes the code of one symbol, as [`Stream::push_one`] does.
    fn push_code<'py>(&self, py: Python<'py>, code: u32) -> PyResult<Option<Matrix<'py>>> {
        self.push_one(py, Column::Codes(&[code]))
    }

    /// The states that the last push decided.
    fn decided<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, i64>> {
        if let Ok(stream) = self.stream.try_lock() {
            return Ok(ArrayView1::from(stream.decided()).mapv(i64::from).to_pyarray(py));
        }
        Ok(self.with(py, |stream| Ok(indices(stream.decided()).collect::<Vec<_>>()))?.into_pyarray(py))
    }

    /// The rows that the last push released.
    fn smoothed<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        matrix(py, self.with(py, |stream| Ok(stream.smoothed_values().to_vec()))?, self.model.states().len())
    }

    /// The smoothed rows and the states that are still held, if the sequence ends here.
    fn ending<'py>(&self, py: Python<'py>) -> PyResult<(Matrix<'py>, Vector<'py, i64>)> {
        self.arrays(py, self.with(py, |stream| Ok(stream.ending()?))?)
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |stream| {
            stream.reset();
            Ok(())
        })
    }

    /// The number of steps, their log-likelihood, and the newest one's share of it.
    fn totals(&self, py: Python<'_>) -> PyResult<(usize, f64, f64)> {
        self.with(py, |stream| Ok((stream.steps(), stream.log_likelihood(), stream.log_predictive())))
    }

    fn forecast<'py>(&self, py: Python<'py>, ahead: usize) -> PyResult<Vector<'py>> {
        let shares = self.with_long(py, self.operations_ahead(ahead), |stream| Ok(stream.forecast(ahead)?.to_vec()))?;
        Ok(shares.into_pyarray(py))
    }

    /// A row for each number of steps ahead from `first` to `last`. It has the probability of each state, and then the
    /// mean and the `quantiles` of each column of numbers, or NaN.
    fn forecasts<'py>(&self, py: Python<'py>, first: usize, last: usize, quantiles: Vec<f64>) -> PyResult<Matrix<'py>> {
        /// About the operations of one quantile.
        const PER_QUANTILE: usize = 500;
        let count = (first..=last).count();
        let per_row = PER_QUANTILE * quantiles.len() * self.model.width() * self.model.states().len();
        let operations = self.operations_ahead(last).saturating_add(per_row.saturating_mul(count));
        let values = task::run(py, self.planner, operations, |task| {
            let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
            stream.set_progress(task.watcher());
            let mut values = Vec::new();
            for ahead in first..=last {
                task.check()?;
                values.extend(stream.forecast(ahead)?);
                for column in stream.forecast_observations(ahead)?.into_iter().flatten() {
                    let figures = std::iter::once(column.mean()).chain(quantiles.iter().map(|&p| column.quantile(p)));
                    values.extend(figures.map(|figure| figure.unwrap_or(f64::NAN)));
                }
            }
            Ok(values)
        })?;
        let width = values.len() / count.max(1);
        matrix(py, values, width.max(1))
    }
}
