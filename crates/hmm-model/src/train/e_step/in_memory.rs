//! Training sequences in memory, and the E-step over them.

use std::sync::{Arc, Mutex, PoisonError};

use hmm_core::{Activity, Chain, Plan, Source, Sum, Workers};

use super::accumulator::{Accumulator, Summation};
use super::dataset::{self, Dataset};
use super::labelled::{self, Masked};
use super::statistics::{Counts, Statistics};
use super::weights::Weights;
use super::windows::SampledSteps;
use crate::data::{Column, Domain, Labels, Sequence, Summary, Values};
use crate::error::{Error, Result, shown};
use crate::model::{Bound, Joined, Joints, Model};
use crate::numerics::has_missing;

/// Prepares a chain for a backend, with its threads. Training names no backend of its own.
pub type MakePlan<'a> = &'a (dyn Fn(&Chain) -> Plan + Sync);

/// The squares of larger values overflow when they are summed.
const LARGEST: f64 = 1e145;

/// Borrowed sequences, with their labels if they have any: the usual [`Dataset`](crate::Dataset).
pub struct InMemory<'a> {
    pub(crate) sequences: Vec<Sequence<'a>>,
    pub(crate) labels: Option<Arc<Labels>>,
    weights: Option<Weights>,
    /// If the sequences are many and short: a copy of all their rows, and where they are joined.
    joinable: Option<(Vec<Values>, Joints)>,
    pub(crate) columns: Vec<Summary>,
    pub(crate) workers: Option<&'a dyn Workers>,
    make_plan: MakePlan<'a>,
    /// Shared with the subsets that are made of this.
    activity: Arc<Mutex<Activity>>,
}

impl<'a> InMemory<'a> {
    /// Summarises the sequences, which must all have the same columns.
    pub fn new(sequences: Vec<Sequence<'a>>, make_plan: MakePlan<'a>) -> Result<Self> {
        let width = sequences.first().map_or(0, Sequence::width);
        let joinable = Joints::of(&sequences);
        let all_rows = joinable.as_ref().map(|(columns, _)| Sequence::from(columns));
        if all_rows.is_none_or(|rows| check_numbers(&rows, width).is_err()) {
            for (index, sequence) in sequences.iter().enumerate() {
                check_numbers(sequence, width).map_err(|error| error.within(index))?;
            }
        }
        let summarised = if all_rows.is_some() { all_rows.as_slice() } else { &sequences };
        let columns = (0..width).map(|column| Summary::of(summarised, column)).collect();
        Ok(Self {
            sequences,
            labels: None,
            weights: None,
            joinable,
            columns,
            workers: None,
            make_plan,
            activity: Arc::default(),
        })
    }

    /// Adds the known labels of the sequences.
    pub fn with_labels(self, labels: impl Into<Arc<Labels>>) -> Result<Self> {
        let labels = labels.into();
        labels.check_lengths(&self.sequences.iter().map(Sequence::steps).collect::<Vec<_>>())?;
        Ok(Self { labels: Some(labels), ..self })
    }

    /// Lets each sequence count as often as its weight says, which need not be a whole number.
    pub fn with_weights(mut self, weights: &[f64]) -> Result<Self> {
        self.weights = Some(Weights::new(weights, self.sequences.len())?);
        for (column, summary) in self.columns.iter_mut().enumerate() {
            summary.weigh(&self.sequences, column, weights);
        }
        Ok(self)
    }

    pub(crate) fn has_weights(&self) -> bool {
        self.weights.is_some()
    }

    /// Adds up a number for each sequence, with the weights.
    fn total(&self, terms: impl IntoIterator<Item = f64>) -> f64 {
        match &self.weights {
            Some(weights) => weights.total(terms),
            None => terms.into_iter().collect::<Sum>().value(),
        }
    }

    /// Lets a search run its starts side by side on these threads. The result is the same.
    pub fn with_workers(self, workers: &'a dyn Workers) -> Self {
        Self { workers: Some(workers), ..self }
    }

    pub(crate) fn steps(&self) -> usize {
        self.sequences.iter().map(Sequence::steps).sum()
    }

    pub(crate) fn longest(&self) -> usize {
        self.sequences.iter().map(Sequence::steps).max().unwrap_or(0)
    }

    pub(crate) fn has_trees(&self) -> bool {
        self.sequences.iter().any(|sequence| sequence.tree().is_some())
    }

    /// The mean of the distances that are not 0, or 1 if there are none. The model must be able to read the data.
    pub(crate) fn mean_distance(&self, model: &Model) -> f64 {
        let sequences = self.sequences.iter().filter(|_| model.along.is_some());
        let distances =
            sequences.flat_map(|&sequence| model.steps_of(sequence, 0..sequence.steps(), &|_| false).distances());
        let (count, total) =
            distances.filter(|&distance| distance > 0.0).fold((0.0, 0.0), |sums, next| (sums.0 + 1.0, sums.1 + next));
        if count > 0.0 { total / count } else { 1.0 }
    }

