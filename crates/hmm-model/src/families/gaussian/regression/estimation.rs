//! The M-step and the gradient of a Gaussian regression.
//!
//! The statistics of a history are the weighted products of every two rows of its [design](super::design). The M-step
//! is generalised least squares for the coefficients, and then the usual one for the spread of what remains. Where
//! the states share nothing, all columns of a state have the same regressors, and ordinary least squares is the same.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::GaussianRegression;
use crate::buffer::grown_rows;
use crate::data::Sequence;
use crate::families::family::Family;
use crate::families::gaussian::normals::{Gaps, add_products, padded};
use crate::families::update::{NO_DATA, Update};
use crate::numerics::for_batches;
use crate::parameters::{KeyLink, Link, Sharing};
use crate::scoring::{solve, solver};

/// The key of some coefficients, and where they lie among all.
struct CoefficientKey<'a> {
    name: &'a str,
    first: usize,
    per_state: usize,
    is_shared: bool,
}

impl GaussianRegression {
    fn coefficient_keys(&self) -> Vec<CoefficientKey<'_>> {
        let width = self.width();
        let levels = ["means"].into_iter().chain(self.effects.keys.iter().map(String::as_str));
        let lags = (self.order > 0).then_some(("lags", self.order * width * width));
        let key = |(at, (name, per_state))| CoefficientKey {
            name,
            first: at * self.states() * width,
            per_state,
            is_shared: self.shared[at],
        };
        levels.map(|name| (name, width)).chain(lags).enumerate().map(key).collect()
    }

    fn coefficient_count(&self) -> usize {
        self.states() * self.width() * (1 + self.effects.count()) + self.lags.len()
    }

    /// The links of the coefficients, and then that of the spread.
    pub(super) fn all_links(&self) -> Vec<KeyLink> {
        let link = |key: &CoefficientKey<'_>| {
            let link = if key.name == "means" { Link::Location } else { Link::Identity };
            let sharing = if key.is_shared { Sharing::Repeated(key.per_state) } else { Sharing::None };
            KeyLink::new(key.name.to_owned(), link).shared(sharing)
        };
        let [_, spread] = self.normals.links();
        self.coefficient_keys().iter().map(link).chain([spread]).collect()
    }

    pub(super) fn add_steps(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let rows = self.design_rows();
        let (weights, design) = grown_rows(scratch, self.histories() + rows).split_at_mut(self.histories());
        let mut unused_sums = vec![0.0; rows];
        for_batches(posteriors, weights, &mut |batch, weights| {
            let batch = steps.start + batch.start..steps.start + batch.end;
            let length = padded(batch.len());
            let design = &mut design.as_flattened_mut()[..rows * length];
            let mut gaps: Option<Gaps> = None;
            for (history, (weights, products)) in
                weights.iter_mut().zip(statistics.chunks_exact_mut(rows * rows)).enumerate()
            {
                let weights = &mut weights[..length];
                weights[batch.len()..].fill(0.0);
                if weights.iter().all(|&weight| weight == 0.0) {
                    continue;
                }
                let state = self.state_in(history, 0);
                if self.about_means || gaps.as_ref().is_none_or(|gaps| !gaps.is_empty()) {
                    self.write_regressors(history, sequence, batch.clone(), design);
                }
                self.write_residuals(state, sequence.slice(batch.clone()), true, design);
                let (residuals, regressors) = design.split_at_mut(self.width() * length);
                let gaps = gaps.get_or_insert_with(|| Gaps::find(&residuals.chunks_exact(length).collect::<Vec<_>>()));
                if !gaps.is_empty() {
                    self.normals.fill_gaps(state, gaps, residuals, weights, (products, rows));
                    // A step that lacks a regressor has no residual, and so has lost its weight.
                    regressors.iter_mut().for_each(|value| *value = if value.is_nan() { 0.0 } else { *value });
                }
                add_products(design, weights, &mut unused_sums, products);
            }
        });
    }

    /// Each history that has data, with its products as a whole matrix.
    fn products(&self, statistics: &[f64]) -> Vec<(usize, DMatrix<f64>)> {
        let rows = self.design_rows();
        let matrix = |lower: &[f64]| DMatrix::from_fn(rows, rows, |a, b| lower[a.max(b) * rows + a.min(b)]);
        let all = statistics.chunks_exact(rows * rows).enumerate();
        let has_data = |(_, lower): &(usize, &[f64])| lower[self.constant_row() * (rows + 1)] > 0.0;
        all.filter(has_data).map(|(history, lower)| (history, matrix(lower))).collect()
    }

    fn precision(&self, history: usize) -> DMatrix<f64> {
        self.normals.precision(self.state_in(history, 0))
    }

    /// The derivatives of the log-likelihood in all the coefficients.
    fn slopes(&self, products: &[(usize, DMatrix<f64>)]) -> Vec<f64> {
        let mut slopes = vec![0.0; self.coefficient_count()];
        for (history, products) in products {
            let pull = self.precision(*history) * products.rows(0, self.width()).into_owned();
            for term in self.terms(*history) {
                slopes[term.coefficient] += term.factor * pull[(term.column, term.row)];
            }
        }
        slopes
    }

    /// The moments of each state's residuals, as the normal distributions take them, once the coefficients have moved
    /// by `changes`. The first moments are left at 0, as the means are among the coefficients.
    fn residual_moments(&self, products: &[(usize, DMatrix<f64>)], changes: &[f64]) -> Vec<f64> {
        let width = self.width();
        let stride = self.normals.stride();
        let mut moments = vec![0.0; self.states() * stride];
        for (history, products) in products {
            let mut residuals = DMatrix::identity(width, self.design_rows());
            for term in self.terms(*history) {
                residuals[(term.column, term.row)] -= term.factor * changes[term.coefficient];
            }
            let squares = &residuals * products * residuals.transpose();
            let sums = &mut moments[self.state_in(*history, 0) * stride..][..stride];
            for column in 0..width {
                sums[column] += products[(self.constant_row(), self.constant_row())];
                sums[2 * width + self.normals.diagonal(column)] += squares[(column, column)].max(0.0);
                for other in (0..column).filter(|_| self.normals.full) {
                    sums[2 * width + column * width + other] += squares[(column, other)];
                }
            }
        }
        moments
    }

    pub(super) fn derivatives(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        let products = self.products(statistics);
        let slopes = self.slopes(&products);
        let [_, in_spreads] = self.normals.gradient(&self.residual_moments(&products, &vec![0.0; slopes.len()]))?;
        let of_key = |key: &CoefficientKey<'_>| slopes[key.first..][..self.states() * key.per_state].to_vec();
        Some(self.coefficient_keys().iter().map(of_key).chain([in_spreads]).collect())
    }

    /// How many coefficients there are, if a shared one counts once.
    pub(super) fn joint_unknowns(&self) -> usize {
        self.coefficient_keys().iter().map(|key| key.per_state * if key.is_shared { 1 } else { self.states() }).sum()
    }

    /// For each coefficient, its place among the [joint unknowns](Self::joint_unknowns), unless it is fixed.
    fn unknowns(&self, update: &Update<'_>) -> Vec<Option<usize>> {
        let mut unknowns = Vec::with_capacity(self.coefficient_count());
        let mut end = 0;
        for key in self.coefficient_keys() {
            for state in 0..self.states() {
                let mut owners = if key.is_shared { 0..self.states() } else { state..state + 1 };
                end += if state == owners.start { key.per_state } else { 0 };
                let is_free = owners.all(|owner| update.is_free(key.name, owner));
                unknowns.extend((end - key.per_state..end).map(|at| is_free.then_some(at)));
            }
        }
        unknowns
    }

    /// The best change of every coefficient, by ordinary least squares in each state.
    fn changes_by_state(&self, products: &[(usize, DMatrix<f64>)], update: &Update<'_>) -> Vec<f64> {
        let constant = self.constant_row();
        let mut changes = vec![0.0; self.coefficient_count()];
        for (state, products) in products {
            let effects = self.effects.keys.iter().map(|key| update.is_free(key, *state));
            let is_free = effects.chain(std::iter::repeat(update.is_free("lags", *state)));
            let rows: Vec<usize> =
                (constant + 1..self.design_rows()).zip(is_free).filter(|row| row.1).map(|row| row.0).collect();
            // A free intercept takes up each row's mean, so the slopes see only what varies about it.
            let share = f64::from(update.is_free("means", *state)) / products[(constant, constant)];
            let mean = |row: usize| share * products[(row, constant)];
            let centred = |a: usize, b: usize| products[(a, b)] - mean(a) * products[(b, constant)];
            let solve = solver(&DMatrix::from_fn(rows.len(), rows.len(), |a, b| centred(rows[a], rows[b])));
            let mut by_row = DMatrix::zeros(self.width(), self.design_rows());
            for column in 0..self.width() {
                let slopes = solve(&DVector::from_fn(rows.len(), |at, _| centred(rows[at], column)));
                by_row[(column, constant)] = mean(column);
                for (&row, &slope) in rows.iter().zip(&slopes) {
                    by_row[(column, row)] = slope;
                    by_row[(column, constant)] -= slope * mean(row);
                }
            }
            self.terms(*state).iter().for_each(|term| changes[term.coefficient] = by_row[(term.column, term.row)]);
        }
        changes
    }

    /// The best change of every coefficient, from one system of equations for all states and columns.
    fn joint_changes(&self, products: &[(usize, DMatrix<f64>)], update: &Update<'_>) -> Vec<f64> {
        let unknowns = self.unknowns(update);
        let mut slopes = DVector::zeros(self.joint_unknowns());
        for (unknown, slope) in unknowns.iter().zip(self.slopes(products)) {
            unknown.iter().for_each(|&unknown| slopes[unknown] += slope);
        }
        let mut information = DMatrix::zeros(slopes.len(), slopes.len());
        for (history, products) in products {
            let precision = self.precision(*history);
            let terms = self.terms(*history);
            let free = || terms.iter().filter_map(|term| Some((unknowns[term.coefficient]?, term)));
            for (row, a) in free() {
                for (column, b) in free() {
                    let product = precision[(a.column, b.column)] * products[(a.row, b.row)];
                    information[(row, column)] += a.factor * b.factor * product;
                }
            }
        }
        let solution = solve(&information, &slopes);
        unknowns.iter().map(|unknown| unknown.map_or(0.0, |at| solution[at])).collect()
    }

    pub(super) fn least_squares(&self, statistics: &[f64], update: &mut Update<'_>) {
        let mut products = self.products(statistics);
        products.retain(|(_, products)| products[(self.constant_row(), self.constant_row())] >= NO_DATA);
        let changes = match self.is_state_by_state() {
            true => self.changes_by_state(&products, update),
            false => self.joint_changes(&products, update),
        };
        for key in self.coefficient_keys() {
            for state in 0..self.states() {
                let Some(row) = update.row(key.name, state) else { continue };
                let of_state = &changes[key.first + state * key.per_state..];
                row.iter_mut().zip(of_state).for_each(|(value, change)| *value += change);
            }
        }
        self.normals.maximise(&self.residual_moments(&products, &changes), update);
    }
}
