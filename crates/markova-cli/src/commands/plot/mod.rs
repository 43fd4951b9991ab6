//! `markova plot`

mod against;
mod histogram;
mod region;
mod residuals;
pub mod summary;
mod time;
mod tree;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{IsTerminal, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use markova::Activity;
use markova::io::{Batch, Content, Field, TableOptions, read_all};
use markova::model::Domain;

use crate::draw::{self, Axis, Palette, Series, printable};
use crate::messages::note;
use crate::options::{chosen_labels, load_model};
use crate::output::Output;
use crate::run::{BATCH_STEPS, Run, RunArgs};
use crate::usage;
use region::Region;
use summary::Subject;

/// Further columns get no residual plot or histogram.
const MOST_CHARTED: usize = 12;

/// Draw a decoded sequence or tree, the checks of a fit, a model, or the history of a fit, as SVG
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova plot cpg.json genome.fa.gz --region chr9:100,000-300,000 --only island -o islands.svg
  markova plot casino.json -o casino.svg
  markova plot elk.json elk.csv --by animal --against water -o water.svg
  markova plot --history history.tsv -o history.svg")]
pub struct Args {
    /// The model file; without an input, the model itself is drawn
    #[arg(required_unless_present = "history")]
    model: Option<PathBuf>,
    /// FASTA, FASTQ or a table, plain or gzip; - is stdin
    input: Option<PathBuf>,
    /// The sequence and positions to draw, from 1 and inclusive [default: all of the first]
    #[arg(long, value_name = "NAME:START-END", requires = "input")]
    region: Option<String>,
    /// Draw the posterior of only this label; may be repeated
    #[arg(long, value_name = "LABEL", requires = "input")]
    only: Vec<String>,
    /// Label the axis with this column's dates or times
    #[arg(long, value_name = "COLUMN", requires = "input")]
    time: Option<String>,
    /// Draw the quantile plot and the autocorrelation of each column's pseudo-residuals
    #[arg(long, group = "check", requires = "input", conflicts_with_all = ["region", "only", "time"])]
    residuals: bool,
    /// Judge each value given all other rows, and not only the earlier ones
    #[arg(long, requires = "residuals")]
    ordinary: bool,
    /// Draw each column's histogram under the fitted densities
    #[arg(long, group = "check", requires = "input", conflicts_with_all = ["region", "only", "time"])]
    histogram: bool,
    /// Draw the transition probabilities and long-run shares against this covariate, with 95% bands
    #[arg(long, value_name = "COVARIATE", group = "check", requires = "input", conflicts_with_all = ["region", "only", "time"])]
    against: Option<String>,
    /// Draw the table that `fit --history` wrote
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    history: Option<PathBuf>,
    /// The heading [default: the name of what is drawn]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The width of the picture
    #[arg(long, value_name = "PIXELS", default_value_t = 1000, value_parser = clap::value_parser!(i32).range(600..=10_000))]
    width: i32,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (mut output, svg) = match (&self.model, &self.input, &self.history) {
            (Some(model), Some(input), _) => {
                let (run, mut output) = self.run.start(&[model], std::slice::from_ref(input), self.time.as_slice())?;
                check_destination(&output)?;
                let is_check = self.residuals || self.histogram || self.against.is_some();
                let svg = if is_check { self.check(&run, input)? } else { self.sequence(&run)? };
                output.write(svg.as_bytes())?;
                return run.finish(output, Activity::default());
            }
            (Some(path), ..) => {
                (self.run.output.open([path])?, draw::model(&load_model(path)?, &self.file_title(path), self.width))
            }
            (.., Some(path)) => {
                (self.run.output.open([path])?, draw::history(&read_history(path)?, &self.file_title(path), self.width))
            }
            _ => bail!("give a model, or --history"),
        };
        check_destination(&output)?;
        output.write(svg.as_bytes())?;
        output.finish()
    }

    fn title(&self, default: &str) -> String {
        printable(self.title.as_deref().unwrap_or(default), self.width as usize / 11)
    }

    fn file_title(&self, path: &Path) -> String {
        self.title(&path.file_stem().filter(|stem| *stem != "-").unwrap_or_default().to_string_lossy())
    }

