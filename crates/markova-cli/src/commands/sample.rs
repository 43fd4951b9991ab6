//! `markova sample`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::sample_given::Given;
use crate::run::RunArgs;

/// Draw paths of states from the posterior
#[derive(clap::Args)]
#[command(after_help = "Example:\n  markova sample casino.json --given rolls.csv --paths 10 --seed 1")]
pub struct Args {
    /// The model file
    model: PathBuf,
    /// The same seed gives the same output
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(self.given.is_asked_for(), "name an input with --given");
        self.given.run(&self.model, self.seed, &self.run)
    }
}
