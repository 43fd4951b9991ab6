//! The table of a categorical part: a row for each symbol in each context.
//!
//! A step's row in the table is the number whose [digits](crate::alphabet) are its context and then its symbol.
//! Where the context is absent, its digit is that of a missing value. A large table has no digits for the
//! ambiguity letters other than N and X, and the rare sequence that holds one is computed step by step.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use hmm_core::Table;

use crate::data::{Alphabet, Column, Kind};
use crate::error::Result;
use crate::limits;

/// The largest table that has rows for every ambiguity letter in every place of a context.
const SMALL_TABLE: usize = 1 << 16;
/// Steps whose rows are worked out together on the stack.
const BATCH: usize = 512;

#[derive(Debug)]
pub(crate) struct Contexts {
    pub(crate) alphabet: Arc<Alphabet>,
    pub(super) order: usize,
    /// The number of special codes that have a digit.
    specials: usize,
    table: Table,
}

/// The cells of a table, if they are within the limit.
pub(super) fn table_size(states: usize, digits: usize, order: usize) -> Option<usize> {
    digits.checked_pow(order as u32 + 1)?.checked_mul(states).filter(|&cells| cells <= limits::CELLS)
}

/// The rows that a row stands for, if one of its digits is missing or ambiguous.
enum Expansion<'a> {
    /// The row has only symbols. This is its index among AAA, AAC and so on.
    Plain(usize),
    /// The step's symbol is missing, so it has probability 1.
    Missing,
    /// The step's symbol is one of several, whose probabilities add up.
    Sum(&'a [usize]),
    /// The context is one of several, whose probabilities are averaged.
    Average(&'a [usize]),
}

/// Expands the last digit of a row that is no symbol. Symbols have the highest digits, so the rows that come of
/// it are all later ones. They are listed in `rows`.
#[inline]
fn expand<'a>(
    alphabet: &Alphabet,
    order: usize,
    specials: usize,
    row: usize,
    rows: &'a mut Vec<usize>,
) -> Expansion<'a> {
    let symbols = alphabet.symbols().len();
    let radix = symbols + specials;
    let (mut unit, mut rest) = (1, row);
    let (mut plain, mut plain_unit) = (0, 1);
    for _ in 0..=order {
        // Dividing takes longer than all the rest, and the highest digit needs none.
        let (higher, digit) = if rest < radix { (0, rest) } else { (rest / radix, rest % radix) };
        if digit < specials {
            return expand_digit(alphabet, specials, row, (unit, digit), rows);
        }
        plain += (digit - specials) * plain_unit;
        plain_unit *= symbols;
        unit *= radix;
        rest = higher;
    }
    Expansion::Plain(plain)
}

/// Expands the `digit` of a row in the place that is worth `unit`.
fn expand_digit<'a>(
    alphabet: &Alphabet,
    specials: usize,
    row: usize,
    (unit, digit): (usize, usize),
    rows: &'a mut Vec<usize>,
) -> Expansion<'a> {
    let code = (digit as u32).wrapping_sub(specials as u32);
    let with_symbol = |symbol: usize| row + (symbol + specials - digit) * unit;
    rows.clear();
    match code {
        Alphabet::MISSING if unit == 1 => return Expansion::Missing,
        Alphabet::MISSING => rows.extend((0..alphabet.symbols().len()).map(with_symbol)),
        _ => rows.extend(alphabet.members(code).iter().map(|&symbol| with_symbol(symbol as usize))),
    }
    if unit == 1 { Expansion::Sum(rows) } else { Expansion::Average(rows) }
}

/// `table[row * states + state]`, from `probabilities[state][context][symbol]`.
fn tabulate(alphabet: &Alphabet, order: usize, specials: usize, states: usize, probabilities: &[f64]) -> Vec<f64> {
    let rows = (alphabet.symbols().len() + specials).pow(order as u32 + 1);
    let per_state = probabilities.len() / states;
    let mut table = hmm_core::zeros(rows * states);
    let mut listed = Vec::new();
    // Without a context, the rows of the symbols are the last, and are in order.
    let expanded = if order == 0 { specials } else { rows };
    hmm_vector::transpose([states, rows - expanded], probabilities, per_state, &mut table[expanded * states..], states);
    for row in (0..expanded).rev() {
        let (cells, later) = table[row * states..].split_at_mut(states);
        let sum =
            |rows: &[usize], state| rows.iter().map(|other| later[(other - row - 1) * states + state]).sum::<f64>();
        let mut fill = |cell: &dyn Fn(usize) -> f64| (0..states).for_each(|state| cells[state] = cell(state));
        match expand(alphabet, order, specials, row, &mut listed) {
            Expansion::Plain(index) => fill(&|state| probabilities[state * per_state + index]),
            Expansion::Missing => fill(&|_| 1.0),
            Expansion::Sum(rows) => fill(&|state| sum(rows, state)),
            Expansion::Average(rows) => fill(&|state| sum(rows, state) / rows.len() as f64),
        }
    }
    table
}

