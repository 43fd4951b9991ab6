//! The ways in which tables spell a missing value, a number, a truth value and a word.

use std::borrow::Cow;

use rustc_hash::{FxBuildHasher, FxHashMap};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_compatible;

/// Whether a word spells a missing value. The spellings are those that pandas reads by default.
#[inline]
pub(crate) fn is_missing(word: &str) -> bool {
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

/// 1 for true and 0 for false, in any case.
pub fn truth_of(word: &str) -> Option<f64> {
    ["false", "true"].iter().position(|truth| word.eq_ignore_ascii_case(truth)).map(|value| value as f64)
}

/// The name of a sequence without the `.0` that a whole number gets in a column of floats.
#[inline]
pub fn key_of(word: &str) -> &str {
    let is_whole = |digits: &str| digits.parse::<i128>().is_ok();
    word.trim_end_matches('0').strip_suffix('.').filter(|whole| is_whole(whole)).unwrap_or(word)
}

/// Text as it looks: accents are composed, and no-break spaces and full-width letters and digits are plain.
#[inline]
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().map(plain).collect()) }
}

/// Unicode's own compatibility form would also join words that differ, such as `m²` and `m2`.
fn plain(mut letter: char) -> char {
    if matches!(letter, '\u{a0}' | '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ') {
        decompose_compatible(letter, |plain| letter = plain);
    }
    letter
}

/// Whether two words differ only as a slip in typing would: in their case, or by a full stop at the end.
pub fn look_alike(one: &str, other: &str) -> bool {
    one.trim_end_matches('.').eq_ignore_ascii_case(other.trim_end_matches('.'))
}

/// A note about the first two of some distinct symbols or labels that look alike.
pub(crate) fn note_on_look_alikes(words: &[String]) -> Option<String> {
    /// Among more symbols than this, as in a corpus, words that differ only in case are to be expected.
    const MOST_CATEGORIES: usize = 100;
    let words = Some(words).filter(|words| words.len() <= MOST_CATEGORIES)?;
    let mut pairs = (0..words.len()).flat_map(|later| (0..later).map(move |earlier| [&words[earlier], &words[later]]));
    let [one, other] = pairs.find(|[one, other]| look_alike(one, other))?;
    Some(format!("{one:?} and {other:?} are kept apart; spell them alike if they mean the same"))
}

/// The number that a word spells, where true is 1 and false is 0, in any case.
///
/// A word with a leading zero, such as `007`, is a code and has no value. Nor has a number that is too large
/// to be told from its neighbours.
pub(crate) fn value_of(word: &str) -> Option<f64> {
    if matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    // Adding zero turns -0 into 0.
    word.parse::<f64>().ok().filter(|value| value.abs() <= 1e15).map(|value| value + 0.0).or_else(|| truth_of(word))
}

/// Whether a word is the plainest spelling of a whole number.
#[inline]
pub(crate) fn is_digits_of(number: u32, word: &str) -> bool {
    !matches!(word.as_bytes(), [b'+', ..] | [b'0', _, ..]) && word.parse() == Ok(number)
}

/// The symbols of [`Alphabet::of_words`](crate::Alphabet::of_words).
pub(crate) fn symbols_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut words: Vec<&str> = words.into_iter().collect();
    words.sort_unstable();
    words.dedup();
    let with_value = |&word: &&'a str| Some((value_of(word)?, word));
    let Some(mut numbers) = words.iter().map(with_value).collect::<Option<Vec<_>>>() else {
        return words.into_iter().map(str::to_owned).collect();
    };
    numbers.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.len().cmp(&b.1.len())));
    numbers.dedup_by_key(|number| number.0);
    numbers.into_iter().map(|(value, word)| plainest(value, word)).collect()
}

/// A number with a point or an exponent in its shortest spelling, and any other word as it is.
fn plainest(value: f64, word: &str) -> String {
    let is_decorated = word.parse::<f64>().is_ok() && word.parse::<i64>().is_err();
    if is_decorated { value.to_string() } else { word.to_owned() }
}

/// The code of each symbol by the bits of its value. Empty unless all but the unknown symbol have distinct values.
pub(crate) fn codes_by_value(symbols: &[String], unknown: Option<u32>) -> FxHashMap<u64, u32> {
    let mut codes = FxHashMap::with_capacity_and_hasher(symbols.len(), FxBuildHasher);
    for (code, symbol) in (0..).zip(symbols) {
        let is_distinct = value_of(symbol).is_some_and(|value| codes.insert(value.to_bits(), code).is_none());
        if !is_distinct && Some(code) != unknown && !is_missing(symbol) {
            return FxHashMap::default();
        }
    }
    codes
}
