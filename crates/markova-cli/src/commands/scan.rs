//! `markova scan`

use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use markova::io::{Format, Input, Record, Records, read_model, read_motifs};
use markova::model::Error::{InSequence, Observation};
use markova::scan::{Hit, Options, Scanner, Strand, Threshold};

use crate::bed_names::BedNames;
use crate::messages::{Progress, note};
use crate::options::{EngineArgs, at_least_one, load_model, one_of};
use crate::output::{Output, OutputArgs};
use crate::run::{BATCH_STEPS, check_files};

/// Find motifs on both strands, or score every window under a model
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova scan motifs.jaspar genome.fa.gz --rate 1e-5
  markova scan cpg.json genome.fa --window 200 --step 50 --against background.json --format bedgraph")]
pub struct Args {
    /// Motifs in JASPAR or MEME format, or a model file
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
    /// The strands of DNA to read
    #[arg(long, default_value = "both", allow_hyphen_values = true, value_parser = one_of(&[
        ("both", Strands(None)), ("+", Strands(Some(Strand::Forward))), ("-", Strands(Some(Strand::Reverse))),
    ]))]
    strand: Strands,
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

#[derive(Clone, Copy)]
struct Strands(Option<Strand>);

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

impl Args {
    pub fn run(self) -> Result<()> {
        let files = || self.inputs.iter().chain([&self.motif]).chain(&self.against).map(PathBuf::as_path);
        check_files(files())?;
        let (scanner, names) = self.scanner()?;
        let (mut output, progress) = (self.output.open(files())?, Progress::new());
        let mut record_names = BedNames::default();
        for path in &self.inputs {
            self.scan_file(path, &scanner, &names, &progress, &mut record_names, &mut output)?;
        }
        output.finish()?;
        scanner.hmm().into_iter().for_each(|hmm| self.engine.report(hmm, hmm.activity()));
        Ok(())
    }

    /// The scanner, and the name of each motif.
    fn scanner(&self) -> Result<(Scanner, Vec<String>)> {
        let mut options = Options::default().planner(self.engine.planner()?);
        let threshold = self.threshold.map(Threshold::Bits).or(self.rate.map(Threshold::FalsePositiveRate));
        options = threshold.into_iter().fold(options, Options::threshold);
        options = self.strand.0.into_iter().fold(options, Options::strand);
        options = self.against.as_deref().map(load_model).transpose()?.into_iter().fold(options, Options::against);
        let mut input = Input::open(&self.motif)?;
        let file = input.name().to_owned();
        if input.fill_buf().with_context(|| format!("{file}: cannot read it"))?.trim_ascii_start().starts_with(b"{") {
            let (name, model) = (input.stem(), read_model(input)?);
            model.notes().iter().for_each(|text| note(format_args!("{file}: {text}")));
            let width = self.window.with_context(|| format!("{file} is a model; give the width of its --window"))?;
            return Ok((Scanner::windows(model, width, self.step.unwrap_or(1), &options)?, vec![name]));
        }
        let motifs = read_motifs(input)?;
        ensure!(
            self.window.is_none() && self.format == HitFormat::Bed,
            "{file} holds motifs, which have their own widths; --window and --format bedgraph are for a model file"
        );
        let (scanner, names) = (Scanner::motifs(&motifs, &options)?, motifs.iter().map(|one| one.name().to_owned()));
        let names: Vec<String> = names.collect();
        if self.threshold.is_none() && (self.engine.verbose || names.len() <= 3) {
            for (name, bits) in names.iter().zip(scanner.thresholds()) {
                note(format_args!("{}: the threshold is {bits:.2} bits", name.escape_debug()));
            }
        }
        if let Some(first) = scanner.out_of_reach().next() {
            let others = Some(scanner.out_of_reach().count() - 1).filter(|&others| others > 0);
            let others = others.map(|others| format!(" and {others} more")).unwrap_or_default();
            let name = &names[first];
            note(format_args!("no word reaches the threshold of {name:?}{others}; raise --rate or lower --threshold"));
        }
        Ok((scanner, names))
    }

    fn scan_file(
        &self,
        path: &Path,
        scanner: &Scanner,
        names: &[String],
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
            let batch = next_batch(&mut records, scanner)?;
            let Some(first) = batch.first() else { return Ok(()) };
            batch.iter().try_for_each(|record| record_names.check(&file, &record.name))?;
            progress.describe(first.name.escape_debug().take(40).collect::<String>());
            let sequences: Vec<&[u8]> = batch.iter().map(|record| &record.letters[..]).collect();
            let written = match self.format {
                HitFormat::Bed => scanner.stream(&sequences, |hit| {
                    progress.set(hit.range.start as u64, sequences[hit.sequence].len() as u64);
                    write_bed(output, &batch, &names[hit.motif], &hit, scanner.alphabet().is_dna())
                }),
                HitFormat::Bedgraph => self.write_graph(output, &batch, &sequences, scanner),
            };
            written.map_err(|error| match error.downcast_ref() {
                Some(markova::Error::Model(InSequence { sequence, error }))
                    if matches!(**error, Observation { .. }) =>
                {
                    anyhow!("{file}, sequence {:?}: {error}", batch[*sequence].name)
                }
                _ => error,
            })?;
        }
    }

    /// bedGraph allows no overlaps, so a window speaks for its middle.
    fn write_graph(&self, output: &mut Output, batch: &[Record], sequences: &[&[u8]], scanner: &Scanner) -> Result<()> {
        let mut write = |hit: Hit| {
            let length = hit.range.len().min(self.step.unwrap_or(1));
            let start = hit.range.start + (hit.range.len() - length) / 2;
            output.bed_line(|line| {
                line.text(&batch[hit.sequence].name).count(start).count(start + length).number(hit.bits)
            })
        };
        let mut held: Option<Hit> = None;
        scanner.stream(sequences, |hit| match &mut held {
            Some(held) if (held.sequence, &held.range) == (hit.sequence, &hit.range) => {
                held.bits = held.bits.max(hit.bits);
                Ok(())
            }
            held => held.replace(hit).map_or(Ok(()), &mut write),
        })?;
        held.map_or(Ok(()), write)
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

fn write_bed(output: &mut Output, batch: &[Record], name: &str, hit: &Hit, has_strands: bool) -> Result<()> {
    let strand = match hit.strand {
        _ if !has_strands => ".",
        Strand::Forward => "+",
        Strand::Reverse => "-",
    };
    output.bed_line(|line| {
        let line = line.text(&batch[hit.sequence].name).count(hit.range.start).count(hit.range.end);
        line.text(name).number(hit.bits).text(strand)
    })
}
