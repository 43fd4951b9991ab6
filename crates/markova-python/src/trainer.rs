//! Training, and standard errors.

use std::sync::{Arc, Mutex, PoisonError};

use markova::engine::Chain;
use markova::model::{FamilyType, Quantity, Stage, Training};
use markova::{Covariance, DurationFamily, Fit, Labels, Smoothing, Status, Template, Topology};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::data::{Data, View, contiguous};
use crate::error::{Result, invalid};
use crate::model::{Model, Value};
use crate::partitions::Partitions;
use crate::task::{self, Planner, Task};

/// One part of a new model's emissions.
#[derive(FromPyObject)]
struct Part {
    family: String,
    columns: Option<Vec<String>>,
    width: usize,
    /// Keys of the model file that are not estimated, such as `order` or `symbols`.
    keys: Vec<(String, Value)>,
    on: Vec<String>,
    has_zeros: bool,
    shared: Vec<String>,
}

impl Part {
    fn template(self) -> Result<Template> {
        let mut template = Template::new(FamilyType::named(&self.family)?).width(self.width).on(self.on);
        template = self.keys.into_iter().fold(template, |template, (key, value)| template.with(&key, value.0));
        template = self.columns.into_iter().fold(template, Template::columns);
        if !self.shared.is_empty() {
            template = template.shared(self.shared);
        }
        Ok(if self.has_zeros { template.zeros() } else { template })
    }
}

/// What a new model is made of.
#[derive(FromPyObject)]
struct Form {
    /// Each number of states to try. Without any, there is a state for each of `state_labels`.
    counts: Vec<usize>,
    state_labels: Vec<String>,
    parts: Vec<Part>,
    transitions_on: Vec<String>,
    along: Option<String>,
    exact: Vec<String>,
    durations: Option<String>,
    levels: Vec<(String, Vec<String>)>,
    is_left_to_right: bool,
    has_end: bool,
    covariance: Option<String>,
}

impl Form {
    fn trainers(self) -> Result<Vec<markova::Trainer>> {
        let templates = self.parts.into_iter().map(Part::template).collect::<Result<Vec<_>>>()?;
        let covariance = match self.covariance.as_deref() {
            None => None,
            Some("diagonal") => Some(Covariance::Diagonal),
            Some("full") => Some(Covariance::Full),
            Some("spherical") => Some(Covariance::Spherical),
            Some("tied") => Some(Covariance::Tied),
            Some(other) => {
                return Err(invalid(format!(
                    "there is no covariance {other:?}; use diagonal, full, spherical or tied"
                )));
            }
        };
        let durations = match self.durations.as_deref() {
            None => None,
            Some("poisson") => Some(DurationFamily::Poisson),
            Some("negative_binomial") => Some(DurationFamily::NegativeBinomial),
            Some(other) => {
                return Err(invalid(format!("there are no durations {other:?}; use poisson or negative_binomial")));
            }
        };
        let complete = |mut trainer: markova::Trainer| {
            trainer = templates.iter().cloned().fold(trainer, markova::Trainer::emission);
            trainer = trainer.transitions_on(&self.transitions_on);
            trainer = self.along.as_deref().into_iter().fold(trainer, markova::Trainer::along);
            trainer = self.exact.iter().map(String::as_str).fold(trainer, markova::Trainer::exact);
            trainer = durations.into_iter().fold(trainer, markova::Trainer::durations);
            trainer = self.levels.iter().fold(trainer, |trainer, (column, levels)| trainer.levels(column, levels));
            trainer = covariance.into_iter().fold(trainer, markova::Trainer::covariance);
            trainer = trainer.topology(if self.is_left_to_right { Topology::LeftToRight } else { Topology::Full });
            if self.has_end { trainer.end() } else { trainer }
        };
        if self.counts.is_empty() {
            return Ok(vec![complete(markova::Trainer::with_state_labels(&self.state_labels))]);
        }
        Ok(self.counts.iter().copied().map(markova::Trainer::new).map(complete).collect())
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
    /// Groups of parameters, each with a state unless all are meant.
    fixed: Vec<(String, Option<String>)>,
    pseudocount: Option<f64>,
    smooth: bool,
}

impl Options {
    fn apply(&self, trainer: markova::Trainer) -> markova::Trainer {
        let pseudocount = |count| if count == 0.0 { Smoothing::None } else { Smoothing::Pseudocount(count) };
        let smoothing = self.pseudocount.map(pseudocount).or(self.smooth.then_some(Smoothing::Unseen));
        let mut trainer = trainer.iterations(self.iterations).seed(self.seed);
        trainer = self.tolerance.into_iter().fold(trainer, markova::Trainer::tolerance);
        trainer = self.restarts.into_iter().fold(trainer, markova::Trainer::restarts);
        trainer = smoothing.into_iter().fold(trainer, markova::Trainer::smoothing);
        for (group, state) in &self.fixed {
            trainer = match state {
                Some(state) => trainer.fix_state(group, state),
                None => trainer.fix(group),
            };
        }
        if self.stationary { trainer.stationary() } else { trainer }
    }
}

/// The names of the labels, and each row's index among them. A larger index leaves the row unlabelled.
type KnownLabels<'py> = (Vec<String>, PyReadonlyArray1<'py, u32>);

