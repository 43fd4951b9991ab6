//! Viterbi that notes its backpointers on the way, for chains that have every edge.
//!
//! Scores lie on a grid of 2⁻⁴⁰. Taking `i` small units off each term from state `i`, less than half the
//! grid in all, makes the maximum carry its own arg-max, the lowest on a tie, at no cost per edge.
//! Rounding back to the grid then parts the two. The sums are exact below 2⁵³ units, which the
//! winners are if every edge is: the best state of a centred row reaches every other by one edge.
//! Only symbols come here, because a huge log-density can leave a row off the grid, or off centre.

use hmm_core::{Direction, Domain, GRID_ROUNDER, Kernel, Ledger, Pointers, Step, Table, Transitions};
use hmm_vector::{Pack, Vector};

use super::{Dense, Lanes};
use crate::shape::Shape;

const HALF_GRID: f64 = 1.0 / (1u64 << 41) as f64;

pub(crate) struct Pointing<V, S, const U: usize>(Lanes<V, S, Dense<f64>, U, true>);

#[derive(Clone)]
pub(crate) struct PointingRow<Cells> {
    cells: Cells,
    /// In a carried row, the first few hold its backpointers, as whole numbers in the lowest bits.
    words: Cells,
}

#[inline(always)]
fn rank_unit(states: usize) -> f64 {
    HALF_GRID / states.next_power_of_two() as f64
}

/// Whether the trick is exact for this matrix.
pub(crate) fn can_point(transitions: &Transitions) -> bool {
    let states = transitions.states();
    let reach = rank_unit(states) * (1u64 << f64::MANTISSA_DIGITS) as f64;
    (2..=Pointers::MAX_STATES).contains(&states)
        && transitions.is_full()
        && (0..states).all(|from| transitions.outgoing(from).logs.iter().all(|log| log.abs() < reach - 1.0))
}

impl<V: Vector<Scalar = f64>, S: Shape, const U: usize> Pointing<V, S, U> {
    pub fn new(shape: S, transitions: &Transitions) -> Self {
        let mut lanes: Lanes<V, S, Dense<f64>, U, true> = Lanes::new(shape, transitions);
        lanes.matrix.lower_by_source(rank_unit(shape.cells()));
        Self(lanes)
    }
}

impl<V: Vector<Scalar = f64>, S: Shape, const U: usize> Step for Pointing<V, S, U> {
    type Row = PointingRow<S::Row<Pack<V, U>>>;

    #[inline(always)]
    fn weigh(&self, carried: &Self::Row, weights: &Self::Row, weighed: &mut Self::Row, ledger: &mut Ledger) {
        self.0.weigh(&carried.cells, &weights.cells, &mut weighed.cells, ledger);
    }

    #[inline(always)]
    fn propagate(&self, direction: Direction, weighed: &Self::Row, carried: &mut Self::Row) {
        self.0.propagate(direction, &weighed.cells, &mut carried.cells);
        let (states, rounder) = (self.0.shape.cells(), Pack::constant(GRID_ROUNDER));
        let (bits, first_unit) = (Pointers::bits(states), 1.0 / rank_unit(states));
        let radix = f64::from(1 << bits);
        for (word, cells) in
            carried.words.as_mut().iter_mut().zip(carried.cells.as_mut()[..states].chunks_mut(32 / bits))
        {
            let (mut digits, mut unit) = (Pack::constant(super::INTEGER_BASE), first_unit);
            for cell in cells {
                let score = (*cell - rounder) + rounder;
                digits = (score - *cell).mul_add(Pack::constant(unit), digits);
                (*cell, unit) = (score, unit * radix);
            }
            *word = digits;
        }
    }
}

impl<V: Vector<Scalar = f64>, S: Shape, const U: usize> Kernel for Pointing<V, S, U> {
    const DOMAIN: Domain = Domain::MaxPlus;
    const LANES: usize = U * V::WIDTH;
    const LONGEST_INTERVAL: usize = usize::MAX;
    const POINTS: bool = true;

    fn row(&self) -> Self::Row {
        PointingRow { cells: self.0.row(), words: self.0.row() }
    }

    #[inline]
    fn set(&self, row: &mut Self::Row, lane: usize, values: &[f64]) {
        self.0.set(&mut row.cells, lane, values);
    }

    #[inline]
    fn get(&self, row: &Self::Row, lane: usize, values: &mut [f64]) {
        self.0.get(&row.cells, lane, values);
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, weights: &mut Self::Row) {
        self.0.look_up(table, symbol, &mut weights.cells);
    }

    #[inline(always)]
    fn pointers(&self, carried: &Self::Row, words: &mut [u32]) {
        let count = Pointers::words(self.0.shape.cells());
        for (words, digits) in words[..count * Self::LANES].chunks_exact_mut(Self::LANES).zip(carried.words.as_ref()) {
            for lane in 0..Self::LANES {
                words[lane] = digits.lane(lane).to_bits() as u32;
            }
        }
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        V::enter(work)
    }
}
