//! Logs in two parts.
//!
//! After an outlier, some states can be 10¹⁷ behind the leading one. If the leader then dies, their differences
//! decide the result, and one float would have rounded those away. So each log carries its rounding error along.

use std::f64::consts::{LN_2, LOG2_E};

use super::float::Float;
use super::sum::Sum;

/// The logarithm `head + tail`, where `head` is that sum rounded. log 0 has a tail of 0.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongLog<F = f64> {
    /// The log, rounded.
    pub head: F,
    /// What rounding dropped.
    pub tail: F,
}

impl LongLog {
    /// Below this, a log that leaves a kernel keeps its tail.
    pub const DEEP: f64 = -600.0;

    /// Whether one of `logs` is finite and below [`LongLog::DEEP`].
    #[inline]
    pub fn is_any_deep(logs: &[f64]) -> bool {
        logs.iter().any(|log| log.is_finite() && *log < Self::DEEP)
    }
}

impl<F: Float> LongLog<F> {
    /// A log that one float holds.
    #[inline(always)]
    pub fn of(head: F) -> Self {
        Self { head, tail: F::of(0.0) }
    }

    /// log 0.
    #[inline(always)]
    pub fn impossible() -> Self {
        Self::of(F::of(f64::NEG_INFINITY))
    }

    /// Whether this is more than log 0.
    #[inline(always)]
    pub fn is_possible(self) -> bool {
        self.head > F::of(f64::NEG_INFINITY)
    }

    /// The sum of two logs, which is the log of a product.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let rounded = self.head + other.head;
        if !Self::of(rounded).is_possible() {
            return Self::impossible();
        }
        // Knuth's two-sum finds the rounding error exactly.
        let absorbed = rounded - self.head;
        let error = (self.head - (rounded - absorbed)) + (other.head - absorbed);
        let tails = self.tail + other.tail;
        // The usual case, on which every step waits.
        if tails == F::of(0.0) {
            return Self { head: rounded, tail: error };
        }
        let tail = error + tails;
        let head = rounded + tail;
        Self { head, tail: tail - (head - rounded) }
    }

    /// The log of the reciprocal, of a possible log.
    #[inline(always)]
    pub fn negated(self) -> Self {
        Self { head: F::of(0.0) - self.head, tail: F::of(0.0) - self.tail }
    }

    /// `self − other`, for a possible `other`.
    #[inline(always)]
    pub fn minus(self, other: Self) -> F {
        (self.head - other.head) + (self.tail - other.tail)
    }

    /// `exp(self − top)`, for a possible `top`.
    #[inline(always)]
    pub fn relative_to(self, top: Self) -> F {
        let log = self.minus(top);
        if log == F::of(0.0) {
            F::of(1.0)
        } else if log > F::of(-4.0) {
            // Base 2 is quicker, and this near to 0 the change of base costs no more than rounding the log did.
            (log * F::of(LOG2_E)).exp2()
        } else if log < F::of(f64::from(F::LIMITS.exact) * LN_2) {
            F::of(0.0)
        } else {
            log.exp()
        }
    }

    /// The largest, or log 1 if none is possible, so that it can always be subtracted.
    #[inline(always)]
    pub fn top(logs: impl Iterator<Item = Self>) -> Self {
        let top = logs.fold(Self::impossible(), |top, log| if log > top { log } else { top });
        if top.is_possible() { top } else { Self::of(F::of(0.0)) }
    }

    /// log Σ exp.
    pub fn sum_exp(logs: impl Iterator<Item = Self> + Clone) -> Self {
        let top = Self::top(logs.clone());
        let sum = logs.fold(F::of(0.0), |sum, log| sum + log.relative_to(top));
        if sum == F::of(1.0) { top } else { top.plus(Self::of(sum.ln())) }
    }
}

impl std::ops::AddAssign<LongLog> for Sum {
    #[inline]
    fn add_assign(&mut self, log: LongLog) {
        *self += log.head;
        *self += log.tail;
    }
}
