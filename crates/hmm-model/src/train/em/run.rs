//! One run of EM, which can be paused and carried on, and which jumps ahead where it is slow.

use std::cmp::Ordering;

use super::ascent::{Ascent, Surroundings, ascend};
use super::baum_welch::{Iterate, has_converged, may_overshoot};
use super::extrapolation::extrapolate;
use super::maximum::{self, Verdict};
use super::only_zeros::without_strays;
use super::problem::{Problem, optional};
use crate::error::Result;
use crate::model::{Model, Part};

/// The iterations of plain EM after an extrapolation, which let what it overshot settle.
const SETTLING: usize = 3;
/// EM is slow enough to extrapolate when each step is more than this share of the one before.
const SLOW_RATIO: f64 = 0.7;
/// A final run that has not converged after this many more iterations turns to direct maximisation.
const PATIENCE: usize = 20;
/// A run of plain EM waits this long for that, and any run this long before it tries again.
const LONG_PATIENCE: usize = 200;
/// A run is given up if it would need more than [`HOPELESS`] times its last [`CHECK_EVERY`] iterations' gain.
const CHECK_EVERY: usize = 5;
const HOPELESS: f64 = 20.0;

pub(crate) struct Run {
    pub current: Iterate,
    /// The iterate whose M-step made the current one.
    pub previous: Option<Iterate>,
    /// The model before that, for extrapolation.
    earlier: Option<Model>,
    /// The model that the run began with.
    first: Model,
    /// The log-likelihood at the start and after each iteration.
    pub history: Vec<f64>,
    /// The objectives since the last jump ahead.
    objectives: Vec<f64>,
    /// Whether the M-step is known to give the current model again.
    is_fixed_point: bool,
    /// Whether the run has ended where the gradient is not 0.
    pub is_stalled: bool,
    /// The iteration at which extrapolation was last tried.
    last_extrapolated: usize,
    /// The longest extrapolation to try next, and the longest that has gained.
    length_to_try: f64,
    longest_gained: f64,
}

impl Run {
    pub fn new(model: Model, problem: &Problem<'_>) -> Result<Self> {
        let current = Iterate::new(model, problem)?;
        Ok(Self {
            history: vec![current.statistics.log_likelihood()],
            objectives: vec![current.objective],
            first: current.model.clone(),
            current,
            previous: None,
            earlier: None,
            is_fixed_point: false,
            is_stalled: false,
            last_extrapolated: 0,
            length_to_try: 4.0,
            longest_gained: 1.0,
        })
    }

    /// A run that ends where it begins, at a model that is known to be an optimum.
    pub fn at_optimum(model: Model, problem: &Problem<'_>) -> Result<Self> {
        Ok(Self { is_fixed_point: true, ..Self::new(model, problem)? })
    }

    pub fn objective(&self) -> f64 {
        self.current.objective
    }

    pub fn iterations(&self) -> usize {
        self.history.len() - 1
    }

    pub fn has_collapsed(&self) -> bool {
        self.current.narrow.collapsed.is_some()
    }

    pub fn has_converged(&self, problem: &Problem<'_>) -> bool {
        self.is_fixed_point || has_converged(&self.objectives, problem.tolerance, self.longest_gained)
    }

    pub fn is_finished(&self, problem: &Problem<'_>) -> bool {
        self.has_converged(problem) || self.iterations() >= problem.iterations || problem.monitor.is_interrupted()
    }

    /// Better runs come first. A collapsed run never beats a sound one, however high its likelihood.
    pub fn rank(&self, other: &Self) -> Ordering {
        let soundness = self.has_collapsed().cmp(&other.has_collapsed());
        soundness.then(other.objective().total_cmp(&self.objective()))
    }

    /// The best of some runs, if it is sound and its objective is above `target`.
    pub fn best_above(runs: Vec<Self>, target: f64) -> Option<Self> {
        runs.into_iter().min_by(Self::rank).filter(|run| !run.has_collapsed() && run.objective() > target)
    }

    /// Whether two runs have found the same optimum.
    pub fn agrees_with(&self, other: &Self, problem: &Problem<'_>) -> bool {
        self.has_collapsed() == other.has_collapsed()
            && (self.objective() - other.objective()).abs() <= problem.agreement()
    }

