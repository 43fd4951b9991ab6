//! Elementary functions that the compiler can put in vectors, for the densities of a [`Univariate`](crate::Univariate).
//!
//! A call to `f64::ln` or to libm keeps a loop scalar. These functions are inlined, and have neither branches nor
//! tables. They are within three units in the last place, and give the same bits on every processor.

use std::f64::consts::{FRAC_1_PI, LN_2, PI};

use hmm_vector::Pack;

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Adding this number rounds a float below 2⁵¹ to a whole number, which the lowest bits of the sum then hold.
pub(crate) const ROUNDER: f64 = 1.5 * (1u64 << FRACTION_BITS) as f64;

/// The Chebyshev fit to (2 artanh(s) − 2s) / s³ for |s| ≤ 0.2, in powers of s².
const LOG_SERIES: [f64; 8] = [
    0.666_666_666_666_666_6,
    0.400_000_000_000_079_4,
    0.285_714_285_672_759_36,
    0.222_222_230_483_515_9,
    0.181_817_376_263_029_38,
    0.153_888_678_056_137_18,
    0.132_097_082_420_594_62,
    0.136_090_302_628_584_99,
];

/// The Chebyshev fit to (sin(r) − r) / r³ for |r| ≤ π/2, in powers of r².
const SINE_SERIES: [f64; 8] = [
    -0.166_666_666_666_666_66,
    0.008_333_333_333_333_316,
    -0.000_198_412_698_412_548_8,
    2.755_731_921_913_79e-6,
    -2.505_210_761_377_135e-8,
    1.605_897_710_349_065_2e-10,
    -7.643_963_628_352_696e-13,
    2.731_361_662_655_845_8e-15,
];

/// The polynomial with these coefficients, from the lowest power. Estrin's scheme keeps its chains of operations short.
#[inline(always)]
pub(super) fn polynomial(c: [f64; 8], x: f64) -> f64 {
    let square = x * x;
    let low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square;
    let high = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square;
    low + high * (square * square)
}

/// eˣ. It is 0 below about e⁻⁷⁰⁸, and infinite above e⁷⁰⁹.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let power = hmm_vector::exp(Pack([x])).0[0];
    if x <= 709.0 { power } else { x * f64::INFINITY }
}

/// 1 − e⁻ˣ for x ≥ 0, which keeps the digits of a small x.
#[inline(always)]
pub(crate) fn one_less_exp(x: f64) -> f64 {
    /// 1 / k! for eight k from `first` on.
    const fn taylor(first: usize) -> [f64; 8] {
        let mut terms = [0.0; 8];
        let (mut k, mut factorial) = (1, 1.0);
        while k < first + 8 {
            factorial *= k as f64;
            if k >= first {
                terms[k - first] = 1.0 / factorial;
            }
            k += 1;
        }
        terms
    }
    let fourth = (x * x) * (x * x);
    let series = polynomial(const { taylor(1) }, -x) + polynomial(const { taylor(9) }, -x) * (fourth * fourth);
    if x < LN_2 { x * series } else { 1.0 - exp(-x) }
}

/// The logarithm of a quotient a / b, in pieces from which differences follow without cancellation.
struct LogQuotient {
    /// The log of the power of two that brings a near to b.
    coarse: f64,
    /// The difference d that is left between them.
    difference: f64,
    /// d − b log(1 + d / b).
    shortfall: f64,
}

impl LogQuotient {
    /// For a ≥ 0 and a normal b > 0. `difference` is a − b, which the caller may know to more digits than a and b hold.
    #[inline(always)]
    fn new(a: f64, b: f64, difference: f64) -> Self {
        const BIAS: u64 = 2048;
        const LIFT: u64 = 54;
        // The bits of a float are nearly its logarithm. A denormal gets a negative exponent, by wrapping round.
        let lifted = (a * (1u64 << LIFT) as f64).to_bits().wrapping_sub(LIFT << FRACTION_BITS);
        let bits = if a < f64::MIN_POSITIVE { lifted } else { a.to_bits() };
        let biased =
            bits.wrapping_sub(b.to_bits()).wrapping_add((2 * BIAS + 1) << (FRACTION_BITS - 1)) >> FRACTION_BITS;
        let near = f64::from_bits(bits.wrapping_sub(biased.wrapping_sub(BIAS) << FRACTION_BITS));
        let power = f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + BIAS as f64);
        let difference = if power == 0.0 { difference } else { near - b };
        // log(near / b) = 2 artanh(s).
        let s = difference / (near + b);
        let series = s * s * polynomial(LOG_SERIES, s * s);
        let coarse = if a == 0.0 { f64::NEG_INFINITY } else { power * LN_2 };
        Self { coarse, difference, shortfall: s * (difference - b * series) }
    }
}

/// log(x), given x and x − 1.
#[inline(always)]
fn log_near_one(x: f64, excess: f64) -> f64 {
    let pieces = LogQuotient::new(x, 1.0, excess);
    let log = pieces.coarse + (pieces.difference - pieces.shortfall);
    let log = if x < f64::INFINITY { log } else { x };
    if x < 0.0 { f64::NAN } else { log }
}

/// The natural logarithm.
#[inline(always)]
pub fn log(x: f64) -> f64 {
    log_near_one(x, x - 1.0)
}

