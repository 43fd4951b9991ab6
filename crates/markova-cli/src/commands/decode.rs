//! `markova decode`

use std::path::PathBuf;

use anyhow::Result;
use markova::io::Batch;
use markova::{Activity, Decoding, Observations, Span};

use crate::messages::note;
use crate::options::{KeepArgs, at_least_one};
use crate::paths::{About, Extras, PathFormat, PathWriter};
use crate::profiles::{self, ModelFile, SearchArgs};
use crate::run::{Run, RunArgs, locate};
use crate::usage;

/// Label each position: BED segments for FASTA, a row for each step of a table, or a profile's domains
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova decode cpg.json genome.fa.gz --only island --min-length 200 --mean-posterior
  markova decode Pfam.hmm proteins.fa --evalue 1e-5
  markova decode casino.json rolls.csv --by game --keep roll
  markova decode copy-number.json bins.tsv --by chromosome --at start,end --format bed")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// FASTA, FASTQ or tables, plain or gzip; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// [default: bed for FASTA and FASTQ, tsv for a table]
    #[arg(long)]
    format: Option<PathFormat>,
    /// Write only the segments with this label; may be repeated
    #[arg(long, value_name = "LABEL")]
    only: Vec<String>,
    /// Write only the segments of at least this many positions, in the coordinates of --at or --bin
    #[arg(long, value_name = "N")]
    min_length: Option<usize>,
    /// Which path to write
    #[arg(long, default_value = "viterbi")]
    method: Method,
    /// Write the K most probable paths, with their number and log probability
    #[arg(long, value_name = "K", value_parser = at_least_one, conflicts_with = "beam")]
    top: Option<usize>,
    /// Approximate: keep only this many states at each step, for large sparse models
    #[arg(long, value_name = "WIDTH", value_parser = at_least_one)]
    beam: Option<usize>,
    /// Add the mean posterior probability of each segment's label
    #[arg(long)]
    mean_posterior: bool,
    /// Under profiles, decode the sequences with an E-value up to this; inf takes all [default: 0.01]
    #[arg(long, value_name = "X")]
    evalue: Option<f64>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    /// The most probable path
    Viterbi,
    /// The permitted path with the largest summed probability of its labels
    Posterior,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_whole_paths = self.top.is_some() || self.beam.is_some();
        usage::require(
            !is_whole_paths || self.method == Method::Viterbi,
            "--top and --beam cannot go with --method posterior",
        )?;
        let file = ModelFile::load(&self.model, &self.inputs)?;
        let obstacles = [
            ("--top", self.top.is_some()),
            ("--beam", self.beam.is_some()),
            ("--format tsv", self.format == Some(PathFormat::Tsv)),
            ("--keep", !self.keep.keep.is_empty()),
            ("--only for a flank", !file.queries.iter().all(|query| query.has_only_domains(&self.only))),
            ("--log-likelihoods", self.run.log_likelihoods),
        ];
        if file.is_search(&self.search, self.evalue.map(|_| "--evalue"), &obstacles)? {
            let (run, output) = self.run.start_with(file.model, &[&self.model], &self.inputs, &[])?;
            return profiles::decode(&run, output, file.queries, self.search_options());
        }
        let (run, mut output) = self.run.start_with(file.model, &[&self.model], &self.inputs, &self.keep.keep)?;
        usage::require(
            !run.reads_trees()
                || !self.mean_posterior && self.min_length.is_none() && self.format != Some(PathFormat::Bed),
            "a tree has no segments for --format bed, --min-length or --mean-posterior; leave that or --tree out",
        )?;
        usage::require(
            !run.reads_trees() || !is_whole_paths,
            "--top and --beam need a sequence; leave that or --tree out",
        )?;
        if let Some(width) = self.beam.filter(|&width| width < run.model().states().len()) {
            note(format_args!("a beam of {width} is approximate, and may miss the most probable path"));
        }
        let ranked = self.top.is_some();
        let extras = Extras { path_number: ranked, log_probability: ranked, mean_posterior: self.mean_posterior };
        let writer = PathWriter::new(&run, &mut output, self.format, extras)?;
        let mut writer = writer.only(&self.only, self.min_length.unwrap_or(0))?;
        run.each_batch(|batch| {
            writer.begin(batch)?;
            let observations = run.observations(batch)?;
            let mut decode = |about: About<'_>| match is_whole_paths {
                true => self.whole_paths(&run, batch, &observations, &mut writer, about),
                false => self.streamed(&run, batch, &observations, &mut writer, about),
            };
            if !self.mean_posterior {
                return decode(About::default());
            }
            let pieces = observations.iter().copied();
            run.hmm.read_posteriors(pieces, |reader| decode(About { posteriors: Some(reader), ..About::default() }))
        })?;
        run.finish(output, Activity::default())
    }

    fn decoding(&self) -> Decoding {
        match self.method {
            Method::Viterbi => Decoding::Viterbi,
            Method::Posterior => Decoding::Posterior,
        }
    }

    fn search_options(&self) -> markova::profiles::Options {
        let mut options =
            self.search.options().method(self.decoding()).only(&self.only).min_length(self.min_length.unwrap_or(0));
        if let Some(evalue) = self.evalue {
            options = options.evalue(evalue);
        }
        if self.mean_posterior { options.mean_posterior() } else { options }
    }

    fn streamed(
        &self,
        run: &Run,
        batch: &Batch,
        pieces: &[Observations],
        writer: &mut PathWriter,
        about: About,
    ) -> Result<()> {
        let pieces = pieces.iter().copied();
        let decoding = self.decoding();
        if let Some((rows, output)) = writer.plain_rows() {
            let visit = |text: &mut Vec<u8>, span: Span, states: &[u32]| rows.append(text, batch, span, states, None);
            let commit = |text: &mut Vec<u8>| output.write(text).map(|()| text.clear());
            return run.hmm.stream_decoded(pieces, decoding, Vec::new, visit, commit);
        }
        run.hmm.stream_segments(pieces, decoding, |piece, segment| writer.segment(batch, piece, &segment, about))
    }

    fn whole_paths(
        &self,
        run: &Run,
        batch: &Batch,
        pieces: &[Observations],
        writer: &mut PathWriter,
        about: About,
    ) -> Result<()> {
        for (index, (piece, &observations)) in batch.pieces().iter().zip(pieces).enumerate() {
            let paths = match self.beam {
                Some(width) => run.hmm.beam_search(observations, width).map(|path| vec![path]),
                None => run.hmm.best_paths(observations, self.top.unwrap_or(1)),
            };
            for (path, number) in paths.map_err(|error| locate(error, batch, piece, piece.range.start))?.iter().zip(1..)
            {
                writer.path(
                    batch,
                    index,
                    &path.states,
                    About { number, log_probability: path.log_probability, ..about },
                )?;
            }
        }
        Ok(())
    }
}
