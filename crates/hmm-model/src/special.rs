//! Special functions, built on libm so that every platform gets the same bits.

use std::sync::LazyLock;

use libm::{exp, lgamma, log};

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
