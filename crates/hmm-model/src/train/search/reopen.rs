//! Leaving a local optimum that is held in place by probabilities of zero.
//!
//! With little data for each probability, a state rules out whatever it has not seen, so EM can never hand it a step
//! that it was first denied. There are two moves. A few iterations under a pseudocount reopen all those choices at
//! once. Or the steps that a smoothed model doubts most are handed to another state, one place at a time. Either way
//! plain EM follows, and the result is kept if it is better.

use std::ops::Range;

use super::resize::Responsibilities;
use crate::error::Result;
use crate::families::Smoothing;
use crate::model::Model;
use crate::parameters::Link;
use crate::train::e_step::in_memory::InMemory;
use crate::train::em::baum_welch::Iterate;
use crate::train::em::m_step::MStep;
use crate::train::em::problem::{Problem, optional};
use crate::train::em::run::Run;

/// Each is tried with the number of iterations beside it.
const PSEUDOCOUNTS: [(f64, usize); 4] = [(0.1, 4), (0.3, 8), (1.0, 2), (3.0, 2)];
/// The places that are handed to another state in one move.
const DOUBTFUL_PLACES: usize = 12;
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

/// Whether there are so few steps for each of the emissions' numbers that a single step can hold a zero open or shut.
fn single_steps_matter(model: &Model, steps: usize) -> bool {
    let arrays = model.parts.iter().flat_map(|part| part.parameters().per_state());
    steps <= 2 * arrays.map(|(_, array)| array.values().len()).sum::<usize>()
}

fn with_pseudocount<'a>(problem: &Problem<'a>, count: f64) -> Problem<'a> {
    Problem { m_step: MStep { smoothing: Smoothing::Pseudocount(count), ..problem.m_step }, ..*problem }
}

/// A run that is better than `best`, if reopening its zeros finds one. `base` has the form of its model.
pub(crate) fn improve(best: &Run, base: &Model, data: &InMemory<'_>, problem: &Problem<'_>) -> Result<Option<Run>> {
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
    let better = Run::best_above(optional(runs)?.unwrap_or_default(), target);
    if better.is_some() || data.labels.is_some() || !single_steps_matter(model, data.steps()) {
        return Ok(better);
    }

    let Some(all) = Responsibilities::new(&best.current, data)? else { return Ok(None) };
    let places = optional(doubtful_places(&best.current, &all, problem))?.unwrap_or_default();
    let runs = problem.attempt(places, &|(steps, state)| {
        Run::new(all.reassign(steps, state, base, &problem.m_step)?, problem)?.pursue(target, problem)
    });
    Ok(Run::best_above(optional(runs)?.unwrap_or_default(), target))
}

/// Where a smoothed model most prefers another state than the fitted one does: the steps, and that state.
fn doubtful_places(
    fitted: &Iterate,
    all: &Responsibilities<'_>,
    problem: &Problem<'_>,
) -> Result<Vec<(Range<usize>, usize)>> {
    let states = all.states();
    let (smoothed, _) = fitted.maximise(&with_pseudocount(problem, 1.0))?;
    let posteriors = all.data.posteriors(&smoothed)?;
    let doubt =
        |step: usize, state: usize| if all.at(step)[state] < 0.1 { posteriors[step * states + state] } else { 0.0 };

    let steps = all.data.steps();
    let likeliest_other = |step: usize| (0..states).max_by(|&a, &b| doubt(step, a).total_cmp(&doubt(step, b)));
    let mut cells: Vec<(usize, usize)> = (0..steps).filter_map(|step| Some((step, likeliest_other(step)?))).collect();
    cells.sort_by(|a, b| doubt(b.0, b.1).total_cmp(&doubt(a.0, a.1)));

    let mut places: Vec<(Range<usize>, usize)> = Vec::new();
    for (step, state) in cells {
        if places.len() == DOUBTFUL_PLACES || doubt(step, state) == 0.0 {
            break;
        }
        // Neighbours that are about as doubtful go along.
        let goes_along = |other: &usize| doubt(*other, state) > doubt(step, state) / 2.0;
        let first = (0..step).rev().take_while(goes_along).last().unwrap_or(step);
        let last = (step + 1..steps).take_while(goes_along).last().unwrap_or(step);
        if !places.contains(&(first..last + 1, state)) {
            places.push((first..last + 1, state));
        }
    }
    Ok(places)
}
