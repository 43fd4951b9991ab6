//! From a frame's columns to the sequences and the labels that a model reads.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::Tree;

use super::field::{Content, Field};
use super::missing::Missing;
use super::series::{Numbers, Series};
use super::table::Frame;
use super::times::Clock;
use super::words::Role;
use crate::data::alphabet::NO_CODE;
use crate::data::spelling::{truth_of, value_of};
use crate::data::{Allele, Alphabet, Column, CowColumn, Domain, Labels, Sequence, Values};
use crate::error::{Error, Result};
use crate::model::Model;

/// An error is the row, and the cause with its remedy.
type Read<T> = std::result::Result<T, (usize, String)>;

/// The columns of a [`Frame`] in the order and the form that a model reads. A reference to it yields the sequences.
#[derive(Clone, Debug)]
pub struct Encoded<'a> {
    columns: Vec<CowColumn<'a>>,
    rows: Cow<'a, [Range<usize>]>,
    trees: &'a [Tree],
}

impl Encoded<'_> {
    /// The observations of every sequence.
    pub fn sequences(&self) -> Vec<Sequence<'_>> {
        let all = Sequence::of_columns(&self.columns);
        let sequence = |(index, rows): (usize, &Range<usize>)| {
            let sequence = all.slice(rows.clone());
            self.trees.get(index).map_or(sequence, |tree| sequence.on_tree(tree))
        };
        self.rows.iter().enumerate().map(sequence).collect()
    }

    /// Each column's new values, or `None` where the frame's own are read.
    pub fn into_converted(self) -> Vec<Option<Values>> {
        let converted = |column| match column {
            CowColumn::Borrowed(_) => None,
            CowColumn::Owned(values) => Some(values),
        };
        self.columns.into_iter().map(converted).collect()
    }
}

impl<'a> IntoIterator for &'a Encoded<'_> {
    type Item = Sequence<'a>;
    type IntoIter = std::vec::IntoIter<Sequence<'a>>;

    fn into_iter(self) -> Self::IntoIter {
        self.sequences().into_iter()
    }
}

