//! `markova filter`

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::Result;
use markova::io::{Batch, NumberedLines, Piece};
use markova::{LabelShares, Stream, StreamOptions, numeric_columns};

use super::posterior::write_header;
use crate::messages::note;
use crate::options::KeepArgs;
use crate::output::{Output, number_or_na};
use crate::run::{Run, RunArgs, locate};
use crate::usage;

/// The most values that are read before their answers are flushed.
const ARRIVED_STEPS: usize = 1 << 16;
/// Steps times states in one push.
const PUSHED_CELLS: usize = 1 << 16;
/// The furthest forecast.
const MOST_AHEAD: u64 = 1_000_000;

/// The probability of each label from the data so far, answered as each row arrives
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tail -n +1 -f sensor.csv | markova filter model.json --predictive
  markova filter casino.json rolls.csv --lag 10
  markova filter quakes.json quakes.csv --ahead 1 --quantiles 0.05,0.5,0.95")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// Tables, FASTA or FASTQ, plain or gzip
    #[arg(value_name = "INPUT", default_value = "-")]
    inputs: Vec<PathBuf>,
    /// Wait for this many more rows before answering; the last rows use what there is
    #[arg(long, value_name = "L", conflicts_with_all = ["ahead", "predictive"])]
    lag: Option<usize>,
    /// Forecast the state this many steps after each row
    #[arg(long, value_name = "H", value_parser = clap::value_parser!(u64).range(0..=MOST_AHEAD))]
    ahead: Option<u64>,
    /// Forecast the observations too: add each numeric column's mean, and these quantiles of it
    #[arg(long, value_name = "P,...", requires = "ahead", value_delimiter = ',', value_parser = probability)]
    quantiles: Vec<f64>,
    /// Add log_predictive, the log density of each row given those before: low where it is a surprise
    #[arg(long)]
    predictive: bool,
    /// Write only this label; may be repeated
    #[arg(long, value_name = "LABEL")]
    only: Vec<String>,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    run: RunArgs,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| 0.0 < value && value < 1.0).ok_or("give a probability above 0 and below 1")
}

impl Args {
    /// The names of the columns that follow the labels.
    fn extra_columns(&self, run: &Run<'_>) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.predictive.then(|| "log_predictive".to_owned()).into_iter().collect();
        if !self.quantiles.is_empty() {
            run.require_observations("--quantiles")?;
            for (_, name) in numeric_columns(run.model(), "--quantiles")? {
                names.push(format!("{name}_mean"));
                names.extend(self.quantiles.iter().map(|probability| format!("{name}_q{probability}")));
            }
        }
        Ok(names)
    }

    /// Their values, after the stream's newest row.
    fn extras(&self, stream: &mut Stream, values: &mut Vec<Option<f64>>) -> markova::Result<()> {
        values.clear();
        values.extend(self.predictive.then(|| Some(stream.log_predictive())));
        if !self.quantiles.is_empty() {
            for column in stream.forecast_observations(self.ahead.unwrap_or(0) as usize)?.into_iter().flatten() {
                values.push(column.mean());
                values.extend(self.quantiles.iter().map(|&probability| column.quantile(probability)));
            }
        }
        Ok(())
    }

    /// Otherwise rows are pushed many at a time.
    fn needs_each_step(&self) -> bool {
        self.predictive || self.ahead.is_some()
    }

