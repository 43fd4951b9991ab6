//! Summing the posteriors of an E-step into statistics.

use hmm_core::{Consumer, Span};

use crate::buffer::grown;
use crate::data::Sequence;
use crate::model::dynamics::Dynamics;
use crate::model::{Model, histories};
use crate::train::timing;
use crate::train::transition_scoring;

/// The statistics of every part and of the transitions' covariates, as they are being summed.
pub(crate) struct Accumulator {
    pub parts: Vec<Vec<f64>>,
    pub moves: Vec<f64>,
    pub timing: Vec<f64>,
    /// Under rates or durations, the expected steps in each state. Under rates, the expected moves along each edge.
    pub steps: Vec<f64>,
    pub edges: Vec<f64>,
    scratch: Vec<f64>,
    /// Room for a block of strided columns.
    copies: Vec<f64>,
}

impl Accumulator {
    pub fn new(model: &Model) -> Self {
        let parts = model.parts.iter().map(|part| vec![0.0; part.family.statistics()]).collect();
        Self {
            parts,
            moves: vec![0.0; transition_scoring::length(model)],
            timing: vec![0.0; timing::length(model)],
            steps: vec![0.0; if model.dynamics.times_stays() { model.states().len() } else { 0 }],
            edges: vec![0.0; model.rates().map_or(0, |rates| rates.rates.len())],
            scratch: Vec::new(),
            copies: Vec::new(),
        }
    }

    fn lists(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        self.parts.iter_mut().chain([&mut self.moves, &mut self.timing, &mut self.steps, &mut self.edges])
    }

    /// Adds the steps from `first` on to the parts' statistics, as many as there are
    /// `posteriors[step * states + state]` for. In Hamilton's form, each state is taken to have held before, too.
    pub fn add(&mut self, model: &Model, sequence: Sequence<'_>, first: usize, posteriors: &[f64]) {
        if model.memory() == 0 {
            return self.add_histories(model, sequence, first, posteriors, 1);
        }
        let states = model.states().len();
        let mut weights = vec![0.0; posteriors.len() * model.histories_per_state()];
        for (at, &posterior) in posteriors.iter().enumerate() {
            weights[at / states * model.chain().states() + model.first_history(at % states)] = posterior;
        }
        self.add_histories(model, sequence, first, &weights, model.histories_per_state());
    }

    /// The same, from the posteriors of `per_state` histories for each state.
    fn add_histories(
        &mut self,
        model: &Model,
        sequence: Sequence<'_>,
        first: usize,
        posteriors: &[f64],
        per_state: usize,
    ) {
        let context = first.min(model.look_back());
        let mut block = sequence.slice(first - context..first + posteriors.len() / (model.states().len() * per_state));
        let columns;
        if block.is_strided() {
            columns = block.contiguous(grown(&mut self.copies, block.width() * block.steps()));
            block = (&columns).into();
        }
        for (part, sums) in model.parts.iter().zip(&mut self.parts) {
            let group = if per_state > 1 { model.histories_sharing(part) } else { 1 };
            let folded = (group > 1).then(|| histories::fold(posteriors, group));
            let posteriors = folded.as_deref().unwrap_or(posteriors);
            part.with_columns(block, |own| {
                part.family.accumulate(own, context..block.steps(), posteriors, sums, &mut self.scratch);
            });
        }
    }
}

/// One task's share of an E-step, or the total of all that have been committed.
pub(crate) struct Summation<'a> {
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
        task.sums.add_histories(model, sequence, span.start, posteriors, model.histories_per_state());
        if !task.sums.steps.is_empty() {
            for row in histories::fold(posteriors, model.histories_per_state()).chunks_exact(model.states().len()) {
                crate::scoring::add_scaled(&mut task.sums.steps, 1.0, row);
            }
        }
        if span.start == 0 && model.start_varies() {
            let first = histories::fold(&posteriors[..model.chain().states()], model.histories_per_state());
            let added =
                transition_scoring::add_start(model, &model.covariates_at(sequence, 0), &first, &mut task.sums.moves);
            task.failure = task.failure.take().or(added.err());
        }
    }

    fn visit_pairs(task: &mut Self, span: Span, pairs: &[f64]) {
        let (model, sequence) = (task.model, task.sequences[span.sequence]);
        let arrivals = span.start..span.start + pairs.len() / model.chain().step_values();
        let Accumulator { moves, timing, edges, scratch, .. } = &mut task.sums;
        match &*model.dynamics {
            Dynamics::Rates(_) => transition_scoring::add_rates(model, sequence, arrivals, pairs, moves, edges),
            Dynamics::Jumps(_) => timing::add_jumps(model, model.distances(sequence, arrivals), pairs, timing),
            _ => transition_scoring::add_moves(
                model,
                model.covariates_in(sequence.slice(arrivals)),
                pairs,
                moves,
                scratch,
            ),
        }
    }

    fn commit(&mut self, task: &mut Self) -> hmm_core::Result<()> {
        for (sums, terms) in self.sums.lists().zip(task.sums.lists()) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += std::mem::take(term));
        }
        self.failure = self.failure.take().or(task.failure.take());
        Ok(())
    }
}
