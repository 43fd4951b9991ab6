//! Viterbi's arithmetic, which every backend must reproduce bit for bit.
//!
//! Log terms are rounded to multiples of 2⁻⁴⁰, so that sums below 2¹³ are exact. Paths with the same terms in
//! another order then tie exactly, and chunks meet exactly at their seams. Rows are re-centred at every step,
//! or less often where that gives the same bits. Ties go to the lowest final state, then the lowest predecessor.

use super::long_log::LongLog;

/// Sums on the grid are exact while they are smaller than this.
pub(crate) const EXACT_RANGE: f64 = 8192.0;

/// Subtracting this and adding it back rounds to the grid.
pub const GRID_ROUNDER: f64 = 6144.0;

/// Rounds a log term to Viterbi's grid.
#[inline(always)]
pub fn on_grid(log: f64) -> f64 {
    (log - GRID_ROUNDER) + GRID_ROUNDER
}

/// The first of the states with the largest score. That is state 0, with −∞, if none is possible.
#[inline(always)]
pub(crate) fn best(candidates: impl Iterator<Item = (u32, LongLog)>) -> (u32, LongLog) {
    candidates.fold((0, LongLog::impossible()), |best, next| if next.1 > best.1 { next } else { best })
}

/// The largest log, or 0 if all are −∞, so that it can always be subtracted.
#[inline(always)]
pub(crate) fn centre(logs: impl Iterator<Item = f64>) -> f64 {
    let top = logs.fold(f64::NEG_INFINITY, |top, log| if log > top { log } else { top });
    if top == f64::NEG_INFINITY { 0.0 } else { top }
}