    /// A picture of how the model fits all the sequences.
    fn check(&self, run: &Run, input: &Path) -> Result<String> {
        run.require_observations("these pictures")?;
        let batch = run.read_all()?;
        let labels = run.model().labels();
        let palette = Palette::new(labels, 0..labels.len());
        let page = match &self.against {
            Some(covariate) => against::page(run, &batch, covariate)?,
            None if self.residuals => residuals::page(run, &batch, self.ordinary)?,
            None => histogram::page(run, &batch, &palette.labels())?,
        };
        if self.against.is_none() && run.model().width() > MOST_CHARTED {
            note(format_args!("drawing the first {MOST_CHARTED} of {} columns", run.model().width()));
        }
        Ok(page.draw(&self.file_title(input), &palette, self.width))
    }

    /// Reads only as far as the record that is wanted.
    fn sequence(&self, run: &Run) -> Result<String> {
        let only = chosen_labels(run.model(), &self.only)?;
        let (region, mut reader) = (Region(self.region.as_deref()), run.readers().next().context("no input")??);
        let mut first = None;
        while let Some(batch) = reader.batch(BATCH_STEPS)? {
            batch.notes().iter().for_each(note);
            if let Some((record, positions)) = region.find(&batch)? {
                if region.is_nameless() && batch.records() > 1 {
                    note(format_args!("drawing {:?}; choose another sequence with --region", batch.name(record)));
                }
                if let Some(piece) = batch.pieces().iter().find(|piece| run.reads_trees() && piece.record == record) {
                    let is_whole = self.only.is_empty() && self.time.is_none() && positions.len() == piece.range.len();
                    usage::require(is_whole, "a tree is drawn whole; leave out --only, --time and any positions")?;
                    let labels = run.model().labels();
                    let (title, palette) = (self.title(batch.name(record)), Palette::new(labels, 0..labels.len()));
                    return Ok(tree::page(run, &batch, piece)?.draw(&title, &palette, self.width));
                }
                let only = if self.only.is_empty() { &[] } else { &only[..] };
                let pixels = draw::track_pixels(self.width).len();
                let time = self.time.as_ref().map(|title| time::axis(title, &batch, record, &positions, pixels));
                return self.tracks(run, &Subject::new(run, &batch, record, positions), only, batch.name(record), time);
            }
            first = first.or((batch.records() > 0).then(|| batch.name(0).to_owned()));
        }
        let file = run.inputs[0].display();
        match self.region.as_ref().filter(|_| !region.is_nameless()).zip(first) {
            Some((text, first)) => {
                bail!(
                    "{file}: no sequence matches --region {text:?}; give NAME or NAME:START-END, with a name such as {first:?}"
                )
            }
            None => bail!("{file}: there are no observations to draw"),
        }
    }

    fn tracks(&self, run: &Run, subject: &Subject, only: &[usize], name: &str, time: Option<Axis>) -> Result<String> {
        let mut summary = subject.decode(draw::track_pixels(self.width).len())?;
        let mut totals = BTreeMap::<usize, usize>::new();
        summary
            .bins
            .iter()
            .flat_map(|bin| &bin.decoded)
            .for_each(|(&label, count)| *totals.entry(label).or_default() += count);
        let mut commonest: Vec<usize> = totals.keys().copied().collect();
        commonest.sort_by_key(|label| Reverse(totals[label]));
        let palette = Palette::new(run.model().labels(), only.iter().copied().chain(commonest));
        subject.smooth(&mut summary, if only.is_empty() { palette.labels() } else { only.to_vec() })?;
        Ok(draw::tracks(&summary, run.model().labels(), &palette, [&self.title(name), name], time, self.width))
    }
}

fn check_destination(output: &Output) -> Result<()> {
    output.require_svg_name()?;
    ensure!(!(output.is_stdout() && stdout().is_terminal()), "a terminal cannot show SVG; add -o FILE.svg");
    Ok(())
}

/// For each number of states, the iterations and their log-likelihoods.
fn read_history(path: &Path) -> Result<Vec<Series>> {
    let fields = ["iteration", "log_likelihood"].map(|name| Field::new(Some(name), Content::Numbers(Domain::REAL)));
    let batch: Batch =
        read_all(&[path], &fields, &TableOptions { by: Some("states".into()), ..TableOptions::default() })
            .context("--history needs the table that `markova fit --history FILE` writes")?;
    ensure!(!batch.pieces().is_empty(), "{}: there are no iterations to draw", path.display());
    let fit = |piece: &markova::io::Piece| {
        let (states, rows) = (batch.name(piece.record), batch.sequence(piece));
        let points = rows.numbers(0).iter().copied().zip(rows.numbers(1).iter().copied());
        let name = format!("{states} state{}", if states == "1" { "" } else { "s" });
        (name, points.filter(|(iteration, value)| iteration.is_finite() && value.is_finite()).collect())
    };
    Ok(batch.pieces().iter().map(fit).collect())
}
