//! The rows of a table, one at a time.

use std::ops::Range;

use hmm_model::spelling::{key_of, normalised, truth_of};
use hmm_model::{Allele, Domain};

use super::coordinates::Intervals;
use super::empty_rows::{EmptyRows, has_only_empty_rows};
use super::header::may_be_a_row;
use super::layout::{Layout, SAMPLE_LINES};
use super::numbers::is_number;
use super::ordinary::{OrdinaryRow, OrdinaryRows, Scanner};
use super::request::Request;
use super::sequences::{KEY_SEPARATOR, Sequences};
use super::split::TableRow;
use super::totals::{Label, LabelColumns};
use super::{Blank, Totals};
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
    row: TableRow,
    /// The steps given out so far.
    steps: usize,
    empty_rows: EmptyRows,
    has_noted_empty_rows: bool,
    /// The empty rows that are yet to be given out as steps, before `row`.
    missing_steps: u64,
    is_row_waiting: bool,
    /// Whether the current step is an empty row.
    is_missing_step: bool,
    labels: LabelColumns,
    sequences: Sequences,
    /// The cells of `--by` in the row before, and its line.
    key_cells: Vec<Vec<u8>>,
    last_line: u64,
    /// Scratch memory for the key that those cells make.
    key: String,
    intervals: Intervals,
    scanner: Option<Scanner>,
}

impl<'a> Rows<'a> {
    /// Reads up to the first row.
    pub fn open(mut input: Input, request: Request<'a>) -> Result<Self> {
        let layout = Layout::of_header(&mut input, request)?;
        Ok(Self {
            row: TableRow::default(),
            steps: 0,
            empty_rows: EmptyRows::default(),
            has_noted_empty_rows: false,
            missing_steps: 0,
            is_row_waiting: false,
            is_missing_step: false,
            labels: LabelColumns::default(),
            sequences: Sequences::new(layout.request.options.sequence.clone().unwrap_or_else(|| input.stem())),
            key_cells: Vec::new(),
            last_line: 0,
            key: String::new(),
            intervals: Intervals::default(),
            scanner: None,
            input,
            layout,
        })
    }

    /// Comes once, before the first step. Of a live input, it looks only at what has arrived.
    pub fn start(&mut self, is_live: bool) -> Result<()> {
        self.layout.study_first_rows(&mut self.input, is_live)?;
        self.labels = LabelColumns::new(&self.layout);
        self.scanner = Scanner::new(&self.layout).filter(|_| self.layout.columns.keep.is_empty());
        Ok(())
    }

    /// Moves to the next step. Unless it may `wait`, it reads only what has already arrived.
    #[inline]
    pub fn next(&mut self, wait: bool) -> Result<Next> {
        while self.missing_steps == 0 && !self.is_row_waiting {
            if !wait && !self.input.has_row() {
                return Ok(Next::Pending);
            }
            if !self.layout.read(&mut self.input, &mut self.row)? {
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
            self.intervals.start_sequence();
        }
        Ok(if opens_sequence { Next::First } else { Next::Row })
    }

    /// Offers `take` the [ordinary](super::ordinary) rows that have arrived and go on with this step's sequence, up to
    /// `most` of them, a block at a time. `take` says how many of a block it has taken, and their intervals are added
    /// to `intervals`. Returns the number of rows. The row after them comes from [`next`](Self::next) as usual, even if
    /// `take` has taken it.
    #[inline]
    pub fn take_ordinary(
        &mut self,
        most: usize,
        intervals: &mut Vec<Range<usize>>,
        mut take: impl FnMut(&OrdinaryRows<'_>) -> usize,
    ) -> usize {
        let layout = &self.layout;
        let is_settled = self.steps >= SAMPLE_LINES || !layout.keys.is_watching();
        let is_between_rows = self.missing_steps == 0 && !self.is_row_waiting && !self.is_missing_step;
        let Some(scanner) = self.scanner.as_mut().filter(|_| is_settled && is_between_rows) else { return 0 };
        if !scanner.is_due() {
            return 0;
        }
        let has_more_to_check = !layout.columns.by.is_empty() || self.labels.any();
        let goes_on = |row: OrdinaryRow<'_>| {
            let mut keys = layout.columns.by.iter().zip(&self.key_cells);
            let word = |place| if row.looks_numeric(place) { &[] } else { row.cell(place) };
            keys.all(|(&column, key)| row.cell(column + layout.shift) == key) && self.labels.label_of(word).is_none()
        };
        let mut rows = 0;
        loop {
            let wanted = scanner.block_after(rows).min(most - rows);
            let block = scanner.scan(self.input.buffered(), layout, wanted, |row| !has_more_to_check || goes_on(row));
            let mut taken = take(&block);
            if !layout.columns.coordinates.is_empty() {
                let mut read = |row: OrdinaryRow<'_>| {
                    intervals.try_reserve(1).ok()?;
                    intervals.push(self.intervals.read(|column| row.cell(column + layout.shift), layout).ok()?);
                    Some(())
                };
                taken = (0..taken).map_while(|row| read(block.row(row))).count();
            }
            let bytes = block.bytes_before(taken);
            self.input.consume_lines(taken, bytes);
            rows += taken;
            if taken < wanted || rows == most {
                break;
            }
        }
        scanner.note(rows);
        self.steps += rows;
        if rows > 0 {
            self.last_line = self.input.line_number();
        }
        rows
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
        self.layout.notes.extend(self.sequences.note.take());
        std::mem::take(&mut self.layout.notes)
    }

