//! `markova evaluate`

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use markova::io::{Agreement, Input, Interval, Match, read_bed};
use markova::model::suggestion;

use crate::messages::note;
use crate::options::one_of;
use crate::output::OutputArgs;
use crate::run::check_files;

/// What ready models and `fit` call the positions that hold no feature.
const BACKGROUND: &str = "background";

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
        let (mut calls, mut truth) = (read_bed(Input::open(files[0])?)?, read_bed(Input::open(files[1])?)?);
        let sequences: HashSet<&String> = truth.iter().map(|interval| &interval.sequence).collect();
        if let (Some(call), Some(known)) = (calls.first(), truth.first())
            && !calls.iter().any(|call| sequences.contains(&call.sequence))
        {
            let (called, known) = (&call.sequence, &known.sequence);
            note(format_args!("the files share no sequence: the calls name {called:?} and the truth {known:?}"));
        }
        self.note_oddities(&mut calls, &mut truth);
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

    /// Leaves out empty intervals, which nothing can overlap, and says where a strand cannot be compared.
    fn note_oddities(&self, calls: &mut Vec<Interval>, truth: &mut Vec<Interval>) {
        for (intervals, path) in [(calls, &self.calls), (truth, &self.truth)] {
            let file = path.display();
            let empty: Vec<Interval> = intervals.extract_if(.., |interval| interval.range.is_empty()).collect();
            if let Some(Interval { line, .. }) = empty.first() {
                note(format_args!("{file}: passed over {} empty interval(s), the first at line {line}", empty.len()));
            }
            if self.rule != Match::Overlap && intervals.iter().any(|interval| interval.strand.is_none()) {
                note(format_args!("{file}: an interval without a strand matches on either"));
            }
        }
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
        let remedy = "choose a label with --only, or remove the names (cut -f 1-3) to count every line";
        let has_background = self.only.is_none() && names_of(calls).contains(BACKGROUND);
        ensure!(!has_background && !is_tiling(calls), "{}: it labels every position; {remedy}", self.calls.display());
        // Features may touch, but then each has a name of its own, which the calls do not use.
        let names = names_of(truth);
        let are_labels = names.len() < truth.len() || !names.is_disjoint(&names_of(calls));
        ensure!(!(are_labels && is_tiling(truth)), "{}: it labels every position; {remedy}", self.truth.display());
        calls.retain(|call| call.range.len() >= self.min_length);
        Ok(())
    }
}

fn names_of(intervals: &[Interval]) -> HashSet<&str> {
    intervals.iter().filter_map(|interval| interval.name.as_deref()).collect()
}

/// Whether intervals of several names cover their sequences as all of `decode`'s output does: most of them start at 0,
/// or where one of another name ends. The others follow assembly gaps.
fn is_tiling(intervals: &[Interval]) -> bool {
    let ends: HashMap<(&str, usize), &Option<String>> =
        intervals.iter().map(|interval| ((&*interval.sequence, interval.range.end), &interval.name)).collect();
    let is_joined = |interval: &&Interval| {
        let before = ends.get(&(&*interval.sequence, interval.range.start));
        interval.range.start == 0 || before.is_some_and(|&name| *name != interval.name)
    };
    let has_strands = intervals.iter().any(|interval| interval.strand.is_some());
    !has_strands && names_of(intervals).len() > 1 && 2 * intervals.iter().filter(is_joined).count() > intervals.len()
}
