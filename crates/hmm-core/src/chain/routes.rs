//! The routes through silent states between two states that emit, for algorithms that follow single moves.

use std::cell::Cell;

use super::definition::Chain;
use super::edges::{Direction, Edges};
use crate::numerics::{LongLog, on_grid};

/// A silent state that at least this many silent ones lead to is a *hub*, as the end of a profile's domains is.
const HUB_EDGES: usize = 8;
/// The ways into a hub are as many as the states, so only a few hubs get a list of them.
const MOST_HUBS: usize = 8;

thread_local! {
    /// Empty scratch memory for a walk. A traceback takes one at every step, and would otherwise allocate for each.
    static PENDING: Cell<Vec<(u32, u32, LongLog)>> = const { Cell::new(Vec::new()) };
}

/// What is worked out once for a chain, so that a traceback need not search every route at every step.
#[derive(Default)]
pub(crate) struct Shortcuts {
    /// For each state, the place of the likeliest edge into it, unless that may change from step to step.
    likeliest: Vec<Option<usize>>,
    /// Each hub that no varying edge leads to, with the best way into it from each state that emits.
    hubs: Vec<(u32, Vec<(u32, f64)>)>,
}

impl Shortcuts {
    /// The shortcuts of a chain [for Viterbi](Chain::for_viterbi).
    pub fn new(chain: &Chain) -> Self {
        let is_hub = |state: &&u32| {
            let [_, from_silent] = chain.transitions().incoming(**state as usize).split_at_state(chain.states());
            from_silent.states.len() >= HUB_EDGES
        };
        let with_ways = |&hub: &u32| {
            let varies = Cell::new(false);
            let note_variation = |_| {
                varies.set(true);
                LongLog::of(0.0)
            };
            let ways = Routes { chain, value: &note_variation, is_on_grid: true }.feeding(Direction::Forward, hub);
            (!varies.get()).then_some((hub, ways))
        };
        Self {
            likeliest: (0..chain.transitions().states()).map(|state| chain.likeliest_into(state)).collect(),
            hubs: chain.silent_states().iter().filter(is_hub).take(MOST_HUBS).filter_map(with_ways).collect(),
        }
    }
}

/// A chain at one step.
#[derive(Clone, Copy)]
pub(crate) struct Routes<'a> {
    pub chain: &'a Chain,
    /// The log of each of the step's values, if the chain varies.
    pub value: &'a dyn Fn(usize) -> LongLog,
    /// Whether terms are rounded as Viterbi's kernels round them, so that the same routes tie.
    pub is_on_grid: bool,
}