impl Contexts {
    /// From `probabilities[state][context][symbol]`.
    pub(super) fn new(alphabet: Arc<Alphabet>, order: usize, states: usize, probabilities: &[f64]) -> Result<Self> {
        let digits = alphabet.symbols().len() + alphabet.specials();
        let small = table_size(states, digits, order).is_some_and(|cells| cells <= SMALL_TABLE);
        let specials = if small || order == 0 { alphabet.specials() } else { 1 };
        let cells = tabulate(&alphabet, order, specials, states, probabilities);
        let table = hmm_vector::fastest(
            #[inline(always)]
            || Table::new(states, cells),
        )?;
        Ok(Self { alphabet, order, specials, table })
    }

    /// Without a context, from `probabilities[digit][state]` for every digit of the alphabet.
    pub(super) fn from_digits(alphabet: Alphabet, states: usize, probabilities: Vec<f64>) -> Result<Self> {
        Ok(Self {
            specials: alphabet.specials(),
            alphabet: alphabet.into(),
            order: 0,
            table: Table::new(states, probabilities)?,
        })
    }

    /// The row of some codes that all have digits, oldest first.
    pub(super) fn row(&self, codes: impl IntoIterator<Item = u32>) -> usize {
        codes.into_iter().fold(0, |row, code| row * self.radix() + code.wrapping_add(self.specials as u32) as usize)
    }

    /// The row of the first symbol after the context with this index among AA, AC, ...
    pub(super) fn first_row(&self, context: usize) -> usize {
        let symbols = self.alphabet.symbols().len();
        self.row((0..self.order as u32).rev().map(|place| (context / symbols.pow(place) % symbols) as u32).chain([0]))
    }

    /// Turns a count for each cell of the table into `counts[state][context][symbol]`.
    ///
    /// A row that sums or averages others hides which of them applied. As with any hidden variable in EM, its count
    /// is shared among them in proportion to their probabilities.
    pub(super) fn symbol_counts(&self, cells: &[f64]) -> Vec<f64> {
        let states = self.table.states();
        let probabilities = self.table.probabilities();
        let per_state = self.alphabet.symbols().len().pow(self.order as u32 + 1);
        let mut cells = Cow::from(cells);
        let mut counts = hmm_core::zeros(states * per_state);
        let mut listed = Vec::new();
        let expanded = if self.order == 0 { self.specials } else { self.table.rows() };
        for row in 0..expanded {
            if cells[row * states..][..states].iter().all(|count| *count == 0.0) {
                continue;
            }
            let expansion = expand(&self.alphabet, self.order, self.specials, row, &mut listed);
            for state in 0..states {
                let count = cells[row * states + state];
                match &expansion {
                    Expansion::Plain(index) => counts[state * per_state + index] = count,
                    Expansion::Missing => {}
                    Expansion::Sum(rows) | Expansion::Average(rows) => {
                        let later = || rows.iter().map(|later| later * states + state);
                        let total: f64 = later().map(|at| probabilities[at]).sum();
                        if total > 0.0 {
                            later().for_each(|at| cells.to_mut()[at] += count * (probabilities[at] / total));
                        }
                    }
                }
            }
        }
        let of_symbols = &cells[expanded * states..];
        hmm_vector::transpose([self.table.rows() - expanded, states], of_symbols, states, &mut counts, per_state);
        counts
    }

    #[inline]
    pub(crate) fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    #[inline]
    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    #[inline]
    fn radix(&self) -> usize {
        self.alphabet.symbols().len() + self.specials
    }

    /// Whether a column holds symbols, and the table has a row for every step.
    #[inline(always)]
    pub(crate) fn reads(&self, column: Column<'_>) -> bool {
        Kind::Symbols(&self.alphabet).mismatch(column).is_none() && self.alphabet.covers(column, self.specials)
    }

    /// Whether the table has a row for every step of a valid column.
    #[inline]
    fn has_rows_for(&self, column: Column<'_>) -> bool {
        self.specials == self.alphabet.specials() || self.alphabet.covers(column, self.specials)
    }

    /// The row of a column's only step, if it has one without a context.
    #[inline(always)]
    pub(crate) fn only_row(&self, column: Column<'_>) -> Option<u32> {
        let mut row = u32::MAX;
        self.alphabet.for_digits(column, self.specials, 0..1, |_, digit| row = digit);
        (self.order == 0 && self.alphabet.fits_bytes() && (row as usize) < self.radix()).then_some(row)
    }

