//! One of Python's columns as a series of the library, and its distinct values.

use markova::Series;
use markova::model::{Numbering, Texts, Words, WordsBuilder};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyList, PyString, PyTuple};

use crate::data::{contiguous, strided};
use crate::error::{Result, invalid};
use crate::hmm::Vector;

/// One column, as `_columns.for_extension` gives it.
pub enum Column<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
    Integers(PyReadonlyArray1<'py, i64>),
    Letters(PyReadonlyArray1<'py, u8>),
    /// With the nanoseconds of a tick.
    Times(PyReadonlyArray1<'py, i64>, u64),
    /// The words, each row's code, and whether the words were declared.
    Coded(Texts, PyReadonlyArray1<'py, u32>, bool),
    /// Python's objects, among which is text.
    Text(Series<'static>),
}

impl<'py> FromPyObject<'_, 'py> for Column<'py> {
    type Error = PyErr;

    fn extract(column: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(array) = column.cast::<PyArray1<f64>>() {
            Self::Double(array.try_readonly()?)
        } else if let Ok(array) = column.cast::<PyArray1<f32>>() {
            Self::Single(array.try_readonly()?)
        } else if let Ok(array) = column.cast::<PyArray1<i64>>() {
            Self::Integers(array.try_readonly()?)
        } else if let Ok(array) = column.cast::<PyArray1<u8>>() {
            Self::Letters(array.try_readonly()?)
        } else if !column.is_instance_of::<PyTuple>() {
            of_objects(&column)?
        } else if column.len()? == 2 {
            let (ticks, nanoseconds) = column.extract()?;
            Self::Times(ticks, nanoseconds)
        } else {
            let (words, codes, is_declared): (Bound<'py, PyAny>, _, _) = column.extract()?;
            Self::Coded(texts_of(&words)?, codes, is_declared)
        })
    }
}

/// A list of strings, or [`ArrowStrings`].
fn texts_of(words: &Bound<'_, PyAny>) -> PyResult<Texts> {
    if let Ok(list) = words.cast::<PyList>() {
        let mut texts = Texts::default();
        for word in list {
            texts.push(word.cast::<PyString>()?.to_str()?);
        }
        return Ok(texts);
    }
    let strings: ArrowStrings<'_> = words.extract()?;
    let mut texts = Texts::default();
    strings.for_each(|text| texts.push(text))?;
    Ok(texts)
}

/// Strings as Arrow holds them: where each begins and the last ends, and their bytes.
#[derive(FromPyObject)]
pub struct ArrowStrings<'py>(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, u8>);

impl ArrowStrings<'_> {
    fn for_each<'a>(&'a self, mut visit: impl FnMut(&'a str)) -> Result<()> {
        let damaged = || invalid("a column of text is not UTF-8; decode it first");
        let (bounds, bytes) = (contiguous(&self.0)?, contiguous(&self.1)?);
        let (Some(&first), Some(&last)) = (bounds.first(), bounds.last()) else { return Ok(()) };
        let text = bytes.get(first as usize..last as usize).and_then(|bytes| str::from_utf8(bytes).ok());
        let text = text.ok_or_else(damaged)?;
        for ends in bounds.windows(2) {
            visit(
                text.get(ends[0].wrapping_sub(first) as usize..ends[1].wrapping_sub(first) as usize)
                    .ok_or_else(damaged)?,
            );
        }
        Ok(())
    }
}

/// The first row of each distinct string, and each row's index among those.
#[pyfunction]
pub fn number_strings<'py>(
    py: Python<'py>,
    strings: ArrowStrings<'py>,
) -> Result<(Vector<'py, i64>, Vector<'py, i32>)> {
    let (mut numbering, mut firsts) = (Numbering::default(), Vec::new());
    let mut codes = Vec::with_capacity(strings.0.len());
    // The names of sequences come in runs, which need no search. Other columns would only pay for the comparison.
    let (mut latest, mut repeats) = (("", 0), 0_i32);
    strings.for_each(|text| {
        let code = if repeats > 0 && text == latest.0 { latest.1 } else { numbering.number(text) };
        repeats = (repeats + if code == latest.1 { 1 } else { -1 }).clamp(-8, 8);
        latest = (text, code);
        if code as usize == firsts.len() {
            firsts.push(codes.len() as i64);
        }
        codes.push(code as i32);
    })?;
    Ok((firsts.into_pyarray(py), codes.into_pyarray(py)))
}

/// A list of objects as numbers, or as words if any is text.
fn of_objects<'py>(objects: &Bound<'py, PyAny>) -> PyResult<Column<'py>> {
    let simplify = objects.py().import("markova._columns")?.getattr("as_cell")?;
    // A cell is None, a float or a string.
    let as_cell = |object: PyResult<Bound<'py, PyAny>>| match object? {
        object if object.is_none() || object.is_instance_of::<PyFloat>() || object.is_instance_of::<PyString>() => {
            Ok(object)
        }
        object => simplify.call1((object,)),
    };
    let mut numbers = Vec::new();
    for cell in objects.try_iter()?.map(as_cell) {
        match cell? {
            cell if cell.is_instance_of::<PyString>() => break,
            cell => numbers.push(cell.extract::<Option<f64>>()?.unwrap_or(f64::NAN)),
        }
    }
    if numbers.len() == objects.len()? {
        return Ok(Column::Double(numbers.into_pyarray(objects.py()).try_readonly()?));
    }
    let mut words = WordsBuilder::default();
    for cell in objects.try_iter()?.map(as_cell) {
        let cell = cell?;
        if let Ok(word) = cell.cast::<PyString>() {
            words.push(Some(word.to_str()?));
        } else {
            let number = cell.extract::<Option<f64>>()?.filter(|number| !number.is_nan());
            words.push(number.map(|number| number.to_string()).as_deref());
        }
    }
    Ok(Column::Text(words.finish().into()))
}