/// Fills `logs` with those of the first `probabilities`. None is above 0, and that of a denormal number is −∞.
///
/// In one loop, each vector would wait for its division. So a tile's quotients come first, and then their series.
#[inline(always)]
pub(crate) fn logs_of_probabilities(probabilities: &[f64], logs: &mut [f64]) {
    const TILE: usize = 256;
    const BIAS: u64 = 2048;
    let mut quotients = [0.0; TILE];
    for (logs, probabilities) in logs.chunks_mut(TILE).zip(probabilities.chunks(TILE)) {
        for ((log, quotient), &probability) in logs.iter_mut().zip(&mut quotients).zip(probabilities) {
            let (bits, one) = (probability.to_bits(), 1.0_f64.to_bits());
            let biased = bits.wrapping_sub(one).wrapping_add((2 * BIAS + 1) << (FRACTION_BITS - 1)) >> FRACTION_BITS;
            let near = f64::from_bits(bits.wrapping_sub(biased.wrapping_sub(BIAS) << FRACTION_BITS));
            let power = f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + BIAS as f64);
            *log = if probability < f64::MIN_POSITIVE { f64::NEG_INFINITY } else { power * LN_2 };
            *quotient = (near - 1.0) / (near + 1.0);
        }
        for (log, &s) in logs.iter_mut().zip(&quotients) {
            let sum = *log + s * (2.0 + s * s * polynomial(LOG_SERIES, s * s));
            *log = if sum < 0.0 { sum } else { 0.0 };
        }
    }
}

/// log(1 + z), which keeps the digits of a small z.
#[inline(always)]
pub fn log1p(z: f64) -> f64 {
    log_near_one(1.0 + z, z)
}

/// b log(b / a) + a − b for a ≥ 0 and b > 0, where `difference` is a − b.
#[inline(always)]
pub(super) fn scaled_shortfall(a: f64, b: f64, difference: f64) -> f64 {
    let pieces = LogQuotient::new(a, b, difference);
    (difference - pieces.difference - b * pieces.coarse) + pieces.shortfall
}

/// z − log(1 + z), to some 30 units in the last place even where the two cancel. `ratio` is 1 + z, computed without
/// going through z.
#[inline(always)]
pub fn log_shortfall(z: f64, ratio: f64) -> f64 {
    scaled_shortfall(ratio, 1.0, z)
}

/// The sine of an angle in radians. Beyond four turns it is that of an angle within rounding of the given one.
#[inline(always)]
pub fn sin(angle: f64) -> f64 {
    /// What the float π lacks.
    const PI_TAIL: f64 = 1.224_646_799_147_353_2e-16;
    let rounded = angle * FRAC_1_PI + ROUNDER;
    let half_turns = rounded - ROUNDER;
    let rest = angle - half_turns * PI - half_turns * PI_TAIL;
    // Where floats are more than a turn apart, an angle means nothing, but its sine must stay within ±1.
    let rest = if rest.abs() > 1.6 { 0.0 } else { rest };
    let sine = rest + rest * (rest * rest) * polynomial(SINE_SERIES, rest * rest);
    f64::from_bits(sine.to_bits() ^ (rounded.to_bits() << 63))
}

/// 1 − cos(angle), without cancellation near zero.
#[inline(always)]
pub fn versine(angle: f64) -> f64 {
    let half = sin(angle / 2.0);
    2.0 * half * half
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_matches(ours: fn(f64) -> f64, libm: fn(f64) -> f64, arguments: impl Iterator<Item = f64>) {
        for x in arguments {
            let (got, wanted) = (ours(x), libm(x));
            let is_close = (got - wanted).abs() <= 3.0 * f64::EPSILON * wanted.abs() && wanted.is_finite();
            assert!(is_close || got == wanted || got.is_nan() && wanted.is_nan(), "at {x:e}: {got:e}, not {wanted:e}");
        }
    }

    fn evenly(from: f64, to: f64) -> impl Iterator<Item = f64> + Clone {
        (0..=30_011).map(move |step| from + (to - from) * f64::from(step) / 30_011.0)
    }

    #[test]
    fn each_function_is_libms_within_rounding() {
        let edges = [0.0, 1.0, -1.0, -2.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let positive = || evenly(-744.0, 709.0).map(libm::exp).chain(evenly(0.3, 3.0)).chain(edges);
        assert_matches(log, libm::log, positive());
        let log_of_probability = |probability| {
            let mut log = [0.0];
            logs_of_probabilities(&[probability], &mut log);
            log[0]
        };
        let probabilities = evenly(-708.0, 0.0).map(libm::exp).chain(evenly(0.0, 1.0));
        assert_matches(log_of_probability, libm::log, probabilities);
        assert_matches(log1p, libm::log1p, positive().chain(evenly(-1.0, 0.0)));
        assert_matches(exp, libm::exp, evenly(-707.0, 709.0).chain(edges));
        let distances = evenly(-700.0, 700.0).map(libm::exp).chain(evenly(0.0, 3.0));
        assert_matches(one_less_exp, |x| -libm::expm1(-x), distances);
        assert_matches(sin, libm::sin, evenly(-25.0, 25.0).chain([PI, 2.0 * PI, 1e-300]));
        assert!(evenly(0.0, 300.0).all(|power| sin(libm::pow(10.0, power)).abs() <= 1.0));
    }
}