    /// Iterates until the run is finished, but at most so many times.
    pub fn advance(mut self, iterations: usize, problem: &Problem<'_>) -> Result<Self> {
        for _ in 0..iterations {
            if self.is_finished(problem) {
                break;
            }
            if !(self.may_jump(problem) && self.extrapolate(problem)?) {
                self.step(problem)?;
            }
            if let Some(sound) = without_strays(&self.current, &self.first, &problem.m_step) {
                self = optional(Self::new(sound, problem))?.unwrap_or(self);
            }
            problem.monitor.report(self.iterations(), self.current.statistics.log_likelihood())?;
        }
        Ok(self)
    }

    /// Advances the run to its end, unless it is clear sooner that it will not reach `target`.
    pub fn pursue(mut self, target: f64, problem: &Problem<'_>) -> Result<Self> {
        while !self.is_finished(problem) {
            let before = self.objective();
            self = self.advance(CHECK_EVERY, problem)?;
            if self.objective() + HOPELESS * (self.objective() - before) < target {
                break;
            }
        }
        Ok(self)
    }

    /// A given model gets plain EM, unless its chain has parameters beside its effects, for which that would be very slow.
    fn may_jump(&self, problem: &Problem<'_>) -> bool {
        let is_slow = || self.current.model.kind.parameters().iter().any(|parameter| parameter.covariate().is_none());
        problem.m_step.is_new || problem.tolerance > 0.0 && is_slow()
    }

    /// Carries the run on until the gradient confirms a maximum, or it can go no further.
    pub fn finish(mut self, problem: &Problem<'_>) -> Result<Self> {
        let mut settled_at = f64::NEG_INFINITY;
        loop {
            self = self.settle(problem)?;
            // If the M-step takes back all that the gradient gains, the run is at a bound that the gradient does not know.
            if !self.needs_confirming(problem) || self.objective() <= settled_at + problem.tolerance {
                return Ok(self);
            }
            settled_at = self.objective();
            // One of the iterations that are left is for the step of EM that follows an ascent.
            let left = problem.iterations.saturating_sub(self.iterations() + 1);
            match maximum::judge(&self.current, &self.first, problem, self.iterations(), (left / 2).max(1))? {
                Verdict::Maximum => return Ok(self),
                Verdict::Stalled => return Ok(Self { is_stalled: true, ..self }),
                Verdict::Better(_) if left == 0 => {
                    return Ok(Self { objectives: vec![settled_at], is_fixed_point: false, ..self });
                }
                Verdict::Better(ascent) => {
                    let Ascent { best, history } = *ascent;
                    let gain = best.objective - settled_at;
                    if optional(self.jump(best, &history, problem))? != Some(true) {
                        return Ok(Self { is_stalled: gain > problem.agreement(), ..self });
                    }
                }
            }
        }
    }

    /// Whether EM has settled, at what may be no maximum. Counting along a known path always gives one.
    fn needs_confirming(&self, problem: &Problem<'_>) -> bool {
        let is_counted = self.is_fixed_point && !may_overshoot(&self.current.model);
        self.has_converged(problem) && !is_counted && !self.has_collapsed() && !problem.monitor.is_interrupted()
    }

    /// Iterates until EM settles, or the iterations run out.
    fn settle(mut self, problem: &Problem<'_>) -> Result<Self> {
        let may_jump = self.may_jump(problem);
        let mut next_ascent = self.iterations() + if may_jump { PATIENCE } else { LONG_PATIENCE };
        let mut first_gain = None;
        while !self.is_finished(problem) {
            if self.iterations() >= next_ascent && (may_jump || problem.tolerance > 0.0) {
                self.maximise_directly(problem)?;
                next_ascent = self.iterations() + LONG_PATIENCE;
            }
            let before = self.objective();
            self = self.advance(1, problem)?;
            // Gains shrink geometrically, so their logarithm shows how far there is to go.
            let gain = (self.objective() - before).abs();
            let first_gain = *first_gain.get_or_insert(gain);
            let by_gains = libm::log(first_gain / gain) / libm::log(first_gain / problem.tolerance);
            problem.monitor.set_done(by_gains.max(self.iterations() as f64 / problem.iterations as f64));
        }
        Ok(self)
    }

