//! Sequence files, motifs, and scanning for them.

use std::path::PathBuf;

use markova::io::{Format, Input, Records};
use markova::scan::{Hit, Motif, Options, Scanner, Strand, Threshold};
use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::data::{Listed, contiguous};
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
    sequence: Listed<i64>,
    start: Listed<i64>,
    end: Listed<i64>,
    motif: Listed<i64>,
    bits: Listed<f64>,
    /// 0 for the forward strand, and 1 for the reverse one.
    strand: Listed<i64>,
    p_value: Listed<f64>,
    /// The motifs that no word can bring to the threshold.
    out_of_reach: Vec<usize>,
}

impl Hits {
    fn push(&mut self, hit: Hit) {
        self.sequence.0.push(hit.sequence as i64);
        self.start.0.push(hit.range.start as i64);
        self.end.0.push(hit.range.end as i64);
        self.motif.0.push(hit.motif as i64);
        self.bits.0.push(hit.bits);
        self.strand.0.push((hit.strand == Strand::Reverse).into());
        self.p_value.0.extend(hit.p_value);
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
        operations: usize,
        prepare: impl FnOnce(&Options) -> Result<Scanner> + Send,
    ) -> PyResult<Hits> {
        let sequences: Vec<&[u8]> = self.sequences.iter().map(|letters| letters.as_bytes()).collect();
        task::run(py, planner, operations, |task| {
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
pub fn scan_motifs(
    py: Python<'_>,
    planner: Planner,
    search: Search,
    motifs: Vec<(String, PyReadonlyArray2<'_, f64>, bool)>,
) -> PyResult<Hits> {
    /// About the operations of a motif at one position, where it may be a hit.
    const PER_WINDOW: usize = 100;
    let counts = |(name, counts, is_rna)| Ok((name, contiguous(&counts)?.as_chunks().0.to_vec(), is_rna));
    let motifs: Vec<Counts> = motifs.into_iter().map(counts).collect::<Result<_>>()?;
    let letters: usize = search.sequences.iter().map(|letters| letters.len()).sum();
    // The distribution of a motif's scores, which a rate or a p-value needs, takes long by itself.
    let is_plain = search.threshold.is_some() && !search.p_values && search.against.is_none();
    let operations = if is_plain { letters.saturating_mul(PER_WINDOW * motifs.len()) } else { usize::MAX };
    search.run(py, planner, operations, |options| {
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
    search.run(py, planner, usize::MAX, |options| Ok(Scanner::windows(model.0.clone(), width, step, options)?))
}