    #[inline]
    pub fn text(&self, field: usize) -> Result<&str> {
        self.text_at(self.layout.columns.fields[field])
    }

    /// A number, or NaN for a missing value. In a covariate or among zeros and ones, `TRUE` is 1. An allele may be text.
    #[inline]
    pub fn number(&mut self, field: usize, domain: &Domain) -> Result<f64> {
        let column = self.layout.columns.fields[field];
        if !self.is_missing_step
            && self.layout.request.options.na.is_empty()
            && let Some(value) = self.layout.numbers.plain(self.row.cell(column + self.layout.shift))
        {
            return Ok(value);
        }
        self.unusual_number(field, domain)
    }

    #[inline(never)]
    fn unusual_number(&mut self, field: usize, domain: &Domain) -> Result<f64> {
        match self.number_at(self.layout.columns.fields[field]) {
            Err(error) if [Domain::BINARY, Domain::COVARIATE].contains(domain) => {
                truth_of(self.text(field)?).ok_or(error)
            }
            Err(_) if *domain == Domain::ALLELE => Ok(Allele::code(self.text(field)?)),
            value => value,
        }
    }

    /// Whether a field's cell is a number under either decimal mark.
    pub fn is_number(&self, field: usize) -> bool {
        self.text(field).is_ok_and(|text| is_number(text.as_bytes()))
    }

    /// The cells of `--keep`.
    pub fn kept(&self) -> impl Iterator<Item = Result<&str>> {
        self.layout.columns.keep.iter().map(|&column| self.text_at(column))
    }

    /// The interval of this step, if columns give one.
    #[inline]
    pub fn interval(&mut self) -> Result<Option<Range<usize>>> {
        if self.layout.columns.coordinates.is_empty() {
            return Ok(None);
        }
        let cell = |column: usize| if self.is_missing_step { &[] } else { self.row.cell(column + self.layout.shift) };
        let interval = self.intervals.read(cell, &self.layout);
        interval.map(Some).map_err(|(column, problem)| self.error_at(column, problem))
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
        if self.is_missing_step {
            return Ok(f64::NAN);
        }
        let text = str::from_utf8(self.row.cell(column + self.layout.shift)).map_err(|_| self.not_utf8(column))?;
        let options = &self.layout.request.options;
        if options.missing().lists(text) {
            return Ok(f64::NAN);
        }
        match self.layout.numbers.parse(text) {
            Ok(value) if options.missing().lists_value(value) => Ok(f64::NAN),
            Ok(value) => Ok(value),
            Err(problem) => Err(self.error_at(column, problem)),
        }
    }

