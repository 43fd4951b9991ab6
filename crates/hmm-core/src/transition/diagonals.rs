//! The edges of a sparse matrix that lie along a few diagonals, as nearly all of a left-to-right chain's do.
//!
//! A loop along a diagonal looks up no state's number, and for a single sequence it vectorises.

use std::ops::Range;

use crate::chain::{Direction, Transitions};
use crate::kernel::Kernel;

/// Shorter diagonals would not repay entering their loops.
const SHORTEST: usize = 6;

/// The edges that feed some consecutive states. Each state's sources come just after those of the state before.
pub(super) struct Diagonals<N> {
    pub states: Range<usize>,
    /// For each diagonal, its first source and its weights. There are at least two.
    lines: Vec<(usize, Vec<N>)>,
}

impl<N: Copy> Diagonals<N> {
    /// Every stretch of such states that is long enough, in order.
    pub fn all<K: Kernel<Number = N>>(kernel: &K, transitions: &Transitions, direction: Direction) -> Vec<Self> {
        let sources = |state: usize| transitions.feeding(direction, state).states;
        let follows =
            |state: usize| sources(state - 1).iter().map(|source| source + 1).eq(sources(state).iter().copied());
        let mut stretches = Vec::new();
        let mut first = 0;
        for end in 1..=transitions.states() {
            if end == transitions.states() || !follows(end) {
                if end - first >= SHORTEST && sources(first).len() >= 2 {
                    stretches.push(Self::new(kernel, transitions, direction, first..end));
                }
                first = end;
            }
        }
        stretches
    }

    fn new<K: Kernel<Number = N>>(
        kernel: &K,
        transitions: &Transitions,
        direction: Direction,
        states: Range<usize>,
    ) -> Self {
        let line = |(at, &source): (usize, &u32)| {
            let feeds = states.clone().map(|state| transitions.feeding(direction, state));
            (source as usize, feeds.map(|edges| kernel.weight(edges.weights[at], edges.logs[at])).collect())
        };
        let first_sources = transitions.feeding(direction, states.start).states;
        Self { lines: first_sources.iter().enumerate().map(line).collect(), states }
    }

    /// Sets `to`, which has a cell for each of its states. The terms are added in the order of their sources.
    #[inline(always)]
    pub fn propagate<K: Kernel<Number = N>>(&self, kernel: &K, from: &[K::Cell], to: &mut [K::Cell])
    where
        K::Cell: From<N>,
    {
        let [(first, first_weights), (second, second_weights), others @ ..] = &self.lines[..] else { return };
        let sources = from[*first..].iter().zip(&from[*second..]);
        let weights = first_weights.iter().zip(second_weights);
        for ((cell, (&x, &y)), (&a, &b)) in to.iter_mut().zip(sources).zip(weights) {
            *cell = kernel.dot(&[x, y], &[a.into(), b.into()]);
        }
        for (first, weights) in others {
            for ((cell, &source), &weight) in to.iter_mut().zip(&from[*first..]).zip(weights) {
                *cell = kernel.multiply_add(source, weight.into(), *cell);
            }
        }
    }
}
