//! Viterbi's arithmetic, which every backend must reproduce bit for bit.
//!
//! Log terms are rounded to multiples of 2⁻⁴⁰, so that sums below 2¹³ are exact: paths with the same
//! terms in another order tie exactly, and chunks meet exactly at their seams. Rows are re-centred at
//! every step. Ties go to the lowest final state, then the lowest predecessor.

use crate::engine::{Factory, MaxEngine};
use crate::row::centre;
use crate::{Direction, Domain, Kernel, Ledger, MaxKernel, ScalarRow, Step, Transitions};

/// Subtracting this and adding it back rounds to the grid.
pub const GRID_ROUNDER: f64 = 6144.0;

/// Rounds a log term to Viterbi's grid.
#[inline(always)]
pub fn on_grid(log: f64) -> f64 {
    (log - GRID_ROUNDER) + GRID_ROUNDER
}

/// [`on_grid`] less a constant, in one operation. Re-centring a row takes the constant out again.
#[inline(always)]
pub(crate) fn lowered_to_grid(log: f64) -> f64 {
    log - GRID_ROUNDER
}

/// The lowest state `i` with the largest `weighed(i) + aᵢⱼ` for `j = state`, and that score.
#[inline(always)]
pub fn best_predecessor(transitions: &Transitions, state: usize, weighed: impl Fn(usize) -> f64) -> (u32, f64) {
    let edges = transitions.incoming(state);
    best(edges.states.iter().zip(edges.logs).map(|(&from, &log)| (from, weighed(from as usize) + on_grid(log))))
}

/// The first of the candidates with the largest score; state 0 and −∞ if none is possible.
#[inline(always)]
pub(crate) fn best(candidates: impl Iterator<Item = (u32, f64)>) -> (u32, f64) {
    candidates.fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}

/// The scalar Viterbi kernel, which the scalar backends share.
pub(crate) struct MaxPlus<R> {
    transitions: Transitions,
    /// The rounded log of every edge, in the order of the incoming edges of each state.
    terms: Vec<f64>,
    is_full: bool,
    blank: R,
}

/// Engines of [`MaxPlus`]. With few states, loops of unknown length would cost more than the arithmetic.
pub(crate) fn scalar_engines(transitions: &Transitions) -> Factory<dyn MaxEngine> {
    fn with_row<R: ScalarRow<f64>>(transitions: &Transitions, blank: R) -> Factory<dyn MaxEngine> {
        Factory::<dyn MaxEngine>::new(transitions, move |transitions| {
            let logs = (0..transitions.states()).flat_map(|state| transitions.incoming(state).logs);
            let (terms, is_full) = (logs.copied().map(on_grid).collect(), transitions.is_full());
            MaxPlus { transitions: transitions.clone(), terms, is_full, blank: blank.clone() }
        })
    }
    match transitions.states() {
        2 => with_row(transitions, [f64::NEG_INFINITY; 2]),
        3 => with_row(transitions, [f64::NEG_INFINITY; 3]),
        4 => with_row(transitions, [f64::NEG_INFINITY; 4]),
        states => with_row(transitions, vec![f64::NEG_INFINITY; states]),
    }
}

#[inline(always)]
fn highest(scores: impl Iterator<Item = f64>) -> f64 {
    scores.fold(f64::NEG_INFINITY, |top, score| if score > top { score } else { top })
}

impl<R: ScalarRow<f64>> Step for MaxPlus<R> {
    type Row = R;

    #[inline(always)]
    fn weigh(&self, carried: &R, weights: &R, weighed: &mut R, _: &mut Ledger) {
        let terms = carried.as_ref().iter().zip(weights.as_ref().iter().copied().map(lowered_to_grid));
        let top = centre(terms.clone().map(|(carried, weight)| carried + weight));
        // In this order, a huge weight that states share cancels before it can swallow their scores.
        for (weighed, (carried, weight)) in weighed.as_mut().iter_mut().zip(terms) {
            *weighed = carried + (weight - top);
        }
    }

    #[inline(always)]
    fn propagate(&self, _: Direction, weighed: &R, carried: &mut R) {
        let (weighed, mut terms) = (weighed.as_ref(), &self.terms[..]);
        for (state, carried) in carried.as_mut().iter_mut().enumerate() {
            let own;
            *carried = if self.is_full {
                (own, terms) = terms.split_at(weighed.len());
                highest(weighed.iter().zip(own).map(|(score, term)| score + term))
            } else {
                let sources = self.transitions.incoming(state).states;
                (own, terms) = terms.split_at(sources.len());
                highest(sources.iter().zip(own).map(|(&from, term)| weighed[from as usize] + term))
            };
        }
    }
}

impl<R: ScalarRow<f64>> Kernel for MaxPlus<R> {
    const DOMAIN: Domain = Domain::MaxPlus;
    const LONGEST_INTERVAL: usize = usize::MAX;

    fn row(&self) -> R {
        self.blank.clone()
    }

    #[inline(always)]
    fn set(&self, row: &mut R, _: usize, values: &[f64]) {
        row.as_mut().copy_from_slice(values);
    }

    #[inline]
    fn get(&self, row: &R, _: usize, values: &mut [f64]) {
        values.copy_from_slice(row.as_ref());
    }
}

impl<R: ScalarRow<f64>> MaxKernel for MaxPlus<R> {
    #[inline(always)]
    fn entry(&self, row: &R, _: usize, state: usize) -> f64 {
        row.as_ref()[state]
    }
}
