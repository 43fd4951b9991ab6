//! Sequence files, motifs, and scanning for them.

use std::path::PathBuf;

use markova::io::{Format, Input, Records};
use markova::scan::{Hit, Motif, Options, Scanner, Strand, Threshold};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::error::{Result, invalid};
use crate::model::Model;
use crate::task::{self, Planner};

/// A motif's name, its counts at each position, and whether it is of RNA.
type Counts = (String, Vec<[f64; 4]>, bool);

/// The name and the letters of each record of a FASTA or FASTQ file.
#[pyfunction]
pub fn read_records(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, String)>> {
    task::release(py, || {
        let mut input = Input::open(path)?;
        if input.format()? != Format::Letters {
            return Err(invalid(format!("{}: this is not FASTA or FASTQ; read a table with pandas", input.name())));
        }
        let records = Records::new(input).collect::<markova::io::Result<Vec<_>>>()?.into_iter();
        Ok(records.map(|record| (record.name, String::from_utf8_lossy(&record.letters).into_owned())).collect())
    })
}

#[pyfunction]
pub fn read_motifs(py: Python<'_>, path: PathBuf) -> PyResult<Vec<Counts>> {
    task::release(py, || {
        let motifs = markova::io::read_motifs(Input::open(path)?)?;
        Ok(motifs.iter().map(|motif| (motif.name().to_owned(), motif.counts().to_vec(), motif.is_rna())).collect())
    })
}

/// What to search, and what counts as a hit.
#[derive(FromPyObject)]
pub struct Search {
    sequences: Vec<PyBackedStr>,
    threshold: Option<f64>,
    rate: Option<f64>,
    against: Option<Py<Model>>,
    strand: Option<String>,
    p_values: bool,
}

/// The hits, column by column.
#[derive(Default, IntoPyObject)]
pub struct Hits {
    sequence: Vec<usize>,
    start: Vec<usize>,
    end: Vec<usize>,
    motif: Vec<usize>,
    bits: Vec<f64>,
    is_reverse: Vec<bool>,
    p_value: Vec<f64>,
    /// The motifs that no word can bring to the threshold.
    out_of_reach: Vec<usize>,
}

impl Hits {
    fn push(&mut self, hit: Hit) {
        self.sequence.push(hit.sequence);
        self.start.push(hit.range.start);
        self.end.push(hit.range.end);
        self.motif.push(hit.motif);
        self.bits.push(hit.bits);
        self.is_reverse.push(hit.strand == Strand::Reverse);
        self.p_value.extend(hit.p_value);
    }
}

impl Search {
    fn options(&self) -> Result<Options> {
        let threshold = self.threshold.map(Threshold::Bits).or(self.rate.map(Threshold::FalsePositiveRate));
        let mut options = threshold.into_iter().fold(Options::default(), Options::threshold);
        options = self.against.iter().map(|model| model.get().0.clone()).fold(options, Options::against);
        if self.p_values {
            options = options.p_values();
        }
        match self.strand.as_deref() {
            None => Ok(options),
            Some("both") => Ok(options.both_strands()),
            Some("+") => Ok(options.strand(Strand::Forward)),
            Some("-") => Ok(options.strand(Strand::Reverse)),
            Some(other) => Err(invalid(format!("there is no strand {other:?}; use +, - or both"))),
        }
    }

    fn run(
        &self,
        py: Python<'_>,
        planner: Planner,
        prepare: impl FnOnce(&Options) -> Result<Scanner> + Send,
    ) -> PyResult<Hits> {
        let sequences: Vec<&[u8]> = self.sequences.iter().map(|letters| letters.as_bytes()).collect();
        task::run(py, planner, usize::MAX, |task| {
            let scanner = prepare(&self.options()?.planner(task.planner.clone()))?;
            let mut hits = Hits { out_of_reach: scanner.out_of_reach().collect(), ..Hits::default() };
            let keep = |found: Vec<Hit>| {
                found.into_iter().for_each(|hit| hits.push(hit));
                task.check()
            };
            scanner.stream_mapped(&sequences, |found| found, keep)?;
            Ok(hits)
        })
    }
}

#[pyfunction]
pub fn scan_motifs(py: Python<'_>, planner: Planner, search: Search, motifs: Vec<Counts>) -> PyResult<Hits> {
    search.run(py, planner, |options| {
        let motif = |(name, counts, is_rna): Counts| {
            Motif::new(name, counts).map(|motif| if is_rna { motif.rna() } else { motif })
        };
        let motifs = motifs.into_iter().map(motif).collect::<markova::model::Result<Vec<_>>>()?;
        Ok(Scanner::motifs(&motifs, options)?)
    })
}

#[pyfunction]
pub fn scan_windows(
    py: Python<'_>,
    planner: Planner,
    search: Search,
    model: &Model,
    width: usize,
    step: usize,
) -> PyResult<Hits> {
    search.run(py, planner, |options| Ok(Scanner::windows(model.0.clone(), width, step, options)?))
}
