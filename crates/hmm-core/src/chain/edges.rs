//! A transition matrix, held as the edges into and out of each state.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Result, require};

/// The guard's error bound needs rows that never gain mass; this much is rounding.
pub(crate) const MOST_MASS: f64 = 1.0 + 1e-6;

/// The most states that a matrix may have.
pub(super) const MAX_STATES: usize = 1 << 20;

/// Up to this many states, logs are also kept as a whole matrix, which is quicker to look up.
const SMALL_STATES: usize = 128;

/// Which way a recursion runs through time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the first observation to the last.
    Forward = 0,
    /// From the last observation to the first.
    Backward = 1,
}

/// The edges at one state, in rising order of the state at their other end.
#[derive(Clone, Copy, Debug)]
pub struct Edges<'a> {
    /// The state at the other end of each edge.
    pub states: &'a [u32],
    /// Each edge's probability.
    pub weights: &'a [f64],
    /// Each edge's natural logarithm, which is finite.
    pub logs: &'a [f64],
    /// Each edge's place in the order of [`Transitions::edges`].
    pub numbers: &'a [u32],
}

impl Edges<'_> {
    /// The edges whose other end is below `state`, and the rest.
    #[inline(always)]
    pub(crate) fn split_at_state(self, state: usize) -> [Self; 2] {
        let at = self.states.partition_point(|&other| (other as usize) < state);
        [self.slice(0..at), self.slice(at..self.states.len())]
    }

    #[inline(always)]
    fn slice(self, range: Range<usize>) -> Self {
        Self {
            states: &self.states[range.clone()],
            weights: &self.weights[range.clone()],
            logs: &self.logs[range.clone()],
            numbers: &self.numbers[range],
        }
    }
}

#[derive(Clone, Copy)]
struct Edge {
    from: u32,
    to: u32,
    weight: f64,
    log: f64,
}

/// The edges that feed each state in one direction, state after state.
#[derive(Debug)]
struct Adjacency {
    offsets: Vec<usize>,
    states: Vec<u32>,
    weights: Vec<f64>,
    logs: Vec<f64>,
    numbers: Vec<u32>,
}

impl Adjacency {
    fn new(states: usize, edges: &[Edge], direction: Direction) -> Self {
        let ends = |edge: &Edge| match direction {
            Direction::Forward => (edge.to as usize, edge.from),
            Direction::Backward => (edge.from as usize, edge.to),
        };
        let mut offsets = vec![0; states + 1];
        edges.iter().for_each(|edge| offsets[ends(edge).0] += 1);
        (0..states).for_each(|state| offsets[state + 1] += offsets[state]);
        let mut adjacency = Self {
            offsets,
            states: vec![0; edges.len()],
            weights: vec![0.0; edges.len()],
            logs: vec![0.0; edges.len()],
            numbers: vec![0; edges.len()],
        };
        // Each offset moves back from the end of its state's edges to their start.
        for (number, edge) in edges.iter().enumerate().rev() {
            let (state, other) = ends(edge);
            adjacency.offsets[state] -= 1;
            let slot = adjacency.offsets[state];
            adjacency.states[slot] = other;
            adjacency.weights[slot] = edge.weight;
            adjacency.logs[slot] = edge.log;
            adjacency.numbers[slot] = number as u32;
        }
        adjacency
    }

    #[inline(always)]
    fn at(&self, state: usize) -> Edges<'_> {
        let all = Edges { states: &self.states, weights: &self.weights, logs: &self.logs, numbers: &self.numbers };
        all.slice(self.offsets[state]..self.offsets[state + 1])
    }
}

/// A transition matrix, held as its non-zero edges. Rows may sum to less than 1. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Transitions {
    /// Incoming edges, then outgoing ones: what feeds a state in each [`Direction`].
    feeds: Arc<[Adjacency; 2]>,
    small_logs: Option<Arc<[f64]>>,
    states: usize,
    lowest_log: f64,
}

impl Transitions {
    /// From a row-major matrix with one row per *from* state.
    pub fn dense(states: usize, matrix: &[f64]) -> Result<Self> {
        require!(
            states.checked_mul(states) == Some(matrix.len()),
            "transitions: {states} states need {states} × {states} values, not {}",
            matrix.len()
        );
        Self::sparse(states, matrix.iter().enumerate().map(|(at, &p)| (at / states, at % states, p)))
    }

