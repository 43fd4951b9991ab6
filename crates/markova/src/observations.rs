//! What the methods of `Hmm` accept as a sequence.

use hmm_core::{LogLikelihoods, Source};
use hmm_model::Bound;
use nalgebra::DMatrix;

use crate::{Model, Result, Sequence};

/// One sequence: anything that converts into a [`Sequence`], or a caller's own log-likelihoods.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a>(pub(crate) Given<'a>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Given<'a> {
    Data(Sequence<'a>),
    Logs(LogLikelihoods<'a>),
}

impl<'a, T: Into<Sequence<'a>>> From<T> for Observations<'a> {
    #[inline]
    fn from(sequence: T) -> Self {
        Self(Given::Data(sequence.into()))
    }
}

impl<'a> Observations<'a> {
    /// Log-likelihoods that take the place of the model's emissions, as `logs[step * states + state]`.
    pub fn log_likelihoods(states: usize, logs: &'a [f64]) -> Result<Self> {
        Ok(Self(Given::Logs(LogLikelihoods::new(states, logs)?)))
    }

    /// The same, from a matrix with a row for each step and a column for each state.
    pub fn log_likelihood_matrix(logs: &'a DMatrix<f64>) -> Result<Self> {
        Ok(Self(Given::Logs(LogLikelihoods::by_state(logs.ncols(), logs.as_slice())?)))
    }

    #[inline]
    pub(crate) fn bind<'b>(self, model: &'b Model) -> hmm_model::Result<Checked<'b>>
    where
        'a: 'b,
    {
        Ok(match self.0 {
            Given::Data(sequence) => Checked::Data(model.bind(sequence)?),
            Given::Logs(logs) => Checked::Logs(logs),
        })
    }
}

/// Observations that a model can read.
pub(crate) enum Checked<'a> {
    Data(Bound<'a>),
    Logs(LogLikelihoods<'a>),
}

impl Checked<'_> {
    #[inline]
    pub fn source(&self) -> &dyn Source {
        match self {
            Checked::Data(bound) => bound,
            Checked::Logs(logs) => logs,
        }
    }
}
