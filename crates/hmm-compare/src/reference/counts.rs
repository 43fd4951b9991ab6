//! The expected use of each edge, in wide numbers.

use hmm_core::{Chain, Direction};

use super::moves::{Move, Semiring, WideRow};
use super::wide::Wide;

/// For each edge, the joint probability of the sequence and of its use, summed over the steps.
pub(super) struct EdgeSums<'a> {
    chain: &'a Chain,
    sums: Vec<Wide>,
}

impl<'a> EdgeSums<'a> {
    pub fn new(chain: &'a Chain) -> Self {
        Self { chain, sums: vec![Wide::ZERO; chain.transitions().edge_count()] }
    }

    /// Adds one move. `before` is α of the step that is left, and `after` is β times the emissions of the step that is
    /// entered. Either is none at an end of the sequence, where only silent states are passed.
    pub fn add(&mut self, values: Option<&WideRow>, before: Option<&WideRow>, after: Option<&WideRow>) {
        let (step, chain) = (Move { chain: self.chain, values, semiring: Semiring::Sum }, self.chain);
        let from = match before {
            Some(row) => step.with_silent_states(Direction::Forward, row).into_owned(),
            None => step.silent_boundary(Direction::Forward, chain.given_start()),
        };
        let to = match (after, chain.given_end()) {
            (Some(row), _) => step.with_silent_states(Direction::Backward, row).into_owned(),
            (None, Some(end)) => step.silent_boundary(Direction::Backward, end),
            (None, None) => return,
        };
        for (state, onward) in to.iter().enumerate().filter(|(_, onward)| !onward.is_zero()) {
            for (edge, _, term) in step.edge_terms(Direction::Forward, state, &from) {
                self.sums[edge] = self.sums[edge].clone().plus(term.times(onward));
            }
        }
    }

    /// The expected counts, given the reciprocal of the likelihood.
    pub fn counts(&self, factor: &Wide) -> Vec<Wide> {
        self.sums.iter().map(|sum| sum.times(factor)).collect()
    }
}
