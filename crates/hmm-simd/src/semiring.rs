//! Sum-product on probabilities, or max-plus on logs: the kernels take which as `const MAX`.

use hmm_core::{Domain, Edges, GRID_ROUNDER, Limits, on_grid};
use hmm_vector::{Pack, Scalar, Vector};

pub(crate) const fn domain<V: Vector>(max: bool) -> Domain {
    match (max, size_of::<V::Scalar>()) {
        (true, _) => Domain::MaxPlus,
        (false, 4) => Domain::Linear(Limits::SINGLE),
        (false, _) => Domain::Linear(Limits::DOUBLE),
    }
}

/// Rescales are this rare at most. Rarer would save nothing that can be measured.
pub(crate) const fn longest_interval(max: bool) -> usize {
    if max { usize::MAX } else { 128 }
}

/// Probability zero.
pub(crate) const fn zero(max: bool) -> f64 {
    if max { f64::NEG_INFINITY } else { 0.0 }
}

/// The state at the other end of each edge, and the edge's number.
pub(crate) fn terms<F: Scalar>(edges: Edges<'_>, max: bool) -> impl Iterator<Item = (usize, F)> {
    (0..edges.states.len()).map(move |at| {
        (edges.states[at] as usize, F::from_f64(if max { on_grid(edges.logs[at]) } else { edges.weights[at] }))
    })
}

#[inline(always)]
pub(crate) fn times<V: Vector, const U: usize, const MAX: bool>(a: Pack<V, U>, b: Pack<V, U>) -> Pack<V, U> {
    if MAX { a + b } else { a * b }
}

#[inline(always)]
pub(crate) fn plus<V: Vector, const U: usize, const MAX: bool>(a: Pack<V, U>, b: Pack<V, U>) -> Pack<V, U> {
    if MAX { a.max(b) } else { a + b }
}

/// `sum ⊕ a ⊗ b`.
#[inline(always)]
pub(crate) fn accumulate<V: Vector, const U: usize, const MAX: bool>(
    sum: Pack<V, U>,
    a: Pack<V, U>,
    b: Pack<V, U>,
) -> Pack<V, U> {
    if MAX { sum.max(a + b) } else { a.mul_add(b, sum) }
}

/// [`on_grid`] in every lane, less a constant that re-centring takes out again.
#[inline(always)]
pub(crate) fn round_to_grid<V: Vector, const U: usize>(logs: Pack<V, U>) -> Pack<V, U> {
    logs - Pack::constant(GRID_ROUNDER)
}

/// The spread of each lane over the cells that it has been shown.
#[derive(Clone, Copy)]
pub(crate) struct Spread<V, const U: usize> {
    pub largest: Pack<V, U>,
    pub smallest: Pack<V, U>,
    pub smallest_nonzero: Pack<V, U>,
}

impl<V: Vector, const U: usize> Spread<V, U> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { largest: Pack::constant(0.0), smallest: Pack::constant(1.0), smallest_nonzero: Pack::constant(1.0) }
    }

    #[inline(always)]
    pub fn include(&mut self, cell: Pack<V, U>) {
        self.largest = self.largest.max(cell);
        self.smallest = self.smallest.min(cell);
        self.smallest_nonzero =
            self.smallest_nonzero.min(cell.if_greater(Pack::constant(0.0), cell, Pack::constant(1.0)));
    }
}

/// Replaces logs by `exp(log − top)`, and lowers `lowest` to the lowest finite difference.
#[inline(always)]
pub(crate) fn exponentiate<V: Vector, const U: usize>(logs: &mut Pack<V, U>, top: Pack<V, U>, lowest: &mut Pack<V, U>) {
    let shifted = *logs - top;
    *lowest = lowest.min(shifted.if_greater(Pack::constant(f64::NEG_INFINITY), shifted, Pack::constant(0.0)));
    *logs = hmm_vector::exp(shifted);
}
