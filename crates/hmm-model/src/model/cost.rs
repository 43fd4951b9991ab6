//! Roughly how much work a model's steps are.

use super::definition::Model;
use crate::families::Copying;
use crate::parameters::Parameter;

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

    /// About the operations that the standard errors take on so many `steps`: two E-steps for each parameter, and the
    /// inverse of a matrix.
    pub fn operations_of_estimates(&self, steps: usize) -> usize {
        /// An E-step with the making of its model, in passes and in operations.
        const PASSES: usize = 8;
        const FIXED: usize = 500_000;
        let of_parts = self.parts.iter().flat_map(|part| part.parameters().iter()).map(|(_, value)| match value {
            Parameter::Numbers(array) => array.values().len(),
            _ => 0,
        });
        let of_kind: usize = self.kind.parameters().iter().map(|parameter| parameter.values.len()).sum();
        let of_start = self.states().len() * (2 + self.start_effects().count());
        let parameters = of_start + self.chain.transitions().edge_count() + of_kind + of_parts.sum::<usize>();
        let e_step = self.operations_per_step().saturating_mul(PASSES * steps).saturating_add(FIXED);
        e_step.saturating_add(parameters.saturating_pow(2)).saturating_mul(2 * parameters)
    }
}
