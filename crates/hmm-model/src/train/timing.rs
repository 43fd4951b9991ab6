//! The statistics, M-step and gradient of a model's [timing](crate::model::dynamics::Dynamics::timing).
//!
//! - **Rates** are Poisson regressions, and are estimated with the effects in [`transition_scoring`](super::transition_scoring).
//! - **Jumps** come at a probability or a rate, whose estimate is the expected events over their exposure.
//! - **Durations** are a logistic regression of going on against ending, over the ages. The M-step is one step of
//!   Fisher scoring in the logs of the mean and the size.

use hmm_core::{Counts as ChainCounts, Jumps};
use nalgebra::{DMatrix, DVector};

use super::constraints::Fixed;
use super::e_step::statistics::Counts;
use crate::families::NO_DATA;
use crate::model::dynamics::Dynamics;
use crate::model::dynamics::durations::{MEANS, SIZES};
use crate::model::{Durations, Jump, Model};
use crate::scoring;

/// The step in the log of a duration's mean or size from which the derivatives of its odds are taken.
const STEP: f64 = 1e-5;
/// The sums of one state's durations: two for the score, and three for the information.
const DURATION_SUMS: usize = 5;
/// Training keeps a stay's mean less 1, and its size, within these. At the upper end stays are Poisson to six digits.
const TRAINED: [[f64; 2]; 2] = [[1e-9, MEANS[1] / 2.0], [SIZES[0], 1e8]];

/// The number of statistics.
pub(super) fn length(model: &Model) -> usize {
    match &*model.dynamics {
        Dynamics::Durations(durations) => DURATION_SUMS * durations.means().len(),
        Dynamics::Jumps(_) => 2,
        _ => 0,
    }
}

/// For jumps at a rate: adds the events and the exposure of some steps, given their distances and their ξ.
pub(super) fn add_jumps(model: &Model, distances: impl Iterator<Item = f64>, pairs: &[f64], sums: &mut [f64]) {
    let Some((jump @ Jump::Rate(rate), _)) = model.jump() else { return };
    for (distance, pairs) in distances.zip(pairs.chunks_exact(model.chain().step_values())) {
        // A step that jumped may have done so several times.
        if pairs[Jumps::JUMP] > 0.0 {
            sums[0] += pairs[Jumps::JUMP] * rate * distance / jump.probability(distance);
        }
        sums[1] += distance;
    }
}

/// Adds what follows from the counts of an E-step on the chain that runs.
pub(super) fn add_counts(model: &Model, counts: &ChainCounts, sums: &mut [f64]) {
    if let Some(durations) = model.durations() {
        for (state, sums) in sums.chunks_exact_mut(DURATION_SUMS).enumerate() {
            add_stays(model, durations, state, &counts.edges, sums);
        }
    } else if let Some((Jump::Probability(_), _)) = model.jump() {
        let hub = model.states().len();
        for ((from, to, _), count) in model.chain().transitions().edges().zip(&counts.edges) {
            sums[0] += if to == hub { *count } else { 0.0 };
            sums[1] += if from == hub { 0.0 } else { *count };
        }
    }
}

fn add_stays(model: &Model, durations: &Durations, state: usize, counts: &[f64], sums: &mut [f64]) {
    let (states, ages) = (model.states().len(), model.histories_per_state());
    let odds = durations.log_odds(state, ages);
    if odds[0] == f64::NEG_INFINITY {
        return;
    }
    let timing = durations.timing();
    let mut design = vec![0.0; 2 * ages];
    for (at, derivatives) in (state..timing.len()).step_by(states).zip(design.chunks_exact_mut(ages)) {
        let [down, up] = [-STEP, STEP].map(|step| durations.log_odds_under(state, ages, at / states, libm::exp(step)));
        for ((derivative, up), down) in derivatives.iter_mut().zip(up).zip(down) {
            *derivative = (up - down) / (2.0 * STEP);
        }
    }
    let mut slopes = vec![0.0; ages];
    let mut information = vec![0.0; ages];
    for (age, odds) in odds.into_iter().enumerate() {
        let edges = model.chain().transitions().outgoing(state * ages + age);
        let [going_on, ending] = [0, 1].map(|at| counts[edges.numbers[at] as usize]);
        let [goes_on, ends] = [-odds, odds].map(|log| 1.0 / (1.0 + libm::exp(log)));
        slopes[age] = going_on * ends - ending * goes_on;
        information[age] = (going_on + ending) * goes_on * ends;
    }
    scoring::accumulate(&design, &slopes, &information, sums, &mut Vec::new());
}

