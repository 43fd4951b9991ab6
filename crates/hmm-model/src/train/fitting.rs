//! Training from beginning to end.

use super::collapse::NarrowStates;
use super::constraints::Fixed;
use super::dataset::Dataset;
use super::fit::{Fit, Status};
use super::in_memory::{InMemory, Planner};
use super::m_step::{LEAST_COUNT, MStep};
use super::parameter_vector::ParameterVector;
use super::problem::Problem;
use super::progress::Monitor;
use super::run::Run;
use super::search::Search;
use super::statistics::Statistics;
use super::trainer::{Origin, StateLabels, Topology, Trainer};
use super::{new_model, resize, state_order, stationary_start, warnings};
use crate::data::Sequence;
use crate::error::{Error, Note, NoteKind, Result};
use crate::families::{Gaussian, Mixture, NO_DATA, Smoothing};
use crate::limits;
use crate::model::builder::check_parts;
use crate::model::{Emission, Model, Part};

const MOST_STARTS: usize = 10_000;
/// Series this short have many local optima, and cost little to start again.
const SHORT_SERIES: usize = 500;
/// The most log-likelihood that lifting a new model's zeros may cost.
const LIFTING_COST: f64 = 0.001;

fn require(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(problem.to_owned())) }
}

impl Trainer {
    /// Fits a model to any number of sequences, one start after another.
    pub fn fit_with<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        planner: Planner<'_>,
    ) -> Result<Fit> {
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        self.fit_dataset(&self.dataset(sequences, planner)?)
    }

    /// The sequences with this trainer's labels, for [`Trainer::fit_dataset`].
    pub fn dataset<'a>(&self, sequences: Vec<Sequence<'a>>, planner: Planner<'a>) -> Result<InMemory<'a>> {
        let data = InMemory::new(sequences, planner)?;
        match &self.labels {
            Some(labels) => data.with_labels(labels.clone()),
            None => Ok(data),
        }
    }

    /// Fits a model to data that may be kept anywhere. Their labels, if any, are the dataset's own.
    pub fn fit_dataset(&self, data: &dyn Dataset) -> Result<Fit> {
        self.check()?;
        let sample = data.sample();
        require(sample.steps() > 0, "there are no observations to train on; check the input")?;
        let unused_labels = self.labels.is_some() && sample.labels.is_none();
        require(!unused_labels, "the trainer has labels, but the dataset has none; give them to the dataset")?;

        let (base, state_labels) = self.base(sample)?;
        let is_new = state_labels.is_some();
        let summary = data.summary(&base)?;
        require(
            summary.observations > 0,
            "every observation is missing, so there is nothing to train on; check the columns",
        )?;
        let fixed = self.fixed_in(&base)?;
        let smoothing = self.smoothing.unwrap_or_else(|| self.default_smoothing(sample));
        let m_step = MStep { fixed: &fixed, smoothing, columns: &summary.columns, is_new };
        let faults = warnings::column_faults(&base, sample, &summary.columns);
        if is_new {
            warnings::check_spread(&self.flat(&[None], sample)?, sample, &m_step, &faults)?;
        }

        let problem = Problem {
            data,
            steps: summary.steps,
            m_step,
            iterations: self.iterations,
            tolerance: self.tolerance.unwrap_or(1e-9 * summary.steps.max(1000) as f64),
            path_is_known: sample.path_is_known(&base),
            monitor: &Monitor::new(self.listener.clone(), self.interrupt.clone()),
            workers: None,
        };
        // Splitting and merging pass through a model with one more state, which labels would not allow.
        let can_resize = is_new && sample.labels.is_none() && resize::is_affordable(&base);
        let larger = can_resize.then(|| self.flat(&vec![None; base.states().len() + 1], sample).ok()).flatten();
        let smaller = self.smaller_than(&base)?.filter(|_| is_new && sample.labels.is_none());
        let starts = self.restarts.unwrap_or_else(|| self.default_starts(&base, &problem));
        let search = Search { base: &base, larger: larger.as_ref(), smaller, starts, seed: self.seed, problem };
        let (mut run, starts) = search.run()?;

        let lifts_zeros = self.smoothing.is_none() && smoothing == Smoothing::AtLeast(LEAST_COUNT);
        let (mut model, mut log_likelihood) = self.final_model(&run, lifts_zeros, &problem, state_labels.as_ref())?;
        if let Some(smaller) = smaller
            && let Some(copy) = resize::with_duplicate_state(smaller, &base)
            && data.log_likelihood(&copy)? > log_likelihood
        {
            // No use was found for the extra state, so it repeats another.
            run = Run::at_optimum(copy, &problem)?;
            (model, log_likelihood) = self.final_model(&run, false, &problem, state_labels.as_ref())?;
        }

        let status = status(&run, &problem);
        let mut notes = warnings::about_columns(&faults);
        notes.extend(model.notes(&run, is_new));
        if status == Status::IterationLimit && problem.tolerance > 0.0 && self.iterations > 0 {
            let text = "the iterations ran out before the fit converged; allow more, or carry on from this model";
            notes.push(Note::new(NoteKind::Unfinished, text));
        }
        Ok(Fit {
            model: model.model,
            log_likelihood,
            parameters: ParameterVector::new(&base, &fixed).len(),
            observations: summary.observations,
            status,
            history: run.history,
            starts,
            notes,
            activity: data.activity(),
        })
    }

    /// The M-step of a trainer made [from the model](Self::from_model) under which the statistics were counted.
    ///
    /// If a state collapsed, or a lower bound holds its variance, the new model's [`notes`](Model::notes) say so.
    pub fn maximise(&self, statistics: &Statistics) -> Result<Model> {
        self.check()?;
        let Origin::Given(given) = &self.origin else {
            let problem = "an M-step needs the model under which the statistics were counted";
            return Err(Error::Invalid(format!("{problem}; make the trainer from that model")));
        };
        let model = self.constrained(given.clone())?;
        statistics.check(&model)?;
        let m_step = MStep {
            fixed: &self.fixed_in(&model)?,
            smoothing: self.smoothing.unwrap_or_default(),
            columns: &statistics.columns,
            is_new: false,
        };
        let (next, narrow) = m_step.maximise(&model, &statistics.counts)?;
        let narrow = NarrowStates::judge(&narrow, &next, &statistics.counts.occupancy(&model), false);
        Ok(Model { notes: warnings::about_narrow_states(&next, &narrow), ..next })
    }

    /// The model that was given, or else a new one with the label of each of its states.
    fn base(&self, sample: &InMemory<'_>) -> Result<(Model, Option<StateLabels>)> {
        let labels = match &self.origin {
            Origin::Given(model) => return Ok((self.constrained(model.clone())?, None)),
            Origin::Count(states) => {
                let known = self.labels.as_deref().or(sample.labels.as_deref());
                new_model::state_labels(*states, known, self.topology)?
            }
            Origin::Labelled(labels) => labels.clone(),
        };
        Ok((self.flat(&labels, sample)?, Some(labels)))
    }

    /// A new model whose states are all alike.
    fn flat(&self, labels: &[Option<String>], sample: &InMemory<'_>) -> Result<Model> {
        let stopping = sample.sequences.len() as f64 / sample.steps() as f64;
        self.constrained(new_model::flat(self, labels, &sample.columns, stopping)?)
    }

    fn fixed_in(&self, model: &Model) -> Result<Fixed> {
        let mut fixed = Fixed::default();
        for (group, state) in &self.fixed {
            fixed.add(model, group, state.as_deref())?;
        }
        Ok(fixed)
    }

    /// The model to [grow from](Self::grow_from), once it is known to suit `base`.
    fn smaller_than(&self, base: &Model) -> Result<Option<&Model>> {
        let Some(smaller) = &self.smaller else { return Ok(None) };
        let forms = |model: &Model| -> Vec<_> {
            let shapes = |part: &Part| -> Vec<_> {
                part.parameters().per_state().map(|(_, array)| array.shape()[1..].to_vec()).collect()
            };
            model.parts.iter().map(|part| (part.name(), shapes(part))).collect()
        };
        let suits = smaller.states().len() + 1 == base.states().len()
            && forms(smaller) == forms(base)
            && smaller.chain.end().is_some() == base.chain.end().is_some();
        require(
            suits,
            "the model to grow from does not suit this one; fit it with one state fewer and the same options",
        )?;
        Ok(Some(smaller))
    }

    /// The model of a finished run as the caller gets it, and its log-likelihood.
    fn final_model(
        &self,
        run: &Run,
        lifts_zeros: bool,
        problem: &Problem<'_>,
        state_labels: Option<&StateLabels>,
    ) -> Result<(Reordered, f64)> {
        let scored = |model: &Model| -> Result<(Reordered, f64)> {
            let reordered = Reordered::new(model, state_labels.filter(|_| self.topology == Topology::Full))?;
            let log_likelihood = problem.data.log_likelihood(&reordered.model)?;
            Ok((reordered, log_likelihood))
        };
        if let Some(previous) = run.previous.as_ref().filter(|_| lifts_zeros) {
            // The last M-step is done again with a least count. Each zero then costs about that count, so the cost of
            // one try shows the count for the next.
            let mut least = LIFTING_COST / 2.0;
            for _ in 0..4 {
                let m_step = MStep { smoothing: Smoothing::AtLeast(least), ..problem.m_step };
                let (model, log_likelihood) =
                    scored(&m_step.maximise(&previous.model, &previous.statistics.counts)?.0)?;
                let cost = run.current.statistics.log_likelihood() - log_likelihood;
                if cost <= 0.9 * LIFTING_COST {
                    return Ok((model, log_likelihood));
                }
                least *= 0.7 * LIFTING_COST / cost;
            }
        }
        scored(&run.current.model)
    }

    fn check(&self) -> Result<()> {
        let is_amount = |value: f64| (0.0..=1e100).contains(&value);
        require(self.tolerance.is_none_or(is_amount), "the tolerance must be a number of 0 or more")?;
        if let Some(Smoothing::Pseudocount(count) | Smoothing::AtLeast(count)) = self.smoothing {
            require(is_amount(count), "a pseudocount must be a number of 0 or more")?;
        }
        require(
            self.restarts.is_none_or(|starts| starts <= MOST_STARTS),
            "restarts are limited to 10000; ask for fewer",
        )?;
        if let Origin::Given(model) = &self.origin {
            require(!model.parts.is_empty(), "the model has no emissions to train; add some")?;
            let unchanged = self.templates.is_empty() && self.topology == Topology::Full && !self.end;
            return require(
                unchanged,
                "a starting model brings its own emissions, topology and end; change them there",
            );
        }
        require(!self.templates.is_empty(), "a new model needs at least one emission; say what the columns hold")?;
        let fixes_only_start = self.fixed.iter().all(|(group, state)| group == "start" && state.is_none());
        require(fixes_only_start, "a new model has no values to hold fixed, apart from its start; begin from a model")?;
        require(
            !self.stationary || self.topology == Topology::Full,
            "a left-to-right chain has no stationary start; ask for only one of the two",
        )
    }

    /// The model under the options' constraints.
    fn constrained(&self, mut model: Model) -> Result<Model> {
        if let Some(covariance) = self.covariance {
            let is_normal = |part: &Part| part.is::<Gaussian>() || part.is::<Mixture>();
            require(
                model.parts.iter().any(is_normal),
                "a covariance was chosen, but no part is Gaussian; leave that option out",
            )?;
            let changed = |part: &Part| match part.to_emission() {
                emission if is_normal(part) => {
                    Emission { parameters: covariance.impose(emission.parameters), ..emission }
                }
                emission => emission,
            };
            let emissions = model.parts.iter().map(changed).collect();
            model = model.with_parts(check_parts(emissions, model.states(), &mut Vec::new())?);
        }
        if (self.stationary || model.stationary) && model.states().len() > stationary_start::MOST_STATES {
            let problem =
                format!("training under a stationary start is limited to {} states", stationary_start::MOST_STATES);
            return Err(Error::Invalid(format!("{problem}; estimate the start instead")));
        }
        if self.stationary { model.to_builder().stationary().build() } else { Ok(model) }
    }

    fn default_smoothing(&self, sample: &InMemory<'_>) -> Smoothing {
        let has_unknown = self.templates.iter().any(|template| template.emission.parameters.get("unknown").is_some());
        match self.origin {
            Origin::Given(_) => Smoothing::None,
            _ if sample.labels.is_some() || has_unknown => Smoothing::Unseen,
            _ => Smoothing::AtLeast(LEAST_COUNT),
        }
    }

    fn default_starts(&self, base: &Model, problem: &Problem<'_>) -> usize {
        let states = base.states().len();
        let states_are_known = states == 1 || problem.path_is_known;
        let starts = match (&self.origin, self.topology) {
            (Origin::Given(_), _) => 1,
            _ if states_are_known && !base.parts.iter().any(Part::is::<Mixture>) => 1,
            _ if states_are_known => 6,
            (_, Topology::LeftToRight) => 6,
            _ if problem.steps <= SHORT_SERIES && states <= 8 => 64,
            _ => 24,
        };
        // Every start holds a model of its own.
        let statistics: usize = base.parts.iter().map(|part| part.family.statistics()).sum();
        let size = statistics + base.chain.transitions().edge_count();
        starts.min(limits::CELLS / 4 / size.max(1)).max(1)
    }
}

fn status(run: &Run, problem: &Problem<'_>) -> Status {
    if problem.monitor.is_interrupted() {
        Status::Interrupted
    } else if run.has_collapsed() {
        Status::Degenerate
    } else if run.has_converged(problem) {
        Status::Converged
    } else {
        Status::IterationLimit
    }
}

/// A run's model with its states in their final order.
struct Reordered {
    model: Model,
    /// Each state's index in the run.
    order: Vec<usize>,
}

impl Reordered {
    /// Without `labels`, the states keep their order.
    fn new(model: &Model, labels: Option<&StateLabels>) -> Result<Self> {
        let Some(labels) = labels else {
            return Ok(Self { model: model.clone(), order: (0..model.states().len()).collect() });
        };
        let order = state_order::stable_order(model, labels);
        Ok(Self { model: state_order::reordered(model, labels, &order)?, order })
    }

    /// The warnings about the run's states, by their final names.
    fn notes(&self, run: &Run, is_new: bool) -> Vec<Note> {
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
