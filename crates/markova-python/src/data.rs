//! NumPy's arrays as sequences, without a copy.

use std::convert::Infallible;
use std::ops::Range;

use markova::model::{Joints, Missing, Panel, Strided};
use markova::nalgebra::{DVectorView, Dyn, Scalar};
use markova::{Column, Observations, Sequence, Tree, Values};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::error::{Result, invalid};

/// Sequences that lie one after another.
#[derive(FromPyObject)]
pub struct Data<'py> {
    #[pyo3(from_py_with = arrays)]
    columns: Vec<Array<'py>>,
    /// Log-likelihoods with a column for each state, in place of `columns`.
    logs: Option<PyReadonlyArray2<'py, f64>>,
    lengths: Vec<usize>,
    /// If the sequences are trees, each row's parent within its own. A root has −1.
    parents: Option<PyReadonlyArray1<'py, i64>>,
    /// The haplotypes that follow the columns, with a row for each step of all sequences, or of each one.
    panel: Option<PyReadonlyArray2<'py, i8>>,
}

enum Array<'py> {
    Double(PyReadonlyArray1<'py, f64>),
    Single(PyReadonlyArray1<'py, f32>),
    Codes(PyReadonlyArray1<'py, u32>),
    Letters(PyReadonlyArray1<'py, u8>),
}

fn arrays<'py>(list: &Bound<'py, PyAny>) -> PyResult<Vec<Array<'py>>> {
    let array = |column: Bound<'py, PyAny>| {
        Ok(if let Ok(array) = column.cast::<PyArray1<f64>>() {
            Array::Double(array.try_readonly()?)
        } else if let Ok(array) = column.cast::<PyArray1<f32>>() {
            Array::Single(array.try_readonly()?)
        } else if let Ok(array) = column.cast::<PyArray1<u32>>() {
            Array::Codes(array.try_readonly()?)
        } else {
            Array::Letters(column.cast::<PyArray1<u8>>()?.try_readonly()?)
        })
    };
    list.try_iter()?.map(|column| array(column?)).collect()
}

/// An array's numbers, where they lie. The memory between them belongs to other arrays, and is not borrowed.
pub fn strided<'a, T: Element + Scalar>(array: &'a PyReadonlyArray1<'_, T>) -> Result<Strided<'a>>
where
    Strided<'a>: From<DVectorView<'a, T, Dyn, Dyn>>,
{
    let is_aligned = array.data().is_aligned() && array.strides()[0].unsigned_abs().is_multiple_of(size_of::<T>());
    let view = array.try_as_matrix().filter(|_| is_aligned || array.is_empty());
    view.map(Strided::from).ok_or_else(|| invalid("a column must be aligned, and run forward in memory"))
}

/// The values of an array whose last index varies fastest.
pub fn contiguous<'a, T: Element, D: numpy::ndarray::Dimension>(
    array: &'a numpy::PyReadonlyArray<'_, T, D>,
) -> Result<&'a [T]> {
    let values = array.as_slice().ok().filter(|_| array.is_c_contiguous());
    values.ok_or_else(|| invalid("an array must be aligned and in C order"))
}

/// Hands a column to NumPy.
pub fn as_array(py: Python<'_>, values: Values) -> Bound<'_, PyAny> {
    match values {
        Values::Codes(codes) => codes.into_pyarray(py).into_any(),
        Values::ByteCodes(codes) => codes.into_pyarray(py).into_any(),
        Values::Numbers(numbers) => numbers.into_pyarray(py).into_any(),
    }
}

/// A column of a result, which becomes a NumPy array.
#[derive(Default)]
pub struct Listed<T>(pub Vec<T>);

impl<'py, T: Element> IntoPyObject<'py> for Listed<T> {
    type Target = PyArray1<T>;
    type Output = Bound<'py, PyArray1<T>>;
    type Error = Infallible;

    fn into_pyobject(self, py: Python<'py>) -> std::result::Result<Self::Output, Infallible> {
        Ok(self.0.into_pyarray(py))
    }
}

/// Hands rows of `width` values to NumPy.
pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> PyResult<Bound<'_, PyArray2<T>>> {
    let rows = values.len() / width;
    values.into_pyarray(py).reshape([rows, width])
}

