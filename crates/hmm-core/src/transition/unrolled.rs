//! A matrix of very few states, for kernels in log space, which cannot count pairs as [`Dense`](super::Dense) does.

use super::operator::Transition;
use super::sparse::Sparse;
use crate::chain::{Direction, Transitions};
use crate::kernel::Kernel;

/// A sum for each of `STATES` states. With no loop of unknown length, the rows stay in registers.
#[derive(Clone)]
pub struct Unrolled<K: Kernel, const STATES: usize> {
    /// `weights[direction][target][source]`.
    weights: [[[K::Cell; STATES]; STATES]; 2],
    for_pairs: Sparse<K>,
}

impl<K: Kernel, const STATES: usize> Unrolled<K, STATES> {
    /// Lays out the matrix, which must have `STATES` states.
    pub fn new(kernel: &K, transitions: &Transitions) -> Self {
        let feeding = |direction: Direction, target: usize| {
            let edges = transitions.feeding(direction, target);
            let mut weights = [kernel.cell(K::DOMAIN.zero()); STATES];
            for (at, &source) in edges.states.iter().enumerate() {
                weights[source as usize] = kernel.weight(edges.weights[at], edges.logs[at]).into();
            }
            weights
        };
        let weights = [Direction::Forward, Direction::Backward]
            .map(|direction| std::array::from_fn(|target| feeding(direction, target)));
        Self { weights, for_pairs: Sparse::new(kernel, transitions) }
    }
}

impl<K: Kernel, const STATES: usize> Transition<K> for Unrolled<K, STATES> {
    #[inline(always)]
    fn propagate(&mut self, kernel: &K, direction: Direction, _: &[K::Cell], from: &[K::Cell], to: &mut [K::Cell]) {
        for (cell, weights) in to.iter_mut().zip(&self.weights[direction as usize]) {
            *cell = kernel.dot(from, weights);
        }
    }

    #[inline(always)]
    fn pairs(&mut self, kernel: &K, weights: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        self.for_pairs.pairs(kernel, weights, from, to, counts);
    }
}
