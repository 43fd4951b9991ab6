//! Tables as people save them.

mod cells;
mod columns;
mod header;
mod numbers;
mod rows;

pub use cells::MAX_COLUMNS;
pub(crate) use header::{Request, Wanted};
pub(crate) use numbers::is_missing;
pub(crate) use rows::{Next, Rows};

/// How to read a table. The default suits a CSV or TSV file with a header.
///
/// Messages name these options as the command line does: `by` is `--by`.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// A new sequence starts wherever this column's value changes.
    pub by: Option<String>,
    /// Columns to carry along as text.
    pub keep: Vec<String>,
    /// What an empty row means. By default it is skipped, but refused between the values of a one-column table.
    pub blank: Option<Blank>,
    /// The column for a model that names none, if the table has several.
    pub column: Option<String>,
    /// Names for the columns of a table that has no header.
    pub names: Vec<String>,
    /// Whether there is a header, for tables whose first line could be a value.
    pub header: Option<bool>,
    /// Lines to pass over before anything else.
    pub skip: usize,
    /// What separates cells. By default a comma, tab or semicolon, as the header shows.
    pub delimiter: Option<u8>,
    /// The decimal mark. By default the one that the numbers show.
    pub decimal: Option<Decimal>,
    /// Where FASTA and FASTQ records of DNA are cut. By default, [as suits the model](crate::Gap::for_model).
    pub gap: Option<crate::Gap>,
}

/// What an empty row means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blank {
    /// A step at which every value is missing. Empty rows at the end of the file are still skipped.
    Missing,
    /// The end of a sequence, as after each sentence of a corpus.
    Split,
    /// Nothing.
    Skip,
}

/// The mark before a number's fraction. The other may stand between thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}
