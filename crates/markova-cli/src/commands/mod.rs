//! One file for each command.

mod align;
pub mod compare;
mod completions;
mod decode;
mod estimates;
mod evaluate;
mod example;
mod filter;
mod fit;
pub mod plot;
mod posterior;
mod residuals;
mod sample;
mod sample_given;
mod scan;
mod score;
mod show;
mod simulate;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Score(score::Args),
    Decode(decode::Args),
    Posterior(posterior::Args),
    Filter(filter::Args),
    Fit(Box<fit::Args>),
    Estimates(estimates::Args),
    Residuals(residuals::Args),
    Sample(sample::Args),
    Scan(scan::Args),
    Align(align::Args),
    Evaluate(evaluate::Args),
    Compare(compare::Args),
    Plot(plot::Args),
    Show(show::Args),
    Example(example::Args),
    Completions(completions::Args),
}

impl Command {
    /// `matches` tells which of the command's options were typed.
    pub fn run(self, matches: &clap::ArgMatches) -> Result<()> {
        match self {
            Command::Score(args) => args.run(),
            Command::Decode(args) => args.run(),
            Command::Posterior(args) => args.run(),
            Command::Filter(args) => args.run(),
            Command::Fit(args) => args.run(),
            Command::Estimates(args) => args.run(),
            Command::Residuals(args) => args.run(),
            Command::Sample(args) => args.run(matches),
            Command::Scan(args) => args.run(),
            Command::Align(args) => args.run(),
            Command::Evaluate(args) => args.run(),
            Command::Compare(args) => args.run(),
            Command::Plot(args) => args.run(),
            Command::Show(args) => args.run(),
            Command::Example(args) => args.run(),
            Command::Completions(args) => args.run(),
        }
    }
}
