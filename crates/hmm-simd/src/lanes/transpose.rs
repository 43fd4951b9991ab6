//! Between one sequence after another, as callers hold them, and side by side, as lanes do.

use std::ops::Range;

use hmm_core::{Block, Buffer, Feed, Kernel, Ledger};
use hmm_vector::{Pack, Vector};

use super::{Lanes, Matrix};
use crate::WIDEST;
use crate::semiring::exponentiate;
use crate::shape::Shape;

type Row<V, S, const U: usize> = <S as Shape>::Row<Pack<V, U>>;

impl<V: Vector, S: Shape, M: Matrix<V::Scalar>, const U: usize, const MAX: bool> Lanes<V, S, M, U, MAX> {
    pub(super) fn load_transposed(
        &self,
        feed: &Feed<'_>,
        buffers: &mut [Buffer],
        weights: &mut [Row<V, S, U>],
        ledger: &mut Ledger,
    ) {
        for place in 0..U {
            let mut blocks = [None; WIDEST];
            for (lane, buffer) in buffers[..V::WIDTH].iter_mut().enumerate() {
                blocks[lane] = feed.block(place * V::WIDTH + lane, buffer);
            }
            let blocks = &blocks[..V::WIDTH];
            if let Some(&any) = blocks.iter().flatten().next() {
                V::enter(
                    #[inline(always)]
                    || self.gather_logs(blocks, any, place, weights),
                );
            }
        }
        if !MAX {
            V::enter(
                #[inline(always)]
                || self.exponentiate(weights, ledger),
            );
        }
    }

    /// Fills the vectors at `place` of a row from one line of `values` for each of their lanes.
    #[inline(always)]
    pub(super) fn gather_row(
        &self,
        values: &[f64],
        symbol: impl Fn(usize) -> usize,
        place: usize,
        row: &mut Row<V, S, U>,
    ) {
        let states = self.shape.cells();
        let mut lines = [&values[..0]; WIDEST];
        for lane in 0..V::WIDTH {
            lines[lane] = self.shape.line(values, symbol(place * V::WIDTH + lane));
        }
        let (pairs, odd) = row.as_mut()[..states].as_chunks_mut::<2>();
        for (at, [first, second]) in pairs.iter_mut().enumerate() {
            let terms = V::gather_pairs(
                #[inline(always)]
                |lane| &lines[lane].as_chunks().0[at],
            );
            (first.0[place], second.0[place]) = (terms[0], terms[1]);
        }
        if let [last] = odd {
            last.0[place] = V::from_fn(|lane| lines[lane][states - 1]);
        }
    }

    /// Steps beyond the end of a lane get log 1, which adds nothing to its scale.
    #[inline(always)]
    fn gather_logs(&self, blocks: &[Option<Block<'_>>], any: Block<'_>, place: usize, weights: &mut [Row<V, S, U>]) {
        let mut columns: [(&[f64], usize); WIDEST] = [(&[], 0); WIDEST];
        for lane in 0..V::WIDTH {
            if let Block::Logs { logs, steps } = blocks[lane].unwrap_or(any) {
                columns[lane] = (logs, steps);
            }
        }
        let common = columns[..V::WIDTH].iter().map(|column| column.1).fold(weights.len(), usize::min) / 2;
        let (together, ragged) = weights.split_at_mut(2 * common);
        for state in 0..self.shape.cells() {
            let mut pairs: [&[[f64; 2]]; WIDEST] = [&[]; WIDEST];
            for lane in 0..V::WIDTH {
                pairs[lane] = &columns[lane].0[state * columns[lane].1..].as_chunks().0[..common];
            }
            for (at, [first, second]) in together.as_chunks_mut().0[..common].iter_mut().enumerate() {
                let logs = V::gather_pairs(
                    #[inline(always)]
                    |lane| &pairs[lane][at],
                );
                first.as_mut()[state].0[place] = logs[0];
                second.as_mut()[state].0[place] = logs[1];
            }
        }
        for (step, row) in (2 * common..).zip(ragged) {
            for (state, cell) in row.as_mut().iter_mut().enumerate() {
                let log = |lane: usize| {
                    blocks[lane].filter(|block| step < block.steps()).map_or(0.0, |block| block.log(step, state))
                };
                cell.0[place] = V::from_fn(log);
            }
        }
    }

    /// Turns logs into weights that peak at 1.
    #[inline(always)]
    fn exponentiate(&self, weights: &mut [Row<V, S, U>], ledger: &mut Ledger) {
        let (mut shift, mut lowest) = (Pack::<V, U>::constant(0.0), Pack::constant(0.0));
        let impossible = Pack::constant(f64::NEG_INFINITY);
        for row in weights {
            let mut top = impossible;
            for &cell in row.as_ref() {
                top = top.max(cell);
            }
            top = top.if_greater(impossible, top, Pack::constant(0.0));
            shift = shift + top;
            for cell in row.as_mut() {
                exponentiate(cell, top, &mut lowest);
            }
        }
        for lane in 0..Self::LANES {
            ledger.credit(lane, shift.lane(lane));
            ledger.expect_logs(lane, lowest.lane(lane));
        }
    }

    pub(super) fn unload_transposed(&self, rows: &[Row<V, S, U>], targets: &[Range<usize>], out: &mut [f64]) {
        let states = self.shape.cells();
        for (place, targets) in targets.chunks(V::WIDTH).enumerate() {
            let shortest = targets.iter().map(|target| target.len() / states).fold(rows.len(), usize::min);
            let common = if targets.len() == V::WIDTH { shortest } else { 0 };
            V::enter(
                #[inline(always)]
                || self.scatter(&rows[..common], place, targets, out),
            );
            for (lane, target) in (place * V::WIDTH..).zip(targets) {
                let rest = out[target.start + common * states..target.end].chunks_exact_mut(states);
                rows[common..].iter().zip(rest).for_each(|(row, values)| self.get(row, lane, values));
            }
        }
    }

    #[inline(always)]
    fn scatter(&self, rows: &[Row<V, S, U>], place: usize, targets: &[Range<usize>], out: &mut [f64]) {
        let states = self.shape.cells();
        let mut starts = [0; WIDEST];
        starts.iter_mut().zip(targets).for_each(|(start, target)| *start = target.start);
        for (step, row) in rows.iter().enumerate() {
            let (pairs, odd) = row.as_ref()[..states].as_chunks::<2>();
            for (at, [first, second]) in pairs.iter().enumerate() {
                V::scatter_pairs(
                    [first.0[place], second.0[place]],
                    #[inline(always)]
                    |lane, pair| out[starts[lane] + step * states + 2 * at..][..2].copy_from_slice(&pair),
                );
            }
            if let [last] = odd {
                for lane in 0..V::WIDTH {
                    out[starts[lane] + step * states + states - 1] = last.0[place].lane(lane);
                }
            }
        }
    }
}
