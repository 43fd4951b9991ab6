//! Baum-Welch, the EM algorithm for hidden Markov models (Rabiner 1989, section III.C).
//!
//! The **E-step** runs forward-backward under the present model. It gives γₜ(i), the probability of state i at
//! step t, and ξₜ(i, j), that of the move from i to j. Only their sums are kept, as [`Statistics`].
//!
//! The **M-step** makes the model under which data with those expected counts are likeliest:
//!
//! ```text
//! start(i)         ∝ γ₁(i)
//! transition(i, j) ∝ Σₜ ξₜ(i, j)
//! emission(i)      = the family's estimate from the observations, weighted by γₜ(i)
//! ```
//!
//! No iteration lowers the likelihood. Under a pseudocount, that holds for the likelihood times the prior that the
//! pseudocount stands for. Whichever applies is called the *objective* here.

use super::blend;
use super::collapse::NarrowStates;
use super::problem::{Problem, optional};
use crate::error::Result;
use crate::model::Model;
use crate::train::e_step::statistics::Statistics;

/// A model, and the E-step under it.
pub(crate) struct Iterate {
    pub model: Model,
    pub statistics: Statistics,
    pub objective: f64,
    /// What the M-step that made the model found of states that shrink.
    pub narrow: NarrowStates,
}

impl Iterate {
    /// The E-step. A model with durations gets more ages until they are enough, unless the problem is a rough one.
    pub fn new(mut model: Model, problem: &Problem<'_>) -> Result<Self> {
        let mut statistics = problem.data.unmarked_statistics(&model)?;
        while !problem.is_rough
            && let Some(longer) = model.lengthened(statistics.log_likelihood(), &statistics.counts.moves)?
        {
            model = longer;
            statistics = problem.data.unmarked_statistics(&model)?;
        }
        let objective = statistics.log_likelihood() + problem.m_step.log_prior(&model);
        Ok(Self { model, statistics, objective, narrow: NarrowStates::default() })
    }

    /// A change of the objective that rounding alone may cause.
    pub fn rounding(&self) -> f64 {
        1e-13 * self.objective.abs()
    }

    /// The M-step.
    pub fn maximise(&self, problem: &Problem<'_>) -> Result<(Model, NarrowStates)> {
        let counts = &self.statistics.counts;
        let (model, narrow) = problem.m_step.maximise(&self.model, counts)?;
        let narrow = NarrowStates::judge(&narrow, &model, || counts.occupancy(&self.model), problem.path_is_known);
        Ok((model, narrow))
    }

    /// One iteration: the M-step, and the E-step under the model that it gives.
    pub fn next(&self, problem: &Problem<'_>) -> Result<Self> {
        let (model, narrow) = self.maximise(problem)?;
        let next = if may_overshoot(&model) { self.uphill(&model, problem) } else { Self::new(model, problem) };
        Ok(Self { narrow, ..next? })
    }

    /// The first model on the way back from `target` that is no worse than this one.
    fn uphill(&self, target: &Model, problem: &Problem<'_>) -> Result<Self> {
        let is_no_worse = |next: &Self| {
            let gain = next.statistics.log_likelihood() - self.statistics.log_likelihood();
            gain.max(next.objective - self.objective) >= -self.rounding()
        };
        for share in [1.0, 0.5, 0.2, 0.05, 0.01, 1e-3] {
            let model = if share == 1.0 { Ok(target.clone()) } else { blend::between(&self.model, target, share) };
            if let Some(next) = optional(model.and_then(|model| Self::new(model, problem)))?.filter(is_no_worse) {
                return Ok(next);
            }
        }
        Self::new(self.model.clone(), problem)
    }
}

/// Whether a model's M-step can lower the likelihood, as one step of Newton's method can. It still points uphill, so a
/// model part of the way there gains.
pub(crate) fn may_overshoot(model: &Model) -> bool {
    model.kind.may_overshoot(model.stationary)
        || model.start_effects().next().is_some()
        || model.parts.iter().any(|part| part.may_overshoot())
}

/// When EM has settled, given the objective after each iteration.
///
/// A small gain alone may be a slow climb or a plateau. So the gains must also shrink, twice running, at a rate at
/// which all that are still to come add up to less than the tolerance (Aitken's extrapolation). The first gains after
/// a jump ahead hide a slow climb, so each is taken to be followed by at least `slowness` times as much.
pub(crate) fn has_converged(objectives: &[f64], tolerance: f64, slowness: f64) -> bool {
    let value = |ago: usize| objectives.iter().rev().nth(ago);
    let gain = |ago: usize| Some((value(ago)? - value(ago + 1)?).abs());
    let is_small = |ago: usize| match (gain(ago), gain(ago + 1)) {
        (Some(gain), Some(before)) => gain < tolerance * (1.0 - gain / before).min(1.0 / slowness),
        _ => false,
    };
    let rounding = 1e-14 * objectives[objectives.len() - 1].abs().max(1.0);
    let is_rounding = gain(0).is_some_and(|gain| gain <= rounding);
    tolerance > 0.0 && (is_rounding || is_small(0) && is_small(1))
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
