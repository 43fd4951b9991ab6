//! The rows of a table, one at a time.

use std::ops::Range;

use hmm_model::{Alphabet, Domain};

use super::empty_rows::EmptyRows;
use super::header::may_be_a_row;
use super::layout::{Layout, SAMPLE_LINES};
use super::request::{Request, composed};
use super::sequences::Sequences;
use super::split::Row;
use super::totals::{Summary, Tally};
use super::{Blank, Totals, coordinates};
use crate::error::{Error, Place, Result, quoted};
use crate::input::Input;

/// What [`Rows::next`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// A step that opens a sequence.
    First,
    /// A further step of the same sequence.
    Row,
    /// Nothing has arrived yet.
    Pending,
    End,
}

/// A cursor over a table's steps. Fields are numbered as in the request.
pub(crate) struct Rows<'a> {
    input: Input,
    layout: Layout<'a>,
    /// The places of the cells that may label a row of totals.
    unread: Vec<usize>,
    row: Row,
    /// The steps given out so far.
    steps: usize,
    empty_rows: EmptyRows,
    has_noted_empty_rows: bool,
    /// The empty rows that are yet to be given out as steps, before `row`.
    missing_steps: u64,
    is_row_waiting: bool,
    /// Whether the current step is an empty row.
    is_missing_step: bool,
    /// For each field, the numbers of the whole table and of the current sequence.
    tallies: Vec<[Tally; 2]>,
    sequences: Sequences,
    last_start: usize,
    chromosome: Option<Vec<u8>>,
}

impl<'a> Rows<'a> {
    /// Reads up to the first row.
    pub fn open(mut input: Input, request: Request<'a>) -> Result<Self> {
        let layout = Layout::of_header(&mut input, request)?;
        Ok(Self {
            unread: Vec::new(),
            row: Row::default(),
            steps: 0,
            empty_rows: EmptyRows::default(),
            has_noted_empty_rows: false,
            missing_steps: 0,
            is_row_waiting: false,
            is_missing_step: false,
            tallies: vec![[Tally::EMPTY; 2]; layout.columns.fields.len()],
            sequences: Sequences::new(layout.request.options.sequence.clone().unwrap_or_else(|| input.stem())),
            last_start: 0,
            chromosome: None,
            input,
            layout,
        })
    }

    /// Comes once, before the first step. Of a live input, it looks only at what has arrived.
    pub fn start(&mut self, is_live: bool) -> Result<()> {
        self.layout.study_first_rows(&mut self.input, is_live)?;
        self.unread = self.layout.unread_columns().collect();
        Ok(())
    }

    /// Moves to the next step. Unless it may `wait`, it reads only what has already arrived.
    pub fn next(&mut self, wait: bool) -> Result<Next> {
        while self.missing_steps == 0 && !self.is_row_waiting {
            if !wait && !self.input.has_row() {
                return Ok(Next::Pending);
            }
            let width = Some(self.layout.width());
            if !self.layout.splitter.read(&mut self.input, width, &mut self.row)? {
                return Ok(Next::End);
            }
            self.sort_row()?;
        }
        self.is_missing_step = self.missing_steps > 0;
        let opens_sequence = if self.is_missing_step {
            self.missing_steps -= 1;
            self.steps == 0
        } else {
            self.is_row_waiting = false;
            self.name_sequence()?
        };
        self.steps += 1;
        if opens_sequence {
            self.last_start = 0;
            self.tallies.iter_mut().for_each(|[_, of_sequence]| *of_sequence = Tally::EMPTY);
        }
        Ok(if opens_sequence { Next::First } else { Next::Row })
    }

    pub fn request(&self) -> &Request<'a> {
        &self.layout.request
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The name of this step's sequence.
    pub fn sequence(&self) -> &str {
        self.sequences.name()
    }

    /// The name of a field's column, as the header has it.
    pub fn column_name(&self, field: usize) -> &str {
        &self.layout.header.names[self.layout.columns.fields[field]]
    }

