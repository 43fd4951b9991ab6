//! The forms that the spread of a Gaussian part can take, and their estimates.

use nalgebra::{DMatrix, DVector};

use super::normals::Normals;
use crate::array::Array;
use crate::error::Result;
use crate::limits;
use crate::parameters::{Parameter, Parameters, Reader};
use crate::update::{IsFree, NO_DATA, Update, is_thin};

/// The form of the covariance in a Gaussian part or a mixture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Covariance {
    /// A variance for each state and column.
    Diagonal,
    /// A matrix for each state.
    Full,
    /// One variance for each state.
    Spherical,
    /// One matrix for all states.
    Tied,
}

impl Covariance {
    /// Brings the parameters of a checked part into this form, averaging what has to be equal.
    pub(crate) fn impose(self, parameters: Parameters) -> Parameters {
        let (Some(means), was_full) = (parameters.numbers("means"), parameters.get("covariances").is_some()) else {
            return parameters;
        };
        let Some(old) = parameters.numbers(key(was_full)) else { return parameters };
        let width = means.shape().last().copied().unwrap_or(1);
        let (count, full) = (means.values().len() / width, matches!(self, Self::Full | Self::Tied));
        let entry = |normal: usize, row: usize, column: usize| match was_full {
            true => old.values()[(normal * width + row) * width + column],
            false if row == column => old.values()[normal * width + row],
            false => 0.0,
        };
        let size = if full { width * width } else { width };
        // The reader refuses a model past the limits by its shape alone.
        let cells = if full && width > limits::COVARIANCE_COLUMNS { 0 } else { (count * size).min(limits::CELLS + 1) };
        let value = |at: usize| entry(at / size, if full { at % size / width } else { at % width }, at % width);
        let mut values: Vec<f64> = (0..cells).map(value).collect();
        let constraint = match self {
            Self::Spherical => Constraint::Spherical,
            Self::Tied => Constraint::Tied,
            _ => Constraint::None,
        };
        constraint.pool(&mut values, size, |_| 1.0);
        let shape: Vec<usize> = means.shape().iter().copied().chain(full.then_some(width)).collect();
        let spreads = Parameter::Numbers(Array::from_shape(&shape, values));
        let parameters = parameters.without(key(was_full)).without("constraint").with(key(full), spreads);
        match constraint {
            Constraint::None => parameters,
            Constraint::Spherical => parameters.with("constraint", Parameter::Word("spherical".into())),
            Constraint::Tied => parameters.with("constraint", Parameter::Word("tied".into())),
        }
    }
}

/// The key that holds the spread.
pub(super) fn key(full: bool) -> &'static str {
    if full { "covariances" } else { "variances" }
}

/// Which of a part's variances are equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Constraint {
    None,
    Spherical,
    Tied,
}

impl Constraint {
    /// Reads the key, and checks it against the spreads, which have `size` numbers each.
    pub(super) fn read(reader: &mut Reader<'_>, full: bool, spreads: &[f64], size: usize) -> Result<Self> {
        let cause = match reader.word("constraint")?.as_deref() {
            None => return Ok(Self::None),
            Some("spherical") if !full && spreads.chunks(size).all(|row| row.iter().all(|value| *value == row[0])) => {
                return Ok(Self::Spherical);
            }
            Some("tied") if spreads.chunks(size).all(|row| row == &spreads[..size]) => return Ok(Self::Tied),
            Some("spherical") => "a spherical part needs variances that are the same in every column",
            Some("tied") => "a tied part needs the same variances or covariances in every state",
            Some(_) => "use \"spherical\" or \"tied\", or leave the key out",
        };
        Err(reader.error("constraint", None, cause))
    }

    /// Replaces the values that must be equal by their weighted mean.
    fn pool(self, values: &mut [f64], size: usize, weight: impl Fn(usize) -> f64) {
        let (groups, stride, between, members) = match self {
            Self::None => return,
            Self::Spherical => (values.len() / size, 1, size, size),
            Self::Tied => (size, size, 1, values.len() / size),
        };
        for group in 0..groups {
            let cells = (0..members).map(|member| group * between + member * stride);
            let total: f64 = cells.clone().map(&weight).sum();
            if total >= NO_DATA {
                let mean = cells.clone().map(|at| weight(at) / total * values[at]).sum();
                cells.for_each(|at| values[at] = mean);
            }
        }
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

impl Normals {
    fn spread_is_free(&self, state: usize, is_free: IsFree<'_>) -> bool {
        let states = if self.constraint == Constraint::Tied { 0..self.states() } else { state..state + 1 };
        states.into_iter().all(|state| is_free(key(self.full), state))
    }

    /// Sets the spreads from each distribution's own best estimate. `weights` has one entry for each of their numbers.
    pub(super) fn set_spreads(&self, mut spreads: Vec<f64>, weights: &[f64], update: &mut Update<'_>) {
        let (width, size) = (self.width, self.spread_size());
        self.constraint.pool(&mut spreads, size, |at| weights[at]);
        let mut floors: Vec<f64> = (0..width).map(|column| update.column(column).floor()).collect();
        if self.constraint == Constraint::Spherical {
            let observed = (0..width).filter(|&column| update.column(column).count > 0).map(|column| floors[column]);
            floors = vec![observed.reduce(f64::min).unwrap_or(f64::MIN_POSITIVE); width];
        }
        let mut average = spreads.clone();
        Constraint::Tied.pool(&mut average, size, |at| weights[at]);
        let needed = if self.full { width } else { 0 };

        for (normal, (spread, weights)) in spreads.chunks_mut(size).zip(weights.chunks(size)).enumerate() {
            let state = normal / self.components;
            if !self.spread_is_free(state, update.is_free) || spread == self.spread(normal) && weights[0] < NO_DATA {
                continue;
            }
            let is_thin = |at: usize| is_thin(weights[at], needed, spread[at], average[at]);
            let thin = (0..width).find(|&column| is_thin(self.diagonal(column)));
            let floored = if self.full {
                lift(spread, &floors)
            } else {
                let floored = (0..width).find(|&column| spread[column] <= floors[column]);
                spread.iter_mut().zip(&floors).for_each(|(variance, floor)| *variance = variance.max(*floor));
                floored
            };
            floored.or(thin).into_iter().for_each(|column| update.collapse(state, column));
            if let Some(row) = update.row(key(self.full), state) {
                row[normal % self.components * size..][..size].copy_from_slice(spread);
            }
        }
    }

    pub(super) fn free_parameters(&self, is_free: IsFree<'_>) -> usize {
        let states = |holds: &dyn Fn(usize) -> bool| (0..self.states()).filter(|&state| holds(state)).count();
        let spreads = self.components * states(&|state| self.spread_is_free(state, is_free));
        let size = if self.full { self.width * (self.width + 1) / 2 } else { self.width };
        self.components * self.width * states(&|state| is_free("means", state))
            + match self.constraint {
                Constraint::None => spreads * size,
                Constraint::Spherical => spreads,
                Constraint::Tied => spreads.min(1) * size,
            }
    }
}
