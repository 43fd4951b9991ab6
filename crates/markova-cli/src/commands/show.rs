//! `markova show`

use std::path::PathBuf;

use anyhow::Result;

use crate::options::load_model;
use crate::output::OutputArgs;

/// Check a model and describe it in words
#[derive(clap::Args)]
#[command(after_help = "Example:\n  markova example casino | markova show -")]
pub struct Args {
    /// The model file; - is stdin
    model: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let model = load_model(&self.model)?;
        let mut output = self.output.open([&self.model])?;
        output.write(model.to_string().as_bytes())?;
        output.finish()
    }
}
