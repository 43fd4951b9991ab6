//! The rows of a table, one at a time, and the sequences that they form.

use std::collections::HashMap;

use super::cells::Cells;
use super::header::{self, Layout, Request};
use super::numbers::Numbers;
use super::{Blank, TableOptions};
use crate::error::{Error, Place, Result, quoted};
use crate::input::{Input, MAX_LINE};

/// What [`Rows::next`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// A row that opens a sequence.
    First,
    /// A further row of the same sequence.
    Row,
    /// Nothing has arrived yet.
    Pending,
    End,
}

/// A cursor over a table's rows. Columns are numbered as in the request.
pub(crate) struct Rows {
    input: Input,
    layout: Layout,
    blank: Option<Blank>,
    numeric: Vec<bool>,
    numbers: Numbers,
    cells: Cells,
    line: u64,
    /// 1 if rows open with a name for which the header has no cell, as R writes them.
    shift: usize,
    rows: u64,
    /// The first of the empty rows just passed, and their number.
    blanks: (u64, u64),
    /// Whether `cells` is yet to be given out, after the missing rows in `blanks`.
    is_held: bool,
    noted_blanks: bool,
    /// Each numeric column's sum so far, by which a row of totals is known.
    sums: Vec<f64>,
    sequences: Sequences,
}

/// The names of the sequences met so far.
#[derive(Default)]
struct Sequences {
    group: String,
    part: usize,
    name: String,
    last_line: u64,
    /// The last line of each value of `--by` that has ended.
    ended: HashMap<Box<str>, u64>,
}

impl Rows {
    pub fn open(mut input: Input, options: &TableOptions, request: &Request) -> Result<Self> {
        let layout = header::find(&mut input, options, request)?;
        Ok(Self {
            blank: options.blank,
            numeric: request.columns.iter().map(|wanted| wanted.numeric).collect(),
            numbers: Numbers::new(options.decimal, layout.delimiter),
            cells: Cells::new(layout.delimiter),
            line: 0,
            shift: 0,
            rows: 0,
            blanks: (0, 0),
            is_held: false,
            noted_blanks: false,
            sums: vec![0.0; layout.wanted.len()],
            sequences: Sequences { group: input.stem(), ..Sequences::default() },
            input,
            layout,
        })
    }

    /// Moves to the next row. Unless it may `wait`, it reads only what has already arrived.
    pub fn next(&mut self, wait: bool) -> Result<Next> {
        while !self.is_held {
            if !wait && self.layout.data.is_empty() && !self.input.has_line() {
                return Ok(Next::Pending);
            }
            if !self.read_cells()? {
                return Ok(Next::End);
            }
            self.is_held = !self.is_empty_row();
            if self.is_held {
                self.check_row()?;
            } else {
                self.blanks = (if self.blanks.1 == 0 { self.line } else { self.blanks.0 }, self.blanks.1 + 1);
            }
        }
        let is_first = self.rows == 0;
        self.rows += 1;
        if self.blank == Some(Blank::Missing) && self.blanks.1 > 0 && !(is_first && self.layout.by.is_some()) {
            self.blanks.1 -= 1;
            if is_first {
                self.sequences.name.clone_from(&self.sequences.group);
            }
            return Ok(if is_first { Next::First } else { Next::Row });
        }
        self.is_held = false;
        let after_blank = std::mem::take(&mut self.blanks.1) > 0;
        let starts = self.name_sequence(is_first, after_blank)?;
        Ok(if starts { Next::First } else { Next::Row })
    }

    /// The name of this row's sequence.
    pub fn sequence(&self) -> &str {
        &self.sequences.name
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The name of a requested column, as the header has it.
    pub fn column_name(&self, column: usize) -> &str {
        &self.layout.names[self.layout.wanted[column]]
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.layout.notes)
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        self.text_at(self.layout.wanted[column])
    }

