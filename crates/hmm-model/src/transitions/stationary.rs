//! The stationary distribution of a chain.
//!
//! States are removed one at a time, and the paths through them are added to the edges that remain (Grassmann,
//! Taksar and Heyman, 1985). That never subtracts, so sticky and periodic chains come out to full accuracy.
//! A large chain first loses the states that add few edges; if too many remain, iteration solves for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use hmm_core::{Direction, Sum, Transitions};
use nalgebra::{DMatrix, DVector};

use crate::error::{Error, Result};
use crate::limits;
use crate::numerics::log_sum_exp;

/// Below this many states, a matrix is quicker than maps of edges.
const FEW_STATES: usize = 64;
/// The most paths through a state that is removed from the maps.
const MOST_PATHS: usize = 256;

/// A removed state, with the log of its share relative to each state that leads to it.
type Removed = (usize, Vec<(usize, f64)>);

/// The long-run share of each state, whose `names` are for errors. Rows that leave room for an end are first scaled to
/// sum to 1.
pub(crate) fn distribution(transitions: &Transitions, names: &[String]) -> Result<Vec<f64>> {
    let refuse = |cause: String| Error::parameter("start", format!("{cause}; give the start probabilities instead"));
    let states = transitions.states();
    let name = |state: usize| names.get(state).cloned().unwrap_or_else(|| state.to_string());
    let anchor = recurrent_state(transitions);
    let mut leads_there = vec![false; states];
    mark(transitions, Direction::Forward, anchor, &mut leads_there);
    if let Some(other) = leads_there.iter().position(|leads| !leads) {
        let (other, anchor) = (name(other), name(anchor));
        return Err(refuse(format!("no stationary distribution is unique, as {other:?} never leads to {anchor:?}")));
    }
    if transitions.outgoing(anchor).states.is_empty() {
        return Err(refuse(format!("there is no stationary distribution, as every path ends in {:?}", name(anchor))));
    }
    let mut recurrent = vec![false; states];
    mark(transitions, Direction::Backward, anchor, &mut recurrent);
    let mut rows = vec![BTreeMap::new(); states];
    for from in (0..states).filter(|&state| recurrent[state]) {
        let edges = transitions.outgoing(from);
        let total: f64 = edges.weights.iter().sum();
        let scaled = edges.states.iter().zip(edges.weights).map(|(&to, p)| (to as usize, p / total));
        rows[from] = scaled.filter(|edge| edge.0 != from).collect();
    }
    let mut removed = if states > FEW_STATES { eliminate_sparse(&mut rows, &mut recurrent) } else { Vec::new() };
    let core: Vec<usize> = (0..states).filter(|&state| recurrent[state]).collect();
    let mut logs = vec![f64::NEG_INFINITY; states];
    if core.len() <= limits::DENSE_STATES {
        removed.extend(eliminate_dense(&rows, &core));
        logs[core[0]] = 0.0;
    } else {
        let shares =
            iterate(&rows, &core).ok_or_else(|| refuse("this large chain mixes too slowly to solve".into()))?;
        core.iter().for_each(|&state| logs[state] = libm::log(shares[state]));
    }
    for (state, predecessors) in removed.iter().rev() {
        logs[*state] = log_sum_exp(predecessors.iter().map(|&(from, log)| logs[from] + log));
    }
    let peak = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let shares: Vec<f64> = logs.iter().map(|log| libm::exp(log - peak)).collect();
    let total = shares.iter().copied().collect::<Sum>().value();
    if !total.is_finite() {
        return Err(refuse("the transitions are too small to solve for the stationary distribution".into()));
    }
    Ok(shares.iter().map(|share| share / total).collect())
}

/// The derivatives in each edge of Σ sᵢ log πᵢ, where s counts the `starts` and π is the stationary distribution.
///
/// With Q the transitions scaled so that rows sum to 1, the derivative in Qᵢⱼ is πᵢ hⱼ, where (I − Q + 1π) h = s / π.
pub(crate) fn start_slopes(transitions: &Transitions, starts: &[f64]) -> Result<Vec<f64>> {
    let shares = distribution(transitions, &[])?;
    let states = transitions.states();
    let totals: Vec<f64> = (0..states).map(|state| transitions.outgoing(state).weights.iter().sum()).collect();
    let mut system = DMatrix::from_fn(states, states, |row, column| f64::from(row == column) + shares[column]);
    transitions.edges().for_each(|(from, to, p)| system[(from, to)] -= p / totals[from]);
    let ratios =
        DVector::from_fn(states, |state, _| if shares[state] > 0.0 { starts[state] / shares[state] } else { 0.0 });
    let singular =
        || Error::Invalid("the chain mixes too slowly for a stationary start; estimate the start instead".into());
    let h = system.lu().solve(&ratios).ok_or_else(singular)?;

    let mut averages = vec![0.0; states];
    transitions.edges().for_each(|(from, to, p)| averages[from] += p / totals[from] * h[to]);
    Ok(transitions.edges().map(|(from, to, _)| shares[from] * (h[to] - averages[from]) / totals[from]).collect())
}

