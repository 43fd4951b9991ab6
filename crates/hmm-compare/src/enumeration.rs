//! The oracle that shares nothing with the recursions: a list of every path, or of every assignment of a tree.

use hmm_core::{Buffer, Chain, Source, Sum};

/// One way from a state or the start, through silent states, to a state or the end.
#[derive(Clone)]
struct Route {
    /// The states on it. The start and the end are none.
    states: Vec<usize>,
    log: Sum,
}

/// The routes of one move: `[from][to]`, where the start and the end come after the states.
struct RouteTable(Vec<Vec<Vec<Route>>>);

impl RouteTable {
    /// Follows every edge, whose varying ones take these `values`.
    fn new(chain: &Chain, values: &[f64]) -> Self {
        let (states, transitions) = (chain.states(), chain.transitions());
        let mut all = vec![vec![Vec::new(); states + 1]; states + 1];
        let begin = |state: usize, probability: f64| Route {
            states: vec![state],
            log: [probability.ln()].into_iter().collect(),
        };
        let mut pending: Vec<(usize, Route)> = (0..states).map(|state| (state, begin(state, 1.0))).collect();
        pending.extend(chain.given_start().iter().enumerate().map(|(state, &p)| (states, begin(state, p))));
        while let Some((from, route)) = pending.pop() {
            let last = route.states[route.states.len() - 1];
            if last < states && (from == states || route.states.len() > 1) {
                all[from][last].push(route);
                continue;
            }
            let edges = transitions.outgoing(last);
            for ((&to, &fixed), &edge) in edges.states.iter().zip(edges.logs).zip(edges.numbers) {
                let mut longer = route.clone();
                longer.states.push(to as usize);
                longer.log += chain.value_of(edge as usize).and_then(|at| values.get(at).copied()).unwrap_or(fixed);
                pending.push((from, longer));
            }
            if let Some(end) = chain.given_end().map(|end| end[last]).or((last < states).then_some(1.0)) {
                let mut ended = route;
                ended.log += end.ln();
                all[from][states].push(ended);
            }
        }
        for routes in all.iter_mut().flatten() {
            routes.retain(|route| route.log.value().is_finite());
            routes.sort_by(|a, b| difference(b.log, a.log).total_cmp(&0.0));
        }
        Self(all)
    }

    fn best(&self, from: usize, to: usize) -> Option<Sum> {
        self.0[from][to].first().map(|route| route.log)
    }

    fn total(&self, from: usize, to: usize) -> Option<Sum> {
        let mut total = self.best(from, to)?;
        total += self.0[from][to].iter().map(|route| difference(route.log, total).exp()).sum::<f64>().ln();
        Some(total)
    }
}

/// A path, with its log probability by its best routes and by all of them. Two parts let outliers swallow nothing.
#[derive(Clone, Default)]
struct Listed {
    states: Vec<u32>,
    best: Sum,
    total: Sum,
}

/// Every possible path through a short sequence.
pub struct Enumeration {
    chain: Chain,
    parents: Vec<Option<usize>>,
    /// The routes into each step, and then those to the end.
    routes: Vec<RouteTable>,
    ends: bool,
    /// The best first.
    paths: Vec<Listed>,
    /// The position at which the last path dies, if the sequence is impossible. It is 0 for an empty one.
    pub death: Option<usize>,
}

impl Enumeration {
    /// Lists up to `states` to the power of `steps` paths.
    pub fn new(chain: &Chain, source: &dyn Source) -> Self {
        let (states, steps) = (chain.states(), source.steps());
        let parent = |step: usize| source.tree().map_or(step.checked_sub(1), |tree| tree.parent(step));
        let parents: Vec<Option<usize>> = (0..steps).map(parent).collect();
        let mut buffer = Buffer::default();
        let mut routes_of = |chain: &Chain| -> Vec<RouteTable> {
            let into = |step: usize| match parents.get(step) {
                Some(Some(_)) if chain.varies() => {
                    RouteTable::new(chain, source.fill_transitions(step..step + 1, &mut buffer))
                }
                _ => RouteTable::new(chain, &[]),
            };
            (0..=steps).map(into).collect()
        };
        let (routes, best_routes) = (routes_of(chain), routes_of(&chain.for_viterbi()));
        let ends = source.tree().is_none();
        let mut paths = vec![Listed::default()];
        let mut death = None;
        if steps == 0 && chain.end().is_some() {
            let logs = best_routes[0].best(states, states).zip(routes[0].total(states, states));
            paths = logs.map(|(best, total)| Listed { states: Vec::new(), best, total }).into_iter().collect();
            death = paths.is_empty().then_some(0);
        }
        for step in 0..steps {
            let block = source.fill(step..step + 1, &mut buffer);
            // A move counts once both its states are chosen. The last is to the end.
            let is_complete = |&into: &usize| into.max(parents[into].unwrap_or(0)) == step;
            let moves: Vec<usize> =
                (0..=step).filter(is_complete).chain((ends && step + 1 == steps).then_some(steps)).collect();
            let extend = |path: &Listed, state: usize| {
                let mut path = Listed { states: [&path.states[..], &[state as u32]].concat(), ..*path };
                path.best += block.log(0, state);
                path.total += block.log(0, state);
                for &into in &moves {
                    let (from, to) = ends_of_move(&path.states, &parents, into, states);
                    path.best += best_routes[into].best(from, to)?;
                    path.total += routes[into].total(from, to)?;
                }
                path.total.value().is_finite().then_some(path)
            };
            paths = paths.iter().flat_map(|path| (0..states).filter_map(|state| extend(path, state))).collect();
            death = death.or(paths.is_empty().then_some(step + 1));
        }
        paths.sort_by(|a, b| difference(b.best, a.best).total_cmp(&0.0));
        Self { chain: chain.clone(), parents, routes, ends, paths, death }
    }

