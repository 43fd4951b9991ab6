//! What a user can say about the layout of a table.

use std::num::NonZeroUsize;

use hmm_model::{Gap, Missing};

use crate::text::Encoding;

/// How to read a table. The default suits a CSV or TSV file with a header.
///
/// Messages name these options as the command line does: `by` is `--by`.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// A new sequence starts wherever this column's value changes, or that of any of several between commas.
    pub by: Option<String>,
    /// The name of the sequence, for a table without `by`. By default it is named after the file.
    pub sequence: Option<String>,
    /// Where each row lies on its sequence, for [`Batch::interval`](crate::Batch::interval).
    pub coordinates: Option<Coordinates>,
    /// The columns that name each row and its parent, which make the rows of a sequence the nodes of a tree.
    pub tree: Option<[String; 2]>,
    /// Columns to carry along as text.
    pub keep: Vec<String>,
    /// What an empty row means. By default that depends on the table's other columns.
    pub blank: Option<Blank>,
    /// Further spellings of a missing value.
    pub na: Vec<String>,
    /// Spellings of a missing value, such as `None`, that are symbols, levels or labels of a new model.
    pub literal: Vec<String>,
    /// The column for a model that names none, if the table has several.
    pub column: Option<String>,
    /// Names for the columns of a table that has no header.
    pub names: Vec<String>,
    /// Whether there is a header, for tables whose first line could be a value.
    pub header: Option<bool>,
    /// Whether each row opens with a name for which the header has no cell, as R writes them.
    pub row_names: Option<bool>,
    /// What to do with a row that is labelled as a total. By default it is refused.
    pub totals: Option<Totals>,
    /// Lines to pass over before anything else.
    pub skip: usize,
    /// What separates cells. By default the header shows it.
    pub delimiter: Option<u8>,
    /// The decimal mark. By default the one that the numbers show.
    pub decimal: Option<Decimal>,
    /// The encoding of a file that is not UTF-8. An [`Input`](crate::Input) that is already open keeps its own.
    pub encoding: Option<Encoding>,
    /// Where FASTA and FASTQ records of DNA are cut. By default, [as suits the model](Gap::for_model).
    pub gap: Option<Gap>,
}

impl TableOptions {
    #[inline]
    pub(crate) fn missing(&self) -> Missing<'_> {
        Missing { na: &self.na, literal: &self.literal }
    }
}

/// Where the rows of a table lie on their sequence, such as a chromosome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coordinates {
    /// Two columns hold an interval, 0-based and half-open.
    Interval {
        /// The column of starts.
        start: String,
        /// The column of ends.
        end: String,
    },
    /// This column holds a position, counted from 1.
    Position(String),
    /// The rows are consecutive bins of this size, from 0.
    Bins(NonZeroUsize),
    /// Each row is one position, whatever the columns say.
    Rows,
}

impl Coordinates {
    /// The columns that hold the coordinates.
    pub(crate) fn columns(&self) -> Vec<&str> {
        match self {
            Self::Interval { start, end } => vec![start, end],
            Self::Position(position) => vec![position],
            Self::Bins(_) | Self::Rows => Vec::new(),
        }
    }
}

/// What an empty row means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blank {
    /// A step at which every value is missing, at the end of the file too.
    Missing,
    /// The end of a sequence, as after each sentence of a corpus.
    Split,
    /// Nothing.
    Skip,
}

/// What to do with a row that has a label such as `Total`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Totals {
    /// Leave it out.
    Skip,
    /// Read it like any other row.
    Keep,
}

/// The mark before a number's fraction. The other may stand between thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}
