//! Maximising the likelihood directly, by a quasi-Newton method on the parameter vector.
//!
//! EM gets near an optimum safely, but closes in slowly where states overlap or the M-step has no closed form. A
//! quasi-Newton step costs one E-step too, and closes in much faster.

use super::baum_welch::Iterate;
use super::problem::{Problem, optional};
use crate::error::Result;
use crate::families::Smoothing;
use crate::train::direct::coordinates::Coordinate;
use crate::train::direct::parameter_vector::ParameterVector;
use crate::train::direct::quasi_newton::{self, Objective};

/// The objective around an iterate: its gradient, in the coordinates that are free to follow it.
pub(crate) struct Surroundings {
    pub vector: ParameterVector,
    pub coordinates: Vec<Coordinate>,
    /// It is 0 where something other than the objective holds a coordinate: a floor, a limit or smoothing.
    pub gradient: Vec<f64>,
    is_held: Vec<bool>,
}

impl Surroundings {
    /// Leaves out the emissions if a family has no gradient. There are none if even the chain has no gradient.
    pub fn of(iterate: &Iterate, problem: &Problem<'_>) -> Option<Self> {
        let (model, fixed) = (&iterate.model, problem.m_step.fixed);
        let of_all = Self::new(ParameterVector::new(model, fixed), iterate, problem);
        of_all.or_else(|_| Self::new(ParameterVector::of_chain(model, fixed), iterate, problem)).ok()
    }

    fn new(vector: ParameterVector, iterate: &Iterate, problem: &Problem<'_>) -> Result<Self> {
        let coordinates = vector.describe(&iterate.statistics.counts, problem.m_step.columns)?;
        let mut gradient = objective_gradient(&vector, vector.point(), iterate, problem)?;
        let mut is_held = vector.held(&coordinates, &gradient, &iterate.narrow.held, problem.m_step.smoothing);
        for (slope, is_held) in gradient.iter_mut().zip(&mut is_held) {
            *is_held |= !slope.is_finite();
            if *is_held {
                *slope = 0.0;
            }
        }
        Ok(Self { vector, coordinates, gradient, is_held })
    }

    /// About what one step along the gradient would gain.
    pub fn promise(&self) -> f64 {
        let steps = self.gradient.iter().zip(&self.coordinates).map(|(slope, coordinate)| slope * coordinate.scale);
        steps.map(|step| step * step / 2.0).sum()
    }
}

/// The gradient of the likelihood, and of any prior, at the `point` whose model an iterate has.
fn objective_gradient(
    vector: &ParameterVector,
    point: &[f64],
    iterate: &Iterate,
    problem: &Problem<'_>,
) -> Result<Vec<f64>> {
    let pseudocount = if let Smoothing::Pseudocount(count) = problem.m_step.smoothing { count } else { 0.0 };
    vector.gradient_from_counts(point, &iterate.model, &iterate.statistics.counts, pseudocount)
}

/// Where direct maximisation ended.
pub(crate) struct Ascent {
    pub best: Iterate,
    /// The log-likelihood after each step.
    pub history: Vec<f64>,
}

struct Climb<'a> {
    surroundings: &'a Surroundings,
    problem: &'a Problem<'a>,
    /// The iterations that the run had done before, and the most that it may add.
    done: usize,
    most: usize,
    latest: Option<Iterate>,
    best: Option<Iterate>,
    history: Vec<f64>,
}

impl Objective for Climb<'_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Option<(f64, Vec<f64>)>> {
        let Surroundings { vector, is_held, .. } = self.surroundings;
        // A step may go so far that the model is not valid, or rules out the data.
        let reached = vector.model(point).and_then(|model| Iterate::new(model, self.problem));
        let Some(iterate) = optional(reached)? else { return Ok(None) };
        let Ok(mut gradient) = objective_gradient(vector, point, &iterate, self.problem) else { return Ok(None) };
        gradient.iter_mut().zip(is_held).filter(|(_, is_held)| **is_held).for_each(|(slope, _)| *slope = 0.0);
        let value = iterate.objective;
        self.latest = Some(iterate);
        Ok(Some((value, gradient)))
    }

    fn accept(&mut self) -> Result<bool> {
        let Some(iterate) = self.latest.take() else { return Ok(false) };
        let log_likelihood = iterate.statistics.log_likelihood();
        self.history.push(log_likelihood);
        self.best = Some(iterate);
        self.problem.monitor.report(self.done + self.history.len(), log_likelihood)?;
        Ok(self.history.len() < self.most && !self.problem.monitor.is_interrupted())
    }
}

/// Takes at most `most` steps from an iterate, after the `done` iterations that led to it. There is no ascent if no
/// step gains. It knows no floors, so the caller must follow it with an M-step.
pub(crate) fn ascend(
    from: &Iterate,
    surroundings: &Surroundings,
    problem: &Problem<'_>,
    done: usize,
    most: usize,
) -> Result<Option<Ascent>> {
    let scales: Vec<f64> = surroundings.coordinates.iter().map(|coordinate| coordinate.scale).collect();
    let mut climb = Climb { surroundings, problem, done, most, latest: None, best: None, history: Vec::new() };
    // What one step promises understates what is left, until the curvature has been learnt.
    let least_promise = (problem.tolerance / 1000.0).max(from.rounding());
    let at_start = (from.objective, surroundings.gradient.clone());
    quasi_newton::maximise(&mut climb, surroundings.vector.point(), at_start, &scales, least_promise)?;
    Ok(climb.best.map(|best| Ascent { best, history: climb.history }))
}
