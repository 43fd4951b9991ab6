//! The values of one column of a frame.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::times;
use super::words::Words;
use crate::data::{Alphabet, Column, Strided};

/// One column as its owner holds it. Slices and vectors of `f64`, `f32`, `i64`, `bool` and `&str` convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Series<'a> {
    /// Numbers; NaN is a missing value.
    Numbers(Cow<'a, [f64]>),
    /// Numbers that are spaced out, or in single precision.
    Strided(Strided<'a>),
    /// Whole numbers. As ids, labels or symbols they keep every digit.
    Integers(Cow<'a, [i64]>),
    /// Times since 1970, or spans of time. They are read as days.
    Times {
        /// `i64::MIN` is a missing value, as in NumPy.
        ticks: Cow<'a, [i64]>,
        /// The length of one tick.
        nanoseconds: u64,
    },
    /// A letter for each row.
    Letters(Cow<'a, [u8]>),
    /// Text.
    Words(Words<'a>),
    /// Letters that were turned into the [byte codes](Column::ByteCodes) of an alphabet.
    Coded(&'a Alphabet, &'a [u8]),
}

impl<'a> Series<'a> {
    /// The number of values.
    pub fn rows(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Strided(values) => values.steps(),
            Self::Integers(values) | Self::Times { ticks: values, .. } => values.len(),
            Self::Letters(values) => values.len(),
            Self::Words(words) => words.codes().len(),
            Self::Coded(_, codes) => codes.len(),
        }
    }

    /// Whether the values are letters or words.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::Letters(_) | Self::Words(_) | Self::Coded(..))
    }

    /// The values as words. A number is spelled as briefly as possible, so that 3.0 and 3 are one word.
    pub fn words(&self) -> Words<'_> {
        let of_numbers = |values: Strided<'_>| {
            let keys = (0..values.steps()).map(|row| key_of_number(values.get(row)));
            let spell = |row| match values.get(row) + 0.0 {
                value if values.is_single() && value.fract() != 0.0 => (value as f32).to_string(),
                value => value.to_string(),
            };
            factorise(keys, spell)
        };
        match self {
            Self::Words(words) => words.borrowed(),
            Self::Numbers(values) => of_numbers(Strided::new(values, 1)),
            Self::Strided(values) => of_numbers(*values),
            Self::Integers(values) => {
                factorise(values.iter().map(|&value| Some(value as u64)), |row| values[row].to_string())
            }
            Self::Times { ticks, .. } => {
                let keys = ticks.iter().map(|&tick| (tick != i64::MIN).then_some(tick as u64));
                factorise(keys, |row| ticks[row].to_string())
            }
            Self::Letters(letters) => {
                factorise(letters.iter().map(|&letter| Some(letter.into())), |row| char::from(letters[row]).into())
            }
            Self::Coded(alphabet, codes) => {
                Words::coded(alphabet.symbols(), codes.iter().map(|&code| code.into()).collect::<Vec<_>>())
            }
        }
    }

    /// The values, if they are numbers or times. Those in floating point are not copied.
    pub(super) fn numbers(&self) -> Option<Numbers<'_>> {
        Some(match self {
            Self::Numbers(values) => Numbers::Borrowed(Column::Numbers(values)),
            Self::Strided(values) => Numbers::Borrowed(Column::Strided(*values)),
            Self::Integers(values) => Numbers::Converted(values.iter().map(|&value| value as f64).collect()),
            Self::Times { ticks, nanoseconds } => {
                let days = |&tick: &i64| match tick {
                    i64::MIN => f64::NAN,
                    _ => times::days(i128::from(tick) * i128::from(*nanoseconds)),
                };
                Numbers::Converted(ticks.iter().map(days).collect())
            }
            Self::Letters(_) | Self::Words(_) | Self::Coded(..) => return None,
        })
    }

    /// A copy of these rows, in this order.
    pub(super) fn gather(&self, rows: &[usize]) -> Series<'static> {
        fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Cow<'static, [T]> {
            rows.iter().map(|&row| values[row]).collect()
        }
        match self {
            Self::Numbers(values) => Series::Numbers(pick(values, rows)),
            Self::Strided(values) => Series::Numbers(rows.iter().map(|&row| values.get(row)).collect()),
            Self::Integers(values) => Series::Integers(pick(values, rows)),
            Self::Times { ticks, nanoseconds } => Series::Times { ticks: pick(ticks, rows), nanoseconds: *nanoseconds },
            Self::Letters(values) => Series::Letters(pick(values, rows)),
            Self::Words(_) | Self::Coded(..) => {
                let words = self.words();
                Series::Words(words.with_codes(pick(words.codes(), rows)))
            }
        }
    }
}