impl Frame<'_> {
    /// Finds a model's columns by name, and turns words into its codes. Numbers in floating point are not copied.
    pub fn read(&self, model: &Model) -> Result<Encoded<'_>> {
        self.read_fields(&Field::of(model))
    }

    /// As [`Frame::read`], for any fields.
    pub fn read_fields(&self, fields: &[Field<'_>]) -> Result<Encoded<'_>> {
        if fields.is_empty() {
            return Err(Error::Invalid("the model has no emissions to read a frame with; add some".into()));
        }
        let rows = self.sequences()?;
        let with_columns = Field::with_columns(fields);
        let names: Vec<_> = with_columns.iter().map(|field| field.name).collect();
        let mut columns = Vec::with_capacity(fields.len());
        for (field, column) in with_columns.iter().zip(self.header().select(&names)?) {
            let read = read(self.series(column)?, field.content, self.missing());
            columns.push(read.map_err(|(row, cause)| self.refusal(&rows, column, row, cause))?);
        }
        for (index, values) in Field::derive(fields, Sequence::of_columns(&columns))? {
            columns.insert(index, Values::Numbers(values).into());
        }
        Ok(Encoded { columns, rows, trees: &self.trees })
    }

    /// The labels in a column. A missing value leaves its step unlabelled.
    ///
    /// They are spelled as among the `known` labels of a model. Without those they are a new model's.
    pub fn labels(&self, name: &str, known: &[String]) -> Result<Labels> {
        let words = self.get(name)?.words();
        let found;
        let known = if known.is_empty() {
            found = words.vocabulary(Some(name), Role::Label, self.missing())?;
            &found
        } else {
            known
        };
        let alphabet = Alphabet::new(known, None).ok();
        let label = |word| match alphabet.as_ref().map(|alphabet| self.missing().code(alphabet, word)) {
            None | Some(Some(Alphabet::MISSING)) => None,
            Some(Some(code)) => known.get(code as usize).map(String::as_str),
            // Training refuses it, and suggests a label that the model has.
            Some(None) => Some(word),
        };
        let names: Vec<Option<&str>> = words.distinct().iter().map(label).collect();
        let mut labels = Labels::new();
        let mut indices = vec![None; names.len()];
        for rows in self.sequences()?.iter() {
            labels.push_coded(&words.codes()[rows.clone()], &names, &mut indices);
        }
        Ok(labels)
    }

    #[cold]
    fn refusal(&self, sequences: &[Range<usize>], column: usize, row: usize, cause: String) -> Error {
        let column = self.header().name_of(column, self.header().names().len() > 1).map(|name| format!("{name:?}"));
        match sequences.iter().position(|rows| rows.contains(&row)) {
            Some(index) => {
                Error::Observation { position: row - sequences[index].start + 1, column, cause }.within(index)
            }
            None => Error::Observation { position: row + 1, column, cause },
        }
    }
}

fn read<'a>(series: &'a Series<'_>, content: Content<'_>, missing: Missing<'_>) -> Read<CowColumn<'a>> {
    let from_words = |read: &mut dyn FnMut(&str) -> _| Ok(Values::Numbers(series.words().map(f64::NAN, read)?).into());
    match (content, series) {
        (Content::Symbols(alphabet), _) => symbols(series, alphabet, missing),
        (Content::Indicator(indicator), _) => from_words(&mut |word| indicator.value(word, missing)),
        (Content::Words | Content::Any | Content::Derived(_), _) => {
            Err((0, "say whether the column holds symbols or numbers".into()))
        }
        (Content::Numbers(_), Series::Times { ticks, .. }) if !ticks.is_empty() => {
            Err((0, "a date or a span of time is no real number; convert the column, or leave it out".into()))
        }
        (_, _) if let Some(numbers) = series.numbers() => Ok(without_listed(numbers, missing)),
        (Content::Numbers(domain), _) => from_words(&mut |word| number(word, domain, missing)),
        (Content::Times, _) => {
            let mut clock = Clock::default();
            from_words(&mut |word| match clock.date(word) {
                _ if missing.is_no_number(word) => Ok(f64::NAN),
                Ok(None) => clock.number(number(word, Domain::COVARIATE, missing)?),
                date => date.map(Option::unwrap_or_default),
            })
        }
    }
}

/// Numbers, with NaN for those that `na` lists.
fn without_listed<'a>(numbers: Numbers<'a>, missing: Missing<'_>) -> CowColumn<'a> {
    let listed: Vec<f64> = missing.na.iter().filter_map(|word| word.parse().ok()).collect();
    let mut values = match numbers {
        Numbers::Borrowed(column) if listed.is_empty() => return CowColumn::Borrowed(column),
        Numbers::Borrowed(column) => Sequence::from(column).values(0).collect(),
        Numbers::Converted(values) => values,
    };
    for absent in listed {
        values.iter_mut().filter(|value| **value == absent).for_each(|value| *value = f64::NAN);
    }
    Values::Numbers(values).into()
}

/// The number that a word stands for.
fn number(word: &str, domain: Domain, missing: Missing<'_>) -> std::result::Result<f64, String> {
    match word.trim().parse().ok().or_else(|| truth_of(word)) {
        _ if missing.is_no_number(word.trim()) => Ok(f64::NAN),
        Some(value) => Ok(value),
        None if domain == Domain::ALLELE => Ok(Allele::code(word)),
        None => Err(format!("{word:?} is not a number; correct it, or make it a missing value")),
    }
}

/// The letters or the codes of a column of symbols.
///
/// A number stands for the symbol that spells it. If no symbol is a number, it is an index into the symbols.
fn symbols<'a>(series: &'a Series<'_>, alphabet: &Alphabet, missing: Missing<'_>) -> Read<CowColumn<'a>> {
    match series {
        Series::Letters(letters) if alphabet.is_of_letters() && missing.na.is_empty() => {
            return Ok(CowColumn::Borrowed(Column::Letters(letters)));
        }
        Series::Coded(coded_for, codes) if *coded_for == alphabet => {
            return Ok(CowColumn::Borrowed(Column::ByteCodes(codes)));
        }
        Series::Coded(..) => {
            return Err((0, "the letters were read for other symbols; read them for this model".into()));
        }
        _ => {}
    }
    let are_indices = !series.is_text() && alphabet.listed_symbols().all(|symbol| value_of(symbol).is_none());
    // Spelling each number is slow for a large alphabet, so it is left to those that have no code as they are.
    if missing.na.is_empty()
        && let Some(codes) = codes_of_numbers(series, alphabet, are_indices)
    {
        return Ok(Values::Codes(codes).into());
    }
    // Among words, a number that is no symbol may have been meant as an index, so it is not the unknown symbol.
    let must_be_listed = !series.is_text() && alphabet.listed_symbols().any(|symbol| value_of(symbol).is_none());
    let count = alphabet.symbols().len();
    let code = |word: &str| match missing.code(alphabet, word) {
        Some(Alphabet::MISSING) => Ok(Alphabet::MISSING),
        _ if are_indices => word.parse().ok().filter(|&index: &u32| (index as usize) < count).ok_or_else(|| {
            format!("{word} is no index of a symbol; give the symbols themselves, or 0 to {}", count - 1)
        }),
        code => code
            .filter(|&code| !must_be_listed || Some(code) != alphabet.unknown())
            .or_else(|| alphabet.letter(word).filter(|_| series.is_text()))
            .ok_or_else(|| alphabet.refusal(word)),
    };
    Ok(Values::Codes(series.words().map(Alphabet::MISSING, code)?).into())
}

