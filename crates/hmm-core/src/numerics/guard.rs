//! The guard, which notices when a kernel's numbers can no longer hold a row.
//!
//! Scaling alone is silently wrong when a state's share underflows and matters later. So at every rescale, one of
//! two things must hold for the steps since the last:
//!
//! 1. *Nothing underflowed.* The smallest non-zero entry then, times the smallest non-zero emission and transition
//!    for each step, is still a normal number. Every zero is therefore structural.
//! 2. *What underflowed cannot matter.* Every entry now is far above the denormal range. An underflow is an
//!    absolute error at the bottom of that range, and steps never enlarge absolute errors, because no emission
//!    weight and no row sum exceeds 1.
//!
//! Either way the row is accurate in every entry. Rows between two rescales are only accurate absolutely, so what
//! is divided by (Σαβ, or the sum at the end) must be far above the denormal range too. If a test fails, the lane
//! is *lost*, and nothing computed from it is used.
//!
//! A kernel in log space may raise an emission that is too deep for it. That keeps every zero, and is an absolute error
//! at that depth. So the second test serves there too, for the entries that are not zero.

use std::f64::consts::LOG2_E;

/// What the numbers in a kernel's rows are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Domain {
    /// Probabilities times a scale, guarded against leaving these limits.
    Linear(Limits),
    /// Logarithms of sums over paths.
    Log,
    /// Logarithms of best paths, whose terms were rounded by [`on_grid`](crate::on_grid).
    MaxPlus,
}

/// The range and the precision of a float, as the guard sees them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// A product of at least 2 to this power has not underflowed.
    pub exact: i32,
    /// A value of at least 2 to this power dwarfs all the underflows that can have gone into it.
    pub trusted: i32,
    /// Two rows count as the same if their ratios differ by no more than this.
    pub tolerance: f64,
}

impl Limits {
    /// For `f64`, whose normal range ends at 2⁻¹⁰²².
    pub const DOUBLE: Limits = Limits { exact: -1000, trusted: -900, tolerance: 1e-13 };
    /// For `f32`, whose normal range ends at 2⁻¹²⁶.
    pub const SINGLE: Limits = Limits { exact: -120, trusted: -90, tolerance: 2e-5 };

    /// The smallest number that it is safe to divide by.
    #[inline(always)]
    pub const fn smallest_divisor(self) -> f64 {
        if self.trusted < f64::MIN_EXP { f64::MIN_POSITIVE } else { power_of_two(self.trusted) }
    }

    /// Whether a row passes the second test as it is, and has fallen too little for a rescale to gain anything.
    #[inline]
    pub(crate) fn need_no_rescale(self, row: &[f64]) -> bool {
        let Extent { largest, smallest, .. } = Extent::of(row.iter().copied());
        smallest >= self.smallest_divisor() && largest >= power_of_two(self.trusted / 40)
    }
}

impl Domain {
    /// The limits of linear numbers. Logs count as `f64`.
    #[inline(always)]
    pub const fn limits(self) -> Limits {
        if let Domain::Linear(limits) = self { limits } else { Limits::DOUBLE }
    }

    /// Whether the numbers are probabilities, and not their logs.
    #[inline(always)]
    pub const fn is_linear(self) -> bool {
        matches!(self, Domain::Linear(_))
    }

    /// The number that stands for probability 0.
    #[inline(always)]
    pub const fn zero(self) -> f64 {
        if self.is_linear() { 0.0 } else { f64::NEG_INFINITY }
    }
}

/// The spread of one lane of a row.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The largest entry.
    pub largest: f64,
    /// The smallest entry.
    pub smallest: f64,
    /// The smallest entry above zero, or any number of at least 1 if there is none.
    pub smallest_nonzero: f64,
}

impl Extent {
    /// The spread of `values`.
    #[inline(always)]
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut extent = Extent { largest: f64::NEG_INFINITY, smallest: f64::MAX, smallest_nonzero: f64::MAX };
        for value in values {
            // Unlike `f64::max`, a comparison spends nothing on NaN.
            let nonzero = if value > 0.0 { value } else { f64::MAX };
            extent.largest = if value > extent.largest { value } else { extent.largest };
            extent.smallest = if value < extent.smallest { value } else { extent.smallest };
            extent.smallest_nonzero = if nonzero < extent.smallest_nonzero { nonzero } else { extent.smallest_nonzero };
        }
        extent
    }
}

/// How low the factors of one block's steps go. Each log leaves out factors of zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    /// The lowest emission weight.
    pub emission: f64,
    /// The lowest of the steps' largest emission weights.
    pub peak: f64,
    /// The lowest transition.
    pub transition: f64,
    /// Whether it is known that no emission weight is zero.
    pub always_emits: bool,
}

impl Bounds {
    /// The bounds of no steps at all.
    pub const NONE: Self = Self { emission: 0.0, peak: 0.0, transition: 0.0, always_emits: true };

    /// The bounds that hold for the steps of both.
    #[inline]
    pub fn lowest(self, other: Self) -> Self {
        let lower = |a: f64, b: f64| if a < b { a } else { b };
        Self {
            emission: lower(self.emission, other.emission),
            peak: lower(self.peak, other.peak),
            transition: lower(self.transition, other.transition),
            always_emits: self.always_emits && other.always_emits,
        }
    }
}

/// The guard of one lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Guard {
    /// The exponent of the smallest non-zero entry at the last rescale.
    smallest: i32,
    /// The most bits that a non-zero entry can lose in a step.
    decay: i32,
    /// Whether the last rescale found that nothing can have underflowed.
    pub is_exact: bool,
    /// The step of the block at which a test first failed.
    pub lost_at: Option<usize>,
}

impl Guard {
    /// A guard for a row whose smallest non-zero entry is `smallest`. The lanes beside it have already taken
    /// `steps_taken` of the steps that the next check covers.
    #[inline]
    pub fn new(smallest: f64, bounds: Bounds, steps_taken: usize) -> Self {
        let decay = bits(bounds.emission + bounds.transition);
        Self { smallest: exponent(smallest) + steps_taken as i32 * decay, decay, is_exact: true, lost_at: None }
    }

    /// Runs both tests at `step`, which is `since` steps after the last check. Returns the power of two that the
    /// row is to be divided by.
    #[inline(always)]
    pub fn check(&mut self, limits: Limits, extent: Extent, step: usize, since: usize) -> i32 {
        self.is_exact = self.smallest - since as i32 * self.decay >= limits.exact;
        if !self.is_exact && extent.smallest < limits.smallest_divisor() {
            self.lost_at.get_or_insert(step);
        }
        let lowest_shift = limits.exact.max(f64::MIN_EXP);
        let shift = if extent.largest > 0.0 { exponent(extent.largest).max(lowest_shift) } else { 0 };
        self.smallest = exponent(extent.smallest_nonzero) - shift;
        shift
    }
}

/// An upper bound on the bits that a factor with this log takes off a number.
#[inline]
pub(super) fn bits(log: f64) -> i32 {
    (-log * LOG2_E).min(8192.0) as i32 + 1
}

#[inline(always)]
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// ⌊log₂ value⌋, and −1023 for zero and denormals.
#[inline(always)]
fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}
