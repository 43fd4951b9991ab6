//! The `markova` command.

mod bed_names;
mod commands;
mod draw;
mod labels;
mod messages;
mod options;
mod output;
mod paths;
mod provenance;
mod run;
mod stretches;
mod usage;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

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
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.command.run(matches.subcommand().map_or(&matches, |(_, own)| own)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::ClosedPipe>() => ExitCode::SUCCESS,
        Err(error) => {
            messages::error(&error);
            if error.is::<usage::BadUsage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}
