//! Named columns whose rows are divided into sequences.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::Tree;

use super::groups::Groups;
use super::header::Header;
use super::missing::Missing;
use super::series::Series;
use crate::data::spelling::key_of;
use crate::error::{Error, Result};
use crate::model::names::owned;

/// A table of named columns, which it borrows. A model finds its columns here by name, in any order.
///
/// ```
/// use hmm_model::{Emission, Frame, Model};
///
/// let part = Emission::poisson([2.0]).columns(["count"]);
/// let model = Model::builder(["any"]).start([1.0]).transitions([[1.0]]).emission(part).build()?;
/// let frame = Frame::new().column("site", &["a", "b", "a"]).column("count", &[3.0, 1.0, 4.0]).by(["site"])?;
/// assert_eq!(frame.keys(), ["a", "b"]);
/// assert_eq!(frame.read(&model)?.sequences()[0].numbers(0), [3.0, 4.0]);
/// # Ok::<(), hmm_model::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Frame<'a> {
    header: Header,
    /// A column that was not converted is `None`.
    columns: Vec<Option<Series<'a>>>,
    /// The rows of each sequence. Without them, all rows are one.
    sequences: Option<Vec<Range<usize>>>,
    keys: Vec<String>,
    order: Option<Vec<usize>>,
    pub(super) trees: Cow<'a, [Tree]>,
    na: Vec<String>,
    literal: Vec<String>,
}

impl<'a> Frame<'a> {
    /// No columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Some of the columns of a header, each with its index. [`Header::select`] says which ones a model reads.
    pub fn sparse(header: Header, given: impl IntoIterator<Item = (usize, Series<'a>)>) -> Self {
        let mut columns = vec![None; header.names().len()];
        given.into_iter().for_each(|(column, series)| columns[column] = Some(series));
        Self { header, columns, ..Self::default() }
    }

    /// Adds a column, whose rows are in the order in which the others were given.
    pub fn column(mut self, name: &str, values: impl Into<Series<'a>>) -> Self {
        let series = values.into();
        let order = self.order.as_ref().filter(|order| order.len() == series.rows());
        self.columns.push(Some(order.map(|order| series.gather(order)).unwrap_or(series)));
        self.header.push(name.to_owned());
        self
    }

    /// Further spellings of a missing value, such as `?` or `-999`.
    pub fn na<S: AsRef<str>>(self, words: impl IntoIterator<Item = S>) -> Self {
        Self { na: owned(words).to_vec(), ..self }
    }

    /// Words that a new model takes as symbols, levels or labels, though they often mean missing, as `None` does.
    pub fn literal<S: AsRef<str>>(self, words: impl IntoIterator<Item = S>) -> Self {
        Self { literal: owned(words).to_vec(), ..self }
    }

    /// Makes one sequence of the rows that agree in these columns, wherever they stand.
    pub fn by<S: AsRef<str>>(mut self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        if self.sequences.is_some() {
            return Err(Error::Invalid("the rows are already divided into sequences; say so in one way".into()));
        }
        self.rows()?;
        let columns: Vec<usize> = names.into_iter().map(|name| self.reserve(name.as_ref())).collect::<Result<_>>()?;
        let columns: Vec<&Series<'_>> = columns.into_iter().map(|column| self.series(column)).collect::<Result<_>>()?;
        let Groups { lengths, firsts, order } = Groups::of(&columns, self.missing())?;

        let words: Vec<_> = columns.iter().map(|column| column.words()).collect();
        let key = |row: usize| {
            let values = words.iter().map(|words| key_of(words.get(row).unwrap_or_default()));
            values.collect::<Vec<_>>().join(":")
        };
        self.keys = firsts.into_iter().map(key).collect();
        if let Some(order) = &order {
            self.columns.iter_mut().flatten().for_each(|series| *series = series.gather(order));
        }
        Self { order, ..self }.lengths(lengths)
    }

    /// Divides the rows into consecutive sequences.
    pub fn lengths(self, lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut end = 0;
        let range = |length| {
            let start = end;
            end = usize::saturating_add(end, length);
            start..end
        };
        let sequences = lengths.into_iter().map(range).collect();
        match self.rows()? {
            rows if rows == end => Ok(Self { sequences: Some(sequences), ..self }),
            rows => Err(Error::Invalid(format!(
                "the lengths add up to {end}, but there are {rows} rows; give a length to each sequence"
            ))),
        }
    }

    /// Makes a sequence of each of these ranges of rows, with a name for each or for none.
    pub fn pieces(self, sequences: Vec<Range<usize>>, keys: Vec<String>) -> Self {
        Self { sequences: Some(sequences), keys, ..self }
    }

    /// Gives each sequence the tree whose nodes its rows are.
    pub fn on_trees(self, trees: impl Into<Cow<'a, [Tree]>>) -> Self {
        Self { trees: trees.into(), ..self }
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Frame<'static> {
        let copy = |series: Series<'_>| series.gather(&(0..series.rows()).collect::<Vec<_>>());
        let Self { header, columns, sequences, keys, order, trees, na, literal } = self;
        let columns = columns.into_iter().map(|series| series.map(copy)).collect();
        Frame { header, columns, sequences, keys, order, trees: trees.into_owned().into(), na, literal }
    }

    /// The names of the columns.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The name of each sequence, if they have names.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The rows as they were given, sequence by sequence, if [`by`](Self::by) had to move them.
    pub fn order(&self) -> Option<&[usize]> {
        self.order.as_deref()
    }

    /// A column, with its rows sequence by sequence.
    pub fn get(&self, name: &str) -> Result<&Series<'a>> {
        self.series(self.header.find(name)?)
    }

    pub(crate) fn series(&self, column: usize) -> Result<&Series<'a>> {
        let absent = || Error::Invalid(format!("the column {:?} was not given", self.header.names()[column]));
        self.columns[column].as_ref().ok_or_else(absent)
    }

    pub(super) fn reserve(&mut self, name: &str) -> Result<usize> {
        self.header.reserve(name)
    }

    pub(crate) fn missing(&self) -> Missing<'_> {
        Missing { na: &self.na, literal: &self.literal }
    }

    /// The number of rows, which all columns must share.
    fn rows(&self) -> Result<usize> {
        let named = self.columns.iter().zip(self.header.names());
        let mut lengths = named.filter_map(|(series, name)| Some((series.as_ref()?.rows(), name)));
        let Some((rows, first)) = lengths.next() else { return Ok(0) };
        match lengths.find(|&(length, _)| length != rows) {
            None => Ok(rows),
            Some((length, name)) => Err(Error::Invalid(format!(
                "the column {name:?} has {length} rows, and {first:?} has {rows}; give each a value for every row"
            ))),
        }
    }

    /// The rows of each sequence.
    pub(crate) fn sequences(&self) -> Result<Cow<'_, [Range<usize>]>> {
        let rows = self.rows()?;
        let Some(sequences) = &self.sequences else { return Ok(std::iter::once(0..rows).collect()) };
        match sequences.iter().find(|range| range.start > range.end || range.end > rows) {
            None => Ok(sequences.into()),
            Some(range) => Err(Error::Invalid(format!("a sequence has the rows {range:?}, but there are {rows}"))),
        }
    }
}
