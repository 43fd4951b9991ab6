//! The running chain of formats 1 and 2, rebuilt from the model's file. Their fingerprint covers every bit of it.

use libm::exp;

use super::stays::{log_add, log_odds};
use crate::stream::layout::Move;
use crate::{Durations, Jump, Model};

/// `(from, to, probability)`.
type Edge = (usize, usize, f64);

pub(super) struct OldChain {
    pub start: Vec<f64>,
    /// Empty if the model has none.
    pub end: Vec<f64>,
    /// By *from*, and then by *to*.
    pub edges: Vec<Edge>,
    /// What the values of a step stood for, if the chain varied.
    pub moves: Vec<Move>,
}

impl OldChain {
    /// The chain of a model, unless its rows could not have had so many `entries`.
    pub fn new(model: &Model, entries: usize) -> Option<Self> {
        let states = model.states().len();
        let chain = model.state_chain().clone().with_silent(model.silent().len()).ok()?;
        let edges: Vec<Edge> = chain.transitions().edges().collect();
        let has_effects = model.transition_effects().next().is_some();
        let moves = edges.iter().filter(|_| has_effects).map(between).collect();
        let end = chain.end().unwrap_or_default().to_vec();
        let plain = Self { start: chain.start()[..states].to_vec(), end, edges, moves };
        let histories = entries / states;
        let mut old = match (model.durations(), model.jump(), model.transition_rates()) {
            (Some(durations), ..) if histories > 1 => plain.with_ages(durations, histories),
            (_, Some((jump, landings)), _) => plain.with_jumps(jump, landings),
            (.., Some(rates)) => plain.with_rates(rates),
            _ if histories > 1 => plain.with_earlier_states(histories),
            _ => plain,
        };
        old.edges.sort_by_key(|&(from, to, _)| (from, to));
        (old.start.len() == entries).then_some(old)
    }

    /// Each state's ages come in a row, and after all of them a silent state for each, which ends its stays.
    fn with_ages(self, durations: &Durations, ages: usize) -> Self {
        let states = self.start.len();
        let exit = |state: usize| states * ages + state;
        let mut logs: Vec<Edge> =
            self.edges.iter().map(|&(from, to, p)| (exit(from), to * ages, libm::log(p))).collect();
        let mut start = vec![0.0; states * ages];
        for (state, mean) in durations.means().iter().enumerate() {
            let first = state * ages;
            for (age, odds) in log_odds(mean - 1.0, durations.sizes().get(state).copied(), ages).into_iter().enumerate()
            {
                logs.push((first + age, first + (age + 1).min(ages - 1), -log_add(0.0, -odds)));
                logs.push((first + age, exit(state), -log_add(0.0, odds)));
            }
            start[first] = through_logs(self.start[state]);
        }
        let edges = logs.into_iter().filter(|edge| edge.2.is_finite()).map(|(from, to, log)| (from, to, exp(log)));
        Self { start, edges: edges.collect(), ..self }
    }

    /// Every jump passed through one silent state.
    fn with_jumps(self, jump: Jump, landings: &[f64]) -> Self {
        let hub = landings.len();
        let probability = if let Jump::Probability(probability) = jump { probability } else { 0.5 };
        let mut edges = Vec::new();
        for (state, &landing) in landings.iter().enumerate() {
            edges.extend([(state, state, 1.0 - probability), (state, hub, probability), (hub, state, landing)]);
        }
        edges.retain(|edge| edge.2 > 0.0);
        // After these two came the probability of ending in the same state, once for each distinct landing.
        let mut distinct: Vec<usize> = (0..hub).collect();
        distinct.sort_by(|&a, &b| landings[a].total_cmp(&landings[b]));
        distinct.dedup_by_key(|state| landings[*state]);
        let returns = distinct.into_iter().map(|state| between(&(state, state, 0.0)));
        let moves = [Move::NoJump, Move::Jump].into_iter().chain(returns).filter(|_| matches!(jump, Jump::Rate(_)));
        Self { start: self.start.into_iter().map(through_logs).collect(), edges, moves: moves.collect(), ..self }
    }

    /// An edge led from each state to every state that it can reach.
    fn with_rates(self, rates: &[Edge]) -> Self {
        let states = self.start.len();
        let mut edges = Vec::new();
        for from in 0..states {
            let mut is_reached = vec![false; states];
            let mut pending = vec![from];
            while let Some(state) = pending.pop() {
                if !std::mem::replace(&mut is_reached[state], true) {
                    let leaving = rates[rates.partition_point(|rate| rate.0 < state)..].iter();
                    pending.extend(leaving.take_while(|rate| rate.0 == state).map(|rate| rate.1));
                }
            }
            edges.extend((0..states).filter(|&to| is_reached[to]).map(|to| (from, to, 1.0 / states as f64)));
        }
        Self { moves: edges.iter().map(between).collect(), edges, ..self }
    }

    /// In Hamilton's form, a history was the number whose digits are the state and those before it.
    fn with_earlier_states(self, pasts: usize) -> Self {
        let states = self.start.len();
        let mut start = vec![0.0; states * pasts];
        for (state, &probability) in self.start.iter().enumerate() {
            // A sequence began with the history whose digits are all the same.
            start[state * ((states * pasts - 1) / (states - 1).max(1))] = probability;
        }
        let of_edge = |&(from, to, p): &Edge| {
            (from * pasts..(from + 1) * pasts).map(move |history| (history, to * pasts + history / states, p))
        };
        let end = self.end.iter().flat_map(|&end| std::iter::repeat_n(end, pasts)).collect();
        Self { start, end, edges: self.edges.iter().flat_map(of_edge).collect(), moves: self.moves }
    }
}

fn between(&(from, to, _): &Edge) -> Move {
    Move::Between(from as u32, to as u32)
}

/// The start of a chain with silent states was rounded on its way through logs.
fn through_logs(probability: f64) -> f64 {
    exp(libm::log(probability))
}
