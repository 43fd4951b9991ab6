//! The odds that a stay goes on, rounded exactly as format 2 rounded them.
//!
//! Its fingerprint of a model with durations covers these numbers to the last bit. So this file repeats the arithmetic
//! of that release, which leaves the library's special functions free to improve. Use it for nothing else.

use std::f64::consts::LN_2;

use libm::{exp, expm1, lgamma, log, log1p};

const LOG_TWO_PI: f64 = 1.837_877_066_409_345_6;
const MOST_TERMS: u32 = 2_000_000;

/// log(P(X > k) / P(X = k)) for each k below `ages`, where X is negative binomial if it has a size, and else Poisson.
pub(super) fn log_odds(mean: f64, size: Option<f64>, ages: usize) -> Vec<f64> {
    let mut odds = vec![f64::NEG_INFINITY; ages];
    if mean == 0.0 {
        return odds;
    }
    let last = (ages - 1) as f64;
    odds[ages - 1] = size.map_or_else(|| poisson_odds(mean, last), |size| negative_binomial_odds(mean, size, last));
    for age in (0..ages - 1).rev() {
        let ratio = size.map_or(mean, |size| (age as f64 + size) / (mean + size) * mean) / (age as f64 + 1.0);
        odds[age] = log(ratio) + log_add(0.0, odds[age + 1]);
    }
    odds[ages - 1] = odds[ages - 1].max(size.map_or(f64::NEG_INFINITY, |size| log(mean / size)));
    odds
}

pub(super) fn log_add(a: f64, b: f64) -> f64 {
    let peak = a.max(b);
    if peak.is_infinite() { peak } else { peak + log(exp(a - peak) + exp(b - peak)) }
}

/// `count` is at least 1,022, as a stream had that many ages.
fn poisson_odds(mean: f64, count: f64) -> f64 {
    let shape = count + 1.0;
    let front = log_poisson(shape, mean);
    if mean >= shape + 1.0 {
        let terms = |n: f64| [n * (shape - n), mean + 2.0 * n + 1.0 - shape];
        let at_most = front + log(shape) - log(continued_fraction(mean + 1.0 - shape, terms));
        return log_complement(at_most) - log_poisson(count, mean);
    }
    let mut term = 1.0;
    let mut sum = 1.0;
    for n in (1..MOST_TERMS).map(f64::from) {
        term *= mean / (shape + n);
        sum += term;
        if term < f64::EPSILON * sum {
            break;
        }
    }
    front + log(sum) - log_poisson(count, mean)
}

fn negative_binomial_odds(mean: f64, size: f64, count: f64) -> f64 {
    let (trials, total) = (size + count, size + mean);
    let (z, ratio) = ((count - mean) / total, trials / total);
    let shortfall =
        if z.abs() < 1e-3 { z * z * (0.5 - z * (1.0 / 3.0 - z * (0.25 - z / 5.0))) } else { z - log(ratio) };
    let deviances = size * shortfall + deviance(count, mean * ratio);
    let at = poisson_peak(count) + stirling_error(trials) - stirling_error(size) - log(trials / size) / 2.0 - deviances;
    let (next, stops, goes_on) = (count + 1.0, size / total, mean / total);
    if stops * (next + 1.0) > goes_on * (size + 1.0) {
        log_lower_beta(next, size, goes_on, stops) - at
    } else {
        log_complement(log_lower_beta(size, next, stops, goes_on)) - at
    }
}

fn log_lower_beta(a: f64, b: f64, x: f64, rest: f64) -> f64 {
    let terms = |n: f64| {
        let m = (n / 2.0).floor();
        let numerator = if n == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
        [numerator * x / ((a + n - 1.0) * (a + n)), 1.0]
    };
    let total = a + b;
    let binomial = log_poisson(a, total * x) + log_poisson(b, total * rest) - log_poisson(total, total);
    binomial + log(b / total) - log(continued_fraction(1.0, terms))
}

fn continued_fraction(first: f64, terms: impl Fn(f64) -> [f64; 2]) -> f64 {
    let nonzero = |value: f64| if value == 0.0 { 1e-300 } else { value };
    let mut value = first;
    let mut numerators = first;
    let mut denominators = 0.0;
    for [a, b] in (1..MOST_TERMS).map(|n| terms(n.into())) {
        numerators = nonzero(b + a / numerators);
        denominators = 1.0 / nonzero(b + a * denominators);
        let factor = numerators * denominators;
        value *= factor;
        if (factor - 1.0).abs() <= 2.0 * f64::EPSILON {
            break;
        }
    }
    value
}

fn log_complement(x: f64) -> f64 {
    if x > -LN_2 { log(-expm1(x.min(0.0))) } else { log1p(-exp(x)) }
}

fn log_poisson(count: f64, mean: f64) -> f64 {
    poisson_peak(count) - deviance(count, mean)
}

fn poisson_peak(count: f64) -> f64 {
    -stirling_error(count) - (LOG_TWO_PI + log(count)) / 2.0
}

fn stirling_error(x: f64) -> f64 {
    if x < 16.0 {
        return lgamma(x + 1.0) - (x + 0.5) * log(x) + x - LOG_TWO_PI / 2.0;
    }
    let coefficients = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    coefficients.iter().fold(0.0, |sum, coefficient| sum * (1.0 / (x * x)) + coefficient) / x
}

fn deviance(x: f64, mean: f64) -> f64 {
    let ratio = (x - mean) / (x + mean);
    if ratio.abs() >= 0.1 {
        return x * log(x / mean) + mean - x;
    }
    let odd_numbers = [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0];
    let series = odd_numbers.iter().fold(0.0, |sum, odd| (sum + 1.0 / odd) * (ratio * ratio));
    ratio * (x - mean + 2.0 * x * series)
}
