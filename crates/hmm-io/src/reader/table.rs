//! A table's rows into a batch.

use hmm_core::Likelihoods;
use hmm_model::{Alphabet, Clock, Domain, Missing, Values};

use super::vocabulary::Vocabulary;
use super::{Amount, Content, Field};
use crate::batch::Batch;
use crate::error::{Error, Result, quoted};
use crate::input::{Format, Input};
use crate::table::{Next, OrdinaryRows, Request, Rows, TableOptions};

pub(super) struct TableReader<'a> {
    rows: Rows<'a>,
    contents: Vec<Content<'a>>,
    /// What each column of times has held so far.
    clocks: Vec<Clock>,
    /// Whether the columns are log-likelihoods.
    are_logs: bool,
    /// The rows of the current sequence so far.
    position: usize,
    /// Whether the cursor is on a row that opens the next batch.
    has_first_row: bool,
    is_first_batch: bool,
    /// An error that waits for the rows before it to be used.
    failure: Option<Error>,
}

impl<'a> TableReader<'a> {
    pub fn new(input: Input, fields: &[Field<'a>], options: &TableOptions) -> Result<Self> {
        Self::open(input, fields, options, false)
    }

    pub fn of_logs(input: Input, states: &'a [String], options: &TableOptions) -> Result<Self> {
        let field = |state: &'a String| Field::new(Some(state), Content::Numbers(Domain::REAL));
        Self::open(input, &states.iter().map(field).collect::<Vec<_>>(), options, true)
    }

    fn open(input: Input, fields: &[Field<'a>], options: &TableOptions, are_logs: bool) -> Result<Self> {
        let request = Request { fields: fields.to_vec(), are_states: are_logs, options: options.clone() };
        Ok(Self {
            rows: Rows::open(input, request)?,
            contents: fields.iter().map(|field| field.content).collect(),
            clocks: vec![Clock::default(); fields.len()],
            are_logs,
            position: 0,
            has_first_row: false,
            is_first_batch: true,
            failure: None,
        })
    }

    pub fn empty_batch(&self) -> Batch {
        let column = |content: &Content| match content {
            Content::Symbols(_) => Values::Codes(Vec::new()),
            // Words wait in a vocabulary until all have been read.
            Content::Words => Values::ByteCodes(Vec::new()),
            _ => Values::Numbers(Vec::new()),
        };
        let columns = self.contents.iter().filter(|_| !self.are_logs).map(column).collect();
        let options = &self.rows.request().options;
        Batch { coordinates: options.coordinates.clone(), ..Batch::new(Format::Table, columns, options.keep.len()) }
    }

    pub fn options(&self) -> &TableOptions {
        &self.rows.request().options
    }

    /// The name of the current sequence, or of the table if it has no rows.
    pub fn sequence(&self) -> &str {
        self.rows.sequence()
    }

    pub fn fill(&mut self, batch: &mut Batch, amount: Amount, vocabularies: &mut [Vocabulary]) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if self.is_first_batch {
            self.rows.start(matches!(amount, Amount::Arrived(_)))?;
        }
        if let Some(problem) = self.rows.unstated_coordinates() {
            batch.unstated_coordinates = Some((self.rows.input().name().to_owned(), problem.to_owned()));
        }
        let before = batch.held;
        let filled = self.push_rows(batch, amount, vocabularies);
        batch.check_bins()?;
        let mut notes = self.rows.take_notes();
        if matches!(filled, Ok(Next::End)) && batch.held > before && self.is_first_batch {
            notes.extend(self.empty_columns(batch, before));
        }
        self.is_first_batch = false;
        batch.notes.extend(notes.iter().map(|note| format!("{}: {note}", self.rows.input().name())));
        match filled {
            Err(failure) if matches!(amount, Amount::Arrived(_)) && batch.held > 0 => {
                self.failure = Some(failure);
                self.drop_unfinished_row(batch);
                Ok(())
            }
            other => other.map(drop),
        }
    }

    fn empty_columns(&self, batch: &Batch, from: usize) -> impl Iterator<Item = String> {
        let is_empty = move |(_, values): &(usize, &Values)| match values {
            Values::Numbers(numbers) => numbers[from..].iter().all(|number| number.is_nan()),
            Values::Codes(codes) => codes[from..].iter().all(|&code| code == Alphabet::MISSING),
            Values::ByteCodes(_) => false,
        };
        let is_settled = |(column, _): &(usize, &Values)| !matches!(self.contents[*column], Content::Any);
        let note = |(column, _)| format!("every value of column {} is missing", quoted(self.rows.column_name(column)));
        batch.columns.iter().enumerate().filter(is_settled).filter(is_empty).map(note)
    }

    /// Returns [`Next::End`] if the file is finished, and [`Next::Pending`] otherwise.
    fn push_rows(&mut self, batch: &mut Batch, amount: Amount, vocabularies: &mut [Vocabulary]) -> Result<Next> {
        loop {
            let values = batch.held.saturating_mul(self.contents.len().max(1));
            let wait = match amount {
                Amount::Arrived(most) if values >= most => return Ok(Next::Pending),
                Amount::Arrived(_) => batch.held == 0,
                Amount::Steps(_) => true,
            };
            match if std::mem::take(&mut self.has_first_row) { Next::First } else { self.rows.next(wait)? } {
                stop @ (Next::Pending | Next::End) => return Ok(stop),
                Next::First if matches!(amount, Amount::Steps(most) if values >= most) => {
                    self.has_first_row = true;
                    return Ok(Next::Pending);
                }
                Next::First => self.position = 0,
                Next::Row => {}
            }
            if self.are_logs {
                self.push_logs(&mut batch.logs)?;
            } else {
                self.push_values(&mut batch.columns, vocabularies)?;
            }
            if let Some(interval) = self.rows.interval()? {
                push(&mut batch.intervals, interval, &self.rows)?;
            }
            for (column, cell) in batch.kept.iter_mut().zip(self.rows.kept()) {
                column.push(cell?);
            }
            if self.position == 0 || batch.held == 0 {
                batch.push_whole(self.rows.sequence(), self.position, 1);
            } else {
                batch.lengthen(1);
            }
            self.position += 1;
            let most = match amount {
                Amount::Arrived(most) => (most / self.contents.len().max(1)).saturating_sub(batch.held),
                Amount::Steps(_) => usize::MAX,
            };
            self.push_ordinary_rows(batch, most, vocabularies);
        }
    }

    /// Adds up to `most` further rows of the sequence, for as long as they need no decision and have no fault.
    fn push_ordinary_rows(&mut self, batch: &mut Batch, most: usize, vocabularies: &[Vocabulary]) {
        let Self { rows, contents, clocks, are_logs, .. } = self;
        let Batch { columns, logs, intervals, .. } = batch;
        let take = |block: &OrdinaryRows<'_>| {
            if *are_logs {
                return append_logs(block, contents.len(), logs);
            }
            let mut taken = block.len();
            for (field, pair) in contents.iter().zip(&mut *columns).enumerate() {
                let number = block.numbers(field);
                taken = match pair {
                    (Content::Numbers(domain), Values::Numbers(numbers)) => {
                        append(numbers, taken, |row| number(row).filter(|&value| domain.admits(value)))
                    }
                    (Content::Symbols(alphabet), Values::Codes(codes)) => {
                        append(codes, taken, block.codes(field, alphabet))
                    }
                    (Content::Any, Values::Numbers(numbers)) if vocabularies[field].is_of_numbers() => {
                        append(numbers, taken, number)
                    }
                    (Content::Times, Values::Numbers(numbers)) => append(numbers, taken, |row| {
                        clocks[field].number(number(row).filter(|&value| Domain::COVARIATE.admits(value))?).ok()
                    }),
                    (Content::Indicator(indicator), Values::Numbers(numbers)) => {
                        let text = block.texts(field);
                        append(numbers, taken, |row| indicator.value(text(row)?, Missing::default()).ok())
                    }
                    _ => 0,
                };
            }
            taken
        };
        let taken = rows.take_ordinary(most, intervals, take);
        batch.lengthen(taken);
        self.position += taken;
        self.drop_unfinished_row(batch);
    }

