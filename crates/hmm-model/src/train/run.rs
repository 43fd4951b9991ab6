//! One run of EM, which can be paused and carried on.

use std::cmp::Ordering;

use super::Planner;
use super::data::{Data, Sums};
use super::fit::Status;
use super::step::{Collapse, Rules};
use crate::error::Result;
use crate::model::Model;

/// Everything that runs on the same data share.
#[derive(Clone, Copy)]
pub(super) struct Course<'a> {
    pub data: &'a Data<'a>,
    pub rules: Rules<'a>,
    pub planner: Planner<'a>,
    pub iterations: usize,
    pub tolerance: Option<f64>,
    /// Hears of each iteration and its log-likelihood, and may cancel.
    pub report: &'a dyn Fn(usize, f64) -> Result<()>,
}

pub(super) struct Run {
    pub model: Model,
    /// The E-step under `model`.
    pub sums: Sums,
    /// The log-likelihood at the start and after each iteration.
    pub history: Vec<f64>,
    pub collapse: Collapse,
    converged: bool,
}

impl Run {
    pub fn new(model: Model, course: &Course<'_>) -> Result<Self> {
        let (log_likelihood, sums) = course.data.expect(&model, course.planner)?;
        Ok(Self { model, sums, history: vec![log_likelihood], collapse: None, converged: false })
    }

    pub fn log_likelihood(&self) -> f64 {
        self.history[self.history.len() - 1]
    }

    pub fn is_finished(&self, course: &Course<'_>) -> bool {
        self.converged || self.history.len() > course.iterations
    }

    pub fn status(&self) -> Status {
        match (self.collapse, self.converged) {
            (Some(_), _) => Status::Degenerate,
            (None, true) => Status::Converged,
            (None, false) => Status::IterationLimit,
        }
    }

    /// Better runs come first. A collapsed run never beats a sound one, however high its likelihood.
    pub fn rank(&self, other: &Self) -> Ordering {
        let soundness = self.collapse.is_some().cmp(&other.collapse.is_some());
        soundness.then(other.log_likelihood().total_cmp(&self.log_likelihood()))
    }

    /// Iterates until the run is finished, but at most so many times.
    pub fn advance(&mut self, iterations: usize, course: &Course<'_>) -> Result<()> {
        let tolerance = course.tolerance.unwrap_or_else(|| 1e-9 * course.data.steps().max(1000) as f64);
        for _ in 0..iterations {
            if self.is_finished(course) {
                break;
            }
            (self.model, self.collapse) = course.rules.maximise(&self.model, &self.sums)?;
            let log_likelihood;
            (log_likelihood, self.sums) = course.data.expect(&self.model, course.planner)?;
            self.history.push(log_likelihood);
            self.converged = tolerance > 0.0 && has_converged(&self.history, tolerance);
            (course.report)(self.history.len() - 1, log_likelihood)?;
        }
        Ok(())
    }
}

/// A small gain alone may be a slow climb or a plateau. So the gains must also shrink, twice running, at a
/// rate at which all that are still to come add up to less than the tolerance (Aitken's extrapolation).
fn has_converged(history: &[f64], tolerance: f64) -> bool {
    let gain = |ago: usize| Some((history.iter().rev().nth(ago)? - history.iter().rev().nth(ago + 1)?).abs());
    let rounding = 1e-14 * history[history.len() - 1].abs().max(1.0);
    let is_rounding = |ago: usize| gain(ago).is_some_and(|gain| gain <= rounding);
    let settles = |ago: usize| {
        gain(ago).zip(gain(ago + 1)).is_some_and(|(gain, before)| gain < tolerance * (1.0 - gain / before))
    };
    is_rounding(0) || settles(0) && settles(1)
}

#[cfg(test)]
mod tests {
    use super::has_converged;

    fn history(first_gain: f64, rate: f64) -> Vec<f64> {
        (0..6).map(|done| -100.0 + (0..done).map(|step| first_gain * rate.powi(step)).sum::<f64>()).collect()
    }

    #[test]
    fn small_gains_converge_only_if_they_shrink_fast_enough() {
        assert!(has_converged(&history(1e-7, 0.5), 1e-6));
        assert!(!has_converged(&history(1e-7, 0.999), 1e-6), "a slow climb");
        assert!(!has_converged(&history(1e-9, 1.5), 1e-6), "leaving a plateau");
        assert!(has_converged(&history(0.0, 1.0), 1e-6));
    }
}
