//! One row of a table, cut into cells.

use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

/// The most cells in a row.
pub const MAX_COLUMNS: usize = 100_000;

/// The cells of a row, without their quotes and the spaces around them.
pub(super) struct Cells {
    delimiter: u8,
    /// Built at the first quote, since that takes longer than cutting a line.
    parser: Option<Box<Reader>>,
    /// The row as written.
    raw: Vec<u8>,
    /// What the cells point into if the row has quotes; empty otherwise.
    unquoted: Vec<u8>,
    ranges: Vec<Range<usize>>,
    is_open: bool,
}

impl Cells {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, parser: None, raw: Vec::new(), unquoted: Vec::new(), ranges: Vec::new(), is_open: false }
    }

    /// The cells of one line, where a quote that is left open is text.
    pub fn of(line: &[u8], delimiter: u8) -> Self {
        let mut cells = Self::new(delimiter);
        cells.cut_alone(line);
        cells
    }

    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    pub fn raw(&self) -> &[u8] {
        &self.raw
    }

    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// The number of cells up to the last that is not empty.
    pub fn filled(&self) -> usize {
        self.ranges.iter().rposition(|range| !range.is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell, which is empty past the end of the row.
    #[inline]
    pub fn get(&self, column: usize) -> &[u8] {
        let text = if self.unquoted.is_empty() { &self.raw } else { &self.unquoted };
        self.ranges.get(column).map_or(&[], |range| &text[range.clone()])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|column| self.get(column))
    }

    /// Whether the line ended inside quotes, so that the row goes on.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Cuts a line that no other line continues.
    pub fn cut_alone(&mut self, line: &[u8]) {
        self.cut(line, None);
        if self.is_open {
            self.cut_plainly();
        }
    }

    /// Cuts the first line of a row. In text with tabs, which often has no quoting at all, quotes that do not
    /// pair up are text as long as the line then has `width` cells.
    #[inline]
    pub fn cut(&mut self, line: &[u8], width: Option<usize>) {
        self.raw.clear();
        self.raw.extend_from_slice(line);
        if !self.cut_plainly() {
            return;
        }
        let may_be_bare = self.delimiter == b'\t' && width.is_none_or(|width| self.len() >= width);
        if may_be_bare && !self.iter().filter(|cell| cell.starts_with(b"\"")).all(is_quoted) {
            let has_quoted_tab = width.is_some_and(|width| self.filled() > width);
            if !has_quoted_tab {
                return;
            }
        }
        self.parser.iter_mut().for_each(|parser| parser.reset());
        self.ranges.clear();
        self.unquote(line);
    }

    /// Adds the next line to a row that [`Cells::is_open`].
    pub fn resume(&mut self, line: &[u8]) {
        self.raw.push(b'\n');
        self.raw.extend_from_slice(line);
        self.unquote(line);
    }

    /// Cuts at every delimiter, and says whether there was a quote.
    #[inline]
    fn cut_plainly(&mut self) -> bool {
        self.ranges.clear();
        self.unquoted.clear();
        self.is_open = false;
        let (mut start, mut has_quote) = (0, false);
        for (at, &byte) in self.raw.iter().enumerate() {
            has_quote |= byte == b'"';
            if byte == self.delimiter && self.ranges.len() < MAX_COLUMNS {
                if at > start || byte != b' ' {
                    self.ranges.push(trimmed(&self.raw, start..at));
                }
                start = at + 1;
            }
        }
        self.ranges.push(trimmed(&self.raw, start..self.raw.len()));
        has_quote
    }

    fn unquote(&mut self, mut line: &[u8]) {
        let parser =
            self.parser.get_or_insert_with(|| Box::new(ReaderBuilder::new().delimiter(self.delimiter).build()));
        let mut written = self.unquoted.len();
        let mut start = if self.is_open { self.ranges.pop().map_or(0, |open| open.start) } else { 0 };
        self.unquoted.resize(written + line.len() + 1, 0);
        let mut inside_cell = self.is_open;
        while self.ranges.len() <= MAX_COLUMNS {
            while !inside_cell && let [b' ', rest @ ..] = line {
                line = rest;
            }
            let at_end = line.is_empty();
            let input = if at_end { b"\n" } else { line };
            let (result, read, count) = parser.read_field(input, &mut self.unquoted[written..]);
            line = &line[read.min(line.len())..];
            written += count;
            inside_cell = !matches!(result, ReadFieldResult::Field { .. });
            if !inside_cell {
                self.ranges.push(trimmed(&self.unquoted, start..written));
                start = written;
            } else if at_end {
                self.ranges.push(start..written);
            }
            if at_end {
                break;
            }
        }
        self.is_open = inside_cell;
        self.unquoted.truncate(written);
    }
}

/// Whether a cell is wholly in quotes, with those inside it doubled.
fn is_quoted(cell: &[u8]) -> bool {
    let [b'"', inside @ .., b'"'] = cell else { return false };
    inside.chunk_by(|a, b| a == b).all(|run| run[0] != b'"' || run.len() % 2 == 0)
}

/// Leaves out spaces at both ends, no-break ones too.
#[inline]
fn trimmed(text: &[u8], mut range: Range<usize>) -> Range<usize> {
    loop {
        match text[range.clone()] {
            [b' ' | b'\t', ..] => range.start += 1,
            [.., b' ' | b'\t'] => range.end -= 1,
            [0xc2, 0xa0, ..] => range.start += 2,
            [.., 0xc2, 0xa0] => range.end -= 2,
            _ => return range,
        }
    }
}
