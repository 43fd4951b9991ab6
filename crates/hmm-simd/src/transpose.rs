//! Between one sequence after another, as callers hold them, and side by side, as lanes do.

use std::ops::Range;

use hmm_core::Likelihoods;
use hmm_vector::{Pack, Vector};

use crate::WIDEST;
use crate::kernel::Simd;

/// How many numbers ahead of its writes a lane asks for memory.
const PREFETCH_DISTANCE: usize = 32;

/// Fills each lane of `row` from line `line(lane)` of `values`.
#[inline(always)]
pub(crate) fn gather_row<V: Vector, const U: usize>(
    values: &[f64],
    line: impl Fn(usize) -> usize,
    row: &mut [Pack<V, U>],
) {
    let width = row.len();
    if const { U * V::WIDTH == 1 } {
        for (cell, &value) in row.iter_mut().zip(&values[line(0) * width..][..width]) {
            *cell = Pack::constant(value);
        }
        return;
    }
    // One comparison then covers both ends of a line.
    let last_start = values.len().checked_sub(width).expect("a table has a row");
    for place in 0..U {
        let mut lines = [&values[..0]; WIDEST];
        for lane in 0..V::WIDTH {
            let start = line(place * V::WIDTH + lane) * width;
            assert!(start <= last_start);
            lines[lane] = &values[start..][..width];
        }
        let (pairs, odd) = row.as_chunks_mut::<2>();
        for (at, [first, second]) in pairs.iter_mut().enumerate() {
            [first.0[place], second.0[place]] = V::gather_pairs(
                #[inline(always)]
                |lane| &lines[lane].as_chunks().0[at],
            );
        }
        if let [last] = odd {
            last.0[place] = V::from_fn(|lane| lines[lane][width - 1]);
        }
    }
}

