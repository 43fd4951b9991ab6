//! One column's pseudo-residuals, given the weights of the states at each step.

use rustc_hash::FxHashMap;

use super::distribution::Distribution;
use crate::data::{Kind, Sequence, Strided};
use crate::model::{Model, Part};
use crate::numerics::normal_quantile;

/// A tail below this is worked out in logs.
const LEAST_PLAIN: f64 = 1e-280;
/// The most tails of counts that are remembered for one column.
const MOST_REMEMBERED: usize = 1 << 20;

/// The residuals of one column, as they are worked out step by step.
pub(super) struct ColumnResiduals<'a> {
    model: &'a Model,
    part: &'a Part,
    /// The column's place among the model's.
    pub index: usize,
    sequence: Sequence<'a>,
    /// The part's columns and covariates.
    inputs: Vec<Strided<'a>>,
    /// The rows that the family looks back on, and then that of the step.
    rows: Vec<f64>,
    /// The tails of each count and state so far, if nothing else decides them.
    remembered: Option<FxHashMap<(u64, usize), [f64; 3]>>,
    pub residuals: Vec<f64>,
}

impl<'a> ColumnResiduals<'a> {
    pub fn new(model: &'a Model, part: &'a Part, index: usize, sequence: Sequence<'a>) -> Self {
        let is_count = matches!(part.family.kind(index - part.span.start), Kind::Numbers(domain) if domain.is_whole());
        let stands_alone = part.emission.family.is_separable() && part.covariate_columns.is_empty();
        Self {
            model,
            part,
            index,
            sequence,
            inputs: part.all_columns().map(|column| sequence.strided(column)).collect(),
            rows: vec![f64::NAN; (part.family.look_back() + 1) * part.row_length()],
            remembered: (is_count && stands_alone).then(FxHashMap::default),
            residuals: Vec::with_capacity(sequence.steps()),
        }
    }

    /// Adds the next step's residual, and returns its smaller tail. The chain's states have the probabilities
    /// `weights`. Their logs, plus any constant, are asked for only far out in a tail.
    pub fn push(&mut self, weights: &[f64], log_weights: &dyn Fn() -> Vec<f64>) -> f64 {
        let step = self.residuals.len();
        for (ago, row) in self.rows.chunks_exact_mut(self.inputs.len()).rev().enumerate() {
            for (cell, input) in row.iter_mut().zip(&self.inputs) {
                *cell = step.checked_sub(ago).map_or(f64::NAN, |at| input.get(at));
            }
        }
        let [below, above] = self.halved_tails(weights).unwrap_or([f64::NAN; 2]);
        let tail = below.min(above);
        let residual = if tail < LEAST_PLAIN {
            let logs = self.model.part_map(self.part).logs(log_weights()).into_owned();
            let value = self.sequence.strided(self.index).get(step);
            let tails = Distribution::new(self.part, self.index, self.rows.clone(), logs).tails(value);
            tails.map_or(f64::NAN, |tails| tails.normal_score())
        } else {
            normal_quantile(tail).copysign(below - above)
        };
        self.residuals.push(residual);
        tail
    }

    /// The probabilities below and above the step's value, each with half of that at it.
    fn halved_tails(&mut self, weights: &[f64]) -> Option<[f64; 2]> {
        let column = self.index - self.part.span.start;
        let (earlier, row) = self.rows.split_at(self.rows.len() - self.inputs.len());
        let value = Some(row[column]).filter(|value| !value.is_nan())?;
        let weights = self.model.part_map(self.part).probabilities(weights);
        let mut sums = [0.0; 2];
        for (state, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            let key = (value as u64, state);
            let [below, at, above] = match self.remembered.as_ref().and_then(|known| known.get(&key)) {
                Some(&tails) => tails,
                None => {
                    let tails = self.part.family.plain_tails(state, column, earlier, row)?;
                    if let Some(known) = self.remembered.as_mut().filter(|known| known.len() < MOST_REMEMBERED) {
                        known.insert(key, tails);
                    }
                    tails
                }
            };
            sums[0] += weight * (below + at / 2.0);
            sums[1] += weight * (above + at / 2.0);
        }
        Some(sums.map(|sum| sum / (sums[0] + sums[1])))
    }
}
