//! Python's tables as frames, and the fields that a model reads from them.

use markova::model::{
    Allele, Content, Derived, Domain, Field, Groups, Header, Indicator, Missing, Numbering, Texts, Words, WordsBuilder,
};
use markova::{Frame, Series};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PySlice, PyString, PyTuple};

use crate::data::{Alphabet, as_array, contiguous, strided};
use crate::error::{Failure, Result, invalid};
use crate::hmm::Vector;
use crate::model::Model;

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
    fn series(&self) -> Result<Series<'_>> {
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

/// A `_table.Table`. Only the columns that are asked for are converted.
pub struct Table<'py> {
    table: Bound<'py, PyAny>,
    pub header: Header,
    /// Each converted column with its index, in order.
    columns: Vec<(usize, Column<'py>)>,
}

impl<'py> FromPyObject<'_, 'py> for Table<'py> {
    type Error = PyErr;

    fn extract(table: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let py = table.py();
        let names: Vec<String> = table.getattr(intern!(py, "names"))?.extract()?;
        let mut header = match table.getattr(intern!(py, "is_named"))?.is_truthy()? {
            false => Header::numbered(names.len()),
            true if table.getattr(intern!(py, "is_series"))?.is_truthy()? => Header::lone(&names[0]),
            true => Header::named(names),
        };
        for name in table.getattr(intern!(py, "reserved"))?.try_iter()? {
            header.reserve(name?.extract()?).map_err(Failure::from)?;
        }
        Ok(Self { table: table.to_owned(), header, columns: Vec::new() })
    }
}

impl<'py> Table<'py> {
    /// Converts the columns with these indices.
    pub fn convert(&mut self, columns: &[usize]) -> PyResult<()> {
        let mut columns = columns.to_vec();
        columns.sort_unstable();
        columns.dedup();
        for index in columns {
            let given = self.table.call_method1(intern!(self.table.py(), "for_extension"), (index,))?;
            self.columns.push((index, given.extract()?));
        }
        Ok(())
    }

    /// The columns that were converted, divided into the table's sequences.
    pub fn frame(&self) -> PyResult<Frame<'_>> {
        let py = self.table.py();
        let series = self.columns.iter().map(|(index, column)| Ok((*index, column.series()?)));
        let frame = Frame::sparse(self.header.clone(), series.collect::<Result<Vec<_>>>()?);
        let na: Vec<String> = self.table.getattr(intern!(py, "na"))?.extract()?;
        let lengths: Vec<usize> =
            self.table.getattr(intern!(py, "rows"))?.getattr(intern!(py, "lengths"))?.extract()?;
        // Without columns there are no rows to divide.
        Ok(if self.columns.is_empty() { frame } else { frame.na(na).lengths(lengths).map_err(Failure::from)? })
    }

    /// The array of a column that a model reads as it is.
    fn as_given(&self, index: usize) -> Bound<'py, PyAny> {
        match &self.columns[self.columns.partition_point(|column| column.0 < index)].1 {
            Column::Double(array) => array.as_any().clone(),
            Column::Single(array) => array.as_any().clone(),
            Column::Letters(array) => array.as_any().clone(),
            _ => unreachable!("only floats and letters are read without conversion"),
        }
    }
}

/// A `_layout.Field`: the column's name; its alphabet; for an indicator, the levels and the index of its own;
/// whether it holds alleles; and whether it holds times.
pub type Description = (Option<String>, Option<Py<Alphabet>>, Option<(Vec<String>, usize)>, bool, bool);

/// A field that is computed from the others: the number of fields after it, and how, as bytes that a pickle can hold.
pub type Derivation = (usize, Vec<u8>);

/// The fields that have columns, and the derived ones.
pub type Fields = (Vec<Description>, Vec<Derivation>);

pub fn describe(py: Python<'_>, fields: Vec<Field<'_>>) -> PyResult<Fields> {
    let describe = |Field { name, content, .. }: Field<'_>| {
        let name = name.map(str::to_owned);
        Ok(match content {
            Content::Symbols(alphabet) => (name, Some(Py::new(py, Alphabet(alphabet.clone()))?), None, false, false),
            Content::Indicator(level) => (name, None, Some((level.levels.to_vec(), level.level)), false, false),
            Content::Numbers(domain) => (name, None, None, domain == Domain::ALLELE, false),
            content => (name, None, None, false, matches!(content, Content::Times)),
        })
    };
    let derivation = |(after, field): (usize, &Field<'_>)| match field.content {
        Content::Derived(derived) => {
            Some((after, postcard::to_allocvec(derived).expect("numbers and names serialise")))
        }
        _ => None,
    };
    let derived = fields.iter().rev().enumerate().filter_map(derivation).collect();
    Ok((Field::with_columns(&fields).into_iter().map(describe).collect::<PyResult<_>>()?, derived))
}

