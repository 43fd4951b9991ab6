//! The larger chain that runs a model whose emissions depend on earlier states, as in Hamilton's form.
//!
//! A *past* is the `memory` states before the present one, read as the digits of a number with the latest first. A
//! *history* is the present state followed by its past. Every state of a running chain, of any kind, is paired with
//! every past. A sequence begins as if its first state had always held, so each path of the model is exactly one path
//! of the larger chain, with the same probability.

use hmm_core::{Chain, Transitions};

use super::state_map::{RunningChain, StateMap};
use crate::error::Result;

/// The numbering of the histories of so many `states`, which reach `memory` steps back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Histories {
    pub states: usize,
    pub memory: usize,
}

impl Histories {
    /// The number of pasts that a state may have.
    #[inline]
    pub fn pasts(self) -> usize {
        self.states.pow(self.memory as u32)
    }

    /// The history in which one state has held throughout.
    pub fn first(self, state: usize) -> usize {
        (0..=self.memory).fold(0, |history, _| history * self.states + state)
    }

    /// The history after a move to `state`.
    pub fn next(self, history: usize, state: usize) -> usize {
        state * self.pasts() + history / self.states
    }

    /// The map that shortens each history to a smaller `memory`.
    pub fn shortened(self, memory: usize) -> StateMap {
        let shorter = Self { memory, ..self };
        let copies = self.pasts() / shorter.pasts();
        StateMap::new(self.states * shorter.pasts(), (0..self.states * self.pasts()).map(|history| history / copies))
    }

    /// The history of each state of the chain that [`Histories::expand`] makes.
    pub fn of_expanded(self, inner: &RunningChain) -> StateMap {
        let pasts = self.pasts();
        let history = |pair: usize| inner.map.state(pair / pasts) * pasts + pair % pasts;
        StateMap::new(self.states * pasts, (0..inner.chain.states() * pasts).map(history))
    }

    /// Pairs each state of `inner` with each past, as `state * pasts + past`. No sequence may start in a silent state.
    pub fn expand(self, inner: &RunningChain) -> Result<RunningChain> {
        let pasts = self.pasts();
        let emitting = inner.chain.states();
        let moves = inner.chain.transitions();
        let size = moves.states() * pasts;
        let edges_from = |pair: usize| {
            let (from, past) = (pair / pasts, pair % pasts);
            // A silent state hands on the past that it was given.
            let next_past = if from < emitting { (inner.map.state(from) * pasts + past) / self.states } else { past };
            let edges = moves.outgoing(from);
            edges.states.iter().zip(edges.logs).map(move |(&to, &log)| (pair, to as usize * pasts + next_past, log))
        };
        let transitions = Transitions::from_logs(size, (0..size).flat_map(edges_from))?;
        let mut start = vec![0.0; size];
        for (state, &probability) in inner.chain.start().iter().enumerate() {
            start[state * pasts + self.first(inner.map.state(state)) % pasts] = probability;
        }
        let end: Option<Vec<f64>> =
            inner.chain.given_end().map(|end| (0..size).map(|pair| end[pair / pasts]).collect());
        let mut chain = Chain::new(&start, transitions, end.as_deref())?.with_silent(size - emitting * pasts)?;
        if inner.chain.step_values() > 0 {
            let value_of = |from: usize, to: usize| inner.chain.value_of(moves.edge_number(from / pasts, to / pasts)?);
            chain = chain.varying_in(inner.chain.step_values(), value_of)?;
        }
        let map = StateMap::new(emitting, (0..emitting * pasts).map(|pair| pair / pasts));
        let silent = (emitting * pasts..size).map(|pair| (pair / pasts) as u32).collect();
        Ok(RunningChain { chain, map, silent })
    }
}
