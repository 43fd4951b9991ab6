//! Summing the posteriors of an E-step into statistics.

use std::borrow::Cow;
use std::sync::Arc;

use hmm_core::{Consumer, Span};

use crate::buffer::grown;
use crate::data::Sequence;
use crate::model::{Bound, Model};
use crate::scoring::add_scaled;
use crate::transitions::FirstSteps;

/// The statistics of every part and of the kind of chain, as they are being summed.
pub(crate) struct Accumulator {
    pub parts: Vec<Vec<f64>>,
    pub moves: Vec<f64>,
    /// The expected steps in each state, if the kind of chain has statistics.
    pub steps: Vec<f64>,
    /// The statistics of the effects on the start.
    pub start_effects: Vec<f64>,
    scratch: Vec<f64>,
    /// Room for a block of strided columns.
    copies: Vec<f64>,
}

impl Accumulator {
    pub fn new(model: &Model) -> Self {
        let parts = model.parts.iter().map(|part| hmm_core::zeros(part.family.statistics())).collect();
        let moves = model.kind.statistics(&model.chain);
        Self {
            parts,
            moves: vec![0.0; moves],
            steps: vec![0.0; if moves > 0 { model.states().len() } else { 0 }],
            start_effects: vec![0.0; model.start_effects.statistics()],
            scratch: Vec::new(),
            copies: Vec::new(),
        }
    }

    fn lists(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        self.parts.iter_mut().chain([&mut self.moves, &mut self.steps, &mut self.start_effects])
    }

    /// Adds the steps from `first` on to the parts' statistics, as many as there are
    /// `posteriors[step * states + state]` for. In Hamilton's form, each state is taken to have held before, too.
    pub fn add(&mut self, model: &Model, sequence: Sequence<'_>, first: usize, posteriors: &[f64]) {
        if model.memory == 0 {
            return self.add_histories(model, sequence, first, posteriors);
        }
        let (states, histories) = (model.states().len(), model.column_map().states());
        let mut weights = vec![0.0; posteriors.len() / states * histories];
        for (at, &posterior) in posteriors.iter().enumerate() {
            weights[at / states * histories + model.histories().first(at % states)] = posterior;
        }
        self.add_histories(model, sequence, first, &weights);
    }

    /// Adds steps to the parts' statistics, given the posteriors of the [histories](Model::histories).
    fn add_histories(&mut self, model: &Model, sequence: Sequence<'_>, first: usize, posteriors: &[f64]) {
        let context = first.min(model.look_back());
        let mut block = sequence.slice(first - context..first + posteriors.len() / model.column_map().states());
        let columns;
        if block.is_strided() {
            columns = block.contiguous(grown(&mut self.copies, block.width() * block.steps()));
            block = (&columns).into();
        }
        for (part, sums) in model.parts.iter().zip(&mut self.parts) {
            let posteriors = match part.family.memory() {
                memory if memory < model.memory => model.histories().shortened(memory).probabilities(posteriors),
                _ => posteriors.into(),
            };
            part.with_columns(block, |columns| {
                part.family.accumulate(columns, context..block.steps(), &posteriors, sums, &mut self.scratch);
            });
        }
    }
}

/// One task's share of an E-step, or the total of all that have been committed.
pub(crate) struct Summation<'a> {
    model: &'a Model,
    sequences: &'a [Bound<'a>],
    /// The weight of each sequence, from 0 to 1, unless all are 1.
    weights: Option<&'a Arc<[f64]>>,
    pub sums: Accumulator,
    /// Whether any task has been committed to this one.
    has_terms: bool,
    /// Under effects on the start, the first steps that are not yet in the sums.
    first_steps: FirstSteps,
    /// Why a stationary start could not be differentiated.
    pub failure: Option<crate::Error>,
}