    /// Why row numbers would pass for coordinates, and the remedy.
    pub fn unstated_coordinates(&self) -> Option<&str> {
        self.layout.unstated_coordinates.as_deref()
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.layout.notes)
    }

    #[inline]
    pub fn text(&self, field: usize) -> Result<&str> {
        self.text_at(self.layout.columns.fields[field])
    }

    /// A number, or NaN for a missing value. In a column of zeros and ones, `TRUE` is 1.
    #[inline]
    pub fn number(&mut self, field: usize, domain: &Domain) -> Result<f64> {
        let value = match self.number_at(self.layout.columns.fields[field]) {
            Err(error) if *domain == Domain::BINARY => Alphabet::value_of(self.text(field)?).ok_or(error)?,
            value => value?,
        };
        self.tally(field, value);
        Ok(value)
    }

    /// Counts a value towards the totals of its column.
    #[inline]
    pub fn tally(&mut self, field: usize, value: f64) {
        self.tallies[field].iter_mut().for_each(|tally| tally.add(value));
    }

    /// The cells of `--keep`.
    pub fn kept(&self) -> impl Iterator<Item = Result<&str>> {
        self.layout.columns.keep.iter().map(|&column| self.text_at(column))
    }

    /// The interval of this step, if columns give one.
    #[inline]
    pub fn interval(&mut self) -> Result<Option<Range<usize>>> {
        let Some(&column) = self.layout.columns.coordinates.first() else { return Ok(None) };
        let first = self.coordinate_at(column)?;
        let end = self.layout.columns.coordinates.get(1).copied().map(|end| self.coordinate_at(end)).transpose()?;
        self.check_chromosome()?;
        let interval = coordinates::interval(first, end, self.last_start);
        let interval = interval.map_err(|problem| self.error_at(column, problem))?;
        self.last_start = interval.start;
        Ok(Some(interval))
    }

    /// An error in a field's cell.
    #[cold]
    pub fn error(&self, field: usize, problem: impl Into<String>) -> Error {
        self.error_at(self.layout.columns.fields[field], problem)
    }

    #[cold]
    fn error_at(&self, column: usize, problem: impl Into<String>) -> Error {
        self.input.error(Place::Cell(self.row.line, self.layout.header.names[column].clone()), problem)
    }

    #[cold]
    fn row_error(&self, problem: impl Into<String>) -> Error {
        self.input.error(Place::Line(self.row.line), problem)
    }

    #[inline]
    fn text_at(&self, column: usize) -> Result<&str> {
        let cell = if self.is_missing_step { &[] } else { self.row.cell(column + self.layout.shift) };
        str::from_utf8(cell).map_err(|_| self.not_utf8(column))
    }

    #[cold]
    fn not_utf8(&self, column: usize) -> Error {
        let cell = quoted(self.row.cell(column + self.layout.shift));
        let remedy = "give the file's encoding, as in --encoding windows-1252, or save it as UTF-8";
        self.error_at(column, format!("{cell} is not UTF-8; {remedy}"))
    }

    #[inline]
    fn number_at(&mut self, column: usize) -> Result<f64> {
        let text = str::from_utf8(self.row.cell(column + self.layout.shift));
        match text {
            _ if self.is_missing_step => Ok(f64::NAN),
            Ok(text) if self.layout.request.options.lists_as_missing(text) => Ok(f64::NAN),
            Ok(text) => self.layout.numbers.parse(text).map_err(|problem| self.error_at(column, problem)),
            Err(_) => Err(self.not_utf8(column)),
        }
    }

    /// `--na` is for the data: a row may well start at a position that it lists.
    fn coordinate_at(&self, column: usize) -> Result<usize> {
        let text = self.text_at(column)?;
        let value = self.layout.numbers.clone().parse(text);
        value.and_then(|value| coordinates::coordinate(value, text)).map_err(|problem| self.error_at(column, problem))
    }

    /// Coordinates on two chromosomes must not pass for one sequence.
    fn check_chromosome(&mut self) -> Result<()> {
        let Some(column) = self.layout.chromosome else { return Ok(()) };
        let cell = self.row.cell(column + self.layout.shift);
        if self.chromosome.get_or_insert_with(|| cell.to_vec()) == cell {
            return Ok(());
        }
        let name = self.layout.header.names[column].escape_debug();
        Err(self
            .error_at(column, format!("{} is another sequence than the rows above; give --by {name}", quoted(cell))))
    }

    /// Decides whether the row that was just read is a step, an empty row or neither.
    #[inline]
    fn sort_row(&mut self) -> Result<()> {
        let layout = &self.layout;
        // In one column, `""` is how pandas writes a missing value.
        if self.row.filled() == 0 && !(layout.width() == 1 && self.row.len() == 1 && self.row.text.contains(&b'"')) {
            let has_sequence = self.steps > 0 || layout.columns.by.is_none();
            if layout.request.options.blank == Some(Blank::Missing) && has_sequence {
                self.missing_steps = 1;
            } else {
                self.empty_rows.push(&self.row);
            }
            return Ok(());
        }
        if layout.is_comment(&self.row) {
            return Ok(());
        }
        self.check_row()?;
        if self.is_skipped_total()? {
            return Ok(());
        }
        if self.steps < SAMPLE_LINES {
            self.layout.keys.observe(&self.row, &self.layout.request, &self.layout.numbers);
        }
        if self.empty_rows.any() && self.layout.request.options.blank.is_none() {
            self.settle_empty_rows()?;
        }
        self.is_row_waiting = true;
        Ok(())
    }

    #[inline]
    fn check_row(&self) -> Result<()> {
        let width = self.layout.width();
        if self.layout.header_may_be_a_word() && self.row.cell(0) == self.layout.header.row.cell(0) {
            return Err(may_be_a_row(&self.input, &self.layout.header.row));
        }
        if self.row.fits(width) {
            return Ok(());
        }
        let (count, remedy) = if self.row.len() < width {
            (self.row.len(), "fill the row up with empty cells, or remove it")
        } else {
            (
                self.row.filled(),
                "put quotes around a cell that holds the delimiter, --skip a title, or give --row-names",
            )
        };
        Err(self.row_error(format!("the row {} has {count} cell(s), not {width}; {remedy}", quoted(&self.row.text))))
    }

    /// Gives the empty rows above this row their meaning, where `--blank` has not.
    fn settle_empty_rows(&mut self) -> Result<()> {
        let EmptyRows { first_line, lines, delimited } = self.empty_rows;
        if lines > 0 && self.layout.width() == 1 {
            let problem = "an empty row in a table of one column is ambiguous; \
                           say what it means with --blank missing, --blank split or --blank skip";
            return Err(self.input.error(Place::Line(first_line), problem));
        }
        let columns = &self.layout.columns;
        let has_key =
            self.layout.shift > 0 || columns.by.is_some() || !columns.coordinates.is_empty() || self.layout.keys.any();
        if !has_key {
            self.missing_steps = delimited;
        }
        if (has_key || lines > 0) && !self.has_noted_empty_rows {
            self.has_noted_empty_rows = true;
            let note = format!("empty rows were skipped, the first at line {first_line}; --blank gives them a meaning");
            self.layout.notes.push(note);
        }
        Ok(())
    }

    /// Whether `--totals skip` leaves this row out. Without the option, a row of totals is an error.
    #[inline]
    fn is_skipped_total(&mut self) -> Result<bool> {
        let label = self.unread.iter().find_map(|&column| Summary::named_by(self.row.cell(column)));
        match (label, self.layout.request.options.totals) {
            (None, _) | (_, Some(Totals::Keep)) => Ok(false),
            (Some(_), Some(Totals::Skip)) => Ok(true),
            (Some(label), None) if self.sums_up(label)? => Err(self.row_error(
                "this row seems to hold the totals of the rows above; remove it, or give --totals skip or --totals keep",
            )),
            (Some(_), None) => Ok(false),
        }
    }

    /// Whether each number of this row is what its label says. Rows such as `All` count only at the end of the file.
    fn sums_up(&mut self, label: Summary) -> Result<bool> {
        let mut has_numbers = false;
        for (tallies, column) in self.tallies.iter().zip(&self.layout.columns.fields) {
            let cell = String::from_utf8_lossy(self.row.cell(column + self.layout.shift));
            let Ok(value) = self.layout.numbers.clone().parse(&cell) else { continue };
            if !tallies[0].has_several() {
                continue;
            }
            let is_sum = tallies.iter().any(|tally| tally.has_several() && tally.has_sum(value, &cell));
            let is_mean = label == Summary::SumOrMean && tallies[0].may_have_mean(value);
            if !(is_sum || is_mean || value.is_nan()) {
                return Ok(false);
            }
            has_numbers = true;
        }
        if label == Summary::Sum || !has_numbers {
            return Ok(has_numbers);
        }
        // Such a word may also be an ordinary value of its column, so from here on it is one.
        self.unread.retain(|&column| Summary::named_by(self.row.cell(column)).is_none());
        self.input.look_ahead(|input| {
            while let Some(line) = input.line()? {
                if line.iter().any(u8::is_ascii_alphanumeric) {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Says whether this row opens a sequence, and names it if so.
    #[inline]
    fn name_sequence(&mut self) -> Result<bool> {
        let mut opens = self.steps == 0;
        if let Some(column) = self.layout.columns.by {
            let cell = str::from_utf8(self.row.cell(column + self.layout.shift)).map_err(|_| self.not_utf8(column))?;
            let entered = self.sequences.enter_group(&composed(cell), self.row.line);
            opens = entered.map_err(|problem| self.error_at(column, problem))?;
        }
        let follows_empty_row = std::mem::take(&mut self.empty_rows).any();
        if self.layout.request.options.blank == Some(Blank::Split) && (opens || follows_empty_row) {
            self.sequences.split();
            opens = true;
        }
        Ok(opens)
    }
}