/// The numbers of a series.
pub(super) enum Numbers<'a> {
    Borrowed(Column<'a>),
    Converted(Vec<f64>),
}

/// Keys below this are looked up in a table, which is several times as fast as hashing them.
const SMALL_KEYS: u64 = 1024;

/// A key that equal numbers share. That of a small whole number is itself.
fn key_of_number(value: f64) -> Option<u64> {
    let whole = value as u64;
    match value {
        _ if whole < SMALL_KEYS && whole as f64 == value => Some(whole),
        // The complement of a float's bits is small only for a NaN.
        _ => (!value.is_nan()).then_some(!value.to_bits()),
    }
}

/// Numbers the distinct keys in order of first appearance. `spell` gives the word of a row.
fn factorise(keys: impl Iterator<Item = Option<u64>>, spell: impl Fn(usize) -> String) -> Words<'static> {
    let mut small = [Alphabet::MISSING; SMALL_KEYS as usize];
    let mut large = FxHashMap::default();
    let mut distinct = Vec::new();
    let code = |(row, key): (usize, Option<u64>)| {
        let code = match key {
            None => return Alphabet::MISSING,
            Some(key @ ..SMALL_KEYS) => &mut small[key as usize],
            Some(key) => large.entry(key).or_insert(Alphabet::MISSING),
        };
        if *code == Alphabet::MISSING {
            *code = distinct.len() as u32;
            distinct.push(spell(row));
        }
        *code
    };
    let codes: Vec<u32> = keys.enumerate().map(code).collect();
    Words::coded(distinct, codes)
}

/// Converts borrowed slices, arrays and vectors of one element type.
macro_rules! from_lists {
    ($element:ty, |$list:ident| $series:expr) => {
        impl<'a> From<&'a [$element]> for Series<'a> {
            fn from($list: &'a [$element]) -> Self {
                $series
            }
        }

        impl<'a, const N: usize> From<&'a [$element; N]> for Series<'a> {
            fn from(list: &'a [$element; N]) -> Self {
                list.as_slice().into()
            }
        }

        impl<'a> From<&'a Vec<$element>> for Series<'a> {
            fn from(list: &'a Vec<$element>) -> Self {
                list.as_slice().into()
            }
        }
    };
}

from_lists!(f64, |numbers| Self::Numbers(numbers.into()));
from_lists!(f32, |numbers| Self::Strided(Strided::from_f32(numbers, 1)));
from_lists!(i64, |numbers| Self::Integers(numbers.into()));
from_lists!(&'a str, |words| Self::Words(words.iter().map(Some).collect()));
from_lists!(String, |words| Self::Words(words.iter().map(Some).collect()));
from_lists!(bool, |truths| {
    let codes: Vec<u32> = truths.iter().map(|&truth| truth.into()).collect();
    Self::Words(Words::coded(["False", "True"], codes))
});

impl From<Vec<f64>> for Series<'_> {
    fn from(numbers: Vec<f64>) -> Self {
        Self::Numbers(numbers.into())
    }
}

impl<'a> From<Words<'a>> for Series<'a> {
    fn from(words: Words<'a>) -> Self {
        Self::Words(words)
    }
}
