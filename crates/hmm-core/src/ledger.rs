//! The books of a recursion: what has been scaled out of each row, and the guard against lost states.
//!
//! Scaling alone is silently wrong when a state's share underflows and matters later. So at every
//! rescale, one of two things must hold for the steps since the last:
//!
//! 1. *Nothing underflowed.* The smallest non-zero entry then, times the smallest non-zero weight and
//!    transition for each step, is still a normal number. Every zero is therefore structural.
//! 2. *What underflowed cannot matter.* Every entry now is far above the denormal range. An underflow
//!    is an absolute error at the bottom of that range, and steps never enlarge absolute errors,
//!    because no weight and no row sum exceeds 1.
//!
//! Either way the row is accurate in every entry. Rows between two rescales are only accurate
//! absolutely, so what is divided by (Σαβ, or the sum at the end) must be far above the denormal
//! range too. If a test fails the lane is marked as lost, and nothing computed from it is used.

use std::f64::consts::{LN_2, LOG2_E};

use crate::{Domain, Sum, Table, Transitions};

/// The range of a float, as the guard sees it: two exponents of 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// A product this large has not underflowed.
    pub exact: i32,
    /// A value this large dwarfs all the underflows that can have gone into it.
    pub trusted: i32,
}

impl Limits {
    /// For `f64`, whose normal range ends at 2⁻¹⁰²².
    pub const DOUBLE: Limits = Limits { exact: -1000, trusted: -900 };
    /// For `f32`, whose normal range ends at 2⁻¹²⁶.
    pub const SINGLE: Limits = Limits { exact: -120, trusted: -90 };
}

/// The spread of one lane of a row.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// The largest entry.
    pub largest: f64,
    /// The smallest entry.
    pub smallest: f64,
    /// The smallest entry that is not zero, or any number of at least 1 if there is none.
    pub smallest_nonzero: f64,
}

impl Extent {
    /// The spread of `values`.
    #[inline]
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut extent = Extent { largest: 0.0, smallest: f64::MAX, smallest_nonzero: f64::MAX };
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

#[derive(Clone, Copy, Debug, Default)]
struct Lane {
    logs: Sum,
    exponent: i64,
    /// The exponent of the smallest non-zero entry at the last rescale.
    smallest: i32,
    /// The most bits that a non-zero entry can lose in a step.
    decay: i32,
    exact: bool,
    given_up: bool,
    lost_at: Option<usize>,
}

/// What has been taken out of each lane of a row, and whether the lane can still be trusted.
#[derive(Clone, Debug)]
pub struct Ledger {
    lanes: Vec<Lane>,
    overlaps: Vec<f64>,
    limits: Limits,
    trusted: f64,
    transition_bits: i32,
    all_edges: bool,
    /// The most bits that any lane should be expected to lose in a step.
    decay: i32,
    /// The `decay` that `interval` was worked out for.
    scheduled_decay: i32,
    longest_interval: usize,
    pub(crate) interval: usize,
    /// Steps since the last rescale.
    pub(crate) since: usize,
    /// The step at which a rescale is being done.
    pub(crate) step: usize,
}

impl Ledger {
    /// Empty books for `lanes` chains.
    pub fn new(transitions: &Transitions, domain: Domain, lanes: usize, longest_interval: usize) -> Self {
        let limits = if let Domain::Linear(limits) = domain { limits } else { Limits::DOUBLE };
        Self {
            lanes: vec![Lane::default(); lanes],
            overlaps: vec![0.0; lanes],
            limits,
            trusted: libm::ldexp(1.0, limits.trusted).max(f64::MIN_POSITIVE),
            transition_bits: bits_below_one(transitions.smallest()),
            all_edges: transitions.is_full(),
            decay: 0,
            scheduled_decay: -1,
            longest_interval,
            interval: 1,
            since: 0,
            step: 0,
        }
    }

    /// Records that a lane was divided by `exp(log)`.
    #[inline(always)]
    pub fn credit(&mut self, lane: usize, log: f64) {
        self.lanes[lane].logs += log;
    }

    /// Tells the guard that a lane's weights come from `table`.
    #[inline]
    pub(crate) fn expect_table(&mut self, lane: usize, table: &Table) {
        self.expect(lane, bits_below_one(table.smallest()), bits_below_one(table.smallest_peak()));
    }

