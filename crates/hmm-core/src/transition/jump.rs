//! A diagonal plus one outer product: each state stays, or else jumps by way of the chain's only silent state.
//!
//! ```text
//! to(j) = from(j) stayⱼ + [Σᵢ from(i) exitᵢ] landingⱼ
//! ```
//!
//! That is what [`Silent`] computes for such a chain. Written on whole rows, it vectorises for a single sequence too.

use std::ops::Range;
use std::sync::Arc;

use super::operator::Transition;
use super::silent::{Silent, Weight};
use crate::chain::{Chain, Direction};
use crate::kernel::Kernel;

#[derive(Clone)]
pub(crate) struct Jump<K: Kernel> {
    /// The stays of all states, then their exits, and then their landings.
    weights: Vec<K::Cell>,
    /// The runs of those that take one of the step's values, and which.
    varying: Arc<[(Range<usize>, u32)]>,
    /// For what is not done at every step.
    edges: Silent<K>,
}

impl<K: Kernel> Jump<K> {
    /// Whether a chain has this shape.
    pub fn suits(chain: &Chain) -> bool {
        let hub = chain.states();
        chain.silent_states().len() == 1
            && chain.transitions().edges().all(|(from, to, _)| from == to || from.max(to) == hub)
    }

    pub fn new(kernel: &K, chain: &Chain) -> Self {
        let hub = chain.states();
        let ends = (0..hub).map(|state| (state, state));
        let ends = ends.chain((0..hub).map(|state| (state, hub))).chain((0..hub).map(|state| (hub, state)));
        let mut weights = vec![kernel.cell(K::DOMAIN.zero()); 3 * hub];
        let mut varying: Vec<(Range<usize>, u32)> = Vec::new();
        for (place, (from, to)) in ends.enumerate() {
            let edges = chain.transitions().outgoing(from);
            let Ok(at) = edges.states.binary_search(&(to as u32)) else { continue };
            let weight = Weight::new(kernel, chain, edges.numbers[at], edges.weights[at], edges.logs[at]);
            match (weight, varying.last_mut()) {
                (Weight::Fixed(number), _) => weights[place] = number.into(),
                (Weight::Varying(value), Some((run, own))) if (run.end, *own) == (place, value) => run.end += 1,
                (Weight::Varying(value), _) => varying.push((place..place + 1, value)),
            }
        }
        Self { weights, varying: varying.into(), edges: Silent::new(kernel, chain) }
    }
}

impl<K: Kernel> Transition<K> for Jump<K> {
    #[inline(never)]
    fn propagate(
        &mut self,
        kernel: &K,
        direction: Direction,
        values: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    ) {
        K::enter(
            #[inline(always)]
            || {
                for (run, value) in self.varying.iter() {
                    self.weights[run.clone()].fill(values[*value as usize]);
                }
                let (stays, jumps) = self.weights.split_at(from.len());
                let (exits, landings) = jumps.split_at(from.len());
                let (leaving, arriving) =
                    if direction == Direction::Forward { (exits, landings) } else { (landings, exits) };
                let jumping = kernel.dot(from, leaving);
                for (((cell, &share), &stay), &arrival) in to.iter_mut().zip(from).zip(stays).zip(arriving) {
                    *cell = kernel.multiply_add(jumping, arrival, kernel.multiply(share, stay));
                }
            },
        );
    }

    fn predecessor(&self, kernel: &K, values: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        self.edges.predecessor(kernel, values, from, lane, state)
    }

    fn pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        self.edges.pairs(kernel, values, from, to, counts);
    }
}
