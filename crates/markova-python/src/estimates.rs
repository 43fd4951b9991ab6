//! Standard errors, and curves against a covariate.

use markova::model::{Quantity, Uncertainty};
use pyo3::prelude::*;

use crate::data::Data;
use crate::error::Failure;
use crate::frame::Table;
use crate::task;

/// A row of the table of estimates.
#[derive(IntoPyObject)]
struct Estimate {
    parameter: String,
    state: Option<String>,
    to: Option<String>,
    column: Option<String>,
    covariate: Option<String>,
    estimate: f64,
    se: f64,
    lower: f64,
    upper: f64,
    note: Option<String>,
}

fn estimate(quantity: &Quantity, value: Uncertainty) -> Estimate {
    let Quantity { parameter, state, to, column, covariate, .. } = quantity.clone();
    let [lower, upper] = value.interval.unwrap_or([f64::NAN; 2]);
    let se = value.error.unwrap_or(f64::NAN);
    let note = value.caveat.map(|caveat| caveat.to_string());
    Estimate { parameter, state, to, column, covariate, estimate: value.estimate, se, lower, upper, note }
}

#[pyclass(frozen)]
pub struct Estimates(pub markova::Estimates);

#[pymethods]
impl Estimates {
    /// A warning if the errors do not hold.
    fn note(&self) -> Option<String> {
        self.0.note().map(|note| note.to_string())
    }

    /// The estimates where some columns have these values, which are spelled as in a table.
    fn values(&self, py: Python<'_>, values: Vec<(String, String)>) -> PyResult<Self> {
        task::release(py, || Ok(Self(self.0.values(&values)?)))
    }

    fn over(&self, py: Python<'_>, distance: f64) -> PyResult<Self> {
        task::release(py, || Ok(Self(self.0.clone().over(distance)?)))
    }

    fn rows(&self) -> Vec<Estimate> {
        self.0.quantities().iter().map(|quantity| estimate(quantity, quantity.value)).collect()
    }

    /// The names of the free parameters, and their covariances.
    fn covariance(&self, py: Python<'_>) -> PyResult<(Vec<String>, Vec<f64>)> {
        let covariance = task::release(py, || Ok(self.0.covariance()))?;
        Ok((covariance.parameters.iter().map(Quantity::name).collect(), covariance.matrix.as_slice().to_vec()))
    }

    fn curves(&self, py: Python<'_>, data: Data<'_>, covariate: &str) -> PyResult<Curves> {
        let view = data.view()?;
        task::release(py, || Ok(Curves(markova::Curves::new(&self.0, &view.sequences()?, covariate)?)))
    }
}

#[pyclass(frozen)]
pub struct Curves(pub markova::Curves);

#[pymethods]
impl Curves {
    /// The covariate's levels, its values or the indices of those, and the notes.
    fn places(&self) -> (Vec<String>, Vec<f64>, Vec<String>) {
        (self.0.levels.clone(), self.0.places.clone(), self.0.notes.clone())
    }

    /// Each curve in turn, with a row for each place.
    fn rows(&self) -> Vec<Estimate> {
        self.0
            .curves
            .iter()
            .flat_map(|curve| curve.values.iter().map(|&value| estimate(&curve.quantity, value)))
            .collect()
    }
}

/// The weight of each sequence, from a table whose only column has it in every row.
#[pyfunction]
pub fn sequence_weights(mut table: Table<'_>) -> PyResult<Vec<f64>> {
    table.convert(&[0])?;
    Ok(table.frame()?.weights(&table.header.names()[0]).map_err(Failure::from)?)
}

/// The sum of the sequences' log-likelihoods, each times its weight.
#[pyfunction]
pub fn weighted_total(weights: Vec<f64>, log_likelihoods: Vec<f64>) -> PyResult<f64> {
    Ok(markova::model::weighted_total(&weights, &log_likelihoods).map_err(Failure::from)?)
}
