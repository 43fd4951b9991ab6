//! Training.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};

use markova::engine::Chain;
use markova::model::{FamilyType, Gap, NoteKind, Stage, Training};
use markova::{Covariance, DurationFamily, Fit, ModelSpec, Smoothing, States, Template, Topology, Trainer};
use pyo3::prelude::*;

use crate::data::{Data, View};
use crate::error::{Failure, Result, invalid};
use crate::estimates::Estimates;
use crate::frame::{Fields, Table, describe};
use crate::model::{Model, Value};
use crate::partitions::Partitions;
use crate::task::{self, Planner, Task};

/// One part of a new model's emissions.
#[derive(FromPyObject)]
struct Part {
    family: String,
    columns: Option<Vec<String>>,
    /// Keys of the model file that are not estimated, such as `order` or `symbols`.
    keys: Vec<(String, Value)>,
    unknown: Option<String>,
    on: Vec<String>,
    spread_on: Vec<String>,
    has_zeros: bool,
    shared: Vec<String>,
}

impl Part {
    fn template(self) -> Result<Template> {
        let mut template = Template::new(FamilyType::named(&self.family)?).on(self.on).spread_on(self.spread_on);
        for (key, value) in self.keys {
            template = template.with(&key, value.0);
        }
        if let Some(names) = self.columns {
            template = template.columns(names);
        }
        if let Some(symbol) = self.unknown {
            template = template.unknown(&symbol);
        }
        if !self.shared.is_empty() {
            template = template.shared(self.shared);
        }
        Ok(if self.has_zeros { template.zeros() } else { template })
    }
}

/// The parts, covariates and ties of a new model, or those that a given one is to get.
#[derive(FromPyObject)]
struct Additions {
    parts: Vec<Part>,
    transitions_on: Vec<String>,
    start_on: Vec<String>,
    spread_on: Vec<(String, Vec<String>)>,
    share: Vec<String>,
}

impl Additions {
    fn add_to(self, mut spec: ModelSpec) -> Result<ModelSpec> {
        for part in self.parts {
            spec = spec.emit(part.template()?);
        }
        spec = self.spread_on.iter().fold(spec, |spec, (column, covariates)| spec.spread_on(column, covariates));
        spec = self.share.iter().fold(spec, |spec, entry| spec.share(entry));
        Ok(spec.transitions_on(self.transitions_on).start_on(self.start_on))
    }
}

/// The chain of a new model.
#[derive(FromPyObject)]
struct NewModel {
    counts: Option<Vec<usize>>,
    state_labels: Option<Vec<String>>,
    along: Option<String>,
    exact: Vec<String>,
    durations: Option<String>,
    topology: String,
    has_end: bool,
    covariance: Option<String>,
}

/// The value that a keyword's word stands for.
fn one_of<T: Copy>(keyword: &str, word: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        invalid(format!("there is no {keyword} {word:?}; use one of {words:?}"))
    })
}

impl NewModel {
    fn spec(self) -> Result<ModelSpec> {
        use Covariance::{Diagonal, Full, Spherical, Tied};
        let states = self.counts.map(States::Counts).or(self.state_labels.map(States::Labelled));
        let mut spec = ModelSpec::new(states.unwrap_or_default());
        if let Some(column) = self.along {
            spec = spec.along(&column);
        }
        if let Some(word) = self.covariance {
            let forms = [("diagonal", Diagonal), ("full", Full), ("spherical", Spherical), ("tied", Tied)];
            let form = one_of("covariance", &word, &forms)?;
            spec = spec.training(|trainer| trainer.covariance(form));
        }
        if let Some(word) = self.durations {
            let families =
                [("poisson", DurationFamily::Poisson), ("negative_binomial", DurationFamily::NegativeBinomial)];
            let family = one_of("family of durations", &word, &families)?;
            spec = spec.training(|trainer| trainer.durations(family));
        }
        let topologies = [("full", Topology::Full), ("left-to-right", Topology::LeftToRight)];
        let topology = one_of("topology", &self.topology, &topologies)?;
        Ok(spec.training(|trainer| {
            let trainer = self.exact.iter().fold(trainer.topology(topology), |trainer, state| trainer.exact(state));
            if self.has_end { trainer.end() } else { trainer }
        }))
    }
}