    #[inline]
    fn push_values(&mut self, columns: &mut [Values], vocabularies: &mut [Vocabulary]) -> Result<()> {
        let rows = &mut self.rows;
        for (column, pair) in self.contents.iter().zip(columns).enumerate() {
            match pair {
                (Content::Numbers(domain), Values::Numbers(numbers)) => {
                    let value = rows.number(column, domain)?;
                    if !domain.admits(value) {
                        return Err(rows.error(column, domain.refusal(value)));
                    }
                    push(numbers, value, rows)?;
                }
                (Content::Symbols(alphabet), Values::Codes(codes)) => {
                    let word = rows.text(column)?;
                    let code = rows.request().options.missing().code(alphabet, word);
                    push(codes, code.ok_or_else(|| rows.error(column, alphabet.refusal(word)))?, rows)?;
                }
                (Content::Words, _) => vocabularies[column].push_word(rows, column)?,
                (Content::Any, Values::Numbers(numbers)) => {
                    let value = vocabularies[column].push_number_or_word(rows, column)?;
                    push(numbers, value, rows)?;
                }
                (Content::Times, Values::Numbers(numbers)) => {
                    let value = time(rows, column, &mut self.clocks[column])?;
                    push(numbers, value, rows)?;
                }
                (Content::Indicator(indicator), Values::Numbers(numbers)) => {
                    let value = indicator.value(rows.text(column)?, rows.request().options.missing());
                    push(numbers, value.map_err(|problem| rows.error(column, problem))?, rows)?;
                }
                _ => unreachable!("the columns were made for these contents"),
            }
        }
        Ok(())
    }

