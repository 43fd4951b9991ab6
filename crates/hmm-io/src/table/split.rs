//! From lines to rows of cells.
//!
//! The `csv` crate parses the rows that have quotes, in the header and below it. It is given one whole row at a time,
//! because by itself it drops empty lines, reads ahead of a live input, and lets a stray quote swallow the rest of
//! the file.

use std::io::Cursor;
use std::ops::Range;

use csv::{ByteRecord, ReaderBuilder, Terminator};
use memchr::{memchr, memchr_iter};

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
pub(super) struct Row {
    /// Where each cell lies in `unquoted`, or in `text` if the row did not need the parser.
    ranges: Vec<Range<usize>>,
    unquoted: ByteRecord,
    is_parsed: bool,
    /// The row as written.
    pub text: Vec<u8>,
    /// The number of its first line.
    pub line: u64,
}

impl Row {
    #[inline]
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// The number of cells up to the last that is not empty.
    #[inline]
    pub fn filled(&self) -> usize {
        (0..self.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell, which is empty past the end of the row.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        let bytes = if self.is_parsed { self.unquoted.as_slice() } else { &self.text };
        self.ranges.get(column).map_or(&[], |range| trimmed(&bytes[range.clone()]))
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
}

/// Reads the rows of a table with one delimiter.
pub(super) struct Splitter {
    delimiter: u8,
    csv: csv::Reader<Cursor<Vec<u8>>>,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let csv = ReaderBuilder::new()
            .delimiter(delimiter)
            .terminator(Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .from_reader(Cursor::default());
        Self { delimiter, csv }
    }

    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    /// Reads the next row, and returns `false` at the end. `width` is the table's number of columns, if known.
    #[inline]
    pub fn read(&mut self, input: &mut Input, width: Option<usize>, row: &mut Row) -> Result<bool> {
        let Some(line) = input.line()? else { return Ok(false) };
        let has_quotes = memchr(b'"', line).is_some();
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
    pub fn peek(&mut self, input: &mut Input, width: Option<usize>) -> Result<Option<Row>> {
        let mut row = Row::default();
        match input.look_ahead(|input| self.read(input, width, &mut row)) {
            Ok(is_read) => Ok(is_read.then_some(row)),
            Err(Error::Content { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The cells of a line that stands alone, such as a comment.
    pub fn split_line(&mut self, text: &[u8], line: u64) -> Row {
        let mut row = Row { text: text.to_vec(), line, ..Row::default() };
        self.split(&mut row);
        if self.delimiter == b' ' {
            join_runs_of_spaces(&mut row, None);
        }
        row
    }

    /// The cells of a row that was read with another delimiter, if the table has `width` columns.
    pub fn split_whole(&mut self, other: &Row, width: usize) -> Row {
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

    /// Cuts at every delimiter. Without quotes that is all the parser would do, and this is faster.
    #[inline]
    fn split_plainly(&self, row: &mut Row) {
        row.is_parsed = false;
        row.ranges.clear();
        let mut start = 0;
        for cell in row.text.split(|&byte| byte == self.delimiter) {
            row.ranges.push(start..start + cell.len());
            start += cell.len() + 1;
        }
    }

    /// Splits the row's text, and returns `false` if it ends inside quotes.
    #[inline]
    fn split(&mut self, row: &mut Row) -> bool {
        if row.text.is_empty() {
            self.split_plainly(row);
            return true;
        }
        let source = self.csv.get_mut();
        source.set_position(0);
        // The text is lent to the parser, with a line end, and taken back.
        row.text.push(b'\n');
        std::mem::swap(source.get_mut(), &mut row.text);
        let is_whole = self.csv.read_byte_record(&mut row.unquoted).is_ok() && !self.csv.is_done();
        std::mem::swap(self.csv.get_mut().get_mut(), &mut row.text);
        row.text.pop();
        row.is_parsed = true;
        row.ranges.clear();
        row.ranges.extend((0..row.unquoted.len()).filter_map(|column| row.unquoted.range(column)));
        if !is_whole {
            // The reader has met the end of its source, and would read no more.
            *self = Self::new(self.delimiter);
        }
        is_whole
    }

    fn read_quoted(&mut self, input: &mut Input, width: Option<usize>, row: &mut Row) -> Result<()> {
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
fn join_runs_of_spaces(row: &mut Row, width: Option<usize>) {
    let may_have_name = row.opens_with_quote() || row.cells().take(row.filled()).all(|cell| !cell.is_empty());
    if width.is_some_and(|width| row.len() == width || row.len() == width + 1 && may_have_name && row.filled() > 0) {
        return;
    }
    row.ranges.retain(|range| !range.is_empty());
}

/// Leaves out spaces at both ends, no-break ones too.
#[inline]
fn trimmed(mut cell: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] | [0xc2, 0xa0, rest @ ..] = cell {
        cell = rest;
    }
    while let [rest @ .., b' ' | b'\t'] | [rest @ .., 0xc2, 0xa0] = cell {
        cell = rest;
    }
    cell
}