    fn step(&mut self, problem: &Problem<'_>) -> Result<()> {
        let next = self.current.next(problem)?;
        self.history.push(next.statistics.log_likelihood());
        self.objectives.push(next.objective);
        let previous = std::mem::replace(&mut self.current, next);
        self.earlier = self.previous.replace(previous).map(|iterate| iterate.model);
        if problem.path_is_known && problem.tolerance > 0.0 && !self.current.model.stationary {
            // Counting needs no iteration, except in families whose own M-step does.
            self.is_fixed_point = emit_alike(&self.current.maximise(problem)?.0, &self.current.model);
        }
        Ok(())
    }

    /// Tries an extrapolation if gains shrink slowly. Returns whether it was kept.
    fn extrapolate(&mut self, problem: &Problem<'_>) -> Result<bool> {
        let (Some(earlier), Some(previous), &[.., a, b, c]) = (&self.earlier, &self.previous, &self.objectives[..])
        else {
            return Ok(false);
        };
        // Gains are squares of distances, so they shrink by the square of the steps' ratio.
        let ratio = ((c - b) / (b - a)).sqrt();
        let is_slow = ratio > SLOW_RATIO && c > b;
        // An ascent leaves a state at its floor alone, but an extrapolation would carry it beyond.
        let may_pass_a_floor = !self.current.narrow.held.is_empty() && shortens_emissions(&self.current.model);
        if !is_slow || self.iterations() < self.last_extrapolated + SETTLING || self.has_collapsed() || may_pass_a_floor
        {
            return Ok(false);
        }
        let length = self.length_to_try.min(1.0 / (1.0 - ratio).max(1e-4));
        let gained = match extrapolate([earlier, &previous.model, &self.current.model], length) {
            Some(model) => optional(Iterate::new(model, problem).and_then(|ahead| self.jump(ahead, &[], problem)))?,
            None => None,
        };
        self.last_extrapolated = self.iterations();
        if gained == Some(true) {
            self.length_to_try = self.length_to_try.max(3.0 * length);
            self.longest_gained = self.longest_gained.max(length);
            return Ok(true);
        }
        self.length_to_try = (length / 3.0).max(2.0);
        Ok(false)
    }

    fn maximise_directly(&mut self, problem: &Problem<'_>) -> Result<()> {
        // Some iterations are left for EM, which must settle before the run can end.
        let most = (problem.iterations - self.iterations()) / 2;
        if most > 0
            && !self.has_collapsed()
            && let Some(surroundings) = Surroundings::of(&self.current, problem)
            && let Some(ascent) = ascend(&self.current, &surroundings, problem, self.iterations(), most)?
        {
            optional(self.jump(ascent.best, &ascent.history, problem))?;
        }
        Ok(())
    }

    /// Takes one step of EM from an iterate that lies `ahead`, and moves there if that gains. `way` has the
    /// log-likelihoods of the iterations that led to it. Returns whether the run moved.
    fn jump(&mut self, ahead: Iterate, way: &[f64], problem: &Problem<'_>) -> Result<bool> {
        let next = ahead.next(problem)?;
        let log_likelihood = next.statistics.log_likelihood();
        let meets_a_new_floor = next.narrow.held.iter().any(|floor| !self.current.narrow.held.contains(floor));
        let may_pass_a_floor = meets_a_new_floor && shortens_emissions(&ahead.model);
        if next.narrow.collapsed.is_some() || may_pass_a_floor || next.objective <= self.objective() {
            return Ok(false);
        }
        // Where the way went below a floor, the M-step has taken some of its gain back.
        self.history.extend(way.iter().take_while(|&&value| value <= log_likelihood));
        self.history.push(log_likelihood);
        self.objectives = vec![next.objective];
        self.current = next;
        self.previous = Some(ahead);
        self.earlier = None;
        self.is_fixed_point = false;
        Ok(true)
    }
}

/// Whether a step of the emissions is shortened if it loses. It then need not bring a state back from beyond its floor.
fn shortens_emissions(model: &Model) -> bool {
    model.parts.iter().any(|part| part.may_overshoot())
}

/// Whether two models of the same form have the same emissions, apart from rounding.
fn emit_alike(a: &Model, b: &Model) -> bool {
    let are_alike = |(a, b): (&Part, &Part)| {
        let mut arrays = a.parameters().per_state().zip(b.parameters().per_state());
        arrays.all(|((_, a), (_, b))| a.values().iter().zip(b.values()).all(|(a, b)| (a - b).abs() <= 1e-12 * a.abs()))
    };
    a.parts.iter().zip(b.parts.iter()).all(are_alike)
}
