//! Writing paths of states, as BED segments or as a row for each step.

use std::ops::Range;

use anyhow::{Result, ensure};
use markova::io::{Batch, Cells, Format, Line, NumberedLines};
use markova::{Model, PosteriorReader, Span};

use crate::bed_names::BedNames;
use crate::labels::LabelShares;
use crate::options::chosen_labels;
use crate::output::Output;
use crate::run::Run;
use crate::stretches::{self, Stretch};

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
    /// Whether the path was chosen for its labels alone, so that its states do not tell touching domains apart.
    pub has_only_labels: bool,
    pub posteriors: Option<&'a PosteriorReader<'a>>,
}

pub struct PathWriter<'a> {
    run: &'a Run<'a>,
    output: &'a mut Output,
    extras: Extras,
    /// Settled by the first input, if the user left it open.
    format: Option<PathFormat>,
    is_started: bool,
    is_shown: Vec<bool>,
    /// Whether the user named the labels that are shown.
    is_chosen: bool,
    min_length: usize,
    shares: LabelShares<'a>,
    names: BedNames,
    /// Present once it is known that no row depends on its segment.
    plain_rows: Option<PlainRows>,
}

/// Formats rows that need nothing but their own step's state, which any thread can do.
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

/// Appends the stretches of labels in consecutive states. Neighbours may still have to be joined.
pub fn find_segments(model: &Model, found: &mut Vec<Stretch>, span: Span, states: &[u32]) {
    const RUN: usize = 128;
    let labels = model.state_labels();
    for (start, run) in (span.start..).step_by(RUN).zip(states.chunks(RUN)) {
        // Most runs have one state, and this test vectorises.
        if run.iter().fold(0, |others, state| others | (state ^ run[0])) == 0 {
            let value = labels[run[0] as usize];
            found.push(Stretch { piece: span.sequence, steps: start..start + run.len(), value });
        } else {
            stretches::find(found, Span { start, ..span }, run.iter().map(|&state| labels[state as usize]));
        }
    }
}

impl<'a> PathWriter<'a> {
    pub fn new(run: &'a Run<'a>, output: &'a mut Output, format: Option<PathFormat>, extras: Extras) -> Result<Self> {
        let (is_shown, shares) = (vec![true; run.model().labels().len()], LabelShares::new(run.model(), &[])?);
        Ok(Self {
            run,
            output,
            extras,
            format,
            is_started: false,
            is_shown,
            is_chosen: false,
            min_length: 0,
            shares,
            names: BedNames::default(),
            plain_rows: None,
        })
    }

    /// Leaves out segments of other labels, if any are named, and shorter ones.
    pub fn only(mut self, labels: &[String], min_length: usize) -> Result<Self> {
        self.is_shown.fill(false);
        chosen_labels(self.run.model(), labels)?.into_iter().for_each(|label| self.is_shown[label] = true);
        Ok(Self { min_length, is_chosen: !labels.is_empty(), ..self })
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
        let has_every_row = self.min_length == 0 && self.is_shown.iter().all(|&is_shown| is_shown);
        if has_every_row && !self.extras.mean_posterior && !self.extras.log_probability {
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
        let own = columns.into_iter().filter(|column| column.1).map(|column| column.0);
        self.output.header(own.chain(self.run.keep().iter().map(String::as_str)))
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
        let model = self.run.model();
        let mut segments: Vec<_> = self.run.hmm.segments(states).into_iter().map(|segment| segment.steps).collect();
        if model.flanks().next().is_some() {
            let domains = model.domains(states);
            let is_inside =
                |steps: &Range<usize>| domains.binary_search_by_key(&steps.start, |domain| domain.start).is_ok();
            let (inside, flanks): (Vec<_>, _) = segments.into_iter().partition(is_inside);
            segments = if about.has_only_labels { inside } else { domains };
            if self.format != Some(PathFormat::Bed) || self.is_chosen {
                segments.extend(flanks);
                segments.sort_by_key(|steps| steps.start);
            }
        }
        segments.into_iter().try_for_each(|steps| {
            let value = model.state_labels()[states[steps.start] as usize];
            self.segment(batch, Stretch { piece, steps, value }, about)
        })
    }

    /// Writes a whole segment, whose value is its label.
    pub fn segment(&mut self, batch: &Batch, segment: Stretch, about: About<'_>) -> Result<()> {
        let Stretch { steps, value: label, .. } = segment;
        let piece = &batch.pieces()[segment.piece];
        let interval = batch.interval(piece, steps.clone());
        if !self.is_shown[label as usize] || interval.len() < self.min_length {
            return Ok(());
        }
        let mut sum = 0.0;
        if let Some(posteriors) = about.posteriors {
            let add = |row: &[f64]| sum += self.shares.of(label, row);
            posteriors.read(segment.piece, steps.clone(), add).map_err(markova::Error::from)?;
        }
        let mean = self.extras.mean_posterior.then_some(sum / steps.len() as f64);
        let log_probability = self.extras.log_probability.then_some(about.log_probability);
        let number = self.extras.path_number.then_some(about.number);
        let name = batch.name(piece.record);
        let label = &self.run.model().labels()[label as usize];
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
