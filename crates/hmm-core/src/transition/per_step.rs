//! A matrix that differs at every step. Its weights arrive as emissions do: a block at a time, in lanes.

use super::operator::{Transition, best_edge};
use crate::chain::{Direction, Transitions};
use crate::kernel::Kernel;

/// The edges of a varying chain.
#[derive(Clone)]
pub(crate) struct PerStep(pub Transitions);

impl<K: Kernel> Transition<K> for PerStep {
    #[inline(always)]
    fn propagate(
        &mut self,
        kernel: &K,
        direction: Direction,
        weights: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    ) {
        let zero = kernel.cell(K::DOMAIN.zero());
        for (state, cell) in to.iter_mut().enumerate() {
            let edges = self.0.feeding(direction, state);
            let mut sum = zero;
            for (&other, &number) in edges.states.iter().zip(edges.numbers) {
                sum = kernel.multiply_add(from[other as usize], weights[number as usize], sum);
            }
            *cell = sum;
        }
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &K, weights: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let edges = self.0.incoming(state as usize);
        let weights = edges.numbers.iter().map(|&number| weights[number as usize]);
        best_edge(kernel, from, lane, edges.states.iter().copied().zip(weights))
    }

    #[inline(always)]
    fn pairs(&mut self, kernel: &K, weights: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        let states = self.0.states();
        let rows = from.chunks_exact(states).zip(to.chunks_exact(states));
        for ((from, to), weights) in rows.zip(weights.chunks_exact_mut(counts.len().max(1))) {
            for (state, &share) in from.iter().enumerate() {
                let edges = self.0.outgoing(state);
                for (&next, &number) in edges.states.iter().zip(edges.numbers) {
                    let pair = &mut weights[number as usize];
                    *pair = kernel.multiply(kernel.multiply(share, *pair), to[next as usize]);
                    counts[number as usize] += kernel.probability(pair);
                }
            }
        }
    }
}
