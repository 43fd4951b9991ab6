//! `markova fit`

mod data;
mod options;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use markova::io::{Batch, model_to_json};
use markova::{Fit, Trainer};

use crate::messages::{Progress, note};
use crate::options::{EngineArgs, TableArgs, load_model};
use crate::output::Output;
use crate::run::{locate, sequence_of};
use data::{LabelArgs, NewModel};
use options::{States, TrainingArgs};

/// Estimate a model from data
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  markova fit quakes.csv --states 2..4 --emit poisson:count -o quakes.json
  markova fit genome.fa --labels islands.bed --order 1 -o islands.json
  markova fit rolls.csv --from casino.json --fix emissions -o better.json")]
pub struct Args {
    /// FASTA, FASTQ or tables; - is stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the model; it is replaced only on success
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Improve this model by plain EM
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["states", "NewModel"])]
    from: Option<PathBuf>,
    /// Make a new model: N states, a range such as 2..5 (the best BIC is kept), or LABEL=N,LABEL=N
    #[arg(long, value_name = "N", required_unless_present_any = ["from", "labels"])]
    states: Option<States>,
    /// Write each fit's log-likelihood after every iteration to this file
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    #[command(flatten)]
    new: NewModel,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    table: TableArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let files = || self.inputs.iter().chain(&self.from).map(PathBuf::as_path).chain(self.labels.path());
        ensure!(
            files().filter(|file| *file == "-").count() <= 1,
            "stdin can be read only once; give a file in place of one `-`"
        );
        ensure!(self.history.as_ref() != Some(&self.output), "--history and -o need different files");
        let mut output = Output::create(&self.output, files())?;
        let history =
            self.history.as_ref().map(|path| Output::create(path, files().chain([&*self.output]))).transpose()?;
        let given = self.from.as_deref().map(load_model).transpose()?;
        let data = data::read(&self.inputs, given.as_ref(), &self.new, &self.labels, self.table.options())?;

        let trainers = match (given, &self.states, &data.labels) {
            (Some(model), ..) => vec![Trainer::from_model(model)],
            (None, Some(states), _) => states.trainers(),
            (None, None, labels) => labels.iter().cloned().map(Trainer::from_labels).collect(),
        };
        let mut fits = Vec::new();
        for trainer in trainers {
            let trainer = data.templates.iter().cloned().fold(trainer, Trainer::emission);
            let trainer = data.labels.iter().cloned().fold(trainer, Trainer::labels);
            fits.push(self.fit(self.training.apply(self.new.apply(trainer)), &data.batch)?);
        }
        let best = Fit::best(&fits).context("there is nothing to fit")?;
        self.tell(&fits, best);
        output.write(model_to_json(&best.model).as_bytes())?;
        output.finish()?;
        history.map(|history| write_history(history, &fits)).transpose()?;
        // The table would spoil a model that went to stdout.
        let piped = ["-", "/dev/stdout"].map(Path::new).contains(&&*self.output);
        if piped { Ok(()) } else { write_table(Output::stdout(), &fits) }
    }

    fn fit(&self, trainer: Trainer, batch: &Batch) -> Result<Fit> {
        let (bar, planner) = (Arc::new(Progress::new()), self.engine.planner()?);
        let (pass, iterations) = (Arc::clone(&bar), self.training.iterations as u64);
        let planner = planner.with_progress(move |fraction| {
            pass.set((fraction * 1000.0) as u64, 1000);
            ControlFlow::Continue(())
        });
        let trainer = trainer.progress(move |now| {
            bar.describe(format!(
                "iteration {} ({} in all), log-likelihood {:.3}",
                now.iteration, now.total, now.log_likelihood
            ));
            bar.set(now.iteration as u64, iterations);
            ControlFlow::Continue(())
        });
        let fit = planner.fit(&trainer, batch.sequences()).map_err(|error| {
            let labelled = self.labels.path().is_some() && matches!(error, markova::Error::Inference(_));
            let located = match sequence_of(&error).and_then(|index| batch.pieces().get(index)) {
                Some(piece) => locate(error, batch, piece, piece.range.start),
                None => error.into(),
            };
            if labelled { located.context("the model does not allow the data with these labels") } else { located }
        })?;
        if self.engine.verbose {
            note(format_args!("plan: {}", planner.plan(fit.model.chain())));
        }
        Ok(fit)
    }

    fn tell(&self, fits: &[Fit], best: &Fit) {
        for fit in fits {
            let about = if fits.len() > 1 { format!("{} states: ", fit.model.states().len()) } else { String::new() };
            let starts = fit.starts;
            if starts.tried > 1 {
                let advice = if starts.agreed == 1 { "; more --restarts may find a better" } else { "" };
                let (agreed, tried, finished) = (starts.agreed, starts.tried, starts.finished);
                let cut = if finished < tried { format!(" ({finished} ran to the end)") } else { String::new() };
                note(format_args!("{about}{agreed} of {tried} starts agreed on the best fit{cut}{advice}"));
            }
            fit.notes.iter().for_each(|text| note(format_args!("{about}{text}")));
        }
        if fits.len() > 1 {
            note(format_args!("kept the model of {} states, by BIC", best.model.states().len()));
        }
    }
}

fn write_table(mut output: Output, fits: &[Fit]) -> Result<()> {
    output.header(["states", "log_likelihood", "parameters", "aic", "bic", "iterations", "status"])?;
    for fit in fits {
        output.line(|line| {
            let line = line.count(fit.model.states().len()).number(fit.log_likelihood).count(fit.parameters);
            line.numbers([fit.aic(), fit.bic()]).count(fit.iterations()).text(&fit.status.to_string())
        })?;
    }
    output.finish()
}

fn write_history(mut output: Output, fits: &[Fit]) -> Result<()> {
    output.header(["states", "iteration", "log_likelihood"])?;
    for fit in fits {
        for (iteration, &value) in fit.history.iter().enumerate() {
            output.line(|line| line.count(fit.model.states().len()).count(iteration).number(value))?;
        }
    }
    output.finish()
}
