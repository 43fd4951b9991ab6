//! The forms that the spread of a Gaussian part can take.

use crate::error::Result;
use crate::families::update::NO_DATA;
use crate::limits;
use crate::parameters::{Array, Parameter, Parameters, Reader};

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
        let mut parameters = parameters.without(key(was_full)).without("constraint").with(key(full), spreads);
        if let Some(Parameter::Words(shared)) = parameters.get_mut("shared") {
            *shared =
                shared.iter().map(|name| if name == key(was_full) { key(full) } else { name }.to_owned()).collect();
        }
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
    pub(super) fn pool(self, values: &mut [f64], size: usize, weight: impl Fn(usize) -> f64) {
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
