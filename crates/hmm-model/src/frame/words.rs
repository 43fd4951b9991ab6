//! A column of text, and the symbols, levels or labels that a new model finds in it.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::missing::Missing;
use crate::data::Alphabet;
use crate::data::spelling::{is_missing, normalised, symbols_of, truth_of};
use crate::error::{Error, Result};
use crate::remedy::{Remedy, Setting};

/// Text as its distinct words, and a code for each row. A code past the last word is a missing value.
#[derive(Clone, Debug)]
pub struct Words<'a> {
    distinct: Cow<'a, [String]>,
    codes: Cow<'a, [u32]>,
    pub(super) is_declared: bool,
}

/// What the words of a column are to a new model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Symbol,
    Level,
    Label,
}

impl<'a> Words<'a> {
    /// Words that were already numbered, in any order.
    pub fn coded(distinct: impl Into<Cow<'a, [String]>>, codes: impl Into<Cow<'a, [u32]>>) -> Self {
        Self { distinct: distinct.into(), codes: codes.into(), is_declared: false }
    }

    /// A factor, as R calls it. Its levels are words whatever they look like, and the first is the reference.
    pub fn declared(levels: impl Into<Cow<'a, [String]>>, codes: impl Into<Cow<'a, [u32]>>) -> Self {
        Self { is_declared: true, ..Self::coded(levels, codes) }
    }

    /// The words, in the order of their codes.
    pub fn distinct(&self) -> &[String] {
        &self.distinct
    }

