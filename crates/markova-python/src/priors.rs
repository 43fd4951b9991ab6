//! The M-steps of hmmlearn's classes: modes of the posterior under conjugate priors (Gauvain and Lee 1994).
//!
//! What has no data keeps its present value. Python gives every array of a call the same leading shape.

use markova::model::NO_DATA;
use markova::nalgebra::DMatrix;
use numpy::ndarray::{Array2, Array3, ArrayView2, ArrayViewMut2, Zip};
use numpy::prelude::*;
use numpy::{PyArray3, PyArrayDyn, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use special::Gamma;

use crate::hmm::Matrix;

type Rows<'py> = PyReadonlyArray2<'py, f64>;

/// A variance below this share of the squares that it was taken from is rounding.
const ROUNDING: f64 = 1e-13;

/// ψ of each value, for the means of logs under a conjugate posterior. It is NaN unless the value is above 0.
#[pyfunction]
pub fn digamma<'py>(values: PyReadonlyArrayDyn<'py, f64>) -> Bound<'py, PyArrayDyn<f64>> {
    values.as_array().mapv(|value| if value > 0.0 { value.digamma() } else { f64::NAN }).into_pyarray(values.py())
}

/// log Γ of each value.
#[pyfunction]
pub fn log_gamma<'py>(values: PyReadonlyArrayDyn<'py, f64>) -> Bound<'py, PyArrayDyn<f64>> {
    values.as_array().mapv(|value| Gamma::ln_gamma(value).0).into_pyarray(values.py())
}

/// Rows of probabilities in proportion to count + prior − 1. With `keeps_zeros`, a zero of `present` stays.
#[pyfunction]
pub fn dirichlet_mode<'py>(
    py: Python<'py>,
    counts: Rows<'py>,
    prior: Rows<'py>,
    present: Rows<'py>,
    keeps_zeros: bool,
) -> Matrix<'py> {
    let present = present.as_array();
    let mode = |count: &f64, prior: &f64, present: &f64| {
        if keeps_zeros && *present == 0.0 { 0.0 } else { (prior - 1.0 + count).max(0.0) }
    };
    let mut rows = Zip::from(counts.as_array()).and(prior.as_array()).and(present).map_collect(mode);
    for (mut row, present) in rows.outer_iter_mut().zip(present.outer_iter()) {
        let total = row.sum();
        if total < NO_DATA { row.assign(&present) } else { row /= total }
    }
    rows.into_pyarray(py)
}

/// (shape + Σ γ x) / (rate + Σ γ), for a gamma prior of this shape and rate.
#[pyfunction]
pub fn poisson_rates<'py>(
    py: Python<'py>,
    weights: Rows<'py>,
    sums: Rows<'py>,
    shape: Rows<'py>,
    rate: Rows<'py>,
    present: Rows<'py>,
) -> Matrix<'py> {
    let cells = Zip::from(weights.as_array()).and(sums.as_array()).and(shape.as_array()).and(rate.as_array());
    let estimate = |weight: &f64, sum: &f64, shape: &f64, rate: &f64, present: &f64| {
        if rate + weight < NO_DATA { *present } else { (shape + sum) / (rate + weight) }
    };
    cells.and(present.as_array()).map_collect(estimate).into_pyarray(py)
}

/// What is known of some normal distributions, with a row for each and a column for each feature.
#[derive(FromPyObject)]
pub struct Normals<'py> {
    /// The point from which the moments are measured.
    origin: Rows<'py>,
    /// Σ γ.
    weights: Rows<'py>,
    /// Σ γ (x − origin).
    first: Rows<'py>,
    /// Σ γ (x − origin)(x − origin)ᵀ, or its diagonal as a column.
    second: PyReadonlyArray3<'py, f64>,
    /// The prior of the mean: its centre, and how many observations it is worth.
    prior_mean: Rows<'py>,
    prior_weight: Rows<'py>,
}

/// (prior weight × prior mean + Σ γ x) / (prior weight + Σ γ).
#[pyfunction]
pub fn normal_means<'py>(py: Python<'py>, normals: Normals<'py>, present: Rows<'py>) -> Matrix<'py> {
    let [origin, weights, first, prior_mean, prior_weight, present] =
        [&normals.origin, &normals.weights, &normals.first, &normals.prior_mean, &normals.prior_weight, &present]
            .map(|rows| rows.as_array());
    let mean = |at: (usize, usize)| {
        let weight = weights[at] + prior_weight[at];
        let sum = first[at] + prior_weight[at] * (prior_mean[at] - origin[at]);
        if weight < NO_DATA { present[at] } else { origin[at] + sum / weight }
    };
    Array2::from_shape_fn(present.dim(), mean).into_pyarray(py)
}