/// How EM runs.
#[derive(FromPyObject)]
struct Options {
    iterations: usize,
    tolerance: Option<f64>,
    restarts: Option<usize>,
    seed: u64,
    stationary: bool,
    /// Groups of parameters, as `GROUP` or `GROUP:STATE`.
    fixed: Vec<String>,
    pseudocount: Option<f64>,
    smooth: bool,
    literal: Vec<String>,
    /// The shortest run of N that cuts DNA, or 0 for none.
    gap: Option<usize>,
}

impl Options {
    fn apply(&self, trainer: Trainer) -> Trainer {
        let pseudocount = |count| if count == 0.0 { Smoothing::None } else { Smoothing::Pseudocount(count) };
        let mut trainer = trainer.iterations(self.iterations).seed(self.seed);
        if let Some(gain) = self.tolerance {
            trainer = trainer.tolerance(gain);
        }
        if let Some(starts) = self.restarts {
            trainer = trainer.restarts(starts);
        }
        if let Some(smoothing) = self.pseudocount.map(pseudocount).or(self.smooth.then_some(Smoothing::Unseen)) {
            trainer = trainer.smoothing(smoothing);
        }
        trainer = self.fixed.iter().fold(trainer, |trainer, entry| trainer.fix(entry));
        if self.stationary { trainer.stationary() } else { trainer }
    }
}

#[derive(IntoPyObject)]
struct Figures {
    n_states: usize,
    log_likelihood: f64,
    n_parameters: usize,
    n_observations: usize,
    aic: f64,
    bic: f64,
    status: String,
    history: Vec<f64>,
    starts_tried: usize,
    starts_agreed: usize,
    notes: Vec<String>,
}

fn figures(fit: &Fit) -> Figures {
    Figures {
        n_states: fit.model.states().len(),
        log_likelihood: fit.log_likelihood,
        n_parameters: fit.parameters,
        n_observations: fit.observations,
        aic: fit.aic(),
        bic: fit.bic(),
        status: fit.status.to_string(),
        history: fit.history.clone(),
        starts_tried: fit.starts.tried,
        starts_agreed: fit.starts.agreed,
        notes: fit.notes.iter().map(ToString::to_string).collect(),
    }
}

/// A model whose form is settled, with its options and its labels.
#[pyclass(frozen)]
pub struct Form(
    markova::model::Form,
    /// The model to improve, if the fit is a single run from it.
    Option<markova::Model>,
);

/// How many passes over the data an iteration of EM is taken to cost, with any shortened steps.
const PASSES_OF_AN_ITERATION: usize = 10;

/// The latest report of the fit that is at work.
type Latest = Arc<Mutex<Option<Training>>>;

#[pymethods]
impl Form {
    /// `model` is a `Model` to improve or a `NewModel`. The only column of `labels` has a label for each row.
    /// `weights` has one for each sequence. With a `survey`, the table is a sample.
    #[new]
    fn new(
        model: &Bound<'_, PyAny>,
        additions: Additions,
        options: Options,
        mut table: Table<'_>,
        labels: Option<Table<'_>>,
        weights: Option<Vec<f64>>,
        survey: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut spec = additions.add_to(match model.cast::<Model>() {
            Ok(given) => ModelSpec::from_model(given.get().0.clone()),
            Err(_) => model.extract::<NewModel>()?.spec()?,
        })?;
        table.convert(&spec.select(&table.header).map_err(Failure::from)?)?;
        if let Some(weights) = weights {
            spec = spec.known_weights(weights);
        }
        if let Some(mut labels) = labels {
            labels.convert(&[0])?;
            let known = spec.labels_in(&labels.frame()?.literal(&options.literal), &labels.header.names()[0]);
            spec = spec.known_labels(known.map_err(Failure::from)?);
        }
        if let Some(shortest) = options.gap {
            spec = spec.gap(if shortest == 0 { Gap::None } else { Gap::AtLeast(shortest) });
        }
        let spec = spec.training(|trainer| options.apply(trainer));
        let exception = RefCell::new(None);
        let survey = |column: usize| {
            let words = survey.as_ref().map_or(Ok(Vec::new()), |survey| survey.call1((column,))?.extract());
            words.map_err(|error| {
                exception.replace(Some(error));
                markova::engine::Error::Cancelled.into()
            })
        };
        let form = spec.form_of_sample(&table.frame()?.literal(&options.literal), &survey);
        let is_one_run = !spec.extends_a_model() && options.restarts.is_none_or(|starts| starts == 1);
        let only_start = model.cast::<Model>().ok().filter(|_| is_one_run).map(|given| given.get().0.clone());
        form.map(|form| Self(form, only_start))
            .map_err(|error| exception.take().unwrap_or_else(|| Failure::from(error).into()))
    }

