//! From lines to rows of cells.
//!
//! The parser of the `csv` crate splits every row. It is given one whole row at a time, because by itself it drops empty
//! lines, and lets a stray quote swallow the rest of the file.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use memchr::memchr_iter;

use super::numbers::is_number;
use super::quotes::{Quotes, may_be_nonstandard, standard_quoting};
use crate::error::{Error, Place, Result};
use crate::input::{Input, MAX_LINE};

/// The most cells in a row.
pub const MAX_COLUMNS: usize = 100_000;

/// Room for the most columns, with long names.
pub(super) const LONGEST_HEADER: usize = 8 << 20;

/// The most lines that the quoted cells of one row may span.
const MAX_ROW_LINES: usize = 10_000;

/// The cells of a row, without their quotes and the spaces around them.
#[derive(Clone, Default)]
pub(super) struct TableRow {
    /// The cells one after another, and then stale bytes.
    unquoted: Vec<u8>,
    /// Where the first cell starts in `unquoted`, where each cell ends, and then stale numbers.
    bounds: Vec<usize>,
    cells: usize,
    /// The row as written.
    pub text: Vec<u8>,
    /// The number of its first line.
    pub line: u64,
}

impl TableRow {
    #[inline]
    pub fn len(&self) -> usize {
        self.cells
    }

    /// The number of cells up to the last that is not empty.
    #[inline]
    pub fn filled(&self) -> usize {
        (0..self.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell, which is empty past the end of the row.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        if column < self.cells { trimmed(&self.unquoted[self.bounds[column]..self.bounds[column + 1]]) } else { &[] }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.cells().all(<[u8]>::is_empty)
    }

    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|column| self.cell(column))
    }

    pub fn opens_with_quote(&self) -> bool {
        self.text.starts_with(b"\"")
    }

    /// Whether the row has this many cells, not counting empty ones past them.
    #[inline]
    pub fn fits(&self, width: usize) -> bool {
        self.len() == width || self.len() > width && self.filled() <= width
    }

    /// Has `parser` split the text, and returns `false` if that ends inside quotes.
    #[inline]
    fn split_with(&mut self, parser: &mut csv_core::Reader) -> bool {
        if self.unquoted.len() <= self.text.len() {
            self.unquoted.resize(self.text.len() + 1, 0);
        }
        if self.text.is_empty() {
            self.bounds.splice(.., [0, 0]);
            self.cells = 1;
            return true;
        }
        self.text.push(b'\n');
        self.cells = 0;
        let (mut read, mut written) = (0, 0);
        let result = loop {
            let ends = self.bounds.get_mut(1 + self.cells..).unwrap_or_default();
            let (result, more_read, more_written, more_cells) =
                parser.read_record(&self.text[read..], &mut self.unquoted[written..], ends);
            read += more_read;
            written += more_written;
            self.cells += more_cells;
            if result != ReadRecordResult::OutputEndsFull {
                break result;
            }
            self.bounds.resize(2 * self.bounds.len() + 16, 0);
        };
        self.text.pop();
        if result != ReadRecordResult::Record {
            parser.reset();
        }
        result == ReadRecordResult::Record
    }

    /// Drops the cells without a single character, as between spaces that align columns.
    pub fn drop_empty_cells(&mut self) {
        self.bounds.truncate(self.cells + 1);
        self.bounds.dedup();
        self.cells = self.bounds.len() - 1;
    }
}