    /// Every sequence from end to end.
    pub(crate) fn whole_sequences(&self) -> Vec<SampledSteps> {
        self.sequences.iter().map(|sequence| 0..sequence.steps()).enumerate().collect()
    }

    /// Each window as a sequence of its own. The summaries stay those of all the data.
    pub(crate) fn subset(&self, windows: &[SampledSteps]) -> Self {
        let sequences: Vec<_> = windows.iter().map(|(at, steps)| self.sequences[*at].slice(steps.clone())).collect();
        Self {
            joinable: Joints::of(&sequences),
            sequences,
            labels: self.labels.as_ref().map(|labels| Arc::new(labels.pieces(windows.iter().cloned()))),
            weights: self.weights.as_ref().map(|weights| weights.of(windows.iter().map(|window| window.0))),
            columns: self.columns.clone(),
            activity: Arc::clone(&self.activity),
            ..*self
        }
    }

    /// Whether the labels leave only one path: every step has a label, and every label one state. Where the
    /// start or the transitions vary, histories count or there are trees, that does not spare the E-step.
    pub(crate) fn path_is_known(&self, model: &Model) -> bool {
        model.chain().is_plain()
            && model.state_map().is_identity()
            && !model.has_custom_kind()
            && !model.start_varies()
            && !self.has_trees()
            && model.labels().len() == model.states().len()
            && self.labels.as_ref().is_some_and(|labels| labels.is_complete())
    }

    pub(crate) fn bind<'b>(&'b self, model: &'b Model) -> Result<Vec<Bound<'b>>> {
        let mut bound = Vec::with_capacity(self.sequences.len());
        for (index, sequence) in self.sequences.iter().enumerate() {
            bound.push(model.bind(sequence).map_err(|error| error.within(index))?);
        }
        Ok(bound)
    }

    /// Runs `call` on a plan for the model's chain, and records what the backend did.
    fn run<T>(&self, model: &Model, call: impl FnOnce(&Plan) -> hmm_core::Result<T>) -> Result<T> {
        let plan = (self.make_plan)(model.chain());
        let result = call(&plan);
        self.record(plan.activity());
        Ok(result?)
    }

