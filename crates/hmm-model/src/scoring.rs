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

impl Step {
    /// What becomes of an intercept that is a count or a probability.
    pub fn scaled(&self, intercept: f64) -> f64 {
        // The new effects alone would multiply the expected count by about exp(mean + variance / 2).
        let correction = libm::exp((-self.mean - self.variance / 2.0).clamp(-300.0, 300.0));
        (intercept * (1.0 + self.level).clamp(1e-3, 1e100) * correction).max(1e-200)
    }
}

/// The equations of scoring for the effects of one predictor.
pub(crate) struct Equations {
    pub score: DVector<f64>,
    pub information: DMatrix<f64>,
    /// Each covariate's mean, weighted by the information; 0 if the intercept is fixed.
    means: DVector<f64>,
    /// The score and the information of the intercept.
    of_intercept: [f64; 2],
}

impl Equations {
    pub fn new(sums: &[f64], covariates: usize, intercept_is_free: bool) -> Self {
        let (score, triangle) = sums.split_at(covariates + 1);
        let information = |a: usize, b: usize| triangle[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)];
        let total = information(0, 0).max(f64::MIN_POSITIVE);
        // A free intercept takes up the covariates' means, so the effects see only what varies about them.
        let mean = |at: usize| if intercept_is_free { information(at + 1, 0) / total } else { 0.0 };
        Self {
            score: DVector::from_fn(covariates, |at, _| score[at + 1] - mean(at) * score[0]),
            information: DMatrix::from_fn(covariates, covariates, |a, b| {
                information(a + 1, b + 1) - total * mean(a) * mean(b)
            }),
            means: DVector::from_fn(covariates, |at, _| mean(at)),
            of_intercept: [score[0], total],
        }
    }

    /// The step in which the effects without a deviation change by what is `given`; see [`step`].
    pub fn step(&self, deviations: &[Option<f64>], given: &DVector<f64>, longest: f64) -> Step {
        let score = &self.score - &self.information * given;
        let effects = bounded_solution(&self.information, &score, deviations, longest) + given;
        let [in_intercept, total] = self.of_intercept;
        Step {
            level: in_intercept / total,
            mean: effects.dot(&self.means),
            variance: effects.dot(&(&self.information * &effects)) / total,
            effects: effects.iter().copied().collect(),
        }
    }
}

/// Solves for the effects that have a deviation, and shortens the solution to `longest` for each deviation.
pub(crate) fn bounded_solution(
    information: &DMatrix<f64>,
    score: &DVector<f64>,
    deviations: &[Option<f64>],
    longest: f64,
) -> DVector<f64> {
    let damped = DMatrix::from_fn(score.len(), score.len(), |a, b| match (deviations[a], deviations[b]) {
        (Some(deviation), _) if a == b && longest.is_finite() => {
            information[(a, a)] + LEAST_INFORMATION * deviation * deviation
        }
        (Some(_), Some(_)) => information[(a, b)],
        _ => 0.0,
    });
    let changes = solve(&damped, score);
    let sizes = changes.iter().zip(deviations).map(|(change, deviation)| change.abs() * deviation.unwrap_or(0.0));
    let shortening = (sizes.fold(0.0, f64::max) / longest).max(1.0);
    changes / shortening
}

/// The step from these sums. `deviations` has each covariate's standard deviation, or none where its effect is fixed.
/// No effect moves by more than `longest` per standard deviation.
pub(crate) fn step(sums: &[f64], deviations: &[Option<f64>], intercept_is_free: bool, longest: f64) -> Step {
    let equations = Equations::new(sums, deviations.len(), intercept_is_free);
    equations.step(deviations, &DVector::zeros(deviations.len()), longest)
}
