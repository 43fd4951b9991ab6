//! `--region`, as samtools writes it.

use std::ops::Range;

use anyhow::{Result, ensure};
use markova::io::Batch;

/// `NAME`, `NAME:START-END`, `NAME:START` or `START-END`, from 1 and inclusive. A name may itself hold a colon or
/// look like a range, so the text is only read against the names of the records.
pub struct Region<'a>(pub Option<&'a str>);

fn positions(text: &str) -> Option<(usize, usize)> {
    let number = |text: &str| text.replace(',', "").parse().ok();
    let (start, end) = text.split_once('-').unwrap_or((text, ""));
    Some((number(start)?, if end.is_empty() { usize::MAX } else { number(end)? }))
}

impl Region<'_> {
    /// Whether it leaves the choice of a record open.
    pub fn is_nameless(&self) -> bool {
        self.0.is_none_or(|text| text.contains('-') && positions(text).is_some())
    }

    /// The record of a batch that is meant, and the positions in it from 0.
    pub fn find(&self, batch: &Batch) -> Result<Option<(usize, Range<usize>)>> {
        let (text, whole) = (self.0.unwrap_or("1-"), (1, usize::MAX));
        let named = |name: &str| (0..batch.records()).find(|&record| batch.name(record) == name);
        let with_positions = |(name, rest)| named(name).zip(positions(rest));
        let first = || batch.pieces().first().map(|piece| piece.record).zip(positions(text));
        let found = self.0.and_then(named).map(|record| (record, whole));
        let found = found.or_else(|| text.rsplit_once(':').and_then(with_positions));
        let Some((record, (start, end))) = found.or_else(|| first().filter(|_| self.is_nameless())) else {
            return Ok(None);
        };
        let (name, length) = (batch.name(record), batch.length(record));
        ensure!(1 <= start && start <= end, "--region {text}: give START-END, counted from 1, with START at most END");
        ensure!(start <= length, "--region {text}: sequence {name:?} has only {length} positions");
        Ok(Some((record, start - 1..end.min(length))))
    }
}
