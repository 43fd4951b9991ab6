//! Training from beginning to end.

use std::cell::Cell;

use super::data::{Data, summarise};
use super::fit::Fit;
use super::fixed::Fixed;
use super::flat::{self, Roles};
use super::run::Course;
use super::search::Search;
use super::statistics::Statistics;
use super::step::Rules;
use super::trainer::{Origin, Topology, Trainer, Training};
use super::{Planner, remarks, stationary_step};
use crate::builder::check_parts;
use crate::emission::{Emission, Part};
use crate::error::{Error, Note, Result};
use crate::families::{Gaussian, Mixture};
use crate::limits;
use crate::model::Model;
use crate::sequence::Sequence;
use crate::update::Smoothing;

const MOST_STARTS: usize = 10_000;
/// EM shrinks an unused transition without end. In a new model it stops at this expected count, which changes no
/// likelihood, but keeps the kernels clear of underflow and leaves the transition possible in other data.
const LEAST_COUNT: f64 = 1e-15;
/// Series this short have many local optima, and cost little to start again.
const SHORT_SERIES: usize = 500;

fn require(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(problem.to_owned())) }
}

impl Trainer {
    /// Fits a model to any number of sequences.
    pub fn fit_with<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        planner: Planner<'_>,
    ) -> Result<Fit> {
        let sequences: Vec<Sequence<'_>> = sequences.into_iter().map(Into::into).collect();
        let has_contexts = self.templates.iter().any(|template| template.emission.parameters.get("order").is_some());
        match self.fit_sequences(sequences.clone(), planner) {
            // A symbol that occurs only where its context is absent is never counted, and so would be ruled out.
            Err(Error::Inference(hmm_core::Error::Impossible { .. })) if has_contexts && self.smoothing.is_none() => {
                let mut fit = self.clone().smoothing(Smoothing::Unseen).fit_sequences(sequences, planner)?;
                fit.notes.push(Note("a symbol never occurs after a full context, so the counts were smoothed".into()));
                Ok(fit)
            }
            outcome => outcome,
        }
    }

    /// The M-step of a trainer made [from the model](Self::from_model) under which the statistics were counted.
    pub fn maximise(&self, statistics: &Statistics) -> Result<Model> {
        self.check()?;
        let Origin::Given(model) = &self.origin else {
            return Err(Error::Invalid("an M-step needs the model under which the statistics were counted".into()));
        };
        let model = self.constrained(model.clone())?;
        statistics.check(&model)?;
        let (fixed, smoothing) = (&Fixed::new(&model, &self.fixed)?, self.smoothing.unwrap_or_default());
        Ok(Rules { fixed, smoothing, columns: &statistics.columns, least_count: 0.0 }
            .maximise(&model, &statistics.sums)?
            .0)
    }

    fn fit_sequences(&self, sequences: Vec<Sequence<'_>>, planner: Planner<'_>) -> Result<Fit> {
        self.check()?;
        let steps: usize = sequences.iter().map(Sequence::steps).sum();
        require(steps > 0, "there are no observations to train on")?;
        let (base, columns, roles) = match &self.origin {
            Origin::Given(model) => (model.clone(), summarise(&sequences, model.width())?, None),
            Origin::Count(states) => self.flat(flat::roles(*states, self)?, &sequences)?,
            Origin::Roles(roles) => self.flat(roles.clone(), &sequences)?,
        };
        let base = self.constrained(base)?;
        let data = &Data::new(&base, sequences, self.labels.as_deref())?;
        let observations = remarks::observations(&base, data);
        require(observations > 0, "every observation is missing, so there is nothing to train on")?;
        let fixed = &Fixed::new(&base, &self.fixed)?;
        let rules = Rules {
            fixed,
            smoothing: self.smoothing.unwrap_or_else(|| self.default_smoothing()),
            columns: &columns,
            least_count: if roles.is_some() { LEAST_COUNT } else { 0.0 },
        };
        let about_columns = remarks::about_columns(&base, data, &columns);
        if roles.is_some() {
            let pooled = self.constrained(flat::model(self, &vec![None], &columns, 0.5)?)?;
            remarks::check_spread(&pooled, data, &rules, &about_columns)?;
        }

        let total = Cell::new(0);
        let report = &|iteration, log_likelihood| {
            total.set(total.get() + 1);
            match self
                .listener
                .as_ref()
                .map(|listener| listener(Training { total: total.get(), iteration, log_likelihood }))
            {
                Some(std::ops::ControlFlow::Break(())) => Err(hmm_core::Error::Cancelled.into()),
                _ => Ok(()),
            }
        };
        let course = Course {
            data,
            rules,
            planner,
            iterations: self.iterations,
            tolerance: self.tolerance,
            leaps: roles.is_some(),
            report,
        };
        let starts = self.restarts.unwrap_or_else(|| self.default_starts(&base, steps));
        let (run, starts) = Search { base: &base, given: roles.is_none(), starts, seed: self.seed, course }.run()?;

        let (status, mut unvisited) = (run.status(), remarks::unvisited(&run.model, &run.sums));
        let (mut model, mut collapse) = (run.model, run.collapse);
        if let Some(roles) = roles.filter(|_| self.topology == Topology::Full) {
            let order = flat::stable_order(&model, &roles);
            model = flat::reordered(&model, &roles, &order)?;
            let states = unvisited.iter_mut().chain(collapse.as_mut().map(|collapse| &mut collapse.0));
            states.for_each(|state| *state = order.iter().position(|old| old == state).unwrap_or(*state));
        }
        let mut notes: Vec<Note> = about_columns.into_iter().flatten().map(Note).collect();
        notes.extend(remarks::about_states(&model, &unvisited, collapse));
        let (log_likelihood, parameters) = (data.score(&model, planner)?, fixed.free_parameters(&base));
        Ok(Fit { model, log_likelihood, parameters, observations, status, history: run.history, starts, notes })
    }

    fn flat(&self, roles: Roles, sequences: &[Sequence<'_>]) -> Result<(Model, Vec<crate::Summary>, Option<Roles>)> {
        let columns = summarise(sequences, flat::widths(&self.templates, sequences[0].width()).iter().sum())?;
        let stopping = sequences.len() as f64 / sequences.iter().map(Sequence::steps).sum::<usize>() as f64;
        Ok((flat::model(self, &roles, &columns, stopping)?, columns, Some(roles)))
    }

    fn check(&self) -> Result<()> {
        let is_amount = |value: f64| (0.0..=1e100).contains(&value);
        require(self.tolerance.is_none_or(is_amount), "the tolerance must be a number of 0 or more")?;
        let negative = matches!(self.smoothing, Some(Smoothing::Pseudocount(count)) if !is_amount(count));
        require(!negative, "a pseudocount must be a number of 0 or more")?;
        require(self.restarts.is_none_or(|starts| starts <= MOST_STARTS), "restarts are limited to 10000")?;
        if let Origin::Given(model) = &self.origin {
            require(!model.parts.is_empty(), "the model has no emissions to train")?;
            let unchanged = self.templates.is_empty() && self.topology == Topology::Full && !self.end;
            return require(
                unchanged,
                "a starting model brings its own emissions, topology and end; change them there",
            );
        }
        require(!self.templates.is_empty(), "a new model needs at least one emission")?;
        let fixes_only_start = self.fixed.iter().all(|(group, state)| group == "start" && state.is_none());
        require(fixes_only_start, "a new model has no values to hold fixed, apart from its start; begin from a model")?;
        require(!self.stationary || self.topology == Topology::Full, "a left-to-right chain has no stationary start")
    }

    /// The model under the options' constraints.
    fn constrained(&self, mut model: Model) -> Result<Model> {
        if let Some(covariance) = self.covariance {
            let is_normal = |part: &Part| part.is::<Gaussian>() || part.is::<Mixture>();
            require(model.parts.iter().any(is_normal), "a covariance was chosen, but no part is Gaussian")?;
            let changed = |part: &Part| match part.to_emission() {
                emission if is_normal(part) => {
                    Emission { parameters: covariance.impose(emission.parameters), ..emission }
                }
                emission => emission,
            };
            model =
                model.with_parts(check_parts(model.parts.iter().map(changed).collect(), model.states(), &mut vec![])?);
        }
        if (self.stationary || model.stationary) && model.states().len() > stationary_step::MOST_STATES {
            let most = stationary_step::MOST_STATES;
            return Err(Error::Invalid(format!("training under a stationary start is limited to {most} states")));
        }
        if self.stationary { model.to_builder().stationary().build() } else { Ok(model) }
    }

    fn default_smoothing(&self) -> Smoothing {
        let has_unknown = self.templates.iter().any(|template| template.emission.parameters.get("unknown").is_some());
        let is_new = !matches!(self.origin, Origin::Given(_));
        if is_new && (self.labels.is_some() || has_unknown) { Smoothing::Unseen } else { Smoothing::None }
    }

    fn default_starts(&self, base: &Model, steps: usize) -> usize {
        let states = base.states().len();
        let known = states == 1
            || self.labels.as_ref().is_some_and(|labels| labels.is_complete()) && base.labels().len() == states;
        let starts = match (&self.origin, known) {
            (Origin::Given(_), _) => 1,
            (_, true) if !base.parts.iter().any(Part::is::<Mixture>) => 1,
            (_, false) if self.topology == Topology::Full && steps <= SHORT_SERIES && states <= 8 => 64,
            (_, false) if self.topology == Topology::Full => 24,
            _ => 6,
        };
        // Every start holds a model of its own.
        let size = base.parts.iter().map(|part| part.family.statistics()).sum::<usize>()
            + base.chain.transitions().edge_count();
        starts.min(limits::CELLS / 4 / size.max(1)).max(1)
    }
}
