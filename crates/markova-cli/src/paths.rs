//! Writing paths of states, as BED segments or as a row for each step.

use anyhow::{Result, ensure};
use markova::io::{Batch, Cells, Format, Line, NumberedLines};
use markova::{LabelShares, Model, PosteriorReader, Segment, SegmentFilter, Span};

use crate::bed_names::BedNames;
use crate::output::Output;
use crate::run::Run;

/// Few enough that the text of a long path stays small.
const ROWS_AT_ONCE: usize = 4096;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum PathFormat {
    Bed,
    Tsv,
}

/// The columns beyond a plain path's.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub path_number: bool,
    pub log_probability: bool,
    pub mean_posterior: bool,
}

/// What is known of a path beyond its states. [`Extras`] says which of it is written.
#[derive(Clone, Copy, Default)]
pub struct About<'a> {
    pub number: usize,
    pub log_probability: f64,
    pub posteriors: Option<&'a PosteriorReader<'a>>,
}

pub struct PathWriter<'a> {
    run: &'a Run<'a>,
    output: &'a mut Output,
    extras: Extras,
    /// Settled by the first input, if the user left it open.
    format: Option<PathFormat>,
    is_started: bool,
    filter: SegmentFilter,
    shares: LabelShares<'a>,
    names: BedNames,
    /// Present once it is known that no row depends on its segment.
    plain_rows: Option<PlainRows>,
}

/// Formats rows that need nothing but the state of their step, which any thread can do.
pub struct PlainRows {
    /// Each state's label.
    labels: Vec<Cells>,
}

impl PlainRows {
    fn new(model: &Model) -> Self {
        Self {
            labels: (0..model.states().len()).map(|state| Cells::new(|line| line.text(model.label(state)))).collect(),
        }
    }

    /// Appends the rows from `span` on.
    pub fn append(&self, text: &mut Vec<u8>, batch: &Batch, span: Span, states: &[u32], path: Option<usize>) {
        let piece = &batch.pieces()[span.sequence];
        let mut lines = NumberedLines::rows(batch.name(piece.record), path, piece.range.start + span.start + 1);
        for (step, &state) in (span.start..).zip(states) {
            lines.start(text).cells(&self.labels[state as usize]).texts(batch.kept(piece, step)).end();
        }
    }
}

impl<'a> PathWriter<'a> {
    pub fn new(run: &'a Run<'a>, output: &'a mut Output, format: Option<PathFormat>, extras: Extras) -> Result<Self> {
        let (filter, shares) = (SegmentFilter::new(run.model(), &[""; 0])?, LabelShares::all(run.model()));
        let names = BedNames::default();
        Ok(Self { run, output, extras, format, is_started: false, filter, shares, names, plain_rows: None })
    }

    /// Leaves out segments of other labels, if any are named, and shorter ones.
    pub fn only(self, labels: &[String], min_length: usize) -> Result<Self> {
        Ok(Self { filter: SegmentFilter::new(self.run.model(), labels)?.min_length(min_length), ..self })
    }

    /// Comes before the paths of each batch.
    pub fn begin(&mut self, batch: &Batch) -> Result<()> {
        let usual = if batch.format() == Format::Letters { PathFormat::Bed } else { PathFormat::Tsv };
        let format = *self.format.get_or_insert(usual);
        if format == PathFormat::Bed {
            batch.require_stated_coordinates()?;
            ensure!(self.run.keep().is_empty(), "BED has no room for the columns of --keep; use --format tsv");
            return self.names.check_batch(batch);
        }
        if std::mem::replace(&mut self.is_started, true) {
            return Ok(());
        }
        self.filter = self.filter.clone().with_flanks();
        if self.filter.keeps_all() && !self.extras.mean_posterior && !self.extras.log_probability {
            self.plain_rows = Some(PlainRows::new(self.run.model()));
        }
        let columns = [
            ("sequence", true),
            ("path", self.extras.path_number),
            ("position", true),
            ("state", true),
            ("mean_posterior", self.extras.mean_posterior),
            ("log_probability", self.extras.log_probability),
        ];
        let names = columns.into_iter().filter(|column| column.1).map(|column| column.0);
        self.output.header(names.chain(self.run.keep().iter().map(String::as_str)))
    }

    /// The way to write rows without finding segments, if there is one.
    pub fn plain_rows(&mut self) -> Option<(&PlainRows, &mut Output)> {
        Some((self.plain_rows.as_ref()?, self.output))
    }

    /// Writes the whole path of a piece. Of a profile's path, BED has only the domains unless other labels are named.
    pub fn path(&mut self, batch: &Batch, piece: usize, states: &[u32], about: About<'_>) -> Result<()> {
        let number = self.extras.path_number.then_some(about.number);
        if let Some((rows, output)) = self.plain_rows() {
            return (0..).step_by(ROWS_AT_ONCE).zip(states.chunks(ROWS_AT_ONCE)).try_for_each(|(start, states)| {
                output.append(|text| rows.append(text, batch, Span { sequence: piece, start }, states, number))
            });
        }
        self.run.hmm.segments(states).iter().try_for_each(|segment| self.segment(batch, piece, segment, about))
    }

    /// Writes a segment of the piece with this `index`, unless it is filtered out.
    pub fn segment(&mut self, batch: &Batch, index: usize, segment: &Segment<'_>, about: About<'_>) -> Result<()> {
        let (piece, steps, label) = (&batch.pieces()[index], segment.steps.clone(), segment.label);
        let interval = batch.interval(piece, steps.clone());
        if !self.filter.keeps(segment, interval.len()) {
            return Ok(());
        }
        let mean = about.posteriors.map(|reader| self.shares.mean_over(reader, index, segment)).transpose()?;
        let log_probability = self.extras.log_probability.then_some(about.log_probability);
        let number = self.extras.path_number.then_some(about.number);
        let name = batch.name(piece.record);
        if self.format == Some(PathFormat::Bed) {
            return self.output.bed_line(|line| {
                let line = line.text(name).count(interval.start).count(interval.end).text(label).numbers(mean);
                number.into_iter().fold(line, Line::count).numbers(log_probability)
            });
        }
        let mut lines = NumberedLines::rows(name, number, piece.range.start + steps.start + 1);
        let cells = Cells::new(|line| line.text(label).numbers(mean).numbers(log_probability));
        steps.into_iter().try_for_each(|step| {
            self.output.append(|text| lines.start(text).cells(&cells).texts(batch.kept(piece, step)).end())
        })
    }
}
