//! The keys of a model file from Python's objects. The numbers of an array are copied row by row, and never spelled.

use std::sync::Arc;

use markova::io::Json;
use numpy::PyArrayDyn;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString};

use crate::data::contiguous;
use crate::error::Failure;
use crate::model::Model;
use crate::task;

/// Builds a model from what `_keys.plain` gives.
#[pyfunction]
pub fn model_from_keys(py: Python<'_>, keys: &Bound<'_, PyAny>) -> PyResult<Model> {
    let keys = value_of(keys)?;
    task::release(py, || markova::io::model_from_keys(keys).map(Model).map_err(Failure::from))
}

fn value_of(object: &Bound<'_, PyAny>) -> PyResult<Json> {
    Ok(if let Ok(array) = object.cast::<PyArrayDyn<f64>>() {
        nested(contiguous(&array.try_readonly()?)?, array.shape())
    } else if let Ok(entries) = object.cast::<PyDict>() {
        let entry = |(key, value): (Bound<'_, PyAny>, _)| Ok((key.extract()?, value_of(&value)?));
        Json::Object(entries.iter().map(entry).collect::<PyResult<_>>()?)
    } else if let Ok(items) = object.cast::<PyList>() {
        list_of(items.iter().map(|item| value_of(&item)).collect::<PyResult<_>>()?)
    } else if let Ok(vocabulary) = object.cast::<Names>() {
        Json::Names(Arc::clone(&vocabulary.get().0))
    } else if object.is_instance_of::<PyString>() {
        Json::Text(object.extract()?)
    } else if object.is_instance_of::<PyBool>() {
        Json::Truth(object.extract()?)
    } else {
        object.extract::<Option<f64>>()?.map_or(Json::Null, Json::Number)
    })
}

/// A long list of strings, which a model shares and does not copy.
#[pyclass(frozen)]
pub struct Names(Arc<[String]>);

#[pymethods]
impl Names {
    #[new]
    fn new(words: Vec<String>) -> Self {
        Self(words.into())
    }
}

fn list_of(items: Vec<Json>) -> Json {
    let number = |item: &Json| if let Json::Number(number) = item { Some(*number) } else { None };
    items.iter().map(number).collect::<Option<_>>().map_or(Json::List(items), Json::Numbers)
}

/// The values of an array in C order, as lists of lists.
fn nested(values: &[f64], shape: &[usize]) -> Json {
    match shape {
        [] => Json::Number(values[0]),
        [_] | [0, ..] => Json::Numbers(values.to_vec()),
        [rows, inner @ ..] => {
            let width = values.len() / rows;
            Json::List((0..*rows).map(|row| nested(&values[row * width..][..width], inner)).collect())
        }
    }
}
