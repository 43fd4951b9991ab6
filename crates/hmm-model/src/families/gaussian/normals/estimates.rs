//! The M-step and the gradient of a set of normal distributions, from their [moments](super::moments).

use nalgebra::{DMatrix, DVector};

use super::Normals;
use crate::families::gaussian::covariance::{Constraint, key};
use crate::families::update::{NO_DATA, Update, is_narrow_by_chance};
use crate::parameters::{KeyLink, Link, Sharing};

impl Normals {
    pub(crate) fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let width = self.width;
        let mut spreads = Vec::new();
        let mut weights = Vec::new();
        for (normal, sums) in statistics.chunks(self.stride()).enumerate() {
            let mut shifts = vec![0.0; width];
            if let Some(means) = update.row("means", normal / self.components) {
                for column in (0..width).filter(|&column| sums[column] >= NO_DATA) {
                    shifts[column] = sums[width + column] / sums[column];
                    means[normal % self.components * width + column] += shifts[column];
                }
            }
            for at in 0..self.spread_size() {
                let (row, column) = if self.full { (at / width, at % width) } else { (at, at) };
                let weight = sums[row];
                let shift = shifts[row] * shifts[column];
                // After a long move, rounding is all that is left of a small variance. The next step finds it.
                let least = if row == column { 1e-14 * shift } else { f64::NEG_INFINITY };
                let estimate = (self.second_moment(sums, row, column) / weight - shift).max(least);
                spreads.push(if weight >= NO_DATA { estimate } else { self.spread(normal)[at] });
                weights.push(weight);
            }
        }
        self.set_spreads(spreads, &weights, update);
    }

    /// The weighted sum of the products of two columns' distances from the mean, among one distribution's `sums`.
    fn second_moment(&self, sums: &[f64], row: usize, column: usize) -> f64 {
        let at = if self.full { row.max(column) * self.width + row.min(column) } else { row };
        sums[2 * self.width + at]
    }

    fn spread_is_free(&self, state: usize, update: &Update<'_>) -> bool {
        let mut states = if self.constraint == Constraint::Tied { 0..self.states() } else { state..state + 1 };
        states.all(|state| update.is_free(key(self.full), state))
    }

    /// Sets the spreads from each distribution's best estimate. `weights` has one entry for each of their numbers.
    fn set_spreads(&self, mut spreads: Vec<f64>, weights: &[f64], update: &mut Update<'_>) {
        let (width, size) = (self.width, self.spread_size());
        self.constraint.pool(&mut spreads, size, |at| weights[at]);
        let mut average = spreads.clone();
        Constraint::Tied.pool(&mut average, size, |at| weights[at]);
        let needed = self.regressors + if self.full { width } else { 0 };
        // For each state and column, the weight of the components that the floor holds, if there are any.
        let mut held: Vec<Option<f64>> = vec![None; self.states() * width];

        for (normal, (spread, weights)) in spreads.chunks_mut(size).zip(weights.chunks(size)).enumerate() {
            let state = normal / self.components;
            let has_no_data = spread == self.spread(normal) && weights[0] < NO_DATA;
            if has_no_data || !self.spread_is_free(state, update) {
                continue;
            }
            for (column, floor) in self.floors(normal, update).into_iter().enumerate() {
                let at = self.diagonal(column);
                if spread[at] <= floor {
                    self.raise_variance(spread, column, floor);
                    *held[state * width + column].get_or_insert(0.0) += weights[at];
                } else if is_narrow_by_chance(weights[at], needed, spread[at], average[at]) {
                    update.collapse(state, column);
                }
            }
            if self.full {
                // Half of it, so that a variance that is held just at that level does not count.
                let singular: Vec<f64> = (0..width).map(|column| update.column(column).singular() / 2.0).collect();
                if let Some(column) = lift(spread, &singular) {
                    update.collapse(state, column);
                }
            }
            if let Some(row) = update.row(key(self.full), state) {
                row[normal % self.components * size..][..size].copy_from_slice(spread);
            }
        }

        // A state repeats one value only if most of it does. A lesser component that does so has collapsed.
        for (cell, held) in held.into_iter().enumerate() {
            let Some(held) = held else { continue };
            let (state, column) = (cell / width, cell % width);
            let normals = state * self.components..(state + 1) * self.components;
            let total: f64 = normals.map(|normal| weights[normal * size + self.diagonal(column)]).sum();
            if 2.0 * held >= total {
                update.hold(state, column);
            } else {
                update.collapse(state, column);
            }
        }
    }

    /// The least variance of each column in a distribution.
    fn floors(&self, normal: usize, update: &Update<'_>) -> Vec<f64> {
        let floor = |column: usize| update.floor(column, self.variance(normal, column));
        if self.constraint != Constraint::Spherical {
            return (0..self.width).map(floor).collect();
        }
        let observed = (0..self.width).filter(|&column| update.column(column).count > 0);
        vec![observed.map(floor).reduce(f64::min).unwrap_or(f64::MIN_POSITIVE); self.width]
    }

    /// Raises one column's variance to its floor. The best such matrix keeps the other columns' regression on it.
    fn raise_variance(&self, spread: &mut [f64], column: usize, floor: f64) {
        let variance = spread[self.diagonal(column)];
        // A column that hardly varies determines no regression.
        if self.full && variance > 1e-3 * floor {
            let slopes: Vec<f64> = spread[column * self.width..][..self.width].iter().map(|c| c / variance).collect();
            for (at, covariance) in spread.iter_mut().enumerate() {
                *covariance += (floor - variance) * (slopes[at / self.width] * slopes[at % self.width]);
            }
        }
        spread[self.diagonal(column)] = floor;
    }

    pub(crate) fn links(&self) -> [KeyLink; 2] {
        let sharing = match self.constraint {
            Constraint::None => Sharing::None,
            Constraint::Spherical => Sharing::AlongLastIndex,
            Constraint::Tied => Sharing::Repeated(self.spread_size()),
        };
        let link = if self.full { Link::Cholesky } else { Link::Log };
        [KeyLink::new("means", Link::Location), KeyLink::new(key(self.full), link).shared(sharing)]
    }

    /// The derivatives in the means, Σ⁻¹S₁, and in the spreads, ½ Σ⁻¹(S₂ − S₀Σ)Σ⁻¹, where Sₖ is the k-th moment.
    pub(crate) fn gradient(&self, statistics: &[f64]) -> Option<[Vec<f64>; 2]> {
        let width = self.width;
        let mut in_means = Vec::new();
        let mut in_spreads = Vec::new();
        for (normal, sums) in statistics.chunks(self.stride()).enumerate() {
            if !self.full {
                for (column, variance) in self.spread(normal).iter().enumerate() {
                    in_means.push(sums[width + column] / variance);
                    in_spreads.push((sums[2 * width + column] / variance - sums[column]) / (2.0 * variance));
                }
                continue;
            }
            let covariance = DMatrix::from_row_slice(width, width, self.spread(normal));
            let excess = DMatrix::from_fn(width, width, |row, column| {
                (self.second_moment(sums, row, column) - sums[0] * covariance[(row, column)]) / 2.0
            });
            let cholesky = covariance.cholesky()?;
            in_means.extend(cholesky.solve(&DMatrix::from_row_slice(width, 1, &sums[width..2 * width])).as_slice());
            in_spreads.extend(cholesky.solve(&cholesky.solve(&excess).transpose()).as_slice());
        }
        Some([in_means, in_spreads])
    }
}