    /// A number, or NaN for a missing value.
    #[inline]
    pub fn number(&mut self, column: usize) -> Result<f64> {
        if self.is_held {
            return Ok(f64::NAN);
        }
        let cell = self.cells.get(self.layout.wanted[column] + self.shift);
        let value = self.numbers.parse(cell).map_err(|problem| self.error(column, problem))?;
        if !value.is_nan() {
            self.sums[column] += value;
        }
        Ok(value)
    }

    /// The cells of `--keep`.
    pub fn kept(&self) -> impl Iterator<Item = Result<&str>> {
        self.layout.keep.iter().map(|&at| self.text_at(at))
    }

    /// An error in a cell of this row.
    #[cold]
    pub fn error(&self, column: usize, problem: impl Into<String>) -> Error {
        self.error_at(self.layout.wanted[column], problem)
    }

    fn error_at(&self, at: usize, problem: impl Into<String>) -> Error {
        self.input.error(Place::Cell(self.line, self.layout.names[at].clone()), problem)
    }

    #[inline]
    fn cell(&self, at: usize) -> &[u8] {
        if self.is_held { &[] } else { self.cells.get(at + self.shift) }
    }

    fn text_at(&self, at: usize) -> Result<&str> {
        let cell = self.cell(at);
        str::from_utf8(cell)
            .map_err(|_| self.error_at(at, format!("{} is not UTF-8; save the file as UTF-8", quoted(cell))))
    }

    fn width(&self) -> usize {
        self.layout.names.len() + self.shift
    }

    /// Cuts the next row into `cells`. Returns `false` at the end.
    fn read_cells(&mut self) -> Result<bool> {
        let width = Some(self.width());
        if let Some((number, line)) = self.layout.data.pop_front() {
            self.cells.cut(&line, width);
            self.line = number;
        } else {
            let Some(line) = self.input.line()? else { return Ok(false) };
            self.cells.cut(line, width);
            self.line = self.input.line_number();
        }
        while self.cells.is_open() {
            let (delimiter, width) = (self.cells.delimiter(), self.width());
            // A stray quote would swallow every row up to the next one.
            let is_row = |line: &[u8]| line.split(|&byte| byte == delimiter).count() == width && !line.contains(&b'"');
            match self.input.line()? {
                Some(line) if !is_row(line) && self.cells.raw().len() < MAX_LINE => self.cells.resume(line),
                _ => return Err(self.row_error("a quote opens here and is not closed; close it, or remove it")),
            }
        }
        Ok(true)
    }

    /// In one column, `""` is how pandas writes a missing value.
    fn is_empty_row(&self) -> bool {
        self.cells.filled() == 0 && !(self.width() == 1 && self.cells.raw().contains(&b'"'))
    }

    fn check_row(&mut self) -> Result<()> {
        if self.rows == 0 {
            self.detect_row_names();
            self.learn_decimal_mark();
        } else if self.blanks.1 > 0 && self.blank.is_none() {
            self.check_blank()?;
        }
        let (cells, width) = (&self.cells, self.width());
        if cells.len() < width || cells.len() > width && cells.filled() > width {
            let (count, remedy) = match cells.len() < width {
                true => (cells.len(), "fill the row up with empty cells, or remove it"),
                false => (cells.filled(), "put quotes around a cell that holds the delimiter, or --skip a title"),
            };
            let row = quoted(cells.raw());
            return Err(self.row_error(format!("the row {row} has {count} cell(s), not {width}; {remedy}")));
        }
        if self.is_total() {
            return Err(self.row_error("this row holds the totals of the rows above; remove it"));
        }
        Ok(())
    }

    fn check_blank(&mut self) -> Result<()> {
        let line = self.blanks.0;
        if self.layout.names.len() == 1 {
            let problem = "an empty row in a table of one column is ambiguous; \
                           say what it means with --blank missing, --blank split or --blank skip";
            return Err(self.input.error(Place::Line(line), problem));
        }
        if !std::mem::replace(&mut self.noted_blanks, true) {
            let note = format!("empty rows were skipped, the first at line {line}; --blank gives them a meaning");
            self.layout.notes.push(note);
        }
        Ok(())
    }

