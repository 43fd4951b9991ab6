//! Turning the logs of one chain into weights; see [`Kernel::load`](hmm_core::Kernel::load).
//!
//! Logs arrive state by state, so their largest is found along time. Once they lie in rows, the exponentials take any
//! consecutive cells. Both fill the vectors whatever the number of states.

use std::ops::Range;

use hmm_core::{Likelihoods, on_grid};
use hmm_vector::{Pack, Vector};

/// Logs are transposed this many steps at a time, whose rows stay in the cache.
pub(crate) const TILE_STEPS: usize = 64;
/// This many exponentials go in step, since each is a long chain of operations.
const IN_STEP: usize = 4;

/// A number for each step of a tile.
pub(crate) type Tile = [f64; TILE_STEPS];

/// Fills `rows` and any `shifts` with vectors `I`, and returns the lowest finite log of a weight.
#[inline(always)]
pub(crate) fn load<I: Vector, V: Vector, const U: usize, const MAX: bool>(
    given: Likelihoods<'_>,
    width: usize,
    rows: &mut [Pack<V, U>],
    shifts: &mut [f64],
) -> f64 {
    let mut lowest = Pack::<I, 1>::constant(0.0);
    for (first, rows) in (0..).step_by(TILE_STEPS).zip(rows.chunks_mut(TILE_STEPS * width)) {
        let steps = first..first + rows.len() / width;
        match (given, shifts.get_mut(steps.clone())) {
            (Likelihoods::Logs { logs, steps: count }, Some(shifts))
                if steps.end <= count && (2..=5).contains(&width) =>
            {
                let logs = &logs[first..];
                match width {
                    2 => centre_few::<2, V, U, MAX>(logs, count, rows, shifts),
                    3 => centre_few::<3, V, U, MAX>(logs, count, rows, shifts),
                    4 => centre_few::<4, V, U, MAX>(logs, count, rows, shifts),
                    _ => centre_few::<5, V, U, MAX>(logs, count, rows, shifts),
                }
            }
            (_, shifts) => centre::<V, U, MAX>(given, width, steps, rows, shifts),
        }
        let rest = finish::<I, IN_STEP, V, U, MAX>(rows, &mut lowest);
        let rest = finish::<I, 1, V, U, MAX>(rest, &mut lowest);
        if !rest.is_empty() {
            // These go through a vector too, so that a weight has the same bits wherever it lies.
            let mut padded = [Pack::<V, U>::constant(0.0); crate::WIDEST];
            padded[..rest.len()].copy_from_slice(rest);
            finish::<I, 1, V, U, MAX>(&mut padded[..I::WIDTH], &mut lowest);
            rest.copy_from_slice(&padded[..rest.len()]);
        }
    }
    -(Pack::constant(0.0) - lowest).0[0].largest()
}

/// A log as Viterbi has it, if `MAX`.
#[inline(always)]
fn rounded<const MAX: bool>(log: f64) -> f64 {
    if MAX { on_grid(log) } else { log }
}

/// Puts the logs of some `steps` into `rows`, less each step's largest, which goes into any `shifts`.
#[inline(always)]
fn centre<V: Vector, const U: usize, const MAX: bool>(
    given: Likelihoods<'_>,
    width: usize,
    steps: Range<usize>,
    rows: &mut [Pack<V, U>],
    shifts: Option<&mut [f64]>,
) {
    let [mut copy, mut tops, mut centred] = [[0.0; TILE_STEPS]; 3];
    let tops = &mut tops[..steps.len()];
    if let Some(shifts) = shifts {
        find_tops(given, width, steps.clone(), tops, &mut copy);
        tops.iter_mut().for_each(|top| *top = rounded::<MAX>(*top));
        shifts.copy_from_slice(tops);
    }
    for state in 0..width {
        let logs = column(given, state, steps.clone(), &mut copy);
        // In a loop of its own the arithmetic runs in vectors, which the scattered stores cannot.
        for (centred, (&log, &top)) in centred.iter_mut().zip(logs.iter().zip(&*tops)) {
            *centred = rounded::<MAX>(rounded::<MAX>(log) - top);
        }
        let mut fours = rows.chunks_exact_mut(4 * width);
        for (rows, logs) in fours.by_ref().zip(centred.as_chunks::<4>().0) {
            for at in 0..4 {
                rows[at * width + state] = Pack::constant(logs[at]);
            }
        }
        let others = fours.into_remainder().chunks_exact_mut(width).zip(&centred[steps.len() / 4 * 4..]);
        others.for_each(|(row, &log)| row[state] = Pack::constant(log));
    }
}

