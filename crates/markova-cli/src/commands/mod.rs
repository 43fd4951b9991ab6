//! One file for each command.

mod completions;
mod example;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Example(example::Args),
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Command::Example(args) => args.run(),
            Command::Completions(args) => args.run(),
        }
    }
}
