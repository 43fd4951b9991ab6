//! A column of text, and the symbols, levels or labels that a new model finds in it.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::missing::Missing;
use crate::data::spelling::{is_missing, normalised, symbols_of, truth_of};
use crate::data::{Alphabet, Numbering, Texts};
use crate::error::{Error, Result};
use crate::remedy::{Remedy, Setting};

/// Text as its distinct words, and a code for each row. A code past the last word is a missing value.
#[derive(Clone, Debug)]
pub struct Words<'a> {
    distinct: Cow<'a, Texts>,
    codes: Cow<'a, [u32]>,
    pub(super) is_declared: bool,
    /// The rows of each word, and then the missing ones. A new model asks for them several times.
    counts: Arc<OnceLock<Vec<usize>>>,
}

/// What the words of a column are to a new model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Symbol,
    Level,
    Label,
}

impl<'a> Words<'a> {
    fn new(distinct: Cow<'a, Texts>, codes: Cow<'a, [u32]>, is_declared: bool) -> Self {
        Self { distinct, codes, is_declared, counts: Arc::default() }
    }

    /// Words that were already numbered, in any order.
    pub fn coded(distinct: impl IntoIterator<Item: AsRef<str>>, codes: impl Into<Cow<'a, [u32]>>) -> Self {
        Self::new(Cow::Owned(distinct.into_iter().collect()), codes.into(), false)
    }

    /// A factor, as R calls it. Its levels are words whatever they look like, and the first is the reference.
    pub fn declared(levels: impl IntoIterator<Item: AsRef<str>>, codes: impl Into<Cow<'a, [u32]>>) -> Self {
        Self { is_declared: true, ..Self::coded(levels, codes) }
    }

    /// [`Words::coded`] or [`Words::declared`], without a copy.
    pub fn in_place(distinct: &'a Texts, codes: &'a [u32], is_declared: bool) -> Self {
        Self::new(Cow::Borrowed(distinct), codes.into(), is_declared)
    }

    /// The words, in the order of their codes.
    pub fn distinct(&self) -> &Texts {
        &self.distinct
    }

    /// The code of each row.
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The word of a row, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.distinct.get(self.codes[row] as usize)
    }

    pub(super) fn borrowed(&self) -> Words<'_> {
        Words { counts: Arc::clone(&self.counts), ..Words::in_place(&self.distinct, &self.codes, self.is_declared) }
    }

    pub(super) fn with_codes(&self, codes: Cow<'static, [u32]>) -> Words<'static> {
        Words::new(Cow::Owned(self.distinct().clone()), codes, self.is_declared)
    }

    /// Gives each row what `read` makes of its word, which is asked once. An error comes with its first row.
    pub(super) fn map<T: Copy>(
        &self,
        missing: T,
        mut read: impl FnMut(&str) -> std::result::Result<T, String>,
    ) -> std::result::Result<Vec<T>, (usize, String)> {
        let mut known: Vec<Option<T>> = vec![None; self.distinct.len()];
        let mut values = vec![missing; self.codes.len()];
        for (row, (value, &code)) in values.iter_mut().zip(self.codes()).enumerate() {
            *value = match known.get_mut(code as usize) {
                None => missing,
                Some(&mut Some(value)) => value,
                Some(slot) => *slot.insert(read(&self.distinct[code as usize]).map_err(|cause| (row, cause))?),
            };
        }
        Ok(values)
    }

    /// The words that occur and that `na` does not list, each with its number of rows.
    pub(crate) fn counts(&self, missing: Missing<'_>) -> Vec<(&str, usize)> {
        let counts = self.counts.get_or_init(|| self.count_rows()).iter().copied();
        let words = self.distinct.iter().zip(counts);
        words.filter(|&(word, count)| count > 0 && !word.is_empty() && !missing.lists(word)).collect()
    }

    fn count_rows(&self) -> Vec<usize> {
        let words = self.distinct.len();
        let mut counts = vec![0; words + 1];
        self.codes.iter().for_each(|&code| counts[words.min(code as usize)] += 1);
        counts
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
        !self.is_declared && has_gaps && !has_literal && self.distinct.iter().all(is_number)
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
    known: Numbering,
    codes: Vec<u32>,
}

impl WordsBuilder {
    /// Adds a row, which is missing without a word.
    #[inline]
    pub fn push(&mut self, word: Option<&str>) {
        self.codes.push(word.map_or(Alphabet::MISSING, |word| self.known.number(word)));
    }

    /// The number of different words so far.
    pub fn distinct(&self) -> usize {
        self.known.texts().len()
    }

    /// The column.
    pub fn finish(self) -> Words<'static> {
        Words::new(Cow::Owned(self.known.into_texts()), self.codes.into(), false)
    }
}

impl<S: AsRef<str>> FromIterator<Option<S>> for Words<'_> {
    fn from_iter<I: IntoIterator<Item = Option<S>>>(words: I) -> Self {
        let mut builder = WordsBuilder::default();
        words.into_iter().for_each(|word| builder.push(word.as_ref().map(AsRef::as_ref)));
        builder.finish()
    }
}
