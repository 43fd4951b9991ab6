//! Viterbi's arithmetic, which every backend must reproduce bit for bit.
//!
//! Log terms are rounded to multiples of 2⁻⁴⁰, so that sums below 2¹³ are exact: paths with the same
//! terms in another order tie exactly, and chunks meet exactly at their seams. Rows are re-centred at
//! every step. Ties go to the lowest final state, then the lowest predecessor.

use crate::row::centre;
use crate::{Direction, Domain, Kernel, Ledger, MaxKernel, Step, Transitions};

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
#[derive(Debug)]
pub struct MaxPlus {
    transitions: Transitions,
    /// The rounded log of every edge, in the order of the incoming edges of each state.
    terms: Vec<f64>,
}

impl MaxPlus {
    /// Prepares the kernel for one matrix.
    pub fn new(transitions: &Transitions) -> Self {
        let logs = (0..transitions.states()).flat_map(|state| transitions.incoming(state).logs);
        Self { transitions: transitions.clone(), terms: logs.copied().map(on_grid).collect() }
    }
}

impl Step for MaxPlus {
    type Row = Vec<f64>;

    #[inline]
    fn weigh(&self, carried: &Vec<f64>, weights: &Vec<f64>, weighed: &mut Vec<f64>, _: &mut Ledger) {
        let top = centre(carried.iter().zip(weights).map(|(carried, &weight)| carried + lowered_to_grid(weight)));
        // In this order, a huge weight that states share cancels before it can swallow their scores.
        for ((weighed, carried), &weight) in weighed.iter_mut().zip(carried).zip(weights) {
            *weighed = carried + (lowered_to_grid(weight) - top);
        }
    }

    #[inline]
    fn propagate(&self, _: Direction, weighed: &Vec<f64>, carried: &mut Vec<f64>) {
        let mut terms = &self.terms[..];
        for (state, carried) in carried.iter_mut().enumerate() {
            let sources = self.transitions.incoming(state).states;
            let own;
            (own, terms) = terms.split_at(sources.len());
            let scores = sources.iter().zip(own).map(|(&from, term)| weighed[from as usize] + term);
            *carried = scores.fold(f64::NEG_INFINITY, |top, score| if score > top { score } else { top });
        }
    }
}

impl Kernel for MaxPlus {
    const DOMAIN: Domain = Domain::MaxPlus;

    fn row(&self) -> Vec<f64> {
        vec![f64::NEG_INFINITY; self.transitions.states()]
    }

    #[inline]
    fn set(&self, row: &mut Vec<f64>, _: usize, values: &[f64]) {
        row.copy_from_slice(values);
    }

    #[inline]
    fn get(&self, row: &Vec<f64>, _: usize, values: &mut [f64]) {
        values.copy_from_slice(row);
    }
}

impl MaxKernel for MaxPlus {
    #[inline]
    fn entry(&self, row: &Vec<f64>, _: usize, state: usize) -> f64 {
        row[state]
    }
}
