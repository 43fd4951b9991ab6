//! What can go wrong in reading a file.

use std::{fmt, io};

/// The result of reading.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file's bytes could not be had.
    #[error("{file}: cannot read it: {cause}")]
    Read {
        /// The file as the user named it.
        file: String,
        /// What the system or the decompressor said.
        cause: io::Error,
    },
    /// The contents are wrong, ambiguous or past a limit.
    #[error("{file}{place}: {problem}")]
    Content {
        /// The file as the user named it.
        file: String,
        /// Where in the file.
        place: Place,
        /// The cause and the remedy.
        problem: String,
    },
}

/// A place in a file. Lines and positions count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The file as a whole.
    File,
    /// A line.
    Line(u64),
    /// A line and the name of a column.
    Cell(u64, String),
    /// The name of a FASTA or FASTQ record.
    Record(String),
    /// The name of a record and a position in it.
    Letter(String, usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::File => Ok(()),
            Place::Line(line) => write!(f, ", line {line}"),
            Place::Cell(line, column) => write!(f, ", line {line}, column {}", quoted(column)),
            Place::Record(name) => write!(f, ", record {}", quoted(name)),
            Place::Letter(name, position) => write!(f, ", record {}, position {position}", quoted(name)),
        }
    }
}

impl Error {
    pub(crate) fn content(file: &str, place: Place, problem: impl Into<String>) -> Self {
        Error::Content { file: file.to_owned(), place, problem: problem.into() }
    }

    /// Forgives bad contents that were met in looking ahead, as they will be met again. A failed read may not be.
    pub(crate) fn unless_content(self) -> Result<()> {
        match self {
            Error::Content { .. } => Ok(()),
            Error::Read { .. } => Err(self),
        }
    }
}

/// A user's text for a message: in quotes, with control characters escaped, and not too long.
pub(crate) fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(text.as_ref());
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// The first few of some names, for a message.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(12).map(quoted).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
