//! A list of edges: a step costs what its edges cost.

use std::sync::Arc;

use super::operator::{Transition, best_edge};
use crate::chain::{Direction, Transitions};
use crate::kernel::Kernel;

/// The steps whose products are summed in registers before they are added to an edge's count.
const COUNT_STEPS: usize = 8;

/// The edges that feed each state in one direction.
struct Feeds<N> {
    /// Where each state's edges start, and where the last one's end.
    offsets: Vec<u32>,
    /// The state at the other end of each edge, and its weight.
    edges: Vec<(u32, N)>,
}

impl<N> Feeds<N> {
    #[inline(always)]
    fn by_state(&self) -> impl Iterator<Item = &[(u32, N)]> {
        let mut rest = &self.edges[..];
        self.offsets.windows(2).map(move |range| {
            let own;
            (own, rest) = rest.split_at((range[1] - range[0]) as usize);
            own
        })
    }
}

/// A transition matrix held as its edges, for any kernel.
#[derive(Clone)]
pub struct Sparse<K: Kernel> {
    feeds: Arc<[Feeds<K::Number>; 2]>,
}

impl<K: Kernel> Sparse<K> {
    /// Lists the edges.
    pub fn new(kernel: &K, transitions: &Transitions) -> Self {
        let list = |direction: Direction| {
            let mut feeds = Feeds { offsets: vec![0], edges: Vec::with_capacity(transitions.edge_count()) };
            for state in 0..transitions.states() {
                let edges = transitions.feeding(direction, state);
                let weights = edges.weights.iter().zip(edges.logs).map(|(&p, &log)| kernel.weight(p, log));
                feeds.edges.extend(edges.states.iter().copied().zip(weights));
                feeds.offsets.push(feeds.edges.len() as u32);
            }
            feeds
        };
        Self { feeds: Arc::new([list(Direction::Forward), list(Direction::Backward)]) }
    }
}

impl<K: Kernel> Transition<K> for Sparse<K> {
    #[inline(always)]
    fn propagate(&mut self, kernel: &K, direction: Direction, _: &[K::Cell], from: &[K::Cell], to: &mut [K::Cell]) {
        let zero = kernel.cell(K::DOMAIN.zero());
        for (cell, edges) in to.iter_mut().zip(self.feeds[direction as usize].by_state()) {
            let Some((&(first, weight), others)) = edges.split_first() else {
                *cell = zero;
                continue;
            };
            let mut sum = kernel.multiply(from[first as usize], weight.into());
            // Left-to-right chains mostly stay or move on by one, and entering a loop would cost as much as that edge.
            if let [(other, weight)] = *others {
                sum = kernel.multiply_add(from[other as usize], weight.into(), sum);
            } else {
                for &(other, weight) in others {
                    sum = kernel.multiply_add(from[other as usize], weight.into(), sum);
                }
            }
            *cell = sum;
        }
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &K, _: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let Feeds { offsets, edges } = &self.feeds[Direction::Forward as usize];
        let edges = &edges[offsets[state as usize] as usize..offsets[state as usize + 1] as usize];
        best_edge(kernel, from, lane, edges.iter().map(|&(other, weight)| (other, weight.into())))
    }

    #[inline(always)]
    fn pairs(&mut self, kernel: &K, _: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        let outgoing = &self.feeds[Direction::Backward as usize];
        let states = outgoing.offsets.len() - 1;
        for (from, to) in from.chunks(COUNT_STEPS * states).zip(to.chunks(COUNT_STEPS * states)) {
            let steps = from.len() / states;
            let mut counts = counts.iter_mut();
            for (state, edges) in outgoing.by_state().enumerate() {
                for (&(next, weight), count) in edges.iter().zip(&mut counts) {
                    let next = next as usize;
                    let mut sum = kernel.multiply(from[state], to[next]);
                    for step in 1..steps {
                        sum = kernel.multiply_add(from[step * states + state], to[step * states + next], sum);
                    }
                    *count += kernel.probability(&kernel.multiply(sum, weight.into()));
                }
            }
        }
    }
}
