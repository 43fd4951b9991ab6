//! Reading ordinary rows where they lie in the input's buffer.
//!
//! A row is *ordinary* if it is one line with a cell for each column, and quotes enclose only whole cells that have
//! none inside. A block of such rows is first split, and then read column by column, so that each loop does one kind of
//! thing. Any other row is left to [`Splitter`](super::split::Splitter), so nothing here reports a fault.

use hmm_model::{Alphabet, Missing};
use memchr::memchr;

use super::layout::Layout;
use super::marks::Marks;
use super::split::trimmed;
use super::{Decimal, short_numbers};

/// The cells of a block should stay in the fastest cache.
const MOST_CELLS: usize = 2048;
/// The rows of the first block. More would be split in vain where rows are often declined.
const FEWEST_ROWS: usize = 16;

/// Splits ordinary rows.
pub(super) struct Scanner {
    /// Where each cell of the latest block begins, row by row, and then where the next row does.
    starts: Vec<usize>,
    width: usize,
    delimiter: u8,
    /// The times in a row that it was tried in vain, and the rows that are to pass before it is tried again.
    failures: u32,
    pause: usize,
}

/// A block of ordinary rows, whose columns are asked for by the fields of the request.
pub(crate) struct OrdinaryRows<'a> {
    text: &'a [u8],
    starts: &'a [usize],
    width: usize,
    rows: usize,
    layout: &'a Layout<'a>,
}

/// The cells of an ordinary row.
#[derive(Clone, Copy)]
pub(super) struct OrdinaryRow<'a> {
    text: &'a [u8],
    /// From the row's first cell on.
    starts: &'a [usize],
}

impl Scanner {
    /// A scanner for the rows of a table, if it can have ordinary ones.
    pub fn new(layout: &Layout) -> Option<Self> {
        let (delimiter, width) = (layout.header.delimiter, layout.width());
        let is_plain = !layout.is_bedgraph() && !layout.header_may_be_a_word() && layout.request.options.na.is_empty();
        let starts = || vec![0; MOST_CELLS + width + 1];
        // Another delimiter could be part of a number, or align the columns.
        (is_plain && b",;|\t".contains(&delimiter)).then(|| Self {
            starts: starts(),
            width,
            delimiter,
            failures: 0,
            pause: 0,
        })
    }

    /// Says whether it is worth a try. Where no row is ordinary, the tries become rare.
    #[inline]
    pub fn is_due(&mut self) -> bool {
        self.pause = self.pause.saturating_sub(1);
        self.pause == 0
    }

    /// Takes note of how many rows a try has read.
    pub fn note(&mut self, rows: usize) {
        self.failures = if rows > 0 { 0 } else { (self.failures + 1).min(8) };
        self.pause = 1 << self.failures >> 2;
    }

    /// The rows to split at once, after so many `rows` have been taken without a break.
    pub fn block_after(&self, rows: usize) -> usize {
        rows.max(FEWEST_ROWS).min(MOST_CELLS.div_ceil(self.width))
    }

    /// The rows with which `text` begins, for as long as they are whole and ordinary and `admits` them. There are at most
    /// `most`, which [`Scanner::block_after`] limits.
    #[inline(always)]
    pub fn scan<'a>(
        &'a mut self,
        text: &'a [u8],
        layout: &'a Layout<'a>,
        most: usize,
        admits: impl Fn(OrdinaryRow<'_>) -> bool,
    ) -> OrdinaryRows<'a> {
        let rows = match self.width {
            // With the width known, a row needs no loop.
            1 => self.split_rows(1, text, layout, most, admits),
            2 => self.split_rows(2, text, layout, most, admits),
            width => self.split_rows(width, text, layout, most, admits),
        };
        OrdinaryRows { text, starts: &self.starts, width: self.width, rows, layout }
    }

    /// Fills the starts for [`Scanner::scan`], and returns the number of rows.
    #[inline(always)]
    fn split_rows(
        &mut self,
        width: usize,
        text: &[u8],
        layout: &Layout,
        most: usize,
        admits: impl Fn(OrdinaryRow<'_>) -> bool,
    ) -> usize {
        let (header, delimiter) = (&layout.header.row.text[..], self.delimiter);
        let all_starts = &mut self.starts[..=most * width];
        let mut marks = Marks::new(text, delimiter);
        for row in 0..most {
            let starts = &mut all_starts[row * width..][..=width];
            if split_row(text, delimiter, &mut marks, starts).is_none() {
                return row;
            }
            let cells = OrdinaryRow { text, starts };
            let line = &text[starts[0]..starts[width] - 1];
            let may_be_header = line.last() == header.last() && line.ends_with(header);
            if !cells.has_content(width) || may_be_header || !admits(cells) {
                return row;
            }
        }
        most
    }
}

