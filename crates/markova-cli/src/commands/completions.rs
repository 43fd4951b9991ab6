//! `markova completions`

use anyhow::Result;
use clap::CommandFactory;

use crate::output::Output;

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  markova completions bash > ~/.local/share/bash-completion/completions/markova")]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "markova", &mut script);
        let mut output = Output::stdout();
        output.write(&script)?;
        output.finish()
    }
}
