//! Silent states, which are passed in order within the step (Durbin et al. 1998, section 3.4).
//!
//! ```text
//! s(k)  = Σᵢ from(i) aᵢₖ + Σₗ s(l) aₗₖ     for each silent k, after all silent l that lead to it
//! to(j) = Σᵢ from(i) aᵢⱼ + Σₗ s(l) aₗⱼ
//! ```
//!
//! Any of the edges may vary by step.

use std::sync::Arc;

use super::operator::Transition;
use crate::chain::{Chain, Direction, Routes};
use crate::kernel::Kernel;
use crate::numerics::LongLog;

/// An edge's probability: its own, or one of the step's values.
#[derive(Clone, Copy)]
pub(super) enum Weight<N> {
    Fixed(N),
    Varying(u32),
}

impl<N: Copy> Weight<N> {
    /// That of the edge with this number, probability and log.
    pub fn new<K: Kernel<Number = N>>(kernel: &K, chain: &Chain, edge: u32, probability: f64, log: f64) -> Self {
        chain
            .value_of(edge as usize)
            .map_or(Self::Fixed(kernel.weight(probability, log)), |at| Self::Varying(at as u32))
    }

    #[inline(always)]
    pub fn cell<C: Copy + From<N>>(self, values: &[C]) -> C {
        match self {
            Self::Fixed(number) => number.into(),
            Self::Varying(at) => values[at as usize],
        }
    }
}

/// The edges that feed some states, in the order in which those are computed.
struct Feeds<N> {
    /// Each state, and the number of its edges.
    states: Vec<(u32, u32)>,
    /// The state at the other end of each edge, and its weight.
    edges: Vec<(u32, Weight<N>)>,
}

impl<N: Copy> Feeds<N> {
    fn new<K: Kernel<Number = N>>(
        kernel: &K,
        chain: &Chain,
        direction: Direction,
        order: impl Iterator<Item = u32>,
    ) -> Self {
        let mut feeds = Self { states: Vec::new(), edges: Vec::new() };
        for state in order {
            let edges = chain.transitions().feeding(direction, state as usize);
            let weight = |at: usize| Weight::new(kernel, chain, edges.numbers[at], edges.weights[at], edges.logs[at]);
            feeds.states.push((state, edges.states.len() as u32));
            feeds.edges.extend((0..edges.states.len()).map(|at| (edges.states[at], weight(at))));
        }
        feeds
    }

    #[inline(always)]
    fn by_state(&self) -> impl Iterator<Item = (usize, &[(u32, Weight<N>)])> {
        let mut rest = &self.edges[..];
        self.states.iter().map(move |&(state, count)| {
            let own;
            (own, rest) = rest.split_at(count as usize);
            (state as usize, own)
        })
    }
}

/// Σ `cells[other]` × weight, over some edges.
#[inline(always)]
fn sum<K: Kernel>(kernel: &K, edges: &[(u32, Weight<K::Number>)], values: &[K::Cell], cells: &[K::Cell]) -> K::Cell {
    let Some((&(first, weight), others)) = edges.split_first() else { return kernel.cell(K::DOMAIN.zero()) };
    let mut sum = kernel.multiply(cells[first as usize], weight.cell(values));
    for &(other, weight) in others {
        sum = kernel.multiply_add(cells[other as usize], weight.cell(values), sum);
    }
    sum
}

/// The edges of a chain with silent states, or of one whose edges share the values of a step.
#[derive(Clone)]
pub(crate) struct Silent<K: Kernel> {
    chain: Chain,
    /// For each direction: what feeds the silent states, and what feeds the others.
    feeds: Arc<[[Feeds<K::Number>; 2]; 2]>,
    /// Scratch memory: for each direction, a cell for every state. The silent ones come last.
    cells: [Vec<K::Cell>; 2],
    /// Scratch memory for the ξ of each edge, and of each of a step's values.
    edge_pairs: Vec<K::Cell>,
    value_pairs: Vec<K::Cell>,
}

