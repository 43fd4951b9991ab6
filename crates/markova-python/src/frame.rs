//! Python's tables as frames, and the fields that a model reads from them.

use markova::Frame;
use markova::model::{Allele, Content, Derived, Domain, Field, Groups, Header, Indicator, Missing};
use numpy::prelude::*;
use numpy::{PyArray1, PyUntypedArray};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySlice, PyString};

use crate::column::Column;
use crate::data::{Alphabet, as_array};
use crate::error::{Failure, Result, invalid};
use crate::hmm::Vector;
use crate::model::Model;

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
