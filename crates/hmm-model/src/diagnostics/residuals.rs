//! Pseudo-residuals (Zucchini, MacDonald and Langrock, chapter 6): Φ⁻¹ of each value's distribution function.
//!
//! If the model is right they are standard normal, and the forecast ones are also independent.

use hmm_core::{Buffer, Plan, Source};

use super::distribution::Distribution;
use crate::data::Sequence;
use crate::error::{Error, Result};
use crate::model::Model;

/// What a pseudo-residual's distribution is conditional on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Residuals {
    /// The earlier rows.
    #[default]
    Forecast,
    /// All other rows.
    Ordinary,
}

impl Model {
    /// For each of the [`inputs`](Self::inputs) that holds numbers, the residual at each step. It is NaN where the
    /// value is missing or has no distribution. `plan` must be one for the model's [`chain`](Self::chain).
    pub fn residuals(&self, plan: &Plan, sequence: Sequence<'_>, kind: Residuals) -> Result<Vec<Option<Vec<f64>>>> {
        let bound = self.bind(sequence)?;
        let mut betas = Vec::new();
        if kind == Residuals::Ordinary {
            if self.parts.iter().any(|part| part.family.look_back() > 0 && part.categorical().is_none()) {
                let problem =
                    "ordinary residuals do not suit an autoregression, as later rows depend on the value itself";
                return Err(Error::Invalid(format!(
                    "{problem}; judge each value by the earlier ones alone, as is the default"
                )));
            }
            betas = plan.backward_lattice(&bound)?;
        }
        let mut columns: Vec<Option<Vec<f64>>> =
            (0..self.width()).map(|column| self.numeric_part(column).map(|_| Vec::new())).collect();
        let mut buffer = Buffer::default();
        // Dividing α by the step's density would fail in the states that rule the observation out.
        for (step, weights) in plan.predicted_rows(&bound)?.enumerate() {
            let mut weights = weights?;
            let emissions = bound.fill(step..step + 1, &mut buffer);
            if weights.iter().enumerate().all(|(state, log)| log + emissions.log(0, state) == f64::NEG_INFINITY) {
                return Err(hmm_core::Error::Impossible { sequence: 0, position: step + 1 }.into());
            }
            if step == 0 && self.start_varies() {
                let start = self.stationary_distribution_at(&self.covariates_at(sequence, 0))?;
                for (member, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| weight.is_finite()) {
                    *weight = libm::log(start[self.state_map().state(member)]);
                }
            }
            if !betas.is_empty() {
                let row = &betas[step * weights.len()..];
                crate::scoring::add_scaled(&mut weights, 1.0, row);
            }
            for (column, residuals) in columns.iter_mut().enumerate() {
                residuals
                    .iter_mut()
                    .for_each(|residuals| residuals.push(self.residual(sequence, step, column, &weights)));
            }
        }
        Ok(columns)
    }

    fn residual(&self, sequence: Sequence<'_>, step: usize, column: usize, log_weights: &[f64]) -> f64 {
        let value = sequence.slice(step..step + 1).values(column).find(|value| !value.is_nan());
        let Some((value, part)) = value.zip(self.numeric_part(column)) else { return f64::NAN };
        let logs = self.part_map(part).logs(log_weights);
        let distribution = Distribution::new(part, column, part.rows_up_to(sequence, step), logs.into_owned());
        distribution.tails(value).map_or(f64::NAN, |tails| tails.normal_score())
    }
}