    /// From `(from, to, probability)` in any order. Zeros are dropped.
    pub fn sparse(states: usize, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> Result<Self> {
        let edges = edges.into_iter().filter(|edge| edge.2 != 0.0);
        Self::build(states, edges.map(|(from, to, p)| (from, to, p, libm::log(p))))
    }

    /// From `(from, to, log)`, for probabilities that may be too small for a float. Logs of −∞ are dropped.
    pub fn from_logs(states: usize, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> Result<Self> {
        let edges = edges.into_iter().filter(|edge| edge.2 != f64::NEG_INFINITY);
        Self::build(states, edges.map(|(from, to, log)| (from, to, libm::exp(log), log)))
    }

    /// From `(from, to, weight, log)`. A weight may have underflowed where its log has not.
    pub(crate) fn build(states: usize, edges: impl Iterator<Item = (usize, usize, f64, f64)>) -> Result<Self> {
        require!((1..=MAX_STATES).contains(&states), "a chain needs 1 to {MAX_STATES} states, not {states}");
        let mut list = Vec::with_capacity(2 * states);
        let mut mass = vec![0.0; states];
        for (from, to, weight, log) in edges {
            require!(from.max(to) < states, "transitions: edge {from} → {to} leaves the {states} states");
            mass[from] += weight;
            require!(
                weight >= 0.0 && mass[from] <= MOST_MASS,
                "transitions: row {from} must hold probabilities that sum to at most 1, but has {weight}"
            );
            list.push(Edge { from: from as u32, to: to as u32, weight, log });
        }
        list.sort_unstable_by_key(|edge| (edge.from, edge.to));
        for pair in list.windows(2) {
            let Edge { from, to, .. } = pair[0];
            require!((from, to) != (pair[1].from, pair[1].to), "transitions: edge {from} → {to} is given twice");
        }
        let feeds = [Direction::Forward, Direction::Backward].map(|direction| Adjacency::new(states, &list, direction));
        let lowest_log = list.iter().map(|edge| edge.log).fold(0.0, f64::min);
        let small_logs = (states <= SMALL_STATES).then(|| {
            let mut logs = vec![f64::NEG_INFINITY; states * states];
            list.iter().for_each(|edge| logs[edge.from as usize * states + edge.to as usize] = edge.log);
            logs.into()
        });
        Ok(Self { feeds: Arc::new(feeds), small_logs, states, lowest_log })
    }

    /// The number of states.
    #[inline]
    pub fn states(&self) -> usize {
        self.states
    }

    /// The number of edges.
    pub fn edge_count(&self) -> usize {
        self.feeds[0].states.len()
    }

    /// Every `(from, to, probability)`, by *from* and then *to*. Counts per edge use this order.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> + '_ {
        (0..self.states).flat_map(|from| {
            let edges = self.outgoing(from);
            edges.states.iter().zip(edges.weights).map(move |(&to, &p)| (from, to as usize, p))
        })
    }

    /// The edges that leave `state`.
    #[inline(always)]
    pub fn outgoing(&self, state: usize) -> Edges<'_> {
        self.feeding(Direction::Backward, state)
    }

    /// The edges that enter `state`.
    #[inline(always)]
    pub fn incoming(&self, state: usize) -> Edges<'_> {
        self.feeding(Direction::Forward, state)
    }

    /// The edges that a step in `direction` sums over to reach `state`.
    #[inline(always)]
    pub fn feeding(&self, direction: Direction, state: usize) -> Edges<'_> {
        self.feeds[direction as usize].at(state)
    }

    /// The place of an edge in the order of [`Transitions::edges`], if there is such an edge.
    #[inline]
    pub fn edge_number(&self, from: usize, to: usize) -> Option<usize> {
        let edges = self.outgoing(from);
        let found = if edges.states.len() == self.states { Ok(to) } else { edges.states.binary_search(&(to as u32)) };
        found.ok().map(|at| edges.numbers[at] as usize)
    }

    /// The log probability of moving from one state to another; −∞ without an edge.
    #[inline]
    pub fn log(&self, from: usize, to: usize) -> f64 {
        self.edge_number(from, to).map_or(f64::NEG_INFINITY, |edge| self.feeds[1].logs[edge])
    }

    /// Whether every edge is present.
    pub fn is_full(&self) -> bool {
        self.edge_count() / self.states == self.states
    }

    /// The row-major matrix of logs, if the matrix is full or small.
    #[inline]
    pub(crate) fn log_matrix(&self) -> Option<&[f64]> {
        self.small_logs.as_deref().or_else(|| self.is_full().then_some(&self.feeds[1].logs))
    }

    /// Whether following edges costs less than multiplying by the whole matrix.
    pub fn is_sparse(&self) -> bool {
        self.states > 8 && self.edge_count().saturating_mul(3) < self.states.saturating_mul(self.states)
    }

    /// The log of the least likely edge.
    #[inline]
    pub fn lowest_log(&self) -> f64 {
        self.lowest_log
    }
}
