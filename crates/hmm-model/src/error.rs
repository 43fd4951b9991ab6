//! What can go wrong with a model or its data, and the warnings that come with a result.

use std::fmt;

use crate::remedy::{Remedy, Spelling};

/// The result of building, binding or training a model.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a model or its data were refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter has the wrong shape or a value that it may not have.
    #[error("{place}: {cause}")]
    Parameter {
        /// The key as in the model file, with the state if one is at fault.
        place: String,
        /// What is wrong, and what would be right.
        cause: String,
    },
    /// The model cannot read an observation.
    #[error("position {position}{}: {cause}", column.as_ref().map(|name| format!(", column {name}")).unwrap_or_default())]
    Observation {
        /// Counts from 1.
        position: usize,
        /// The column's name, or its number from 1, unless it is the only one and has no name.
        column: Option<String>,
        /// What is wrong, and what would be right.
        cause: String,
    },
    /// The data as a whole, or the options, do not suit the task.
    #[error("{0}")]
    Invalid(String),
    /// The data or the options do not suit the task, and some option would put that right.
    #[error("{cause}; {remedy}")]
    Remediable {
        /// What is wrong.
        cause: String,
        /// What to do. [`Error::spelled`] words it for a front end.
        remedy: Box<Remedy>,
    },
    /// An error in one of several sequences.
    #[error("sequence {}: {error}", sequence + 1)]
    InSequence {
        /// An index into the sequences.
        sequence: usize,
        /// What went wrong there.
        error: Box<Error>,
    },
    /// Inference gave no answer.
    #[error(transparent)]
    Inference(#[from] hmm_core::Error),
}

/// What sort of thing went wrong, for programs that handle errors; see [`Error::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter of the model is not valid.
    Parameter,
    /// The model cannot read an observation.
    Observation,
    /// Every path through a sequence has probability zero.
    Impossible,
    /// The data as a whole, or the options, do not suit the task.
    Invalid,
    /// An approximate method or an unguarded backend lost every path.
    Numerical,
    /// A progress callback asked to stop.
    Cancelled,
}

impl Error {
    /// An error whose remedy names options.
    pub fn remediable(cause: impl Into<String>, remedy: Remedy) -> Self {
        Self::Remediable { cause: cause.into(), remedy: Box::new(remedy) }
    }

    /// The message, with the options that it names in a front end's spelling. `Display` has Rust's.
    pub fn spelled(&self, spelling: Spelling<'_>) -> String {
        match self {
            Self::Remediable { cause, remedy } => format!("{cause}; {}", remedy.spelled(spelling)),
            Self::InSequence { sequence, error } => format!("sequence {}: {}", sequence + 1, error.spelled(spelling)),
            _ => self.to_string(),
        }
    }

    /// What sort of thing went wrong, in whichever sequence.
    pub fn kind(&self) -> ErrorKind {
        use hmm_core::Error as Core;
        match self {
            Self::Parameter { .. } => ErrorKind::Parameter,
            Self::Observation { .. } | Self::Inference(Core::BadSource { .. }) => ErrorKind::Observation,
            Self::InSequence { error, .. } => error.kind(),
            Self::Inference(Core::Impossible { .. } | Core::TooFewFrames { .. }) => ErrorKind::Impossible,
            Self::Inference(Core::LostState { .. } | Core::BeamExhausted { .. }) => ErrorKind::Numerical,
            Self::Inference(Core::Cancelled) => ErrorKind::Cancelled,
            Self::Invalid(_) | Self::Remediable { .. } | Self::Inference(_) => ErrorKind::Invalid,
        }
    }

    /// The index of the sequence at fault, among those of the call.
    pub fn sequence(&self) -> Option<usize> {
        match self {
            Self::InSequence { sequence, .. } => Some(*sequence),
            Self::Inference(error) => error.sequence(),
            _ => None,
        }
    }

    /// The position at fault, counted from 1.
    pub fn position(&self) -> Option<usize> {
        match self {
            Self::InSequence { error, .. } => error.position(),
            Self::Observation { position, .. } => Some(*position),
            Self::Inference(error) => error.position(),
            _ => None,
        }
    }

    pub(crate) fn within(self, sequence: usize) -> Self {
        Self::InSequence { sequence, error: Box::new(self) }
    }

    pub(crate) fn parameter(place: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::Parameter { place: place.into(), cause: cause.into() }
    }
}

/// What a [`Note`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NoteKind {
    /// Rounded probabilities were rescaled to sum to 1.
    Rescaled,
    /// A column is empty or constant, or repeats another.
    Column,
    /// How the data were read, such as which level is the reference. Nothing is wrong.
    Reading,
    /// A state shrank onto a few values, so the likelihood means little.
    Collapsed,
    /// A lower bound holds the variance of a state that repeats one value.
    AtBound,
    /// A state has no data, or cannot be told from another.
    Redundant,
    /// Training stopped before it converged.
    Unfinished,
    /// A covariate decides an outcome, so its effect has no finite estimate.
    Separation,
}

/// Something that was put right or is worth knowing, in a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    kind: NoteKind,
    text: String,
}

impl Note {
    pub(crate) fn new(kind: NoteKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }

    /// What it is about.
    pub fn kind(&self) -> NoteKind {
        self.kind
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// The end of a message about an unknown name: the nearest known one, or else the first few.
pub fn suggestion<S: AsRef<str>>(unknown: &str, known: &[S]) -> String {
    const SHOWN: usize = 24;
    let unknown: String = unknown.to_lowercase().chars().take(100).collect();
    let known = known.iter().map(AsRef::as_ref);
    let scored = known.clone().map(|name| (strsim::jaro_winkler(&unknown, &name.to_lowercase()), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, name)) if likeness > 0.8 => format!("did you mean {name:?}?"),
        _ => {
            let more = if known.len() > SHOWN { ", ..." } else { "" };
            format!("use one of {}{more}", known.take(SHOWN).collect::<Vec<_>>().join(", "))
        }
    }
}

/// A number as a message shows it: with an exponent only when it would be long without.
pub(crate) fn shown(value: f64) -> String {
    if value == 0.0 || (1e-5..1e16).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}
