//! The library's errors as Python's exceptions.

use std::io;

use markova::ErrorKind;
use markova::model::Setting;
use pyo3::prelude::*;

pyo3::import_exception!(markova._errors, Error);
pyo3::import_exception!(markova._errors, ImpossibleError);
pyo3::import_exception!(markova._errors, ObservationError);
pyo3::import_exception!(markova._errors, ParameterError);

pub type Result<T> = std::result::Result<T, Failure>;

/// An error of the library, with the sequence that it is about.
pub struct Failure {
    error: Box<markova::Error>,
    sequence: Option<usize>,
}

impl Failure {
    /// Blames a sequence of a batch, for an error from a call that was given only that sequence.
    pub fn in_sequence(self, sequence: usize) -> Self {
        Self { sequence: Some(sequence), ..self }
    }

    /// Turns an error about a piece into one about its record.
    pub fn in_record(self, pieces: &markova::Pieces<'_>) -> Self {
        let Some((record, start)) = self.sequence.map(|piece| pieces.origin(piece)) else { return self };
        Self::from(self.error.relocated(record, start)).in_sequence(record)
    }
}

pub fn invalid(problem: impl Into<String>) -> Failure {
    markova::model::Error::Invalid(problem.into()).into()
}

impl From<markova::Error> for Failure {
    fn from(error: markova::Error) -> Self {
        let sequence = error.sequence();
        // Python words the sequence itself, as it may have a name.
        let error = match error {
            markova::Error::Model(markova::model::Error::InSequence { error, .. }) => (*error).into(),
            error => error,
        };
        Self { error: Box::new(error), sequence }
    }
}

impl From<markova::model::Error> for Failure {
    fn from(error: markova::model::Error) -> Self {
        markova::Error::from(error).into()
    }
}

impl From<markova::engine::Error> for Failure {
    fn from(error: markova::engine::Error) -> Self {
        markova::Error::from(error).into()
    }
}

impl From<markova::io::Error> for Failure {
    fn from(error: markova::io::Error) -> Self {
        markova::Error::from(error).into()
    }
}

/// Spells an option of the library as a keyword argument.
fn as_keyword(setting: &Setting) -> String {
    let keyword = match setting.name {
        "states" => "n_states",
        "emit" => "emissions",
        "from" => "init",
        "labels" => "y",
        "seed" => "random_state",
        name => name,
    };
    match &setting.values[..] {
        [] => format!("{keyword}="),
        [only] => format!("{keyword}={only:?}"),
        several => format!("{keyword}={several:?}"),
    }
}

impl From<Failure> for PyErr {
    fn from(Failure { error, sequence }: Failure) -> Self {
        if let markova::Error::File(markova::io::Error::Read { cause, .. }) = &*error {
            return io::Error::new(cause.kind(), error.to_string()).into();
        }
        let arguments = (error.spelled(&as_keyword), sequence, error.position());
        match error.kind() {
            ErrorKind::Parameter => ParameterError::new_err(arguments),
            ErrorKind::Observation => ObservationError::new_err(arguments),
            ErrorKind::Impossible => ImpossibleError::new_err(arguments),
            _ => Error::new_err(arguments),
        }
    }
}
