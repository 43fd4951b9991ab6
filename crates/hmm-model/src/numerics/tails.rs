//! Distribution functions as logarithms, so that they keep their digits where the probabilities underflow.
//!
//! The libraries of special functions give the probabilities themselves, which end near 1e-308.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use libm::{erfc, exp, log};

use super::logs::{log_add, log_complement, log_sum_exp};
use super::special::{LOG_TWO_PI, binomial_term, deviance, poisson_peak};

const NEVER: f64 = f64::NEG_INFINITY;
/// Near the centre of a distribution, a series or fraction takes about the root of the shape in terms.
const MOST_TERMS: u32 = 2_000_000;

/// Where a value lies in a distribution: the logs of the probabilities below it, at it and above it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tails {
    /// log P(X < value).
    pub below: f64,
    /// log P(X = value), which is −∞ for a density.
    pub at: f64,
    /// log P(X > value).
    pub above: f64,
}

impl Tails {
    pub(crate) const BELOW_ALL: Self = Self { below: NEVER, at: NEVER, above: 0.0 };
    pub(crate) const ABOVE_ALL: Self = Self { below: 0.0, at: NEVER, above: NEVER };

    /// The tails of a density, from the log of the probability below the value.
    pub fn from_below(below: f64) -> Self {
        Self { below, at: NEVER, above: log_complement(below) }
    }

    /// The tails of a density, from the log of the probability above the value.
    pub fn from_above(above: f64) -> Self {
        Self::from_below(above).mirrored()
    }

    /// The tails of a count whose log-probability is `at`. The tail on its side of the mean is computed first, and the
    /// other is what remains, unless that would cancel.
    pub(crate) fn of_count(at: f64, is_below_mean: bool, below: &dyn Fn() -> f64, above: &dyn Fn() -> f64) -> Self {
        if !is_below_mean {
            return Self::of_count(at, true, above, below).mirrored();
        }
        let below = below();
        let remainder = log_complement(log_add(below, at));
        Self { below, at, above: if remainder > -4.0 { remainder } else { above() } }
    }

    /// The plain probabilities below, at and above the value.
    pub(crate) fn probabilities(self) -> [f64; 3] {
        [self.below, self.at, self.above].map(exp)
    }

    pub(crate) fn mirrored(self) -> Self {
        Self { below: self.above, at: self.at, above: self.below }
    }

    /// The tails of a mixture, from each component's log weight and tails.
    pub(crate) fn mixed(components: &[(f64, Self)]) -> Self {
        let mix = |side: fn(&Self) -> f64| log_sum_exp(components.iter().map(|(weight, tails)| weight + side(tails)));
        Self { below: mix(|tails| tails.below), at: mix(|tails| tails.at), above: mix(|tails| tails.above) }
    }

    /// The standard normal value with the same tails. A point mass is shared equally between the two.
    pub fn normal_score(self) -> f64 {
        let below = log_add(self.below, self.at - LN_2);
        let above = log_add(self.above, self.at - LN_2);
        if below < above { lower_normal_quantile(below) } else { -lower_normal_quantile(above) }
    }

    /// The tails of the standard normal distribution.
    pub(crate) fn normal(z: f64) -> Self {
        if z < 0.0 { Self::from_below(lower_normal_tail(z)) } else { Self::from_above(lower_normal_tail(-z)) }
    }