fn labels(known: Option<&KnownLabels<'_>>, view: &View<'_>) -> Result<Option<Labels>> {
    let Some((names, codes)) = known else { return Ok(None) };
    let codes = contiguous(codes)?;
    if codes.len() != view.steps {
        return Err(invalid(format!("there are {} labels; give one for each of {} rows", codes.len(), view.steps)));
    }
    let mut labels = Labels::new();
    view.ranges().for_each(|rows| labels.push_partial(codes[rows].iter().map(|&code| names.get(code as usize))));
    Ok(Some(labels))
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

/// A row of the table of estimates.
#[derive(IntoPyObject)]
struct Estimate {
    parameter: String,
    state: Option<String>,
    to: Option<String>,
    column: Option<String>,
    covariate: Option<String>,
    estimate: f64,
    se: f64,
    lower: f64,
    upper: f64,
    note: Option<String>,
}

fn estimate(Quantity { parameter, state, to, column, covariate, value, .. }: Quantity) -> Estimate {
    let [lower, upper] = value.interval.unwrap_or([f64::NAN; 2]);
    let se = value.error.unwrap_or(f64::NAN);
    let note = value.caveat.map(|caveat| caveat.to_string());
    Estimate { parameter, state, to, column, covariate, estimate: value.estimate, se, lower, upper, note }
}

/// One trainer for each number of states that is to be tried.
#[pyclass(frozen)]
pub struct Trainer {
    trainers: Vec<markova::Trainer>,
    /// Whether each has one state more than the one before, and can start from its fit.
    are_consecutive: bool,
}

/// Which trainer is at work, and its latest report.
type Latest = Arc<Mutex<Option<(usize, Training)>>>;

#[pymethods]
impl Trainer {
    #[staticmethod]
    fn of_form(form: Form, options: Options) -> Result<Self> {
        let are_consecutive = form.counts.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        Ok(Self {
            trainers: form.trainers()?.into_iter().map(|trainer| options.apply(trainer)).collect(),
            are_consecutive,
        })
    }

    #[staticmethod]
    fn of_model(model: &Model, options: Options) -> Self {
        Self { trainers: vec![options.apply(markova::Trainer::from_model(model.0.clone()))], are_consecutive: false }
    }

    /// The columns that must follow those of the parts.
    fn covariates(&self) -> Vec<String> {
        self.trainers[0].covariates()
    }

    /// Every fit with its figures, and the index of the best. With `partitions`, the data are a sample of those.
    fn fit(
        &self,
        py: Python<'_>,
        planner: Planner,
        data: Data<'_>,
        known: Option<KnownLabels<'_>>,
        partitions: Option<Py<PyAny>>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<(Vec<(Model, Figures)>, usize)> {
        let view = data.view()?;
        let labels = labels(known.as_ref(), &view)?;
        let latest = Latest::default();
        let heartbeat = |py: Python<'_>| {
            let report = *latest.lock().unwrap_or_else(PoisonError::into_inner);
            let Some((listener, (done, now))) = listener.as_ref().zip(report) else { return Ok(()) };
            let stage = match now.stage {
                Stage::Starts => "starts",
                Stage::SplitMerge => "split and merge",
                _ => "final run",
            };
            let fraction = (done as f64 + now.fraction) / self.trainers.len() as f64;
            listener.call1(py, (fraction, stage, now.iteration, now.log_likelihood)).map(drop)
        };
        let partitions = partitions.map(Arc::new);
        let fits = task::supervise(py, planner, &heartbeat, |task| {
            self.fit_each(&view, labels, partitions.as_ref(), &latest, task)
        })?;
        let best = Fit::best(&fits).and_then(|best| fits.element_offset(best)).unwrap_or(0);
        Ok((fits.iter().map(|fit| (Model(fit.model.clone()), figures(fit))).collect(), best))
    }

    /// The table of estimates, and a warning if it does not hold.
    fn estimates(
        &self,
        py: Python<'_>,
        planner: Planner,
        model: &Model,
        data: Data<'_>,
        known: Option<KnownLabels<'_>>,
    ) -> PyResult<(Vec<Estimate>, Option<String>)> {
        let view = data.view()?;
        let trainer =
            labels(known.as_ref(), &view)?.into_iter().fold(self.trainers[0].clone(), markova::Trainer::labels);
        task::run(py, planner, usize::MAX, |task| {
            let estimates = task.planner.estimates(&trainer, &model.0, view.sequences()?)?;
            let rows = estimates.quantities().iter().cloned().map(estimate).collect();
            Ok((rows, estimates.note().map(|note| note.to_string())))
        })
    }
}

impl Trainer {
    fn fit_each(
        &self,
        view: &View<'_>,
        labels: Option<Labels>,
        partitions: Option<&Arc<Py<PyAny>>>,
        latest: &Latest,
        task: &Task,
    ) -> Result<Vec<Fit>> {
        let mut fits: Vec<Fit> = Vec::new();
        for (index, trainer) in self.trainers.iter().enumerate() {
            let mut trainer = labels.iter().cloned().fold(trainer.clone(), markova::Trainer::labels);
            if let Some(smaller) = fits.last().filter(|fit| self.are_consecutive && fit.status != Status::Degenerate) {
                trainer = trainer.grow_from(smaller.model.clone());
            }
            let latest = Arc::clone(latest);
            let is_cancelled = Arc::clone(&task.is_cancelled);
            // The flag also stops the making of starts, which reports no progress.
            trainer = trainer.interrupt(Arc::clone(&is_cancelled)).progress(move |now| {
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = Some((index, now));
                task::go_on(&is_cancelled)
            });
            fits.push(match partitions {
                None => task.planner.fit(&trainer, view.sequences()?)?,
                Some(partitions) => {
                    let plan = |chain: &Chain| task.planner.plan(chain);
                    let sample = trainer.dataset(view.sequences()?, &plan)?;
                    trainer.fit_dataset(&Partitions { partitions, sample, task })?
                }
            });
            task.check()?;
        }
        Ok(fits)
    }
}
