//! Writing paths of states, as BED segments or as a row for each step.

use anyhow::{Result, ensure};
use markova::engine::PosteriorReader;
use markova::io::{Batch, Format, Line};
use markova::{Model, Span};

use crate::bed_names::BedNames;
use crate::labels::LabelShares;
use crate::options::chosen_labels;
use crate::output::Output;
use crate::run::Run;
use crate::stretches::{self, Stretch};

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
    is_shown: Vec<bool>,
    min_length: usize,
    shares: LabelShares<'a>,
    names: BedNames,
}

/// Appends the stretches of labels in a run of states.
pub fn find_segments(model: &Model, found: &mut Vec<Stretch>, span: Span, states: &[u32]) {
    let labels = model.state_labels();
    stretches::find(found, span, states.iter().map(|&state| labels[state as usize]));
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
            min_length: 0,
            shares,
            names: BedNames::default(),
        })
    }

    /// Leaves out segments of other labels, if any are named, and shorter ones.
    pub fn only(mut self, labels: &[String], min_length: usize) -> Result<Self> {
        self.is_shown.fill(false);
        chosen_labels(self.run.model(), labels)?.into_iter().for_each(|label| self.is_shown[label] = true);
        Ok(Self { min_length, ..self })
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

    /// Writes the whole path of a piece.
    pub fn path(&mut self, batch: &Batch, piece: usize, states: &[u32], about: About<'_>) -> Result<()> {
        let mut segments = Vec::new();
        find_segments(self.run.model(), &mut segments, Span { sequence: piece, start: 0 }, states);
        segments.into_iter().try_for_each(|segment| self.segment(batch, segment, about))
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
        steps.into_iter().try_for_each(|step| {
            self.output.line(|line| {
                let position = piece.range.start + step + 1;
                let line = number.into_iter().fold(line.text(name), Line::count).count(position).text(label);
                line.numbers(mean).numbers(log_probability).texts(batch.kept(piece, step))
            })
        })
    }
}
