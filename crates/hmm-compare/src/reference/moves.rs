//! One move of the chain in wide numbers.

use std::borrow::Cow;

use hmm_core::{Chain, Direction};

use super::wide::Wide;

pub(super) type WideRow = Vec<Wide>;

/// Paths tie when they differ by less than this share, 2⁻⁹⁰: equal products of factors in another order round apart.
const TIE: f64 = 1.0 / (1u128 << 90) as f64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Semiring {
    Sum,
    Best,
}

#[derive(Clone, Copy)]
pub(super) struct Move<'a> {
    pub chain: &'a Chain,
    /// The step's values, if the chain varies.
    pub values: Option<&'a WideRow>,
    pub semiring: Semiring,
}

impl Move<'_> {
    /// Each living state that feeds `state`, with its entry times the edge. `row` has the silent states too.
    #[inline(always)]
    fn terms<'a>(
        &'a self,
        direction: Direction,
        state: usize,
        row: &'a WideRow,
    ) -> impl Iterator<Item = (u32, Wide)> + Clone + 'a {
        self.edge_terms(direction, state, row).map(|(_, feeder, term)| (feeder, term))
    }

    /// The [`terms`](Self::terms), each after the number of its edge.
    #[inline(always)]
    pub fn edge_terms<'a>(
        &'a self,
        direction: Direction,
        state: usize,
        row: &'a WideRow,
    ) -> impl Iterator<Item = (usize, u32, Wide)> + Clone + 'a {
        let edges = self.chain.transitions().feeding(direction, state);
        let living = (0..edges.states.len()).filter(move |&at| !row[edges.states[at] as usize].is_zero());
        living.map(move |at| {
            let varying =
                self.values.and_then(|values| Some(values[self.chain.value_of(edges.numbers[at] as usize)?].clone()));
            // An edge's probability may have underflowed where its log has not.
            let is_exact = edges.weights[at] >= f64::MIN_POSITIVE;
            let weight = varying
                .unwrap_or_else(|| if is_exact { Wide::of(edges.weights[at]) } else { Wide::exp(edges.logs[at]) });
            (edges.numbers[at] as usize, edges.states[at], row[edges.states[at] as usize].times(&weight))
        })
    }

    #[inline(always)]
    fn total(&self, terms: impl Iterator<Item = Wide>) -> Wide {
        if self.semiring == Semiring::Best { largest(terms) } else { terms.fold(Wide::ZERO, Wide::plus) }
    }

    /// Adds to the entry of each silent state what feeds it.
    fn pass_silent_states(&self, direction: Direction, row: &mut WideRow) {
        let mut order = self.chain.silent_states().to_vec();
        if direction == Direction::Backward {
            order.reverse();
        }
        for state in order.into_iter().map(|state| state as usize) {
            row[state] = self.total(self.terms(direction, state, row).map(|term| term.1).chain([row[state].clone()]));
        }
    }

    /// A row of the emitting states, with an entry for each silent state that it feeds.
    pub fn with_silent_states<'r>(&self, direction: Direction, row: &'r WideRow) -> Cow<'r, WideRow> {
        let mut row = Cow::Borrowed(row);
        if !self.chain.silent_states().is_empty() {
            row.to_mut().resize(self.chain.transitions().states(), Wide::ZERO);
            self.pass_silent_states(direction, row.to_mut());
        }
        row
    }

    /// Multiplies a row by the transitions.
    pub fn propagate(&self, direction: Direction, from: &WideRow, to: &mut WideRow) {
        let from = self.with_silent_states(direction, from);
        for (state, entry) in to.iter_mut().enumerate() {
            *entry = self.total(self.terms(direction, state, &from).map(|term| term.1));
        }
    }

    /// The start or the end of each silent state, by way of silent states alone. The other states have 0.
    pub fn silent_boundary(&self, direction: Direction, given: &[f64]) -> WideRow {
        let mut row: WideRow = given.iter().copied().map(Wide::of).collect();
        row[..self.chain.states()].fill(Wide::ZERO);
        self.pass_silent_states(direction, &mut row);
        row
    }

    /// The start or the end of each emitting state, from the probabilities that were `given` for all states.
    pub fn boundary(&self, direction: Direction, given: &[f64]) -> WideRow {
        let states = self.chain.states();
        let silent = self.silent_boundary(direction, given);
        let entry = |state| {
            self.total(self.terms(direction, state, &silent).map(|term| term.1).chain([Wide::of(given[state])]))
        };
        (0..states).map(entry).collect()
    }

    /// The move from one `state` to each state, or backward from each state to it.
    pub fn line(&self, direction: Direction, state: u32) -> WideRow {
        let certain: WideRow =
            (0..self.chain.states() as u32).map(|other| Wide::of(f64::from(other == state))).collect();
        let mut line = certain.clone();
        self.propagate(direction, &certain, &mut line);
        line
    }

    /// The state of `row` from which `state` is best reached.
    pub fn predecessor(&self, row: &WideRow, state: u32) -> u32 {
        if self.chain.silent_states().is_empty() {
            return winner(self.terms(Direction::Forward, state as usize, row));
        }
        winner((0..).zip(products(row, &self.line(Direction::Backward, state))))
    }
}

pub(super) fn products<'a>(a: &'a WideRow, b: &'a WideRow) -> impl Iterator<Item = Wide> + Clone + 'a {
    a.iter().zip(b).map(|(a, b)| a.times(b))
}

#[inline(always)]
fn largest(terms: impl Iterator<Item = Wide>) -> Wide {
    terms.fold(Wide::ZERO, |top, term| if term.exceeds(&top) { term } else { top })
}

/// The lowest of the states that tie for the largest score.
pub(super) fn winner(mut scores: impl Iterator<Item = (u32, Wide)> + Clone) -> u32 {
    let (top, allowance) = (largest(scores.clone().map(|score| score.1)), Wide::of(1.0).plus(Wide::of(TIE)));
    scores.find(|score| score.1.times(&allowance).exceeds(&top)).map_or(0, |score| score.0)
}