/// The columns that a model reads.
#[pyfunction]
pub fn fields_of(py: Python<'_>, model: &Model) -> PyResult<Fields> {
    describe(py, Field::of(&model.0))
}

/// Reads tables for some fields.
#[pyclass(frozen)]
pub struct Reader {
    fields: Vec<Description>,
    /// Their names as the keys of a dict.
    keys: Vec<Option<Py<PyString>>>,
    /// The derived fields from the last to the first, each with the number of fields after it.
    derived: Vec<(usize, Derived)>,
}

#[pymethods]
impl Reader {
    #[new]
    fn new(py: Python<'_>, fields: Vec<Description>, derived: Vec<Derivation>) -> Result<Self> {
        let keys = fields.iter().map(|field| field.0.as_ref().map(|name| PyString::new(py, name).unbind())).collect();
        let derivation = |(after, bytes): Derivation| Some((after, postcard::from_bytes(&bytes).ok()?));
        let derived = derived.into_iter().map(derivation).collect::<Option<_>>();
        Ok(Self {
            fields,
            keys,
            derived: derived.ok_or_else(|| invalid("the workers run another release of markova"))?,
        })
    }

    /// The index of each field's column.
    fn select(&self, table: Table<'_>) -> Result<Vec<usize>> {
        Ok(table.header.select(&self.names())?)
    }

    /// An array of floats, codes or letters for each field. The table's own serves where it needs no conversion.
    fn read<'py>(&self, py: Python<'py>, mut table: Table<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut columns = table.header.select(&self.names()).map_err(Failure::from)?;
        table.convert(&columns)?;
        let mut fields: Vec<Field<'_>> = self.fields.iter().map(field).collect();
        for (after, derived) in &self.derived {
            // A derived field is always converted, so its column is never looked up.
            columns.insert(fields.len() - after, 0);
            fields.insert(fields.len() - after, Field::new(None, Content::Derived(derived)));
        }
        let converted = table.frame()?.read_fields(&fields).map_err(Failure::from)?.into_converted();
        let array = |(values, column): (Option<_>, usize)| match values {
            Some(values) => as_array(py, values),
            None => table.as_given(column),
        };
        Ok(converted.into_iter().zip(columns).map(array).collect())
    }

    /// What `read` gives for the table of a NumPy array of numbers, or of a dict of such columns. It is `None` for any
    /// other input, and for one with a fault, which `read` then reports.
    #[pyo3(signature = (given, /))]
    fn read_arrays<'py>(&self, given: &Bound<'py, PyAny>) -> Option<Vec<Bound<'py, PyAny>>> {
        let columns = match given.cast_exact::<PyDict>() {
            _ if !self.derived.is_empty() => return None,
            Ok(dict) => self.columns_by_name(dict)?,
            Err(_) => self.columns_of_matrix(given.cast_exact().ok()?)?,
        };
        let encoded =
            columns.into_iter().zip(&self.fields).map(|(column, wanted)| encode(column, field(wanted).content));
        encoded.collect::<Option<Vec<_>>>().filter(|columns| !columns.is_empty())
    }
}

/// A column of floats or integers as the model reads it.
fn encode<'py>(column: Bound<'py, PyAny>, content: Content<'_>) -> Option<Bound<'py, PyAny>> {
    let runs_forward = |array: &Bound<'_, PyArray1<f64>>| array.strides()[0] > 0 && array.is_aligned();
    let is_double = column.cast::<PyArray1<f64>>().is_ok_and(runs_forward);
    if is_double && matches!(content, Content::Numbers(_) | Content::Times) {
        return Some(column);
    }
    if !is_double && column.cast::<PyArray1<i64>>().is_err() {
        return None;
    }
    let borrowed: Column<'_> = column.extract().ok()?;
    let frame = Frame::new().column("", borrowed.series().ok()?);
    let values = frame.read_fields(&[Field::new(None, content)]).ok()?.into_converted().pop()??;
    Some(as_array(column.py(), values))
}

