//! Leaving a local optimum that is held in place by probabilities of zero.
//!
//! With little data for each probability, a state rules out whatever it has not seen, so EM can never hand it a step
//! that it was first denied. A few iterations under a pseudocount reopen all those choices at once. Plain EM follows,
//! and the result is kept if it is better.

use crate::error::Result;
use crate::families::Smoothing;
use crate::model::Model;
use crate::parameters::Link;
use crate::train::em::m_step::MStep;
use crate::train::em::problem::{Problem, optional};
use crate::train::em::run::Run;

/// Each is tried with the number of iterations beside it.
const PSEUDOCOUNTS: [(f64, usize); 4] = [(0.1, 4), (0.3, 8), (1.0, 2), (3.0, 2)];
/// A smaller probability counts as zero.
const ZERO: f64 = 1e-6;

/// Whether a model has enough zeros to be held by them: a few for each state.
fn has_many_zeros(model: &Model) -> bool {
    let mut zeros = model.chain.transitions().edges().filter(|edge| edge.2 < ZERO).count();
    for part in model.parts.iter() {
        for link in part.family.links().iter().filter(|link| matches!(link.link, Link::Simplex | Link::Logit)) {
            let values = part.parameters().numbers(&link.key).map_or(&[][..], |array| array.values());
            zeros += values.iter().filter(|&&p| p.min(1.0 - p) < ZERO).count();
        }
    }
    zeros >= 2 * model.states().len()
}

fn with_pseudocount<'a>(problem: &Problem<'a>, count: f64) -> Problem<'a> {
    Problem { m_step: MStep { smoothing: Smoothing::Pseudocount(count), ..problem.m_step }, ..*problem }
}

/// A run that is better than `best`, if reopening its zeros finds one.
pub(crate) fn improve(best: &Run, problem: &Problem<'_>) -> Result<Option<Run>> {
    let model = &best.current.model;
    if !has_many_zeros(model) || problem.monitor.is_interrupted() {
        return Ok(None);
    }
    let target = best.objective() + problem.agreement();
    let runs = problem.attempt(PSEUDOCOUNTS.to_vec(), &|(count, iterations)| {
        let smoothed = with_pseudocount(problem, count);
        let reopened = Run::new(model.clone(), &smoothed)?.advance(iterations, &smoothed)?;
        Run::new(reopened.current.model, problem)?.pursue(target, problem)
    });
    Ok(Run::best_above(optional(runs)?.unwrap_or_default(), target))
}