/// For each number of the timing: the derivative of the log-likelihood in it, and the information in its link.
pub(super) fn slopes(model: &Model, counts: &Counts) -> Vec<[f64; 2]> {
    let (timing, states) = (model.dynamics.timing(), model.states().len());
    let slope = |(at, value): (usize, &f64)| match &*model.dynamics {
        Dynamics::Durations(_) => {
            let sums = &counts.timing[at % states * DURATION_SUMS..];
            [sums[at / states] / value, sums[2 + at / states * 2]]
        }
        Dynamics::Jumps(jumping) => {
            let (events, exposure) = (counts.timing[0], counts.timing[1]);
            match jumping.jump {
                Jump::Probability(_) => [events / value - (exposure - events) / (1.0 - value), events],
                Jump::Rate(_) => [events / value - exposure, events],
            }
        }
        _ => {
            let edges = model.chain.transitions().outgoing(at).numbers.iter().map(|&edge| edge as usize);
            let stride = counts.moves.len() / counts.edges.len().max(1);
            [
                edges.clone().map(|edge| counts.moves[edge * stride]).sum::<f64>() / value,
                edges.map(|edge| counts.edges[edge]).sum(),
            ]
        }
    };
    timing.iter().enumerate().map(slope).collect()
}

/// The M-step for durations and jumps.
pub(super) fn maximise(model: &Model, counts: &Counts, fixed: &Fixed) -> Vec<f64> {
    let (mut timing, states) = (model.dynamics.timing(), model.states().len());
    let is_free = |at: usize, timing: &[f64]| {
        let (key, state, link) = model.dynamics.describe_timing(at, states);
        fixed.is_free(None, key, state) && link.moves(timing[at])
    };
    match (&*model.dynamics, &counts.timing[..]) {
        (Dynamics::Jumps(_), &[events, exposure]) if exposure > 0.0 && is_free(0, &timing) => {
            timing[0] = events / exposure
        }
        (Dynamics::Durations(_), sums) => {
            for (state, sums) in
                sums.chunks_exact(DURATION_SUMS).enumerate().filter(|(state, _)| counts.steps[*state] >= NO_DATA)
            {
                let free: Vec<usize> =
                    (0..timing.len() / states).filter(|key| is_free(key * states + state, &timing)).collect();
                let information = DMatrix::from_fn(free.len(), free.len(), |a, b| sums[2 + free[a] + free[b]]);
                let step = scoring::solve(&information, &DVector::from_fn(free.len(), |at, _| sums[free[at]]));
                for (&key, change) in free.iter().zip(&step) {
                    let value = &mut timing[key * states + state];
                    let factor = libm::exp(change / (step.amax() / scoring::LONGEST_STEP).max(1.0));
                    *value = (*value * factor).clamp(TRAINED[key][0].min(*value), TRAINED[key][1].max(*value));
                }
            }
        }
        _ => {}
    }
    timing
}

/// A timing under which states last about so many `steps`, which are a mean `distance` long. What is fixed stays.
pub(super) fn lasting(model: &Model, steps: f64, distance: f64, fixed: &Fixed) -> Vec<f64> {
    /// Longer stays would make the first iterations slow, and are reached from here.
    const LONGEST_DURATION: f64 = 64.0;
    let states = model.states().len();
    let value = |(at, value): (usize, f64)| {
        let (key, state, link) = model.dynamics.describe_timing(at, states);
        match &*model.dynamics {
            _ if !fixed.is_free(None, key, state) || !link.moves(value) => value,
            Dynamics::Durations(_) if at >= states => 1.0,
            Dynamics::Durations(_) => steps.clamp(1.5, LONGEST_DURATION) - 1.0,
            _ if model.along.is_some() => 1.0 / (steps.max(1.5) * distance),
            _ => 1.0 / steps.max(1.5),
        }
    };
    model.dynamics.timing().into_iter().enumerate().map(value).collect()
}
