//! What can go wrong with a model or its data, and what is worth a remark.

use std::fmt;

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

impl Error {
    pub(crate) fn within(self, sequence: usize) -> Self {
        Self::InSequence { sequence, error: Box::new(self) }
    }

    pub(crate) fn parameter(place: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::Parameter { place: place.into(), cause: cause.into() }
    }
}

/// Something that was put right or is worth knowing, in a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note(pub(crate) String);

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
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