    fn record(&self, activity: Activity) {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner).merge(activity);
    }

    /// The sequences as one, where they all count alike and that is quicker.
    fn joined<'b>(&'b self, model: &'b Model) -> Option<Joined<'b>> {
        let (columns, joints) = self.joinable.as_ref().filter(|_| self.weights.is_none())?;
        Joined::new(model, columns.into(), joints)
    }

    pub(crate) fn recorded_activity(&self) -> Activity {
        *self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The log-likelihood of the observations alone.
    pub(crate) fn score(&self, model: &Model) -> Result<f64> {
        if model.needs_horizon() {
            return self.score(&*model.exact_for(self.longest(), &mut |model| Ok(vec![self.score(model)?]))?);
        }
        if let Some(joined) = self.joined(model)
            && let Some(score) = joined.score(self.make_plan)?
        {
            self.record(joined.activity());
            return Ok(score);
        }
        let bound = self.bind(model)?;
        Ok(self.total(self.run(model, |plan| plan.score(&sources(&bound)))?))
    }

    /// `posteriors[step * states + state]`, for one sequence after another. Labels are ignored.
    pub(crate) fn posteriors(&self, model: &Model) -> Result<Vec<f64>> {
        let bound = self.bind(model)?;
        let mut posteriors = vec![0.0; self.steps() * model.chain().states()];
        self.run(model, |plan| plan.posteriors_into(&sources(&bound), &mut posteriors))?;
        Ok(model.state_map().probabilities(posteriors).into_owned())
    }

    /// The statistics of the observations together with their labels.
    pub(crate) fn e_step(&self, model: &Model) -> Result<Statistics> {
        if model.needs_horizon() {
            return self.e_step(&*dataset::exact_for(model, self, self.longest())?);
        }
        if self.labels.is_none()
            && let Some(joined) = self.joined(model)
            && let mut summation = Summation::new(model, std::slice::from_ref(joined.bound()), None)
            && let Some(expected) = joined.expect(self.make_plan, &mut summation)?
        {
            self.record(joined.activity());
            return self.statistics_from(model, expected, summation);
        }
        let mut bound = self.bind(model)?;
        let Some(labels) = self.labels.as_deref() else {
            return self.forward_backward(model, &bound, &sources(&bound));
        };
        bound.iter_mut().enumerate().for_each(|(sequence, bound)| bound.labelled = labels.segments(sequence));
        let indices = labels.indices_in(model.labels())?;
        // A path that the model rules out is left to forward-backward, whose error has the position.
        if self.path_is_known(model)
            && self.weights.is_none()
            && let Some((log_likelihood, counts)) = labelled::count_paths(model, &bound, labels, &indices)
        {
            return Ok(Statistics::new(model, log_likelihood, &self.columns, counts));
        }
        let tables = labelled::tables(model);
        let mask = |&bound| Masked { bound, indices: &indices, tables: tables.as_ref() };
        let masked: Vec<Masked<'_>> = bound.iter().map(mask).collect();
        self.forward_backward(model, &bound, &sources(&masked))
    }

    fn forward_backward(&self, model: &Model, bound: &[Bound<'_>], sources: &[&dyn Source]) -> Result<Statistics> {
        let mut summation = Summation::new(model, bound, self.weights.as_ref().map(|weights| &weights.shares));
        let expected = self.run(model, |plan| plan.expect_into(sources, None, &mut summation))?;
        self.statistics_from(model, expected, summation)
    }

    /// Puts together what the engine and the families have counted.
    fn statistics_from(
        &self,
        model: &Model,
        expected: hmm_core::Counts,
        summation: Summation<'_>,
    ) -> Result<Statistics> {
        if let Some(failure) = summation.failure {
            return Err(failure);
        }
        let Accumulator { parts, mut moves, steps, start_effects, .. } = summation.sums;
        let running = &model.expansion.by_kind;
        let expected = model.expansion.without_histories(expected);
        model.kind.accumulate_edges(&running.chain, &expected.edges, &mut moves);
        let expected = running.fold_counts(expected, model.possible_moves());
        if model.stationary && !moves.is_empty() && !model.start_varies() {
            model.kind.accumulate_start(&model.chain, &[], &expected.start, &mut moves)?;
        }
        let edges = model.kind.edge_counts(expected.edges, &moves);
        let mut counts = Counts { start: expected.start, edges, end: expected.end, moves, steps, start_effects, parts };
        if let Some(weights) = &self.weights {
            counts.numbers_mut().for_each(|count| *count *= weights.largest);
        }
        if model.has_custom_kind() {
            counts.check_custom_kind(model)?;
        }
        Ok(Statistics::new(model, self.total(expected.log_likelihoods), &self.columns, counts))
    }

    /// The number of steps at which something was observed, with the weights. The model must be able to read them.
    pub(crate) fn observations(&self, model: &Model) -> usize {
        const BLOCK: usize = 1024;
        let mut observed = [false; BLOCK];
        let mut in_block = |block: Sequence<'_>| {
            let is_complete = |column| matches!(block.column(column), Column::Numbers(values) if !has_missing(values));
            if (0..model.width()).any(is_complete) {
                return block.steps();
            }
            let observed = &mut observed[..block.steps()];
            observed.fill(false);
            model.mark_observed(block, observed);
            observed.iter().filter(|seen| **seen).count()
        };
        let in_sequence = |sequence: &Sequence<'_>| {
            let blocks = (0..sequence.steps()).step_by(BLOCK).map(|first| first..sequence.steps().min(first + BLOCK));
            blocks.map(|block| in_block(sequence.slice(block))).sum::<usize>() as f64
        };
        let all_rows = self.joinable.as_ref().filter(|_| self.weights.is_none()).map(|(columns, _)| columns.into());
        let counted = if all_rows.is_some() { all_rows.as_slice() } else { &self.sequences };
        let count = self.total(counted.iter().map(in_sequence));
        if count > 0.0 { count.round().max(1.0) as usize } else { 0 }
    }
}

impl Statistics {
    /// Runs the E-step on some sequences, with their labels if they have any.
    pub fn count<'a>(
        model: &Model,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        labels: Option<&Labels>,
        make_plan: MakePlan<'_>,
    ) -> Result<Self> {
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        let data = InMemory::new(sequences, make_plan)?;
        match labels {
            Some(labels) => data.with_labels(labels.clone())?.statistics(model),
            None => data.statistics(model),
        }
    }
}

/// Checks that a sequence has `width` columns, and no number too large to train on.
fn check_numbers(sequence: &Sequence<'_>, width: usize) -> Result<()> {
    if sequence.width() != width {
        let problem = format!("it has {} column(s), but the first sequence has {width}", sequence.width());
        return Err(Error::Invalid(format!("{problem}; give every sequence the same columns")));
    }
    for column in 0..width {
        let mut too_large = None;
        sequence.for_blocks_of_numbers(column, &mut |first, values| {
            if Domain::new(-LARGEST, LARGEST, "").admits_all(values) {
                return;
            }
            let step = values.iter().position(|value| value.abs() > LARGEST);
            too_large = too_large.or(step.map(|step| (first + step, values[step])));
        });
        if let Some((step, value)) = too_large {
            let cause = format!("{} is too large to train on; correct it or leave it out", shown(value));
            let column = (width > 1).then(|| (column + 1).to_string());
            return Err(Error::Observation { position: step + 1, column, cause });
        }
    }
    Ok(())
}

fn sources(all: &[impl Source]) -> Vec<&dyn Source> {
    all.iter().map(|source| source as &dyn Source).collect()
}
