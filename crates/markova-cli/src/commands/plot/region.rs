//! `--region`, as samtools writes it.

use std::ops::Range;

use anyhow::{Result, ensure};
use markova::io::Batch;

/// `NAME`, `NAME:START-END`, `NAME:START` or `START-END`, from 1 and inclusive. A name may itself hold a colon or
/// look like a range, so the text is only read against the names of the records.
pub struct Region<'a>(pub Option<&'a str>);

/// The first and the last position, where they are given.
#[derive(Clone, Copy, Default)]
struct Limits {
    first: Option<usize>,
    last: Option<usize>,
}

fn limits(text: &str) -> Option<Limits> {
    let number = |text: &str| text.replace(',', "").parse().ok();
    let (first, last) = text.split_once('-').unwrap_or((text, ""));
    Some(Limits { first: Some(number(first)?), last: if last.is_empty() { None } else { Some(number(last)?) } })
}

impl Region<'_> {
    /// Whether it leaves the choice of a record open.
    pub fn is_nameless(&self) -> bool {
        self.0.is_none_or(|text| text.contains('-') && limits(text).is_some())
    }

    /// The record of a batch that is meant, and the interval of it from 0.
    pub fn find(&self, batch: &Batch) -> Result<Option<(usize, Range<usize>)>> {
        let Some((record, limits)) = self.record_and_limits(batch) else { return Ok(None) };
        let text = self.0.unwrap_or_default();
        let name = batch.name(record);
        let extent = batch.extent(record);
        let first = limits.first.unwrap_or(extent.start + 1);
        let last = limits.last.unwrap_or(usize::MAX);
        ensure!(1 <= first && first <= last, "--region {text}: give START-END, counted from 1, with START at most END");
        ensure!(first <= extent.end, "--region {text}: sequence {name:?} has only {} positions", extent.end);
        ensure!(last > extent.start, "--region {text}: the rows of {name:?} start at position {}", extent.start + 1);
        Ok(Some((record, first - 1..last.min(extent.end))))
    }

    fn record_and_limits(&self, batch: &Batch) -> Option<(usize, Limits)> {
        let first_record = batch.pieces().first().map(|piece| piece.record);
        let Some(text) = self.0 else { return first_record.map(|record| (record, Limits::default())) };
        let named = |name: &str| (0..batch.records()).find(|&record| batch.name(record) == name);
        named(text)
            .map(|record| (record, Limits::default()))
            .or_else(|| text.rsplit_once(':').and_then(|(name, rest)| named(name).zip(limits(rest))))
            .or_else(|| first_record.zip(limits(text)).filter(|_| self.is_nameless()))
    }
}
