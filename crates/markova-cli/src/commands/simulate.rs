//! `markova sample --length`

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use markova::io::Line;
use markova::model::{Input, Kind, Sample};
use markova::{Model, Values};

use crate::messages::note;
use crate::options::{at_least_one, load_model};
use crate::output::{Output, OutputArgs};
use crate::usage;

const FASTA_LINE: usize = 60;
/// Steps that are simulated at once: whole lines of FASTA.
const PIECE: usize = 100 * FASTA_LINE;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Tsv,
    Fasta,
}

#[derive(clap::Args)]
#[group(conflicts_with = "given")]
pub struct Simulation {
    /// The steps in each sequence; a model with end probabilities may stop sooner, and needs none
    #[arg(long, value_name = "T")]
    length: Option<usize>,
    /// How many sequences to simulate [default: 1]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    sequences: Option<usize>,
    /// A table of states and observations, or the letters alone [default: tsv]
    #[arg(long)]
    format: Option<Format>,
    /// Also write the simulated labels to this BED file
    #[arg(long, value_name = "FILE")]
    bed: Option<PathBuf>,
}

impl Simulation {
    pub fn run(&self, path: &Path, seed: u64, output: &OutputArgs) -> Result<()> {
        let model = load_model(path)?;
        if self.length.is_none() {
            model.check_ends().context("give the number of steps with --length, or an input with --given")?;
        }
        let letters = (self.format == Some(Format::Fasta)).then(|| letters(&model)).transpose()?;
        let inputs: Vec<Input<'_>> = model.inputs().collect();
        let mut output = output.open([path])?;
        let mut bed = self.bed.as_ref().map(|bed| Output::create(bed, [path])).transpose()?;
        let is_apart = bed.as_ref().is_none_or(|bed| !bed.shares_a_place_with(&output));
        usage::require(is_apart, "the sample and --bed need different files; change -o or --bed")?;
        if letters.is_none() {
            let columns = inputs.iter().map(|input| input.name.unwrap_or("value"));
            output.header(["sequence", "position", "state"].into_iter().chain(columns))?;
        }
        let (mut sampler, mut cut_short) = (model.sampler(seed), 0);
        for number in 1..=self.sequences.unwrap_or(1) {
            let (name, length) = (format!("sample{number}"), self.length.unwrap_or(usize::MAX));
            let (mut done, mut segment) = (0, Segment { name: &name, steps: 0..0, label: "" });
            if letters.is_some() {
                output.write(format!(">{name}\n").as_bytes())?;
            }
            while done < length && !sampler.has_ended() {
                let sample = sampler.take(PIECE.min(length - done));
                match (&letters, &sample.columns[..]) {
                    (Some(letters), [Values::Codes(codes)]) => write_letters(&mut output, letters, codes)?,
                    _ => write_rows(&mut output, &model, &inputs, &sample, &name, done)?,
                }
                if let Some(bed) = &mut bed {
                    sample.states.iter().try_for_each(|&state| segment.push(model.label(state as usize), bed))?;
                }
                done += sample.states.len();
            }
            bed.as_mut().map(|bed| segment.write(bed)).transpose()?;
            cut_short += usize::from(model.chain().end().is_some() && !sampler.has_ended());
            sampler.restart();
        }
        if cut_short > 0 {
            note(format_args!("--length cut {cut_short} sequence(s) short before the model ended them"));
        }
        bed.map(Output::finish).transpose()?;
        output.finish()
    }
}

fn letters(model: &Model) -> Result<Vec<u8>> {
    let letter = |symbol: &String| {
        symbol.bytes().next().filter(|&byte| symbol.len() == 1 && byte.is_ascii_graphic() && !b">;".contains(&byte))
    };
    let letters = model.alphabet().and_then(|alphabet| alphabet.symbols().iter().map(letter).collect());
    letters.context("--format fasta needs a model that emits one column of single letters")
}

fn write_letters(output: &mut Output, letters: &[u8], codes: &[u32]) -> Result<()> {
    let lines =
        codes.chunks(FASTA_LINE).flat_map(|line| line.iter().map(|&code| letters[code as usize]).chain([b'\n']));
    output.write(&lines.collect::<Vec<u8>>())
}

fn write_rows(
    output: &mut Output,
    model: &Model,
    inputs: &[Input<'_>],
    sample: &Sample,
    name: &str,
    done: usize,
) -> Result<()> {
    sample.states.iter().enumerate().try_for_each(|(step, &state)| {
        output.line(|line| {
            let line = line.text(name).count(done + step + 1).text(model.label(state as usize));
            inputs.iter().zip(&sample.columns).fold(line, |line, (input, values)| cell(line, input.kind, values, step))
        })
    })
}

fn cell<'a>(line: Line<'a>, kind: Kind<'_>, values: &Values, step: usize) -> Line<'a> {
    match (kind, values) {
        (Kind::Symbols(alphabet), Values::Codes(codes)) => line.text(&alphabet.symbols()[codes[step] as usize]),
        (Kind::Numbers(domain), Values::Numbers(counts)) if domain.is_whole() => line.count(counts[step] as usize),
        (_, Values::Numbers(numbers)) => line.number(numbers[step]),
        _ => unreachable!("symbols are simulated as codes"),
    }
}

/// The run of one label that is being simulated.
struct Segment<'a> {
    name: &'a str,
    steps: Range<usize>,
    label: &'a str,
}

impl<'a> Segment<'a> {
    fn push(&mut self, label: &'a str, bed: &mut Output) -> Result<()> {
        if label != self.label {
            self.write(bed)?;
            (self.steps.start, self.label) = (self.steps.end, label);
        }
        self.steps.end += 1;
        Ok(())
    }

    fn write(&self, bed: &mut Output) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        bed.bed_line(|line| line.text(self.name).count(self.steps.start).count(self.steps.end).text(self.label))
    }
}