    /// The possible paths and the log probabilities of their best routes, best first.
    pub fn ranked(&self) -> impl ExactSizeIterator<Item = (&[u32], f64)> {
        self.paths.iter().map(|path| (&path.states[..], path.best.value()))
    }

    /// The possible paths and their log probabilities over all routes.
    pub fn summed(&self) -> impl ExactSizeIterator<Item = (&[u32], f64)> {
        self.paths.iter().map(|path| (&path.states[..], path.total.value()))
    }

    /// The possible paths and their probabilities given the sequence.
    pub fn weighted(&self) -> impl Iterator<Item = (&[u32], f64)> {
        let total = self.relative().map(|(_, share)| share).collect::<Sum>().value();
        self.relative().map(move |(path, share)| (path, share / total))
    }

    fn relative(&self) -> impl Iterator<Item = (&[u32], f64)> {
        self.paths.iter().map(|path| (&path.states[..], difference(path.total, self.paths[0].total).exp()))
    }

    /// log P(sequence).
    pub fn log_likelihood(&self) -> f64 {
        let total = self.relative().map(|(_, share)| share).collect::<Sum>().value();
        self.paths.first().map_or(f64::NEG_INFINITY, |best| best.total.value() + total.ln())
    }

    /// `P(zₜ = j | sequence)`, row by row.
    pub fn posteriors(&self) -> Vec<f64> {
        let states = self.chain.states();
        let mut posteriors = vec![0.0; self.parents.len() * states];
        for (path, share) in self.weighted() {
            path.iter().enumerate().for_each(|(step, &state)| posteriors[step * states + state as usize] += share);
        }
        posteriors
    }

    /// How often the chain is expected to start in each state, to take each edge, and to end in each state.
    pub fn counts(&self) -> [Vec<f64>; 3] {
        let (states, steps, transitions) = (self.chain.states(), self.parents.len(), self.chain.transitions());
        let mut start = vec![0.0; transitions.states()];
        let mut edges = vec![0.0; transitions.edge_count()];
        let mut end = start.clone();
        for (path, share) in self.weighted() {
            for into in 0..steps + usize::from(self.ends && (steps > 0 || self.chain.end().is_some())) {
                let (from, to) = ends_of_move(path, &self.parents, into, states);
                let total = self.routes[into].total(from, to).unwrap_or_default();
                for route in &self.routes[into].0[from][to] {
                    let count = share * difference(route.log, total).exp();
                    let numbers = route.states.windows(2).filter_map(|pair| transitions.edge_number(pair[0], pair[1]));
                    numbers.for_each(|edge| edges[edge] += count);
                    start[route.states[0]] += if from == states { count } else { 0.0 };
                    end[route.states[route.states.len() - 1]] += if to == states { count } else { 0.0 };
                }
            }
        }
        [start, edges, end]
    }
}

/// The states before and after the move into a step, with `outside` for the start and the end.
fn ends_of_move(path: &[u32], parents: &[Option<usize>], into: usize, outside: usize) -> (usize, usize) {
    match parents.get(into) {
        Some(parent) => (parent.map_or(outside, |parent| path[parent] as usize), path[into] as usize),
        None => (path.last().map_or(outside, |&last| last as usize), outside),
    }
}

fn difference(mut log: Sum, other: Sum) -> f64 {
    log -= other;
    log.value()
}