impl<K: Kernel> Silent<K> {
    pub fn new(kernel: &K, chain: &Chain) -> Self {
        let emitting = |direction| Feeds::new(kernel, chain, direction, 0..chain.states() as u32);
        let order = || chain.silent_states().iter().copied();
        let forward = [Feeds::new(kernel, chain, Direction::Forward, order()), emitting(Direction::Forward)];
        let backward = [Feeds::new(kernel, chain, Direction::Backward, order().rev()), emitting(Direction::Backward)];
        let cells = vec![kernel.cell(K::DOMAIN.zero()); chain.transitions().states()];
        Self {
            chain: chain.clone(),
            feeds: Arc::new([forward, backward]),
            cells: [cells.clone(), cells],
            edge_pairs: Vec::new(),
            value_pairs: Vec::new(),
        }
    }

    /// Takes a row on to the silent states.
    #[inline(always)]
    fn reach_silent_states(&mut self, kernel: &K, direction: Direction, values: &[K::Cell], row: &[K::Cell]) {
        let cells = &mut self.cells[direction as usize];
        cells[..row.len()].copy_from_slice(row);
        for (state, edges) in self.feeds[direction as usize][0].by_state() {
            cells[state] = sum(kernel, edges, values, cells);
        }
    }

    /// Adds the ξ of one step to each edge's, and replaces the step's values by theirs.
    #[inline(always)]
    fn add_pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell]) {
        self.reach_silent_states(kernel, Direction::Forward, values, from);
        self.reach_silent_states(kernel, Direction::Backward, values, to);
        self.value_pairs.clear();
        self.value_pairs.resize(values.len(), kernel.cell(K::DOMAIN.zero()));
        let [before, after] = &self.cells;
        for feeds in &self.feeds[Direction::Backward as usize] {
            for (state, edges) in feeds.by_state() {
                let numbers = self.chain.transitions().outgoing(state).numbers;
                for (&(next, weight), &number) in edges.iter().zip(numbers) {
                    let pair =
                        kernel.multiply(kernel.multiply(before[state], weight.cell(values)), after[next as usize]);
                    self.edge_pairs[number as usize] = kernel.add(self.edge_pairs[number as usize], pair);
                    if let Weight::Varying(at) = weight {
                        self.value_pairs[at as usize] = kernel.add(self.value_pairs[at as usize], pair);
                    }
                }
            }
        }
        values.copy_from_slice(&self.value_pairs);
    }
}

// These are kept out of line, so that the loops of plain chains stay as short as they are without them.
impl<K: Kernel> Transition<K> for Silent<K> {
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
                self.reach_silent_states(kernel, direction, values, from);
                for (state, edges) in self.feeds[direction as usize][1].by_state() {
                    to[state] = sum(kernel, edges, values, &self.cells[direction as usize]);
                }
            },
        );
    }

    #[inline(never)]
    fn predecessor(&self, kernel: &K, values: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let log =
            |cell: &K::Cell| LongLog { head: kernel.value(cell, lane), tail: kernel.residue(cell).unwrap_or(0.0) };
        let routes = Routes { chain: &self.chain, value: &|at| log(&values[at]), is_on_grid: true };
        routes.best_predecessor(&|other| log(&from[other as usize]), state)
    }

    #[inline(never)]
    fn pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        let (states, width) = (self.chain.states(), self.chain.step_values());
        K::enter(
            #[inline(always)]
            || {
                self.edge_pairs.clear();
                self.edge_pairs.resize(counts.len(), kernel.cell(K::DOMAIN.zero()));
                for (step, (from, to)) in from.chunks_exact(states).zip(to.chunks_exact(states)).enumerate() {
                    self.add_pairs(kernel, &mut values[step * width..][..width], from, to);
                }
                for (count, pairs) in counts.iter_mut().zip(&self.edge_pairs) {
                    *count += kernel.probability(pairs);
                }
            },
        );
    }
}