/// Lifts a matrix to where it exceeds its floors in every direction. Returns a column that was at fault.
fn lift(covariance: &mut [f64], floors: &[f64]) -> Option<usize> {
    let width = floors.len();
    // Staying this far from singular keeps the factorisation, and so the saved model, sound.
    let units = DVector::from_fn(width, |at, _| floors[at].max(1e-11 * covariance[at * width + at]).sqrt());
    let scaled =
        DMatrix::from_fn(width, width, |row, column| covariance[row * width + column] / units[row] / units[column]);
    let exceeds = |size| (scaled.view((0, 0), (size, size)) - DMatrix::identity(size, size)).cholesky().is_some();
    if exceeds(width) {
        return None;
    }
    let column = (1..=width).collect::<Vec<_>>().partition_point(|&size| exceeds(size));
    let eigen = scaled.try_symmetric_eigen(f64::EPSILON, 1000 * width)?;
    for (at, entry) in covariance.iter_mut().enumerate() {
        let (row, column) = (at / width, at % width);
        let along = |axis| {
            eigen.eigenvectors[(row, axis)] * eigen.eigenvectors[(column, axis)] * eigen.eigenvalues[axis].max(1.0)
        };
        *entry = (0..width).map(along).sum::<f64>() * (units[row] * units[column]);
    }
    Some(column)
}
