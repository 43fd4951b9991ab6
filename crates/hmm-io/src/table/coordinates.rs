//! The coordinates that a table's columns give to its rows.

use std::ops::Range;

use super::numbers::digits;
use super::split::Row;
use crate::coordinates::MAX_COORDINATE;
use crate::error::quoted;

/// A name in lower case and without the marks between its words.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(|mark: char| !mark.is_alphanumeric(), "")
}

fn find(names: &[String], known: &[&str]) -> Option<usize> {
    names.iter().position(|name| known.contains(&plain(name).as_str()))
}

/// The column that names each row's chromosome.
pub(super) fn chromosome_column(names: &[String]) -> Option<usize> {
    find(names, &["chrom", "chr", "chromosome", "seqname", "seqnames", "seqid", "contig", "scaffold"])
}

/// The value of `--at` for a header that has coordinates. `shift` is 1 if the rows open with a name.
pub(super) fn suggested_columns(names: &[String], sample: &[Row], shift: usize) -> Option<String> {
    let start = find(names, &["start", "chromstart", "txstart", "binstart", "startpos", "startposition", "begin"]);
    let end = find(names, &["end", "chromend", "txend", "binend", "endpos", "endposition", "stop"]);
    if let Some((start, end)) = start.zip(end) {
        return Some(format!("{},{}", names[start], names[end]));
    }
    // markova's own tables count their rows in a column called `position`.
    let counts_rows = |column: usize| {
        let mut last = 0;
        sample.iter().map(|row| digits(row.cell(column + shift))).all(|position| {
            let is_next = position == Some(1) || position == Some(last + 1);
            last = position.unwrap_or(0);
            is_next
        })
    };
    let position = find(names, &["position"]).filter(|&column| !counts_rows(column));
    let column = find(names, &["pos", "bp", "coordinate"]).or(position).or(start)?;
    Some(names[column].clone())
}

/// Checks a cell's value. An error is the cause and the remedy.
pub(super) fn coordinate(value: f64, cell: &str) -> Result<usize, String> {
    if value.is_nan() {
        return Err("the coordinate is missing; with --at, each row needs one".to_owned());
    }
    if value.fract() != 0.0 || !(0.0..=MAX_COORDINATE).contains(&value) {
        return Err(format!(
            "{} is no coordinate; --at needs whole numbers from 0 to {MAX_COORDINATE:e}",
            quoted(cell)
        ));
    }
    Ok(value as usize)
}

/// The interval of a row that has a start and an end, or only a position. It may not start before `last_start`.
pub(super) fn interval(first: usize, end: Option<usize>, last_start: usize) -> Result<Range<usize>, String> {
    let interval = match end {
        Some(end) if end <= first => {
            return Err(format!(
                "the start {first} is not before the end {end}; --at START,END is 0-based and half-open, as BED is"
            ));
        }
        Some(end) => first..end,
        None if first == 0 => return Err("--at POS counts from 1, so there is no position 0; add 1 to each".to_owned()),
        None => first - 1..first,
    };
    if interval.start < last_start {
        return Err(format!(
            "{first} lies before the row above; sort the rows by position, and give --by if there are several sequences"
        ));
    }
    Ok(interval)
}
