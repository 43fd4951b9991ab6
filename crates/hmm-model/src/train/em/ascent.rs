//! Maximising the likelihood directly, by a quasi-Newton method on the parameter vector.
//!
//! EM gets near an optimum safely, but closes in slowly where states overlap or the M-step has no closed form. A
//! quasi-Newton step costs one E-step too, and closes in much faster.

use super::baum_welch::Iterate;
use super::problem::{Problem, optional};
use crate::error::Result;
use crate::train::direct::parameter_vector::ParameterVector;
use crate::train::direct::quasi_newton::{self, Objective};

/// Where direct maximisation ended.
#[derive(Default)]
pub(crate) struct Ascent {
    /// None if no step gained.
    pub best: Option<Iterate>,
    /// The log-likelihood after each step.
    pub history: Vec<f64>,
}

struct Likelihood<'a> {
    vector: &'a ParameterVector,
    problem: &'a Problem<'a>,
    /// The iterations that the run had done before, and the most that it may add.
    done: usize,
    most: usize,
    latest: Option<Iterate>,
    ascent: Ascent,
}

impl Objective for Likelihood<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Option<(f64, Vec<f64>)>> {
        // A step may go so far that the model is not valid, or rules out the data.
        let reached = self.vector.model(point).and_then(|model| Iterate::new(model, self.problem));
        let Some(iterate) = optional(reached)? else { return Ok(None) };
        let gradient = self.vector.gradient_from_counts(point, &iterate.model, &iterate.statistics.counts).ok();
        let value = iterate.statistics.log_likelihood();
        self.latest = Some(iterate);
        Ok(gradient.map(|gradient| (value, gradient)))
    }

    fn accept(&mut self) -> Result<bool> {
        let Some(iterate) = self.latest.take() else { return Ok(false) };
        let log_likelihood = iterate.statistics.log_likelihood();
        self.ascent.history.push(log_likelihood);
        self.ascent.best = Some(iterate);
        let steps = self.ascent.history.len();
        self.problem.monitor.report(self.done + steps, log_likelihood)?;
        Ok(steps < self.most && !self.problem.monitor.is_interrupted())
    }
}

/// Takes at most `most` steps from an iterate, after the `done` iterations that led to it. It takes none if a family
/// has no gradient. It knows no floors, so the caller must follow it with an M-step.
pub(crate) fn maximise(from: &Iterate, problem: &Problem<'_>, done: usize, most: usize) -> Result<Ascent> {
    let vector = ParameterVector::new(&from.model, problem.m_step.fixed);
    let Ok(scales) = vector.scales(&from.statistics.counts, problem.m_step.columns) else {
        return Ok(Ascent::default());
    };
    let mut likelihood = Likelihood { vector: &vector, problem, done, most, latest: None, ascent: Ascent::default() };
    // What one step promises understates what is left, until the curvature has been learnt.
    quasi_newton::maximise(&mut likelihood, vector.point(), &scales, problem.tolerance / 100.0)?;
    Ok(likelihood.ascent)
}
