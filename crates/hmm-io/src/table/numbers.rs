//! Numbers with a decimal point or comma, and marks between thousands.

use hmm_model::Alphabet;

use super::Decimal;
use crate::error::quoted;

/// The marks between thousands that can mean nothing else: no-break spaces, and the Swiss apostrophe.
const GROUP_MARKS: [char; 3] = ['\u{a0}', '\u{202f}', '\''];

/// Whether a cell is a number under either decimal mark. −∞ counts, as the logarithm of 0.
pub(super) fn is_number(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    [Decimal::Point, Decimal::Comma].into_iter().any(|mark| read(&text, mark).is_some_and(|n| n < f64::INFINITY))
}

/// The value of a cell that has only digits.
pub(super) fn digits(cell: &[u8]) -> Option<u64> {
    str::from_utf8(cell).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}

/// The decimal mark of a cell that is a number under only one of them.
pub(super) fn mark_shown_by(cell: &[u8]) -> Option<Decimal> {
    let text = str::from_utf8(cell).ok().filter(|text| text.contains(['.', ',']))?.replace(' ', "\u{a0}");
    match (read(&text, Decimal::Point), read(&text, Decimal::Comma)) {
        (Some(_), None) => Some(Decimal::Point),
        (None, Some(_)) => Some(Decimal::Comma),
        _ => None,
    }
}

/// How a table writes its numbers.
#[derive(Clone, Debug, Default)]
pub(super) struct Numbers {
    /// Known from an option, or from the first number that shows it.
    pub mark: Option<Decimal>,
    /// Semicolons come from countries where `1.234` is more than a thousand.
    pub doubts_points: bool,
    /// Whether a plain space may stand between thousands. In a table of one column it may be a delimiter.
    pub allows_spaces: bool,
}

impl Numbers {
    /// The value of a cell that is a number as programs write it, unless its point may be a mark between thousands.
    #[inline(always)]
    pub fn plain(&self, cell: &[u8]) -> Option<f64> {
        // The parser branches on the sign, which in most data cannot be predicted.
        let is_negative = matches!(cell, [sign, digit, ..] if (*sign == b'-') & digit.is_ascii_digit());
        let size: f64 = fast_float2::parse(&cell[usize::from(is_negative)..]).ok()?;
        let is_sure = self.mark == Some(Decimal::Point) || cell.iter().all(|&byte| byte != b'.');
        is_sure.then_some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
    }

    /// The value of a cell, which is NaN if it is missing.
    pub fn parse(&mut self, text: &str) -> Result<f64, String> {
        match self.plain(text.as_bytes()) {
            Some(value) => Ok(value),
            _ if Alphabet::is_missing(text) || text == "." => Ok(f64::NAN),
            _ if self.allows_spaces && text.contains(' ') => self.parse_marked(&text.replace(' ', "\u{a0}"), text),
            _ => self.parse_marked(text, text),
        }
    }

    fn parse_marked(&mut self, text: &str, as_written: &str) -> Result<f64, String> {
        if self.mark.is_none() {
            let is_plain = !self.doubts_points && text.parse::<f64>().is_ok();
            self.mark = if is_plain { Some(Decimal::Point) } else { mark_shown_by(text.as_bytes()) };
        }
        if let Some(value) = self.mark.and_then(|mark| read(text, mark)) {
            return Ok(value);
        }
        let cell = quoted(as_written);
        match (read(text, Decimal::Point), read(text, Decimal::Comma)) {
            (Some(point), Some(comma)) if point == comma => Ok(point),
            (Some(point), Some(comma)) => {
                Err(format!("{cell} may be {point} or {comma}; say which with --decimal point or --decimal comma"))
            }
            (None, None) if as_written.split(' ').skip(1).any(|word| is_number(word.as_bytes())) => {
                Err(format!("{cell} is not a number; write digits alone, or give --delimiter space if it is two cells"))
            }
            (None, None) => Err(format!(
                "{cell} is not a number; write digits alone, or NA for a missing value, or list it with --na"
            )),
            (point, _) => {
                let mark = if point.is_some() { "comma" } else { "point" };
                Err(format!(
                    "{cell} does not fit the decimal {mark} of the other numbers; \
                     use one decimal mark throughout, or name it with --decimal"
                ))
            }
        }
    }
}

/// The value of `text` if `mark` is its decimal mark. Groups of thousands must have three digits.
fn read(text: &str, mark: Decimal) -> Option<f64> {
    let (decimal, thousands) = if mark == Decimal::Point { ('.', ',') } else { (',', '.') };
    let mut plain = String::with_capacity(text.len());
    let unsigned = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    plain.push(if text.starts_with(['-', '\u{2212}']) { '-' } else { '+' });

    let (whole, fraction) = match unsigned.split_once(decimal) {
        Some((_, "")) if mark == Decimal::Comma => return None,
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (unsigned, None),
    };
    let mut groups = whole.split(|letter| letter == thousands || GROUP_MARKS.contains(&letter));
    let first = groups.next()?;
    let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
    plain.push_str(first);
    for group in groups {
        if !may_lead || group.len() != 3 || digits(group.as_bytes()).is_none() {
            return None;
        }
        plain.push_str(group);
    }
    if let Some(fraction) = fraction {
        plain.push('.');
        plain.push_str(fraction);
    }
    plain.parse().ok()
}
