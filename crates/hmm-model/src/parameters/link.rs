//! Links: how constrained parameters are written as numbers that may take any value.
//!
//! A link works on one *group* of parameters at a time: a single number, the positive probabilities of a row, or
//! a covariance matrix.

use std::borrow::Cow;
use std::f64::consts::TAU;

use libm::{exp, log};
use nalgebra::DMatrix;

/// No probability becomes smaller than this, so that an edge or a symbol never vanishes by underflow.
const LEAST_PROBABILITY: f64 = 1e-300;

/// The constraint on a parameter, and the transformation that removes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Link {
    /// Any number.
    Identity,
    /// Any number, in the units of the column that its last index stands for.
    Location,
    /// An angle in radians.
    Angle,
    /// A positive number, by its logarithm. A zero stays zero, and is not estimated.
    Log,
    /// A number above 1, by the logarithm of its excess. Exactly 1 stays so, and is not estimated.
    AboveOne,
    /// A number from 0 up, by its square root.
    Sqrt,
    /// A probability, by its log-odds. Exactly 0 or 1 stays so, and is not estimated.
    Logit,
    /// Probabilities that sum to 1 along the last index, by their log-odds against one of them. Zeros stay zero.
    Simplex,
    /// A covariance matrix in the last two indices, by its Cholesky factor: the logs of the diagonal, and the
    /// other entries relative to the diagonal entry of their row.
    Cholesky,
}

/// Which numbers under a key are copies of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sharing {
    /// None are.
    None,
    /// All numbers along the last index are equal, as spherical variances are.
    AlongLastIndex,
    /// The first so many numbers are repeated throughout, as tied variances are.
    Repeated(usize),
}

/// A key whose numbers training estimates; see [`Family::links`](crate::Family::links).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyLink {
    /// The key in the model file.
    pub key: Cow<'static, str>,
    /// The constraint on its numbers.
    pub link: Link,
    /// Which of them are equal.
    pub sharing: Sharing,
}

impl KeyLink {
    /// A key whose numbers are all estimated separately.
    pub fn new(key: impl Into<Cow<'static, str>>, link: Link) -> Self {
        Self { key: key.into(), link, sharing: Sharing::None }
    }

    /// Returns the key with some numbers held equal.
    pub fn shared(self, sharing: Sharing) -> Self {
        Self { sharing, ..self }
    }
}

/// The rows and columns of a matrix's lower triangle, row by row.
fn lower_triangle(width: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..width).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

fn cholesky_factor(covariance: &[f64]) -> DMatrix<f64> {
    let width = covariance.len().isqrt();
    let matrix = DMatrix::from_row_slice(width, width, covariance);
    matrix.cholesky().expect("a model's covariances are positive definite").unpack()
}

impl Link {
    /// Whether a parameter with this value can be moved.
    pub(crate) fn moves(self, value: f64) -> bool {
        match self {
            Self::Log | Self::Simplex => value > 0.0,
            Self::AboveOne => value > 1.0,
            Self::Logit => value > 0.0 && value < 1.0,
            _ => true,
        }
    }

    /// Whether the coordinate runs off to infinity as the value nears the end of its range.
    pub(crate) fn has_boundary(self) -> bool {
        matches!(self, Self::Log | Self::AboveOne | Self::Logit | Self::Simplex)
    }

    /// How many unconstrained numbers stand for a group of `size` parameters.
    pub(crate) fn coordinates(self, size: usize) -> usize {
        match self {
            Self::Simplex => size.saturating_sub(1),
            Self::Cholesky => (size + size.isqrt()) / 2,
            _ => size,
        }
    }

