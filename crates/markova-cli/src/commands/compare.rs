//! `markova compare`

use std::io::{IsTerminal, stdout};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use hmm_compare::{CountingAllocator, Lab, Location, Operation, Report, STRATEGIES, Study, Sweep};
use markova::Backend;
use markova::io::Batch;
use markova_plot::{Plot, printable};

use crate::messages::{Progress, note};
use crate::options::{at_least_one, one_of};
use crate::output::Output;
use crate::provenance::{facts, hash};
use crate::run::{Run, RunArgs, locate_in};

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
    #[arg(long, value_name = "OVER", value_delimiter = ',', num_args = 0..=1, default_missing_values = ["length", "states"],
        value_parser = one_of(&[("length", Sweep::Length), ("states", Sweep::States)]))]
    sweep: Vec<Sweep>,
    /// Draw error against time, and the sweeps, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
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

        let shown = study.comparisons();
        let place = |Location { sequence, position }| {
            let piece = &batch.pieces()[sequence];
            (batch.name(piece.record).to_owned(), piece.range.start + position)
        };
        let for_people = output.is_stdout() && stdout().is_terminal();
        let mut facts = facts(run.hmm.plan().threads());
        facts.extend([("model_sha256", hash(&self.model)?), ("input_sha256", hash(&self.input)?)]);
        if for_people {
            let place = |at| (printable(&place(at).0, 30), place(at).1);
            output.write(Report::new(&shown, place).to_string().as_bytes())?;
            let facts: String = facts.iter().map(|(name, value)| format!("\n{name:17}{value}")).collect();
            output.write((facts + "\n").as_bytes())?;
        } else {
            let Report { header, rows } = Report::new(&shown, place).with_facts(facts);
            output.header(header)?;
            rows.iter().try_for_each(|row| output.line(|line| line.texts(row.iter().map(ToString::to_string))))?;
        }
        // A reader that closes the pipe early must not cost the picture.
        if let Some(mut plot) = plot {
            plot.write(Plot::new().study(&study).svg().as_bytes())?;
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
        let mut lab = Lab::empty().timing(self.operation.parse()?).repeats(self.repeats);
        for strategy in STRATEGIES.iter().filter(|it| backend == Backend::Auto || it.name.starts_with(backend.name())) {
            let planner = planner.clone().with_strategy(strategy.prepare);
            lab = lab.with(strategy.name, move |chain| planner.plan(chain));
        }
        let lab = lab.only(&self.strategies)?.with_progress(|stage, done| {
            progress.describe(stage);
            progress.set((done * 1000.0) as u64, 1000);
            ControlFlow::Continue(())
        });
        let study = run.hmm.with_sources(run.observations(batch)?, |plan, sources| {
            Ok(lab.study(plan.chain(), sources, &self.sweep)?)
        });
        study.map_err(|error| locate_in(error, batch))
    }
}
