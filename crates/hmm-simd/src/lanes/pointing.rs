//! Viterbi that notes its backpointers on the way, for small chains that have every edge.
//!
//! Scores lie on a grid of 2⁻⁴⁰. Taking `i · 2⁻⁴⁵` off each term from state `i` makes the maximum carry
//! its own arg-max, the lowest on a tie, at no cost per edge. Rounding back to the grid then parts
//! the two. The sums are exact below 256, which the winners are: the best state of a centred row
//! reaches every other by an edge above e⁻¹⁰⁰.

use hmm_core::{Direction, Domain, GRID_ROUNDER, Kernel, Ledger, Pointers, Step, Table, Transitions};
use hmm_vector::{Pack, Vector};

use super::{Dense, Lanes};
use crate::shape::Shape;

const RANK_UNIT: f64 = 1.0 / (1u64 << 45) as f64;
/// The pointers of this many states fill the low half of a float's significand.
const WORD_STATES: usize = 8;

pub(crate) struct Pointing<V, S, const U: usize>(Lanes<V, S, Dense<f64>, U, true>);

#[derive(Clone)]
pub(crate) struct PointingRow<Cells, Word> {
    cells: Cells,
    /// In a carried row: its backpointers, as whole numbers in the lowest bits.
    words: [Word; 2],
}

/// Whether the trick is exact for this matrix.
pub(crate) fn can_point(transitions: &Transitions) -> bool {
    let states = transitions.states();
    (2..=Pointers::MAX_STATES).contains(&states) && transitions.is_full() && transitions.smallest() > 1e-43
}

impl<V: Vector<Scalar = f64>, S: Shape, const U: usize> Pointing<V, S, U> {
    pub fn new(shape: S, transitions: &Transitions) -> Self {
        let mut lanes: Lanes<V, S, Dense<f64>, U, true> = Lanes::new(shape, transitions);
        lanes.matrix.lower_by_source(RANK_UNIT);
        Self(lanes)
    }
}

impl<V: Vector<Scalar = f64>, S: Shape, const U: usize> Step for Pointing<V, S, U> {
    type Row = PointingRow<S::Row<Pack<V, U>>, Pack<V, U>>;

    #[inline(always)]
    fn weigh(&self, carried: &Self::Row, weights: &Self::Row, weighed: &mut Self::Row, ledger: &mut Ledger) {
        self.0.weigh(&carried.cells, &weights.cells, &mut weighed.cells, ledger);
    }

    #[inline(always)]
    fn propagate(&self, direction: Direction, weighed: &Self::Row, carried: &mut Self::Row) {
        self.0.propagate(direction, &weighed.cells, &mut carried.cells);
        let (states, rounder) = (self.0.shape.cells(), Pack::constant(GRID_ROUNDER));
        let radix = f64::from(1 << Pointers::bits(states));
        for (word, cells) in carried.words.iter_mut().zip(carried.cells.as_mut()[..states].chunks_mut(WORD_STATES)) {
            let (mut digits, mut unit) = (Pack::constant(super::INTEGER_BASE), 1.0 / RANK_UNIT);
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
        PointingRow { cells: self.0.row(), words: [Pack::constant(0.0); 2] }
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
    fn pointers(&self, carried: &Self::Row, words: &mut [u64]) {
        for (place, words) in words[..Self::LANES].chunks_exact_mut(V::WIDTH).enumerate() {
            let [low, high] = [carried.words[0].0[place], carried.words[1].0[place]];
            for (lane, word) in words.iter_mut().enumerate() {
                let high = if self.0.shape.cells() > WORD_STATES { high.lane(lane).to_bits() << 32 } else { 0 };
                *word = low.lane(lane).to_bits() & u64::from(u32::MAX) | high;
            }
        }
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        V::enter(work)
    }
}
