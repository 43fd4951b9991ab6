//! Numbers from 0 up, for work in which nothing is subtracted: a float, a vector of floats, or a log.

use std::ops::{Add, Mul};

use hmm_vector::Vector;

use super::logs::log_add;
use super::math;

pub(crate) trait Positive: Copy + Add<Output = Self> + Mul<Output = Self> {
    fn of(value: f64) -> Self;

    /// `self / divisor`, or 0 if the divisor is.
    fn over(self, divisor: Self) -> Self;

    /// Adds `factor` × `row` × `matrix` to `sums`. The matrix is square and row-major.
    fn add_product(factor: Self, row: &[Self], matrix: &[Self], sums: &mut [Self]);
}

impl<V: Vector<Scalar = f64>> Positive for V {
    #[inline(always)]
    fn of(value: f64) -> Self {
        V::constant(value)
    }

    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        divisor.if_greater(V::constant(0.0), self / divisor, V::constant(0.0))
    }

    #[inline(always)]
    fn add_product(factor: Self, row: &[Self], matrix: &[Self], sums: &mut [Self]) {
        for (&entry, line) in row.iter().zip(matrix.chunks_exact(row.len())) {
            if V::WIDTH == 1 && entry.lane(0) == 0.0 {
                continue;
            }
            let entry = entry * factor;
            for (sum, &other) in sums.iter_mut().zip(line) {
                *sum = *sum + entry * other;
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Log(pub f64);

impl Add for Log {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(log_add(self.0, other.0))
    }
}

impl Mul for Log {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the log of a product is a sum")]
    fn mul(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Positive for Log {
    fn of(value: f64) -> Self {
        Self(libm::log(value))
    }

    fn over(self, divisor: Self) -> Self {
        if divisor.0 == f64::NEG_INFINITY { divisor } else { Self(self.0 - divisor.0) }
    }

    /// Finds the largest term of each sum first. A term then costs one exponential, in vectors, and no logarithm.
    fn add_product(factor: Self, row: &[Self], matrix: &[Self], sums: &mut [Self]) {
        let lines = || row.iter().zip(matrix.chunks_exact(row.len())).filter(|(entry, _)| entry.0 > f64::NEG_INFINITY);
        let (mut peaks, mut shares) = (vec![f64::MIN; sums.len()], vec![0.0; sums.len()]);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for (entry, line) in lines() {
                    for (peak, other) in peaks.iter_mut().zip(line) {
                        *peak = if entry.0 + other.0 > *peak { entry.0 + other.0 } else { *peak };
                    }
                }
                for (entry, line) in lines() {
                    for ((share, peak), other) in shares.iter_mut().zip(&peaks).zip(line) {
                        *share += math::exp(entry.0 + other.0 - peak);
                    }
                }
            },
        );
        for ((sum, peak), share) in sums.iter_mut().zip(peaks).zip(shares).filter(|(_, share)| *share > 0.0) {
            let product = factor * Self(peak + libm::log(share));
            *sum = if sum.0 == f64::NEG_INFINITY { product } else { *sum + product };
        }
    }
}
