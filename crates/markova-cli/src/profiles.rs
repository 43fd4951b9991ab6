//! `score` and `decode` with a file of profiles: the flags of a search, and its hits as text.

use std::path::{Path, PathBuf};

use anyhow::Result;
use markova::Model;
use markova::io::{Input, is_profile_file, read_model};
use markova::profiles::{Options, Query, Search, in_order};
use markova::scan::Strand;

use crate::bed_names::BedNames;
use crate::messages::note;
use crate::options::one_of;
use crate::output::{Output, number_or_na};
use crate::run::{Run, check_files};
use crate::usage;

#[derive(Clone, Copy)]
pub enum Strands {
    Both,
    Only(Strand),
}

/// Parses the value of `--strand`.
pub fn strands() -> impl clap::builder::TypedValueParser<Value = Strands> {
    one_of(&[("both", Strands::Both), ("+", Strands::Only(Strand::Forward)), ("-", Strands::Only(Strand::Reverse))])
}

/// The flags that `score` and `decode` share for profiles.
#[derive(clap::Args)]
pub struct SearchArgs {
    /// Under profiles, the strands to read [default: both for DNA, else +]
    #[arg(long, allow_hyphen_values = true, value_parser = strands())]
    strand: Option<Strands>,
    /// Under profiles, make no correction for composition
    #[arg(long)]
    no_bias: bool,
}

impl SearchArgs {
    pub fn options(&self) -> Options {
        let options = if self.no_bias { Options::default().no_bias() } else { Options::default() };
        match self.strand {
            Some(Strands::Both) => options.both_strands(),
            Some(Strands::Only(strand)) => options.strand(strand),
            None => options,
        }
    }
}

/// What the first argument of a command holds.
pub struct ModelFile {
    /// The model, or the first of several profiles.
    pub model: Model,
    /// Every profile. There are none in any other model's file.
    pub queries: Vec<Query>,
}

impl ModelFile {
    /// Loads the model at `path`, after checking that it and the `inputs` can all be read.
    pub fn load(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        check_files(inputs.iter().map(PathBuf::as_path).chain([path]))?;
        let input = Input::open(path)?;
        if is_profile_file(&input) {
            let queries = Query::read_all(input)?;
            return Ok(Self { model: queries[0].model()?.into_owned(), queries });
        }
        let model = read_model(input)?;
        model.notes().iter().for_each(|text| note(format_args!("{}: {text}", path.display())));
        Ok(Self { queries: Query::try_from(model.clone()).into_iter().collect(), model })
    }

    /// Whether the command is a search. It is not if this is no profile, or if one of the `obstacles` is given: flags that
    /// run one model on the sequences as they are written. `search_flag` is a further flag that needs a search.
    pub fn is_search(&self, args: &SearchArgs, search_flag: Option<&str>, obstacles: &[(&str, bool)]) -> Result<bool> {
        let has_other_strand = !matches!(args.strand, None | Some(Strands::Only(Strand::Forward)));
        let search_flag =
            search_flag.or(has_other_strand.then_some("--strand")).or(args.no_bias.then_some("--no-bias"));
        let flag = search_flag.unwrap_or_default();
        if self.queries.is_empty() {
            usage::require(search_flag.is_none(), format_args!("{flag} needs a profile; leave it out"))?;
            return Ok(false);
        }
        let Some((obstacle, _)) = obstacles.iter().find(|(_, is_given)| *is_given) else { return Ok(true) };
        usage::require(search_flag.is_none(), format_args!("{flag} cannot go with {obstacle}; leave one out"))?;
        usage::require(
            self.queries.len() == 1,
            format_args!("{obstacle} takes one profile; take it out with hmmfetch"),
        )?;
        if args.strand.is_none() && self.model.alphabet().is_some_and(|alphabet| alphabet.is_dna()) {
            note(format_args!("with {obstacle}, only the + strand is read"));
        }
        Ok(false)
    }
}

/// Searches every input, and returns the name of each sequence.
fn search_inputs(run: &Run, search: &mut Search, mut bed_names: Option<BedNames>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    run.each_batch(|batch| {
        bed_names.iter_mut().try_for_each(|bed_names| bed_names.check_batch(batch))?;
        names.extend((0..batch.records()).map(|record| batch.name(record).to_owned()));
        let pieces = batch.pieces().iter().map(|piece| (piece.record, piece.range.start, batch.sequence(piece)));
        Ok(search.add_pieces(batch.records(), &pieces.collect::<Vec<_>>())?)
    })?;
    Ok(names)
}

fn sign(strand: Strand) -> &'static str {
    if strand == Strand::Forward { "+" } else { "-" }
}

/// Writes a row for each sequence, profile and strand.
pub fn score(run: &Run, mut output: Output, queries: Vec<Query>, options: Options, has_best_paths: bool) -> Result<()> {
    let options = if has_best_paths { options.best_path() } else { options };
    let mut search = Search::for_scores(queries, options.planner(run.args.engine.planner()?))?;
    let names = search_inputs(run, &mut search, None)?;
    let first_columns =
        ["sequence", "length", "log_likelihood", "bits"].into_iter().chain(has_best_paths.then_some("best_path"));
    output.header(first_columns.chain(["profile", "strand", "bias", "evalue"]))?;
    for hit in search.hits() {
        output.line(|line| {
            let line = line.text(&names[hit.sequence]).count(hit.length).number(hit.log_likelihood).number(hit.bits);
            let line = line.numbers(hit.best_path).text(search.queries()[hit.profile].name()).text(sign(hit.strand));
            number_or_na(line.number(hit.bias), hit.evalue)
        })?;
    }
    run.finish(output, search.activity())
}

/// Writes a line of BED for each domain of the hits that pass.
pub fn decode(run: &Run, mut output: Output, queries: Vec<Query>, options: Options) -> Result<()> {
    let mut search = Search::for_domains(queries, options.planner(run.args.engine.planner()?))?;
    let names = search_inputs(run, &mut search, Some(BedNames::default()))?;
    for (hit, domain) in in_order(&search.hits()) {
        output.bed_line(|line| {
            let line = line.text(&names[hit.sequence]).count(domain.range.start).count(domain.range.end);
            let line = line.text(&domain.label).number(domain.bits).text(sign(hit.strand));
            let line = match &domain.alignment {
                Some(alignment) => {
                    line.count(*alignment.nodes.start()).count(*alignment.nodes.end()).text(&alignment.cigar)
                }
                None => line.texts(["."; 3]),
            };
            line.numbers(domain.mean_posterior)
        })?;
    }
    run.finish(output, search.activity())
}
