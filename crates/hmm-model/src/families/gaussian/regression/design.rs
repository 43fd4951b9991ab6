//! The residuals and regressors of some steps, and how the mean depends on each coefficient.
//!
//! A *design* has one row of steps for each of these, in order: the residual of each column, the constant 1, the
//! centred covariates, and each column at each lag. In Hamilton's form the lagged values have their means taken off,
//! and the covariates at each lag follow.

use std::ops::Range;

use super::GaussianRegression;
use crate::data::{Sequence, Values};
use crate::families::family::Family;
use crate::scoring::add_scaled;

/// Raising a coefficient by 1 raises the mean of `column` by `factor` × a `row` of the design.
pub(super) struct Term {
    /// An index into the means, then each covariate's effects, then the lags.
    pub coefficient: usize,
    pub column: usize,
    pub row: usize,
    pub factor: f64,
}

impl GaussianRegression {
    pub(super) fn design_rows(&self) -> usize {
        self.lag_row(self.order + 1, 0) + self.memory() * self.effects.count()
    }

    pub(super) fn constant_row(&self) -> usize {
        self.width()
    }

    fn lag_row(&self, ago: usize, column: usize) -> usize {
        ago * self.width() + 1 + self.effects.count() + column
    }

    fn covariate_row(&self, ago: usize, covariate: usize) -> usize {
        match ago {
            0 => self.constant_row() + 1 + covariate,
            _ => self.lag_row(self.order + 1, 0) + (ago - 1) * self.effects.count() + covariate,
        }
    }

    /// Writes the design of steps that have `order` steps before them. A missing value that a residual needs makes
    /// it NaN.
    pub(super) fn write_design(&self, history: usize, sequence: Sequence<'_>, steps: Range<usize>, design: &mut [f64]) {
        let width = self.width();
        let values = |column: usize, ago: usize| &sequence.numbers(column)[steps.start - ago..steps.end - ago];
        let mut rows: Vec<&mut [f64]> = design.chunks_exact_mut(steps.len()).collect();
        let subtract = |rows: &mut [&mut [f64]], target: usize, factor: f64, source: usize| {
            let [target, source] = rows.get_disjoint_mut([target, source]).expect("two rows of the design");
            add_scaled(target, -factor, source);
        };
        rows[self.constant_row()].fill(1.0);
        for ago in 0..=self.order {
            let own_row = |column: usize| if ago == 0 { column } else { self.lag_row(ago, column) };
            (0..width).for_each(|column| rows[own_row(column)].copy_from_slice(values(column, ago)));
            if ago > self.memory() {
                continue;
            }
            let state = self.state_in(history, ago);
            for (column, &mean) in self.normals.mean(state).iter().enumerate() {
                subtract(&mut rows, own_row(column), mean, self.constant_row());
            }
            for (covariate, effects) in self.effects.values.iter().enumerate() {
                let row = self.covariate_row(ago, covariate);
                rows[row].copy_from_slice(values(width + covariate, ago));
                subtract(&mut rows, row, self.effects.centres[covariate], self.constant_row());
                (0..width)
                    .for_each(|column| subtract(&mut rows, own_row(column), effects[state * width + column], row));
            }
        }
        let state = self.state_in(history, 0);
        for (ago, column, earlier) in self.lag_places() {
            subtract(
                &mut rows,
                column,
                self.lags[self.lag_index(state, ago, column, earlier)],
                self.lag_row(ago, earlier),
            );
        }
    }

    /// Every lag, with a column and an earlier column.
    fn lag_places(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let width = self.width();
        (1..=self.order).flat_map(move |ago| (0..width * width).map(move |at| (ago, at / width, at % width)))
    }

    /// The mean of each column in one row, or NaN if that needs a missing value.
    pub(super) fn means_for_row(&self, history: usize, earlier: &[f64], row: &[f64]) -> Vec<f64> {
        // The residual of a 0 is the negated mean.
        let column = |column: usize| {
            let last = if column < self.width() { 0.0 } else { row[column] };
            Values::Numbers(earlier.iter().skip(column).step_by(row.len()).copied().chain([last]).collect())
        };
        let columns: Vec<Values> = (0..row.len()).map(column).collect();
        let mut design = vec![0.0; self.design_rows()];
        self.write_design(history, (&columns).into(), self.order..self.order + 1, &mut design);
        design[..self.width()].iter().map(|residual| -residual).collect()
    }

    /// The derivatives of a history's mean in the coefficients.
    pub(super) fn terms(&self, history: usize) -> Vec<Term> {
        let width = self.width();
        let cells = self.states() * width;
        let state = self.state_in(history, 0);
        let mut terms = Vec::new();
        // The mean of column `source`, `ago` steps back, enters that of `column` with this factor.
        let add_level = |terms: &mut Vec<Term>, ago: usize, source: usize, column: usize, factor: f64| {
            let cell = self.state_in(history, ago) * width + source;
            terms.push(Term { coefficient: cell, column, row: self.constant_row(), factor });
            for covariate in 0..self.effects.count() {
                let row = self.covariate_row(ago, covariate);
                terms.push(Term { coefficient: (1 + covariate) * cells + cell, column, row, factor });
            }
        };
        (0..width).for_each(|column| add_level(&mut terms, 0, column, column, 1.0));
        for (ago, column, earlier) in self.lag_places() {
            let index = self.lag_index(state, ago, column, earlier);
            let coefficient = (1 + self.effects.count()) * cells + index;
            terms.push(Term { coefficient, column, row: self.lag_row(ago, earlier), factor: 1.0 });
            if self.about_means {
                add_level(&mut terms, ago, earlier, column, -self.lags[index]);
            }
        }
        terms
    }
}
