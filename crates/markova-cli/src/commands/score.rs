//! `markova score`

use std::borrow::Cow;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use markova::io::{Batch, open_bytes};
use markova::model::Kind;
use markova::{Activity, Hmm, Model};

use crate::messages::note;
use crate::output::Output;
use crate::profiles::{self, ModelFile, SearchArgs};
use crate::run::{Run, RunArgs};

/// The log-likelihood of each sequence, and under profiles its bits, bias and E-value
#[derive(clap::Args)]
#[command(after_help = "Examples:
  markova score cpg.json reads.fastq.gz
  markova score cpg.json genome.fa --best-path --against promoter.json
  markova score globins.hmm proteins.fa")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// FASTA, FASTQ or tables, plain or gzip; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Add best_path, the log probability of the most probable path
    #[arg(long)]
    best_path: bool,
    /// Add log_odds, the log-likelihood less that under this model
    #[arg(long, value_name = "MODEL")]
    against: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    run: RunArgs,
}

/// A record's scored length and log probability.
type Score = (usize, f64);

impl Args {
    pub fn run(self) -> Result<()> {
        let models: Vec<&Path> = [&self.model].into_iter().chain(&self.against).map(PathBuf::as_path).collect();
        let file = ModelFile::load(&self.model, &self.inputs)?;
        let obstacles = [("--against", self.against.is_some()), ("--log-likelihoods", self.run.log_likelihoods)];
        if file.is_search(&self.search, None, &obstacles)? {
            let (run, output) = self.run.start_with(file.model, &models, &self.inputs, &[])?;
            return profiles::score(&run, output, file.queries, self.search.options(), self.best_path);
        }
        let (mut run, mut output) = self.run.start_with(file.model, &models, &self.inputs, &[])?;
        let mut rival = self.against.as_ref().map(|path| run.with_model(path)).transpose()?;
        let comparable = rival.as_mut().map(|rival| make_comparable(&run, rival)).transpose();
        let comparable = comparable.context("--against")?.flatten();
        let write = |batch: &Batch, rivals: Option<&[Score]>, output: &mut Output| {
            self.write(&run, comparable.as_ref(), batch, rivals, output)
        };
        let extras = [
            is_profile(&run).then_some("bits"),
            self.best_path.then_some("best_path"),
            rival.as_ref().map(|_| "log_odds"),
        ];
        output.header(["sequence", "length", "log_likelihood"].into_iter().chain(extras.into_iter().flatten()))?;
        match &rival {
            Some(rival) if !reads_alike(&run, rival) => {
                self.inputs.iter().try_for_each(|path| {
                    read_twice(&run, rival, path, |batch, rivals| write(batch, Some(rivals), &mut output))
                })?;
            }
            _ => run.each_batch(|batch| {
                let rivals = rival.as_ref().map(|rival| record_scores(rival, batch)).transpose()?;
                write(batch, rivals.as_deref(), &mut output)
            })?,
        }
        run.finish(output, rival.map_or_else(Activity::default, |rival| rival.hmm.activity()))
    }

    /// `comparable` stands in for the model in the log odds.
    fn write(
        &self,
        run: &Run,
        comparable: Option<&Hmm>,
        batch: &Batch,
        rivals: Option<&[Score]>,
        output: &mut Output,
    ) -> Result<()> {
        let chain = run.model().chain();
        let empty = chain.empty_log();
        let scores = run.hmm.score_all(run.observations(batch)?)?;
        let bits = is_profile(run).then(|| run.hmm.bits(run.observations(batch)?, &scores)).transpose()?;
        let bits = bits.map(|bits| by_record(batch, &bits, empty / std::f64::consts::LN_2));
        let best = self.best_path.then(|| best_paths(run, batch, &scores)).transpose()?;
        let best = best.map(|best| by_record(batch, &best, chain.for_viterbi().empty_log()));
        let compared = comparable.map(|hmm| hmm.score_all(run.observations(batch)?)).transpose()?;
        let compared = compared.map(|scores| by_record(batch, &scores, empty));
        for (record, (length, score)) in by_record(batch, &scores, empty).into_iter().enumerate() {
            let place = || format!("{}, sequence {:?}", batch.file(record), batch.name(record));
            let rival = rivals.map(|rivals| rivals[record]);
            ensure!(
                rival.is_none_or(|rival| rival.0 == length),
                "{}: the two models score different positions of it; give them the same symbols",
                place()
            );
            let odds = rival.map(|rival| compared.as_ref().map_or(score, |scores| scores[record].1) - rival.1);
            let is_undefined = odds.is_some_and(f64::is_nan);
            if is_undefined {
                note(format_args!("{}: impossible under both models, so its log_odds is NA", place()));
            }
            output.line(|line| {
                let line = line.text(batch.name(record)).count(length).number(score);
                let line = line.numbers([&bits, &best].into_iter().flatten().map(|column| column[record].1));
                if is_undefined { line.text("NA") } else { line.numbers(odds) }
            })?;
        }
        Ok(())
    }
}

