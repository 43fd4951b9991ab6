//! The larger chain that runs a model whose emissions depend on earlier states, as in Hamilton's form.
//!
//! Its states are *histories*: the state now and the `memory` states before it, read as the digits of a number with
//! the present state first. A sequence begins as if its first state had always held, so each path of the model is
//! exactly one path of histories, with the same probability.

use hmm_core::{Chain, Transitions};

use super::definition::Model;
use super::emission::Part;

const VALID: &str = "the probabilities are those of a valid chain, and the histories are within their limit";

/// The chain of histories.
pub(super) fn expanded(chain: &Chain, memory: usize) -> Chain {
    let states = chain.states();
    let pasts = states.pow(memory as u32);
    let moves = |history: usize| {
        let edges = chain.transitions().outgoing(history / pasts);
        let targets = edges.states.iter().map(move |&to| to as usize * pasts + history / states);
        targets.zip(edges.weights).map(move |(to, &probability)| (history, to, probability))
    };
    let transitions = Transitions::sparse(states * pasts, (0..states * pasts).flat_map(moves)).expect(VALID);
    let mut start = vec![0.0; states * pasts];
    for (state, &probability) in chain.start().iter().enumerate() {
        start[unchanged(state, states, memory)] = probability;
    }
    let end: Option<Vec<f64>> = chain.end().map(|end| (0..start.len()).map(|history| end[history / pasts]).collect());
    Chain::new(&start, transitions, end.as_deref()).expect(VALID)
}

/// The history in which one state has held throughout.
fn unchanged(state: usize, states: usize, memory: usize) -> usize {
    (0..=memory).fold(0, |history, _| history * states + state)
}

/// Sums each run of `group` numbers.
pub(crate) fn fold(values: &[f64], group: usize) -> Vec<f64> {
    values.chunks_exact(group).map(|histories| histories.iter().sum()).collect()
}

impl Model {
    /// How many states of the [`chain`](Self::chain) stand for each state of the model. They are consecutive. It is 1
    /// except in Hamilton's form, where they differ in the states that came before.
    #[inline]
    pub fn histories_per_state(&self) -> usize {
        self.histories_per_state
    }

    /// The state of the [`chain`](Self::chain) in which a sequence is when it begins in `state`.
    pub fn first_history(&self, state: usize) -> usize {
        unchanged(state, self.states().len(), self.memory())
    }

    /// The state of the [`chain`](Self::chain) that follows `history` when the model moves to `state`.
    pub fn next_history(&self, history: usize, state: usize) -> usize {
        state * self.histories_per_state + history / self.states().len()
    }

    /// How many earlier states an emission depends on, at most.
    pub(crate) fn memory(&self) -> usize {
        self.parts.iter().map(|part| part.family.memory()).max().unwrap_or(0)
    }

    /// How many consecutive states of the [`chain`](Self::chain) have the same density in a part.
    #[inline]
    pub(crate) fn histories_sharing(&self, part: &Part) -> usize {
        match self.histories_per_state {
            1 => 1,
            all => all / self.states().len().pow(part.family.memory() as u32),
        }
    }

    /// For each edge of the [`chain`](Self::chain), the number of the model's own edge that it takes.
    pub(crate) fn own_edges(&self) -> impl Iterator<Item = usize> {
        let of_history = |history: usize| self.chain.transitions().outgoing(history / self.histories_per_state).numbers;
        (0..self.chain().states()).flat_map(of_history).map(|&edge| edge as usize)
    }

    /// Sums the counts of an E-step on the [`chain`](Self::chain) into those of the model's own states and edges.
    pub fn fold_counts(&self, counts: hmm_core::Counts) -> hmm_core::Counts {
        let group = self.histories_per_state;
        if group == 1 {
            return counts;
        }
        let mut edges = vec![0.0; self.chain.transitions().edge_count()];
        self.own_edges().zip(&counts.edges).for_each(|(edge, count)| edges[edge] += count);
        hmm_core::Counts { start: fold(&counts.start, group), edges, end: fold(&counts.end, group), ..counts }
    }
}
