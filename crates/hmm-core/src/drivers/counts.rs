//! What is summed beside the posteriors.

use std::ops::Range;

use super::batch::Job;
use crate::Plan;
use crate::engine::{Crew, Piece, SumEngine};

/// What an E-step expects of the hidden chain, summed over all sequences.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// log P(sequence) for each sequence.
    pub log_likelihoods: Vec<f64>,
    /// Σ γ₁(i): how many sequences start in each state.
    pub start: Vec<f64>,
    /// Σ ξₜ(i, j): how often each edge is used, in the order of [`Transitions::edges`](crate::Transitions::edges).
    pub edges: Vec<f64>,
    /// Σ γ_T(i): how many sequences end in each state.
    pub end: Vec<f64>,
}

impl Counts {
    pub(super) fn zeros(plan: &Plan, sequences: usize, counting: bool) -> Self {
        let zeros = |length| vec![0.0; if counting { length } else { 0 }];
        let (states, edges) = (plan.chain.states(), plan.chain.transitions().edge_count());
        Self { log_likelihoods: vec![0.0; sequences], start: zeros(states), edges: zeros(edges), end: zeros(states) }
    }
}

/// The sums of one task.
#[derive(Default)]
pub(super) struct Tally {
    /// Sequences, and their log-likelihoods.
    pub totals: Vec<(usize, f64)>,
    /// Empty, unless this is an E-step.
    counts: Counts,
}

impl Tally {
    pub fn new(plan: &Plan, counting: bool) -> Self {
        Self { totals: Vec::new(), counts: Counts::zeros(plan, 0, counting) }
    }

    /// [`SumEngine::smooth`] for at most a full set of lanes, counting their transitions.
    pub fn smooth(
        &mut self,
        crew: &mut Crew<dyn SumEngine>,
        pieces: &[Piece<'_>],
        targets: &[Range<usize>],
        out: &mut [f64],
    ) {
        crew.run(pieces, |engine, lanes, outcomes| {
            let edges = (!self.counts.start.is_empty()).then_some(&mut self.counts.edges[..]);
            engine.smooth(&pieces[lanes.clone()], outcomes, &targets[lanes], out, edges);
        });
    }

    /// Counts the first and last states of a sequence, if they are among a block's posteriors.
    pub fn count_ends(&mut self, job: &Job, rows: &[f64]) {
        let Counts { start, end, .. } = &mut self.counts;
        if job.block == 0 {
            add(start, rows);
        }
        if job.closes {
            let last = &rows[rows.len() - end.len()..];
            add(end, last);
        }
    }

    /// Moves these sums into those of the whole batch.
    pub fn drain_into(&mut self, all: &mut Counts) {
        self.totals.drain(..).for_each(|(sequence, total)| all.log_likelihoods[sequence] = total);
        let own = &mut self.counts;
        for (totals, terms) in
            [(&mut all.start, &mut own.start), (&mut all.edges, &mut own.edges), (&mut all.end, &mut own.end)]
        {
            add(totals, terms);
            terms.fill(0.0);
        }
    }
}

fn add(totals: &mut [f64], terms: &[f64]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}
