//! The model of the best run as the caller gets it: with its zeros lifted and its states in order.

use super::state_order;
use crate::error::{Note, Result};
use crate::families::{NO_DATA, Smoothing};
use crate::model::Model;
use crate::train::em::baum_welch::may_overshoot;
use crate::train::em::blend::blend;
use crate::train::em::m_step::MStep;
use crate::train::em::problem::{Problem, optional};
use crate::train::em::run::Run;
use crate::train::trainer::StateLabels;
use crate::train::warnings;

/// The most log-likelihood that lifting a new model's zeros may cost.
const LIFTING_COST: f64 = 0.001;

pub(crate) struct FinalModel {
    pub model: Model,
    /// The log-likelihood of the observations alone, as scoring the model gives it.
    pub log_likelihood: f64,
    /// Each state's index in the run.
    order: Vec<usize>,
}

impl FinalModel {
    /// Sorts the states, which have these `labels`. Without any, the states keep their order.
    pub fn new(model: &Model, labels: Option<&StateLabels>, problem: &Problem<'_>) -> Result<Self> {
        let mut model = model.with_horizon(None)?;
        let mut order: Vec<usize> = (0..model.states().len()).collect();
        if let Some(labels) = labels {
            order = state_order::stable_order(&model, labels);
            model = state_order::reordered(&model, labels, &order)?;
        }
        Ok(Self { log_likelihood: problem.data.log_likelihood(&model)?, model, order })
    }

    /// Gives what the data lack a little probability in a run's model, and then sorts its states.
    ///
    /// The last M-step is done again with a least count. Each zero then costs about that count in log-likelihood, so
    /// the cost of one try shows the count for the next.
    pub fn with_zeros_lifted(run: &Run, labels: Option<&StateLabels>, problem: &Problem<'_>) -> Result<Self> {
        let lifted = |least: f64| -> Result<Self> {
            let previous = run.previous.as_ref().unwrap_or(&run.current);
            let m_step = |smoothing| {
                MStep { smoothing, ..problem.m_step }.maximise(&previous.model, &previous.statistics.counts)
            };
            let (mut model, _) = m_step(Smoothing::AtLeast(least))?;
            if may_overshoot(&model) {
                // The run may have taken only a part of that M-step, so only what the lifting changes is carried over.
                let (unlifted, _) = m_step(problem.m_step.smoothing)?;
                model =
                    blend([&model, &unlifted, &run.current.model], &|_, _, [lifted, unlifted, fitted]| match lifted {
                        _ if lifted >= unlifted => fitted + (lifted - unlifted),
                        _ => fitted * (lifted / unlifted),
                    })?;
            }
            Self::new(&model, labels, problem)
        };
        if run.previous.is_some() {
            let mut least = LIFTING_COST / 2.0;
            for _ in 0..4 {
                let Some(lifted) = optional(lifted(least))? else { break };
                let cost = run.current.statistics.log_likelihood() - lifted.log_likelihood;
                if cost <= 0.9 * LIFTING_COST {
                    return Ok(lifted);
                }
                least *= 0.7 * LIFTING_COST / cost;
            }
        }
        Self::new(&run.current.model, labels, problem)
    }

    /// The warnings about the run's states, by their final names.
    pub fn notes(&self, run: &Run, is_new: bool) -> Vec<Note> {
        let mut narrow = run.current.narrow.clone();
        for report in narrow.held.iter_mut().chain(&mut narrow.collapsed) {
            report.state = self.order.iter().position(|&old| old == report.state).unwrap_or(report.state);
        }
        let occupancy = run.current.statistics.counts.occupancy(&run.current.model);
        let unvisited: Vec<usize> =
            (0..self.order.len()).filter(|&state| occupancy[self.order[state]].steps < NO_DATA).collect();
        let mut notes = warnings::about_narrow_states(&self.model, &narrow);
        notes.extend(warnings::about_redundant_states(&self.model, &unvisited, is_new));
        notes
    }
}
