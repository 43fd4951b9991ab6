//! Training from beginning to end.

use super::centring::Centring;
use super::direct::parameter_vector::ParameterVector;
use super::e_step::dataset::Dataset;
use super::e_step::in_memory::{InMemory, MakePlan};
use super::e_step::statistics::Statistics;
use super::em::collapse::NarrowStates;
use super::em::m_step::{LEAST_COUNT, MStep};
use super::em::problem::Problem;
use super::em::run::Run;
use super::fit::{Fit, Status};
use super::new_model::exact_states::check_entries;
use super::new_model::final_model::FinalModel;
use super::progress::Monitor;
use super::search::contest::Search;
use super::search::resize;
use super::setup::require;
use super::standard_errors::{Estimates, separation};
use super::trainer::{Origin, Topology, Trainer};
use super::warnings;
use crate::data::Sequence;
use crate::error::{Error, Note, NoteKind, Result};
use crate::families::Smoothing;
use crate::model::Model;
use crate::transitions::Horizon;

impl Trainer {
    /// Fits a model to any number of sequences, one start after another.
    pub fn fit_with<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        make_plan: MakePlan<'_>,
    ) -> Result<Fit> {
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        self.fit_dataset(&self.dataset(sequences, make_plan)?)
    }

    /// The sequences with this trainer's labels and weights, for [`Trainer::fit_dataset`].
    pub fn dataset<'a>(&self, sequences: Vec<Sequence<'a>>, make_plan: MakePlan<'a>) -> Result<InMemory<'a>> {
        let mut data = InMemory::new(sequences, make_plan)?;
        if let Some(weights) = &self.weights {
            data = data.with_weights(weights)?;
        }
        match &self.labels {
            Some(labels) => data.with_labels(labels.clone()),
            None => Ok(data),
        }
    }

    /// Fits a model to data that may be kept anywhere. Their labels and weights, if any, are the dataset's own.
    pub fn fit_dataset(&self, data: &dyn Dataset) -> Result<Fit> {
        self.check()?;
        let sample = data.sample();
        require(sample.steps() > 0, "there are no observations to train on; check the input")?;
        let unused_labels = self.labels.is_some() && sample.labels.is_none();
        require(!unused_labels, "the trainer has labels, but the dataset has none; give them to the dataset")?;
        let unused_weights = self.weights.is_some() && !sample.has_weights();
        require(!unused_weights, "the trainer has weights, but the dataset has none; give them to the dataset")?;

        let (base, state_labels) = self.base(sample)?;
        if state_labels.is_some() && !self.ties.is_empty() {
            return self.fit_and_tie(&base, data);
        }
        let is_new = state_labels.is_some();
        let summary = data.summary(&base)?;
        // A stay is first followed only as far as its mean calls for.
        let horizon = Some(Horizon { least: 0, longest: summary.longest });
        let base = base.with_horizon(horizon)?;
        require(
            summary.observations > 0,
            "every observation is missing, so there is nothing to train on; check the columns",
        )?;
        let fixed = self.fixed_in(&base)?;
        let (base, centring) = Centring::new(base, &summary.columns, &fixed);
        let smoothing = self.smoothing.unwrap_or_else(|| self.default_smoothing(sample));
        let m_step = MStep { fixed: &fixed, smoothing, columns: &summary.columns, is_new };
        let faults = warnings::column_faults(&base, sample, &summary.columns);
        if is_new {
            warnings::check_spread(&self.uniform_model(&[None], sample)?, sample, &m_step, &faults)?;
            warnings::check_few_values(&base, sample)?;
        }

        let problem = Problem {
            data,
            steps: summary.steps,
            m_step,
            iterations: self.iterations,
            tolerance: self.tolerance.unwrap_or(1e-9 * summary.steps.max(1000) as f64),
            is_rough: false,
            path_is_known: sample.path_is_known(&base),
            monitor: &Monitor::new(self.listener.clone(), self.interrupt.clone()),
            workers: None,
        };
        // Splitting and merging pass through a model with one more state, which labels would not allow.
        let can_resize = is_new && sample.labels.is_none() && self.exact.is_empty() && resize::is_affordable(&base);
        let larger =
            can_resize.then(|| self.uniform_model(&vec![None; base.states().len() + 1], sample).ok()).flatten();
        let larger = larger.and_then(|larger| larger.with_horizon(horizon).ok());
        let smaller = self.smaller_than(&base)?.filter(|_| is_new && sample.labels.is_none() && self.exact.is_empty());
        let smaller = smaller.map(|smaller| smaller.with_horizon(horizon)).transpose()?;
        let smaller = smaller.as_ref();
        let starts = self.restarts.unwrap_or_else(|| self.default_starts(&base, &problem));
        let search = Search { base: &base, larger: larger.as_ref(), smaller, starts, seed: self.seed, problem };
        let (mut run, starts) = search.run_with_nested()?;

        let sorted_by = state_labels.as_ref().filter(|_| self.topology == Topology::Full && self.exact.is_empty());
        let mut result = if self.smoothing.is_none() && smoothing == Smoothing::AtLeast(LEAST_COUNT) {
            FinalModel::with_zeros_lifted(&run, sorted_by, &problem)?
        } else {
            FinalModel::new(&run.current.model, sorted_by, &problem)?
        };
        if let Some(smaller) = smaller
            && let Some(copy) = resize::with_duplicate_state(smaller, &base)
            && data.log_likelihood(&copy)? > result.log_likelihood
        {
            // No use was found for the extra state, so it repeats another.
            result = FinalModel::new(&copy, sorted_by, &problem)?;
            run = Run::at_optimum(copy, &problem)?;
        }

        let status = status(&run, &problem);
        let mut notes = warnings::about_columns(&faults);
        notes.extend(result.notes(&run, is_new));
        if is_new && status != Status::Interrupted && self.iterations > 0 {
            notes.extend(check_entries(&result.model, sample)?);
        }
        // A set number of iterations seeks no maximum, so nothing is said about whether there is one.
        let seeks_a_maximum = problem.tolerance > 0.0 && self.iterations > 0;
        if !matches!(status, Status::Interrupted | Status::Degenerate) && seeks_a_maximum {
            notes.extend(separation(&result.model, data, sample, &fixed, &summary.columns));
        }
        if status == Status::IterationLimit && seeks_a_maximum {
            let text = "the iterations ran out before the fit converged; allow more, or carry on from this model";
            notes.push(Note::new(NoteKind::Unfinished, text));
        }
        notes.extend(centring.undo(&mut result.model, data)?);
        if status == Status::Stalled {
            let text =
                "the likelihood still rises here, but no step could follow it; try other starts, or fewer parameters";
            notes.push(Note::new(NoteKind::Unfinished, text));
        }
        let vector = ParameterVector::new(&base, &fixed);
        Ok(Fit {
            model: result.model,
            log_likelihood: result.log_likelihood,
            parameters: if summary.longest > 1 { vector.len() } else { vector.len_without_moves() },
            observations: summary.observations,
            status,
            history: run.history,
            starts,
            notes,
            activity: data.activity(),
        })
    }

    /// The standard errors of a fitted model, allowing for what this trainer holds [fixed](Self::fix).
    pub fn estimates(&self, model: &Model, data: &dyn Dataset) -> Result<Estimates> {
        Estimates::new(model, data, &self.fixed_in(model)?)
    }

    /// The M-step of a trainer made [from the model](Self::from_model) under which the statistics were counted.
    ///
    /// If a state collapsed, or a lower bound holds its variance, the new model's [`notes`](Model::notes) say so.
    pub fn maximise(&self, statistics: &Statistics) -> Result<Model> {
        self.check()?;
        require(self.ties.is_empty(), "an M-step cannot tie parameters; give the model the key shared first")?;
        let Origin::Given(given) = &self.origin else {
            let problem = "an M-step needs the model under which the statistics were counted";
            return Err(Error::Invalid(format!("{problem}; make the trainer from that model")));
        };
        let model = self.constrained(Model::clone(given))?;
        statistics.check(&model)?;
        let m_step = MStep {
            fixed: &self.fixed_in(&model)?,
            smoothing: self.smoothing.unwrap_or_default(),
            columns: &statistics.columns,
            is_new: false,
        };
        let (next, narrow) = m_step.maximise(&model, &statistics.counts)?;
        let narrow = NarrowStates::judge(&narrow, &next, || statistics.counts.occupancy(&model), false);
        Ok(Model { notes: warnings::about_narrow_states(&next, &narrow), ..next })
    }
}

fn status(run: &Run, problem: &Problem<'_>) -> Status {
    if problem.monitor.is_interrupted() {
        Status::Interrupted
    } else if run.has_collapsed() {
        Status::Degenerate
    } else if run.is_stalled {
        Status::Stalled
    } else if run.has_converged(problem) {
        Status::Converged
    } else {
        Status::IterationLimit
    }
}