/// The prior and the form of some covariances. Its arrays have the shape of the result.
#[derive(FromPyObject)]
pub struct Spreads<'py> {
    /// Matrices, or diagonals as columns. If they are fewer than the distributions, consecutive ones share each.
    present: PyReadonlyArray3<'py, f64>,
    /// What the prior adds to the sums of squares, and to their weights.
    scale: PyReadonlyArray3<'py, f64>,
    degrees: PyReadonlyArray3<'py, f64>,
    is_spherical: bool,
    /// What is added to the diagonal of an estimate that is singular.
    floor: f64,
}

/// (scale + Σ γ (x − centre)² + prior weight × (mean − prior mean)²) / (degrees + Σ γ), with outer products as squares.
#[pyfunction]
pub fn normal_spreads<'py>(
    py: Python<'py>,
    normals: Normals<'py>,
    centres: Rows<'py>,
    means: Rows<'py>,
    spreads: Spreads<'py>,
) -> Bound<'py, PyArray3<f64>> {
    let [origin, weights, first, prior_mean, prior_weight, means] =
        [&normals.origin, &normals.weights, &normals.first, &normals.prior_mean, &normals.prior_weight, &means]
            .map(|rows| rows.as_array());
    let [second, present, scale, degrees] =
        [&normals.second, &spreads.present, &spreads.scale, &spreads.degrees].map(|arrays| arrays.as_array());
    let centres = centres.as_array();
    let (groups, width, columns) = present.dim();
    let size = means.nrows() / groups;
    let members = |group: usize| group * size..(group + 1) * size;
    let weight = |group: usize, row: usize| members(group).map(|normal| weights[(normal, row)]).sum::<f64>();

    let estimate = |(group, row, column): (usize, usize, usize)| {
        // Both halves of a matrix are taken from its lower triangle, so that they agree in every bit.
        let (row, column) = if columns == 1 { (row, 0) } else { (row.max(column), row.min(column)) };
        let scatter = |normal: usize| {
            let pair = [(normal, row), (normal, if columns == 1 { row } else { column })];
            let shifts = pair.map(|at| centres[at] - origin[at]);
            let pulls = pair.map(|at| prior_weight[at].sqrt() * (means[at] - prior_mean[at]));
            let cross = shifts[0] * first[pair[1]] + shifts[1] * first[pair[0]];
            second[(normal, row, column)] - cross + weights[pair[0]] * shifts[0] * shifts[1] + pulls[0] * pulls[1]
        };
        let at = (group, row, column);
        let total = degrees[at] + weight(group, row);
        if total < NO_DATA { present[at] } else { (scale[at] + members(group).map(scatter).sum::<f64>()) / total }
    };
    let mut estimates = Array3::from_shape_fn(present.dim(), estimate);

    for (group, mut spread) in estimates.outer_iter_mut().enumerate() {
        if spreads.is_spherical {
            let variance = spread.sum() / width as f64;
            spread.fill(variance);
        }
        let noise = |row: usize| {
            let squares: f64 = members(group).map(|normal| second[(normal, row, row.min(columns - 1))]).sum();
            let last_digit = f64::EPSILON * means[(group * size, row)];
            ROUNDING * squares / weight(group, row).max(NO_DATA) + last_digit * last_digit + 1e-200
        };
        lift(spread.view_mut(), &(0..width).map(noise).collect::<Vec<_>>(), spreads.floor);
    }
    estimates.into_pyarray(py)
}

/// Adds `floor` to the diagonal of a singular estimate, where the likelihood has no maximum.
fn lift(mut spread: ArrayViewMut2<'_, f64>, noise: &[f64], floor: f64) {
    if spread.ncols() == 1 {
        spread.iter_mut().zip(noise).filter(|(variance, noise)| **variance <= **noise).for_each(|pair| *pair.0 = floor);
    } else if !is_regular(spread.view(), noise) {
        // Beside a large variance, the floor alone would be lost in rounding.
        spread.diag_mut().iter_mut().zip(noise).for_each(|(variance, noise)| {
            *variance += floor.max(1e-10 * *variance + 100.0 * noise);
        });
    }
}

/// Whether each column has more than rounding left, once the columns before it have explained what they can.
fn is_regular(covariance: ArrayView2<'_, f64>, noise: &[f64]) -> bool {
    let matrix = DMatrix::from_fn(noise.len(), noise.len(), |row, column| covariance[(row, column)]);
    let Some(factor) = matrix.cholesky().map(|cholesky| cholesky.unpack()) else { return false };
    (0..noise.len()).all(|at| factor[(at, at)].powi(2) > noise[at].max(ROUNDING * covariance[(at, at)]))
}
