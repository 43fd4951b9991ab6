//! The M-step and the gradient of a Gaussian regression.
//!
//! The statistics of a history are the weighted products of every two rows of its [design](super::design). The M-step
//! is generalised least squares for the coefficients, and then the usual one for the spread of what remains.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::{GaussianRegression, observed};
use crate::buffer::grown;
use crate::data::Sequence;
use crate::families::family::Family;
use crate::families::update::{NO_DATA, Update};
use crate::parameters::{KeyLink, Link, Sharing};
use crate::scoring::{dot, solve};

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

    pub(super) fn add_products(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let count = steps.len();
        let rows = self.design_rows();
        let histories = self.histories();
        let (weights, scratch) = grown(scratch, (2 + rows) * count).split_at_mut(count);
        let (weighted, design) = scratch.split_at_mut(count);
        for (history, products) in statistics.chunks_exact_mut(rows * rows).enumerate() {
            weights.iter_mut().zip(posteriors.chunks_exact(histories)).for_each(|(slot, row)| *slot = row[history]);
            if weights.iter().all(|&weight| weight == 0.0) {
                continue;
            }
            self.write_design(history, sequence, steps.clone(), design);
            for step in 0..count {
                if (0..self.width()).any(|column| design[column * count + step].is_nan()) {
                    self.fill_in(self.state_in(history, 0), step, weights[step], design, products);
                }
            }
            hmm_vector::fastest(
                #[inline(always)]
                || {
                    for (row, values) in design.chunks_exact(count).enumerate() {
                        weighted.iter_mut().zip(values).zip(&*weights).for_each(|((slot, x), w)| *slot = x * w);
                        for (sum, other) in products[row * rows..][..=row].iter_mut().zip(design.chunks_exact(count)) {
                            *sum += dot(weighted, other);
                        }
                    }
                },
            );
        }
    }

    /// Replaces a step's missing residuals by their expectation given the others, and adds their covariance to the
    /// products. If all are missing, the step is cleared.
    fn fill_in(&self, state: usize, step: usize, weight: f64, design: &mut [f64], products: &mut [f64]) {
        let width = self.width();
        let rows = self.design_rows();
        let count = design.len() / rows;
        let residuals = DVector::from_fn(width, |column, _| design[column * count + step]);
        let seen = observed(&residuals);
        let covariance = &self.covariances[state];
        let with_seen = covariance.select_rows(&seen);
        let Some(factor) = (!seen.is_empty()).then(|| with_seen.select_columns(&seen).cholesky()).flatten() else {
            return (0..rows).for_each(|row| design[row * count + step] = 0.0);
        };
        let slopes = factor.solve(&with_seen).transpose();
        let expected = &slopes * residuals.select_rows(&seen);
        let uncertainty = covariance - slopes * with_seen;
        for column in (0..width).filter(|&column| residuals[column].is_nan()) {
            design[column * count + step] = expected[column];
            (0..=column).for_each(|other| products[column * rows + other] += weight * uncertainty[(column, other)]);
        }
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
        let whitener = &self.whiteners[self.state_in(history, 0)];
        whitener.tr_mul(whitener)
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
            let own = &mut moments[self.state_in(*history, 0) * stride..][..stride];
            for column in 0..width {
                own[column] += products[(self.constant_row(), self.constant_row())];
                own[2 * width + self.normals.diagonal(column)] += squares[(column, column)].max(0.0);
                for other in (0..column).filter(|_| self.normals.full) {
                    own[2 * width + column * width + other] += squares[(column, other)];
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

    /// For each coefficient, the one that is estimated in its place: itself, the first state's if it is shared, or
    /// none if it is fixed.
    fn unknowns(&self, update: &Update<'_>) -> Vec<Option<usize>> {
        let mut unknowns = Vec::with_capacity(self.coefficient_count());
        for key in self.coefficient_keys() {
            for state in 0..self.states() {
                let mut owners = if key.is_shared { 0..self.states() } else { state..state + 1 };
                let first = key.first + owners.start * key.per_state;
                let is_free = owners.all(|owner| update.is_free(key.name, owner));
                unknowns.extend((first..first + key.per_state).map(|at| is_free.then_some(at)));
            }
        }
        unknowns
    }

    pub(super) fn least_squares(&self, statistics: &[f64], update: &mut Update<'_>) {
        let mut products = self.products(statistics);
        products.retain(|(_, own)| own[(self.constant_row(), self.constant_row())] >= NO_DATA);
        let unknowns = self.unknowns(update);
        let mut slopes = DVector::zeros(unknowns.len());
        for (unknown, slope) in unknowns.iter().zip(self.slopes(&products)) {
            unknown.iter().for_each(|&unknown| slopes[unknown] += slope);
        }
        let mut information = DMatrix::zeros(unknowns.len(), unknowns.len());
        for (history, products) in &products {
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
        let changes: Vec<f64> = unknowns.iter().map(|unknown| unknown.map_or(0.0, |at| solution[at])).collect();
        for key in self.coefficient_keys() {
            for state in 0..self.states() {
                let Some(row) = update.row(key.name, state) else { continue };
                let own = &changes[key.first + state * key.per_state..];
                row.iter_mut().zip(own).for_each(|(value, change)| *value += change);
            }
        }
        self.normals.maximise(&self.residual_moments(&products, &changes), update);
    }
}
