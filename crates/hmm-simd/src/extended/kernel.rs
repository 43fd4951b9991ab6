//! The [`Kernel`] on cells with exponents.

use std::marker::PhantomData;
use std::ops::Range;

use hmm_core::{Domain, Extent, Kernel, Likelihoods, LongLog, Table};
use hmm_vector::{Pack, Vector};

use super::cell::{Cell, Extended, from_log, to_log};
use super::{levelled, weights};
use crate::{WIDEST, transpose};

/// A cell has `U` vectors `V` of mantissas, and as many of exponents. The code is compiled for the instruction set of `I`.
#[derive(Clone)]
pub(super) struct Exponents<V, const U: usize, I = V>(PhantomData<(V, I)>);

impl<V, const U: usize, I> Exponents<V, U, I> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<V: Vector<Scalar = f64>, const U: usize, I: Vector<Scalar = f64>> Kernel for Exponents<V, U, I> {
    type Number = Extended;
    type Cell = Cell<V, U>;

    const DOMAIN: Domain = Domain::Log;
    const LANES: usize = U * V::WIDTH;
    /// The exponents keep the scale themselves.
    const LONGEST_INTERVAL: usize = usize::MAX;
    /// A step can add 24 bits to a mantissa, and α's may be multiplied by β's.
    const RENORMALISING_INTERVAL: usize = 8;
    const DEEPEST_LOG: f64 = -weights::DEEPEST_LOG;
    const RAISES_DEEP_LOGS: bool = true;

    #[inline(always)]
    fn number(&self, log: f64) -> Extended {
        if log == f64::NEG_INFINITY { Extended::ZERO } else { from_log(log, 0.0) }
    }

    #[inline(always)]
    fn weight(&self, probability: f64, log: f64) -> Extended {
        if probability >= f64::MIN_POSITIVE { Extended::of(probability) } else { self.number(log) }
    }

    #[inline(always)]
    fn value(&self, cell: &Self::Cell, lane: usize) -> f64 {
        to_log(cell.lane(lane)).head
    }

    #[inline(always)]
    fn set(&self, cell: &mut Self::Cell, lane: usize, log: f64) {
        cell.set_lane(lane, self.number(log));
    }

    #[inline(always)]
    fn side_by_side(&self, number: impl Fn(usize) -> Extended) -> Self::Cell {
        let mut cell = Self::Cell::from(Extended::ZERO);
        for lane in 0..Self::LANES {
            cell.set_lane(lane, number(lane));
        }
        cell
    }

    #[inline(always)]
    fn add(&self, a: Self::Cell, b: Self::Cell) -> Self::Cell {
        a.plus(b)
    }

    #[inline(always)]
    fn multiply(&self, a: Self::Cell, b: Self::Cell) -> Self::Cell {
        a.times(b)
    }

    #[inline(always)]
    fn reciprocal(&self, cell: Self::Cell) -> Self::Cell {
        cell.reciprocal()
    }

    #[inline(always)]
    fn renormalise(&self, cell: Self::Cell) -> Self::Cell {
        cell.renormalised()
    }

    #[inline(always)]
    fn sum_of_products(&self, count: usize, factors: impl Fn(usize) -> [Self::Cell; 2]) -> Self::Cell {
        Cell::sum(
            count,
            #[inline(always)]
            |at| {
                let [a, b] = factors(at);
                a.times(b)
            },
        )
    }

    /// One chain's states go into the lanes of vectors.
    #[inline(always)]
    fn dot(&self, a: &[Self::Cell], b: &[Self::Cell]) -> Self::Cell {
        let b = &b[..a.len()];
        if const { Self::LANES > 1 || I::WIDTH == 1 } || a.len() < I::WIDTH.max(4) {
            return self.sum_of_products(
                a.len(),
                #[inline(always)]
                |state| [a[state], b[state]],
            );
        }
        // The last vector is moved back to fit, and drops the lanes that the others count.
        let (last, whole) = (a.len() - I::WIDTH, (a.len() - 1) / I::WIDTH * I::WIDTH);
        let mut sums = Cell::<I, 1>::load(&a[last..]).times(Cell::load(&b[last..]));
        if whole > last {
            sums = sums.without_lanes(whole - last);
        }
        for (a, b) in a[..whole].chunks_exact(I::WIDTH).zip(b.chunks_exact(I::WIDTH)) {
            sums = sums.plus(Cell::load(a).times(Cell::load(b)));
        }
        sums.total().into()
    }

    #[inline(always)]
    fn sliding_dots(&self, a: &[Self::Cell], b: &[Self::Cell]) -> [Self::Cell; 8] {
        levelled::sliding_dots::<I, V, U>(
            a,
            b,
            #[inline(always)]
            |shift| self.dot(a, &b[shift..]).lane(0),
        )
    }

    #[inline(always)]
    fn probability(&self, cell: &Self::Cell) -> f64 {
        let mut total = 0.0;
        for vector in cell.probability().0 {
            total += vector.total();
        }
        total
    }