impl<'a> Summation<'a> {
    pub fn new(model: &'a Model, sequences: &'a [Bound<'a>], weights: Option<&'a Arc<[f64]>>) -> Self {
        let first_steps = FirstSteps::default();
        Self { model, sequences, weights, sums: Accumulator::new(model), has_terms: false, first_steps, failure: None }
    }

    /// Multiplies a sequence's posteriors by its weight.
    fn weighted<'p>(&self, sequence: usize, mut posteriors: Cow<'p, [f64]>) -> Cow<'p, [f64]> {
        if let Some(weights) = self.weights {
            posteriors.to_mut().iter_mut().for_each(|posterior| *posterior *= weights[sequence]);
        }
        posteriors
    }

    /// Adds a step at which the chain starts, where the start depends on the covariates.
    fn add_start(&mut self, sequence: Sequence<'_>, step: usize, posteriors: &[f64]) {
        let model = self.model;
        if !model.stationary {
            return self.first_steps.push(model.start_covariates(sequence, step), posteriors);
        }
        let covariates = &model.covariates_at(sequence, step)[..model.kind.covariates().len()];
        let added = model.kind.accumulate_start(&model.chain, covariates, posteriors, &mut self.sums.moves);
        self.failure = self.failure.take().or(added.err());
    }
}

/// Adds each column of some `rows` to its sum. Several rows are summed apart, so that the additions overlap.
fn add_columns(rows: &[f64], sums: &mut [f64]) {
    const APART: usize = 16;
    if sums.is_empty() {
        return;
    }
    let mut parts = vec![0.0; rows.len().min(APART * sums.len())];
    rows.chunks(APART * sums.len()).for_each(|rows| add_scaled(&mut parts, 1.0, rows));
    parts.chunks_exact(sums.len()).for_each(|row| add_scaled(sums, 1.0, row));
}

impl Consumer<f64> for Summation<'_> {
    type Part = Self;

    const RESTARTS: bool = true;

    fn new_part(&mut self) -> Self {
        Self::new(self.model, self.sequences, self.weights)
    }

    fn weights(&self) -> Option<Arc<[f64]>> {
        self.weights.cloned()
    }

    fn visit(task: &mut Self, span: Span, posteriors: &[f64]) {
        let model = task.model;
        let sequence = task.sequences[span.sequence].sequence;
        let of_histories = task.weighted(span.sequence, model.column_map().probabilities(posteriors));
        task.sums.add_histories(model, sequence, span.start, &of_histories);
        if task.sums.moves.is_empty() && !model.start_varies() {
            return;
        }
        let of_states = match model.memory {
            0 => of_histories,
            _ => task.weighted(span.sequence, model.state_map().probabilities(posteriors)),
        };
        let states = model.states().len();
        add_columns(&of_states, &mut task.sums.steps);
        let bound = task.sequences[span.sequence];
        for step in bound.varying_starts(span.start..span.start + of_states.len() / states) {
            task.add_start(sequence, step, &of_states[(step - span.start) * states..][..states]);
        }
    }

    fn visit_pairs(task: &mut Self, span: Span, pairs: &[f64]) {
        let model = task.model;
        let arrivals = span.start..span.start + pairs.len() / model.chain().step_values();
        let Accumulator { moves, scratch, .. } = &mut task.sums;
        if !arrivals.is_empty() {
            let bound = &task.sequences[span.sequence];
            bound.with_steps(arrivals, |steps| model.kind.accumulate(&model.chain, steps, pairs, moves, scratch));
        }
    }

    fn restart(&mut self) {
        *self = self.new_part();
    }

    fn commit(&mut self, task: &mut Self) -> hmm_core::Result<()> {
        self.model.start_effects.accumulate(
            self.model.chain.start(),
            &mut task.first_steps,
            &mut task.sums.start_effects,
        );
        if std::mem::replace(&mut self.has_terms, true) {
            for (sums, terms) in self.sums.lists().zip(task.sums.lists()) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += std::mem::take(term));
            }
        } else {
            // With a large alphabet and one task, the memory of the zeros is then never touched.
            std::mem::swap(&mut self.sums, &mut task.sums);
        }
        self.failure = self.failure.take().or(task.failure.take());
        Ok(())
    }
}