/// [`centre`] for `logs[state * stride + step]`. With the number of states known, the compiler shuffles whole vectors.
#[inline(always)]
fn centre_few<const STATES: usize, V: Vector, const U: usize, const MAX: bool>(
    logs: &[f64],
    stride: usize,
    rows: &mut [Pack<V, U>],
    shifts: &mut [f64],
) {
    let rows = &mut rows.as_chunks_mut::<STATES>().0[..shifts.len()];
    let mut columns = [logs; STATES];
    for state in 0..STATES {
        columns[state] = &logs[state * stride..][..shifts.len()];
    }
    for step in 0..shifts.len() {
        let mut top = columns[0][step];
        for state in 1..STATES {
            top = Vector::max(columns[state][step], top);
        }
        shifts[step] = rounded::<MAX>(top.if_greater(f64::NEG_INFINITY, top, 0.0));
        for state in 0..STATES {
            rows[step][state] = Pack::constant(rounded::<MAX>(rounded::<MAX>(columns[state][step]) - shifts[step]));
        }
    }
}

/// The logs of one state at the `steps` of a tile, with 0 past the last step. They may have to be put into `copy`.
#[inline(always)]
pub(crate) fn column<'a>(given: Likelihoods<'a>, state: usize, steps: Range<usize>, copy: &'a mut Tile) -> &'a [f64] {
    match given {
        Likelihoods::Logs { logs, steps: count } if steps.end <= count => &logs[state * count..][steps],
        _ => copied_column(given, state, steps, copy),
    }
}

fn copied_column<'a>(given: Likelihoods<'_>, state: usize, steps: Range<usize>, copy: &'a mut Tile) -> &'a [f64] {
    let copy = &mut copy[..steps.len()];
    for (log, step) in copy.iter_mut().zip(steps) {
        *log = if step < given.steps() { given.log(step, state) } else { 0.0 };
    }
    copy
}

/// Sets `tops` to the largest log of each of `steps`, or to 0 if all are −∞, so that it can always be subtracted.
#[inline(always)]
pub(crate) fn find_tops(given: Likelihoods<'_>, width: usize, steps: Range<usize>, tops: &mut [f64], copy: &mut Tile) {
    tops.fill(f64::NEG_INFINITY);
    for state in 0..width {
        for (top, &log) in tops.iter_mut().zip(column(given, state, steps.clone(), copy)) {
            // This way round, the compiler makes a maximum, and not a masked store.
            *top = Vector::max(*top, log);
        }
    }
    for top in tops {
        *top = top.if_greater(f64::NEG_INFINITY, *top, 0.0);
    }
}

/// Notes the `lowest` finite log, and for sums exponentiates, `N` vectors at a time. Returns the cells that are left over.
#[inline(always)]
fn finish<'a, I: Vector, const N: usize, V: Vector, const U: usize, const MAX: bool>(
    cells: &'a mut [Pack<V, U>],
    lowest: &mut Pack<I, 1>,
) -> &'a mut [Pack<V, U>] {
    let (impossible, zero) = (Pack::constant(f64::NEG_INFINITY), Pack::constant(0.0));
    let mut chunks = cells.chunks_exact_mut(N * I::WIDTH);
    for chunk in &mut chunks {
        let mut logs = Pack::<I, N>::constant(0.0);
        for place in 0..N {
            let vector = crate::wide_rows::load(&chunk[place * I::WIDTH..]);
            *lowest = lowest.min(vector.if_greater(impossible, vector, zero));
            [logs.0[place]] = vector.0;
        }
        if !MAX {
            let weights = hmm_vector::exp(logs);
            for lane in 0..N * I::WIDTH {
                chunk[lane] = Pack::constant(weights.lane(lane));
            }
        }
    }
    chunks.into_remainder()
}
