//! The order of a chain's silent states, and the ways through them from the start and to the end.

use super::edges::{Direction, Transitions};
use crate::error::{Error, Result};
use crate::numerics::LongLog;

#[derive(Clone, Debug)]
pub(super) struct Silent {
    /// The states from this one on are silent.
    pub first: usize,
    /// The silent states, each after all that lead to it.
    pub order: Vec<u32>,
    /// The place of each silent state in `order`.
    pub ranks: Vec<u32>,
    /// The probabilities as they were given, for all states.
    pub start: Vec<f64>,
    pub end: Option<Vec<f64>>,
}

impl Silent {
    /// Sorts the states from `first` on (Kahn 1962).
    pub fn new(transitions: &Transitions, first: usize, start: &[f64], end: Option<&[f64]>) -> Result<Self> {
        let neighbours =
            |direction, state: u32| transitions.feeding(direction, state as usize).split_at_state(first)[1].states;
        let states = first as u32..transitions.states() as u32;
        let mut waiting: Vec<usize> = states.clone().map(|state| neighbours(Direction::Forward, state).len()).collect();
        let mut order: Vec<u32> = states.clone().filter(|&state| waiting[state as usize - first] == 0).collect();
        let mut ranks = vec![0; waiting.len()];
        let mut rank = 0;
        while let Some(&state) = order.get(rank) {
            ranks[state as usize - first] = rank as u32;
            for &next in neighbours(Direction::Backward, state) {
                waiting[next as usize - first] -= 1;
                if waiting[next as usize - first] == 0 {
                    order.push(next);
                }
            }
            rank += 1;
        }
        // A state that is still waiting has a predecessor that is too, so going back must come round.
        let is_waiting = |state: &u32| waiting[*state as usize - first] > 0;
        if let Some(state) = states.into_iter().find(is_waiting) {
            let before = |state| neighbours(Direction::Forward, state as u32).iter().copied().find(is_waiting);
            return Err(Error::cycle(state as usize, |state| before(state).map_or(state, |before| before as usize)));
        }
        Ok(Self { first, order, ranks, start: start.to_vec(), end: end.map(<[f64]>::to_vec) })
    }

    /// The place of a silent state in a pass in `direction`.
    #[inline]
    pub fn rank(&self, direction: Direction, state: u32) -> u32 {
        let rank = self.ranks[state as usize - self.first];
        if direction == Direction::Forward { rank } else { !rank }
    }

    /// The silent states in the order of a pass in `direction`, and then the others.
    fn all_states(&self, direction: Direction) -> impl DoubleEndedIterator<Item = usize> {
        let last = self.order.len() - 1;
        let silent = (0..=last).map(move |at| self.order[if direction == Direction::Forward { at } else { last - at }]);
        silent.map(|state| state as usize).chain(0..self.first)
    }

    fn given(&self, direction: Direction) -> Option<&[f64]> {
        if direction == Direction::Forward { Some(&self.start) } else { self.end.as_deref() }
    }

    /// Forward, the log probability of reaching each state from the start without an observation. Backward, that of
    /// reaching the end from it, if there is an end.
    pub fn boundary_logs(&self, transitions: &Transitions, direction: Direction, takes_best: bool) -> Option<Vec<f64>> {
        let mut logs: Vec<f64> = self.given(direction)?.iter().copied().map(libm::log).collect();
        for state in self.all_states(direction) {
            let [_, edges] = transitions.feeding(direction, state).split_at_state(self.first);
            let routes = edges.states.iter().zip(edges.logs).map(|(&other, log)| logs[other as usize] + log);
            logs[state] = combine(routes.chain([logs[state]]), takes_best);
        }
        Some(logs)
    }

    /// For each silent state, the log probability of ending in it without any observation. Empty if there is no end.
    pub fn empty_routes(&self, transitions: &Transitions, takes_best: bool) -> Vec<f64> {
        let Some(end) = &self.end else { return Vec::new() };
        let arrivals = self.boundary_logs(transitions, Direction::Forward, takes_best).unwrap_or_default();
        arrivals.iter().zip(end).skip(self.first).map(|(arrival, &end)| arrival + libm::log(end)).collect()
    }

    /// See [`Chain::empty_log`](super::Chain::empty_log).
    pub fn empty_log(&self, transitions: &Transitions, takes_best: bool) -> f64 {
        if self.end.is_none() {
            return 0.0;
        }
        combine(self.empty_routes(transitions, takes_best).into_iter(), takes_best)
    }

    /// Shares out the `counts` of sequences that start, or end, in each state among the routes by which they
    /// can. The edges on those routes get their share, and `counts` keeps that of each given probability.
    pub fn count_boundary(
        &self,
        transitions: &Transitions,
        direction: Direction,
        counts: &mut [f64],
        edges: &mut [f64],
    ) {
        let Some((given, logs)) = self.given(direction).zip(self.boundary_logs(transitions, direction, false)) else {
            return;
        };
        for state in self.all_states(direction).rev().filter(|&state| logs[state].is_finite()) {
            let count = counts[state];
            let share = |log: f64| count * libm::exp(log - logs[state]);
            let [_, feeding] = transitions.feeding(direction, state).split_at_state(self.first);
            for ((&other, log), &edge) in feeding.states.iter().zip(feeding.logs).zip(feeding.numbers) {
                let flow = share(logs[other as usize] + log);
                edges[edge as usize] += flow;
                counts[other as usize] += flow;
            }
            counts[state] = share(libm::log(given[state]));
        }
    }
}

/// The log of the best of some routes, or else of their sum.
fn combine(logs: impl Iterator<Item = f64> + Clone, takes_best: bool) -> f64 {
    if takes_best { logs.fold(f64::NEG_INFINITY, f64::max) } else { LongLog::sum_exp(logs.map(LongLog::of)).head }
}