/// Reads the rows of a table with one delimiter.
pub(super) struct Splitter {
    delimiter: u8,
    /// The parser for rows in which a quote is a character like any other, and the usual one. Each is built when it is
    /// first needed, as that takes as long as a thousand rows do.
    parsers: [Option<Box<csv_core::Reader>>; 2],
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, parsers: [None, None] }
    }

    #[inline]
    fn parser(&mut self, has_quoting: bool) -> &mut csv_core::Reader {
        self.parsers[usize::from(has_quoting)].get_or_insert_with(|| {
            let mut builder = ReaderBuilder::new();
            builder.delimiter(self.delimiter).terminator(Terminator::Any(b'\n')).quoting(has_quoting);
            Box::new(builder.build())
        })
    }

    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    /// Reads the next row, and returns `false` at the end. `width` is the table's number of columns, if known.
    #[inline]
    pub fn read(&mut self, input: &mut Input, width: Option<usize>, row: &mut TableRow) -> Result<bool> {
        let Some(line) = input.line()? else { return Ok(false) };
        let has_quotes = line.iter().fold(false, |found, &byte| found | (byte == b'"'));
        row.text.clear();
        row.text.extend_from_slice(line);
        row.line = input.line_number();
        // A longer line than this is checked before it is split, as each cell takes memory.
        if row.text.len() > LONGEST_HEADER && self.count_cells(&row.text) > MAX_COLUMNS {
            return Err(too_many_columns(input, row.line));
        }
        if has_quotes {
            self.read_quoted(input, width, row)?;
        } else {
            self.split_plainly(row);
        }
        if self.delimiter == b' ' {
            join_runs_of_spaces(row, width);
        }
        Ok(true)
    }

    /// The next row, without consuming it. `None` at the end, or if this delimiter cannot make a row of it.
    pub fn peek(&mut self, input: &mut Input, width: Option<usize>) -> Result<Option<TableRow>> {
        let mut row = TableRow::default();
        match input.look_ahead(|input| self.read(input, width, &mut row)) {
            Ok(is_read) => Ok(is_read.then_some(row)),
            Err(Error::Content { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The cells of a line that stands alone, such as a comment.
    pub fn split_line(&mut self, text: &[u8], line: u64) -> TableRow {
        let mut row = TableRow { text: text.to_vec(), line, ..TableRow::default() };
        self.split(&mut row);
        if self.delimiter == b' ' {
            join_runs_of_spaces(&mut row, None);
        }
        row
    }

    /// The cells of a row that was read with another delimiter, if the table has `width` columns.
    pub fn split_whole(&mut self, other: &TableRow, width: usize) -> TableRow {
        let mut row = other.clone();
        if Quotes::of_either_style(&row.text, self.delimiter) == Quotes::Paired {
            row.text = standard_quoting(&row.text, self.delimiter);
        }
        self.split(&mut row);
        if self.delimiter == b' ' {
            join_runs_of_spaces(&mut row, Some(width));
        }
        row
    }

    /// Splits the row's text at every delimiter.
    #[inline]
    pub fn split_plainly(&mut self, row: &mut TableRow) {
        row.split_with(self.parser(false));
    }

    /// Splits the row's text, and returns `false` if it ends inside quotes.
    #[inline]
    fn split(&mut self, row: &mut TableRow) -> bool {
        row.split_with(self.parser(true))
    }

    fn read_quoted(&mut self, input: &mut Input, width: Option<usize>, row: &mut TableRow) -> Result<()> {
        // Most rows are standard and end in their own line, so that the parser needs no help.
        let is_standard = self.delimiter != b'\t' && !may_be_nonstandard(&row.text, self.delimiter);
        if is_standard && memchr_iter(b'"', &row.text).count().is_multiple_of(2) && self.split(row) {
            return Ok(());
        }
        let quotes = Quotes::of_either_style(&row.text, self.delimiter);
        if self.delimiter == b'\t' && self.quotes_are_text(input, width, &row.text, quotes)? {
            self.split_plainly(row);
            return Ok(());
        }
        let is_closed = quotes != Quotes::Open || self.read_to_closing_quote(input, &mut row.text)?;
        if is_closed && quotes != Quotes::Stray && may_be_nonstandard(&row.text, self.delimiter) {
            row.text = standard_quoting(&row.text, self.delimiter);
        }
        if !is_closed || self.swallows_rows(&row.text) || !self.split(row) {
            let problem = "a quote opens here and is not closed in this row; close it, or remove it";
            return Err(input.error(Place::Line(row.line), problem));
        }
        Ok(())
    }

    /// Text with tabs often has no quoting at all: in a corpus, `"` is a word like any other.
    fn quotes_are_text(&self, input: &mut Input, width: Option<usize>, line: &[u8], quotes: Quotes) -> Result<bool> {
        let is_whole_row = |line: &[u8]| Some(self.count_cells(line)) == width;
        match quotes {
            Quotes::Stray => Ok(true),
            Quotes::Paired if !is_whole_row(line) => Ok(false),
            Quotes::Paired => {
                let line = standard_quoting(line, self.delimiter);
                let mut quoted_cells = line.split(|&byte| byte == b'"').skip(1).step_by(2);
                Ok(quoted_cells.any(|cell| cell.contains(&b'\t')))
            }
            // Whether lines are whole rows says nothing here, so the quote is text only if it has no partner.
            Quotes::Open if width.is_none_or(|width| width == 1) => {
                let has_partner = |input: &mut Input| self.read_to_closing_quote(input, &mut line.to_vec());
                Ok(line == b"\"" || !input.look_ahead(has_partner)?)
            }
            Quotes::Open if is_whole_row(line) => input.look_ahead(|input| {
                for _ in 0..MAX_ROW_LINES {
                    match input.line()? {
                        Some([]) => {}
                        next => return Ok(next.is_none_or(|next| is_whole_row(next) || next.starts_with(b"# "))),
                    }
                }
                Ok(true)
            }),
            Quotes::Open => Ok(false),
        }
    }

    /// Adds lines to `text` until its quotes pair up, and returns `false` if they never do.
    fn read_to_closing_quote(&self, input: &mut Input, text: &mut Vec<u8>) -> Result<bool> {
        for _ in 1..MAX_ROW_LINES {
            let Some(line) = input.line()?.filter(|_| text.len() < MAX_LINE) else { break };
            text.push(b'\n');
            text.extend_from_slice(line);
            if line.contains(&b'"') {
                match Quotes::of_either_style(text, self.delimiter) {
                    Quotes::Open => {}
                    quotes => return Ok(quotes == Quotes::Paired),
                }
            }
        }
        Ok(false)
    }

    /// Whether two stray quotes enclose other rows: three or more lines, of one width, that share a column of numbers.
    fn swallows_rows(&self, text: &[u8]) -> bool {
        if memchr_iter(b'\n', text).count() < 2 {
            return false;
        }
        let lines = text.split(|&byte| byte == b'\n');
        let rows: Vec<Vec<&[u8]>> = lines.map(|line| line.split(|&byte| byte == self.delimiter).collect()).collect();
        let width = rows[0].len();
        rows.iter().all(|row| row.len() == width) && (0..width).any(|at| rows.iter().all(|row| is_number(row[at])))
    }

    fn count_cells(&self, line: &[u8]) -> usize {
        memchr_iter(self.delimiter, line).count() + 1
    }
}

pub(super) fn too_many_columns(input: &Input, line: u64) -> Error {
    let problem = format!("the table passes the limit of {MAX_COLUMNS} columns; put each step in a row of its own");
    input.error(Place::Line(line), problem)
}

/// Several spaces in a row align columns, unless they leave the empty cells that the row needs.
fn join_runs_of_spaces(row: &mut TableRow, width: Option<usize>) {
    let may_have_name = row.opens_with_quote() || row.cells().take(row.filled()).all(|cell| !cell.is_empty());
    if width.is_some_and(|width| row.len() == width || row.len() == width + 1 && may_have_name && row.filled() > 0) {
        return;
    }
    row.drop_empty_cells();
}

/// Leaves out spaces at both ends, no-break ones too.
#[inline(always)]
pub(super) fn trimmed(cell: &[u8]) -> &[u8] {
    let is_bare = cell.first().is_some_and(u8::is_ascii_graphic) && cell.last().is_some_and(u8::is_ascii_graphic);
    if is_bare { cell } else { without_spaces(cell) }
}

fn without_spaces(mut cell: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [0xc2, 0xa0, rest @ ..] = cell {
        cell = rest;
    }
    while let [rest @ .., b' ' | b'\t'] | [rest @ .., 0xc2, 0xa0] = cell {
        cell = rest;
    }
    cell
}