fn is_profile(run: &Run) -> bool {
    run.model().flanks().next().is_some() && run.model().alphabet().is_some()
}

/// Puts the rival in its comparable form, and returns that of the first model if it differs from the model itself.
fn make_comparable(run: &Run, rival: &mut Run) -> Result<Option<Hmm>> {
    if run.reads_logs() || rival.reads_logs() {
        return Ok(None);
    }
    let first = run.hmm.comparable_with(&rival.hmm)?;
    rival.hmm = rival.hmm.comparable_with(&run.hmm)?.into_owned();
    Ok(matches!(first, Cow::Owned(_)).then(|| first.into_owned()))
}

/// Reads the input once for each model. A pipe is held in memory for that.
fn read_twice(
    run: &Run,
    rival: &Run,
    path: &Path,
    mut write: impl FnMut(&Batch, &[Score]) -> Result<()>,
) -> Result<()> {
    let (name, mut first) = open_bytes(path)?;
    let second: Box<dyn Read + Send> = if path.is_file() && !path.starts_with("/dev") {
        open_bytes(path)?.1
    } else {
        let mut bytes = Vec::new();
        first.read_to_end(&mut bytes).with_context(|| format!("{name}: cannot read it"))?;
        let bytes = Cursor::new(Arc::<[u8]>::from(bytes));
        first = Box::new(bytes.clone());
        Box::new(bytes)
    };
    let mut rivals = Vec::new();
    rival.batches_of(rival.reader(name.clone(), first)?, |batch| {
        record_scores(rival, batch).map(|s| rivals.extend(s))
    })?;
    let mut rest = &rivals[..];
    run.batches_of(run.reader(name.clone(), second)?, |batch| {
        let rivals = rest.split_off(..batch.records());
        let rivals = rivals.with_context(|| format!("{name}: the two models find different sequences in it"))?;
        write(batch, rivals)
    })
}

/// Whether what is read for one model suits the other.
fn reads_alike(run: &Run, rival: &Run) -> bool {
    let (one, other): (&Model, &Model) = (run.model(), rival.model());
    if run.reads_logs() || rival.reads_logs() {
        return run.reads_logs() == rival.reads_logs() && one.states() == other.states();
    }
    let has_no_covariates = one.covariates().len() + other.covariates().len() == 0;
    has_no_covariates
        && one.width() == other.width()
        && one.inputs().zip(other.inputs()).all(|(one, other)| match (one.kind, other.kind) {
            _ if one.name != other.name => false,
            (Kind::Symbols(one), Kind::Symbols(other)) => one == other,
            (Kind::Numbers(_), Kind::Numbers(_)) => true,
            _ => false,
        })
}

fn record_scores(run: &Run, batch: &Batch) -> Result<Vec<Score>> {
    Ok(by_record(batch, &run.hmm.score_all(run.observations(batch)?)?, run.model().chain().empty_log()))
}

/// Adds up the pieces of each record. A record without any has the score of the `empty` sequence.
fn by_record(batch: &Batch, scores: &[f64], empty: f64) -> Vec<Score> {
    let length = |pieces: &[markova::io::Piece]| pieces.iter().map(|piece| piece.range.len()).sum();
    let total = |scores: &[f64]| if scores.is_empty() { empty } else { scores.iter().sum() };
    batch.pieces_by_record().map(|pieces| (length(&batch.pieces()[pieces.clone()]), total(&scores[pieces]))).collect()
}

/// The log probability of each piece's best path. Impossible pieces have none, and keep their −∞.
fn best_paths(run: &Run, batch: &Batch, scores: &[f64]) -> Result<Vec<f64>> {
    let possible = run.observations(batch)?.into_iter().zip(scores).filter(|(_, score)| score.is_finite());
    let found = run.hmm.stream_paths(possible.map(|pair| pair.0), || (), |(), _, _| {}, |()| anyhow::Ok(()))?;
    let mut best = scores.to_vec();
    best.iter_mut().filter(|score| score.is_finite()).zip(found).for_each(|(score, found)| *score = found);
    Ok(best)
}
