//! The larger chain that runs a model whose emissions depend on earlier states, as in Hamilton's form.
//!
//! Its states are *histories*: the state now and the `memory` states before it, read as the digits of a number with
//! the present state first. A sequence begins as if its first state had always held, so each path of the model is
//! exactly one path of histories, with the same probability.
//!
//! Under [durations](super::dynamics::durations) a history is a state and its age instead.

use hmm_core::{Chain, Transitions};

use super::definition::Model;
use super::emission::Part;

/// The chain of histories.
pub(super) fn expanded(chain: &Chain, memory: usize) -> hmm_core::Result<Chain> {
    let states = chain.states();
    let pasts = states.pow(memory as u32);
    let moves = |history: usize| {
        let edges = chain.transitions().outgoing(history / pasts);
        let targets = edges.states.iter().map(move |&to| to as usize * pasts + history / states);
        targets.zip(edges.weights).map(move |(to, &probability)| (history, to, probability))
    };
    let transitions = Transitions::sparse(states * pasts, (0..states * pasts).flat_map(moves))?;
    let mut start = vec![0.0; states * pasts];
    for (state, &probability) in chain.start().iter().enumerate() {
        start[unchanged(state, states, memory)] = probability;
    }
    let end: Option<Vec<f64>> = chain.end().map(|end| (0..start.len()).map(|history| end[history / pasts]).collect());
    Chain::new(&start, transitions, end.as_deref())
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
    /// except in Hamilton's form, where they differ in the states that came before, and with durations, where they
    /// differ in how long the stay has lasted.
    #[inline]
    pub fn histories_per_state(&self) -> usize {
        self.histories_per_state
    }

    /// The state of the [`chain`](Self::chain) in which a sequence is when it begins in `state`.
    pub fn first_history(&self, state: usize) -> usize {
        match self.durations() {
            Some(_) => state * self.histories_per_state,
            None => unchanged(state, self.states().len(), self.memory()),
        }
    }

    /// The state of the [`chain`](Self::chain) that follows `history` when the model moves to `state`.
    pub fn next_history(&self, history: usize, state: usize) -> usize {
        let group = self.histories_per_state;
        state * group
            + match self.durations() {
                Some(_) if history / group == state => (history % group + 1).min(group - 1),
                Some(_) => 0,
                None if group == 1 => 0,
                None => history / self.states().len(),
            }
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

    /// The model's own edge that an edge of a chain with `group` histories for each state takes, if it takes one.
    pub(super) fn own_edge(&self, group: usize, from: usize, to: usize) -> Option<usize> {
        // With durations, a move is taken from the silent state that ends a stay.
        let from =
            if self.durations().is_some() { from.checked_sub(group * self.states().len())? } else { from / group };
        self.chain.transitions().edge_number(from, to / group)
    }

    /// Sums the counts of an E-step on the [`chain`](Self::chain) into those of the model's own states and edges.
    pub fn fold_counts(&self, counts: hmm_core::Counts) -> hmm_core::Counts {
        let group = self.histories_per_state;
        if group == 1 {
            return counts;
        }
        let mut edges = vec![0.0; self.chain.transitions().edge_count()];
        for ((from, to, _), count) in self.chain().transitions().edges().zip(&counts.edges) {
            self.own_edge(group, from, to).into_iter().for_each(|edge| edges[edge] += count);
        }
        let [start, end] = [&counts.start, &counts.end].map(|counts| fold(&counts[..self.chain().states()], group));
        hmm_core::Counts { start, edges, end, ..counts }
    }
}
