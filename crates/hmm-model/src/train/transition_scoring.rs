//! The statistics, M-step and gradient of rates, and of covariates on the transitions.
//!
//! The expected moves out of a state are multinomial. Given their total at each step, each edge can be treated as a
//! Poisson regression of its own, with the observed ξₜ(i, j) and the mean Σₖ ξₜ(i, k) × pₜ(i, j). So the statistics are
//! the [scoring sums](crate::scoring) of each edge, and the M-step is one step of Fisher scoring on each.
//!
//! In continuous time an edge is a Poisson regression outright. It has the expected number of its moves within each
//! step, and their mean is its rate times the expected time in its state. Without covariates, the step is that of EM.

use std::ops::Range;

use hmm_core::Chain;

use super::constraints::Fixed;
use super::direct::parameter_vector::add_stationary_slopes;
use super::e_step::statistics::Counts;
use crate::buffer::grown;
use crate::data::{Sequence, Summary};
use crate::error::Result;
use crate::families::NO_DATA;
use crate::model::{Model, stationary};
use crate::parameters::EFFECTS;
use crate::scoring;

/// The steps that are worked on at once.
const BATCH: usize = 256;

fn covariates(model: &Model) -> usize {
    model.effects.as_ref().map_or(0, |effects| effects.count())
}

/// The number of statistics.
pub(super) fn length(model: &Model) -> usize {
    let is_scored = model.effects.is_some() || model.rates().is_some();
    usize::from(is_scored) * model.chain.transitions().edge_count() * scoring::length(covariates(model))
}

