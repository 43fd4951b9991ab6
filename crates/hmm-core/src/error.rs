//! What can go wrong in inference.

/// The result of an inference call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why inference gave no answer.
///
/// `sequence` is an index into the batch. `position` counts from 1, as in messages.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every path has probability zero.
    #[error(
        "the sequence is impossible under this model: the last path dies at position {position}; \
         look for a probability of zero that rules out this observation"
    )]
    Impossible {
        /// Which sequence of the batch.
        sequence: usize,
        /// The observation that no path explains, or the last one if no path may end there.
        position: usize,
    },
    /// A state's share left the range of the kernel's numbers, and the plan has no fallback.
    #[error(
        "a state's probability fell out of floating-point range near position {position}; \
         use log space, or give the plan a log-space fallback"
    )]
    LostState {
        /// Which sequence of the batch.
        sequence: usize,
        /// Where the guard fired.
        position: usize,
    },
    /// Beam search pruned every path.
    #[error("no path in the beam gets past position {position}; widen the beam or decode exactly")]
    BeamExhausted {
        /// The observation that no surviving path explains.
        position: usize,
    },
    /// An argument has the wrong shape, a value it may not have, or passes a limit.
    #[error("{0}")]
    Invalid(String),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// The same error, blamed on another sequence of a batch.
    pub fn in_sequence(mut self, index: usize) -> Self {
        if let Error::Impossible { sequence, .. } | Error::LostState { sequence, .. } = &mut self {
            *sequence = index;
        }
        self
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
