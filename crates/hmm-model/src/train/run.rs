//! One run of EM, which can be paused and carried on.

use std::cmp::Ordering;

use super::Planner;
use super::data::{Data, Sums};
use super::fit::Status;
use super::leap;
use super::step::{Collapse, Rules};
use crate::error::{Error, Result};
use crate::model::Model;

/// The steps of plain EM after a leap, which let what it overshot settle.
const SETTLING: usize = 3;

/// Everything that runs on the same data share.
#[derive(Clone, Copy)]
pub(super) struct Course<'a> {
    pub data: &'a Data<'a>,
    pub rules: Rules<'a>,
    pub planner: Planner<'a>,
    pub iterations: usize,
    pub tolerance: Option<f64>,
    /// Whether runs may [leap](super::leap), or must be plain EM.
    pub leaps: bool,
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
    /// The two models before this one, if the run may leap.
    trail: Vec<Model>,
    /// Where in the history the latest stretch of plain EM begins, and when a leap was last tried.
    landed: usize,
    tried: usize,
    /// The longest reach to try next, and the longest that has gained.
    reach: f64,
    slowness: f64,
}

impl Run {
    pub fn new(model: Model, course: &Course<'_>) -> Result<Self> {
        let (log_likelihood, sums) = course.data.expect(&model, course.planner)?;
        Ok(Self {
            model,
            sums,
            history: vec![log_likelihood],
            collapse: None,
            converged: false,
            trail: Vec::new(),
            landed: 0,
            tried: 0,
            reach: 4.0,
            slowness: 1.0,
        })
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
            if !(course.leaps && self.leap(course)?) {
                self.step(course)?;
                self.converged =
                    tolerance > 0.0 && has_converged(&self.history[self.landed..], tolerance, self.slowness);
            }
            (course.report)(self.history.len() - 1, self.log_likelihood())?;
        }
        Ok(())
    }

    fn step(&mut self, course: &Course<'_>) -> Result<()> {
        let (model, collapse) = course.rules.maximise(&self.model, &self.sums)?;
        let (log_likelihood, sums) = course.data.expect(&model, course.planner)?;
        let before = std::mem::replace(&mut self.model, model);
        if course.leaps {
            self.trail = self.trail.pop().into_iter().chain([before]).collect();
        }
        (self.sums, self.collapse) = (sums, collapse);
        self.history.push(log_likelihood);
        Ok(())
    }

    /// Tries a leap and one step from there, if gains shrink slowly. Returns whether it was kept.
    fn leap(&mut self, course: &Course<'_>) -> Result<bool> {
        let ([first, second], &[.., a, b, c]) = (&self.trail[..], &self.history[..]) else { return Ok(false) };
        // Gains are squares of distances, so they shrink by the square of the steps' ratio.
        let ratio = ((c - b) / (b - a)).sqrt();
        if self.history.len() <= self.tried + SETTLING || self.collapse.is_some() || !(ratio > 0.7 && c > b) {
            return Ok(false);
        }
        let reach = self.reach.min(1.0 / (1.0 - ratio).max(1e-4));
        let landing = leap::ahead([first, second, &self.model], reach).map(|model| {
            let mut run = Self::new(model, course)?;
            run.step(course).map(|()| run)
        });
        self.tried = self.history.len() - 1;
        match landing {
            Some(Ok(run)) if run.collapse.is_none() && run.log_likelihood() > c => {
                self.history.push(run.log_likelihood());
                (self.model, self.sums, self.tried, self.landed) =
                    (run.model, run.sums, self.tried + 1, self.tried + 1);
                (self.reach, self.slowness) = (self.reach.max(3.0 * reach), self.slowness.max(reach));
                Ok(true)
            }
            Some(Err(error @ Error::Inference(hmm_core::Error::Cancelled))) => Err(error),
            _ => {
                self.reach = (reach / 3.0).max(2.0);
                Ok(false)
            }
        }
    }
}

/// A small gain alone may be a slow climb or a plateau. So the gains must also shrink, twice running, at a
/// rate at which all that are still to come add up to less than the tolerance (Aitken's extrapolation).
/// The first gains after a leap hide a slow climb, so they count for at least `slowness` times as much.
fn has_converged(history: &[f64], tolerance: f64, slowness: f64) -> bool {
    let gain = |ago: usize| Some((history.iter().rev().nth(ago)? - history.iter().rev().nth(ago + 1)?).abs());
    let rounding = 1e-14 * history[history.len() - 1].abs().max(1.0);
    let is_rounding = |ago: usize| gain(ago).is_some_and(|gain| gain <= rounding);
    let settles = |ago: usize| {
        gain(ago)
            .zip(gain(ago + 1))
            .is_some_and(|(gain, before)| gain < tolerance * (1.0 - gain / before).min(1.0 / slowness))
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
        assert!(has_converged(&history(1e-7, 0.5), 1e-6, 1.0));
        assert!(!has_converged(&history(1e-7, 0.999), 1e-6, 1.0), "a slow climb");
        assert!(!has_converged(&history(1e-9, 1.5), 1e-6, 1.0), "leaving a plateau");
        assert!(has_converged(&history(0.0, 1.0), 1e-6, 1.0));
    }
}
