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
    /// A sequence is empty, and the chain has end probabilities but no way to its end without an observation.
    #[error("the sequence is empty, but this model cannot end before it has emitted something; leave the sequence out")]
    Empty {
        /// Which sequence of the batch.
        sequence: usize,
    },
    /// A recording is too short for the target that it is to be aligned with.
    #[error(
        "there are too few frames: the target needs {needed}, one for each symbol and one between equal neighbours, \
         but there are {frames}; check that it belongs to this recording"
    )]
    TooFewFrames {
        /// Which sequence of the batch.
        sequence: usize,
        /// How many frames it has.
        frames: usize,
        /// The fewest that can spell its target.
        needed: usize,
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
    /// A [`Source`](crate::Source) gave something that is no likelihood.
    #[error("position {position}: {cause}")]
    BadSource {
        /// Which sequence of the batch.
        sequence: usize,
        /// The observation, or the first of the steps that were asked for.
        position: usize,
        /// What it gave, and what it should.
        cause: String,
    },
    /// Beam search pruned every path.
    #[error("no path in the beam gets past position {position}; widen the beam or decode exactly")]
    BeamExhausted {
        /// The observation that no surviving path explains.
        position: usize,
    },
    /// Silent states lead back to themselves, or nodes of a tree are their own ancestors.
    #[error("{members:?} form a cycle; remove one of its edges")]
    Cycle {
        /// The states or nodes, each of which leads to the next, and the last to the first.
        members: Vec<usize>,
    },
    /// An argument has the wrong shape, a value it may not have, or passes a limit.
    #[error("{0}")]
    Invalid(String),
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// The cycle that going back from `member` comes to, where `before` gives what leads to each.
    pub(crate) fn cycle(mut member: usize, before: impl Fn(usize) -> usize) -> Self {
        let mut seen = std::collections::HashSet::new();
        while seen.insert(member) {
            member = before(member);
        }
        let earlier = std::iter::successors(Some(before(member)), |&other| (other != member).then(|| before(other)));
        let mut members: Vec<usize> = earlier.collect();
        members.reverse();
        Self::Cycle { members }
    }

    /// Which sequence of the batch the error is about.
    pub fn sequence(&self) -> Option<usize> {
        match *self {
            Error::Impossible { sequence, .. }
            | Error::Empty { sequence }
            | Error::TooFewFrames { sequence, .. }
            | Error::LostState { sequence, .. }
            | Error::BadSource { sequence, .. } => Some(sequence),
            _ => None,
        }
    }

    /// The position that the error is about, counted from 1.
    pub fn position(&self) -> Option<usize> {
        match *self {
            Error::Impossible { position, .. }
            | Error::LostState { position, .. }
            | Error::BadSource { position, .. }
            | Error::BeamExhausted { position } => Some(position),
            _ => None,
        }
    }

    /// Returns the error with `index` as its sequence of the batch.
    pub fn in_sequence(mut self, index: usize) -> Self {
        if let Error::Impossible { sequence, .. }
        | Error::Empty { sequence }
        | Error::TooFewFrames { sequence, .. }
        | Error::LostState { sequence, .. }
        | Error::BadSource { sequence, .. } = &mut self
        {
            *sequence = index;
        }
        self
    }

    /// Returns the error with its position moved on by `steps`.
    pub fn after_steps(mut self, steps: usize) -> Self {
        if let Error::Impossible { position, .. }
        | Error::LostState { position, .. }
        | Error::BadSource { position, .. }
        | Error::BeamExhausted { position } = &mut self
        {
            *position += steps;
        }
        self
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