    /// Writes the rows of the steps from `first` on.
    #[inline(always)]
    pub(crate) fn rows(&self, column: Column<'_>, first: usize, rows: &mut [u32]) {
        // A stream takes one step at a time.
        if let [row] = rows
            && let Some(only) = self.only_row(column.slice(first..first + 1))
        {
            *row = only;
        } else {
            self.many_rows(column, first, rows);
        }
    }

    fn many_rows(&self, column: Column<'_>, first: usize, rows: &mut [u32]) {
        hmm_vector::fastest(
            #[inline(always)]
            || self.write_rows(column, first, rows),
        );
    }

    #[inline(always)]
    fn write_rows(&self, column: Column<'_>, first: usize, rows: &mut [u32]) {
        let end = first + rows.len();
        if let Column::Letters(bytes) | Column::ByteCodes(bytes) = column {
            // Chunks take turns, which hides from the processor that each is read in order.
            hmm_vector::prefetch(bytes, end, rows.len());
        }
        self.alphabet.for_digits(column.slice(first..end), self.specials, rows.iter_mut(), |row, digit| *row = digit);
        let mut unit = 1;
        for lag in 1..=self.order {
            unit *= self.radix() as u32;
            let (absent, present) = rows.split_at_mut(lag.saturating_sub(first).min(end - first));
            absent.iter_mut().for_each(|row| *row += unit * (self.specials as u32 - 1));
            let earlier = column.slice(first.saturating_sub(lag)..end.saturating_sub(lag));
            self.alphabet.for_digits(earlier, self.specials, present.iter_mut(), |row, digit| *row += unit * digit);
        }
    }

    /// The codes of a step's context and symbol, oldest first.
    pub(super) fn window<'a>(
        &self,
        column: Column<'_>,
        step: usize,
        codes: &'a mut [u32; limits::ORDER + 1],
    ) -> &'a [u32] {
        let (codes, specials) = (&mut codes[..=self.order], self.alphabet.specials());
        codes.fill(Alphabet::MISSING);
        let present = column.slice(step.saturating_sub(self.order)..step + 1);
        let slots = codes.iter_mut().skip(self.order.saturating_sub(step));
        self.alphabet.for_digits(present, specials, slots, |code, digit| *code = digit.wrapping_sub(specials as u32));
        codes
    }

    /// The probability of a window that may hold codes without a digit; `row` has the digits before `codes`.
    pub(super) fn probability(&self, state: usize, row: usize, codes: &[u32]) -> f64 {
        let Some((&code, later)) = codes.split_first() else {
            return self.table.probabilities()[row * self.table.states() + state];
        };
        let digit = |code: u32| code.wrapping_add(self.specials as u32) as usize;
        let given = |&code: &u32| self.probability(state, row * self.radix() + digit(code), later);
        if digit(code) < self.radix() {
            return given(&code);
        }
        let members = self.alphabet.members(code);
        members.iter().map(given).sum::<f64>() / if later.is_empty() { 1.0 } else { members.len() as f64 }
    }

    /// Adds `weight` to the cells of a window, shared as in [`Contexts::symbol_counts`] where a code has no digit.
    pub(super) fn count_window(&self, state: usize, row: usize, codes: &[u32], weight: f64, cells: &mut [f64]) {
        let Some((&code, later)) = codes.split_first() else {
            cells[row * self.table.states() + state] += weight;
            return;
        };
        let digit = |code: u32| code.wrapping_add(self.specials as u32) as usize;
        let extended = |code: u32| row * self.radix() + digit(code);
        if digit(code) < self.radix() {
            return self.count_window(state, extended(code), later, weight, cells);
        }
        let members = self.alphabet.members(code);
        let probability = |&member: &u32| self.probability(state, extended(member), later);
        let total: f64 = members.iter().map(probability).sum();
        for member in members.iter().filter(|_| total > 0.0) {
            self.count_window(state, extended(*member), later, weight * (probability(member) / total), cells);
        }
    }

    /// Calls `each` with the first step of a batch and its rows, or none if a step has no row.
    #[inline(always)]
    pub(super) fn for_batches(
        &self,
        column: Column<'_>,
        steps: Range<usize>,
        mut each: impl FnMut(Range<usize>, Option<&[u32]>),
    ) {
        let mut rows = [0; BATCH];
        for first in steps.clone().step_by(BATCH) {
            let batch = first..steps.end.min(first + BATCH);
            let rows = &mut rows[..batch.len()];
            let tabled = self.has_rows_for(column.slice(first.saturating_sub(self.order)..batch.end));
            if tabled {
                self.rows(column, first, rows);
            }
            each(batch, tabled.then_some(rows));
        }
    }
}