    /// The tails of the gamma distribution with scale 1 (Abramowitz and Stegun, 6.5.29 and 6.5.31).
    pub(crate) fn gamma(shape: f64, x: f64) -> Self {
        if x <= 0.0 {
            return Self::BELOW_ALL;
        }
        if x.is_infinite() {
            return Self::ABOVE_ALL;
        }
        if shape > 1e10 {
            // The signed root of the deviance is normal, apart from a shift by the skewness.
            return Self::normal((2.0 * deviance(shape, x)).sqrt().copysign(x - shape) + 1.0 / (3.0 * shape.sqrt()));
        }
        // log(xᵃ e⁻ˣ / Γ(a + 1))
        let front = poisson_peak(shape) - deviance(shape, x);
        if x >= shape + 1.0 {
            let terms = |n: f64| [n * (shape - n), x + 2.0 * n + 1.0 - shape];
            return Self::from_above(front + log(shape) - log(continued_fraction(x + 1.0 - shape, terms)));
        }
        let mut term = 1.0;
        let mut sum = 1.0;
        for n in (1..MOST_TERMS).map(f64::from) {
            term *= x / (shape + n);
            sum += term;
            if term < f64::EPSILON * sum {
                break;
            }
        }
        Self::from_below(front + log(sum))
    }

    /// The tails of the beta distribution at `x`, where `rest` is 1 − x (Abramowitz and Stegun, 26.5.8).
    pub(crate) fn beta(a: f64, b: f64, x: f64, rest: f64) -> Self {
        if x * (b + 1.0) > rest * (a + 1.0) {
            return Self::lower_beta(b, a, rest, x).mirrored();
        }
        Self::lower_beta(a, b, x, rest)
    }

    fn lower_beta(a: f64, b: f64, x: f64, rest: f64) -> Self {
        if x <= 0.0 {
            return Self::BELOW_ALL;
        }
        let terms = |n: f64| {
            let m = (n / 2.0).floor();
            let numerator = if n == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
            [numerator * x / ((a + n - 1.0) * (a + n)), 1.0]
        };
        Self::from_below(binomial_term(a, b, x, rest) + log(b / (a + b)) - log(continued_fraction(1.0, terms)))
    }
}

/// b₀ + a₁ / (b₁ + a₂ / (b₂ + …)) by Lentz's method, where `terms(n)` gives aₙ and bₙ.
fn continued_fraction(first: f64, terms: impl Fn(f64) -> [f64; 2]) -> f64 {
    let nonzero = |value: f64| if value == 0.0 { 1e-300 } else { value };
    let mut value = first;
    let mut numerators = first;
    let mut denominators = 0.0;
    for n in (1..MOST_TERMS).map(f64::from) {
        let [a, b] = terms(n);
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

/// The plain probabilities below, at and above z in the standard normal distribution.
pub(crate) fn normal_sides(z: f64) -> [f64; 3] {
    let beyond = erfc(z.abs() * FRAC_1_SQRT_2) / 2.0;
    if z < 0.0 { [beyond, 0.0, 1.0 - beyond] } else { [1.0 - beyond, 0.0, beyond] }
}

/// Φ⁻¹.
pub(crate) fn normal_quantile(probability: f64) -> f64 {
    distrs::Normal::ppf(probability, 0.0, 1.0)
}

fn log_normal_density(z: f64) -> f64 {
    -(z * z + LOG_TWO_PI) / 2.0
}

/// log Φ(z) for z up to about 0.
fn lower_normal_tail(z: f64) -> f64 {
    if z > -35.0 {
        return log(erfc(-z * FRAC_1_SQRT_2) / 2.0);
    }
    let series = [9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(1.0, |sum, odd| 1.0 - odd * sum / (z * z));
    log_normal_density(z) + log(series / -z)
}

/// The z at which log Φ(z) is `target`, for probabilities up to ½. log Φ is concave, so Newton's method is safe.
fn lower_normal_quantile(target: f64) -> f64 {
    if target > -600.0 {
        return normal_quantile(exp(target));
    }
    let mut z = -(-2.0 * target).sqrt();
    // Further out, that first guess is exact to rounding.
    if z < -1e9 {
        return z;
    }
    for _ in 0..20 {
        let tail = lower_normal_tail(z);
        let slope = if z < -1e3 { -z } else { exp(log_normal_density(z) - tail) };
        let step = (target - tail) / slope;
        z += step;
        if step.abs() < 1e-14 * z.abs().max(1.0) {
            break;
        }
    }
    z
}
