//! Sums and complements of probabilities that are held as logarithms.

use std::f64::consts::LN_2;

use libm::{exp, expm1, log, log1p};

/// The log of the sum of the exponentials.
pub(crate) fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if peak.is_infinite() { peak } else { peak + log(logs.map(|term| exp(term - peak)).sum()) }
}

/// log(eᵃ + eᵇ).
pub(crate) fn log_add(a: f64, b: f64) -> f64 {
    log_sum_exp([a, b].into_iter())
}

/// log(1 − eˣ) for x ≤ 0.
pub(crate) fn log_complement(x: f64) -> f64 {
    if x > -LN_2 { log(-expm1(x.min(0.0))) } else { log1p(-exp(x)) }
}