    pub fn run(self) -> Result<()> {
        let (run, mut output) = self.run.start(&[&self.model], &self.inputs, &self.keep.keep)?;
        usage::require(!run.reads_trees(), "the rows of a tree do not arrive in order; use posterior")?;
        let options = StreamOptions {
            lag: (!self.needs_each_step()).then_some(self.lag.unwrap_or(0)),
            ..StreamOptions::default()
        };
        let shares = LabelShares::new(run.model(), &self.only)?;
        write_header(&mut output, &shares, &self.extra_columns(&run)?, run.keep())?;
        let rows =
            Rows { output, shares, lines: NumberedLines::rows("", None, 1), has_any: false, kept: VecDeque::new() };
        let stream = run.hmm.stream_with(options)?;
        let mut filter = Filter { args: &self, run: &run, stream, offset: 0, rows };
        let is_live = self.inputs.iter().any(|input| input == Path::new("-") || !input.is_file());
        for reader in run.readers() {
            let mut reader = reader?;
            filter.rows.output.flush()?;
            while let Some(batch) = reader.arrived(ARRIVED_STEPS)? {
                batch.notes().iter().for_each(note);
                let answered = batch.pieces().iter().try_for_each(|piece| filter.push(&batch, piece));
                filter.rows.output.flush()?;
                // Live input cannot be read again, and usually ends with an interrupt. A file that -o names keeps its
                // old contents only until there is a row to put in it.
                if is_live && filter.rows.has_any {
                    filter.rows.output.publish()?;
                }
                answered?;
            }
            filter.end_sequence()?;
        }
        run.finish(filter.rows.output, filter.stream.activity())
    }
}

struct Filter<'a> {
    args: &'a Args,
    run: &'a Run<'a>,
    stream: Stream,
    /// Where the stream starts in its record.
    offset: usize,
    rows: Rows<'a>,
}

impl Filter<'_> {
    fn push(&mut self, batch: &Batch, piece: &Piece) -> Result<()> {
        if !piece.continues {
            self.end_sequence()?;
            self.offset = piece.range.start;
            self.rows.lines = NumberedLines::rows(batch.name(piece.record), None, piece.range.start + 1);
        }
        let (stream, rows, length) = (&mut self.stream, &mut self.rows, piece.range.len());
        let locate = |error| locate(error, batch, piece, self.offset);
        if self.args.needs_each_step() {
            let mut extras = Vec::new();
            for step in 0..length {
                stream.push(self.run.observe(batch, piece, step..step + 1)?).map_err(locate)?;
                self.args.extras(stream, &mut extras).map_err(locate)?;
                let row = stream.forecast(self.args.ahead.unwrap_or(0) as usize).map_err(locate)?;
                rows.write(row, &extras, batch.kept(piece, step))?;
            }
            return Ok(());
        }
        let size = PUSHED_CELLS.div_ceil(self.run.model().states().len());
        for steps in (0..length).step_by(size).map(|start| start..length.min(start + size)) {
            if !self.run.keep().is_empty() {
                rows.kept.extend(steps.clone().map(|step| batch.kept(piece, step).map(str::to_owned).collect()));
            }
            // The rows before an impossible one are still answered.
            let pushed = stream.push(self.run.observe(batch, piece, steps)?);
            rows.write_waiting(stream.smoothed_values())?;
            pushed.map_err(locate)?;
        }
        Ok(())
    }

    /// Answers the rows that still wait for their lag, and starts afresh.
    fn end_sequence(&mut self) -> Result<()> {
        if self.stream.steps() == 0 {
            return Ok(());
        }
        self.rows.write_waiting(&self.stream.ending()?.smoothed)?;
        self.stream.reset();
        Ok(())
    }
}

/// The output of the current sequence.
struct Rows<'a> {
    output: Output,
    shares: LabelShares<'a>,
    lines: NumberedLines,
    /// Whether a row of any sequence has been written.
    has_any: bool,
    /// The kept cells of the rows that wait for their lag.
    kept: VecDeque<Vec<String>>,
}

impl Rows<'_> {
    fn write(&mut self, row: &[f64], extras: &[Option<f64>], kept: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        self.has_any = true;
        let shares = self.shares.each(row);
        self.output.append(|text| {
            let line = self.lines.start(text).numbers(shares);
            extras.iter().copied().fold(line, number_or_na).texts(kept).end()
        })
    }

    /// Writes consecutive rows that have waited for their lag.
    fn write_waiting(&mut self, rows: &[f64]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.has_any = true;
        let width = self.shares.width();
        let shares = self.shares.each_in(rows);
        self.output.append(|text| {
            if self.kept.is_empty() {
                return self.lines.write_numbers(text, width, shares);
            }
            for row in shares.chunks_exact(width) {
                let kept = self.kept.pop_front().unwrap_or_default();
                self.lines.start(text).numbers(row.iter().copied()).texts(kept).end();
            }
        })
    }
}
