//! The residuals and regressors of some steps, and how the mean depends on each coefficient.
//!
//! A *design* has one row of steps for each of these, in order: the residual of each column, the constant 1, the
//! centred covariates, and each column at each lag. In Hamilton's form the lagged values have their means taken off,
//! and the covariates at each lag follow.

use std::ops::Range;

use super::GaussianRegression;
use crate::buffer::LINE;
use crate::data::{Sequence, Values};
use crate::families::family::Family;

/// Raising a coefficient by 1 raises the mean of `column` by `factor` × a `row` of the design.
pub(super) struct Term {
    /// An index into the means, then each covariate's effects, then the lags.
    pub coefficient: usize,
    pub column: usize,
    pub row: usize,
    pub factor: f64,
}

/// The steps of the widest tile, whose sums stay in registers.
const TILE: usize = 32;

/// The mean of one column: an origin, and the slope of each regressor.
type Mean<'a> = (f64, &'a [f64]);

/// Sets each of the `rows` to its values less its mean, and pads it with zeros. `column` gives both for each row. The
/// rows and the regressors are all of one `length`.
fn write_differences<'a>(
    rows: &mut [f64],
    length: usize,
    regressors: &[f64],
    column: impl Fn(usize) -> (&'a [f64], Mean<'a>),
) {
    #[inline(always)]
    fn tile<const T: usize>(values: &[f64], (origin, slopes): Mean<'_>, regressors: &[f64], length: usize) -> [f64; T] {
        let mut tile: [f64; T] = values.as_chunks().0[0];
        tile.iter_mut().for_each(|value| *value -= origin);
        for (slope, regressor) in slopes.iter().zip(regressors.chunks(length)) {
            let regressor = &regressor[..T];
            for step in 0..T {
                tile[step] -= slope * regressor[step];
            }
        }
        tile
    }
    /// Does whole tiles of `T` steps of a row from `first` on. Returns the first step left over.
    #[inline(always)]
    fn tiles<const T: usize>(
        mut first: usize,
        row: &mut [f64],
        values: &[f64],
        mean: Mean<'_>,
        regressors: &[f64],
    ) -> usize {
        while first + T <= values.len() {
            let done = tile::<T>(&values[first..], mean, regressors.get(first..).unwrap_or_default(), row.len());
            row[first..][..T].copy_from_slice(&done);
            first += T;
        }
        first
    }
    // All columns take a stretch of the regressors in turn, while that is in the first-level cache.
    let stretch = if rows.len() > length { 2 * TILE } else { length };
    hmm_vector::fastest(
        #[inline(always)]
        || {
            for first in (0..length).step_by(stretch) {
                for (index, row) in rows.chunks_exact_mut(length).enumerate() {
                    let (values, mean) = column(index);
                    let values = &values[..values.len().min(first + stretch)];
                    let done = tiles::<TILE>(first, row, values, mean, regressors);
                    let done = tiles::<LINE>(done, row, values, mean, regressors);
                    let done = tiles::<1>(done, row, values, mean, regressors);
                    if first + stretch >= length {
                        row[done..].fill(0.0);
                    }
                }
            }
        },
    );
}

/// [`write_differences`] for one row.
fn write_difference(row: &mut [f64], values: &[f64], origin: f64, slopes: &[f64], regressors: &[f64]) {
    write_differences(row, row.len(), regressors, |_| (values, (origin, slopes)));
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

    /// Writes the regressors of steps that have `order` steps before them. Only in Hamilton's form do they depend on
    /// the history. The design's rows may be longer than the steps, and are then padded with zeros.
    pub(super) fn write_regressors(
        &self,
        history: usize,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        design: &mut [f64],
    ) {
        let width = self.width();
        let length = design.len() / self.design_rows();
        let values = |column: usize, ago: usize| &sequence.numbers(column)[steps.start - ago..steps.end - ago];
        design[self.constant_row() * length..][..length].fill(1.0);
        for ago in 0..=self.memory() {
            for (covariate, &centre) in self.effects.centres.iter().enumerate() {
                let row = &mut design[self.covariate_row(ago, covariate) * length..][..length];
                write_difference(row, values(width + covariate, ago), centre, &[], &[]);
            }
        }
        for (ago, column) in (1..=self.order).flat_map(|ago| (0..width).map(move |column| (ago, column))) {
            let (row, later) = design[self.lag_row(ago, column) * length..].split_at_mut(length);
            if !self.about_means {
                write_difference(row, values(column, ago), 0.0, &[], &[]);
                continue;
            }
            let [mean, effects @ ..] = &self.coefficients(self.state_in(history, ago), column)[..=self.effects.count()]
            else {
                continue;
            };
            let covariates = &later[(self.covariate_row(ago, 0) - self.lag_row(ago, column) - 1) * length..];
            write_difference(row, values(column, ago), *mean, effects, covariates);
        }
    }

    /// Writes the first rows of a design that has its regressors: each column less what covariates and lags add to
    /// its mean, and less the intercept too if `whole`. A missing value that a residual needs makes it NaN.
    pub(super) fn write_residuals(&self, state: usize, block: Sequence<'_>, whole: bool, design: &mut [f64]) {
        let length = design.len() / self.design_rows();
        let (residuals, regressors) = design.split_at_mut(self.width() * length);
        write_differences(residuals, length, &regressors[length..], |column| {
            let coefficients = self.coefficients(state, column);
            (block.numbers(column), (if whole { coefficients[0] } else { 0.0 }, &coefficients[1..]))
        });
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
        let (sequence, step) = (Sequence::from(&columns), self.order..self.order + 1);
        self.write_regressors(history, sequence, step.clone(), &mut design);
        self.write_residuals(self.state_in(history, 0), sequence.slice(step), true, &mut design);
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