impl<'py> Data<'py> {
    /// One sequence with one column.
    pub fn of_numbers(numbers: PyReadonlyArray1<'py, f64>) -> Self {
        let lengths = vec![numbers.len()];
        Self { columns: vec![Array::Double(numbers)], logs: None, lengths, parents: None, panel: None }
    }

    pub fn is_one_sequence(&self) -> bool {
        self.lengths.len() == 1
    }

    /// Borrows the arrays in a form that other threads may read.
    pub fn view(&self) -> Result<View<'_>> {
        let mut columns = Vec::with_capacity(self.columns.len());
        for array in &self.columns {
            columns.push(match array {
                Array::Double(array) => match array.as_slice() {
                    Ok(values) => Column::Numbers(values),
                    Err(_) => Column::Strided(strided(array)?),
                },
                Array::Single(array) => Column::Strided(strided(array)?),
                Array::Codes(array) => Column::Codes(contiguous(array)?),
                Array::Letters(array) => Column::Letters(contiguous(array)?),
            });
        }
        let steps = self.lengths.iter().fold(0, |sum: usize, &length| sum.saturating_add(length));
        let others =
            self.logs.iter().map(|logs| logs.shape()[0]).chain(self.parents.iter().map(|parents| parents.len()));
        let given: Vec<usize> = columns.iter().map(Column::steps).chain(others).collect();
        if given.is_empty() || given.iter().any(|&rows| rows != steps) {
            return Err(invalid(format!("give at least one column, and each the {steps} rows of the sequences")));
        }
        let logs =
            self.logs.as_ref().map(|logs| contiguous(logs).map(|values| (values, logs.shape()[1]))).transpose()?;
        let panel = self.panel.as_ref().map(panel).transpose()?;
        let mut view = View { columns, logs, lengths: &self.lengths, trees: None, panel, queries: Vec::new(), steps };
        if let Some(sites) = panel.map(|panel| panel.sites()).filter(|&sites| sites != steps) {
            if self.lengths.iter().any(|&length| length != sites) {
                return Err(invalid(format!("the panel has {sites} sites; give each query an allele at every one")));
            }
            let query = |rows: Range<usize>| view.columns.iter().map(|column| column.slice(rows.clone())).collect();
            view.queries = view.ranges().map(query).collect();
        }
        if let Some(parents) = &self.parents {
            let parents = contiguous(parents)?;
            view.trees = Some(view.each(|rows| Ok((rows.clone(), tree(&parents[rows])?)))?);
        }
        Ok(view)
    }
}

fn panel<'a>(alleles: &'a PyReadonlyArray2<'_, i8>) -> Result<Panel<'a>> {
    let bytes = alleles.as_slice().map_err(|_| invalid("a panel must be in C or Fortran order"))?;
    let read = if alleles.is_c_contiguous() { Panel::by_site } else { Panel::by_haplotype };
    Ok(read(bytes, alleles.shape()[1])?)
}

fn tree(parents: &[i64]) -> Result<Tree> {
    Tree::new(parents.iter().map(|&parent| usize::try_from(parent).ok())).map_err(|error| match error {
        markova::engine::Error::Cycle { members } => {
            let position = members.iter().min().map_or(0, |row| row + 1);
            let cause = "this node is its own ancestor; give the root no parent".to_owned();
            markova::model::Error::Observation { position, column: None, cause }.into()
        }
        other => other.into(),
    })
}

/// Borrowed [`Data`].
pub struct View<'a> {
    columns: Vec<Column<'a>>,
    /// With the length of a row.
    logs: Option<(&'a [f64], usize)>,
    lengths: &'a [usize],
    /// If the sequences are trees, each with its rows.
    trees: Option<Vec<(Range<usize>, Tree)>>,
    panel: Option<Panel<'a>>,
    /// The columns of each sequence, if they all read the same sites of the panel.
    queries: Vec<Vec<Column<'a>>>,
    pub steps: usize,
}

