//! Reading BED.

use std::ops::Range;

use crate::error::{Result, quoted};
use crate::input::Input;

/// A line of a BED file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The name of the sequence.
    pub sequence: String,
    /// 0-based and half-open.
    pub range: Range<usize>,
    /// The fourth column.
    pub name: Option<String>,
    /// The sixth column, if it is `+` or `-`.
    pub strand: Option<char>,
    /// Where it stands in the file, for messages.
    pub line: u64,
}

/// Reads every interval, in the file's order. Comments, `track` and `browser` lines and a header are skipped.
pub fn read_bed(mut input: Input) -> Result<Vec<Interval>> {
    let mut intervals = Vec::new();
    loop {
        let number = input.line_number() + 1;
        let Some(line) = input.line()? else { return Ok(intervals) };
        let interval = parse(line, number, intervals.is_empty()).map_err(|problem| input.line_error(problem))?;
        intervals.extend(interval);
    }
}

fn parse(line: &[u8], number: u64, may_be_header: bool) -> std::result::Result<Option<Interval>, String> {
    if matches!(line.trim_ascii(), [] | [b'#', ..]) {
        return Ok(None);
    }
    let line = str::from_utf8(line).map_err(|_| "the line is not UTF-8; save the file as UTF-8")?;
    // Any white space separates fields, but where tabs do, a name may hold spaces.
    let fields: Vec<&str> = match line.trim().split('\t').nth(2) {
        Some(_) => line.trim().split('\t').map(|field| field.trim().trim_matches('"')).take(6).collect(),
        None => line.split_whitespace().take(6).collect(),
    };
    let is_word = |at: usize| fields.get(at).is_none_or(|field| !field.starts_with(|c: char| c.is_ascii_digit()));
    if matches!(line.split_whitespace().next(), Some("track" | "browser")) && is_word(1) {
        return Ok(None);
    }
    let [sequence, start, end, ..] = fields[..] else {
        return Err(format!("{} is not BED, which has a sequence, a start and an end between tabs", quoted(line)));
    };
    if may_be_header && start.to_ascii_lowercase().contains("start") && is_word(2) {
        return Ok(None);
    }
    let range = coordinate("start", start)?..coordinate("end", end)?;
    if range.start > range.end {
        return Err(format!("the start {start} is after the end {end}; swap them, and give the strand in column 6"));
    }
    Ok(Some(Interval {
        sequence: sequence.to_owned(),
        range,
        name: fields.get(3).filter(|name| !matches!(**name, "" | ".")).map(|&name| name.to_owned()),
        strand: fields.get(5).and_then(|strand| strand.parse().ok()).filter(|strand| matches!(strand, '+' | '-')),
        line: number,
    }))
}

/// R writes 100000 as `1e+05`, and pandas as `100000.0`. More digits after an exponent may have been rounded away.
fn coordinate(what: &str, text: &str) -> std::result::Result<usize, String> {
    let is_round = |value: &f64| value.fract() == 0.0 && (0.0..1e15).contains(value);
    let plain = text.strip_suffix(".0").unwrap_or(text).parse().ok();
    let with_exponent = || text.parse().ok().filter(|value| text.contains('e') && is_round(value));
    plain
        .or_else(|| with_exponent().map(|value: f64| value as usize))
        .ok_or_else(|| format!("the {what} {} is not a whole number of 0 or more; write plain digits", quoted(text)))
}
