//! The M-step of transitions whose stationary distribution π is also the start.
//!
//! It maximises Σ cᵢⱼ log aᵢⱼ + Σ sᵢ log πᵢ, where c counts edges and s counts starts. The second sum leaves no closed
//! form, so a few quasi-Newton steps on the chain's parameter vector do it. They begin no lower than the present
//! transitions, so EM still never falls.

use crate::error::Result;
use crate::model::Model;
use crate::train::constraints::Fixed;
use crate::train::direct::parameter_vector::ParameterVector;
use crate::train::direct::quasi_newton::{self, Objective};
use crate::train::e_step::statistics::Counts;
use crate::transitions::rows;

/// Each gradient solves a dense system of this size.
pub(crate) const MOST_STATES: usize = 1024;
/// The next iteration of EM carries on from wherever these steps end.
const STEPS: usize = 6;
const TOLERANCE: f64 = 1e-11;

struct ChainObjective<'a> {
    vector: &'a ParameterVector,
    counts: &'a Counts,
    latest: Option<Model>,
    best: Model,
    steps: usize,
}

impl Objective for ChainObjective<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Option<(f64, Vec<f64>)>> {
        self.latest = self.vector.model(point).ok();
        let Some(model) = &self.latest else { return Ok(None) };
        let gradient = self.vector.gradient_from_counts(point, model, self.counts, 0.0).ok();
        Ok(gradient.map(|gradient| (self.counts.log_chain_probability(&model.chain), gradient)))
    }

    fn accept(&mut self) -> Result<bool> {
        if let Some(model) = self.latest.take() {
            self.best = model;
        }
        self.steps += 1;
        Ok(self.steps < STEPS)
    }
}

/// The model with better transitions. `counted` has the [rows] as the counts alone would make them.
pub(crate) fn maximise(model: &Model, fixed: &Fixed, counts: &Counts, counted: &[f64]) -> Result<Model> {
    // An edge that was never counted may still be needed to make the start stationary, so none is dropped.
    let kept =
        |(&counted, present): (&f64, f64)| if present > 0.0 { counted.max(1e-13 * present).max(1e-300) } else { 0.0 };
    let kept: Vec<f64> = counted.iter().zip(rows::probabilities(&model.chain)).map(kept).collect();
    let value = |model: &Model| counts.log_chain_probability(&model.chain);
    let start = match model.with_rows(model.chain.start(), &kept, &model.chain_values()) {
        // Within a little of the present value, the counted rows are the better start: they have the small
        // probabilities right, which gradient steps move only slowly.
        Ok(counted) if value(&counted) > value(model) - 1.0 => counted,
        _ => model.clone(),
    };
    let mut best = climb(start, fixed, counts)?;
    if value(&best) < value(model) {
        best = climb(model.clone(), fixed, counts)?;
    }
    Ok(best)
}

fn climb(start: Model, fixed: &Fixed, counts: &Counts) -> Result<Model> {
    let vector = ParameterVector::of_chain(&start, fixed);
    let Ok(scales) = vector.scales(counts, &[]) else { return Ok(start) };
    let mut objective = ChainObjective { vector: &vector, counts, latest: None, best: start, steps: 0 };
    if let Some(at_start) = objective.evaluate(vector.point())? {
        quasi_newton::maximise(&mut objective, vector.point(), at_start, &scales, TOLERANCE)?;
    }
    Ok(objective.best)
}
