//! `markova example`

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use crate::output::OutputArgs;

/// Print a ready model file, or list them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  markova example cpg -o cpg.json")]
pub struct Args {
    /// The model to print
    name: Option<Ready>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Ready {
    /// CpG islands in human DNA, labelled island and background
    Cpg,
    /// The 8-state CpG model of Durbin, Eddy, Krogh and Mitchison (1998)
    CpgDurbin,
    /// A two-state toy: GC-rich promoter and AT-rich background
    Promoter,
    /// A fair and a loaded die, for a table with the column roll
    Casino,
}

impl Ready {
    /// A package holds only its own folder, so these are copies of examples/models, and a test compares them.
    fn file(self) -> &'static str {
        match self {
            Ready::Cpg => include_str!("../../models/cpg.json"),
            Ready::CpgDurbin => include_str!("../../models/cpg-durbin.json"),
            Ready::Promoter => include_str!("../../models/promoter.json"),
            Ready::Casino => include_str!("../../models/casino.json"),
        }
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut output = self.output.open([] as [&Path; 0])?;
        if let Some(ready) = self.name {
            output.write(ready.file().as_bytes())?;
        } else {
            output.line(|line| line.texts(["name", "description"]))?;
            for value in Ready::value_variants().iter().filter_map(Ready::to_possible_value) {
                let about = value.get_help().map(ToString::to_string).unwrap_or_default();
                output.line(|line| line.text(value.get_name()).text(&about))?;
            }
        }
        output.finish()
    }
}