impl Reader {
    /// Each field's column, if all have names and the dict holds nothing but columns of one length.
    fn columns_by_name<'py>(&self, dict: &Bound<'py, PyDict>) -> Option<Vec<Bound<'py, PyAny>>> {
        let mut rows = None;
        for (name, column) in dict {
            let &[length @ 1..=usize::MAX] = column.cast_exact::<PyUntypedArray>().ok()?.shape() else { return None };
            if !name.is_exact_instance_of::<PyString>() || *rows.get_or_insert(length) != length {
                return None;
            }
        }
        self.keys.iter().map(|name| dict.get_item(name.as_ref()?).ok()?).collect()
    }

    /// Each field's column of a vector or a matrix.
    fn columns_of_matrix<'py>(&self, array: &Bound<'py, PyUntypedArray>) -> Option<Vec<Bound<'py, PyAny>>> {
        let width = match *array.shape() {
            [1..=usize::MAX] => 1,
            [1..=usize::MAX, width] if width <= self.fields.len() => width,
            _ => return None,
        };
        let column = |index: usize| match array.ndim() {
            1 => Some(array.clone().into_any()),
            _ => array.get_item((PySlice::full(array.py()), index)).ok(),
        };
        Header::numbered(width).select(&self.names()).ok()?.into_iter().map(column).collect()
    }

    fn names(&self) -> Vec<Option<&str>> {
        self.fields.iter().map(|field| field.0.as_deref()).collect()
    }
}

fn field((name, alphabet, indicator, has_alleles, has_times): &Description) -> Field<'_> {
    let content = match (alphabet, indicator) {
        (Some(alphabet), _) => Content::Symbols(&alphabet.get().0),
        (_, Some((levels, level))) => {
            Content::Indicator(Indicator::new(name.as_deref().unwrap_or_default(), levels, *level))
        }
        _ if *has_times => Content::Times,
        _ => Content::Numbers(if *has_alleles { Domain::ALLELE } else { Domain::REAL }),
    };
    Field::new(name.as_deref(), content)
}

/// The length and the first row of each sequence, and the rows sequence by sequence if they are not so already.
type Grouping<'py> = (Vec<usize>, Vector<'py, usize>, Option<Vector<'py, usize>>);

/// Divides rows into sequences by the values of some columns.
#[pyfunction]
pub fn group<'py>(py: Python<'py>, columns: Vec<Column<'py>>, na: Vec<String>) -> Result<Grouping<'py>> {
    let series = columns.iter().map(Column::series).collect::<Result<Vec<_>>>()?;
    let missing = Missing { na: &na, literal: &[] };
    let Groups { lengths, firsts, order, .. } = Groups::of(&series.iter().collect::<Vec<_>>(), missing)?;
    Ok((lengths, firsts.into_pyarray(py), order.map(|order| order.into_pyarray(py))))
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

/// Each row's parent within its tree, or −1. The table's columns are the parents and then any nodes.
#[pyfunction]
pub fn find_parents<'py>(py: Python<'py>, mut table: Table<'py>) -> PyResult<Vector<'py, i64>> {
    let names = table.header.names().to_vec();
    table.convert(&[0, names.len() - 1])?;
    let parents = table.frame()?.parents(names.get(1).map(String::as_str), &names[0]).map_err(Failure::from)?;
    Ok(PyArray1::from_iter(py, parents.into_iter().map(|parent| parent.map_or(-1, |row| row as i64))))
}

/// The allele that a number stands for, if that is text.
#[pyfunction]
pub fn allele_text(code: f64) -> Option<String> {
    Allele::text(code)
}

/// The columns that a covariate or a term reads, by the look of it.
#[pyfunction]
pub fn columns_of(term: &str) -> Vec<&str> {
    markova::model::Term::columns_of(term)
}

/// The index of the column with a name.
#[pyfunction]
pub fn find_column(names: Vec<String>, name: &str) -> Result<usize> {
    Ok(Header::named(names).find(name)?)
}

/// The end of a message about an unknown name.
#[pyfunction]
pub fn suggestion(unknown: &str, known: Vec<String>) -> String {
    markova::model::suggestion(unknown, &known)
}