/// A value as its own code, or [`NO_CODE`] if it is not below `count`.
#[inline(always)]
fn index_below(count: u64, value: u64) -> u32 {
    if value < count { value as u32 } else { NO_CODE }
}

/// [`index_below`] for a whole column, in vectors.
fn indices_below(count: u64, values: &[i64]) -> Vec<u32> {
    let mut codes = vec![0; values.len()];
    hmm_vector::fastest(
        #[inline(always)]
        || {
            for (code, &value) in codes.iter_mut().zip(values) {
                *code = index_below(count, value as u64);
            }
        },
    );
    codes
}

/// The codes of a column of numbers, if each is missing or has a code.
fn codes_of_numbers(series: &Series<'_>, alphabet: &Alphabet, are_indices: bool) -> Option<Vec<u32>> {
    let (count, table) = (alphabet.symbols().len() as u64, alphabet.codes_of_whole_values());
    let last = table.len().checked_sub(1)? as u64;
    let are_indices = are_indices || alphabet.counts_from_zero();
    let of_whole = |value: u64| match are_indices {
        true => index_below(count, value),
        false => table[value.min(last) as usize],
    };
    let of_float = |value: f64| {
        // Adding this leaves a small whole number in the lowest bits. Neither that nor a mask needs a branch.
        const ROUNDER: f64 = (1u64 << 52) as f64;
        let rounded = value + ROUNDER;
        let is_fraction = u64::from(rounded - ROUNDER != value);
        let code = of_whole(rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) | is_fraction.wrapping_neg());
        code | u32::from(value.is_nan()).wrapping_neg() & Alphabet::MISSING
    };
    let (mut codes, value_at): (Vec<u32>, &dyn Fn(usize) -> f64) = match series {
        Series::Integers(values) if are_indices => (indices_below(count, values), &|row| values[row] as f64),
        Series::Integers(values) => {
            (values.iter().map(|&value| table[(value as u64).min(last) as usize]).collect(), &|row| values[row] as f64)
        }
        Series::Numbers(values) => (values.iter().copied().map(of_float).collect(), &|row| values[row]),
        Series::Strided(values) => {
            ((0..values.steps()).map(|row| of_float(values.get(row))).collect(), &|row| values.get(row))
        }
        _ => return None,
    };
    let lacks_codes = hmm_vector::fastest(
        #[inline(always)]
        || codes.iter().fold(false, |any, &code| any | (code == NO_CODE)),
    );
    if lacks_codes {
        for (row, code) in codes.iter_mut().enumerate().filter(|(_, code)| **code == NO_CODE) {
            *code = alphabet.code_of_value(value_at(row))?;
        }
    }
    Some(codes)
}
