//! Numbers with a decimal point or comma, and marks between thousands.

use super::Decimal;
use crate::error::quoted;

/// Whether a cell spells a missing value.
#[inline]
pub(crate) fn is_missing(cell: &[u8]) -> bool {
    matches!(cell, b"" | b"NA" | b"NaN" | b"nan" | b"NAN")
}

/// Whether a cell is a number under either decimal mark.
pub(super) fn is_number(cell: &[u8]) -> bool {
    let is_read = |mark| Numbers::new(Some(mark), b'\t').parse(cell).is_ok_and(f64::is_finite);
    is_read(Decimal::Point) || is_read(Decimal::Comma) || cell.eq_ignore_ascii_case(b"-inf")
}

/// What a file has shown of how it writes numbers.
#[derive(Clone, Debug)]
pub(super) struct Numbers {
    mark: Option<Decimal>,
    /// Whether the other mark is known to stand between thousands. Otherwise `1,234` among points may be a slip.
    groups: bool,
    /// Semicolons come from countries where `1.234` is a thousand and more.
    doubt_points: bool,
}

impl Numbers {
    pub fn new(mark: Option<Decimal>, delimiter: u8) -> Self {
        Self { mark, groups: mark.is_some(), doubt_points: delimiter == b';' }
    }

    /// Takes note of a cell that shows which mark is the decimal one.
    pub fn learn(&mut self, cell: &[u8]) {
        let Ok(text) = str::from_utf8(cell) else { return };
        let [point, comma] = [Decimal::Point, Decimal::Comma].map(|mark| spelt(text, mark).is_some());
        if point == comma {
            return;
        }
        let mark = if point { Decimal::Point } else { Decimal::Comma };
        if *self.mark.get_or_insert(mark) == mark {
            self.groups |= text.contains(mark.other().symbol());
        }
    }

    /// The value of a cell, which is NaN if it is missing.
    #[inline]
    pub fn parse(&mut self, cell: &[u8]) -> Result<f64, String> {
        if is_missing(cell) {
            return Ok(f64::NAN);
        }
        let text = str::from_utf8(cell).map_err(|_| not_a_number(cell))?;
        match text.parse() {
            Ok(value) if self.mark == Some(Decimal::Point) || !cell.contains(&b'.') => Ok(value),
            _ => self.parse_marked(text),
        }
    }

    fn parse_marked(&mut self, text: &str) -> Result<f64, String> {
        if self.mark == Some(Decimal::Comma)
            && !text.contains('.')
            && let Some(value) = spelt(text, Decimal::Comma)
        {
            return Ok(value);
        }
        self.learn(text.as_bytes());
        if self.mark.is_none() && !self.doubt_points && text.parse::<f64>().is_ok() {
            self.mark = Some(Decimal::Point);
        }
        let cell = || quoted(text);
        match (spelt(text, Decimal::Point), spelt(text, Decimal::Comma), self.mark) {
            (None, None, _) => Err(not_a_number(text.as_bytes())),
            (Some(point), Some(comma), _) if point == comma => Ok(point),
            (Some(value), _, Some(mark @ Decimal::Point)) | (_, Some(value), Some(mark @ Decimal::Comma))
                if self.groups || !text.contains(mark.other().symbol()) =>
            {
                Ok(value)
            }
            (Some(point), Some(comma), _) => {
                Err(format!("{} may be {point} or {comma}; say which with --decimal point or --decimal comma", cell()))
            }
            (_, _, mark) => Err(format!(
                "{} does not fit the decimal {} of the other numbers; use one decimal mark throughout",
                cell(),
                if mark == Some(Decimal::Comma) { "comma" } else { "point" }
            )),
        }
    }
}

fn not_a_number(cell: &[u8]) -> String {
    format!("{} is not a number; write digits alone, or NA or nothing for a missing value", quoted(cell))
}

impl Decimal {
    fn symbol(self) -> char {
        if self == Decimal::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Decimal::Point { Decimal::Comma } else { Decimal::Point }
    }
}

/// The value of `text` if `mark` is its decimal mark.
fn spelt(text: &str, mark: Decimal) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '\u{2212}']);
    let sign = if unsigned.is_some() { -1.0 } else { 1.0 };
    let text = unsigned.or(text.strip_prefix('+')).unwrap_or(text);
    let (whole, fraction) = text.split_once(mark.symbol()).unwrap_or((text, ""));
    let mut groups = whole.split([mark.other().symbol(), ' ', '\u{a0}', '\u{202f}', '\'']);
    let mut plain = String::with_capacity(text.len());
    plain.push_str(groups.next()?);
    let may_lead = (1..=3).contains(&plain.len()) && !plain.starts_with('0');
    for group in groups {
        if !may_lead || group.len() != 3 || !group.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        plain.push_str(group);
    }
    if whole.len() < text.len() {
        plain.push('.');
        plain.push_str(fraction);
    }
    plain.parse::<f64>().ok().filter(|_| !plain.starts_with(['-', '+'])).map(|value| sign * value)
}
