//! Dates and times, as days since 1970.

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;

const NANOSECONDS_IN_A_DAY: f64 = 86_400e9;

/// Every way to a number of days ends here, so that a time has the same bits however it was written.
pub(super) fn days(nanoseconds: i128) -> f64 {
    nanoseconds as f64 / NANOSECONDS_IN_A_DAY
}

/// The ways of writing a time that cannot be compared with one another.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Number,
    Local,
    WithOffset,
}

impl Style {
    fn name(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::Local => "a date without a time zone",
            Self::WithOffset => "a time with an offset from UTC",
        }
    }
}

/// Reads the cells of one column of times, which must all be numbers or all be ISO 8601.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    style: Option<Style>,
}

impl Clock {
    /// The days of a date such as `2020-01-31` or `2020-01-31T14:30Z`, or `None` for what may be a number or a
    /// missing value. An error is the cause and the remedy.
    #[inline]
    pub fn date(&mut self, word: &str) -> Result<Option<f64>, String> {
        if word.parse::<f64>().is_ok() || !could_be_a_date(word) {
            return Ok(None);
        }
        let pieces = Pieces::parse(word).map_err(|_| {
            format!("{word:?} is not a date or a time of ISO 8601; write it as 2020-01-31 or 2020-01-31T14:30")
        })?;
        let offset = pieces.to_numeric_offset();
        self.require(if offset.is_some() { Style::WithOffset } else { Style::Local })?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        let since_1970 = local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos();
        Ok(Some(days(since_1970 - offset.map_or(0, |offset| i128::from(offset.seconds()) * 1_000_000_000))))
    }

    /// Passes on a number, unless the column has had dates.
    #[inline]
    pub fn number(&mut self, value: f64) -> Result<f64, String> {
        if value.is_nan() { Ok(value) } else { self.require(Style::Number).map(|()| value) }
    }

    fn require(&mut self, style: Style) -> Result<(), String> {
        match *self.style.get_or_insert(style) {
            first if first == style => Ok(()),
            first => Err(format!("this is {}, but the first was {}; write all alike", style.name(), first.name())),
        }
    }
}

/// Whether a word has digits, and is no number in any country's way of writing one.
fn could_be_a_date(word: &str) -> bool {
    let has_separator = word.trim_start_matches('-').contains(['-', '/', ':', 'T']) && !word.contains(['e', 'E']);
    let has_month = word.bytes().filter(u8::is_ascii_alphabetic).count() >= 3;
    let is_dotted = matches!(word.split('.').map(str::len).collect::<Vec<_>>()[..], [_, 1 | 2, _]);
    word.contains(|letter: char| letter.is_ascii_digit())
        && !word.contains('#')
        && (has_separator || has_month || is_dotted)
}