    /// The columns that training reads.
    fn fields(&self, py: Python<'_>) -> PyResult<Fields> {
        describe(py, self.0.fields())
    }

    /// The notes that cast doubt on the data.
    fn warnings(&self) -> Vec<String> {
        self.0.notes().iter().filter(|note| note.kind() != NoteKind::Reading).map(ToString::to_string).collect()
    }

    /// Every fit with its figures, and the index of the best. With `partitions`, the data are a sample of those.
    fn fit(
        &self,
        py: Python<'_>,
        planner: Planner,
        data: Data<'_>,
        partitions: Option<Py<PyAny>>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<(Vec<(Model, Figures)>, usize)> {
        let view = data.view()?;
        let latest = Latest::default();
        let reported = Arc::clone(&latest);
        let heartbeat = move |py: Python<'_>| {
            let report = *reported.lock().unwrap_or_else(PoisonError::into_inner);
            let Some((listener, now)) = listener.as_ref().zip(report) else { return Ok(()) };
            let stage = match now.stage {
                Stage::Starts => "starts",
                Stage::SplitMerge => "split and merge",
                _ => "final run",
            };
            listener.call1(py, (now.fraction, stage, now.iteration, now.log_likelihood)).map(drop)
        };
        let partitions = partitions.map(Arc::new);
        let work = |task: &Task| self.fit_each(&view, partitions.as_ref(), latest, task);
        // Effects may need the standard errors, during which nothing is reported.
        let reports_often = |model: &markova::Model| {
            let of_parts = model.parts().iter().any(|part| part.effects().next().is_some());
            let has_effects = of_parts || model.transition_effects().next().is_some();
            !has_effects && view.operations(model) < task::SHORT_WORK / PASSES_OF_AN_ITERATION
        };
        let fits = if partitions.is_none() && self.1.as_ref().is_some_and(reports_often) {
            task::run_with_pulse(py, planner, heartbeat, work)?
        } else {
            task::supervise(py, planner, &heartbeat, work)?
        };
        let best = Fit::best(&fits).and_then(|best| fits.element_offset(best)).unwrap_or(0);
        Ok((fits.iter().map(|fit| (Model(fit.model.clone()), figures(fit))).collect(), best))
    }

    fn estimates(&self, py: Python<'_>, planner: Planner, model: &Model, data: Data<'_>) -> PyResult<Estimates> {
        let view = data.view()?;
        task::run(py, planner, model.0.operations_of_estimates(view.steps), |task| {
            Ok(Estimates(task.planner.estimates_of_form(&self.0, &model.0, &view.sequences()?)?))
        })
    }
}

impl Form {
    fn fit_each(
        &self,
        view: &View<'_>,
        partitions: Option<&Arc<Py<PyAny>>>,
        latest: Latest,
        task: &Task,
    ) -> Result<Vec<Fit>> {
        let (is_cancelled, pulse) = (Arc::clone(&task.is_cancelled), task.pulse.clone());
        // The flag also stops the making of starts, which reports no progress.
        let form = self.0.clone().training(|trainer| {
            trainer.interrupt(Arc::clone(&is_cancelled)).progress(move |now| {
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(now);
                pulse.iter().for_each(|pulse| pulse());
                task::go_on(&is_cancelled)
            })
        });
        let fits = match partitions {
            None => task.planner.fit_form(&form, &view.sequences()?)?,
            Some(partitions) => {
                let plan = |chain: &Chain| task.planner.plan(chain);
                let sample = form.trainer().dataset(view.sequences()?, &plan)?;
                form.fit(&Partitions { partitions, sample, task })?
            }
        };
        task.check().map(|()| fits)
    }
}
