//! The `markova` command.

mod commands;
mod draw;
mod labels;
mod messages;
mod options;
mod output;
mod paths;
mod run;
mod stretches;

use std::process::ExitCode;

use clap::Parser;

/// Hidden Markov models for genomes and tables.
#[derive(Parser)]
#[command(
    name = "markova",
    version,
    propagate_version = true,
    after_help = "\
Example:
  markova example cpg -o cpg.json
  markova decode cpg.json genome.fa.gz --only island"
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            messages::error(&error);
            ExitCode::FAILURE
        }
    }
}