/// Marks the unmarked states that lead to `root` (forward), or that it leads to (backward).
pub(crate) fn mark(transitions: &Transitions, direction: Direction, root: usize, marked: &mut [bool]) {
    let mut pending = vec![root];
    marked[root] = true;
    while let Some(state) = pending.pop() {
        for &next in transitions.feeding(direction, state).states {
            if !std::mem::replace(&mut marked[next as usize], true) {
                pending.push(next as usize);
            }
        }
    }
}

/// The last root of a search against the edges leads only to states that lead back to it.
fn recurrent_state(transitions: &Transitions) -> usize {
    let (mut marked, mut last) = (vec![false; transitions.states()], 0);
    for state in 0..transitions.states() {
        if !marked[state] {
            mark(transitions, Direction::Forward, state, &mut marked);
            last = state;
        }
    }
    last
}

/// Removes states, those with the fewest paths through them first, while that is cheap.
fn eliminate_sparse(rows: &mut [BTreeMap<usize, f64>], remains: &mut [bool]) -> Vec<Removed> {
    let mut predecessors = vec![BTreeSet::new(); rows.len()];
    for (from, row) in rows.iter().enumerate() {
        row.keys().for_each(|&to| _ = predecessors[to].insert(from));
    }
    let entry = |state: usize, rows: &[BTreeMap<usize, f64>], predecessors: &[BTreeSet<usize>]| {
        Reverse((rows[state].len() * predecessors[state].len(), state))
    };
    let mut queue: BinaryHeap<_> = (0..rows.len()).map(|state| entry(state, rows, &predecessors)).collect();
    let mut room = limits::EDGES.saturating_sub(rows.iter().map(BTreeMap::len).sum());
    let mut removed = Vec::new();
    while let Some(next @ Reverse((paths, state))) = queue.pop() {
        if paths == 0 || next != entry(state, rows, &predecessors) {
            continue;
        }
        if paths > MOST_PATHS.min(room) {
            break;
        }
        let (row, sources) = (std::mem::take(&mut rows[state]), std::mem::take(&mut predecessors[state]));
        room = room + row.len() + sources.len() - paths;
        let leaving: f64 = row.values().sum();
        row.keys().for_each(|&to| _ = predecessors[to].remove(&state));
        let mut shares = Vec::new();
        for &from in &sources {
            let p = rows[from].remove(&state).unwrap_or(0.0);
            shares.push((from, libm::log(p) - libm::log(leaving)));
            for (&to, q) in row.iter().filter(|edge| *edge.0 != from) {
                *rows[from].entry(to).or_default() += p * (q / leaving);
                predecessors[to].insert(from);
            }
        }
        queue.extend(sources.iter().chain(row.keys()).map(|&other| entry(other, rows, &predecessors)));
        remains[state] = false;
        removed.push((state, shares));
    }
    removed
}

/// Removes every state of `core` but the first, on a matrix.
fn eliminate_dense(rows: &[BTreeMap<usize, f64>], core: &[usize]) -> Vec<Removed> {
    let dense = |from: &usize| core.iter().map(|to| rows[*from].get(to).copied().unwrap_or(0.0)).collect();
    let mut matrix: Vec<Vec<f64>> = core.iter().map(dense).collect();
    let mut removed = Vec::new();
    while let Some(mut row) = matrix.pop().filter(|_| !matrix.is_empty()) {
        let last = matrix.len();
        row.truncate(last);
        let leaving: f64 = row.iter().sum();
        row.iter_mut().for_each(|q| *q /= leaving);
        let mut shares = Vec::new();
        for (&from, other) in core.iter().zip(&mut matrix).filter(|(_, other)| other[last] != 0.0) {
            let p = other[last];
            shares.push((from, libm::log(p) - libm::log(leaving)));
            other.iter_mut().zip(&row).for_each(|(sum, q)| *sum += p * q);
        }
        removed.push((core[last], shares));
    }
    removed
}

/// Spreads the flow between states until it no longer matters where it began.
fn iterate(rows: &[BTreeMap<usize, f64>], core: &[usize]) -> Option<Vec<f64>> {
    const WORK: usize = 2_000_000_000;
    let leaving: Vec<f64> = rows.iter().map(|row| row.values().sum()).collect();
    let jumps = |&from: &usize| rows[from].iter().map(move |(&to, &p)| (from, to, p));
    let jumps: Vec<_> = core.iter().flat_map(jumps).map(|(from, to, p)| (from, to, p / leaving[from])).collect();
    let mut flows = vec![[0.0; 2]; rows.len()];
    core.iter().for_each(|&state| flows[state][0] = 1.0 / core.len() as f64);
    flows[core[0]][1] = 1.0;
    for _ in 0..WORK / jumps.len() {
        // Half of the flow stays, which damps the swings of a periodic chain.
        let half: Vec<[f64; 2]> = flows.iter().map(|flow| flow.map(|flow| flow / 2.0)).collect();
        flows.copy_from_slice(&half);
        for &(from, to, p) in &jumps {
            flows[to] = [flows[to][0] + half[from][0] * p, flows[to][1] + half[from][1] * p];
        }
        if flows.iter().all(|[a, b]| (a - b).abs() <= 1e-13 * a) {
            return Some(flows.iter().zip(&leaving).map(|(flow, leaving)| flow[0] / leaving).collect());
        }
    }
    None
}
