//! Faults of the command line that its parser cannot see. Like those that it can, they end with status 2.

use std::fmt;

use anyhow::Result;

/// The options are wrong, whatever the files hold.
#[derive(Debug)]
pub struct BadUsage(String);

impl fmt::Display for BadUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadUsage {}

/// Fails with `problem`, which gives the cause and the remedy, unless `condition` holds.
pub fn require(condition: bool, problem: impl fmt::Display) -> Result<()> {
    if condition { Ok(()) } else { Err(BadUsage(problem.to_string()).into()) }
}
