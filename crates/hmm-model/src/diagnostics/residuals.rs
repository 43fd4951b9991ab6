//! Pseudo-residuals (Zucchini, MacDonald and Langrock, chapter 6): Φ⁻¹ of each value's distribution function.
//!
//! If the model is right they are standard normal, and the forecast ones are also independent.

use hmm_core::{Buffer, Plan, Source};
use libm::log;

use super::column_residuals::ColumnResiduals;
use crate::data::Sequence;
use crate::error::{Error, Result};
use crate::model::{Bound, Model, Part};
use crate::numerics::math;
use crate::scoring::add_scaled;

/// Every backend gives a state's probability to full precision down to this, and a smaller one to within this.
const LEAST_SURE: f64 = 1e-20;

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
        let looks_back = |part: &Part| part.family.look_back() > 0 && part.categorical().is_none();
        if kind == Residuals::Ordinary && self.parts.iter().any(looks_back) {
            let problem = "ordinary residuals do not suit an autoregression, as later rows depend on the value itself";
            return Err(Error::Invalid(format!(
                "{problem}; judge each value by the earlier ones alone, as is the default"
            )));
        }
        let column = |column: usize| Some(ColumnResiduals::new(self, self.numeric_part(column)?, column, sequence));
        let mut columns: Vec<ColumnResiduals<'_>> = (0..self.width()).filter_map(column).collect();
        if kind == Residuals::Ordinary || !self.residuals_from_predictions(plan, bound, &mut columns)? {
            columns.iter_mut().for_each(ColumnResiduals::clear);
            self.residuals_from_logs(plan, bound, kind, &mut columns)?;
        }
        let mut all = vec![None; self.width()];
        for column in columns {
            let index = column.index;
            all[index] = Some(column.finish());
        }
        Ok(all)
    }

    /// The quick way to forecast residuals. Gives up, and returns false, on a start that varies and where a state too
    /// unlikely to be sure of may decide a tail.
    fn residuals_from_predictions(
        &self,
        plan: &Plan,
        bound: Bound<'_>,
        columns: &mut [ColumnResiduals<'_>],
    ) -> Result<bool> {
        if self.start_varies() {
            return Ok(false);
        }
        let mut take_rows = |rows: &[f64]| {
            columns.iter_mut().all(|column| {
                rows.chunks_exact(bound.states()).all(|weights| {
                    let tail = column.push(weights, &|| weights.iter().copied().map(log).collect());
                    !(tail < LEAST_SURE && weights.iter().any(|&weight| weight < LEAST_SURE))
                })
            })
        };
        Ok(plan.predictions(&bound, &mut take_rows)?)
    }

    /// The way that suits every model, from rows of logs that are each exact.
    fn residuals_from_logs(
        &self,
        plan: &Plan,
        bound: Bound<'_>,
        kind: Residuals,
        columns: &mut [ColumnResiduals<'_>],
    ) -> Result<()> {
        let sequence = bound.sequence;
        let betas = if kind == Residuals::Ordinary { plan.backward_lattice(&bound)? } else { Vec::new() };
        let mut buffer = Buffer::default();
        let mut shares = Vec::new();
        // Dividing α by the step's density would fail in the states that rule the observation out.
        for (step, weights) in plan.predicted_rows(&bound)?.enumerate() {
            let mut weights = weights?;
            let emissions = bound.fill(step..step + 1, &mut buffer);
            if weights.iter().enumerate().all(|(state, log)| log + emissions.log(0, state) == f64::NEG_INFINITY) {
                return Err(hmm_core::Error::Impossible { sequence: 0, position: step + 1 }.into());
            }
            if step == 0 && self.start_varies() {
                let start = self.start_at(&self.covariates_at(sequence, 0))?;
                for (member, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| weight.is_finite()) {
                    *weight = libm::log(start[self.state_map().state(member)]);
                }
            }
            if !betas.is_empty() {
                let row = &betas[step * weights.len()..];
                add_scaled(&mut weights, 1.0, row);
            }
            let largest = weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            shares.clear();
            shares.extend(weights.iter().map(|log| math::exp(log - largest)));
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
            for column in &mut *columns {
                column.push(&shares, &|| weights.clone());
            }
        }
        Ok(())
    }
}
