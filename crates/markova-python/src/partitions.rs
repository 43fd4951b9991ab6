//! Training data that Python keeps in partitions, on any machines.
//!
//! The [`Dataset`] sends a model to Python. There each partition answers through [`count`] or [`summarise`], and the
//! answers come back merged. They travel as bytes.

use std::sync::Arc;

use markova::Statistics;
use markova::engine::Chain;
use markova::model::{DataSummary, Dataset, InMemory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::data::Data;
use crate::error::Result;
use crate::hmm::Hmm;
use crate::model::Model;
use crate::task::Task;

pub struct Partitions<'a> {
    /// It has the methods `statistics`, `log_likelihood` and `summary`, which take a model.
    pub partitions: &'a Arc<Py<PyAny>>,
    pub sample: InMemory<'a>,
    pub task: &'a Task,
}

impl Partitions<'_> {
    fn ask<T>(&self, method: &'static str, model: &markova::Model) -> markova::model::Result<T>
    where
        T: for<'py> FromPyObjectOwned<'py> + Send + 'static,
    {
        let partitions = Arc::clone(self.partitions);
        let model = Model(model.clone());
        let answer = self.task.ask_python(move |py| match partitions.call_method1(py, method, (model,)) {
            Ok(answer) => Ok(Ok(answer.extract::<T>(py).map_err(Into::into)?)),
            // Training may have been only trying this model, and can go on with another.
            Err(error) if error.is_instance_of::<PyValueError>(py) => Ok(Err(error.value(py).to_string())),
            Err(error) => Err(error),
        });
        answer?.map_err(markova::model::Error::Invalid)
    }
}

impl Dataset for Partitions<'_> {
    fn statistics(&self, model: &markova::Model) -> markova::model::Result<Statistics> {
        decode(&self.ask::<Vec<u8>>("statistics", model)?)
    }

    fn log_likelihood(&self, model: &markova::Model) -> markova::model::Result<f64> {
        self.ask("log_likelihood", model)
    }

    fn summary(&self, model: &markova::Model) -> markova::model::Result<DataSummary> {
        decode(&self.ask::<Vec<u8>>("summary", model)?)
    }

    fn sample(&self) -> &InMemory<'_> {
        &self.sample
    }
}

fn unreadable(error: postcard::Error) -> markova::model::Error {
    markova::model::Error::Invalid(format!(
        "a worker's answer is unreadable ({error}); run one version of markova on all"
    ))
}

fn encode(answer: &impl Serialize) -> Result<Vec<u8>> {
    Ok(postcard::to_allocvec(answer).map_err(unreadable)?)
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> markova::model::Result<T> {
    postcard::from_bytes(bytes).map_err(unreadable)
}

/// The E-step on one partition.
#[pyfunction]
pub fn count(py: Python<'_>, hmm: &Hmm, data: Data<'_>) -> PyResult<Vec<u8>> {
    hmm.ask(py, &data, 4, |hmm, view, task| encode(&task.planner.count(hmm.model(), view.sequences()?, None)?))
}

/// The size of one partition, and the spread of its columns.
#[pyfunction]
pub fn summarise(py: Python<'_>, hmm: &Hmm, data: Data<'_>) -> PyResult<Vec<u8>> {
    hmm.ask(py, &data, 1, |hmm, view, task| {
        let plan = |chain: &Chain| task.planner.plan(chain);
        encode(&InMemory::new(view.sequences()?, &plan)?.summary(hmm.model())?)
    })
}

/// Adds up answers of [`count`], in their order.
#[pyfunction]
#[pyo3(signature = (first, *others))]
pub fn merge_statistics(first: &[u8], others: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    let mut all: Statistics = decode(first)?;
    others.iter().try_for_each(|bytes| all.merge(&decode(bytes)?))?;
    encode(&all)
}

/// Adds up answers of [`summarise`], in their order.
#[pyfunction]
#[pyo3(signature = (first, *others))]
pub fn merge_summaries(first: &[u8], others: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    let mut all: DataSummary = decode(first)?;
    others.iter().try_for_each(|bytes| decode(bytes).map(|other| all.merge(&other)))?;
    encode(&all)
}
