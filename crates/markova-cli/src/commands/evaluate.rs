//! `markova evaluate`

use std::path::PathBuf;

use anyhow::Result;
use markova::Evaluator;
use markova::io::{Input, Match, read_bed};

use crate::messages::note;
use crate::options::one_of;
use crate::output::{OutputArgs, number_or_na};
use crate::run::check_files;

/// Compare called intervals with an annotation: sensitivity, precision and F1
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova decode cpg.json genome.fa --only island | markova evaluate - islands.bed --min-length 200
  markova evaluate called.bed genes.bed --match stop")]
pub struct Args {
    /// BED, as decode and scan write it; - is stdin
    calls: PathBuf,
    /// BED of the true intervals
    truth: PathBuf,
    /// Count only the calls with this name; and the same in the truth, if it uses the name
    #[arg(long, value_name = "LABEL")]
    only: Option<String>,
    /// Pass over shorter calls
    #[arg(long, value_name = "N", default_value_t = 0)]
    min_length: usize,
    /// What a right call shares with a true interval: a position, its strand and 3' end, or its strand and both ends.
    /// An unknown strand matches either
    #[arg(long = "match", value_name = "RULE", default_value = "overlap", value_parser = one_of(&[
        ("overlap", Match::Overlap), ("stop", Match::Stop), ("exact", Match::Exact),
    ]))]
    rule: Match,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let files = [self.calls.as_path(), self.truth.as_path()];
        check_files(files.into_iter())?;
        let evaluator = Evaluator::new().sources(self.calls.to_string_lossy(), self.truth.to_string_lossy());
        let mut evaluator = evaluator.min_length(self.min_length).matching(self.rule);
        if let Some(label) = &self.only {
            evaluator = evaluator.only(label);
        }
        let evaluation = evaluator.evaluate(read_bed(Input::open(files[0])?)?, read_bed(Input::open(files[1])?)?)?;
        evaluation.notes.iter().for_each(note);
        let mut output = self.output.open(files)?;
        output.header(["unit", "truth", "found", "calls", "right", "sensitivity", "precision", "f1"])?;
        for (unit, counts) in [("intervals", evaluation.intervals), ("positions", evaluation.positions)] {
            output.line(|line| {
                let line =
                    line.text(unit).count(counts.truth).count(counts.found).count(counts.calls).count(counts.right);
                [counts.sensitivity(), counts.precision(), counts.f1()].into_iter().fold(line, number_or_na)
            })?;
        }
        output.finish()
    }
}
