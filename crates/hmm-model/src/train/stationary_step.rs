//! The M-step of transitions Q whose stationary distribution π is also the start.
//!
//! It climbs Σ cᵢⱼ log Qᵢⱼ + Σ sᵢ log πᵢ, where c counts edges and s counts starts. The second sum changes with
//! Qᵢⱼ at the rate πᵢ hⱼ, where (I − Q + 1π) h = s / π. Adding that pull to the counts gives a direction
//! uphill, and halving the step until the objective rises keeps EM from ever falling.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::data::Sums;
use super::step::{Rules, reweighted};
use crate::model::Model;
use crate::update::NO_DATA;

/// Each step solves a dense system of this size.
pub(super) const MOST_STATES: usize = 1024;
const STEPS: usize = 4;
const HALVINGS: i32 = 20;

/// Transitions, with rows that sum to 1, and what follows from them.
struct Point {
    weights: Vec<f64>,
    shares: Vec<f64>,
    objective: f64,
}

struct Problem<'a> {
    model: &'a Model,
    starts: &'a [f64],
    /// Zero in the rows that are held fixed.
    counts: Vec<f64>,
    /// Each state's edges, and whether they are estimated.
    rows: Vec<(Range<usize>, bool)>,
}

/// Improves on `counted`, the edges' probabilities as the counts alone would have them. Each row keeps its sum.
pub(super) fn improve(rules: &Rules<'_>, model: &Model, sums: &Sums, counted: Vec<f64>) -> Vec<f64> {
    let transitions = model.chain.transitions();
    let mut problem = Problem { model, starts: &sums.start, counts: Vec::new(), rows: Vec::new() };
    for state in 0..transitions.states() {
        let edges = problem.counts.len()..problem.counts.len() + transitions.outgoing(state).states.len();
        let counts = &sums.edges[edges.clone()];
        let free = rules.fixed.is_free(None, "transitions", state)
            && counts.iter().sum::<f64>() + sums.start[state] >= NO_DATA;
        problem
            .counts
            .extend(counts.iter().map(|&count| if free { rules.smoothing.apply(count, counts.len()) } else { 0.0 }));
        problem.rows.push((edges, free));
    }
    let old = transitions.edges().map(|edge| edge.2).collect();
    let candidates = [old, counted.clone()].into_iter().filter_map(|weights| problem.point(weights));
    let Some(mut best) = candidates.max_by(|a, b| a.objective.total_cmp(&b.objective)) else { return counted };
    for _ in 0..STEPS {
        let Some(better) = problem.climb(&best) else { break };
        best = better;
    }
    let mut weights = counted;
    for (edges, _) in problem.rows.iter().filter(|row| row.1) {
        let going_on = if model.chain.end().is_some() { weights[edges.clone()].iter().sum() } else { 1.0 };
        // A state that only ever ends a sequence still needs a way on, or no start would be stationary.
        edges.clone().for_each(|edge| weights[edge] = best.weights[edge] * going_on.max(f64::EPSILON));
    }
    weights
}

impl Problem<'_> {
    fn point(&self, mut weights: Vec<f64>) -> Option<Point> {
        for (edges, _) in &self.rows {
            let total: f64 = weights[edges.clone()].iter().sum();
            weights[edges.clone()].iter_mut().for_each(|weight| *weight /= total);
        }
        let transitions = reweighted(self.model.chain.transitions(), &weights).ok()?;
        let shares = crate::stationary::distribution(&transitions, self.model.states()).ok()?;
        let terms = self.counts.iter().zip(&weights).chain(self.starts.iter().zip(&shares));
        // Counts this small belong to probabilities that are about to underflow.
        let objective = terms.filter(|term| *term.0 > 1e-200).map(|(count, &p)| count * libm::log(p)).sum();
        Some(Point { weights, shares, objective })
    }

    fn climb(&self, from: &Point) -> Option<Point> {
        let (transitions, states) = (self.model.chain.transitions(), self.rows.len());
        let mut system = DMatrix::from_fn(states, states, |row, column| f64::from(row == column) + from.shares[column]);
        transitions.edges().zip(&from.weights).for_each(|((row, column, _), weight)| system[(row, column)] -= weight);
        let ratio = |state: usize| if from.shares[state] > 0.0 { self.starts[state] / from.shares[state] } else { 0.0 };
        let pulls = system.lu().solve(&DVector::from_fn(states, |state, _| ratio(state)))?;
        let mut target = from.weights.clone();
        for (state, (edges, _)) in self.rows.iter().enumerate().filter(|row| row.1.1) {
            let pulls = transitions.outgoing(state).states.iter().map(|&to| from.shares[state] * pulls[to as usize]);
            let pull = |(edge, pull): (usize, f64)| from.weights[edge] * pull;
            let (average, counted) = (
                edges.clone().zip(pulls.clone()).map(pull).sum::<f64>(),
                self.counts[edges.clone()].iter().sum::<f64>(),
            );
            // The step of plain EM, shortened only if a probability would fall below half of its share of the counts.
            let moves = edges.clone().zip(pulls).map(|(edge, pull)| (edge, from.weights[edge] * (pull - average)));
            let need = |(edge, change): (usize, f64)| (-change - self.counts[edge] / 2.0) / from.weights[edge] * 2.0;
            let damping = moves.clone().map(need).fold(NO_DATA, f64::max);
            for (edge, change) in moves {
                target[edge] = (self.counts[edge] + change + damping * from.weights[edge]) / (counted + damping);
            }
        }
        if target.iter().zip(&from.weights).all(|(new, old)| (new - old).abs() <= 1e-7 * old) {
            return None;
        }
        let towards =
            |share: f64| from.weights.iter().zip(&target).map(|(old, new)| old + share * (new - old)).collect();
        let points = (0..HALVINGS).filter_map(|halvings| self.point(towards(libm::ldexp(1.0, -halvings))));
        let noise = 1e-14 * from.objective.abs();
        points
            .into_iter()
            .find(|point| point.objective >= from.objective - noise)
            .filter(|point| point.objective > from.objective)
    }
}
