//! Turning logs into cells with exponents; see [`Kernel::load`](hmm_core::Kernel::load).

use hmm_core::{Likelihoods, LongLog};
use hmm_vector::{Pack, Vector};

use super::cell::Cell;
use crate::one_chain::{TILE_STEPS, column, find_tops};
use crate::transpose;

/// Down to here, an exponent is below 2³¹, and a log is split without error.
pub(super) const DEEPEST_LOG: f64 = -1e9;

/// A vector of the `values` from the `first` on, with 0 past their end.
#[inline(always)]
pub(super) fn padded<V: Vector>(values: &[f64], first: usize) -> Pack<V, 1> {
    Pack([match values.get(first..first + V::WIDTH) {
        Some(whole) => V::load(whole),
        None => V::from_fn(|lane| values.get(first + lane).copied().unwrap_or(0.0)),
    }])
}

/// `exp(log − top)`. Unless that difference is −∞, it lowers `lowest`, and is itself raised to [`DEEPEST_LOG`].
#[inline(always)]
fn weight<V: Vector<Scalar = f64>, const U: usize>(
    log: Pack<V, U>,
    top: Pack<V, U>,
    lowest: &mut Pack<V, U>,
) -> Cell<V, U> {
    let (impossible, zero) = (Pack::constant(f64::NEG_INFINITY), Pack::constant(0.0));
    let difference = log - top;
    let finite = difference.if_greater(impossible, difference, zero);
    *lowest = lowest.min(finite);
    // Knuth's two-sum finds what the subtraction dropped. Only a deep log keeps that, as in the other kernels, so that
    // rows from two kernels agree at a seam.
    let log = log.max(Pack::constant(-Likelihoods::MAX_LOG));
    let absorbed = finite - log;
    let dropped = (log - (finite - absorbed)) - (top + absorbed);
    let deepest = Pack::constant(DEEPEST_LOG);
    let residue = finite.if_greater(Pack::constant(LongLog::DEEP), zero, finite.if_greater(deepest, dropped, zero));
    Cell::from_logs(deepest.if_greater(finite, deepest, difference), residue)
}

/// Loads a sequence into each lane.
#[inline(always)]
pub(super) fn load_lanes<V: Vector<Scalar = f64>, const U: usize>(
    lanes: &[Likelihoods<'_>],
    width: usize,
    rows: &mut [Cell<V, U>],
    shifts: &mut [f64],
    lowest: &mut [f64],
) {
    let mut low = Pack::constant(0.0);
    for (first, tile) in (0..).step_by(TILE_STEPS).zip(rows.chunks_mut(TILE_STEPS * width)) {
        // The logs wait in the place of the mantissas.
        transpose::gather_logs(
            lanes,
            first,
            width,
            tile,
            #[inline(always)]
            |cell| &mut cell.mantissa,
        );
        for (step, row) in (first..).zip(tile.chunks_exact_mut(width)) {
            let mut top = Pack::<V, U>::constant(0.0);
            if !shifts.is_empty() {
                top = row[0].mantissa;
                for cell in &row[1..] {
                    top = top.max(cell.mantissa);
                }
                top = top.if_greater(Pack::constant(f64::NEG_INFINITY), top, Pack::constant(0.0));
                for place in 0..U {
                    top.0[place].store(&mut shifts[(step * U + place) * V::WIDTH..]);
                }
            }
            for cell in row {
                *cell = weight(cell.mantissa, top, &mut low);
            }
        }
    }
    for (lane, lowest) in lowest.iter_mut().enumerate() {
        *lowest = low.lane(lane);
    }
}

/// Loads one sequence, with consecutive steps in the lanes of vectors `I`. Returns the lowest finite log of a weight.
#[inline(always)]
pub(super) fn load_one_chain<I: Vector<Scalar = f64>, V: Vector<Scalar = f64>, const U: usize>(
    given: Likelihoods<'_>,
    width: usize,
    rows: &mut [Cell<V, U>],
    shifts: &mut [f64],
) -> f64 {
    let (mut copy, mut tops) = ([0.0; TILE_STEPS], [0.0; TILE_STEPS]);
    let mut low = Pack::<I, 1>::constant(0.0);
    for (first, rows) in (0..).step_by(TILE_STEPS).zip(rows.chunks_mut(TILE_STEPS * width)) {
        let steps = first..first + rows.len() / width;
        let tops = &mut tops[..steps.len()];
        if !shifts.is_empty() {
            find_tops(given, width, steps.clone(), tops, &mut copy);
            shifts[steps.clone()].copy_from_slice(tops);
        }
        for state in 0..width {
            let logs = column(given, state, steps.clone(), &mut copy);
            for step in (0..logs.len()).step_by(I::WIDTH) {
                let weights = weight(padded(logs, step), padded(tops, step), &mut low);
                for lane in 0..I::WIDTH {
                    if let Some(cell) = rows.get_mut((step + lane) * width + state) {
                        *cell = weights.lane(lane).into();
                    }
                }
            }
        }
    }
    low.0[0].lanes().iter().copied().fold(0.0, f64::min)
}
