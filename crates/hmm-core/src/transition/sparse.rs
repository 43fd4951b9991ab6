//! A list of edges: a step costs what its edges cost.

use std::ops::Range;
use std::sync::Arc;

use super::diagonals::Diagonals;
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
    /// A second copy of the edges that lie along diagonals, which have a quicker loop.
    diagonals: Vec<Diagonals<N>>,
}

impl<N> Feeds<N> {
    #[inline(always)]
    fn of(&self, states: Range<usize>) -> impl Iterator<Item = &[(u32, N)]> {
        let mut rest = &self.edges[self.offsets[states.start] as usize..];
        self.offsets[states.start..states.end + 1].windows(2).map(move |range| {
            let edges;
            (edges, rest) = rest.split_at((range[1] - range[0]) as usize);
            edges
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
            let diagonals = Diagonals::all(kernel, transitions, direction);
            let mut feeds = Feeds { offsets: vec![0], edges: Vec::with_capacity(transitions.edge_count()), diagonals };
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
        let (feeds, zero) = (&self.feeds[direction as usize], kernel.cell(K::DOMAIN.zero()));
        let mut done = 0;
        for stretch in 0..feeds.diagonals.len() + 1 {
            // The states before each stretch of diagonals, and those after the last, go edge by edge.
            let mut states = done..to.len();
            if let Some(diagonals) = feeds.diagonals.get(stretch) {
                diagonals.propagate(kernel, from, &mut to[diagonals.states.clone()]);
                states.end = diagonals.states.start;
                done = diagonals.states.end;
            }
            for (cell, edges) in to[states.clone()].iter_mut().zip(feeds.of(states)) {
                *cell = match *edges {
                    [] => zero,
                    // Entering a loop would cost as much as the second edge.
                    [(first, a), (second, b)] => {
                        kernel.dot(&[from[first as usize], from[second as usize]], &[a.into(), b.into()])
                    }
                    _ => kernel.sum_of_products(
                        edges.len(),
                        #[inline(always)]
                        |at| [from[edges[at].0 as usize], edges[at].1.into()],
                    ),
                };
            }
        }
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &K, _: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let Feeds { offsets, edges, .. } = &self.feeds[Direction::Forward as usize];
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
            for (state, edges) in outgoing.of(0..states).enumerate() {
                for (&(next, weight), count) in edges.iter().zip(&mut counts) {
                    let next = next as usize;
                    let sum = kernel.sum_of_products(
                        steps,
                        #[inline(always)]
                        |step| [from[step * states + state], to[step * states + next]],
                    );
                    *count += kernel.probability(&kernel.multiply(sum, weight.into()));
                }
            }
        }
    }
}