    /// R's `write.table` names its rows but not their column. An unquoted decimal comma must not pass for that.
    fn detect_row_names(&mut self) {
        let (raw, width) = (self.cells.raw(), self.width());
        if !self.layout.has_header {
            return;
        }
        if let (1, [b'"', b'1', b'"', delimiter @ (b',' | b';' | b' '), ..]) = (width, raw) {
            self.cells = Cells::of(raw, *delimiter);
        }
        let is_name = self.cells.raw().starts_with(b"\"")
            || matches!(self.cells.delimiter(), b'\t' | b' ') && (width > 1 || self.cells.get(0) == b"1");
        self.shift = usize::from(is_name && self.cells.filled() == width + 1);
    }

    /// `1,234` can be read once any number that has arrived shows what its comma means.
    fn learn_decimal_mark(&mut self) {
        let numeric = self.layout.wanted.iter().zip(&self.numeric).filter(|(_, numeric)| **numeric);
        let columns: Vec<usize> = numeric.map(|(at, _)| at + self.shift).collect();
        let mut cells = Cells::new(self.cells.delimiter());
        let whole_lines =
            self.input.buffered().split_inclusive(|&byte| byte == b'\n').filter_map(|l| l.strip_suffix(b"\n"));
        for line in std::iter::once(self.cells.raw()).chain(whole_lines).take(1000) {
            cells.cut_alone(line);
            for &at in &columns {
                self.numbers.learn(cells.get(at));
            }
        }
    }

    #[inline]
    fn is_total(&self) -> bool {
        let label = self.cells.get(0);
        let is_label = |known: &str| label.strip_suffix(b":").unwrap_or(label).eq_ignore_ascii_case(known.as_bytes());
        if !["total", "totals", "sum", "grand total"].into_iter().any(is_label) || self.rows < 2 {
            return false;
        }
        let is_sum = |column: usize| {
            let value = self.numbers.clone().parse(self.cells.get(self.layout.wanted[column] + self.shift));
            value.is_ok_and(|value| value != 0.0 && (value - self.sums[column]).abs() <= 1e-6 * value.abs())
        };
        let mut numeric = (0..self.numeric.len()).filter(|&column| self.numeric[column]).peekable();
        numeric.peek().is_some() && numeric.all(is_sum)
    }

    /// Says whether this row opens a sequence, and names it if so.
    fn name_sequence(&mut self, is_first: bool, after_blank: bool) -> Result<bool> {
        let mut starts = is_first;
        if let Some(at) = self.layout.by
            && (is_first || self.cell(at) != self.sequences.group.as_bytes())
        {
            let group = self.text_at(at)?.to_owned();
            if group.is_empty() {
                return Err(self.error_at(at, "the cell is empty; with --by, each row needs its sequence's name"));
            }
            if let Some(line) = self.sequences.ended.get(group.as_str()) {
                let problem = "sort the table so that the rows of a sequence stand together";
                return Err(
                    self.error_at(at, format!("{} ended at line {line} and comes back; {problem}", quoted(group)))
                );
            }
            let previous = std::mem::replace(&mut self.sequences.group, group);
            if !is_first {
                self.sequences.ended.insert(previous.into(), self.sequences.last_line);
            }
            (self.sequences.part, starts) = (0, true);
        }
        let sequences = &mut self.sequences;
        sequences.last_line = self.line;
        if self.blank == Some(Blank::Split) && (starts || after_blank) {
            sequences.part += 1;
            sequences.name = format!("{}:{}", sequences.group, sequences.part);
            return Ok(true);
        }
        if starts {
            sequences.name.clone_from(&sequences.group);
        }
        Ok(starts)
    }

    fn row_error(&self, problem: impl Into<String>) -> Error {
        self.input.error(Place::Line(self.line), problem)
    }
}
