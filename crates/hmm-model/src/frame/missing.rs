//! Which words are missing values.

use crate::data::Alphabet;
use crate::data::spelling::{is_missing, normalised, value_of};

/// What a user has said about missing values, beside the [usual spellings](Alphabet::is_missing).
#[derive(Clone, Copy, Debug, Default)]
pub struct Missing<'a> {
    /// Further spellings of a missing value.
    pub na: &'a [String],
    /// Usual spellings that are ordinary words here.
    pub literal: &'a [String],
}

impl Missing<'_> {
    /// Whether `na` lists a word, or the same number in another spelling.
    #[inline]
    pub fn lists(&self, word: &str) -> bool {
        let is_listed_number = || value_of(word).is_some_and(|value| self.lists_value(value));
        !self.na.is_empty() && (self.na.iter().any(|listed| listed == word) || is_listed_number())
    }

    /// Whether `na` lists a number.
    #[inline]
    pub fn lists_value(&self, value: f64) -> bool {
        self.na.iter().any(|listed| listed.parse() == Ok(value))
    }

    /// Whether a cell is missing where numbers or levels are read. A full stop is, as SAS, Stata and VCF write it.
    pub fn is_no_number(&self, word: &str) -> bool {
        is_missing(word) || word == "." || self.lists(word)
    }

    /// Whether a file's cell is missing even among words that no model has listed yet. `None` and `null` are not,
    /// as they are common labels too.
    #[inline]
    pub fn is_no_word(&self, word: &str) -> bool {
        let could_be_a_word = || matches!(word, "None" | "null" | "NULL") || self.is_literal(word);
        self.lists(word) || is_missing(word) && !could_be_a_word()
    }

    pub(super) fn is_literal(&self, word: &str) -> bool {
        self.literal.iter().any(|literal| literal == word)
    }

    /// The code of a cell. A model's own symbol wins over a spelling of a missing value.
    #[inline]
    pub fn code(&self, alphabet: &Alphabet, word: &str) -> Option<u32> {
        alphabet
            .listed(word)
            .or_else(|| self.lists(word).then_some(Alphabet::MISSING))
            .or_else(|| alphabet.code(&normalised(word)))
    }
}