/// Fills the `starts` after the first, if the row that begins there is whole and ordinary.
#[inline(always)]
fn split_row(text: &[u8], delimiter: u8, marks: &mut Marks<'_>, starts: &mut [usize]) -> Option<()> {
    for cell in 1..starts.len() {
        let mut end = marks.next()?;
        // In text with tabs, a quote is often a character like any other.
        if text[end] == b'"' && end == starts[cell - 1] && delimiter != b'\t' {
            let closing = marks.find(|&mark| text[mark] != delimiter)?;
            let is_plain = text[closing] == b'"' && memchr(b'\\', &text[end..closing]).is_none();
            end = marks.next().filter(|&next| is_plain && next == closing + 1)?;
        }
        if text[end] != if cell + 1 == starts.len() { b'\n' } else { delimiter } {
            return None;
        }
        starts[cell] = end + 1;
    }
    Some(())
}

impl<'a> OrdinaryRow<'a> {
    /// The cell at a place in the row, with any quotes and spaces.
    #[inline(always)]
    fn as_written(self, place: usize) -> &'a [u8] {
        &self.text[self.starts[place]..self.starts[place + 1] - 1]
    }

    /// The cell at a place in the row.
    #[inline(always)]
    pub fn cell(self, place: usize) -> &'a [u8] {
        match self.as_written(place) {
            [b'"', inner @ .., _] => trimmed(inner),
            cell => trimmed(cell),
        }
    }

    /// Whether a cell begins as a number does.
    #[inline(always)]
    pub fn looks_numeric(self, place: usize) -> bool {
        matches!(self.text[self.starts[place]], b'-'..=b'9')
    }

    /// Whether it is neither empty nor a comment.
    #[inline(always)]
    fn has_content(self, width: usize) -> bool {
        self.looks_numeric(0)
            || self.text[self.starts[0]] != b'#' && (0..width).any(|place| !self.cell(place).is_empty())
    }

    /// The text from a cell on, and the cell's length.
    #[inline(always)]
    fn rest(self, place: usize) -> (&'a [u8], usize) {
        (&self.text[self.starts[place]..], self.starts[place + 1] - 1 - self.starts[place])
    }

    fn text(self, place: usize) -> Option<&'a str> {
        str::from_utf8(self.cell(place)).ok()
    }
}

impl<'a> OrdinaryRows<'a> {
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> OrdinaryRow<'a> {
        OrdinaryRow { text: self.text, starts: &self.starts[row * self.width..] }
    }

    /// The bytes of the lines before a row.
    pub(super) fn bytes_before(&self, row: usize) -> usize {
        self.starts[row * self.width]
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    fn place_of(&self, field: usize) -> usize {
        self.layout.columns.fields[field] + self.layout.shift
    }

    /// Gives a field's cell in a row, if it is UTF-8.
    pub fn texts(&self, field: usize) -> impl Fn(usize) -> Option<&'a str> {
        let place = self.place_of(field);
        move |row| self.row(row).text(place)
    }

    /// Gives a field's number in a row, or NaN for a missing value, if either is written as programs write it.
    #[inline(always)]
    pub fn numbers(&self, field: usize) -> impl Fn(usize) -> Option<f64> {
        let (place, has_points) = (self.place_of(field), self.layout.numbers.mark == Some(Decimal::Point));
        #[inline(always)]
        move |row| {
            let (text, length) = self.row(row).rest(place);
            if let Some(number) = short_numbers::whole(text, length) {
                return Some(number.into());
            }
            match short_numbers::decimal(text, length) {
                Some(number) if has_points => Some(number),
                _ => self.other_number(row, place),
            }
        }
    }

    #[inline(never)]
    fn other_number(&self, row: usize, place: usize) -> Option<f64> {
        let number = self.layout.numbers.plain(self.row(row).as_written(place));
        number.or_else(|| self.row(row).text(place).is_some_and(Alphabet::is_missing).then_some(f64::NAN))
    }

    /// Gives the code of a field's symbol in a row.
    #[inline(always)]
    pub fn codes(&self, field: usize, alphabet: &Alphabet) -> impl Fn(usize) -> Option<u32> {
        let place = self.place_of(field);
        #[inline(always)]
        move |row| {
            let (text, length) = self.row(row).rest(place);
            // A word such as `007` is not the number 7.
            if let Some(value) = short_numbers::whole(text, length)
                && (text[0] != b'0') | (length == 1)
                && let Some(code) = alphabet.code_of_whole_value(value)
            {
                return Some(code);
            }
            Missing::default().code(alphabet, self.row(row).text(place)?)
        }
    }
}
