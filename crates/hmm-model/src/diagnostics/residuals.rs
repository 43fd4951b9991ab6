//! Pseudo-residuals (Zucchini, MacDonald and Langrock, chapter 6): Φ⁻¹ of each value's distribution function.
//!
//! If the model is right they are standard normal, and the forecast ones are also independent.

use hmm_core::{Buffer, Direction, Plan, Source};

use super::distribution::Distribution;
use crate::data::Sequence;
use crate::error::{Error, Result};
use crate::model::{Bound, Model};
use crate::special::log_sum_exp;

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
                return Err(Error::Invalid(format!("{problem}; use forecast residuals")));
            }
            betas = plan.backward_lattice(&bound)?;
        }
        let mut columns: Vec<Option<Vec<f64>>> =
            (0..self.width()).map(|column| self.numeric_part(column).map(|_| Vec::new())).collect();
        let mut weights = self.log_start(sequence)?;
        let mut buffer = Buffer::default();
        for (step, alphas) in plan.lattice_rows(&bound, Direction::Forward)?.enumerate() {
            let alphas = alphas?;
            if alphas.iter().all(|&log| log == f64::NEG_INFINITY) {
                return Err(hmm_core::Error::Impossible { sequence: 0, position: step + 1 }.into());
            }
            if !betas.is_empty() {
                crate::scoring::add_scaled(&mut weights, 1.0, &betas[step * alphas.len()..]);
            }
            for (column, residuals) in columns.iter_mut().enumerate() {
                residuals
                    .iter_mut()
                    .for_each(|residuals| residuals.push(self.residual(sequence, step, column, &weights)));
            }
            if step + 1 < sequence.steps() {
                weights = self.before_observing(&bound, step + 1, &alphas, &mut buffer);
            }
        }
        Ok(columns)
    }

    /// The log probability of each of the chain's states at a sequence's first step.
    fn log_start(&self, sequence: Sequence<'_>) -> Result<Vec<f64>> {
        let mut start = self.chain.start().to_vec();
        if self.start_varies() && sequence.steps() > 0 {
            start = self.stationary_distribution_at(&self.covariates_at(sequence, 0))?;
        }
        let mut logs = vec![f64::NEG_INFINITY; self.chain().states()];
        start.iter().enumerate().for_each(|(state, &share)| logs[self.first_history(state)] = libm::log(share));
        Ok(logs)
    }

    /// The weight of each state at a step without its observation, from log α at the step before. Dividing the step's
    /// own α by the density would fail in the states that rule the observation out.
    fn before_observing(&self, bound: &Bound<'_>, step: usize, alphas: &[f64], buffer: &mut Buffer) -> Vec<f64> {
        let varying = bound.fill_transitions(step..step + 1, buffer);
        let of_state = |state: usize| {
            let edges = self.chain().transitions().incoming(state);
            let log = |at: usize| varying.get(edges.numbers[at] as usize).unwrap_or(&edges.logs[at]);
            log_sum_exp(edges.states.iter().enumerate().map(|(at, &from)| alphas[from as usize] + log(at)))
        };
        (0..alphas.len()).map(of_state).collect()
    }

    fn residual(&self, sequence: Sequence<'_>, step: usize, column: usize, log_weights: &[f64]) -> f64 {
        let value = sequence.slice(step..step + 1).values(column).find(|value| !value.is_nan());
        let Some((value, part)) = value.zip(self.numeric_part(column)) else { return f64::NAN };
        let logs = log_weights.chunks(self.histories_sharing(part)).map(|logs| log_sum_exp(logs.iter().copied()));
        let distribution = Distribution::new(part, column, part.rows_up_to(sequence, step), logs.collect());
        distribution.tails(value).map_or(f64::NAN, |tails| tails.normal_score())
    }
}
