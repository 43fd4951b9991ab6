//! The training sequences with their labels, and the E-step over them.

use std::ops::Range;

use hmm_core::{Source, Sum};
use serde::{Deserialize, Serialize};

use super::Planner;
use super::labels::{Labels, Segment, clipped};
use super::masked::{self, Masked};
use crate::bound::Bound;
use crate::error::{Error, Result, shown};
use crate::model::Model;
use crate::sequence::Sequence;
use crate::summary::Summary;

/// The squares of larger values overflow when they are summed.
const LARGEST: f64 = 1e145;

/// Expected counts, and the statistics of each part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sums {
    pub start: Vec<f64>,
    pub edges: Vec<f64>,
    pub end: Vec<f64>,
    pub parts: Vec<Vec<f64>>,
}

impl Sums {
    pub fn lists(&self) -> impl Iterator<Item = &Vec<f64>> {
        [&self.start, &self.edges, &self.end].into_iter().chain(&self.parts)
    }
}

/// The statistics of every part, as they are being summed.
pub(super) struct Tally {
    pub parts: Vec<Vec<f64>>,
    scratch: Vec<f64>,
}

impl Tally {
    pub fn new(model: &Model) -> Self {
        Self { parts: model.parts.iter().map(|part| vec![0.0; part.family.statistics()]).collect(), scratch: vec![] }
    }

    /// Adds the steps from `first` on, as many as there are posteriors for.
    pub fn add(&mut self, model: &Model, sequence: Sequence<'_>, first: usize, posteriors: &[f64]) {
        let steps = first..first + posteriors.len() / model.states().len();
        for (part, sums) in model.parts.iter().zip(&mut self.parts) {
            part.family.accumulate(
                sequence.select(part.span.clone()),
                steps.clone(),
                posteriors,
                sums,
                &mut self.scratch,
            );
        }
    }
}

/// Some steps of one of the sequences.
pub(super) type Window = (usize, Range<usize>);

pub(super) struct Data<'a> {
    pub sequences: Vec<Sequence<'a>>,
    /// Each sequence's labelled steps, by the model's indices of the labels.
    pub segments: Option<Vec<Vec<Segment>>>,
}

/// Summarises each column, once the sequences are known to have `width` columns of usable numbers.
pub(super) fn summarise(sequences: &[Sequence<'_>], width: usize) -> Result<Vec<Summary>> {
    for (index, sequence) in sequences.iter().enumerate() {
        if sequence.width() != width {
            let problem = format!("the model reads {width} column(s), but the sequence has {}", sequence.width());
            return Err(Error::Invalid(problem).within(index));
        }
        for column in 0..width {
            let values = sequence.numbers(column);
            if let Some(step) = values.iter().position(|value| value.abs() > LARGEST) {
                let cause = format!("{} is too large to train on; correct it or leave it out", shown(values[step]));
                let column = (width > 1).then(|| (column + 1).to_string());
                return Err(Error::Observation { position: step + 1, column, cause }.within(index));
            }
        }
    }
    Ok((0..width).map(|column| Summary::of(sequences, column)).collect())
}

impl<'a> Data<'a> {
    pub fn new(model: &Model, sequences: Vec<Sequence<'a>>, labels: Option<&Labels>) -> Result<Self> {
        let lengths: Vec<usize> = sequences.iter().map(Sequence::steps).collect();
        let data = Self { segments: labels.map(|labels| labels.resolve(model, &lengths)).transpose()?, sequences };
        data.bind(model)?;
        Ok(data)
    }

    pub fn steps(&self) -> usize {
        self.sequences.iter().map(Sequence::steps).sum()
    }

    /// Every sequence from end to end.
    pub fn wholes(&self) -> impl Iterator<Item = Window> + Clone {
        self.sequences.iter().map(|sequence| 0..sequence.steps()).enumerate()
    }

    /// Each window as a sequence of its own.
    pub fn subset(&self, windows: &[Window]) -> Self {
        let cut = |all: &Vec<Vec<Segment>>| {
            windows.iter().map(|(at, steps)| clipped(&all[*at], steps.clone()).collect()).collect()
        };
        let sequences = windows.iter().map(|(at, steps)| self.sequences[*at].slice(steps.clone())).collect();
        Self { sequences, segments: self.segments.as_ref().map(cut) }
    }

    fn bind<'b>(&'b self, model: &'b Model) -> Result<Vec<Bound<'b>>> {
        let mut bound = Vec::with_capacity(self.sequences.len());
        for (index, sequence) in self.sequences.iter().enumerate() {
            bound.push(model.bind(sequence).map_err(|error| error.within(index))?);
        }
        Ok(bound)
    }

    /// The log-likelihood of the observations alone.
    pub fn score(&self, model: &Model, planner: Planner<'_>) -> Result<f64> {
        Ok(total(planner(&model.chain).score(&sources(&self.bind(model)?))?))
    }

    /// The log-likelihood of the observations together with their labels, and the sums for an M-step.
    pub fn expect(&self, model: &Model, planner: Planner<'_>) -> Result<(f64, Sums)> {
        let bound = self.bind(model)?;
        let tables = self.segments.as_ref().and_then(|_| masked::tables(model));
        let labelled = bound.iter().zip(self.segments.iter().flatten());
        let masked: Vec<_> =
            labelled.map(|(&bound, segments)| Masked { bound, segments, tables: tables.as_ref() }).collect();
        let mut parts = Tally::new(model).parts;
        let counts = planner(&model.chain).expect(
            &if masked.is_empty() { sources(&bound) } else { sources(&masked) },
            || Tally::new(model),
            |tally, span, posteriors| tally.add(model, self.sequences[span.sequence], span.start, posteriors),
            |tally| {
                for (sums, terms) in parts.iter_mut().zip(&mut tally.parts) {
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += std::mem::take(term));
                }
            },
        )?;
        Ok((total(counts.log_likelihoods), Sums { start: counts.start, edges: counts.edges, end: counts.end, parts }))
    }
}

fn sources(all: &[impl Source]) -> Vec<&dyn Source> {
    all.iter().map(|source| source as &dyn Source).collect()
}

fn total(terms: Vec<f64>) -> f64 {
    terms.into_iter().collect::<Sum>().value()
}