    /// Tells the guard that a lane's weights peak at 1 in every step, and that the lowest finite one
    /// of their logs is `lowest`.
    #[inline]
    pub fn expect_logs(&mut self, lane: usize, lowest: f64) {
        self.expect(lane, (-lowest * LOG2_E).min(4096.0) as i32 + 1, 0);
    }

    #[inline]
    fn expect(&mut self, lane: usize, weight_bits: i32, peak_bits: i32) {
        self.lanes[lane].decay = self.transition_bits + weight_bits;
        // With every edge present the second test will do, and only the row's total matters.
        self.decay = self.decay.max(self.transition_bits + if self.all_edges { peak_bits } else { weight_bits });
    }

    /// Runs the guard on a lane, and returns the power of two to multiply it by.
    #[inline(always)]
    pub fn rescale(&mut self, lane: usize, extent: Extent) -> f64 {
        let lane = &mut self.lanes[lane];
        lane.exact = lane.smallest - self.since as i32 * lane.decay >= self.limits.exact;
        if !lane.exact && extent.smallest < self.trusted {
            lane.lost_at.get_or_insert(self.step);
        }
        let lowest = self.limits.exact.max(f64::MIN_EXP);
        let shift = if extent.largest > 0.0 { exponent(extent.largest).max(lowest) } else { 0 };
        lane.exponent += i64::from(shift);
        lane.smallest = exponent(extent.smallest_nonzero) - shift;
        f64::from_bits(((1023 - shift) as u64) << 52)
    }

    /// Marks a lane as lost, for a kernel that meets a number that it cannot hold.
    pub fn give_up(&mut self, lane: usize) {
        self.lanes[lane].given_up = true;
    }

    /// The smallest Σαβ met so far in each lane.
    #[inline(always)]
    pub fn overlaps(&mut self) -> &mut [f64] {
        &mut self.overlaps
    }

    /// Records one Σαβ.
    #[inline(always)]
    pub fn lower_overlap(&mut self, lane: usize, overlap: f64) {
        self.overlaps[lane] = self.overlaps[lane].min(overlap);
    }

    /// The smallest number that it is safe to divide by. A lane whose overlap is less is lost.
    #[inline(always)]
    pub fn trusted(&self) -> f64 {
        self.trusted
    }

    /// The log of everything taken out of a lane.
    #[inline]
    pub fn scale(&self, lane: usize) -> Sum {
        let mut scale = self.lanes[lane].logs;
        scale += self.lanes[lane].exponent as f64 * LN_2;
        scale
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        for lane in &mut self.lanes {
            (lane.logs, lane.exponent, lane.decay, lane.given_up) = (Sum::default(), 0, 0, false);
        }
    }

    /// Starts a lane from a row whose smallest non-zero entry is `smallest`.
    #[inline]
    pub(crate) fn open(&mut self, lane: usize, smallest: f64) {
        // The steps since the last rescale were taken before this lane joined in.
        self.lanes[lane].smallest = exponent(smallest) + self.since as i32 * self.lanes[lane].decay;
        self.lanes[lane].lost_at = None;
        self.overlaps[lane] = f64::INFINITY;
    }

    /// Sets how often to rescale, from the weights announced since the last call.
    #[inline]
    pub(crate) fn schedule(&mut self) {
        // α and β may each sink this far, and their product is still trusted.
        let budget = -self.limits.trusted / 9 * 4;
        if self.decay != self.scheduled_decay {
            self.interval = ((budget / self.decay.max(1)) as usize).clamp(1, self.longest_interval);
            self.scheduled_decay = self.decay;
        }
    }

    #[inline]
    pub(crate) fn forget_weights(&mut self) {
        self.decay = 0;
    }

    /// Whether the last rescale found that nothing can have underflowed.
    #[inline]
    pub(crate) fn is_exact(&self, lane: usize) -> bool {
        self.lanes[lane].exact
    }

    #[inline]
    pub(crate) fn lost_at(&self, lane: usize) -> Option<usize> {
        self.lanes[lane].lost_at.or(self.lanes[lane].given_up.then_some(0))
    }
}

/// ⌊log₂ value⌋, and −1023 for zero and denormals.
#[inline(always)]
fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

#[inline]
fn bits_below_one(value: f64) -> i32 {
    (-exponent(value)).max(0)
}
