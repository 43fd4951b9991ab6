//! Results that become frames: segments, evaluations and comparisons.

use std::ops::ControlFlow;
use std::path::PathBuf;

use hmm_compare::{Entry, Lab, Report};
use markova::io::{Agreement, Input, Interval, Match, read_bed};
use markova::{Evaluator, Example, LabelShares, PosteriorReader, SegmentFilter};
use pyo3::prelude::*;

use crate::data::{Data, Listed};
use crate::error::{Result, invalid};
use crate::hmm::Hmm;
use crate::task;

/// A comparison is always long enough to need a thread that hears Ctrl-C.
const PASSES_OF_A_COMPARISON: usize = usize::MAX;

/// The text of a ready model's file.
#[pyfunction]
pub fn example(name: &str) -> Result<&'static str> {
    Ok(Example::named(name)?.file)
}

/// Segments, column by column.
#[derive(Default, IntoPyObject)]
pub struct Segments {
    sequence: Listed<i64>,
    start: Listed<i64>,
    end: Listed<i64>,
    /// Indices into `labels`.
    label: Listed<i64>,
    labels: Vec<String>,
    mean_posterior: Listed<f64>,
}

#[pyfunction]
pub fn segments(
    py: Python<'_>,
    hmm: &Hmm,
    data: Data<'_>,
    method: &str,
    only: Vec<String>,
    min_length: usize,
    has_means: bool,
) -> PyResult<Segments> {
    hmm.ask_pieces(py, &data, 7, |hmm, pieces, _, _| {
        let (model, decoding) = (hmm.model(), method.parse()?);
        let filter = SegmentFilter::new(model, &only)?.min_length(min_length);
        let decode = |reader: Option<&PosteriorReader<'_>>| {
            let mut found = Segments { labels: model.labels().to_vec(), ..Segments::default() };
            let mut shares = LabelShares::all(model);
            hmm.stream_segments(pieces.sequences(), decoding, |piece, segment| {
                if filter.keeps(&segment, segment.steps.len()) {
                    let (record, start) = pieces.origin(piece);
                    found.sequence.0.push(record as i64);
                    found.start.0.push((start + segment.steps.start) as i64);
                    found.end.0.push((start + segment.steps.end) as i64);
                    found.label.0.push(segment.label_index as i64);
                    let mean = reader.map(|reader| shares.mean_over(reader, piece, &segment));
                    found.mean_posterior.0.extend(mean.transpose()?);
                }
                Result::Ok(())
            })?;
            Ok(found)
        };
        if has_means { hmm.read_posteriors(pieces.sequences(), |reader| decode(Some(reader))) } else { decode(None) }
    })
}

/// A BED file, or rows of sequence, start, end, name and strand.
#[derive(FromPyObject)]
pub enum Intervals {
    File(PathBuf),
    Rows(Vec<IntervalRow>),
}

type IntervalRow = (String, usize, usize, Option<String>, Option<char>);

impl Intervals {
    /// The intervals, and what messages call them.
    fn read(self, argument: &str) -> Result<(Vec<Interval>, String)> {
        let interval = |((sequence, start, end, name, strand), line): (IntervalRow, u64)| Interval {
            sequence,
            range: start..end,
            name,
            strand,
            line,
        };
        Ok(match self {
            Self::File(path) => (read_bed(Input::open(&path)?)?, path.display().to_string()),
            Self::Rows(rows) => (rows.into_iter().zip(1..).map(interval).collect(), argument.to_owned()),
        })
    }
}

/// One row of an evaluation.
#[derive(IntoPyObject)]
pub struct Shares {
    unit: &'static str,
    truth: usize,
    found: usize,
    calls: usize,
    right: usize,
    sensitivity: f64,
    precision: f64,
    f1: f64,
}

impl Shares {
    fn new(unit: &'static str, counts: Agreement) -> Self {
        let Agreement { truth, found, calls, right, .. } = counts;
        let [sensitivity, precision, f1] =
            [counts.sensitivity(), counts.precision(), counts.f1()].map(|share| share.unwrap_or(f64::NAN));
        Self { unit, truth, found, calls, right, sensitivity, precision, f1 }
    }
}

/// The rows of an evaluation, and its notes.
#[pyfunction]
pub fn evaluate(
    py: Python<'_>,
    calls: Intervals,
    truth: Intervals,
    only: Option<String>,
    min_length: usize,
    rule: &str,
) -> PyResult<([Shares; 2], Vec<String>)> {
    task::release(py, || {
        let rule = match rule {
            "overlap" => Match::Overlap,
            "stop" => Match::Stop,
            "exact" => Match::Exact,
            _ => return Err(invalid(format!("match cannot be {rule:?}; use overlap, stop or exact"))),
        };
        let ((calls, calls_name), (truth, truth_name)) = (calls.read("calls")?, truth.read("truth")?);
        let mut evaluator = Evaluator::new().sources(calls_name, truth_name).min_length(min_length).matching(rule);
        if let Some(label) = only {
            evaluator = evaluator.only(label);
        }
        let found = evaluator.evaluate(calls, truth)?;
        Ok(([Shares::new("intervals", found.intervals), Shares::new("positions", found.positions)], found.notes))
    })
}

#[derive(IntoPyObject)]
pub enum Value {
    Text(String),
    Count(usize),
    Number(f64),
}

/// The header and the rows of a comparison on one thread. A place names its sequence by index.
#[pyfunction]
pub fn compare(
    py: Python<'_>,
    hmm: &Hmm,
    data: Data<'_>,
    strategies: Vec<String>,
    operation: &str,
    repeats: usize,
) -> PyResult<(Vec<&'static str>, Vec<Vec<Value>>)> {
    hmm.ask_pieces(py, &data, PASSES_OF_A_COMPARISON, |hmm, pieces, _, task| {
        let mut lab = Lab::empty().timing(operation.parse()?).repeats(repeats);
        let planner = task.planner.clone().with_threads(1)?;
        for strategy in hmm_compare::strategies() {
            let planner = planner.clone().with_strategy(strategy.prepare);
            lab = lab.with(strategy.name, move |chain| planner.plan(chain));
        }
        let go_on = |_: &str, _| if task.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let lab = lab.only(&strategies)?.with_progress(go_on);
        let comparison =
            hmm.with_sources(pieces.sequences(), |plan, sources| Ok(lab.compare(plan.chain(), sources)?))?;
        let report = Report::new(&[&comparison], |place| {
            let (record, start) = pieces.origin(place.sequence);
            (record.to_string(), start + place.position)
        });
        let Report { header, rows } = report.with_facts(markova_cli::facts(1));
        let value = |cell: Entry| match cell {
            Entry::Text(text) => Value::Text(text),
            Entry::Count(count) => Value::Count(count),
            Entry::Exact(number) | Entry::Measured(number) => Value::Number(number),
            Entry::Missing => Value::Number(f64::NAN),
        };
        Ok((header, rows.into_iter().map(|row| row.into_iter().map(value).collect()).collect()))
    })
}
