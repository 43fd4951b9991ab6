//! Chains in lanes: each state's cell holds that state for several independent chains.
//!
//! One chain is bound by latency. Many make a step a matrix product, with no shuffle in it, and
//! sparse transitions vectorise as well as dense ones.

mod dense;
mod pointing;
mod sparse;
mod transpose;

use std::marker::PhantomData;
use std::ops::Range;

pub(crate) use dense::Dense;
use hmm_core::{
    Buffer, Direction, Domain, Extent, Feed, Kernel, Ledger, MaxKernel, Step, SumKernel, Table, Transitions,
};
use hmm_vector::{Pack, Scalar, Vector};
pub(crate) use pointing::{Pointing, can_point};
pub(crate) use sparse::Sparse;

use crate::semiring::{self, Spread, round_to_grid};
use crate::shape::Shape;

/// A whole number added to this can be read off the lowest bits.
const INTEGER_BASE: f64 = (1u64 << 52) as f64;

/// A transition matrix, laid out for chains in lanes.
pub(crate) trait Matrix<F: Scalar>: Send + Sync + 'static {
    fn new(transitions: &Transitions, max: bool) -> Self;

    /// See [`Step::propagate`].
    fn propagate<V: Vector<Scalar = F>, const U: usize, const MAX: bool>(
        &self,
        direction: Direction,
        from: &[Pack<V, U>],
        to: &mut [Pack<V, U>],
    );

    /// See [`SumKernel::count`].
    fn count<V: Vector<Scalar = F>, const U: usize, R: AsRef<[Pack<V, U>]>>(
        &self,
        from: &[R],
        to: &[R],
        counts: &mut [f64],
        scratch: &mut Vec<f64>,
    );

    /// See [`MaxKernel::predecessors`].
    fn predecessors<V: Vector<Scalar = F>, const U: usize>(
        &self,
        shape: impl Shape,
        weighed: &[Pack<V, U>],
        states: &mut [u32],
    );
}

/// The kernel, with `U` vectors of chains.
pub(crate) struct Lanes<V, S, M, const U: usize, const MAX: bool> {
    shape: S,
    matrix: M,
    vector: PhantomData<V>,
}

impl<V: Vector, S: Shape, M: Matrix<V::Scalar>, const U: usize, const MAX: bool> Lanes<V, S, M, U, MAX> {
    pub fn new(shape: S, transitions: &Transitions) -> Self {
        Self { shape, matrix: M::new(transitions, MAX), vector: PhantomData }
    }
}

impl<V: Vector, S: Shape, M: Matrix<V::Scalar>, const U: usize, const MAX: bool> Step for Lanes<V, S, M, U, MAX> {
    type Row = S::Row<Pack<V, U>>;

    #[inline(always)]
    fn weigh(&self, carried: &Self::Row, weights: &Self::Row, weighed: &mut Self::Row, _: &mut Ledger) {
        let states = self.shape.cells();
        let (carried, weights) = (&carried.as_ref()[..states], &weights.as_ref()[..states]);
        let weighed = &mut weighed.as_mut()[..states];
        if MAX {
            // The same operations as in the scalar kernel. A dead lane stays −∞ under any finite top.
            let mut top = Pack::constant(f64::MIN);
            for state in 0..states {
                weighed[state] = round_to_grid(weights[state]);
                top = top.max(carried[state] + weighed[state]);
            }
            for state in 0..states {
                weighed[state] = carried[state] + (weighed[state] - top);
            }
        } else {
            for state in 0..states {
                weighed[state] = carried[state] * weights[state];
            }
        }
    }

    #[inline(always)]
    fn propagate(&self, direction: Direction, weighed: &Self::Row, carried: &mut Self::Row) {
        self.matrix.propagate::<V, U, MAX>(direction, weighed.as_ref(), carried.as_mut());
    }

