//! The fields of one line of BED.

use std::ops::Range;

use crate::error::quoted;

/// Splits a line. Any run of spaces and tabs separates fields, but where single tabs separate them all, a field may
/// hold spaces or be empty.
pub(super) fn split(line: &str) -> Vec<&str> {
    let mut fields: Vec<&str> = line.trim().split('\t').map(str::trim).collect();
    if fields.len() < 3 || fields.iter().any(|field| field.is_empty() || field.contains(' ')) {
        let words = words(line);
        if fields.len() < 3 || reads_better(&words, &fields) {
            fields = words;
        }
    }
    // BED has no quoting, so a name may hold quotes. But R quotes all text, and that shows in the sequence's name.
    let is_from_r = fields.first().is_some_and(|first| unquoted(first).is_some() || coordinate(first).is_some());
    if is_from_r {
        fields.iter_mut().for_each(|field| *field = unquoted(field).unwrap_or(field));
    }
    fields
}

/// The fields between runs of white space. In a line that opens with a quote, quotes hold a field together.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = line.trim();
    let has_quotes = rest.starts_with('"');
    while !rest.is_empty() {
        let inside = rest.strip_prefix('"').filter(|_| has_quotes);
        let closed = inside.and_then(|inside| inside.find('"')).map_or(0, |length| length + 2);
        let end = rest[closed..].find(char::is_whitespace).map_or(rest.len(), |length| closed + length);
        words.push(&rest[..end]);
        rest = rest[end..].trim_start();
    }
    words
}

/// Whether a line has the shape of BED when split at all white space, and not when split at tabs.
fn reads_better(words: &[&str], tabbed: &[&str]) -> bool {
    let has_coordinates = |fields: &[&str]| match fields {
        [_, start, end, ..] => coordinate(start).is_some() && coordinate(end).is_some(),
        _ => false,
    };
    let is_score = |field: &str| matches!(field, "." | "" | "NA") || field.parse::<f64>().is_ok();
    let has_strand = |fields: &[&str]| matches!(fields, [_, _, _, _, score, "+" | "-", ..] if is_score(score));
    let has_name_for_score = matches!(tabbed, [_, _, _, "", score, ..] if !is_score(score));
    has_coordinates(words)
        && (!has_coordinates(tabbed) || has_name_for_score || has_strand(words) && !has_strand(tabbed))
}

fn unquoted(field: &str) -> Option<&str> {
    field.strip_prefix('"')?.strip_suffix('"')
}

/// R writes 100000 as `1e+05`, and pandas as `100000.0`. More digits after an exponent may have been rounded away.
pub(super) fn coordinate(text: &str) -> Option<usize> {
    let is_round = |value: &f64| value.fract() == 0.0 && (0.0..1e15).contains(value);
    let plain = text.strip_suffix(".0").unwrap_or(text).parse().ok();
    let with_exponent = || text.parse().ok().filter(|value| text.contains('e') && is_round(value));
    plain.or_else(|| with_exponent().map(|value: f64| value as usize))
}

/// `+`, `-` or `.` for any spelling of a strand. Ensembl and Biopython write 1 and -1.
pub(super) fn strand(text: &str) -> Option<char> {
    match text.strip_suffix(".0").unwrap_or(text) {
        "+" | "1" | "+1" => Some('+'),
        "-" | "-1" | "\u{2212}" | "\u{2212}1" => Some('-'),
        "." | "" | "*" | "?" | "0" | "NA" => Some('.'),
        _ => None,
    }
}

/// The ranges that a line covers: the blocks of BED12, or else its whole range.
pub(super) fn blocks(fields: &[&str], whole: Range<usize>) -> Result<Vec<Range<usize>>, String> {
    let list = |text: &str| -> Option<Vec<usize>> {
        let text = unquoted(text).unwrap_or(text);
        text.trim_end_matches(',').split(',').map(|number| number.trim().parse().ok()).collect()
    };
    // Other formats have other things in these columns, and a single block is the whole range.
    let lists = match fields.get(9..12) {
        Some(&[count, sizes, starts]) => coordinate(count).zip(list(sizes).zip(list(starts))),
        _ => None,
    };
    let Some((count, (sizes, starts))) = lists.filter(|(_, (sizes, starts))| sizes.len().max(starts.len()) > 1) else {
        return Ok(vec![whole]);
    };
    if sizes.len() != count || starts.len() != count {
        let (sizes, starts) = (sizes.len(), starts.len());
        return Err(format!(
            "it has {count} blocks, but {sizes} sizes and {starts} starts; give one of each for a block"
        ));
    }
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for (offset, size) in starts.into_iter().zip(sizes) {
        let start = whole.start.saturating_add(offset);
        let end = start.saturating_add(size);
        if end > whole.end || blocks.last().is_some_and(|last| start < last.end) {
            return Err(format!(
                "the blocks at {} overlap or pass the end; give them in order, counted from the line's start",
                quoted(fields[11])
            ));
        }
        blocks.push(start..end);
    }
    Ok(blocks)
}