    /// Appends the coordinates of a group. The first probability of a row is the reference.
    pub(crate) fn encode(self, group: &[f64], coordinates: &mut Vec<f64>) {
        let first = group[0];
        match self {
            Self::Identity | Self::Location | Self::Angle => coordinates.push(first),
            Self::Log => coordinates.push(log(first)),
            Self::AboveOne => coordinates.push(log(first - 1.0)),
            Self::Sqrt => coordinates.push(first.sqrt()),
            Self::Logit => coordinates.push(log(first) - libm::log1p(-first)),
            Self::Simplex => {
                let reference = log(first);
                coordinates.extend(group[1..].iter().map(|&p| log(p) - reference));
            }
            Self::Cholesky => {
                let factor = cholesky_factor(group);
                for (row, column) in lower_triangle(factor.nrows()) {
                    let diagonal = factor[(row, row)];
                    coordinates.push(if row == column { log(diagonal) } else { factor[(row, column)] / diagonal });
                }
            }
        }
    }

    /// Overwrites a group with the values at these coordinates. Probabilities keep their sum.
    pub(crate) fn decode(self, coordinates: &[f64], group: &mut [f64]) {
        let first = coordinates[0];
        match self {
            Self::Identity | Self::Location => group[0] = first,
            Self::Angle => group[0] = libm::remainder(first, TAU),
            Self::Log => group[0] = exp(first).max(f64::MIN_POSITIVE),
            Self::AboveOne => group[0] = (1.0 + exp(first)).max(1f64.next_up()),
            Self::Sqrt => group[0] = first * first,
            Self::Logit => group[0] = (1.0 / (1.0 + exp(-first))).clamp(LEAST_PROBABILITY, 1f64.next_down()),
            Self::Simplex => {
                let mass: f64 = group.iter().sum();
                let peak = coordinates.iter().copied().fold(0.0, f64::max);
                for (p, log_odds) in group.iter_mut().zip([0.0].iter().chain(coordinates)) {
                    *p = exp(log_odds - peak);
                }
                let total: f64 = group.iter().sum();
                group.iter_mut().for_each(|p| *p = (*p / total * mass).max(LEAST_PROBABILITY));
            }
            Self::Cholesky => {
                let width = group.len().isqrt();
                let factor = |row: usize, column: usize| {
                    let of_row = &coordinates[row * (row + 1) / 2..];
                    exp(of_row[row]) * if row == column { 1.0 } else { of_row[column] }
                };
                for (row, column) in lower_triangle(width) {
                    let covariance = (0..=column).map(|at| factor(row, at) * factor(column, at)).sum();
                    group[row * width + column] = covariance;
                    group[column * width + row] = covariance;
                }
            }
        }
    }

    /// The chain rule: appends the derivatives in a group's coordinates, given those in its parameters.
    pub(crate) fn chain_rule(self, coordinates: &[f64], group: &[f64], slopes: &[f64], gradient: &mut Vec<f64>) {
        match self {
            Self::Identity | Self::Location | Self::Angle => gradient.push(slopes[0]),
            Self::Log => gradient.push(slopes[0] * group[0]),
            Self::AboveOne => gradient.push(slopes[0] * (group[0] - 1.0)),
            Self::Sqrt => gradient.push(slopes[0] * 2.0 * coordinates[0]),
            Self::Logit => gradient.push(slopes[0] * group[0] * (1.0 - group[0])),
            Self::Simplex => {
                let mass: f64 = group.iter().sum();
                let average = group.iter().zip(slopes).map(|(p, slope)| p * slope).sum::<f64>() / mass;
                gradient.extend(group.iter().zip(slopes).skip(1).map(|(p, slope)| p * (slope - average)));
            }
            Self::Cholesky => {
                let factor = cholesky_factor(group);
                let width = factor.nrows();
                // For Σ = LLᵀ and symmetric derivatives G in Σ, those in L are 2GL.
                let in_factor = |row: usize, column: usize| -> f64 {
                    (column..width).map(|at| 2.0 * slopes[row * width + at] * factor[(at, column)]).sum()
                };
                for row in 0..width {
                    gradient.extend((0..row).map(|column| in_factor(row, column) * factor[(row, row)]));
                    gradient.push((0..=row).map(|column| in_factor(row, column) * factor[(row, column)]).sum());
                }
            }
        }
    }
}
