//! Comparing the words of a table: symbols, labels and names.

use std::borrow::Cow;

use hmm_model::Alphabet;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_compatible;

use crate::error::quoted;
use crate::table::TableOptions;

/// Among more symbols than this, as in a corpus, words that differ only in case are to be expected.
const MOST_CATEGORIES: usize = 100;

/// Text as it looks: accents are composed, and no-break spaces and full-width letters and digits are plain.
#[inline]
pub(crate) fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().map(plain).collect()) }
}

/// Unicode's own compatibility form would also join words that differ, such as `m²` and `m2`.
fn plain(mut letter: char) -> char {
    if matches!(letter, '\u{a0}' | '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ') {
        decompose_compatible(letter, |plain| letter = plain);
    }
    letter
}

/// The code of a cell. A model's own symbol wins over a spelling of a missing value.
#[inline]
pub(crate) fn symbol_code(alphabet: &Alphabet, word: &str, options: &TableOptions) -> Option<u32> {
    alphabet
        .listed(word)
        .or_else(|| options.lists_as_missing(word).then_some(Alphabet::MISSING))
        .or_else(|| alphabet.code(&normalised(word)))
}

/// Whether two words differ only as a slip in typing would: in their case, or by a full stop at the end.
pub(crate) fn look_alike(one: &str, other: &str) -> bool {
    one.trim_end_matches('.').eq_ignore_ascii_case(other.trim_end_matches('.'))
}

/// A note about the first two of some distinct symbols or labels that differ only in case or by a full stop.
pub fn note_on_look_alikes(words: &[String]) -> Option<String> {
    let words = Some(words).filter(|words| words.len() <= MOST_CATEGORIES)?;
    let pairs = (0..words.len()).flat_map(|later| (0..later).map(move |earlier| [&words[earlier], &words[later]]));
    let mut pairs = pairs.filter(|[one, other]| look_alike(one, other));
    Some(format!("{} are kept apart; spell them alike if they mean the same", pairs.next()?.map(quoted).join(" and ")))
}