    #[inline(always)]
    fn rescale(&self, carried: &mut Self::Row, ledger: &mut Ledger) {
        if MAX {
            return;
        }
        let mut spread = Spread::new();
        for &cell in carried.as_ref() {
            spread.include(cell);
        }
        let mut factors = spread.largest;
        for lane in 0..Self::LANES {
            let extent = Extent {
                largest: spread.largest.lane(lane),
                smallest: spread.smallest.lane(lane),
                smallest_nonzero: spread.smallest_nonzero.lane(lane),
            };
            factors.set_lane(lane, ledger.rescale(lane, extent));
        }
        for cell in carried.as_mut() {
            *cell = *cell * factors;
        }
    }
}

impl<V: Vector, S: Shape, M: Matrix<V::Scalar>, const U: usize, const MAX: bool> Kernel for Lanes<V, S, M, U, MAX> {
    const DOMAIN: Domain = semiring::domain::<V>(MAX);
    const LANES: usize = U * V::WIDTH;
    const LONGEST_INTERVAL: usize = semiring::longest_interval(MAX);

    fn row(&self) -> Self::Row {
        self.shape.row(Pack::constant(semiring::zero(MAX)))
    }

    #[inline]
    fn set(&self, row: &mut Self::Row, lane: usize, values: &[f64]) {
        row.as_mut().iter_mut().zip(values).for_each(|(cell, &value)| cell.set_lane(lane, value));
    }

    #[inline]
    fn get(&self, row: &Self::Row, lane: usize, values: &mut [f64]) {
        values.iter_mut().zip(row.as_ref()).for_each(|(value, cell)| *value = cell.lane(lane));
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, weights: &mut Self::Row) {
        for place in 0..U {
            self.gather_row(if MAX { table.logs() } else { table.probabilities() }, &symbol, place, weights);
        }
    }

    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [Self::Row], ledger: &mut Ledger) {
        self.load_transposed(feed, buffers, weights, ledger);
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        V::enter(work)
    }
}

impl<V: Vector, S: Shape, M: Matrix<V::Scalar>, const U: usize> SumKernel for Lanes<V, S, M, U, false> {
    #[inline(always)]
    fn marginal(&self, forward: &mut Self::Row, backward: &Self::Row, posterior: &mut Self::Row, ledger: &mut Ledger) {
        let states = self.shape.cells();
        let (forward, backward) = (&mut forward.as_mut()[..states], &backward.as_ref()[..states]);
        let posterior = &mut posterior.as_mut()[..states];
        let mut overlap = forward[0] * backward[0];
        for state in 1..states {
            overlap = forward[state].mul_add(backward[state], overlap);
        }
        let factor = Pack::constant(1.0) / overlap.max(Pack::constant(ledger.trusted()));
        for (lowest, vector) in ledger.overlaps()[..Self::LANES].chunks_exact_mut(V::WIDTH).zip(overlap.0) {
            V::load(lowest).min(vector).store(lowest);
        }
        for state in 0..states {
            forward[state] = forward[state] * factor;
            posterior[state] = forward[state] * backward[state];
        }
    }

    fn count(&self, from: &[Self::Row], to: &[Self::Row], counts: &mut [f64], scratch: &mut Vec<f64>) {
        V::enter(
            #[inline(always)]
            || self.matrix.count::<V, U, _>(from, to, counts, scratch),
        );
    }

    fn unload(&self, rows: &[Self::Row], _: usize, targets: &[Range<usize>], out: &mut [f64]) {
        self.unload_transposed(rows, targets, out);
    }
}

impl<V: Vector<Scalar = f64>, S: Shape, M: Matrix<f64>, const U: usize> MaxKernel for Lanes<V, S, M, U, true> {
    #[inline(always)]
    fn entry(&self, row: &Self::Row, lane: usize, state: usize) -> f64 {
        row.as_ref()[state].lane(lane)
    }

    #[inline(always)]
    fn predecessors(&self, _: &Transitions, weighed: &Self::Row, states: &mut [u32]) {
        self.matrix.predecessors(self.shape, weighed.as_ref(), states);
    }
}
