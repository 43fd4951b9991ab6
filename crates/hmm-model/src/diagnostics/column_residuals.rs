//! One column's pseudo-residuals, given the weights of the states at each step.

use super::distribution::Distribution;
use super::tail_table::TailTable;
use crate::data::{Kind, Sequence, Strided};
use crate::model::{Model, Part};
use crate::numerics::normal_quantile;

/// A tail below this is worked out in logs.
const LEAST_PLAIN: f64 = 1e-280;
/// The steps whose tails are looked up at once.
const BLOCK: usize = 256;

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
    /// The tails of the present block of steps, if nothing but the value decides them.
    table: Option<TailTable<'a>>,
    /// The smaller tail at each step, which is negative below the median.
    tails: Vec<f64>,
    /// The steps far out in a tail, with their residuals.
    extremes: Vec<(usize, f64)>,
}

impl<'a> ColumnResiduals<'a> {
    pub fn new(model: &'a Model, part: &'a Part, index: usize, sequence: Sequence<'a>) -> Self {
        let (family, column) = (&part.family, index - part.span.start);
        let is_count = matches!(family.kind(column), Kind::Numbers(domain) if domain.is_whole());
        let ignores_other_columns =
            part.span.len() == 1 || part.emission.family.is_separable() || part.gaussian().is_some();
        let stands_alone = ignores_other_columns && part.covariate_columns.is_empty() && family.look_back() == 0;
        let table = || TailTable::new(part, column, model.part_map(part).states(), sequence.strided(index), is_count);
        Self {
            model,
            part,
            index,
            sequence,
            inputs: part.all_columns().map(|column| sequence.strided(column)).collect(),
            rows: vec![f64::NAN; (part.family.look_back() + 1) * part.row_length()],
            table: stands_alone.then(table).flatten(),
            tails: Vec::with_capacity(sequence.steps()),
            extremes: Vec::new(),
        }
    }

    /// Adds the next step, and returns its smaller tail. The chain's states have the probabilities
    /// `weights`. Their logs, plus any constant, are asked for only far out in a tail.
    #[inline]
    pub fn push(&mut self, weights: &[f64], log_weights: &dyn Fn() -> Vec<f64>) -> f64 {
        let weights = self.model.part_map(self.part).probabilities(weights);
        if self.tails.len().is_multiple_of(BLOCK) {
            self.load_block();
        }
        let [below, above] = match self.tails_from_table(&weights) {
            Some(tails) => tails,
            None => self.halved_tails(&weights).unwrap_or([f64::NAN; 2]),
        };
        let tail = below.min(above) / (below + above);
        if tail < LEAST_PLAIN {
            let residual = self.residual_from_logs(log_weights());
            self.extremes.push((self.tails.len(), residual));
        }
        self.tails.push(tail.copysign(below - above));
        tail
    }

    /// Goes back to the first step.
    pub fn clear(&mut self) {
        self.tails.clear();
        self.extremes.clear();
    }

    /// The residual of each step. In a loop of their own, the long chains of operations of Φ⁻¹ overlap.
    pub fn finish(self) -> Vec<f64> {
        let mut residuals = self.tails;
        residuals.iter_mut().for_each(|tail| *tail = normal_quantile(tail.abs()).copysign(*tail));
        self.extremes.into_iter().for_each(|(step, residual)| residuals[step] = residual);
        residuals
    }

    fn load_block(&mut self) {
        let Some(table) = &mut self.table else { return };
        let steps = self.tails.len()..self.sequence.steps().min(self.tails.len() + BLOCK);
        let values = &mut [0.0; BLOCK][..steps.len()];
        self.sequence.slice(steps).strided(self.index).copy_to(values);
        table.load(values);
    }

    /// The [`halved_tails`](Self::halved_tails), if the table has them for every state.
    #[inline]
    fn tails_from_table(&self, weights: &[f64]) -> Option<[f64; 2]> {
        let [below, above] = self.table.as_ref()?.row(self.tails.len() % BLOCK);
        let mut sums = [0.0; 2];
        for ((weight, below), above) in weights.iter().zip(below).zip(above) {
            sums = [sums[0] + weight * below, sums[1] + weight * above];
        }
        (!sums[0].is_nan()).then_some(sums)
    }

    /// The probabilities below and above the step's value, each with half of that at it.
    fn halved_tails(&mut self, weights: &[f64]) -> Option<[f64; 2]> {
        self.read_rows();
        let column = self.index - self.part.span.start;
        let (earlier, row) = self.rows.split_at(self.rows.len() - self.inputs.len());
        if row[column].is_nan() {
            return None;
        }
        let tabled = self.table.as_ref().map(|table| table.row(self.tails.len() % BLOCK));
        let mut sums = [0.0; 2];
        for (state, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            let [below, at, above] = match tabled.filter(|[below, _]| !below[state].is_nan()) {
                Some([below, above]) => [below[state], 0.0, above[state]],
                None => self.part.family.plain_tails(state, column, earlier, row)?,
            };
            sums[0] += weight * (below + at / 2.0);
            sums[1] += weight * (above + at / 2.0);
        }
        Some(sums)
    }

    /// The step's residual far out in a tail.
    #[cold]
    fn residual_from_logs(&mut self, log_weights: Vec<f64>) -> f64 {
        self.read_rows();
        let logs = self.model.part_map(self.part).logs(log_weights).into_owned();
        let value = self.sequence.strided(self.index).get(self.tails.len());
        let tails = Distribution::new(self.part, self.index, self.rows.clone(), logs).tails(value);
        tails.map_or(f64::NAN, |tails| tails.normal_score())
    }

    fn read_rows(&mut self) {
        let step = self.tails.len();
        for (ago, row) in self.rows.chunks_exact_mut(self.inputs.len()).rev().enumerate() {
            for (cell, input) in row.iter_mut().zip(&self.inputs) {
                *cell = step.checked_sub(ago).map_or(f64::NAN, |at| input.get(at));
            }
        }
    }
}
