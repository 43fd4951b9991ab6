//! Fisher scoring for a linear predictor η = intercept + Σ effect × covariate, from sums over the data.
//!
//! With u the derivative of the log-likelihood in η, w its information, and x = (1, covariates), the sums are the
//! score Σ u x and the lower triangle of the information Σ w x xᵀ. Emissions and transitions both use them.

use nalgebra::{DMatrix, DVector};

use crate::buffer::grown;

/// No step changes η by more than this per standard deviation of a covariate, where the link is not linear.
pub(crate) const LONGEST_STEP: f64 = 1.0;
/// An effect with less information than this, per variance of its covariate, takes only short steps.
const LEAST_INFORMATION: f64 = 1e-4;

/// The number of sums for so many covariates.
pub(crate) fn length(covariates: usize) -> usize {
    (covariates + 1) * (covariates + 4) / 2
}

/// Σ aᵢ bᵢ, in partial sums that run side by side.
#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a_chunks, a_rest) = a.as_chunks::<8>();
    let (b_chunks, b_rest) = b[..a.len()].as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Adds `factor` × `terms` to `sums`.
#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// Writes `x[feature * steps + step]`: ones, then each covariate less its centre. A missing value becomes 0, as
/// binding a sequence has shown that nothing needs it.
pub(crate) fn write_design<'a>(columns: impl Iterator<Item = &'a [f64]>, centres: &[f64], x: &mut [f64]) {
    let steps = x.len() / (centres.len() + 1);
    x[..steps].fill(1.0);
    for ((row, column), &centre) in x[steps..].chunks_exact_mut(steps).zip(columns).zip(centres) {
        hmm_vector::fastest(
            #[inline(always)]
            || row.iter_mut().zip(column).for_each(|(x, value)| *x = if value.is_nan() { 0.0 } else { value - centre }),
        );
    }
}

/// Adds some steps to the sums, given their [design](write_design).
pub(crate) fn accumulate(x: &[f64], slopes: &[f64], information: &[f64], sums: &mut [f64], scratch: &mut Vec<f64>) {
    let steps = slopes.len();
    let weighted = grown(scratch, steps);
    let (score, triangle) = sums.split_at_mut(x.len() / steps);
    hmm_vector::fastest(
        #[inline(always)]
        || {
            for (row, feature) in x.chunks_exact(steps).enumerate() {
                score[row] += dot(slopes, feature);
                weighted.iter_mut().zip(feature).zip(information).for_each(|((product, x), w)| *product = x * w);
                for (sum, other) in triangle[row * (row + 1) / 2..][..=row].iter_mut().zip(x.chunks_exact(steps)) {
                    *sum += dot(weighted, other);
                }
            }
        },
    );
}

/// Solves a positive semi-definite system in any units. Directions that it leaves open get next to nothing.
pub(crate) fn solve(matrix: &DMatrix<f64>, right: &DVector<f64>) -> DVector<f64> {
    solver(matrix)(right)
}

/// Factorises a matrix once, to [`solve`] for several right-hand sides.
pub(crate) fn solver(matrix: &DMatrix<f64>) -> impl Fn(&DVector<f64>) -> DVector<f64> + use<> {
    let units = matrix.diagonal().map(|entry| if entry > 1e-300 { 1.0 / entry.sqrt() } else { 0.0 });
    let size = units.len();
    let scaled = DMatrix::from_fn(size, size, |row, column| {
        if row == column { 1.0 + 1e-12 } else { matrix[(row, column)] * units[row] * units[column] }
    });
    let factor = scaled.cholesky();
    move |right| {
        let solution = factor.as_ref().map(|factor| factor.solve(&right.component_mul(&units)).component_mul(&units));
        solution
            .filter(|solution| solution.iter().all(|value| value.is_finite()))
            .unwrap_or_else(|| DVector::zeros(size))
    }
}

/// One step of Fisher scoring.
pub(crate) struct Step {
    /// The change of each effect.
    pub effects: Vec<f64>,
    /// The change of η that is best while the effects stay as they are.
    pub level: f64,
    /// The mean and the variance of what the new effects add to η, weighted by the information.
    pub mean: f64,
    pub variance: f64,
}

/// The step from these sums. `deviations` has each covariate's standard deviation, or none where its effect is fixed.
/// No effect moves by more than `longest` per standard deviation.
pub(crate) fn step(sums: &[f64], deviations: &[Option<f64>], intercept_is_free: bool, longest: f64) -> Step {
    let (score, triangle) = sums.split_at(deviations.len() + 1);
    let information = |a: usize, b: usize| triangle[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)];
    let total = information(0, 0).max(f64::MIN_POSITIVE);
    // A free intercept takes up the covariates' means, so the effects see only what varies about them.
    let mean = |at: usize| if intercept_is_free { information(at + 1, 0) / total } else { 0.0 };
    let count = deviations.len();
    let centred = DMatrix::from_fn(count, count, |a, b| match (deviations[a], deviations[b]) {
        (Some(_), Some(_)) => information(a + 1, b + 1) - total * mean(a) * mean(b),
        _ => 0.0,
    });
    let mut damped = centred.clone();
    for (at, deviation) in deviations.iter().enumerate().filter(|_| longest.is_finite()) {
        damped[(at, at)] += deviation.map_or(0.0, |deviation| LEAST_INFORMATION * deviation * deviation);
    }
    let mut effects = solve(&damped, &DVector::from_fn(count, |at, _| score[at + 1] - mean(at) * score[0]));
    let sizes = effects.iter().zip(deviations).map(|(change, deviation)| change.abs() * deviation.unwrap_or(0.0));
    effects /= (sizes.fold(0.0, f64::max) / longest).max(1.0);
    Step {
        level: score[0] / total,
        mean: effects.iter().enumerate().map(|(at, change)| change * mean(at)).sum(),
        variance: effects.dot(&(&centred * &effects)) / total,
        effects: effects.iter().copied().collect(),
    }
}
