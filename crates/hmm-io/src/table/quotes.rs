//! Whether the quotes of a row are those of a CSV writer.

use memchr::{memchr, memchr_iter, memmem};

/// How the quotes of a row fit together, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Quotes {
    /// They enclose whole cells, and are doubled inside them (RFC 4180).
    Paired,
    /// They are paired, but the last cell goes on in the next line.
    Open,
    /// One stands in the middle of a cell.
    Stray,
}

impl Quotes {
    fn of(text: &[u8], delimiter: u8) -> Self {
        let count = memchr_iter(b'"', text).count();
        // The text before the first quote, between the second and the third, and so on, lies outside quotes.
        for (index, outside) in text.split(|&byte| byte == b'"').enumerate().step_by(2) {
            let mut marks = outside.iter().filter(|&&byte| byte != b' ' || delimiter == b' ');
            let closes_a_cell = index == 0 || marks.clone().next().is_none_or(|&byte| byte == delimiter);
            let opens_a_cell = index == count || marks.next_back().is_none_or(|&byte| byte == delimiter);
            if !closes_a_cell || !opens_a_cell {
                return Self::Stray;
            }
        }
        if count.is_multiple_of(2) { Self::Paired } else { Self::Open }
    }

    pub fn of_either_style(text: &[u8], delimiter: u8) -> Self {
        Self::of(with_r_escapes_doubled(text, delimiter).as_deref().unwrap_or(text), delimiter)
    }
}

/// R writes a quote inside a cell as `\"`. Gives the text with `""` in its place, if the quotes then fit better.
fn with_r_escapes_doubled(text: &[u8], delimiter: u8) -> Option<Vec<u8>> {
    memchr(b'\\', text)?;
    let mut doubled = text.to_vec();
    for backslash in memmem::find_iter(text, b"\\\"") {
        doubled[backslash] = b'"';
    }
    (Quotes::of(&doubled, delimiter) < Quotes::of(text, delimiter)).then_some(doubled)
}

/// Whether a quote follows a backslash or a space, which [`standard_quoting`] may have to mend.
#[inline]
pub(super) fn may_be_nonstandard(text: &[u8], delimiter: u8) -> bool {
    let mut before_quotes = memchr_iter(b'"', text).filter_map(|at| text[..at].last());
    before_quotes.any(|&byte| byte == b'\\' || byte == b' ' && delimiter != b' ')
}

/// A row whose quotes pair up, as RFC 4180 writes it: without R's escapes, and without spaces before a quote.
pub(super) fn standard_quoting(text: &[u8], delimiter: u8) -> Vec<u8> {
    let doubled = with_r_escapes_doubled(text, delimiter);
    let mut standard = Vec::with_capacity(text.len());
    let mut is_inside = false;
    for &byte in doubled.as_deref().unwrap_or(text) {
        if byte == b'"' {
            while !is_inside && delimiter != b' ' && standard.last() == Some(&b' ') {
                standard.pop();
            }
            is_inside = !is_inside;
        }
        standard.push(byte);
    }
    standard
}
