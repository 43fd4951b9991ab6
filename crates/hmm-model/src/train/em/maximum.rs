//! Confirming by the exact gradient that EM has stopped at a maximum.
//!
//! EM also stops where it is merely slow: on a ridge, or next to a boundary. A probability of 1e-8 may double at every
//! iteration, and still gain nothing that can be measured. So a maximum must pass two tests.
//!
//! - **At the boundaries**, where the gradient in a log or a log-odds is all but 0 whichever way it points. Every value
//!   whose gradient points inwards is moved there, by an amount that does not depend on how small it was.
//! - **Inside**, a quasi-Newton [ascent](super::ascent) must find nothing to gain.

use super::ascent::{Ascent, Surroundings, ascend};
use super::baum_welch::Iterate;
use super::blend::blend;
use super::problem::{Problem, optional};
use crate::error::Result;
use crate::model::Model;
use crate::parameters::Link;
use crate::train::direct::parameter_vector::ParameterVector;

/// The first move from a boundary goes at most this share of the way to the middle, and each later one a tenth as far.
const FIRST_SHARE: f64 = 0.3;
const MOST_MOVES: i32 = 12;
/// A move of this share is tried however little the gradient promises.
const LONG_MOVE: f64 = 1e-3;
/// A probability that EM has rounded to 0 comes back as this share of what it began as.
const REVIVED: f64 = 1e-100;

/// What the gradient says of the point at which EM stopped.
pub(crate) enum Verdict {
    Maximum,
    /// It is no maximum, and this is better.
    Better(Box<Ascent>),
    /// It is no maximum, but no step gains.
    Stalled,
}

/// Judges the `current` iterate of a run that began at the `first` model, has `done` so many iterations, and may take
/// `most` more.
pub(crate) fn judge(
    current: &Iterate,
    first: &Model,
    problem: &Problem<'_>,
    done: usize,
    most: usize,
) -> Result<Verdict> {
    let Some(surroundings) = Surroundings::of(current, problem) else { return Ok(Verdict::Maximum) };
    let target = current.objective + problem.tolerance.max(current.rounding());
    let revived = with_zeros_revived(current, first, problem)?;
    let moved = match revived.as_ref().and_then(|revived| Some((revived, Surroundings::of(revived, problem)?))) {
        Some((revived, surroundings)) => leave_boundaries(revived, &surroundings, target, problem)?,
        None => leave_boundaries(current, &surroundings, target, problem)?,
    };
    if let Some(best) = moved {
        return Ok(Verdict::Better(Box::new(Ascent { history: vec![best.statistics.log_likelihood()], best })));
    }
    Ok(match ascend(current, &surroundings, problem, done, most)? {
        Some(ascent) if ascent.best.objective > target => Verdict::Better(Box::new(ascent)),
        _ if surroundings.promise() > problem.agreement() => Verdict::Stalled,
        _ => Verdict::Maximum,
    })
}

/// The iterate with a trace of each probability that was above 0 in the `first` model, if EM has rounded any to 0.
fn with_zeros_revived(current: &Iterate, first: &Model, problem: &Problem<'_>) -> Result<Option<Iterate>> {
    let parameters = |model: &Model| ParameterVector::new(model, problem.m_step.fixed).len();
    if problem.m_step.is_new || parameters(&current.model) == parameters(first) {
        return Ok(None);
    }
    let revive = |_: &str, link: Link, [was, is]: [f64; 2]| match link {
        Link::Logit if is == 1.0 && was < 1.0 => 1f64.next_down(),
        Link::Simplex | Link::Logit | Link::Log if is == 0.0 => was * REVIVED,
        _ => is,
    };
    optional(blend([first, &current.model], &revive).and_then(|model| Iterate::new(model, problem)))
}

/// An iterate whose objective is above `target`, if moving values in from their boundaries finds one.
fn leave_boundaries(
    from: &Iterate,
    surroundings: &Surroundings,
    target: f64,
    problem: &Problem<'_>,
) -> Result<Option<Iterate>> {
    let Surroundings { vector, coordinates, gradient, .. } = surroundings;
    let Some((after_m_step, _)) = optional(from.maximise(problem))? else { return Ok(None) };
    let pulls = vector.inward_pulls(coordinates, gradient, &after_m_step);
    for share in (0..MOST_MOVES).map(|tenths| FIRST_SHARE * 0.1f64.powi(tenths)) {
        let mut point = vector.point().to_vec();
        let mut first_order_gain = 0.0;
        for pull in &pulls {
            let step = pull.step(share);
            point[pull.coordinate] += step;
            first_order_gain += gradient[pull.coordinate].abs() * libm::expm1(step.abs());
        }
        // The gradient understates the gain on a plateau, which EM's long steps give away.
        let is_long = pulls.iter().any(|pull| share * pull.strength > LONG_MOVE);
        if from.objective + first_order_gain <= target && !is_long {
            break;
        }
        let moved = optional(vector.model(&point).and_then(|model| Iterate::new(model, problem)))?;
        if let Some(moved) = moved.filter(|moved| moved.objective > target) {
            return Ok(Some(moved));
        }
    }
    Ok(None)
}
