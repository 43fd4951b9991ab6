//! Special functions, built on libm so that every platform gets the same bits.

use std::f64::consts::LN_2;
use std::sync::LazyLock;

use libm::{exp, expm1, lgamma, log, log1p};

pub(crate) const LOG_TWO_PI: f64 = 1.837_877_066_409_345_6;

/// Below this count, a density's plain formula loses less than 1e-12 to cancellation.
pub(crate) const SMALL_COUNT: f64 = 512.0;

/// log n! for each count below [`SMALL_COUNT`].
pub(crate) static LOG_FACTORIALS: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..SMALL_COUNT as u32).map(|count| lgamma(f64::from(count) + 1.0)).collect());

pub(crate) fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if peak.is_infinite() { peak } else { peak + log(logs.map(|term| exp(term - peak)).sum()) }
}

/// log(1 − eˣ) for x ≤ 0.
pub(crate) fn log_complement(x: f64) -> f64 {
    if x > -LN_2 { log(-expm1(x.min(0.0))) } else { log1p(-exp(x)) }
}

/// log(eᵃ + eᵇ).
pub(crate) fn log_add(a: f64, b: f64) -> f64 {
    log_sum_exp([a, b].into_iter())
}

/// log Γ(x + 1) − log(√(2πx) (x/e)^x): what Stirling's formula leaves out.
pub(crate) fn stirling_error(x: f64) -> f64 {
    if x < 16.0 {
        return lgamma(x + 1.0) - (x + 0.5) * log(x) + x - LOG_TWO_PI / 2.0;
    }
    let square = 1.0 / (x * x);
    [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0].iter().fold(0.0, |sum, c| sum * square + c)
        / x
}

/// x log(x / mean) + mean − x for x > 0, without cancellation when the two are close (Loader, 2000).
pub(crate) fn deviance(x: f64, mean: f64) -> f64 {
    let ratio = (x - mean) / (x + mean);
    if ratio.abs() < 0.1 {
        let square = ratio * ratio;
        let series =
            [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0].iter().fold(0.0, |sum, odd| (sum + 1.0 / odd) * square);
        return ratio * (x - mean + 2.0 * x * series);
    }
    let quotient = x / mean;
    x * if quotient.is_normal() { log(quotient) } else { log(x) - log(mean) } + mean - x
}

/// The log-probability of a Poisson count that equals its mean, which is not zero.
pub(crate) fn poisson_peak(count: f64) -> f64 {
    -stirling_error(count) - (LOG_TWO_PI + log(count)) / 2.0
}

/// z − log(1 + z), which is never negative. `ratio` is 1 + z, computed without going through z.
pub(crate) fn log_shortfall(z: f64, ratio: f64) -> f64 {
    if z.abs() < 1e-3 { z * z * (0.5 - z * (1.0 / 3.0 - z * (0.25 - z / 5.0))) } else { z - log(ratio) }
}

/// log x − ψ(x), where ψ is the digamma function, and its derivative.
pub(crate) fn digamma_gap(x: f64) -> [f64; 2] {
    // The asymptotic series needs a large argument, which ψ(x + 1) = ψ(x) + 1 / x leads to.
    let mut shifted = x;
    let mut value = 0.0;
    let mut slope = 0.0;
    while shifted < 12.0 {
        let inverse = 1.0 / shifted;
        value += inverse;
        slope -= inverse * inverse;
        shifted += 1.0;
    }
    let inverse = 1.0 / shifted;
    if shifted > x {
        value += log(x * inverse);
        slope += 1.0 / x - inverse;
    }
    let square = inverse * inverse;
    value += inverse / 2.0;
    slope -= square / 2.0;
    let mut power = 1.0;
    for (bernoulli, order) in
        [(1.0 / 6.0, 2.0), (-1.0 / 30.0, 4.0), (1.0 / 42.0, 6.0), (-1.0 / 30.0, 8.0), (5.0 / 66.0, 10.0)]
    {
        power *= square;
        value += bernoulli / order * power;
        slope -= bernoulli * power * inverse;
    }
    [value, slope]
}

/// Where a falling function of a positive number crosses zero, or the end of `range` nearer to that.
pub(crate) fn falling_root(range: [f64; 2], function: impl Fn(f64) -> f64) -> f64 {
    let [mut low, mut high] = range;
    if function(high) >= 0.0 {
        return high;
    }
    while high > low * (1.0 + 1e-13) {
        let middle = low.sqrt() * high.sqrt();
        if function(middle) > 0.0 {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

/// Moves a positive parameter uphill, given the objective's first two derivatives in it. It leaves `range`
/// no further than it already is.
///
/// This is Newton's step in the logarithm, shortened so that it is exact where the objective bends
/// exponentially, as it does in a dispersion parameter; the plain step would overshoot there.
pub(crate) fn newton_step(value: f64, slope: f64, curvature: f64, range: [f64; 2]) -> f64 {
    let curvature = value * (slope + value * curvature);
    let slope = value * slope;
    let factor = if curvature < 0.0 { (1.0 - slope.abs() / curvature).min(2.0) } else { 1.5 };
    let moved = match slope.partial_cmp(&0.0) {
        Some(std::cmp::Ordering::Greater) => value * factor,
        Some(std::cmp::Ordering::Less) => value / factor,
        _ => value,
    };
    moved.clamp(range[0].min(value), range[1].max(value))
}

/// log(C(a + b, a) xᵃ yᵇ), where y is 1 − x and the counts need not be whole, in the saddle-point form.
pub(crate) fn binomial_term(a: f64, b: f64, x: f64, y: f64) -> f64 {
    let total = a + b;
    let poisson = |count: f64, mean: f64| if count > 0.0 { poisson_peak(count) - deviance(count, mean) } else { -mean };
    poisson(a, total * x) + poisson(b, total * y) - poisson(total, total)
}

/// The log-density of the beta distribution at x, where y is 1 − x.
pub(crate) fn beta_density(a: f64, b: f64, x: f64, y: f64) -> f64 {
    binomial_term(a, b, x, y) + log(a * b / (a + b)) - log(x) - log(y)
}

/// ψ′(x), the derivative of the digamma function.
pub(crate) fn trigamma(x: f64) -> f64 {
    1.0 / x - digamma_gap(x)[1]
}

/// 1 − cos, without cancellation near zero.
pub(crate) fn versine(angle: f64) -> f64 {
    let half = libm::sin(angle / 2.0);
    2.0 * half * half
}
