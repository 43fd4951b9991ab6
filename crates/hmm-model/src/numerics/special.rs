//! Special functions for densities, in forms that do not cancel at large arguments.
//!
//! They rest on [`math`](super::math) and have no branches, so loops over them run in vectors too.

use std::sync::LazyLock;

use super::math::{log, polynomial, scaled_shortfall};

pub(crate) const LOG_TWO_PI: f64 = 1.837_877_066_409_345_6;

/// Below this count or shape, a density's plain formula loses less than 1e-12 to cancellation.
pub(crate) const SMALL_COUNT: f64 = 512.0;

/// Stirling's series is exact to rounding from here up. Γ(x + 1) = x Γ(x) shifts a smaller argument by as much.
const SHIFT: f64 = 10.0;

/// The Bernoulli numbers B₂ to B₁₆, each divided by the first `factors` of 2k and 2k − 1.
const fn bernoulli_over(factors: usize) -> [f64; 8] {
    let mut numbers =
        [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];
    let mut at = 0;
    while at < 8 * factors {
        numbers[at % 8] /= (2 * (at % 8 + 1) - at / 8) as f64;
        at += 1;
    }
    numbers
}

/// log Γ(x + 1) − log(√(2πx) (x/e)ˣ) for x > 0: what Stirling's formula leaves out.
#[inline(always)]
pub(crate) fn stirling_error(x: f64) -> f64 {
    let inverse = 1.0 / if x < SHIFT { x + SHIFT } else { x };
    let square = inverse * inverse;
    let series = inverse * polynomial(const { bernoulli_over(2) }, square);
    // (x + 1) ⋯ (x + 10) / (x + 10)¹⁰, with the factors in pairs from both ends.
    let common = x * (x + 11.0);
    let pair = |product: f64| (common + product) * square;
    let rising = pair(10.0) * pair(18.0) * (pair(24.0) * pair(28.0)) * pair(30.0);
    let shift = -(x + 0.5) * log(x * inverse) - log(rising) - SHIFT;
    if x < SHIFT { series + shift } else { series }
}

/// The first two derivatives of [`stirling_error`].
#[inline(always)]
pub(crate) fn stirling_slopes(x: f64) -> [f64; 2] {
    let inverse = 1.0 / if x < SHIFT { x + SHIFT } else { x };
    let square = inverse * inverse;
    let first = -square * polynomial(const { bernoulli_over(1) }, square);
    let second = square * inverse * polynomial(const { bernoulli_over(0) }, square);
    // The sums of 1 / (x + i) and of its square for i from 1 to 10. The factors pair up as `common` + a constant, and
    // the derivatives of their product in `common` give both sums with one division.
    let common = x * (x + 11.0);
    let [mut product, mut slope, mut bend] = [common + 10.0, 1.0, 0.0];
    for constant in [18.0, 24.0, 28.0, 30.0] {
        let factor = common + constant;
        bend = bend * factor + 2.0 * slope;
        slope = slope * factor + product;
        product *= factor;
    }
    let reciprocal = 1.0 / product;
    let of_pairs = slope * reciprocal;
    let stretch = 2.0 * x + 11.0;
    let sum = stretch * of_pairs;
    let squares = stretch * stretch * (of_pairs * of_pairs - bend * reciprocal) - 2.0 * of_pairs;
    let at_x = 1.0 / x;
    let first_shift = (inverse - at_x) / 2.0 - log(x * inverse) - sum;
    let second_shift = (at_x * at_x - square) / 2.0 + inverse - at_x + squares;
    if x < SHIFT { [first + first_shift, second + second_shift] } else { [first, second] }
}

/// log x − ψ(x), where ψ is the digamma function, and its derivative.
#[inline(always)]
pub(crate) fn digamma_gap(x: f64) -> [f64; 2] {
    let [first, second] = stirling_slopes(x);
    let inverse = 1.0 / x;
    [inverse / 2.0 - first, -inverse * inverse / 2.0 - second]
}

/// How far the [`digamma_gap`] and its derivative fall from x to x + `step`, given the [`stirling_slopes`] at x.
///
/// Subtracting the two gaps would leave nothing of a small step from a large x.
#[inline(always)]
pub(crate) fn digamma_gap_fall(x: f64, step: f64, at_x: [f64; 2]) -> [f64; 2] {
    let [first, second] = stirling_slopes(x + step);
    let (from, to) = (1.0 / x, 1.0 / (x + step));
    let leading = step * from * to / 2.0;
    [leading + (first - at_x[0]), (second - at_x[1]) - leading * (from + to)]
}

/// x log(x / mean) + mean − x for x ≥ 0, without cancellation when the two are close (Loader, 2000).
#[inline(always)]
pub(crate) fn deviance(x: f64, mean: f64) -> f64 {
    let positive = scaled_shortfall(mean, x, mean - x);
    if x > 0.0 { positive } else { mean }
}

/// p log(p / x) + q log(q / y) for two pairs of shares that each sum to 1, where `difference` is x − p.
#[inline(always)]
pub(crate) fn divergence([p, q]: [f64; 2], [x, y]: [f64; 2], difference: f64) -> f64 {
    scaled_shortfall(x, p, difference) + scaled_shortfall(y, q, -difference)
}

/// The log-probability of a Poisson count that equals its mean. The count need not be whole.
#[inline(always)]
pub(crate) fn poisson_peak(count: f64) -> f64 {
    let positive = -stirling_error(count) - (LOG_TWO_PI + log(count)) / 2.0;
    if count > 0.0 { positive } else { 0.0 }
}

/// The log-probability of a successes and b failures, where the probability of a success is a / (a + b).
#[inline(always)]
pub(crate) fn binomial_peak(a: f64, b: f64) -> f64 {
    let total = a + b;
    let errors = stirling_error(total) - stirling_error(a) - stirling_error(b);
    let mixed = errors - (LOG_TWO_PI + log(a * (b / total))) / 2.0;
    if a > 0.0 && b > 0.0 { mixed } else { 0.0 }
}

/// log(C(a + b, a) xᵃ yᵇ), where y is 1 − x and the counts need not be whole.
pub(crate) fn binomial_term(a: f64, b: f64, x: f64, y: f64) -> f64 {
    binomial_peak(a, b) - deviance(a, (a + b) * x) - deviance(b, (a + b) * y)
}

/// log n! for each count below [`SMALL_COUNT`].
pub(crate) static LOG_FACTORIALS: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..SMALL_COUNT as u32).map(|count| libm::lgamma(f64::from(count) + 1.0)).collect());
