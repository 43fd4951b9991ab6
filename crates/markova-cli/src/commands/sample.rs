//! `markova sample`

use std::path::PathBuf;

use anyhow::Result;

use super::sample_given::Given;
use super::simulate::Simulation;
use crate::run::RunArgs;

/// Simulate data and states, or draw paths of states from the posterior
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  markova sample casino.json --length 300 --seed 1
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
    pub fn run(self) -> Result<()> {
        if self.given.is_asked_for() {
            self.given.run(&self.model, self.seed, &self.run)
        } else {
            self.simulation.run(&self.model, self.seed, &self.run.output)
        }
    }
}
