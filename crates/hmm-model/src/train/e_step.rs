//! Summing the posteriors of an E-step into statistics.

use hmm_core::{Consumer, Span};

use super::transition_scoring;
use crate::buffer::grown;
use crate::data::Sequence;
use crate::model::{Model, histories};

/// The statistics of every part and of the transitions' covariates, as they are being summed.
pub(super) struct Accumulator {
    pub parts: Vec<Vec<f64>>,
    pub moves: Vec<f64>,
    scratch: Vec<f64>,
    /// Room for a block of strided columns.
    copies: Vec<f64>,
}

impl Accumulator {
    pub fn new(model: &Model) -> Self {
        let parts = model.parts.iter().map(|part| vec![0.0; part.family.statistics()]).collect();
        Self { parts, moves: vec![0.0; transition_scoring::length(model)], scratch: Vec::new(), copies: Vec::new() }
    }

    /// Adds the steps from `first` on to the parts' statistics, as many as there are
    /// `posteriors[step * states + state]` for. In Hamilton's form, each state is taken to have held before, too.
    pub fn add(&mut self, model: &Model, sequence: Sequence<'_>, first: usize, posteriors: &[f64]) {
        if model.histories_per_state() == 1 {
            return self.add_histories(model, sequence, first, posteriors);
        }
        let states = model.states().len();
        let mut weights = vec![0.0; posteriors.len() * model.histories_per_state()];
        for (at, &posterior) in posteriors.iter().enumerate() {
            weights[at / states * model.chain().states() + model.first_history(at % states)] = posterior;
        }
        self.add_histories(model, sequence, first, &weights);
    }

    /// The same, from the posteriors of the states of the model's [chain](Model::chain).
    fn add_histories(&mut self, model: &Model, sequence: Sequence<'_>, first: usize, posteriors: &[f64]) {
        let context = first.min(model.look_back());
        let mut block = sequence.slice(first - context..first + posteriors.len() / model.chain().states());
        let columns;
        if block.is_strided() {
            columns = block.contiguous(grown(&mut self.copies, block.width() * block.steps()));
            block = (&columns).into();
        }
        for (part, sums) in model.parts.iter().zip(&mut self.parts) {
            let group = model.histories_sharing(part);
            let folded = (group > 1).then(|| histories::fold(posteriors, group));
            let posteriors = folded.as_deref().unwrap_or(posteriors);
            part.with_columns(block, |own| {
                part.family.accumulate(own, context..block.steps(), posteriors, sums, &mut self.scratch);
            });
        }
    }
}

/// One task's share of an E-step, or the total of all that have been committed.
pub(super) struct Summation<'a> {
    model: &'a Model,
    sequences: &'a [Sequence<'a>],
    pub sums: Accumulator,
    /// Why a stationary start could not be differentiated.
    pub failure: Option<crate::Error>,
}

impl<'a> Summation<'a> {
    pub fn new(model: &'a Model, sequences: &'a [Sequence<'a>]) -> Self {
        Self { model, sequences, sums: Accumulator::new(model), failure: None }
    }
}

impl Consumer<f64> for Summation<'_> {
    type Part = Self;

    fn new_part(&mut self) -> Self {
        Self::new(self.model, self.sequences)
    }

    fn visit(task: &mut Self, span: Span, posteriors: &[f64]) {
        let model = task.model;
        let sequence = task.sequences[span.sequence];
        task.sums.add_histories(model, sequence, span.start, posteriors);
        if span.start == 0 && model.start_varies() {
            let first = histories::fold(&posteriors[..model.chain().states()], model.histories_per_state());
            let covariates = model.covariates_in(sequence.slice(0..1));
            let added = transition_scoring::add_start(model, covariates, &first, &mut task.sums.moves);
            task.failure = task.failure.take().or(added.err());
        }
    }

    fn visit_pairs(task: &mut Self, span: Span, pairs: &[f64]) {
        let model = task.model;
        let edges = model.chain().transitions().edge_count();
        let steps = pairs.len() / edges;
        let mut folded = Vec::new();
        if model.histories_per_state() > 1 {
            let own_edges: Vec<usize> = model.own_edges().collect();
            let own_count = model.chain.transitions().edge_count();
            folded.resize(steps * own_count, 0.0);
            for (sums, row) in folded.chunks_exact_mut(own_count).zip(pairs.chunks_exact(edges)) {
                own_edges.iter().zip(row).for_each(|(&edge, pair)| sums[edge] += pair);
            }
        }
        let pairs = if folded.is_empty() { pairs } else { &folded };
        let arrivals = task.sequences[span.sequence].slice(span.start + 1..span.start + 1 + steps);
        let Accumulator { moves, scratch, .. } = &mut task.sums;
        transition_scoring::add_moves(model, model.covariates_in(arrivals), pairs, moves, scratch);
    }

    fn commit(&mut self, task: &mut Self) -> hmm_core::Result<()> {
        let totals = self.sums.parts.iter_mut().chain([&mut self.sums.moves]);
        for (sums, terms) in totals.zip(task.sums.parts.iter_mut().chain([&mut task.sums.moves])) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += std::mem::take(term));
        }
        self.failure = self.failure.take().or(task.failure.take());
        Ok(())
    }
}
