//! The extremes of a long row of one chain, with its states in the lanes of vectors `I`.

use hmm_core::Extent;
use hmm_vector::{Pack, Vector};

use crate::kernel::Simd;

/// Shorter rows gain nothing.
pub(crate) const WIDE_ROW: usize = 64;

/// The extent of a row of at least [`WIDE_ROW`] cells. `zero` is the least value that a cell can have, and `one` stands
/// in for the smallest if none is smaller.
#[inline(always)]
pub(crate) fn extent<I: Vector, V: Vector, const U: usize>(row: &[Pack<V, U>], zero: f64, one: f64) -> Extent {
    let (zeros, ones) = (Pack::<I, 2>::constant(zero), Pack::constant(one));
    let (mut largest, mut smallest, mut smallest_nonzero) = (zeros, ones, ones);
    let width = 2 * I::WIDTH;
    for number in 0..row.len().div_ceil(width) {
        // The last vectors are moved back to fit.
        let cells = &row[(number * width).min(row.len() - width)..][..width];
        let cells = Pack([I::from_fn(|lane| cells[lane].lane(0)), I::from_fn(|lane| cells[I::WIDTH + lane].lane(0))]);
        largest = largest.max(cells);
        smallest = smallest.min(cells);
        smallest_nonzero = smallest_nonzero.min(cells.if_greater(zeros, cells, ones));
    }
    // Left to see that single lanes are read, the compiler would run the loop above on single lanes too.
    let all = [largest, smallest, smallest_nonzero];
    let [largest, smallest, smallest_nonzero] = std::hint::black_box(&all);
    let higher = |a: f64, b: f64| if a > b { a } else { b };
    let lower = |a: f64, b: f64| if a < b { a } else { b };
    let mut extent = Extent { largest: zero, smallest: one, smallest_nonzero: one };
    for lane in 0..width {
        extent.largest = higher(extent.largest, largest.lane(lane));
        extent.smallest = lower(extent.smallest, smallest.lane(lane));
        extent.smallest_nonzero = lower(extent.smallest_nonzero, smallest_nonzero.lane(lane));
    }
    extent
}

/// [`into_weights`](crate::transpose::into_weights) for such rows.
#[inline(always)]
pub(crate) fn into_weights<I: Vector, V: Vector, const U: usize, const MAX: bool>(
    kernel: &Simd<V, U, MAX, I>,
    width: usize,
    rows: &mut [Pack<V, U>],
    shifts: &mut [f64],
    lowest: &mut f64,
) {
    let round = |logs: Pack<V, U>| if MAX { kernel.on_grid(logs) } else { logs };
    *lowest = 0.0;
    for (step, row) in rows.chunks_exact_mut(width).enumerate() {
        let Extent { largest, smallest_nonzero, .. } = extent::<I, V, U>(row, f64::NEG_INFINITY, f64::INFINITY);
        let mut top = Pack::constant(0.0);
        if let Some(shift) = shifts.get_mut(step) {
            top = round(Pack::constant(if largest > f64::NEG_INFINITY { largest } else { 0.0 }));
            *shift = top.lane(0);
        }
        *lowest = lowest.min(round(round(Pack::constant(smallest_nonzero)) - top).lane(0));
        for cell in row {
            let log = round(round(*cell) - top);
            *cell = if MAX { log } else { hmm_vector::exp(log) };
        }
    }
}
