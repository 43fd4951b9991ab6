//! `markova example`

use std::path::Path;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use markova::Example;

use crate::output::OutputArgs;

/// Print a ready model file, or list them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  markova example cpg -o cpg.json")]
pub struct Args {
    /// The model to print
    #[arg(value_parser = PossibleValuesParser::new(
        Example::ALL.iter().map(|example| PossibleValue::new(example.name).help(example.description))))]
    name: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut output = self.output.open([] as [&Path; 0])?;
        if let Some(name) = &self.name {
            output.write(Example::named(name)?.file.as_bytes())?;
        } else {
            output.line(|line| line.texts(["name", "description"]))?;
            for example in Example::ALL {
                output.line(|line| line.text(example.name).text(example.description))?;
            }
        }
        output.finish()
    }
}
