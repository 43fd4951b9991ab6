//! A sequence that is still arriving.

use std::sync::{Mutex, PoisonError};

use markova::StreamOptions;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::data::{Data, matrix};
use crate::error::Result;
use crate::hmm::{Hmm, Matrix, Vector, indices};
use crate::task;

/// A column's mean, and its quantiles.
type Forecast = (Option<f64>, Vec<Option<f64>>);

#[pyclass(frozen)]
pub struct Stream {
    stream: Mutex<markova::Stream>,
    states: usize,
}

impl Stream {
    fn open(hmm: &Hmm, open: impl FnOnce(markova::Hmm) -> markova::Result<markova::Stream>) -> Result<Self> {
        let model = &hmm.model.get().0;
        let stream = open(markova::Hmm::with_planner(model.clone(), hmm.planner.0.clone()))?;
        Ok(Self { stream: Mutex::new(stream), states: model.states().len() })
    }

    /// The lock is taken only while the interpreter is released, so that two threads cannot wait for each other.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut markova::Stream) -> Result<T> + Send,
    ) -> PyResult<T> {
        task::release(py, || work(&mut self.stream.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn arrays<'py>(&self, py: Python<'py>, released: markova::Ending) -> PyResult<(Matrix<'py>, Vector<'py, i64>)> {
        let decided: Vec<i64> = indices(&released.decided).collect();
        Ok((matrix(py, released.smoothed, self.states)?, decided.into_pyarray(py)))
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(hmm: &Hmm, lag: usize, decodes: bool) -> Result<Self> {
        let undecided = decodes.then(|| markova::Stream::MAX_CELLS / hmm.model.get().0.for_streams().chain().states());
        Self::open(hmm, |hmm| hmm.stream_with(StreamOptions { lag: Some(lag), undecided }))
    }

    #[staticmethod]
    fn resume(hmm: &Hmm, saved: &[u8]) -> Result<Self> {
        Self::open(hmm, |hmm| hmm.resume(saved))
    }

    fn save(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |stream| Ok(stream.save()))
    }

    fn push(&self, py: Python<'_>, data: Data<'_>) -> PyResult<()> {
        let view = data.view()?;
        self.with(py, |stream| Ok(stream.push(view.rows(0..view.steps)?)?))
    }

    /// The smoothed rows and the decided states that the last push released.
    fn released<'py>(&self, py: Python<'py>) -> PyResult<(Matrix<'py>, Vector<'py, i64>)> {
        let released = self.with(py, |stream| {
            let smoothed = stream.smoothed().flatten().copied().collect();
            Ok(markova::Ending { smoothed, decided: stream.decided().to_vec() })
        })?;
        self.arrays(py, released)
    }

    /// Those that are still held, if the sequence ends here.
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
        Ok(self.with(py, |stream| Ok(stream.forecast(ahead)?.to_vec()))?.into_pyarray(py))
    }

    /// The forecast of each column of numbers.
    fn forecast_observations(&self, py: Python<'_>, ahead: usize, quantiles: Vec<f64>) -> PyResult<Vec<Forecast>> {
        self.with(py, |stream| {
            let columns = stream.forecast_observations(ahead)?.into_iter().flatten();
            Ok(columns.map(|column| (column.mean(), quantiles.iter().map(|&p| column.quantile(p)).collect())).collect())
        })
    }
}
