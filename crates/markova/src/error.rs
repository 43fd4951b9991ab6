//! The library's errors.

use hmm_model::{ErrorKind, Spelling};

/// The result of a call into markova.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A model is not valid, or cannot read an observation.
    #[error(transparent)]
    Model(hmm_model::Error),
    /// A sequence is impossible, an argument passes a limit, or the call was cancelled.
    #[error(transparent)]
    Inference(#[from] hmm_core::Error),
    /// A file cannot be read.
    #[cfg(feature = "io")]
    #[error(transparent)]
    File(#[from] hmm_io::Error),
    /// A backend was not compiled in.
    #[error("the {feature} backend is not in this build; enable markova's Cargo feature `{feature}`")]
    MissingBackend {
        /// The Cargo feature that provides it.
        feature: &'static str,
    },
    /// No backend has this name.
    #[error("there is no backend {0:?}; use auto, logspace, scaled or simd")]
    UnknownBackend(String),
    /// Threads could not be started.
    #[error("cannot start {threads} threads: {cause}; ask for fewer")]
    Threads {
        /// How many were asked for.
        threads: usize,
        /// What stood in the way.
        cause: String,
    },
    /// The options of a scan do not suit its motif or its background.
    #[error("{0}")]
    Scan(String),
    /// Bytes do not hold a stream of this model.
    #[error("cannot resume the stream: {0}")]
    SavedStream(&'static str),
}

impl Error {
    /// The message, with the options that it names in a front end's spelling. `Display` has Rust's.
    pub fn spelled(&self, spelling: Spelling<'_>) -> String {
        match self {
            Self::Model(error) => error.spelled(spelling),
            _ => self.to_string(),
        }
    }

    /// Which sequence of a batch the error is about.
    pub fn sequence(&self) -> Option<usize> {
        match self {
            Self::Model(error) => error.sequence(),
            Self::Inference(error) => error.sequence(),
            _ => None,
        }
    }

    /// The position in that sequence, counted from 1.
    pub fn position(&self) -> Option<usize> {
        match self {
            Self::Model(error) => error.position(),
            Self::Inference(error) => error.position(),
            _ => None,
        }
    }

    /// Blames another sequence, in which the one at fault starts after `offset` steps. An error without a position or a
    /// sequence stays as it is.
    pub fn relocated(self, sequence: usize, offset: usize) -> Self {
        use hmm_model::Error::{InSequence, Observation};
        let mut cause = match self {
            Self::Inference(error) => return Self::Inference(error.in_sequence(sequence).after_steps(offset)),
            Self::Model(InSequence { error, .. }) => *error,
            Self::Model(error @ Observation { .. }) => error,
            other => return other,
        };
        if let Observation { position, .. } = &mut cause {
            *position += offset;
        }
        Self::Model(InSequence { sequence, error: Box::new(cause) })
    }

    /// What sort of fault it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Model(error) => error.kind(),
            Self::Inference(error) => hmm_model::Error::from(error.clone()).kind(),
            _ => ErrorKind::Invalid,
        }
    }
}

impl From<hmm_model::Error> for Error {
    fn from(error: hmm_model::Error) -> Self {
        match error {
            hmm_model::Error::Inference(error) => Self::Inference(error),
            error => Self::Model(error),
        }
    }
}
