//! The statistics, M-step and gradient of covariates on the transitions.
//!
//! The expected moves out of a state are multinomial. Given their total at each step, each edge can be treated as a
//! Poisson regression of its own, with the observed ξₜ(i, j) and the mean Σₖ ξₜ(i, k) × pₜ(i, j). So the statistics are
//! the [scoring sums](crate::scoring) of each edge, and the M-step is one step of Fisher scoring on each.

use hmm_core::Chain;

use super::constraints::Fixed;
use super::parameter_vector::add_stationary_slopes;
use super::statistics::Counts;
use crate::buffer::grown;
use crate::data::{Sequence, Summary};
use crate::error::Result;
use crate::model::{Model, TransitionEffects, stationary};
use crate::parameters::EFFECTS;
use crate::scoring;

/// The steps that are worked on at once.
const BATCH: usize = 256;

/// The number of statistics.
pub(super) fn length(model: &Model) -> usize {
    model
        .effects
        .as_ref()
        .map_or(0, |effects| model.chain.transitions().edge_count() * scoring::length(effects.count()))
}

/// Adds the moves into the steps of `covariates`, from `pairs[step * edges + edge]`.
pub(super) fn add_moves(
    model: &Model,
    covariates: Sequence<'_>,
    pairs: &[f64],
    sums: &mut [f64],
    scratch: &mut Vec<f64>,
) {
    let Some(effects) = &model.effects else { return };
    let transitions = model.chain.transitions();
    let edges = transitions.edge_count();
    let stride = scoring::length(effects.count());
    let mut products = Vec::new();
    for (first, pairs) in (0..).step_by(BATCH).zip(pairs.chunks(BATCH * edges)) {
        let steps = pairs.len() / edges;
        let mut room = grown(scratch, (3 + effects.count() + 2 * transitions.states()) * steps);
        let [design, totals, leaving, moves, means] =
            [1 + effects.count(), 1, 1, transitions.states(), transitions.states()]
                .map(|rows| room.split_off_mut(..rows * steps).unwrap_or_default());
        effects.write_design(covariates.slice(first..first + steps), design);
        for from in 0..transitions.states() {
            let numbers = transitions.outgoing(from).numbers;
            let moves = &mut moves[..numbers.len() * steps];
            let means = &mut means[..numbers.len() * steps];
            // The logs are not needed, so the moves overwrite them.
            effects.weigh_row(transitions, from, design, [moves, means, totals]);
            leaving.fill(0.0);
            for (moves, &edge) in moves.chunks_exact_mut(steps).zip(numbers) {
                moves.iter_mut().zip(pairs.chunks_exact(edges)).for_each(|(slot, row)| *slot = row[edge as usize]);
                scoring::add_scaled(leaving, 1.0, moves);
            }
            leaving.iter_mut().zip(&*totals).for_each(|(leaving, total)| *leaving /= total);
            for ((moves, means), &edge) in moves.chunks_exact_mut(steps).zip(means.chunks_exact_mut(steps)).zip(numbers)
            {
                means.iter_mut().zip(&*leaving).for_each(|(mean, leaving)| *mean *= leaving);
                scoring::add_scaled(moves, -1.0, means);
                scoring::accumulate(design, moves, means, &mut sums[edge as usize * stride..][..stride], &mut products);
            }
        }
    }
}

/// Adds what a stationary start adds to the score, given a sequence's first row and the posteriors there.
pub(super) fn add_start(model: &Model, covariates: Sequence<'_>, posteriors: &[f64], sums: &mut [f64]) -> Result<()> {
    let Some(effects) = &model.effects else { return Ok(()) };
    let transitions = effects.at(model.chain.transitions(), covariates)?;
    let chain = Chain::new(&stationary::distribution(&transitions, model.states())?, transitions, None)?;
    let mut slopes = vec![0.0; chain.transitions().edge_count()];
    add_stationary_slopes(&chain, posteriors, &mut slopes)?;
    let mut design = vec![0.0; 1 + effects.count()];
    effects.write_design(covariates, &mut design);
    let each_edge = chain.transitions().edges().zip(slopes).zip(sums.chunks_mut(scoring::length(effects.count())));
    for (((.., probability), slope), sums) in each_edge {
        // The start only steers the step, so its information is just enough to keep the step short.
        let score = probability * slope;
        scoring::accumulate(&design, &[score], &[score.abs()], sums, &mut Vec::new());
    }
    Ok(())
}

