//! One strategy's answers, held against the reference.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hmm_core::{Error, Plan, Result, Source, Span, Sum};

use super::cost::median_and_spread;
use super::{Place, Row, Status, underflow};
use crate::{PreciseLog, Reference};

/// Larger errors, in a posterior or relative to the log-likelihood, start a search for an underflow.
const SUSPICIOUS: f64 = 1e-10;

/// A row in the making.
pub(super) struct Trial {
    pub row: Row,
    /// Seconds on the clock, and on the processor.
    pub samples: (Vec<f64>, Vec<f64>),
}

impl Trial {
    pub fn new(name: &str) -> Self {
        Self { row: Row::unmeasured(name), samples: Default::default() }
    }

    /// Runs a strategy's code. Its first failure becomes its status.
    pub fn attempt<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let failure = match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(result)) => return Some(result),
            Ok(Err(Error::LostState { sequence, position } | Error::Impossible { sequence, position })) => {
                (Status::Refused, Some(Place { sequence, position }))
            }
            Ok(Err(_)) => (Status::Refused, None),
            Err(_) => (Status::Panicked, None),
        };
        if self.row.status == Status::Ok {
            (self.row.status, self.row.place) = failure;
        }
        None
    }

    pub fn score(&mut self, plan: &Plan, sources: &[&dyn Source], reference: &PreciseLog) {
        if let Some(scores) = self.attempt(|| plan.score(sources)) {
            self.row.error = reference.distance(&scores);
            self.row.log_likelihood = scores.into_iter().collect::<Sum>().value();
        }
    }

    pub fn decode(&mut self, plan: &Plan, sources: &[&dyn Source], paths: &[Vec<u32>]) {
        let mut total = 0;
        let visit = |count: &mut usize, span: Span, states: &[u32]| {
            *count +=
                states.iter().zip(&paths[span.sequence][span.start..]).filter(|(ours, best)| ours != best).count();
        };
        let commit = |count: &mut usize| {
            total += std::mem::take(count);
            Ok(())
        };
        self.row.path_differences = self.attempt(|| plan.stream_paths(sources, || 0, visit, commit)).map(|_| total);
    }

    /// Finds where the guard fired, or else where a strategy that is off the mark left the range of its numbers.
    pub fn diagnose(&mut self, plan: &Plan, sources: &[&dyn Source]) {
        let Row { error, log_likelihood, posterior_error, status, .. } = self.row;
        let is_right = error / log_likelihood.abs().max(1.0) <= SUSPICIOUS && posterior_error <= SUSPICIOUS;
        let found = match (status, plan.activity().fallback_steps) {
            (Status::Ok, 1..) => self.attempt(|| first_fallback(plan, sources)).map(|place| (Status::Fallback, place)),
            (Status::Ok | Status::Refused, _) if !is_right => {
                let found = self.attempt(|| underflow::find(plan, sources)).flatten();
                found.map(|(status, place)| (status, Some(place)))
            }
            _ => None,
        };
        (self.row.status, self.row.place) = found.unwrap_or((self.row.status, self.row.place));
    }

    pub fn finish(mut self) -> Row {
        (self.row.seconds, self.row.spread) = median_and_spread(&mut self.samples.0);
        self.row.cpu_seconds = median_and_spread(&mut self.samples.1).0;
        self.row
    }
}

/// A plan's record does not say in which sequence its guard fired, so they are run one by one.
fn first_fallback(plan: &Plan, sources: &[&dyn Source]) -> Result<Option<Place>> {
    for (sequence, source) in sources.iter().enumerate() {
        // A clone starts with an empty record.
        let alone = plan.clone();
        for operation in [super::Operation::Score, super::Operation::Posterior] {
            operation.run(&alone, &[*source])?;
            if let Some(position) = alone.activity().guard_position {
                return Ok(Some(Place { sequence, position }));
            }
        }
    }
    Ok(None)
}

/// Measures the posteriors of all strategies together, so that the reference's are computed once and never stored.
pub(super) fn smooth(
    trials: &mut [(Trial, Option<&Plan>)],
    sources: &[&dyn Source],
    references: &[Reference<'_>],
    progress: &dyn Fn(f64) -> Result<()>,
) -> Result<()> {
    let mut readers = Vec::new();
    for (trial, plan) in trials {
        let reader = plan.and_then(|plan| trial.attempt(|| plan.posterior_reader(sources)));
        readers.extend(reader.map(|reader| (trial, reader, 0.0)));
    }
    let (mut done, total) = (0, sources.iter().map(|source| source.steps()).sum::<usize>());
    for (sequence, reference) in references.iter().enumerate() {
        reference.posteriors(|steps, exact| {
            readers.retain_mut(|(trial, reader, worst)| {
                let mut exact = exact.iter();
                let visit = |row: &[f64]| {
                    for (share, [head, tail]) in row.iter().zip(&mut exact) {
                        *worst = if share.is_nan() { f64::INFINITY } else { (share - head - tail).abs().max(*worst) };
                    }
                };
                trial.attempt(|| reader.read(sequence, steps.clone(), visit)).is_some()
            });
            done += steps.len();
            if progress(done as f64 / total as f64).is_err() {
                readers.clear();
            }
        });
        progress(done as f64 / total.max(1) as f64)?;
    }
    readers.into_iter().for_each(|(trial, _, worst)| trial.row.posterior_error = worst);
    Ok(())
}
