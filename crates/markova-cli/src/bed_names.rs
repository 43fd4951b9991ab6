//! The names of sequences in BED and bedGraph, where a name is all that says which record a line belongs to.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use markova::io::Batch;

use crate::messages::note;

/// Later names are looked up but not kept, so that a file of reads does not fill the memory.
const MOST_KEPT: usize = 1 << 14;

/// Checks the name of each record that is written.
#[derive(Default)]
pub struct BedNames {
    seen: HashSet<String>,
    has_noted_repeat: bool,
}

impl BedNames {
    pub fn check(&mut self, file: &str, name: &str) -> Result<()> {
        ensure!(
            !name.starts_with('#') && !name.is_empty(),
            "{file}: BED cannot hold the name {name:?}, as its lines would be read as comments or lack a column; \
             rename the sequence"
        );
        if self.has_noted_repeat {
            return Ok(());
        }
        // Paired reads often share a name, so this is no error.
        if self.seen.contains(name) {
            self.has_noted_repeat = true;
            note(format_args!("{file}: the name {name:?} is repeated, so the lines of different records overlap"));
        } else if self.seen.len() < MOST_KEPT {
            self.seen.insert(name.to_owned());
        }
        Ok(())
    }

    pub fn check_batch(&mut self, batch: &Batch) -> Result<()> {
        (0..batch.records()).try_for_each(|record| self.check(batch.file(record), batch.name(record)))
    }
}
