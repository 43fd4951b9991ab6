//! Turning logs into cells with exponents; see [`Kernel::load`](hmm_core::Kernel::load).

use hmm_core::{Likelihoods, LongLog};
use hmm_vector::{Pack, Vector};

use super::cell::Cell;
use crate::transpose;

/// Lanes are transposed this many steps at a time, which stay in the cache.
const TILE_STEPS: usize = 32;

/// A vector of the `values` from the `first` on, with 0 past their end.
#[inline(always)]
pub(super) fn padded<V: Vector>(values: &[f64], first: usize) -> Pack<V, 1> {
    Pack([match values.get(first..first + V::WIDTH) {
        Some(whole) => V::load(whole),
        None => V::from_fn(|lane| values.get(first + lane).copied().unwrap_or(0.0)),
    }])
}

/// The largest of `count` logs in each lane, or 0 if all are −∞, so that it can always be subtracted.
#[inline(always)]
fn largest<V: Vector, const U: usize>(count: usize, log: impl Fn(usize) -> Pack<V, U>) -> Pack<V, U> {
    let mut top = log(0);
    for at in 1..count {
        top = top.max(log(at));
    }
    top.if_greater(Pack::constant(f64::NEG_INFINITY), top, Pack::constant(0.0))
}

/// `exp(log − top)`. It lowers `lowest` to that difference, unless it is −∞.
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
    Cell::from_logs(difference, finite.if_greater(Pack::constant(LongLog::DEEP), zero, dropped))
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
                top = largest(
                    width,
                    #[inline(always)]
                    |state| row[state].mantissa,
                );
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
    let mut low = Pack::<I, 1>::constant(0.0);
    for (first, rows) in (0..).step_by(I::WIDTH).zip(rows.chunks_mut(I::WIDTH * width)) {
        let steps = rows.len() / width;
        let mut top = Pack::constant(0.0);
        if !shifts.is_empty() {
            top = largest(
                width,
                #[inline(always)]
                |state| consecutive_logs::<I>(given, first, state),
            );
            shifts[first..][..steps].copy_from_slice(&top.0[0].lanes()[..steps]);
        }
        for state in 0..width {
            let weights = weight(consecutive_logs(given, first, state), top, &mut low);
            for step in 0..steps.min(I::WIDTH) {
                rows[step * width + state] = weights.lane(step).into();
            }
        }
    }
    low.0[0].lanes().iter().copied().fold(0.0, f64::min)
}

/// The logs of one state from step `first` on, with 0 past the last step.
#[inline(always)]
fn consecutive_logs<I: Vector>(given: Likelihoods<'_>, first: usize, state: usize) -> Pack<I, 1> {
    if let Likelihoods::Logs { logs, steps } = given {
        return padded(&logs[state * steps..][..steps], first);
    }
    Pack([I::from_fn(|lane| if first + lane < given.steps() { given.log(first + lane, state) } else { 0.0 })])
}