    fn push_logs(&mut self, logs: &mut Vec<f64>) -> Result<()> {
        let start = logs.len();
        for column in 0..self.contents.len() {
            push(logs, self.rows.number(column, &Domain::REAL)?, &self.rows)?;
        }
        check_logs(&mut logs[start..]).map_err(|(column, problem)| self.rows.error(column, problem))
    }

    fn drop_unfinished_row(&self, batch: &mut Batch) {
        batch.logs.truncate(batch.held * self.contents.len());
        for column in &mut batch.columns {
            match column {
                Values::Numbers(values) => values.truncate(batch.held),
                Values::Codes(values) => values.truncate(batch.held),
                Values::ByteCodes(values) => values.truncate(batch.held),
            }
        }
    }
}

/// A number, or the days of a date.
#[inline]
fn time(rows: &mut Rows, column: usize, clock: &mut Clock) -> Result<f64> {
    let word = rows.text(column)?;
    let date = if rows.request().options.missing().lists(word) { Ok(None) } else { clock.date(word) };
    let value = match date {
        Ok(None) => clock.number(rows.number(column, &Domain::COVARIATE)?),
        date => date.map(Option::unwrap_or_default),
    };
    match value {
        Ok(value) if Domain::COVARIATE.admits(value) => Ok(value),
        Ok(value) => Err(rows.error(column, Domain::COVARIATE.refusal(value))),
        Err(problem) => Err(rows.error(column, problem)),
    }
}

/// Running out of memory is an error, not an abort.
#[inline]
fn push<T>(values: &mut Vec<T>, value: T, rows: &Rows) -> Result<()> {
    values.try_reserve(1).map_err(|cause| rows.input().read_error(cause.into()))?;
    values.push(value);
    Ok(())
}

/// Appends what `read` gives for up to so many `rows`, until it gives nothing. Returns the number of values.
#[inline(never)]
fn append<T: Clone + Default>(values: &mut Vec<T>, rows: usize, mut read: impl FnMut(usize) -> Option<T>) -> usize {
    let first = values.len();
    if values.try_reserve(rows).is_err() {
        return 0;
    }
    values.resize(first + rows, T::default());
    for (row, slot) in values[first..].iter_mut().enumerate() {
        let Some(value) = read(row) else {
            values.truncate(first + row);
            return row;
        };
        *slot = value;
    }
    rows
}

/// Appends the rows of a block, each with the log-likelihoods of so many `states`, until one is at fault. Returns the
/// number of sound rows.
fn append_logs(block: &OrdinaryRows<'_>, states: usize, logs: &mut Vec<f64>) -> usize {
    let is_sound = |&row: &usize| {
        let first = logs.len();
        append(logs, states, |state| block.numbers(state)(row)) == states && check_logs(&mut logs[first..]).is_ok()
    };
    (0..block.len()).take_while(is_sound).count()
}

/// Checks one step's log-likelihoods. A row that is all missing becomes zeros. An error has the column.
pub(super) fn check_logs(row: &mut [f64]) -> std::result::Result<(), (usize, String)> {
    if row.iter().all(|log| log.is_nan()) {
        row.fill(0.0);
    }
    match row.iter().position(|&log| !(log.abs() <= Likelihoods::MAX_LOG || log == f64::NEG_INFINITY)) {
        None => Ok(()),
        Some(column) if row[column].is_nan() => {
            Err((column, "only part of the row is missing; give every state a number or -inf, or none".to_owned()))
        }
        Some(column) => Err((
            column,
            format!("{:e} is no log-likelihood; use -inf or a number within ±{:e}", row[column], Likelihoods::MAX_LOG),
        )),
    }
}
