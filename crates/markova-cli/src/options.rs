//! Options that several commands share.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use markova::io::{Blank, Coordinates, Decimal, Encoding, Gap, Input, TableOptions, Totals, read_model};
use markova::{Activity, Backend, Hmm, Model, Planner};

use crate::messages::{Progress, note};

/// Reads a model file, and tells the user what was put right in it.
pub fn load_model(path: &Path) -> Result<Model> {
    let model = read_model(Input::open(path)?)?;
    model.notes().iter().for_each(|text| note(format_args!("{}: {text}", path.display())));
    Ok(model)
}

/// Parses a count that cannot be zero.
pub fn at_least_one(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number of 1 or more")
}

/// Parses one of a few words into its value.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    let value =
        |word: String| choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1).ok_or("no such word");
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).try_map(value)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineArgs {
    /// The numerical strategy; all give the same answers
    #[arg(long, default_value = "auto", value_parser = one_of(&[
        ("auto", Backend::Auto), ("logspace", Backend::LogSpace), ("scaled", Backend::Scaled), ("simd", Backend::Simd),
    ]))]
    pub backend: Backend,
    /// Threads to use; 0 is one for each core. They never change a result
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=Planner::MAX_THREADS as u64))]
    threads: u64,
    /// Say which plan ran, and whether its guard fired
    #[arg(short, long)]
    pub verbose: bool,
}

impl EngineArgs {
    pub fn planner(&self) -> Result<Planner> {
        Ok(Planner::default().with_backend(self.backend)?.with_threads(self.threads as usize)?)
    }

    /// Prepares a model whose long calls move the bar.
    pub fn prepare(&self, model: Model, progress: &Arc<Progress>) -> Result<Hmm> {
        let progress = Arc::clone(progress);
        let planner = self.planner()?.with_progress(move |fraction| {
            progress.set((fraction * 1000.0) as u64, 1000);
            ControlFlow::Continue(())
        });
        Ok(Hmm::with_planner(model, planner))
    }

    /// What `--verbose` says after the work.
    pub fn report(&self, hmm: &Hmm, activity: Activity) {
        if !self.verbose {
            return;
        }
        note(format_args!("plan: {}", hmm.plan()));
        note(format_args!("steps: {} in lanes, {} alone", activity.lane_steps, activity.single_steps));
        match activity.fallback_steps {
            0 => note("guard: no fallback to log space"),
            steps => note(format_args!("guard: fell back to log space or separate exponents for {steps} steps")),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tables")]
pub struct TableArgs {
    /// Start a new sequence wherever this column's value changes
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Name the sequence of a table without --by [default: after the file]
    #[arg(long, value_name = "NAME", conflicts_with = "by", value_parser = NonEmptyStringValueParser::new())]
    sequence: Option<String>,
    /// The columns with each row's interval (0-based, half-open) or position (from 1), or rows to count them
    #[arg(long, value_name = "START,END|POS|rows", value_parser = coordinates)]
    at: Option<Coordinates>,
    /// The rows are consecutive bins of this many positions
    #[arg(long, value_name = "SIZE", conflicts_with = "at", value_parser = at_least_one)]
    bin: Option<usize>,
    /// The rows are the nodes of a tree: the columns with each one's name and its parent's, which a root lacks
    #[arg(long, value_name = "NODE,PARENT", value_parser = tree)]
    tree: Option<[String; 2]>,
    /// Further spellings of a missing value
    #[arg(long, value_name = "WORD,...", value_delimiter = ',', allow_hyphen_values = true)]
    na: Vec<String>,
    /// What an empty row means: missing values, the end of a sequence, or nothing
    #[arg(long, value_parser = one_of(&[("missing", Blank::Missing), ("split", Blank::Split), ("skip", Blank::Skip)]))]
    blank: Option<Blank>,
    /// The column to read, if the model names none
    #[arg(long, value_name = "COLUMN")]
    column: Option<String>,
    /// Names for the columns of a table without a header
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    names: Vec<String>,
    /// The first line is a header, though it could be a row
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first line is a row, though it could be a header
    #[arg(long)]
    no_header: bool,
    /// Each row opens with a name that the header has no cell for, as R writes them
    #[arg(long, conflicts_with = "no_row_names")]
    row_names: bool,
    /// The rows have no such names, though they could have
    #[arg(long)]
    no_row_names: bool,
    /// What to do with a row that is labelled Total, All or the like
    #[arg(long, value_parser = one_of(&[("skip", Totals::Skip), ("keep", Totals::Keep)]))]
    totals: Option<Totals>,
    /// Pass over this many lines first
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,
    /// What separates cells: a character, tab or space [default: comma, tab or semicolon]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark, if the numbers leave it open
    #[arg(long, value_parser = one_of(&[("point", Decimal::Point), ("comma", Decimal::Comma)]))]
    decimal: Option<Decimal>,
    /// The encoding of a file that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// Cut DNA at runs of this many N [default: 10, or none if the model has an end or cannot start in every state]
    #[arg(long, value_name = "N|none", value_parser = gap, help_heading = "FASTA and FASTQ")]
    gap: Option<Gap>,
}

fn gap(text: &str) -> Result<Gap, &'static str> {
    match text {
        "none" => Ok(Gap::None),
        _ => at_least_one(text).map(Gap::AtLeast).or(Err("give a whole number of 1 or more, or the word none")),
    }
}

fn coordinates(text: &str) -> Result<Coordinates, &'static str> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        ["rows"] => Ok(Coordinates::Rows),
        [position] if !position.is_empty() => Ok(Coordinates::Position(position.to_owned())),
        [start, end] if !start.is_empty() && !end.is_empty() => {
            Ok(Coordinates::Interval { start: start.to_owned(), end: end.to_owned() })
        }
        _ => Err("give two columns as START,END, one column of positions, or the word rows"),
    }
}

fn tree(text: &str) -> Result<[String; 2], &'static str> {
    match text.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [node, parent] if !node.is_empty() && !parent.is_empty() && node != parent => {
            Ok([node, parent].map(str::to_owned))
        }
        _ => Err("give two different columns as NODE,PARENT"),
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or the word tab or space"),
    }
}

impl TableArgs {
    pub fn options(&self) -> TableOptions {
        TableOptions {
            by: self.by.clone(),
            sequence: self.sequence.clone(),
            coordinates: self.bin.and_then(NonZeroUsize::new).map(Coordinates::Bins).or_else(|| self.at.clone()),
            tree: self.tree.clone(),
            keep: Vec::new(),
            literal: Vec::new(),
            na: self.na.iter().map(|word| word.trim().to_owned()).collect(),
            blank: self.blank,
            column: self.column.clone(),
            names: self.names.clone(),
            header: (self.header || self.no_header).then_some(self.header),
            row_names: (self.row_names || self.no_row_names).then_some(self.row_names),
            totals: self.totals,
            skip: self.skip.unwrap_or(0),
            delimiter: self.delimiter,
            decimal: self.decimal,
            encoding: self.encoding,
            gap: self.gap,
        }
    }
}

#[derive(clap::Args)]
pub struct KeepArgs {
    /// Copy these columns of a table to the output
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Tables")]
    pub keep: Vec<String>,
}
