//! `markova posterior`

use std::path::PathBuf;

use anyhow::Result;
use markova::io::{Batch, Line, NumberedLines};
use markova::{Activity, LabelShares, Span};

use crate::bed_names::BedNames;
use crate::options::KeepArgs;
use crate::output::Output;
use crate::run::{Run, RunArgs};
use crate::usage;

/// The probability of each label at each position, given the whole sequence
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova posterior casino.json rolls.csv --by game
  markova posterior cpg.json genome.fa.gz --format bedgraph --only island --digits 2")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// FASTA, FASTQ or tables, plain or gzip; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A column for each label, or a track of the label that --only names
    #[arg(long, default_value = "tsv")]
    format: Format,
    /// Write only this label; may be repeated, and a track then has their sum
    #[arg(long, value_name = "LABEL", required_if_eq("format", "bedgraph"))]
    only: Vec<String>,
    /// Round a track to this many decimals and join equal neighbours, which makes it far smaller
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=9))]
    digits: Option<u32>,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Tsv,
    Bedgraph,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_table = self.format == Format::Tsv;
        usage::require(
            !is_table || self.digits.is_none(),
            "--digits rounds a track; add --format bedgraph, or leave it out",
        )?;
        usage::require(
            is_table || self.keep.keep.is_empty(),
            "bedGraph has no room for the columns of --keep; use --format tsv",
        )?;
        let (run, mut output) = self.run.start(&[&self.model], &self.inputs, &self.keep.keep)?;
        usage::require(is_table || !run.reads_trees(), "a tree has no track; use --format tsv")?;
        let shares = LabelShares::new(run.model(), &self.only)?;
        if is_table {
            write_header(&mut output, &shares, &[], run.keep())?;
        }
        let mut names = BedNames::default();
        run.each_batch(|batch| {
            if !is_table {
                batch.require_stated_coordinates()?;
                names.check_batch(batch)?;
            }
            match self.digits {
                Some(digits) => rounded_track(&run, batch, &shares, digits, &mut output),
                None => every_step(&run, batch, &shares, self.format, &mut output),
            }
        })?;
        run.finish(output, Activity::default())
    }
}

/// The header of a table with a column for each chosen label.
pub fn write_header(output: &mut Output, shares: &LabelShares, extra: &[String], keep: &[String]) -> Result<()> {
    let others = extra.iter().chain(keep).map(String::as_str);
    output.header(["sequence", "position"].into_iter().chain(shares.labels()).chain(others))
}

/// Worker threads make the text, which costs more than the posteriors do.
fn every_step(run: &Run, batch: &Batch, shares: &LabelShares, format: Format, output: &mut Output) -> Result<()> {
    let (width, has_kept) = (shares.width(), !run.keep().is_empty());
    let visit = |(text, shares): &mut (Vec<u8>, LabelShares), span: Span, rows: &[f64]| match format {
        Format::Tsv => table_rows(text, batch, span, shares.each_in(rows), width, has_kept),
        Format::Bedgraph => track_lines(text, batch, span, shares.together_in(rows)),
    };
    let commit = |(text, _): &mut (Vec<u8>, _)| output.write(text).map(|()| text.clear());
    run.hmm.stream_posteriors(run.observations(batch)?, || (Vec::new(), shares.clone()), visit, commit).map(drop)
}

fn table_rows(text: &mut Vec<u8>, batch: &Batch, span: Span, shares: &[f64], width: usize, has_kept: bool) {
    let piece = &batch.pieces()[span.sequence];
    let mut lines = NumberedLines::rows(batch.name(piece.record), None, piece.range.start + span.start + 1);
    if !has_kept {
        return lines.write_numbers(text, width, shares);
    }
    for (step, row) in (span.start..).zip(shares.chunks_exact(width)) {
        lines.start(text).numbers(row.iter().copied()).texts(batch.kept(piece, step)).end();
    }
}

fn track_lines(text: &mut Vec<u8>, batch: &Batch, span: Span, values: &[f64]) {
    let piece = &batch.pieces()[span.sequence];
    let name = batch.name(piece.record);
    if batch.format() == markova::io::Format::Letters {
        return NumberedLines::bed(name, piece.range.start + span.start).write_numbers(text, 1, values);
    }
    for (step, &value) in (span.start..).zip(values) {
        let interval = batch.interval(piece, step..step + 1);
        Line::bed(text).text(name).count(interval.start).count(interval.end).number(value).end();
    }
}

fn rounded_track(run: &Run, batch: &Batch, shares: &LabelShares, digits: u32, output: &mut Output) -> Result<()> {
    run.hmm.stream_rounded_posterior(run.observations(batch)?, shares, digits, |piece, steps, value| {
        let piece = &batch.pieces()[piece];
        let name = batch.name(piece.record);
        // A track has no value in the gaps between rows, so equal values are not joined across them.
        batch.covered(piece, steps).try_for_each(|interval| {
            output.bed_line(|line| line.text(name).count(interval.start).count(interval.end).number(value))
        })
    })
}
