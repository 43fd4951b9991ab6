//! Observations, held column by column.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

/// The borrowed values of one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column<'a> {
    /// Symbols as the letters of a FASTA record, in either case.
    Letters(&'a [u8]),
    /// Symbols by name. Each use looks them up, so [codes](crate::Alphabet::encode) are faster.
    Words(&'a [&'a str]),
    /// Symbols by their index in the alphabet, or [`Alphabet::MISSING`](crate::Alphabet::MISSING).
    Codes(&'a [u32]),
    /// Codes cut to one byte, as [`Alphabet::letter_codes`](crate::Alphabet::letter_codes) gives them.
    ByteCodes(&'a [u8]),
    /// Numbers; NaN is a missing value.
    Numbers(&'a [f64]),
}

impl Column<'_> {
    /// The number of values.
    #[inline]
    pub fn steps(&self) -> usize {
        match self {
            Self::Letters(values) | Self::ByteCodes(values) => values.len(),
            Self::Words(values) => values.len(),
            Self::Codes(values) => values.len(),
            Self::Numbers(values) => values.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn slice(self, steps: Range<usize>) -> Self {
        match self {
            Self::Letters(values) => Self::Letters(&values[steps]),
            Self::Words(values) => Self::Words(&values[steps]),
            Self::Codes(values) => Self::Codes(&values[steps]),
            Self::ByteCodes(values) => Self::ByteCodes(&values[steps]),
            Self::Numbers(values) => Self::Numbers(&values[steps]),
        }
    }
}

/// The owned values of one column; see [`Column`].
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Symbols by their index in the alphabet.
    Codes(Vec<u32>),
    /// Codes cut to one byte.
    ByteCodes(Vec<u8>),
    /// Numbers; NaN is a missing value.
    Numbers(Vec<f64>),
}

impl Values {
    /// Borrows the values.
    #[inline]
    pub fn column(&self) -> Column<'_> {
        match self {
            Self::Codes(values) => Column::Codes(values),
            Self::ByteCodes(values) => Column::ByteCodes(values),
            Self::Numbers(values) => Column::Numbers(values),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Store<'a> {
    One(Column<'a>),
    Borrowed(&'a [Column<'a>]),
    Owned(&'a [Values]),
    /// Column-major numbers, and the length of a column.
    Matrix(&'a [f64], usize),
}

/// One sequence of observations: a cheap view of columns, in the order of [`Model::inputs`](crate::Model::inputs).
///
/// It is made by `into()` from letters (`"ACGT"`, `b"ACGT"`), words (`&["rain", "sun"]`), codes (`&[0u32, 1]`),
/// numbers (`&[0.5, 1.5]`), a nalgebra matrix with one row per step, or a slice of [`Column`]s or [`Values`].
#[derive(Clone, Copy, Debug)]
pub struct Sequence<'a> {
    store: Store<'a>,
    first_column: usize,
    width: usize,
    first_step: usize,
    steps: usize,
    /// Whether the columns differ in length, which binding reports.
    pub(crate) ragged: bool,
}

impl<'a> Sequence<'a> {
    #[inline]
    fn new(store: Store<'a>, mut lengths: impl ExactSizeIterator<Item = usize>) -> Self {
        let (width, first) = (lengths.len(), lengths.next().unwrap_or(0));
        let (least, most) = lengths.fold((first, first), |(least, most), length| (least.min(length), most.max(length)));
        Self { store, first_column: 0, width, first_step: 0, steps: least, ragged: least != most }
    }

    /// A single observation of several numeric columns.
    #[inline]
    pub fn row(numbers: &'a [f64]) -> Self {
        Self::new(Store::Matrix(numbers, 1), numbers.iter().map(|_| 1))
    }

    /// The number of observations.
    #[inline]
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The number of columns.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Some of the steps. Panics, as slicing does, if they are out of range.
    #[inline]
    pub fn slice(self, steps: Range<usize>) -> Self {
        assert!(steps.start <= steps.end && steps.end <= self.steps, "steps {steps:?} of {}", self.steps);
        Self { first_step: self.first_step + steps.start, steps: steps.len(), ..self }
    }

    #[inline]
    pub(crate) fn select(self, columns: Range<usize>) -> Self {
        Self { first_column: self.first_column + columns.start, width: columns.len(), ..self }
    }

    /// One of the columns. Panics if there is no such column.
    #[inline(always)]
    pub fn column(&self, column: usize) -> Column<'a> {
        assert!(column < self.width, "no such column");
        let column = self.first_column + column;
        let whole = match self.store {
            Store::One(only) => only,
            Store::Borrowed(columns) => columns[column],
            Store::Owned(columns) => columns[column].column(),
            Store::Matrix(values, rows) => Column::Numbers(&values[column * rows..][..rows]),
        };
        whole.slice(self.first_step..self.first_step + self.steps)
    }

    /// A column of numbers; empty if it holds symbols.
    #[inline(always)]
    pub fn numbers(&self, column: usize) -> &'a [f64] {
        match self.column(column) {
            Column::Numbers(values) => values,
            _ => &[],
        }
    }
}

impl<'a> From<Column<'a>> for Sequence<'a> {
    #[inline]
    fn from(column: Column<'a>) -> Self {
        Self::new(Store::One(column), [column.steps()].into_iter())
    }
}

impl<'a> From<&Sequence<'a>> for Sequence<'a> {
    #[inline]
    fn from(sequence: &Self) -> Self {
        *sequence
    }
}

/// Converts slices, arrays and vectors of one element type.
macro_rules! from_lists {
    ($element:ty, |$list:ident| $sequence:expr) => {
        impl<'a> From<&'a [$element]> for Sequence<'a> {
            #[inline]
            fn from($list: &'a [$element]) -> Self {
                $sequence
            }
        }

        impl<'a, const N: usize> From<&'a [$element; N]> for Sequence<'a> {
            #[inline]
            fn from(list: &'a [$element; N]) -> Self {
                list.as_slice().into()
            }
        }

        impl<'a> From<&'a Vec<$element>> for Sequence<'a> {
            #[inline]
            fn from(list: &'a Vec<$element>) -> Self {
                list.as_slice().into()
            }
        }
    };
}

from_lists!(u8, |letters| Column::Letters(letters).into());
from_lists!(&'a str, |words| Column::Words(words).into());
from_lists!(u32, |codes| Column::Codes(codes).into());
from_lists!(f64, |numbers| Column::Numbers(numbers).into());
from_lists!(Column<'a>, |columns| Self::new(Store::Borrowed(columns), columns.iter().map(Column::steps)));
from_lists!(Values, |columns| Self::new(Store::Owned(columns), columns.iter().map(|values| values.column().steps())));

impl<'a> From<&'a str> for Sequence<'a> {
    fn from(letters: &'a str) -> Self {
        letters.as_bytes().into()
    }
}

impl<'a> From<&'a String> for Sequence<'a> {
    fn from(letters: &'a String) -> Self {
        letters.as_bytes().into()
    }
}

impl<'a> From<&'a DMatrix<f64>> for Sequence<'a> {
    fn from(matrix: &'a DMatrix<f64>) -> Self {
        Self::new(Store::Matrix(matrix.as_slice(), matrix.nrows()), (0..matrix.ncols()).map(|_| matrix.nrows()))
    }
}

impl<'a> From<&'a DVector<f64>> for Sequence<'a> {
    fn from(vector: &'a DVector<f64>) -> Self {
        vector.as_slice().into()
    }
}