/// Copies each lane's logs from step `first` on into the `slot` of each cell of `rows`. Steps beyond the end of a lane
/// get log 1.
#[inline(always)]
pub(crate) fn gather_logs<C, V: Vector, const U: usize>(
    lanes: &[Likelihoods<'_>],
    first: usize,
    width: usize,
    rows: &mut [C],
    slot: impl Fn(&mut C) -> &mut Pack<V, U>,
) {
    for place in 0..U {
        // An unused lane repeats the last one in use, which keeps the vector on the fast path.
        let logs_of = |lane: usize| lanes[(place * V::WIDTH + lane).min(lanes.len() - 1)];
        let mut columns: [(&[f64], usize); WIDEST] = [(&[], 0); WIDEST];
        let mut pairs_in_common = rows.len() / (2 * width);
        for lane in 0..V::WIDTH {
            if let Likelihoods::Logs { logs, steps } | Likelihoods::Shared { logs, steps, .. } = logs_of(lane) {
                columns[lane] = (logs, steps);
            }
            pairs_in_common = pairs_in_common.min(columns[lane].1.saturating_sub(first) / 2);
        }
        let (together, ragged) = rows.split_at_mut(2 * pairs_in_common * width);
        for at in 0..if pairs_in_common > 0 { width } else { 0 } {
            let mut pairs: [&[[f64; 2]]; WIDEST] = [&[]; WIDEST];
            for lane in 0..V::WIDTH {
                let (logs, steps) = columns[lane];
                let column =
                    if let Likelihoods::Shared { column_of, .. } = logs_of(lane) { column_of[at] as usize } else { at };
                pairs[lane] = &logs[column * steps + first..].as_chunks().0[..pairs_in_common];
            }
            for pair in 0..pairs_in_common {
                let [even, odd] = V::gather_pairs(
                    #[inline(always)]
                    |lane| &pairs[lane][pair],
                );
                slot(&mut together[2 * pair * width + at]).0[place] = even;
                slot(&mut together[(2 * pair + 1) * width + at]).0[place] = odd;
            }
        }
        for (step, row) in (first + 2 * pairs_in_common..).zip(ragged.chunks_exact_mut(width)) {
            for (at, cell) in row.iter_mut().enumerate() {
                slot(cell).0[place] =
                    V::from_fn(|lane| if step < logs_of(lane).steps() { logs_of(lane).log(step, at) } else { 0.0 });
            }
        }
    }
}

/// Turns rows of logs into weights; see [`Kernel::load`](hmm_core::Kernel::load).
#[inline(always)]
pub(crate) fn into_weights<V: Vector, const U: usize, const MAX: bool, I>(
    kernel: &Simd<V, U, MAX, I>,
    width: usize,
    rows: &mut [Pack<V, U>],
    shifts: &mut [f64],
    lowest: &mut [f64],
) {
    let (impossible, zero) = (Pack::constant(f64::NEG_INFINITY), Pack::constant(0.0));
    // With few states, loops of unknown length would cost more than the arithmetic.
    let mut low = match width {
        1 => centre(kernel, 1, rows, shifts),
        2 => centre(kernel, 2, rows, shifts),
        3 => centre(kernel, 3, rows, shifts),
        4 => centre(kernel, 4, rows, shifts),
        _ => centre(kernel, width, rows, shifts),
    };
    if (0..U * V::WIDTH).any(|lane| low.lane(lane) == f64::NEG_INFINITY) {
        low = zero;
        for cell in &*rows {
            low = low.min(cell.if_greater(impossible, *cell, zero));
        }
    }
    for (lane, lowest) in lowest.iter_mut().enumerate() {
        *lowest = lowest.min(low.lane(lane));
    }
    if !MAX {
        exponentiate(rows);
    }
}

/// Moves the largest log of each row into any `shifts`, and returns the lowest that is left.
#[inline(always)]
fn centre<V: Vector, const U: usize, const MAX: bool, I>(
    kernel: &Simd<V, U, MAX, I>,
    width: usize,
    rows: &mut [Pack<V, U>],
    shifts: &mut [f64],
) -> Pack<V, U> {
    let (impossible, zero) = (Pack::constant(f64::NEG_INFINITY), Pack::constant(0.0));
    let round = |logs: Pack<V, U>| if MAX { kernel.on_grid(logs) } else { logs };
    let mut low = zero;
    for (step, row) in rows.chunks_exact_mut(width).enumerate() {
        let mut top = zero;
        if let Some(shifts) = shifts.get_mut(step * U * V::WIDTH..(step + 1) * U * V::WIDTH) {
            top = row[0];
            for &cell in &row[1..] {
                top = top.max(cell);
            }
            top = round(top.if_greater(impossible, top, zero));
            for place in 0..U {
                top.0[place].store(&mut shifts[place * V::WIDTH..]);
            }
        }
        // The rows' minima do not wait for each other.
        let mut lowest_of_row = zero;
        for cell in row {
            *cell = round(round(*cell) - top);
            lowest_of_row = lowest_of_row.min(*cell);
        }
        low = low.min(lowest_of_row);
    }
    low
}

#[inline(always)]
fn exponentiate<V: Vector, const U: usize>(cells: &mut [Pack<V, U>]) {
    // Each exponential is a long chain of operations, so four go in step.
    let (fours, cells) = cells.as_chunks_mut();
    for [a, b, c, d] in fours {
        for at in 0..U {
            Pack([a.0[at], b.0[at], c.0[at], d.0[at]]) = hmm_vector::exp(Pack([a.0[at], b.0[at], c.0[at], d.0[at]]));
        }
    }
    for cell in cells {
        *cell = hmm_vector::exp(*cell);
    }
}

/// See [`Kernel::unload`](hmm_core::Kernel::unload). `probabilities(cell, place)` gives those of one vector of a cell.
#[inline(always)]
pub(crate) fn scatter<C, V: Vector>(
    rows: &[C],
    probabilities: impl Fn(&C, usize) -> V,
    targets: &[Range<usize>],
    out: &mut [f64],
) {
    if const { V::WIDTH == 1 } {
        for (value, cell) in out[targets[0].clone()].iter_mut().zip(rows) {
            *value = probabilities(cell, 0).lane(0);
        }
        return;
    }
    // The cells of consecutive rows lie as the numbers of each lane will, so the width of a row does not matter.
    let eights = rows.as_chunks::<8>().0;
    for (place, targets) in targets.chunks(V::WIDTH).enumerate() {
        let mut starts = [0; WIDEST];
        let mut counts = [0; WIDEST];
        for (lane, target) in targets.iter().enumerate() {
            starts[lane] = target.start;
            counts[lane] = eights.len().min(target.len() / 8);
        }
        let longest = counts.into_iter().fold(0, usize::max);
        for (at, cells) in eights[..longest].iter().enumerate() {
            let mut vectors = [V::constant(0.0); 8];
            for next in 0..8 {
                vectors[next] = probabilities(&cells[next], place);
            }
            V::scatter_eights(
                vectors,
                #[inline(always)]
                |lane, run| {
                    if at < counts[lane] {
                        let first = starts[lane] + 8 * at;
                        // The processor does not follow so many short streams by itself.
                        hmm_vector::prefetch(out, first + PREFETCH_DISTANCE, 1);
                        out[first..][..8].copy_from_slice(&run);
                    }
                },
            );
        }
        for (lane, target) in targets.iter().enumerate() {
            for (value, cell) in out[target.clone()].iter_mut().zip(rows).skip(8 * counts[lane]) {
                *value = probabilities(cell, place).lane(lane);
            }
        }
    }
}
