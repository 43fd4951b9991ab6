//! `markova evaluate`

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use markova::io::{Agreement, Input, Interval, Match, read_bed};
use markova::model::suggestion;

use crate::messages::note;
use crate::options::one_of;
use crate::output::OutputArgs;
use crate::run::check_files;

/// Hold called intervals against an annotation: sensitivity, precision and F1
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
    /// What a right call shares with a true interval: a position, its strand and 3' end, or its strand and both ends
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
        let (mut calls, mut truth) = (read_bed(Input::open(files[0])?)?, read_bed(Input::open(files[1])?)?);
        let sequences: HashSet<&String> = truth.iter().map(|interval| &interval.sequence).collect();
        if let (Some(call), Some(known)) = (calls.first(), truth.first())
            && !calls.iter().any(|call| sequences.contains(&call.sequence))
        {
            let (called, known) = (&call.sequence, &known.sequence);
            note(format_args!("the files share no sequence: the calls name {called:?} and the truth {known:?}"));
        }
        self.choose(&mut calls, &mut truth)?;
        let mut output = self.output.open(files)?;
        output.header(["unit", "truth", "found", "calls", "right", "sensitivity", "precision", "f1"])?;
        let intervals = Agreement::of_intervals(&calls, &truth, self.rule);
        for (unit, counts) in [("intervals", intervals), ("positions", Agreement::of_positions(&calls, &truth))] {
            output.line(|line| {
                let line =
                    line.text(unit).count(counts.truth).count(counts.found).count(counts.calls).count(counts.right);
                [counts.sensitivity(), counts.precision(), counts.f1()].into_iter().fold(
                    line,
                    |line, share| match share {
                        Some(share) => line.number(share),
                        None => line.text("NA"),
                    },
                )
            })?;
        }
        output.finish()
    }

    /// Keeps the intervals that are to be counted.
    fn choose(&self, calls: &mut Vec<Interval>, truth: &mut Vec<Interval>) -> Result<()> {
        if let Some(label) = &self.only {
            let is_named = |interval: &Interval| interval.name.as_ref() == Some(label);
            if truth.iter().any(is_named) {
                truth.retain(is_named);
            } else if !calls.is_empty() {
                let mut names: Vec<&str> = calls.iter().filter_map(|call| call.name.as_deref()).collect();
                names.sort_unstable();
                names.dedup();
                ensure!(
                    calls.iter().any(is_named),
                    "--only: nothing is named {label:?}; {}",
                    suggestion(label, &names)
                );
            }
            calls.retain(is_named);
        }
        for (intervals, path) in [(&*calls, &self.calls), (&*truth, &self.truth)] {
            let remedy = "choose a label with --only, or keep one label's lines";
            ensure!(!labels_everything(intervals), "{}: it labels every position; {remedy}", path.display());
        }
        calls.retain(|call| call.range.len() >= self.min_length);
        Ok(())
    }
}

/// Whether intervals with different names mostly follow each other without a gap, as in all of `decode`'s output.
fn labels_everything(intervals: &[Interval]) -> bool {
    let neighbours = intervals.windows(2).filter(|pair| pair[0].sequence == pair[1].sequence);
    let joined =
        neighbours.clone().filter(|pair| pair[0].range.end == pair[1].range.start && pair[0].name != pair[1].name);
    2 * joined.count() > neighbours.count() && intervals.iter().all(|interval| interval.strand.is_none())
}