    /// Decides whether the row that was just read is a step, an empty row or neither.
    #[inline]
    fn sort_row(&mut self) -> Result<()> {
        let layout = &self.layout;
        // In one column, `""` is how pandas writes a missing value.
        if self.row.is_empty() && !(layout.width() == 1 && self.row.len() == 1 && self.row.text.contains(&b'"')) {
            let has_sequence = self.steps > 0 || layout.columns.by.is_empty();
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
        if self.layout.repeats_header(&self.row) {
            let remedy =
                "remove it, or give the files that were joined one by one. If it is a row, give --header with --names";
            return Err(self.row_error(format!("the header comes again here; {remedy}")));
        }
        if self.row.fits(width) { Ok(()) } else { Err(self.wrong_width(width)) }
    }

    #[cold]
    fn wrong_width(&self, width: usize) -> Error {
        let (count, remedy) = if self.row.len() < width {
            (self.row.len(), "fill the row up with empty cells, or remove it")
        } else {
            (
                self.row.filled(),
                "put quotes around a cell that holds the delimiter, --skip a title, or give --row-names",
            )
        };
        let remedy =
            if self.layout.is_bedgraph() { "bedGraph has a chromosome, a start, an end and a value" } else { remedy };
        self.row_error(format!("the row {} has {count} cell(s), not {width}; {remedy}", quoted(&self.row.text)))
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
        let has_key = self.layout.shift > 0
            || !columns.by.is_empty()
            || !columns.coordinates.is_empty()
            || self.layout.keys.any();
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
        let Some(label) = self.labels.label_of(|place| self.row.cell(place)) else { return Ok(false) };
        if let Some(totals) = self.layout.request.options.totals {
            return Ok(totals == Totals::Skip);
        }
        let Layout { request, columns, shift, .. } = &self.layout;
        if !request.reads_numbers() && !columns.fields.iter().any(|column| is_number(self.row.cell(column + shift))) {
            return Ok(false);
        }
        if self.steps > 0 && (label == Label::Total || self.input.look_ahead(has_only_empty_rows)?) {
            let remedy = "remove it, or give --totals skip or --totals keep";
            return Err(self.row_error(format!("this row is labelled as the totals of the rows above; {remedy}")));
        }
        self.labels.accept_labels_of(&self.row);
        Ok(false)
    }

    /// Whether this row's cells of `--by` are written as those of the row before.
    #[inline]
    fn has_same_key(&self) -> bool {
        let cells = self.layout.columns.by.iter().map(|column| self.row.cell(column + self.layout.shift));
        self.steps > 0 && cells.zip(&self.key_cells).all(|(cell, before)| cell == before)
    }

    /// Reads this row's cells of `--by`, and says whether they open a group.
    fn enter_group(&mut self) -> Result<bool> {
        let by = &self.layout.columns.by;
        self.key_cells.resize_with(by.len(), Vec::new);
        self.key.clear();
        for (at, &column) in by.iter().enumerate() {
            let cell = self.row.cell(column + self.layout.shift);
            cell.clone_into(&mut self.key_cells[at]);
            let word = str::from_utf8(cell).map_err(|_| self.not_utf8(column))?;
            if self.layout.request.options.missing().is_no_word(word) {
                let problem =
                    format!("{} is a missing value; with --by, each row needs its sequence's name", quoted(word));
                return Err(self.error_at(column, problem));
            }
            self.key.extend((at > 0).then_some(KEY_SEPARATOR));
            self.key.push_str(key_of(&normalised(word)));
        }
        let entered = self.sequences.enter_group(&self.key, self.row.line, self.last_line);
        entered.map_err(|problem| self.error_at(by[0], problem))
    }

    /// Says whether this row opens a sequence, and names it if so.
    #[inline]
    fn name_sequence(&mut self) -> Result<bool> {
        let mut opens = self.steps == 0;
        if !self.layout.columns.by.is_empty() && !self.has_same_key() {
            opens = self.enter_group()?;
        }
        self.last_line = self.row.line;
        let follows_empty_row = std::mem::take(&mut self.empty_rows).any();
        if self.layout.request.options.blank == Some(Blank::Split) && (opens || follows_empty_row) {
            self.sequences.split();
            opens = true;
        }
        Ok(opens)
    }
}
