//! Logs in two parts.
//!
//! Re-centring keeps the leading state's log near 0, but the others can be as low as −10¹⁷ after an
//! outlier. If the leader then dies, their differences decide the posterior, and one float has
//! rounded those away. So each log carries its rounding error along.

use hmm_core::Float;

/// `head + tail`, where `head` is the sum rounded. log 0 has a tail of 0.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Long<F> {
    pub head: F,
    pub tail: F,
}

impl<F: Float> Long<F> {
    #[inline(always)]
    pub fn of(head: F) -> Self {
        Self { head, tail: F::of(0.0) }
    }

    #[inline(always)]
    pub fn zero_probability() -> Self {
        Self::of(F::of(f64::NEG_INFINITY))
    }

    #[inline(always)]
    pub fn is_possible(self) -> bool {
        self.head > F::of(f64::NEG_INFINITY)
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let rounded = self.head + other.head;
        if !Self::of(rounded).is_possible() {
            return Self::zero_probability();
        }
        let absorbed = rounded - self.head;
        let (error, tails) = ((self.head - (rounded - absorbed)) + (other.head - absorbed), self.tail + other.tail);
        // The usual case, on which every step waits.
        if tails == F::of(0.0) {
            return Self { head: rounded, tail: error };
        }
        let error = error + tails;
        let head = rounded + error;
        Self { head, tail: error - (head - rounded) }
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Self { head: F::of(0.0) - self.head, tail: F::of(0.0) - self.tail }
    }

    /// `exp(self − top)`, for a possible `top`.
    #[inline(always)]
    pub fn relative_to(self, top: Self) -> F {
        exp((self.head - top.head) + (self.tail - top.tail))
    }

    /// The largest, or log 1 if none is possible, so that it can always be subtracted.
    #[inline(always)]
    pub fn top(logs: impl Iterator<Item = Self>) -> Self {
        let top = logs.fold(Self::zero_probability(), |top, log| if log > top { log } else { top });
        if top.is_possible() { top } else { Self::of(F::of(0.0)) }
    }

    /// log Σ exp.
    pub fn sum_exp(logs: impl Iterator<Item = Self> + Clone) -> Self {
        let top = Self::top(logs.clone());
        let sum = logs.fold(F::of(0.0), |sum, log| sum + log.relative_to(top));
        if sum == F::of(1.0) { top } else { top.plus(Self::of(sum.ln())) }
    }
}

/// eˣ, skipping the call for the leading state and for hopeless ones.
#[inline(always)]
pub(crate) fn exp<F: Float>(log: F) -> F {
    if log == F::of(0.0) {
        F::of(1.0)
    } else if log > F::of(-4.0) {
        // Base 2 is quicker, and this near to 0 the change of base costs no more than rounding the log did.
        (log * F::of(std::f64::consts::LOG2_E)).exp2()
    } else if log < F::of(f64::from(F::LIMITS.exact) * std::f64::consts::LN_2) {
        F::of(0.0)
    } else {
        log.exp()
    }
}
