//! `markova residuals`

use std::path::PathBuf;

use anyhow::Result;
use markova::io::{Batch, Piece};
use markova::{Activity, Residuals};

use crate::options::KeepArgs;
use crate::output::number_or_na;
use crate::run::{Run, RunArgs, locate};
use crate::usage;

/// The pseudo-residual of each value, which is standard normal if the model is right
#[derive(clap::Args)]
#[command(mut_arg("log_likelihoods", |option| option.hide(true)), after_help = "Example:\n  markova residuals quakes.json quakes.csv --keep year")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// Tables, plain or gzip; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Judge each value given all other rows, and not only the earlier ones
    #[arg(long)]
    ordinary: bool,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    run: RunArgs,
}

/// The residuals of each column of numbers in a piece.
fn of_piece(run: &Run<'_>, batch: &Batch, piece: &Piece, ordinary: bool) -> Result<Vec<Vec<f64>>> {
    usage::require(!run.reads_trees(), "residuals need a sequence; leave out --tree")?;
    let kind = if ordinary { Residuals::Ordinary } else { Residuals::Forecast };
    let columns = run.hmm.residuals(batch.sequence(piece), kind);
    Ok(columns.map_err(|error| locate(error, batch, piece, piece.range.start))?.into_iter().flatten().collect())
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (run, mut output) = self.run.start(&[&self.model], &self.inputs, &self.keep.keep)?;
        run.require_observations("residuals")?;
        let columns = markova::numeric_columns(run.model(), "residuals")?;
        let names = columns.iter().map(|column| column.1.as_str());
        output
            .header(["sequence", "position"].into_iter().chain(names).chain(run.keep().iter().map(String::as_str)))?;
        run.each_batch(|batch| {
            for piece in batch.pieces() {
                let columns = of_piece(&run, batch, piece, self.ordinary)?;
                for step in 0..piece.range.len() {
                    output.line(|line| {
                        let line = line.text(batch.name(piece.record)).count(piece.range.start + step + 1);
                        let line = columns.iter().map(|column| Some(column[step])).fold(line, number_or_na);
                        line.texts(batch.kept(piece, step))
                    })?;
                }
            }
            Ok(())
        })?;
        run.finish(output, Activity::default())
    }
}
