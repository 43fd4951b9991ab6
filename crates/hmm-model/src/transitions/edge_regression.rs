//! Training where each edge of a chain is a Poisson regression on the covariates.
//!
//! The statistics are the [scoring sums](crate::scoring) of each edge in turn, and the M-step is one step of Fisher
//! scoring on each. The effects must be the first parameters of the kind of chain.

use super::effects::TransitionEffects;
use super::parameters::{ChainCounts, ChainGradient, ChainUpdate, Slope};
use crate::families::NO_DATA;
use crate::scoring;

/// Adds a stationary start to the sums, given the derivative of its log-likelihood in the log of each edge.
pub(super) fn add_start(
    effects: &TransitionEffects,
    covariates: &[f64],
    scores: impl Iterator<Item = f64>,
    sums: &mut [f64],
) {
    let design = [vec![1.0], effects.centred(covariates.iter().copied())].concat();
    for (score, sums) in scores.zip(sums.chunks_exact_mut(scoring::length(effects.count()))) {
        // The start only steers the step, so its information is just enough to keep the step short.
        scoring::accumulate(&design, &[score], &[score.abs()], sums, &mut Vec::new());
    }
}

/// The derivatives in the probability of each edge at the centres, and in the effects.
pub(super) fn gradient(effects: &TransitionEffects, counts: &ChainCounts<'_>) -> ChainGradient {
    let transitions = counts.chain.transitions();
    let states = transitions.states();
    let stride = scoring::length(effects.count());
    let parameters = vec![vec![Slope::default(); states * states]; effects.count()];
    let mut gradient = ChainGradient { edges: Vec::new(), parameters };
    for from in 0..states {
        let edges = transitions.outgoing(from);
        let leaving: f64 = edges.numbers.iter().map(|&edge| counts.edges[edge as usize]).sum();
        let in_mass = leaving / edges.weights.iter().sum::<f64>();
        for ((&edge, &to), probability) in edges.numbers.iter().zip(edges.states).zip(edges.weights) {
            let score = &counts.sums[edge as usize * stride..];
            gradient.edges.push(score[0] / probability + in_mass);
            for (slopes, &derivative) in gradient.parameters.iter_mut().zip(&score[1..]) {
                slopes[from * states + to as usize] = Slope { derivative, information: counts.edges[edge as usize] };
            }
        }
    }
    gradient
}

/// The M-step. Effects are measured against each state's move to its `reference`, if it has one.
///
/// Returns, for each state, the factor by which the sum of its edges changes.
pub(super) fn maximise(
    effects: &TransitionEffects,
    counts: &ChainCounts<'_>,
    reference: &dyn Fn(usize) -> Option<usize>,
    update: &mut ChainUpdate<'_>,
) -> Vec<f64> {
    let transitions = counts.chain.transitions();
    let states = transitions.states();
    let stride = scoring::length(effects.count());
    let mut growth = Vec::with_capacity(states);
    for from in 0..states {
        let edges = transitions.outgoing(from);
        let covariates = effects.parameters().zip(update.covariates);
        let deviations: Vec<Option<f64>> = covariates
            .map(|(effects, summary)| update.is_free(effects.key, from).then(|| summary.spread().sqrt()))
            .collect();
        let row_is_free = update.is_free("transitions", from);
        let step = |&edge: &u32| {
            let sums = &counts.sums[edge as usize * stride..][..stride];
            scoring::step(sums, &deviations, row_is_free, scoring::LONGEST_STEP)
        };
        let steps: Vec<scoring::Step> = edges.numbers.iter().map(step).collect();
        let base = edges.states.iter().position(|&to| Some(to as usize) == reference(from));
        let mut weights = Vec::with_capacity(steps.len());
        for ((step, &to), probability) in steps.iter().zip(edges.states).zip(edges.weights) {
            for (covariate, change) in step.effects.iter().enumerate() {
                let of_base = base.map_or(0.0, |base| steps[base].effects[covariate]);
                update.values[covariate][from * states + to as usize] += change - of_base;
            }
            // The new effects alone would multiply the edge's expected count by about exp(mean + variance / 2).
            let correction = libm::exp((-step.mean - step.variance / 2.0).clamp(-300.0, 300.0));
            weights.push((probability * (1.0 + step.level).clamp(1e-3, 1e100) * correction).max(1e-200));
        }
        let leaving: f64 = edges.numbers.iter().map(|&edge| counts.edges[edge as usize]).sum();
        let total: f64 = weights.iter().sum();
        for (&edge, weight) in edges.numbers.iter().zip(weights) {
            update.edges[edge as usize] = leaving * weight / total;
        }
        growth.push(if row_is_free && leaving >= NO_DATA { total } else { 1.0 });
    }
    growth
}
