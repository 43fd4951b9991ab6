//! `markova scan`

use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use markova::io::{Format, Input, Line, Record, Records, read_model, read_motifs};
use markova::model::Error::{InSequence, Observation};
use markova::scan::{Hit, Options, Scanner, Strand, Threshold};

use crate::bed_names::BedNames;
use crate::messages::{Progress, note};
use crate::options::{EngineArgs, at_least_one, load_model};
use crate::output::{Output, OutputArgs};
use crate::profiles::{Strands, strands};
use crate::run::{BATCH_STEPS, check_files};
use crate::usage;

/// Find motifs on both strands, or score every window under a model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova scan motifs.jaspar genome.fa.gz --rate 1e-5
  markova scan cpg.json genome.fa --window 200 --step 50 --against background.json --format bedgraph")]
pub struct Args {
    /// Motifs in JASPAR, MEME or HOMER format, or a model file
    motif: PathBuf,
    /// FASTA or FASTQ, plain or gzip; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The least log-odds of a hit
    #[arg(long, value_name = "BITS", allow_hyphen_values = true, value_parser = bits)]
    threshold: Option<f64>,
    /// Set the threshold by this false-positive rate, per position, strand and motif [default: 1e-4 for motifs]
    #[arg(long, value_name = "P", conflicts_with = "threshold", value_parser = rate)]
    rate: Option<f64>,
    /// The background [default: equal frequencies]
    #[arg(long, value_name = "MODEL")]
    against: Option<PathBuf>,
    /// The strands to read [default: both for DNA, + for RNA]
    #[arg(long, allow_hyphen_values = true, value_parser = strands())]
    strand: Option<Strands>,
    /// Add a column with the share of the background's windows that score as much as the hit
    #[arg(long, visible_alias = "p-values", aliases = ["pvalue", "pvalues"])]
    p_value: bool,
    /// The letters in each window, for a model file
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    window: Option<usize>,
    /// The distance between the starts of windows [default: 1]
    #[arg(long, value_name = "N", value_parser = at_least_one, requires = "window")]
    step: Option<usize>,
    /// What to write
    #[arg(long, default_value = "bed")]
    format: HitFormat,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum HitFormat {
    /// BED6, a line for each hit
    Bed,
    /// The better strand's score, over the middle --step letters of each window
    Bedgraph,
}

fn bits(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|bits: &f64| !bits.is_nan()).ok_or("give a number of bits")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&rate| rate > 0.0 && rate <= 1.0).ok_or("give a number above 0 and at most 1")
}