impl Routes<'_> {
    #[inline(always)]
    fn edge_log(&self, edges: Edges<'_>, at: usize) -> LongLog {
        let value = self.chain.value_of(edges.numbers[at] as usize);
        let log = value.map_or(LongLog::of(edges.logs[at]), self.value);
        if self.is_on_grid { LongLog { head: on_grid(log.head), ..log } } else { log }
    }

    fn combine(&self, a: LongLog, b: LongLog) -> LongLog {
        match self.chain.takes_best_route() {
            true if a > b => a,
            true => b,
            false => LongLog::sum_exp([a, b].into_iter()),
        }
    }

    /// Visits `state`, and then each silent state that feeds it in `direction`, with the log of the way between the two
    /// and its edges from states that emit. The walk goes on through a state only if `visit` returns true.
    fn walk(&self, direction: Direction, state: u32, mut visit: impl FnMut(u32, LongLog, Edges<'_>) -> bool) {
        // The rank, the state and the log of each state that has been reached, in rising order of rank.
        let mut pending: Vec<(u32, u32, LongLog)> = PENDING.take();
        let mut next = Some((state, LongLog::of(0.0)));
        while let Some((state, log)) = next {
            let edges = self.chain.transitions().feeding(direction, state as usize);
            let [emitting, silent] = edges.split_at_state(self.chain.states());
            if visit(state, log, emitting)
                && let Some(order) = self.chain.silent()
            {
                for (at, &other) in silent.states.iter().enumerate() {
                    let (rank, way) = (order.rank(direction, other), log.plus(self.edge_log(silent, at)));
                    match pending.binary_search_by_key(&rank, |entry| entry.0) {
                        Ok(place) => pending[place].2 = self.combine(pending[place].2, way),
                        Err(place) => pending.insert(place, (rank, other, way)),
                    }
                }
            }
            // Every way to the state of the highest rank has been found by now.
            next = pending.pop().map(|(_, state, log)| (state, log));
        }
        PENDING.set(pending);
    }

    /// The log of the move from one state to another.
    pub fn log(&self, from: u32, to: u32) -> f64 {
        let mut total = LongLog::impossible();
        self.walk(Direction::Backward, from, |_, log, edges| {
            if let Ok(at) = edges.states.binary_search(&to) {
                total = self.combine(total, log.plus(self.edge_log(edges, at)));
            }
            !self.chain.takes_best_route() || log > total
        });
        total.head
    }

    /// The states that feed `state` in `direction`, in rising order, each with the log of its move.
    pub fn feeding(&self, direction: Direction, state: u32) -> Vec<(u32, f64)> {
        let mut found = Vec::new();
        self.walk(direction, state, |_, log, edges| {
            found.extend((0..edges.states.len()).map(|at| (edges.states[at], log.plus(self.edge_log(edges, at)))));
            true
        });
        found.sort_by_key(|(other, _)| *other);
        let total = |routes: &[(u32, LongLog)]| routes[1..].iter().fold(routes[0].1, |a, b| self.combine(a, b.1));
        found.chunk_by(|a, b| a.0 == b.0).map(|routes| (routes[0].0, total(routes).head)).collect()
    }

    /// The lowest of the states from which `state` is best reached, given their scores, of which none is above 0.
    #[inline]
    pub fn best_predecessor(&self, score: impl Fn(u32) -> LongLog, shortcuts: &Shortcuts, state: u32) -> u32 {
        let mut winner = 0;
        let mut best = LongLog::impossible();
        self.walk(Direction::Forward, state, |passed, log, edges| {
            // Further terms can only lower a route.
            let incoming = self.chain.transitions().incoming(passed as usize);
            if shortcuts.likeliest[passed as usize].map_or(log, |at| self.edge_log(incoming, at).plus(log)) < best {
                return false;
            }
            // Most ways lose by far more than rounding, which one plain sum shows.
            let hopeless_beside = |best: LongLog| best.head * (1.0 + 1e-12) - 1e-6 - log.head;
            let mut hopeless = hopeless_beside(best);
            let mut consider = |other: u32, way: LongLog| {
                if score(other).head + way.head < hopeless {
                    return;
                }
                let total = score(other).plus(way).plus(log);
                if total > best || total == best && other < winner {
                    winner = other;
                    best = total;
                    hopeless = hopeless_beside(best);
                }
            };
            if let Some((_, ways)) = shortcuts.hubs.iter().find(|hub| hub.0 == passed) {
                ways.iter().for_each(|&(other, way)| consider(other, LongLog::of(way)));
                return false;
            }
            edges.states.iter().enumerate().for_each(|(at, &other)| consider(other, self.edge_log(edges, at)));
            true
        });
        winner
    }
}

impl Chain {
    /// The log of the move between two states that emit, at a step whose values have these `logs`. It sums over the
    /// routes through silent states, unless the chain is one [for Viterbi](Chain::for_viterbi).
    pub fn move_log(&self, from: u32, to: u32, logs: &[f64]) -> f64 {
        Routes { chain: self, value: &|value| LongLog::of(logs[value]), is_on_grid: false }.log(from, to)
    }

    /// The place of the likeliest among the edges into a state, unless that may change from step to step.
    fn likeliest_into(&self, state: usize) -> Option<usize> {
        let edges = self.transitions().incoming(state);
        let value = |number: &u32| self.value_of(*number as usize);
        let are_alike = edges.numbers.iter().all(|number| value(number) == value(&edges.numbers[0]));
        (0..edges.states.len()).filter(|_| are_alike).max_by(|&a, &b| edges.logs[a].total_cmp(&edges.logs[b]))
    }

    /// A bound for the guard. No route of a move has fixed edges whose logs sum to less than the first number, or more
    /// varying edges than the second.
    pub(crate) fn lowest_route(&self) -> (f64, f64) {
        let transitions = self.transitions();
        if self.silent().is_none() && !self.shares_values() {
            return if self.varies() { (0.0, 1.0) } else { (transitions.lowest_log(), 0.0) };
        }
        let worse = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
        let mut into_silent = vec![(0.0, 0.0); transitions.states()];
        let mut worst = (0.0, 0.0);
        for state in self.silent_states().iter().map(|&state| state as usize).chain(0..self.states()) {
            let edges = transitions.incoming(state);
            let route = |at: usize| {
                let (log, varying) = into_silent[edges.states[at] as usize];
                match self.value_of(edges.numbers[at] as usize) {
                    Some(_) => (log, varying + 1.0),
                    None => (log + edges.logs[at], varying),
                }
            };
            let into_state = (0..edges.states.len()).map(route).fold((0.0, 0.0), worse);
            worst = worse(worst, into_state);
            if state >= self.states() {
                into_silent[state] = into_state;
            }
        }
        worst
    }
}
