//! The `markova` command, as a library for the program and for the Python package. This is no stable interface.

mod bed_names;
mod commands;
mod messages;
mod options;
mod output;
mod paths;
mod profiles;
mod provenance;
mod run;
mod usage;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, FromArgMatches, Parser};
pub use provenance::facts;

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

/// Runs the command line whose first word is the program's name, and gives the exit status. Bad usage ends the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    keep_freed_memory();
    let matches = Cli::command().get_matches_from(arguments);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match cli.command.run(matches.subcommand().map_or(&matches, |(_, options)| options)) {
        Ok(()) => 0,
        Err(error) if error.is::<output::ClosedPipe>() => 0,
        Err(error) => {
            messages::error(&error);
            if error.is::<usage::BadUsage>() { 2 } else { 1 }
        }
    }
}

/// Has glibc keep the engines' memory between calls, in huge pages. This changes the whole process, so the library leaves
/// it alone.
///
/// glibc gives free memory back to the system once there is twice as much as the largest block that was ever freed.
/// Each iteration of a fit would then fault its lattices in again. So a larger block is freed once, untouched. The next
/// such block then comes from the heap, which keeps its huge pages. Small ones would take a fifth of a short command.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
    drop(std::hint::black_box(markova::engine::with_room::<u8>(15 << 20)));
}

/// Writes a file as `-o` does: whole or not at all, and as gzip if its name says so.
pub fn write_file(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let mut output = output::Output::create(path, [] as [&Path; 0])?;
    output.write(bytes)?;
    output.finish()
}
