//! Searches with profiles.

use std::path::PathBuf;

use markova::io::{Input, is_profile_file};
use markova::profiles::{Calibration, Hit, Options, Query, Search, in_order};
use markova::scan::Strand;
use pyo3::prelude::*;

use crate::data::Data;
use crate::error::{Result, invalid};
use crate::hmm::Hmm;
use crate::model::Model;
use crate::task;

/// A profile is scored on two strands and then decoded.
const PASSES: usize = 8;

/// τ and λ, if a profile's file gives them.
type Statistics = Option<(f64, f64)>;

/// The model in a file, or each of its profiles.
#[pyfunction]
pub fn read_models(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(Model, Statistics)>> {
    task::release(py, || {
        let input = Input::open(path)?;
        if !is_profile_file(&input) {
            return Ok(vec![(Model(markova::io::read_model(input)?), None)]);
        }
        let statistics = |query: &Query| query.calibration.map(|Calibration { tau, lambda }| (tau, lambda));
        let entry = |query: &Query| Ok((Model(query.model()?.into_owned()), statistics(query)));
        Query::read_all(input)?.iter().map(entry).collect()
    })
}

/// Whether a model's domains are found by a search, and not simply read off its path.
#[pyfunction]
pub fn needs_search(model: &Model, statistics: Statistics, only: Vec<String>) -> bool {
    query(model, statistics).is_ok_and(|query| query.needs_search() && query.has_only_domains(&only))
}

fn query(model: &Model, statistics: Statistics) -> Result<Query> {
    let mut query = Query::try_from(model.0.clone())?;
    query.calibration = statistics.map(|(tau, lambda)| Calibration { tau, lambda });
    Ok(query)
}

/// The profiles and the options of a search.
#[derive(FromPyObject)]
pub struct Request {
    profiles: Vec<(Py<Model>, Statistics)>,
    strand: Option<String>,
    no_bias: bool,
    evalue: Option<f64>,
    method: String,
    only: Vec<String>,
    min_length: usize,
    mean_posterior: bool,
}

type Start = fn(Vec<Query>, Options) -> markova::Result<Search>;

impl Request {
    fn options(&self) -> Result<Options> {
        let mut options = Options::default().method(self.method.parse()?).only(&self.only).min_length(self.min_length);
        if let Some(evalue) = self.evalue {
            options = options.evalue(evalue);
        }
        if self.no_bias {
            options = options.no_bias();
        }
        if self.mean_posterior {
            options = options.mean_posterior();
        }
        match self.strand.as_deref() {
            None => Ok(options),
            Some("both") => Ok(options.both_strands()),
            Some("+") => Ok(options.strand(Strand::Forward)),
            Some("-") => Ok(options.strand(Strand::Reverse)),
            Some(other) => Err(invalid(format!("there is no strand {other:?}; use +, - or both"))),
        }
    }

    /// The hits, and the name of each profile that was searched with. `hmm` has the first profile.
    fn run(&self, py: Python<'_>, hmm: &Hmm, data: &Data<'_>, start: Start) -> PyResult<(Vec<Hit>, Vec<String>)> {
        hmm.ask_pieces(py, data, PASSES * self.profiles.len(), |_, pieces, _, task| {
            let queries = self.profiles.iter().map(|(model, statistics)| query(model.get(), *statistics));
            let mut search = start(queries.collect::<Result<_>>()?, self.options()?.planner(task.planner.clone()))?;
            let mut placed = Vec::new();
            for (piece, observations) in pieces.sequences().enumerate() {
                let letters = observations.sequence().ok_or_else(|| invalid("a search needs letters"))?;
                let (record, offset) = pieces.origin(piece);
                placed.push((record, offset, letters));
            }
            search.add_pieces(placed.last().map_or(0, |last| last.0 + 1), &placed)?;
            Ok((search.hits(), search.queries().iter().map(|query| query.name().to_owned()).collect()))
        })
    }
}

fn sign(hit: &Hit) -> &'static str {
    if hit.strand == Strand::Forward { "+" } else { "-" }
}

/// The sequence, length, log-likelihood, bits, profile, strand, bias and E-value.
type ScoreRow = (usize, usize, f64, f64, String, &'static str, f64, Option<f64>);

#[pyfunction]
pub fn score_profiles(py: Python<'_>, hmm: &Hmm, data: Data<'_>, request: Request) -> PyResult<Vec<ScoreRow>> {
    let (hits, names) = request.run(py, hmm, &data, Search::for_scores)?;
    let row = |hit: &Hit| {
        let name = names[hit.profile].clone();
        (hit.sequence, hit.length, hit.log_likelihood, hit.bits, name, sign(hit), hit.bias, hit.evalue)
    };
    Ok(hits.iter().map(row).collect())
}

/// The sequence, start, end, label, bits, strand, first node, last node, CIGAR string and mean posterior.
type DomainRow =
    (usize, usize, usize, String, f64, &'static str, Option<usize>, Option<usize>, Option<String>, Option<f64>);

#[pyfunction]
pub fn decode_profiles(py: Python<'_>, hmm: &Hmm, data: Data<'_>, request: Request) -> PyResult<Vec<DomainRow>> {
    let (hits, _) = request.run(py, hmm, &data, Search::for_domains)?;
    let mut rows = Vec::new();
    for (hit, domain) in in_order(&hits) {
        let (start, end, label) = (domain.range.start, domain.range.end, domain.label.clone());
        let (first, last) = domain.alignment.as_ref().map(|alignment| alignment.nodes.clone().into_inner()).unzip();
        let cigar = domain.alignment.as_ref().map(|alignment| alignment.cigar.clone());
        rows.push((hit.sequence, start, end, label, domain.bits, sign(hit), first, last, cigar, domain.mean_posterior));
    }
    Ok(rows)
}