/// The move out of a state against which the others' effects are measured: staying, if it can.
pub(super) fn reference(model: &Model, from: usize) -> Option<usize> {
    let transitions = model.chain.transitions();
    let first = transitions.outgoing(from).states.first().map(|&to| to as usize);
    transitions.edge_number(from, from).map(|_| from).or(first)
}

/// Whether a covariate's effects on the moves out of a state are estimated.
pub(super) fn is_free(fixed: &Fixed, covariate: &str, from: usize) -> bool {
    fixed.is_free(None, &format!("{EFFECTS}{covariate}"), from)
}

/// The derivatives in the probability of each edge at the centres, and in all of the effects' values.
pub(super) fn slopes(model: &Model, effects: &TransitionEffects, counts: &Counts) -> [Vec<f64>; 2] {
    let mut in_edges = Vec::new();
    let mut in_effects = vec![0.0; effects.values.len()];
    let stride = scoring::length(effects.count());
    for from in 0..model.states().len() {
        let edges = model.chain.transitions().outgoing(from);
        let leaving: f64 = edges.numbers.iter().map(|&edge| counts.edges[edge as usize]).sum();
        let in_mass = leaving / edges.weights.iter().sum::<f64>();
        for ((&edge, &to), probability) in edges.numbers.iter().zip(edges.states).zip(edges.weights) {
            let score = &counts.moves[edge as usize * stride..];
            in_edges.push(score[0] / probability + in_mass);
            (0..effects.count()).for_each(|at| in_effects[effects.index(at, from, to as usize)] = score[1 + at]);
        }
    }
    [in_edges, in_effects]
}

/// The M-step: the new effects, and counts for the edges whose proportions are the new transitions at the centres.
pub(super) fn maximise(
    model: &Model,
    effects: &TransitionEffects,
    counts: &Counts,
    fixed: &Fixed,
    columns: &[Summary],
) -> (TransitionEffects, Vec<f64>) {
    let mut next = effects.clone();
    let mut edge_counts = Vec::with_capacity(counts.edges.len());
    let stride = scoring::length(effects.count());
    for from in 0..model.states().len() {
        let edges = model.chain.transitions().outgoing(from);
        let deviation =
            |(name, column): (&String, &Summary)| is_free(fixed, name, from).then(|| column.spread().sqrt());
        let deviations: Vec<Option<f64>> = effects.names.iter().zip(&columns[model.width()..]).map(deviation).collect();
        let row_is_free = fixed.is_free(None, "transitions", from);
        let step = |&edge: &u32| {
            let sums = &counts.moves[edge as usize * stride..][..stride];
            scoring::step(sums, &deviations, row_is_free, scoring::LONGEST_STEP)
        };
        let steps: Vec<scoring::Step> = edges.numbers.iter().map(step).collect();
        let Some(base) = edges.states.iter().position(|&to| Some(to as usize) == reference(model, from)) else {
            continue;
        };
        let mut weights = Vec::with_capacity(steps.len());
        for ((step, &to), probability) in steps.iter().zip(edges.states).zip(edges.weights) {
            for (at, (change, of_base)) in step.effects.iter().zip(&steps[base].effects).enumerate() {
                next.values[effects.index(at, from, to as usize)] += change - of_base;
            }
            // The new effects alone would multiply the edge's expected count by about exp(mean + variance / 2).
            let correction = libm::exp((-step.mean - step.variance / 2.0).clamp(-300.0, 300.0));
            weights.push((probability * (1.0 + step.level).clamp(1e-3, 1e100) * correction).max(1e-200));
        }
        let leaving: f64 = edges.numbers.iter().map(|&edge| counts.edges[edge as usize]).sum();
        let total: f64 = weights.iter().sum();
        edge_counts.extend(weights.iter().map(|weight| leaving * weight / total));
    }
    (next, edge_counts)
}