/// A scanner, with the name of each motif or of the model.
struct Search {
    scanner: Scanner,
    names: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_bed = self.format == HitFormat::Bed;
        usage::require(is_bed || !self.p_value, "bedGraph has no room for --p-value; use --format bed")?;
        let files = || self.inputs.iter().chain([&self.motif]).chain(&self.against).map(PathBuf::as_path);
        check_files(files())?;
        let search = self.search()?;
        self.note_thresholds(&search);
        let mut output = self.output.open(files())?;
        let progress = Progress::new();
        let mut record_names = BedNames::default();
        for path in &self.inputs {
            self.scan_file(path, &search, &progress, &mut record_names, &mut output)?;
        }
        output.finish()?;
        if let Some(hmm) = search.scanner.hmm() {
            self.engine.report(hmm, hmm.activity());
        }
        Ok(())
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::default().planner(self.engine.planner()?);
        if let Some(threshold) = self.threshold.map(Threshold::Bits).or(self.rate.map(Threshold::FalsePositiveRate)) {
            options = options.threshold(threshold);
        }
        if let Some(path) = &self.against {
            options = options.against(load_model(path)?);
        }
        if self.p_value {
            options = options.p_values();
        }
        Ok(match self.strand {
            Some(Strands::Both) => options.both_strands(),
            Some(Strands::Only(strand)) => options.strand(strand),
            None => options,
        })
    }

    fn search(&self) -> Result<Search> {
        let options = self.options()?;
        let mut input = Input::open(&self.motif)?;
        let file = input.name().to_owned();
        let opening = input.fill_buf().with_context(|| format!("{file}: cannot read it"))?;
        if [&b"{"[..], b"HMMER"].iter().any(|start| opening.trim_ascii_start().starts_with(start)) {
            let names = vec![input.stem()];
            let model = read_model(input)?;
            model.notes().iter().for_each(|text| note(format_args!("{file}: {text}")));
            let width = self.window.with_context(|| format!("{file} is a model; give the width of its --window"))?;
            return Ok(Search { scanner: Scanner::windows(model, width, self.step.unwrap_or(1), &options)?, names });
        }
        let motifs = read_motifs(input)?;
        ensure!(
            self.window.is_none() && self.format == HitFormat::Bed,
            "{file} holds motifs, which have their own widths; --window and --format bedgraph are for a model file"
        );
        let names = motifs.iter().map(|motif| motif.name().to_owned()).collect();
        Ok(Search { scanner: Scanner::motifs(&motifs, &options)?, names })
    }

    /// Gives the thresholds that a rate has set, and names the motifs that can have no hit.
    fn note_thresholds(&self, Search { scanner, names }: &Search) {
        let has_rate = self.rate.is_some() || self.threshold.is_none() && self.window.is_none();
        if has_rate && (self.engine.verbose || names.len() <= 3) {
            for (name, bits) in names.iter().zip(scanner.thresholds()) {
                note(format_args!("{}: the threshold is {bits:.2} bits", name.escape_debug()));
            }
        }
        let mut out_of_reach = scanner.out_of_reach();
        if let Some(first) = out_of_reach.next() {
            let name = &names[first];
            let remedy = if has_rate { "raise --rate" } else { "lower --threshold" };
            let others = match out_of_reach.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            note(format_args!("no word reaches the threshold of {name:?}{others}; {remedy}"));
        }
    }

    fn scan_file(
        &self,
        path: &Path,
        search: &Search,
        progress: &Progress,
        record_names: &mut BedNames,
        output: &mut Output,
    ) -> Result<()> {
        let mut input = Input::open(path)?;
        let file = input.name().to_owned();
        if input.format()? != Format::Letters {
            bail!("{file}: this is not FASTA or FASTQ; start each sequence with a \">\" header");
        }
        let mut records = Records::new(input);
        loop {
            let batch = next_batch(&mut records, &search.scanner)?;
            let Some(first) = batch.first() else { return Ok(()) };
            batch.iter().try_for_each(|record| record_names.check(&file, &record.name))?;
            progress.describe(first.name.escape_debug().take(40).collect::<String>());
            self.scan_batch(&batch, search, progress, output).map_err(|error| match error.downcast_ref() {
                Some(markova::Error::Model(InSequence { sequence, error }))
                    if matches!(**error, Observation { .. }) =>
                {
                    anyhow!("{file}, sequence {:?}: {error}", batch[*sequence].name)
                }
                _ => error,
            })?;
        }
    }

    /// Worker threads make the text, which can cost more than finding the hits.
    fn scan_batch(&self, batch: &[Record], search: &Search, progress: &Progress, output: &mut Output) -> Result<()> {
        let sequences: Vec<&[u8]> = batch.iter().map(|record| &record.letters[..]).collect();
        let format = |hits: Vec<Hit>| {
            let text = match self.format {
                HitFormat::Bed => bed(&hits, batch, search),
                HitFormat::Bedgraph => bedgraph(&hits, batch, self.step.unwrap_or(1)),
            };
            (text, hits.last().cloned())
        };
        search.scanner.stream_mapped(&sequences, format, |(text, last_hit)| {
            if let Some(hit) = last_hit {
                progress.set(hit.range.start as u64, sequences[hit.sequence].len() as u64);
            }
            output.write(&text)
        })
    }
}

/// Whole records, enough to keep the threads busy. None are left at the end of the file.
fn next_batch(records: &mut Records, scanner: &Scanner) -> Result<Vec<Record>> {
    let (mut batch, mut size) = (Vec::new(), 0);
    while size < BATCH_STEPS
        && let Some(mut record) = records.next().transpose()?
    {
        record.letters.pop_if(|last| *last == b'*' && scanner.alphabet().listed("*").is_none());
        size += record.letters.len() + size_of::<Record>();
        batch.push(record);
    }
    Ok(batch)
}

fn bed(hits: &[Hit], batch: &[Record], search: &Search) -> Vec<u8> {
    let mut text = Vec::new();
    for hit in hits {
        let strand = match hit.strand {
            _ if !search.scanner.alphabet().is_dna() => ".",
            Strand::Forward => "+",
            Strand::Reverse => "-",
        };
        let line = Line::bed(&mut text).text(&batch[hit.sequence].name).count(hit.range.start).count(hit.range.end);
        line.text(&search.names[hit.motif]).number(hit.bits).text(strand).numbers(hit.p_value).end();
    }
    text
}

/// bedGraph allows no overlaps, so a window's better strand speaks for its middle `step` letters.
fn bedgraph(hits: &[Hit], batch: &[Record], step: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for strands in hits.chunk_by(|one, other| one.sequence == other.sequence && one.range == other.range) {
        let Hit { sequence, range, .. } = &strands[0];
        let bits = strands.iter().map(|hit| hit.bits).fold(f64::NEG_INFINITY, f64::max);
        let length = range.len().min(step);
        let start = range.start + (range.len() - length) / 2;
        Line::bed(&mut text).text(&batch[*sequence].name).count(start).count(start + length).number(bits).end();
    }
    text
}
