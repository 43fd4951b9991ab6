//! Roughly how much work a model's steps are.

use super::definition::Model;
use crate::families::Copying;

/// The operations of one density, or of one move that depends on covariates.
const PER_DENSITY: usize = 20;
/// In continuous time an edge is a long series, or else comes from squaring a matrix about so many times.
const TERMS: usize = 100;
const SQUARINGS: usize = 20;
/// A state with stays costs this much, and follows stays of up to so many times their mean.
const PER_STAY: f64 = 200.0;
const LONGEST_STAY: f64 = 8.0;

impl Model {
    /// About the arithmetic operations of one step in one pass. It tells a short call from a long one, and no more.
    pub fn operations_per_step(&self) -> usize {
        let chain = self.chain();
        let per_edge = if self.transition_rates().is_some() { TERMS + SQUARINGS * chain.states() } else { 1 };
        let moves = per_edge * chain.transitions().edge_count() + PER_DENSITY * chain.step_values();
        let means = self.durations().map_or(&[][..], |durations| durations.means());
        let stays: f64 = means.iter().map(|mean| PER_STAY + LONGEST_STAY * mean).sum();
        // A haplotype only matches the query or not.
        let of_part = |part: &super::Part| if part.is::<Copying>() { 1 } else { PER_DENSITY * part.row_length() };
        let densities = chain.states() * self.parts.iter().map(of_part).sum::<usize>();
        (moves + densities).saturating_add(stays as usize)
    }
}
