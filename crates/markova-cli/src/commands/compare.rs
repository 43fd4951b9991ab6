//! `markova compare`

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use hmm_compare::{Comparison, CountingAllocator, Lab, Operation, Place, Report, STRATEGIES, Strategy};
use markova::engine::{LogLikelihoods, Source};
use markova::io::{Batch, Piece};
use markova::{Backend, Model};

use crate::draw;
use crate::messages::{Progress, note};
use crate::options::at_least_one;
use crate::output::Output;
use crate::provenance;
use crate::run::{Run, RunArgs, locate, locate_in, sequence_of};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Time every numerical strategy on a model, and measure its errors against 128-bit arithmetic
#[derive(clap::Args)]
#[command(
    mut_arg("threads", |threads| threads.default_value("1").help("Threads for each strategy; 0 is one for each core")),
    mut_arg("backend", |backend| backend.help("Only this backend and its variants; auto is every strategy")),
    mut_arg("verbose", |verbose| verbose.help("Say the reference's log-likelihood, with 25 decimals")),
    after_help = "Examples:
  markova compare cpg.json clone.fa
  markova compare casino.json rolls.csv --sweep length,states --plot study.svg"
)]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// FASTA, FASTQ or a table, plain or gzip; - is stdin
    input: PathBuf,
    /// Only these strategies, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "backend",
        value_parser = PossibleValuesParser::new(STRATEGIES.iter().map(|strategy| strategy.name)))]
    strategies: Vec<String>,
    /// What to take the time and memory of
    #[arg(long, default_value = "score", value_parser = Operation::ALL.map(Operation::name))]
    operation: String,
    /// Samples of each time
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = at_least_one)]
    repeats: usize,
    /// Compare on ever longer beginnings of the input, with the states split ever finer, or both [default: both]
    #[arg(long, value_name = "OVER", value_delimiter = ',', num_args = 0..=1, default_missing_values = ["length", "states"])]
    sweep: Vec<Sweep>,
    /// Draw error against time, and the sweeps, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Sweep {
    Length,
    States,
}

/// The comparisons of one run. Without a sweep over lengths, `lengths` has the whole input alone.
pub struct Study {
    pub lengths: Vec<Comparison>,
    pub states: Vec<Comparison>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let inputs = [self.input.clone()];
        let (run, mut output) = self.run.start(&[&self.model], &inputs, &[])?;
        let plot = self.plot.as_ref().map(|path| Output::create(path, [&self.model, &self.input])).transpose()?;
        if let Some(plot) = &plot {
            plot.require_svg_name()?;
            ensure!(!plot.shares_a_place_with(&output), "the table and --plot need different files; change -o");
        }
        let batch = run.readers().next().context("no input")??.batch(usize::MAX)?;
        batch.iter().flat_map(Batch::notes).for_each(note);
        let batch = batch.filter(|batch| !batch.pieces().is_empty());
        let batch =
            batch.with_context(|| format!("{}: there are no observations to compare on", self.input.display()))?;
        let study = self.study(&run, &batch)?;

        let shown = if self.sweep == [Sweep::States] { &[] } else { &study.lengths[..] };
        let mut shown: Vec<&Comparison> = shown.iter().chain(&study.states).collect();
        // The sweeps meet at the model's own size.
        shown.dedup_by_key(|comparison| (comparison.states, comparison.length));
        let place = |Place { sequence, position }| {
            let piece = &batch.pieces()[sequence];
            (batch.name(piece.record).to_owned(), piece.range.start + position)
        };
        let for_people = output.is_stdout() && stdout().is_terminal();
        let facts = provenance::facts(&self.model, &self.input, run.hmm.plan().threads())?;
        if for_people {
            let place = |at| (draw::printable(&place(at).0, 30), place(at).1);
            output.write(Report::brief(&shown, place).to_string().as_bytes())?;
            let facts: String = facts.iter().map(|(name, value)| format!("\n{name:17}{value}")).collect();
            output.write((facts + "\n").as_bytes())?;
        } else {
            for (at, row) in Report::exact(&shown, place).rows.iter().enumerate() {
                let facts = facts.iter().map(|(name, value)| if at == 0 { name } else { value.as_str() });
                output.line(|line| line.texts(row).texts(facts))?;
            }
        }
        // A reader that closes the pipe early must not cost the picture.
        if let Some(mut plot) = plot {
            plot.write(draw::study(&study).as_bytes())?;
            plot.finish()?;
        }
        output.finish()?;
        if let Some(whole) = study.lengths.last().filter(|_| for_people || self.run.engine.verbose) {
            note(format_args!("the reference's log-likelihood is {}", whole.reference));
        }
        Ok(())
    }

    fn study(&self, run: &Run, batch: &Batch) -> Result<Study> {
        let (progress, planner, backend) = (Progress::new(), self.run.engine.planner()?, self.run.engine.backend);
        let operation = Operation::ALL.into_iter().find(|operation| operation.name() == self.operation);
        let mut lab = Lab::empty().timing(operation.unwrap_or_default()).repeats(self.repeats);
        let rank = |strategy: &Strategy| match self.strategies.is_empty() {
            true => (backend == Backend::Auto || strategy.name.starts_with(backend.name())).then_some(0),
            false => self.strategies.iter().position(|name| name == strategy.name),
        };
        let mut chosen: Vec<&Strategy> = STRATEGIES.iter().filter(|strategy| rank(strategy).is_some()).collect();
        chosen.sort_by_key(|strategy| rank(strategy));
        for strategy in chosen {
            let planner = planner.clone().with_strategy(strategy.prepare);
            lab = lab.with(strategy.name, move |chain| planner.plan(chain));
        }
        let lab = lab.with_progress(|stage, done| {
            progress.describe(stage);
            progress.set((done * 1000.0) as u64, 1000);
        });

        let located = |error: markova::Error, piece: &Piece| locate(error, batch, piece, piece.range.start);
        let hmm = run.hmm.exact_for(&run.observations(batch)?).map_err(|error| locate_in(error, batch))?;
        let sources = batch
            .pieces()
            .iter()
            .map(|piece| source(run, hmm.model(), batch, piece).map_err(|error| located(error, piece)));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let (sources, chain): (Vec<&dyn Source>, _) = (sources.iter().map(Box::as_ref).collect(), hmm.model().chain());
        let study = || -> markova::Result<Study> {
            let lengths = match self.sweep.contains(&Sweep::Length) {
                true => lab.sweep_lengths(chain, &sources)?,
                false => vec![lab.compare(chain, &sources)?],
            };
            let states = self.sweep.contains(&Sweep::States).then(|| lab.sweep_states(chain, &sources));
            Ok(Study { lengths, states: states.transpose()?.unwrap_or_default() })
        };
        study().map_err(|error| match sequence_of(&error) {
            Some(sequence) => located(error, &batch.pieces()[sequence]),
            None => error.into(),
        })
    }
}

fn source<'a>(run: &Run, model: &'a Model, batch: &'a Batch, piece: &Piece) -> markova::Result<Box<dyn Source + 'a>> {
    Ok(match run.reads_logs() {
        true => Box::new(LogLikelihoods::new(model.states().len(), batch.log_likelihoods(piece))?),
        false => Box::new(model.bind(batch.sequence(piece))?),
    })
}
