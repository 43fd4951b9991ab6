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
            Given::Logs(logs) => {
                require_fixed_chain(model)?;
                Checked::Logs(logs)
            }
        })
    }
}

/// Log-likelihoods bring neither covariates for the transitions, nor a density for each history of states.
#[inline]
pub(crate) fn require_fixed_chain(model: &Model) -> hmm_model::Result<()> {
    let key = match (model.chain().varies(), model.histories_per_state()) {
        (false, 1) => return Ok(()),
        (true, _) => "effects on the transitions",
        (false, _) => "about_means",
    };
    let problem = format!("log-likelihoods cannot stand in for the emissions of a model with {key}; give its columns");
    Err(hmm_model::Error::Invalid(problem))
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