impl View<'_> {
    /// The rows of each sequence.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// If the sequences are many, short and plain: all their rows, and where they are joined.
    pub fn joinable(&self) -> Option<(Sequence<'_>, Joints)> {
        let is_plain = self.logs.is_none() && self.trees.is_none() && self.panel.is_none();
        let joints = is_plain.then(|| Joints::new(self.lengths.iter().copied(), self.steps))??;
        Some((Sequence::from(&self.columns), joints))
    }

    /// For work that needs the observations themselves.
    pub fn sequences(&self) -> Result<Vec<Sequence<'_>>> {
        if self.logs.is_some() {
            return Err(invalid("this needs the observations themselves, and not their log-likelihoods"));
        }
        self.each(|rows| self.sequence(rows))
    }

    fn sequence(&self, rows: Range<usize>) -> Result<Sequence<'_>> {
        let all = match &self.panel {
            None => Sequence::from(&self.columns),
            Some(panel) if self.queries.is_empty() => Sequence::with_panel(&self.columns, panel),
            Some(panel) => {
                let query = (rows.start / panel.sites()).min(self.queries.len() - 1);
                let sites = rows.start - query * panel.sites()..rows.end - query * panel.sites();
                return Ok(Sequence::with_panel(&self.queries[query], panel).slice(sites));
            }
        };
        let Some(trees) = &self.trees else { return Ok(all.slice(rows)) };
        let at = trees.binary_search_by_key(&(rows.start, rows.end), |(tree, _)| (tree.start, tree.end));
        let at = at.map_err(|_| invalid("the rows of a tree do not arrive in order; use posterior"))?;
        // A simulation may be given a tree's shape alone.
        Ok(if self.columns.is_empty() { all } else { all.slice(rows) }.on_tree(&trees[at].1))
    }

    /// Some rows, as one sequence.
    pub fn rows(&self, rows: Range<usize>) -> Result<Observations<'_>> {
        Ok(match self.logs {
            Some(_) if self.trees.is_some() => {
                return Err(invalid("log-likelihoods on a tree are columns; give them to model.on_log_likelihoods()"));
            }
            Some((logs, states)) => {
                Observations::log_likelihoods(states, &logs[rows.start * states..rows.end * states])?
            }
            None => self.sequence(rows)?.into(),
        })
    }

    pub fn observations(&self) -> Result<Vec<Observations<'_>>> {
        self.each(|rows| self.rows(rows))
    }

    /// Does `work` on the rows of each sequence in turn.
    pub fn each<T>(&self, mut work: impl FnMut(Range<usize>) -> Result<T>) -> Result<Vec<T>> {
        self.ranges().enumerate().map(|(at, rows)| work(rows).map_err(|error| error.in_sequence(at))).collect()
    }

    /// About the operations of one pass under a model.
    pub fn operations(&self, model: &markova::Model) -> usize {
        self.steps.saturating_mul(model.operations_per_step())
    }
}

/// The symbols of a column, and how words are read as them.
#[pyclass(frozen, module = "markova._native")]
pub struct Alphabet(pub markova::Alphabet);

#[pymethods]
impl Alphabet {
    #[new]
    fn new(symbols: Vec<String>, unknown: Option<&str>) -> Result<Self> {
        Ok(Self(markova::Alphabet::new(symbols, unknown)?))
    }

    #[getter]
    fn symbols(&self) -> &[String] {
        self.0.symbols()
    }

    #[getter]
    fn is_dna(&self) -> bool {
        self.0.is_dna()
    }

    #[getter]
    fn is_aligned(&self) -> bool {
        self.0.is_aligned()
    }

    #[getter]
    fn has_words(&self) -> bool {
        self.0.listed_symbols().any(|symbol| symbol.chars().count() != 1)
    }

    fn code(&self, word: &str) -> Option<u32> {
        Missing::default().code(&self.0, word)
    }

    fn __getnewargs__(&self) -> (&[String], Option<&str>) {
        (self.0.symbols(), self.0.unknown().map(|code| self.0.symbols()[code as usize].as_str()))
    }
}