    #[inline(always)]
    fn add_multiples(&self, factor: Self::Cell, terms: &[Self::Cell; 8], count: usize, sums: &mut [Self::Cell; 8]) {
        for first in (0..count).step_by(I::WIDTH) {
            let products = Cell::<I, 1>::load(&terms[first..]).times(factor.lane(0).into());
            Cell::load(&sums[first..]).plus(products).store(&mut sums[first..]);
        }
    }

    #[inline(always)]
    fn probabilities_of_products(&self, a: &[Self::Cell; 8], b: &[Self::Cell; 8], factor: Self::Cell) -> [f64; 8] {
        let mut probabilities = [0.0; 8];
        for first in (0..8).step_by(I::WIDTH) {
            let products = Cell::<I, 1>::load(&a[first..]).times(Cell::load(&b[first..])).times(factor.lane(0).into());
            probabilities[first..][..I::WIDTH].copy_from_slice(products.probability().0[0].lanes());
        }
        probabilities
    }

    /// Goes by the exponents alone, which takes no logarithm.
    #[inline(always)]
    fn extents(&self, row: &[Self::Cell], mut report: impl FnMut(usize, Extent)) {
        let mut largest = Pack::constant(f64::NEG_INFINITY);
        let mut smallest = Pack::constant(f64::INFINITY);
        for cell in row {
            largest = largest.max(cell.coarse_log());
            smallest = smallest.min(cell.coarse_log());
        }
        // Left to see that single lanes are read, the compiler would run the loop above on single lanes too.
        let [largest, smallest] = std::hint::black_box([largest, smallest]);
        for lane in 0..Self::LANES {
            report(lane, Extent { largest: largest.lane(lane), smallest: smallest.lane(lane), smallest_nonzero: 1.0 });
        }
    }

    fn read_lane(&self, row: &[Self::Cell], lane: usize, logs: &mut [f64], residues: &mut Vec<f64>) {
        residues.resize(row.len(), 0.0);
        I::enter(
            #[inline(always)]
            || {
                // The lane is copied out first, so that the loop with the logarithms vectorises.
                for ((mantissa, exponent), cell) in logs.iter_mut().zip(&mut *residues).zip(row) {
                    Extended([*mantissa, *exponent]) = cell.lane(lane);
                }
                for (head, tail) in logs.iter_mut().zip(&mut *residues) {
                    LongLog { head: *head, tail: *tail } = to_log(Extended([*head, *tail]));
                }
                if !LongLog::is_any_deep(logs) {
                    residues.clear();
                }
            },
        );
    }

    fn write_lane(&self, row: &mut [Self::Cell], lane: usize, logs: &[f64], residues: &[f64]) {
        I::enter(
            #[inline(always)]
            || {
                for first in (0..row.len()).step_by(I::WIDTH) {
                    let [logs, residues] = [weights::padded::<I>(logs, first), weights::padded(residues, first)];
                    let numbers = Cell::from_logs(logs, residues);
                    for (at, cell) in row[first..].iter_mut().take(I::WIDTH).enumerate() {
                        cell.set_lane(lane, numbers.lane(at));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn write_probabilities(&self, row: &mut [Self::Cell], lane: usize, probabilities: &[f64]) {
        for (cell, &probability) in row.iter_mut().zip(probabilities) {
            cell.set_lane(lane, Extended::of(probability));
        }
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, row: &mut [Self::Cell]) {
        let (numbers, states) = (table.split_probabilities(), row.len());
        if const { Self::LANES == 1 } {
            for (cell, &number) in row.iter_mut().zip(&numbers[symbol(0) * states..][..states]) {
                *cell = Extended(number).into();
            }
            return;
        }
        for place in 0..U {
            let mut lines = [&numbers[..0]; WIDEST];
            for lane in 0..V::WIDTH {
                lines[lane] = &numbers[symbol(place * V::WIDTH + lane) * states..][..states];
            }
            for state in 0..states {
                [row[state].mantissa.0[place], row[state].exponent.0[place]] = V::gather_pairs(
                    #[inline(always)]
                    |lane| &lines[lane][state],
                );
            }
        }
    }

    fn load(
        &self,
        lanes: &[Likelihoods<'_>],
        width: usize,
        rows: &mut [Self::Cell],
        shifts: &mut [f64],
        lowest: &mut [f64],
    ) {
        I::enter(
            #[inline(always)]
            || {
                if const { Self::LANES == 1 } {
                    lowest[0] = weights::load_one_chain::<I, V, U>(lanes[0], width, rows, shifts);
                } else {
                    weights::load_lanes(lanes, width, rows, shifts, lowest);
                }
            },
        );
    }

    fn unload(&self, rows: &[Self::Cell], targets: &[Range<usize>], ceiling: f64, out: &mut [f64]) {
        I::enter(
            #[inline(always)]
            || {
                let ceiling = V::constant(ceiling);
                transpose::scatter(
                    rows,
                    #[inline(always)]
                    |cell, place| ceiling.min(cell.probability().0[place]),
                    targets,
                    out,
                );
            },
        );
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        I::enter(work)
    }
}
