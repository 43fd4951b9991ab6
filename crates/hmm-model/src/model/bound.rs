//! A sequence seen through a model's emissions.

use std::ops::Range;

use hmm_core::{Buffer, Likelihoods, Source, Table};

use super::definition::Model;
use super::emission::Part;
use crate::buffer::grown;
use crate::data::kind::Domain;
use crate::data::sequence::{Column, Sequence};
use crate::error::{Error, Result};
use crate::families::Contexts;

/// A sequence that a model has checked and can give likelihoods for. Made by [`Model::bind`].
#[derive(Clone, Copy, Debug)]
pub struct Bound<'a> {
    pub(crate) model: &'a Model,
    pub(crate) sequence: Sequence<'a>,
    /// The leading steps that serve only as context.
    context: usize,
    /// The model's only part, if its table has a row for every step.
    pub(crate) tabled: Option<&'a Contexts>,
}

impl Model {
    /// Checks a sequence against the [`inputs`](Self::inputs), in one pass and without copying it.
    #[inline(always)]
    pub fn bind<'a>(&'a self, sequence: impl Into<Sequence<'a>>) -> Result<Bound<'a>> {
        let sequence = sequence.into();
        let tabled = self.table_for(&sequence);
        if tabled.is_none() && !self.is_within_bounds(&sequence) {
            self.check(&sequence)?;
        }
        Ok(Bound { model: self, sequence, context: 0, tabled })
    }

    /// The only part's table, if it has a row for every step, which shows that all are valid.
    fn table_for(&self, sequence: &Sequence<'_>) -> Option<&Contexts> {
        self.tabled.as_deref().filter(|contexts| sequence.width() == 1 && contexts.reads(sequence.column(0)))
    }

    /// The quick check of a model that reads only numbers.
    fn is_within_bounds(&self, sequence: &Sequence<'_>) -> bool {
        let admits = |(column, domain): (usize, &Domain)| match sequence.column(column) {
            Column::Numbers(values) => domain.admits_all(values),
            _ => false,
        };
        self.bounds.as_ref().is_some_and(|bounds| {
            bounds.len() == sequence.width() && !sequence.ragged && bounds.iter().enumerate().all(admits)
        })
    }

    fn check(&self, sequence: &Sequence<'_>) -> Result<()> {
        if self.parts.is_empty() {
            return Err(Error::Invalid("the model has no emissions; add some, or supply log-likelihoods".into()));
        }
        if sequence.width() != self.width() {
            let (wanted, given) = (self.width(), sequence.width());
            return Err(Error::Invalid(format!("the model reads {wanted} column(s), but the sequence has {given}")));
        }
        if sequence.ragged {
            return Err(Error::Invalid("the columns differ in length; give each a value for every step".into()));
        }
        for part in self.parts.iter() {
            for (own, column) in part.span.clone().enumerate() {
                let (kind, values) = (part.family.kind(own), sequence.column(column));
                if !kind.admits(values) {
                    let (step, cause) = kind.refusal(values);
                    return Err(self.refused(step, column, cause));
                }
            }
            if !part.family.is_bounded() {
                self.check_densities(part, sequence.select(part.span.clone()))?;
            }
        }
        Ok(())
    }

    fn check_densities(&self, part: &Part, sequence: Sequence<'_>) -> Result<()> {
        const STEPS: usize = 256;
        let mut logs = Vec::new();
        let mut scratch = Vec::new();
        let mut copies = Vec::new();
        for first in (0..sequence.steps()).step_by(STEPS) {
            let steps = STEPS.min(sequence.steps() - first);
            let logs = grown(&mut logs, steps * self.states().len());
            let block = sequence.slice(first.saturating_sub(part.family.look_back())..first + steps);
            let columns = block.contiguous(grown(&mut copies, block.width() * block.steps()));
            part.family.log_densities((&columns).into(), block.steps() - steps..block.steps(), logs, &mut scratch);
            let unusable = (0..logs.len()).filter(|&at| !(logs[at].abs() <= 1e280 || logs[at] == f64::NEG_INFINITY));
            if let Some(at) = unusable.min_by_key(|at| at % steps) {
                let (family, state, log) = (part.name(), &self.states()[at / steps], logs[at]);
                let cause =
                    format!("its {family} log-density in state {state:?} is {log:e}; correct it or leave it out");
                return Err(self.refused(first + at % steps, part.span.start, cause));
            }
        }
        Ok(())
    }

    /// Sums the parts' log-densities. With several parts, `logs` has room for a second block, for the terms.
    #[inline]
    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        let (logs, terms) = logs.split_at_mut(steps.len() * self.states().len());
        for (index, part) in self.parts.iter().enumerate() {
            let target = if index == 0 { &mut *logs } else { &mut *terms };
            part.family.log_densities(sequence.select(part.span.clone()), steps.clone(), target, scratch);
            if index > 0 {
                logs.iter_mut().zip(&*terms).for_each(|(log, term)| *log += term);
            }
        }
    }

    fn refused(&self, step: usize, column: usize, cause: String) -> Error {
        let name = self.inputs().nth(column).and_then(|input| input.name).map(|name| format!("{name:?}"));
        let column = name.or_else(|| (self.width() > 1).then(|| (column + 1).to_string()));
        Error::Observation { position: step + 1, column, cause }
    }
}

impl Bound<'_> {
    /// The log-likelihoods of steps that count from the start of the context, state by state.
    #[inline]
    pub(crate) fn logs<'a>(&self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a mut [f64] {
        let size = steps.len() * self.states();
        let room = size * self.model.parts.len().min(2);
        if !self.sequence.is_strided() {
            let logs = grown(&mut buffer.logs, room);
            self.model.log_densities(self.sequence, steps, logs, &mut buffer.scratch);
            return &mut logs[..size];
        }
        let block = self.sequence.slice(steps.start.saturating_sub(self.model.look_back())..steps.end);
        let (logs, copies) = grown(&mut buffer.logs, room + block.width() * block.steps()).split_at_mut(room);
        let columns = block.contiguous(copies);
        let steps = block.steps() - steps.len()..block.steps();
        self.model.log_densities((&columns).into(), steps, logs, &mut buffer.scratch);
        &mut logs[..size]
    }

    /// Drops the first steps, which still serve as the context of later ones; see [`Model::look_back`].
    #[inline]
    pub fn skip(self, steps: usize) -> Self {
        Self { context: self.context + steps.min(self.steps()), ..self }
    }
}

impl Source for Bound<'_> {
    #[inline]
    fn states(&self) -> usize {
        self.model.chain.states()
    }

    #[inline]
    fn steps(&self) -> usize {
        self.sequence.steps() - self.context
    }

    #[inline]
    fn table(&self) -> Option<&Table> {
        self.tabled.map(|tabled| tabled.table())
    }

    #[inline]
    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let steps = steps.start + self.context..steps.end + self.context;
        if let Some(contexts) = self.tabled {
            let index = grown(&mut buffer.index, steps.len());
            contexts.rows(self.sequence.column(0), steps.start, index);
            return Likelihoods::Indexed { table: contexts.table(), index };
        }
        Likelihoods::Logs { steps: steps.len(), logs: self.logs(steps, buffer) }
    }
}