/// In continuous time, adds what happened on the way into `steps`, and counts the moves along the model's `edges`.
pub(super) fn add_rates(
    model: &Model,
    sequence: Sequence<'_>,
    steps: Range<usize>,
    pairs: &[f64],
    sums: &mut [f64],
    edges: &mut [f64],
) {
    let (count, width) = (steps.len(), model.chain().step_values());
    let mut design = vec![1.0; (1 + covariates(model)) * count];
    model
        .effects
        .iter()
        .for_each(|effects| effects.write_design(model.covariates_in(sequence.slice(steps.clone())), &mut design));
    let mut slopes = vec![0.0; edges.len() * count];
    let mut information = slopes.clone();
    let mut moves = vec![0.0; edges.len()];
    let mut means = moves.clone();
    model.for_rates(sequence, steps, &mut |step, rates, distance| {
        rates.expect(distance, &pairs[step * width..][..width], &mut moves, &mut means);
        for (edge, (moves, mean)) in moves.iter().zip(&means).enumerate() {
            edges[edge] += moves;
            slopes[edge * count + step] = moves - mean;
            information[edge * count + step] = *mean;
        }
    });
    let each_edge = slopes.chunks_exact(count).zip(information.chunks_exact(count));
    for ((slopes, information), sums) in each_edge.zip(sums.chunks_exact_mut(scoring::length(covariates(model)))) {
        scoring::accumulate(&design, slopes, information, sums, &mut means);
    }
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

/// Adds what a stationary start adds to the score, given the covariates of a first row and the posteriors there.
pub(super) fn add_start(model: &Model, covariates: &[f64], posteriors: &[f64], sums: &mut [f64]) -> Result<()> {
    let transitions =
        model.rates_at(covariates).map_or_else(|| model.transitions_at(covariates), |rates| rates.uniformised())?;
    let chain = Chain::new(&stationary::distribution(&transitions, model.states())?, transitions, None)?;
    let mut slopes = vec![0.0; chain.transitions().edge_count()];
    add_stationary_slopes(&chain, posteriors, &mut slopes)?;
    let slope = |from, to| chain.transitions().edge_number(from, to).map_or(0.0, |edge| slopes[edge]);
    let centres = model.effects.iter().flat_map(|effects| &effects.centres);
    let design: Vec<f64> =
        [1.0].into_iter().chain(covariates.iter().zip(centres).map(|(value, centre)| value - centre)).collect();
    for ((from, to, _), sums) in
        model.chain.transitions().edges().zip(sums.chunks_mut(scoring::length(design.len() - 1)))
    {
        // What a rate gains, the diagonal loses.
        let of_diagonal = if model.rates().is_some() { slope(from, from) } else { 0.0 };
        let score = libm::exp(chain.transitions().log(from, to)) * (slope(from, to) - of_diagonal);
        // The start only steers the step, so its information is just enough to keep the step short.
        scoring::accumulate(&design, &[score], &[score.abs()], sums, &mut Vec::new());
    }
    Ok(())
}

/// The move out of a state against which the others' effects are measured: staying, if it can. Rates need none.
pub(super) fn reference(model: &Model, from: usize) -> Option<usize> {
    if model.rates().is_some() {
        return None;
    }
    let transitions = model.chain.transitions();
    let first = transitions.outgoing(from).states.first().map(|&to| to as usize);
    transitions.edge_number(from, from).map(|_| from).or(first)
}

/// Whether a covariate's effects on the moves out of a state are estimated.
pub(super) fn is_free(fixed: &Fixed, covariate: &str, from: usize) -> bool {
    fixed.is_free(None, &format!("{EFFECTS}{covariate}"), from)
}

/// The derivatives in the probability of each edge at the centres, and in all of the effects' values.
pub(super) fn slopes(model: &Model, counts: &Counts) -> [Vec<f64>; 2] {
    let mut in_edges = Vec::new();
    let mut in_effects = vec![0.0; model.effect_values().len()];
    let stride = scoring::length(covariates(model));
    for from in 0..model.states().len() {
        let edges = model.chain.transitions().outgoing(from);
        let leaving: f64 = edges.numbers.iter().map(|&edge| counts.edges[edge as usize]).sum();
        let in_mass = leaving / edges.weights.iter().sum::<f64>();
        for ((&edge, &to), probability) in edges.numbers.iter().zip(edges.states).zip(edges.weights) {
            let score = &counts.moves[edge as usize * stride..];
            in_edges.push(score[0] / probability + in_mass);
            if let Some(effects) = &model.effects {
                (0..effects.count()).for_each(|at| in_effects[effects.index(at, from, to as usize)] = score[1 + at]);
            }
        }
    }
    [in_edges, in_effects]
}

/// What an M-step gives.
pub(super) struct Scored {
    pub effects: Vec<f64>,
    /// Counts for the edges, whose proportions are the new transitions at the centres.
    pub edges: Vec<f64>,
    /// For each state, the factor by which its rate of leaving changes.
    pub growth: Vec<f64>,
}

/// The M-step.
pub(super) fn maximise(model: &Model, counts: &Counts, fixed: &Fixed, columns: &[Summary]) -> Scored {
    let mut next = Scored { effects: model.effect_values().to_vec(), edges: Vec::new(), growth: Vec::new() };
    let stride = scoring::length(covariates(model));
    for from in 0..model.states().len() {
        let edges = model.chain.transitions().outgoing(from);
        let deviation = |((name, _), column): (_, &Summary)| is_free(fixed, name, from).then(|| column.spread().sqrt());
        let deviations: Vec<Option<f64>> =
            model.transition_effects().zip(&columns[model.width()..]).map(deviation).collect();
        let row_is_free = fixed.is_free(None, "transitions", from);
        let step = |&edge: &u32| {
            let sums = &counts.moves[edge as usize * stride..][..stride];
            scoring::step(sums, &deviations, row_is_free, scoring::LONGEST_STEP)
        };
        let steps: Vec<scoring::Step> = edges.numbers.iter().map(step).collect();
        let base = edges.states.iter().position(|&to| Some(to as usize) == reference(model, from));
        let mut weights = Vec::with_capacity(steps.len());
        for ((step, &to), probability) in steps.iter().zip(edges.states).zip(edges.weights) {
            for (effects, (at, change)) in model.effects.iter().cycle().zip(step.effects.iter().enumerate()) {
                next.effects[effects.index(at, from, to as usize)] +=
                    change - base.map_or(0.0, |base| steps[base].effects[at]);
            }
            // The new effects alone would multiply the edge's expected count by about exp(mean + variance / 2).
            let correction = libm::exp((-step.mean - step.variance / 2.0).clamp(-300.0, 300.0));
            weights.push((probability * (1.0 + step.level).clamp(1e-3, 1e100) * correction).max(1e-200));
        }
        let leaving: f64 = edges.numbers.iter().map(|&edge| counts.edges[edge as usize]).sum();
        let total: f64 = weights.iter().sum();
        next.edges.extend(weights.iter().map(|weight| leaving * weight / total));
        next.growth.push(if row_is_free && leaving >= NO_DATA { total } else { 1.0 });
    }
    next
}