    /// The code of each row.
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The word of a row, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.distinct.get(self.codes[row] as usize).map(String::as_str)
    }

    pub(super) fn borrowed(&self) -> Words<'_> {
        Words { distinct: Cow::Borrowed(&self.distinct), codes: Cow::Borrowed(&self.codes), ..*self }
    }

    pub(super) fn with_codes(&self, codes: Cow<'static, [u32]>) -> Words<'static> {
        Words { distinct: self.distinct.to_vec().into(), codes, is_declared: self.is_declared }
    }

    /// Gives each row what `read` makes of its word, which is asked once. An error comes with its first row.
    pub(super) fn map<T: Copy>(
        &self,
        missing: T,
        mut read: impl FnMut(&str) -> std::result::Result<T, String>,
    ) -> std::result::Result<Vec<T>, (usize, String)> {
        let mut known: Vec<Option<T>> = vec![None; self.distinct.len()];
        let mut values = Vec::with_capacity(self.codes.len());
        for (row, &code) in self.codes.iter().enumerate() {
            values.push(match known.get_mut(code as usize) {
                None => missing,
                Some(&mut Some(value)) => value,
                Some(slot) => *slot.insert(read(&self.distinct[code as usize]).map_err(|cause| (row, cause))?),
            });
        }
        Ok(values)
    }

    /// The words that occur and that `na` does not list, each with its number of rows.
    pub(crate) fn counts(&self, missing: Missing<'_>) -> Vec<(&str, usize)> {
        let mut counts = vec![0; self.distinct.len()];
        for &code in self.codes.iter().filter(|&&code| (code as usize) < self.distinct.len()) {
            counts[code as usize] += 1;
        }
        let words = self.distinct.iter().map(String::as_str).zip(counts);
        words.filter(|&(word, count)| count > 0 && !word.is_empty() && !missing.lists(word)).collect()
    }

    /// Whether the column holds only true and false, in any spelling.
    pub(crate) fn are_truths(&self, missing: Missing<'_>) -> bool {
        let mut words = self.counts(missing).into_iter().filter(|(word, _)| !missing.is_no_number(word)).peekable();
        !self.is_declared && words.peek().is_some() && words.all(|(word, _)| truth_of(word).is_some())
    }

    /// Whether the column is text only because of the words in it that mean missing, such as `?` or `.`.
    pub(crate) fn are_numbers_with_gaps(&self, missing: Missing<'_>) -> bool {
        let has_gaps = self.distinct.iter().any(|word| missing.is_no_number(word) && word.parse::<f64>().is_err());
        let is_number = |word: &str| missing.is_no_number(word) || word.parse::<f64>().is_ok();
        let has_literal = self.distinct.iter().any(|word| missing.is_literal(word));
        !self.is_declared && has_gaps && !has_literal && self.distinct.iter().all(|word| is_number(word))
    }

    /// A word such as `null` on a single row, in a column that has other missing values. It is one more of those, as
    /// where files from several sources were joined.
    pub(crate) fn stray_gap(&self, missing: Missing<'_>) -> Option<&str> {
        let counts = self.counts(missing);
        let has_gaps = counts.iter().map(|(_, count)| count).sum::<usize>() < self.codes.len();
        let doubtful: Vec<_> =
            counts.iter().filter(|(word, _)| is_missing(word) && !missing.is_literal(word)).collect();
        match doubtful[..] {
            [&(word, 1)] if has_gaps && !self.is_declared => Some(word),
            _ => None,
        }
    }

    /// The symbols, levels or labels of a new model. They are sorted, unless they are levels that were declared.
    pub(crate) fn vocabulary(&self, column: Option<&str>, role: Role, missing: Missing<'_>) -> Result<Vec<String>> {
        let mut words: Vec<&str> = self.counts(missing).into_iter().map(|(word, _)| word).collect();
        if self.is_declared && role == Role::Level {
            return Ok(words.into_iter().map(str::to_owned).collect());
        }
        words.retain(|&word| role != Role::Level || word != ".");
        let stray_gap = self.stray_gap(missing);
        words.retain(|&word| Some(word) != stray_gap);
        let is_doubtful = |word: &&str| !self.is_declared && is_missing(word) && !missing.is_literal(word);
        let doubtful: Vec<&str> = words.iter().copied().filter(is_doubtful).collect();
        if let Some(word) = doubtful.first() {
            let role = match role {
                Role::Symbol => "a symbol",
                Role::Level => "a level",
                Role::Label => "a label",
            };
            let remedy = Remedy::new("give ")
                .setting(Setting::with("na", &doubtful))
                .text(" if it is missing, or ")
                .setting(Setting::with("literal", &doubtful))
                .text(&format!(" if it is {role}"));
            let cause = format!("{} has {word:?}, which could be a missing value or {role}", described(column));
            return Err(Error::remediable(cause, remedy));
        }
        let words: Vec<Cow<'_, str>> = words.into_iter().map(normalised).collect();
        Ok(symbols_of(words.iter().map(AsRef::as_ref)))
    }

    /// Refuses a column that is numbers but for a few words, as it would pass for text.
    pub(crate) fn refuse_stray_words(&self, column: Option<&str>, missing: Missing<'_>) -> Result<()> {
        /// Words on no more than one row in so many are a few.
        const ROWS_FOR_A_WORD: usize = 5;
        /// So many different numbers are no names of levels, however common the words are.
        const MANY_NUMBERS: usize = 4;

        let parses = |word: &str| word.parse::<f64>().is_ok();
        let is_number = |word: &str| if word.contains(',') { parses(&word.replace(',', ".")) } else { parses(word) };
        let present = self.counts(missing).into_iter().filter(|(word, _)| !missing.is_no_number(word));
        let (numbers, words): (Vec<_>, Vec<_>) = present.partition(|(word, _)| is_number(word));
        let rows = |counts: &[(&str, usize)]| counts.iter().map(|(_, count)| count).sum::<usize>();
        let are_rare = numbers.len() > 1 && ROWS_FOR_A_WORD * rows(&words) <= rows(&numbers) + rows(&words);
        let are_few = numbers.len() >= MANY_NUMBERS.max(2 * words.len());
        if self.is_declared || words.is_empty() || !(are_rare || are_few) {
            return Ok(());
        }
        let mut strays: Vec<&str> = words.iter().map(|(word, _)| *word).collect();
        strays.sort_unstable();
        strays.truncate(12);
        let remedy = Remedy::new("give ")
            .setting(Setting::with("na", &strays))
            .text(" if that means missing, or put a letter before each number to make them all words");
        Err(Error::remediable(format!("{} holds numbers, and also {strays:?}", described(column)), remedy))
    }
}

/// A column as a message names it.
pub(crate) fn described(column: Option<&str>) -> String {
    column.map_or_else(|| "the column".to_owned(), |name| format!("the column {name:?}"))
}

/// Numbers words as they first appear.
#[derive(Clone, Debug, Default)]
pub struct WordsBuilder {
    known: FxHashMap<String, u32>,
    codes: Vec<u32>,
}

impl WordsBuilder {
    /// Adds a row, which is missing without a word.
    #[inline]
    pub fn push(&mut self, word: Option<&str>) {
        let code = word.map_or(Alphabet::MISSING, |word| match self.known.get(word) {
            Some(&code) => code,
            None => {
                let code = self.known.len() as u32;
                self.known.insert(word.to_owned(), code);
                code
            }
        });
        self.codes.push(code);
    }

    /// The number of different words so far.
    pub fn distinct(&self) -> usize {
        self.known.len()
    }

    /// The column.
    pub fn finish(self) -> Words<'static> {
        let mut distinct = vec![String::new(); self.known.len()];
        self.known.into_iter().for_each(|(word, code)| distinct[code as usize] = word);
        Words::coded(distinct, self.codes)
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Words<'_> {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(words: I) -> Self {
        let mut builder = WordsBuilder::default();
        words.into_iter().for_each(|word| builder.push(word.as_ref().map(AsRef::as_ref)));
        builder.finish()
    }
}
