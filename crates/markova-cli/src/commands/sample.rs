//! `markova sample`

use std::path::PathBuf;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _, Command};

use super::sample_given::Given;
use super::simulate::Simulation;
use crate::options::{EngineArgs, TableArgs};
use crate::output::OutputArgs;
use crate::run::RunArgs;
use crate::usage;

/// Simulate data and states, or draw paths of states from the posterior
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  markova sample casino.json --length 300 --seed 1
  markova sample elk.json --covariates elk.csv --by animal
  markova sample casino.json --given rolls.csv --paths 10 --seed 1")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// The same seed gives the same output
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    simulation: Simulation,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self, matches: &ArgMatches) -> Result<()> {
        if self.given.is_asked_for() {
            return self.given.run(&self.model, self.seed, &self.run);
        }
        refuse_options_for_inputs(matches, self.simulation.reads_a_table())?;
        self.simulation.run(&self.model, self.seed, &self.run)
    }
}

/// A simulation reads no input and draws no paths, so the options for those would be ignored.
fn refuse_options_for_inputs(matches: &ArgMatches, reads_a_table: bool) -> Result<()> {
    let for_given = RunArgs::augment_args(Given::augment_args(Command::new("given")));
    let for_both = EngineArgs::augment_args(OutputArgs::augment_args(Command::new("both")));
    let for_both = if reads_a_table { TableArgs::augment_args(for_both) } else { for_both };
    for option in for_given.get_arguments() {
        let is_typed = matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine);
        let is_for_both = for_both.get_arguments().any(|other| other.get_id() == option.get_id());
        let name = option.get_long().unwrap_or_default();
        usage::require(
            !is_typed || is_for_both,
            format_args!("--{name} needs --given; a simulation has no use for it"),
        )?;
    }
    Ok(())
}
