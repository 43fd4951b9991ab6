//! How long a model stays in its states, where its transition probabilities do not say.

use markova::{Durations, Hmm, Model, Observations};

use crate::draw::axis::{Axis, extent};
use crate::draw::canvas::printable;
use crate::draw::chart::{Chart, Layer};

const POINTS: usize = 200;
const MOST_CURVES: usize = 64;

/// The chart of a model with durations or rates.
pub fn chart(model: &Model) -> Option<Chart> {
    model.durations().map(|durations| stays(model, durations)).or_else(|| shares(model))
}

fn lines(model: &Model, curve: impl Fn(usize) -> Vec<(f64, f64)>) -> Vec<Layer> {
    let states = model.states().len();
    let line = |state: usize| Layer::Line(Some(model.state_labels()[state] as usize), curve(state));
    (0..states).step_by(states.div_ceil(MOST_CURVES)).map(line).collect()
}

fn stays(model: &Model, durations: &Durations) -> Chart {
    let longest = (3.0 * extent(durations.means().iter().copied()).end).max(8.0);
    let curve = |state: usize| {
        // Half the points lie near the state's mean, so that a short stay is not missed beside a long one.
        let grid = |end: f64| (0..=POINTS).map(move |at| (1.0 + (end - 1.0) * at as f64 / POINTS as f64) as usize);
        let mut lengths: Vec<usize> = grid(longest).chain(grid(3.0 * durations.means()[state])).collect();
        lengths.sort_unstable();
        lengths.dedup();
        lengths.into_iter().map(|steps| (steps as f64, durations.probability(state, steps))).collect::<Vec<_>>()
    };
    let peak = extent((0..model.states().len()).flat_map(curve).map(|point| point.1)).end.max(1e-300);
    Chart {
        heading: format!("Durations: {}", durations.family()),
        x: Axis::whole("steps in a stay", 0.0..longest, 10),
        y: Axis::linear("probability", 0.0..1.08 * peak, 4),
        layers: lines(model, curve),
    }
}

/// The probability of each state as the distance from the start grows.
fn shares(model: &Model) -> Option<Chart> {
    let states = 0..model.states().len();
    model.transition_rates()?;
    let stays = states.clone().map(|state| model.mean_stay(state)).filter(|stay| stay.is_finite());
    let furthest = 3.0 * stays.reduce(f64::max)?;
    let step = model.transitions_over(furthest / POINTS as f64)?;
    let moves: Vec<Vec<f64>> = step.row_iter().map(|row| row.iter().copied().collect()).collect();
    let plain = Model::builder(model.states()).start(model.state_chain().start()).transitions(moves).build().ok()?;
    // Where nothing is observed, the posteriors are the probabilities of the states.
    let logs = vec![0.0; (POINTS + 1) * states.len()];
    let unobserved = Observations::log_likelihoods(states.len(), &logs).ok()?;
    let shares = Hmm::new(plain).posterior(unobserved).ok()?.probabilities;
    let place = |at: usize| furthest * at as f64 / POINTS as f64;
    Some(Chart {
        heading: "The states after a distance from the start".to_owned(),
        x: Axis::linear(printable(model.along()?, 40), 0.0..furthest, 8),
        y: Axis::linear("probability", -0.02..1.02, 6),
        layers: lines(model, |state| (0..=POINTS).map(|at| (place(at), shares[(at, state)])).collect()),
    })
}
