//! The ways in which tables spell a missing value, a number and a truth value.

use std::collections::HashMap;

/// Whether a word spells a missing value. The spellings are those that pandas reads by default.
#[inline]
pub(super) fn is_missing(word: &str) -> bool {
    matches!(
        word,
        "" | "NA"
            | "N/A"
            | "n/a"
            | "<NA>"
            | "#NA"
            | "#N/A"
            | "#N/A N/A"
            | "NaN"
            | "nan"
            | "-NaN"
            | "-nan"
            | "NULL"
            | "null"
            | "None"
            | "1.#IND"
            | "-1.#IND"
            | "1.#QNAN"
            | "-1.#QNAN"
    )
}

/// The number that a word spells, where true is 1 and false is 0, in any case.
///
/// A word with a leading zero, such as `007`, is a code and has no value. Nor has a number that is too large
/// to be told from its neighbours.
pub(super) fn value_of(word: &str) -> Option<f64> {
    if word.eq_ignore_ascii_case("true") {
        return Some(1.0);
    }
    if word.eq_ignore_ascii_case("false") {
        return Some(0.0);
    }
    if matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    // Adding zero turns -0 into 0.
    word.parse::<f64>().ok().filter(|value| value.abs() <= 1e15).map(|value| value + 0.0)
}

/// The symbols of [`Alphabet::of_words`](crate::Alphabet::of_words).
pub(super) fn symbols_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut words: Vec<&str> = words.into_iter().filter(|word| !is_missing(word)).collect();
    words.sort_unstable();
    let with_value = |&word: &&'a str| Some((value_of(word)?, word));
    let Some(mut numbers) = words.iter().map(with_value).collect::<Option<Vec<_>>>() else {
        return words.into_iter().map(str::to_owned).collect();
    };
    numbers.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.len().cmp(&b.1.len())));
    numbers.dedup_by_key(|number| number.0);
    numbers.into_iter().map(|(value, word)| plainest(value, word)).collect()
}

/// A whole number in digits alone, and any other word as it is.
fn plainest(value: f64, word: &str) -> String {
    let is_decorated = word.parse::<f64>().is_ok() && word.parse::<i64>().is_err();
    if value.fract() == 0.0 && is_decorated { value.to_string() } else { word.to_owned() }
}

/// The code of each symbol by the bits of its value. Empty unless all but the unknown symbol have distinct values.
pub(crate) fn codes_by_value(symbols: &[String], unknown: Option<u32>) -> HashMap<u64, u32> {
    let mut codes = HashMap::new();
    for (code, symbol) in (0..).zip(symbols) {
        let is_distinct = value_of(symbol).is_some_and(|value| codes.insert(value.to_bits(), code).is_none());
        if !is_distinct && Some(code) != unknown && !is_missing(symbol) {
            return HashMap::new();
        }
    }
    codes
}