impl Column<'_> {
    pub fn series(&self) -> Result<Series<'_>> {
        Ok(match self {
            Self::Double(array) => match array.as_slice() {
                Ok(values) => values.into(),
                Err(_) => Series::Strided(strided(array)?),
            },
            Self::Single(array) => Series::Strided(strided(array)?),
            Self::Integers(array) => contiguous(array)?.into(),
            Self::Letters(array) => Series::Letters(contiguous(array)?.into()),
            Self::Times(ticks, nanoseconds) => {
                Series::Times { ticks: contiguous(ticks)?.into(), nanoseconds: *nanoseconds }
            }
            Self::Coded(words, codes, is_declared) => Words::in_place(words, contiguous(codes)?, *is_declared).into(),
            Self::Text(text) => text.words().into(),
        })
    }
}

/// The first row of each distinct value of a column, and each row's index among those. It is −1 for a missing value.
#[pyfunction]
pub fn factorise<'py>(py: Python<'py>, column: Column<'py>) -> Result<(Vector<'py, i64>, Vector<'py, i64>)> {
    let series = column.series()?;
    let words = series.words();
    let mut firsts = vec![-1; words.distinct().len() + 1];
    let place_of = |code: u32| words.distinct().len().min(code as usize);
    for (row, &code) in words.codes().iter().enumerate().rev() {
        firsts[place_of(code)] = row as i64;
    }
    firsts.pop();
    let mut indices = vec![-1; firsts.len() + 1];
    let seen = indices.iter_mut().zip(&firsts).filter(|(_, first)| **first >= 0);
    seen.zip(0..).for_each(|((slot, _), index)| *slot = index);
    firsts.retain(|&first| first >= 0);
    Ok((firsts.into_pyarray(py), PyArray1::from_iter(py, words.codes().iter().map(|&code| indices[place_of(code)]))))
}
