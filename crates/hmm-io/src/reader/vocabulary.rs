//! Finding the symbols of a table's column.

use std::collections::HashMap;

use hmm_model::{Alphabet, Values, limits};

use super::{Content, Field};
use crate::batch::Batch;
use crate::error::{Error, Place, Result, quoted};
use crate::table::is_missing;

/// The words of a column, numbered as they first appear.
#[derive(Clone, Default)]
pub(super) struct Vocabulary(HashMap<String, u32>);

impl Vocabulary {
    pub fn code(&mut self, word: &str) -> std::result::Result<u32, String> {
        if is_missing(word.as_bytes()) {
            return Ok(Alphabet::MISSING);
        }
        if let Some(&code) = self.0.get(word) {
            return Ok(code);
        }
        if self.0.len() == limits::SYMBOLS {
            return Err(format!("the column passes the limit of {} symbols; is it numeric?", limits::SYMBOLS));
        }
        let code = self.0.len() as u32;
        self.0.insert(word.to_owned(), code);
        Ok(code)
    }

    /// Sorted symbols. Whole numbers go by value, and `3.0` is `3`.
    fn symbols(&self) -> Vec<String> {
        let whole = |word: &String| {
            let digits = word.strip_suffix(".0").unwrap_or(word);
            digits.parse::<i64>().ok().filter(|number| number.to_string() == digits)
        };
        if let Some(mut numbers) = self.0.keys().map(whole).collect::<Option<Vec<_>>>() {
            numbers.sort_unstable();
            numbers.dedup();
            return numbers.iter().map(i64::to_string).collect();
        }
        let mut words: Vec<String> = self.0.keys().cloned().collect();
        words.sort_unstable();
        words
    }
}

/// Gives each column of words its alphabet, and renumbers its codes to match.
pub(super) fn settle(batch: &mut Batch, fields: &[Field<'_>], vocabularies: Vec<Vocabulary>) -> Result<()> {
    for (column, (field, vocabulary)) in fields.iter().zip(vocabularies).enumerate() {
        let (Content::Words, Values::Codes(codes)) = (field.content, &mut batch.columns[column]) else { continue };
        let alphabet = Alphabet::new(vocabulary.symbols(), None).map_err(|_| {
            let name = field.name.map(|name| format!(" {}", quoted(name))).unwrap_or_default();
            Error::content(&batch.files[0].1, Place::File, format!("the column{name} has no values; choose another"))
        })?;
        let mut sorted = vec![Alphabet::MISSING; vocabulary.0.len()];
        for (word, code) in vocabulary.0 {
            sorted[code as usize] = alphabet.code(&word).unwrap_or(Alphabet::MISSING);
        }
        codes.iter_mut().for_each(|code| *code = sorted.get(*code as usize).copied().unwrap_or(Alphabet::MISSING));
        batch.alphabets[column] = Some(alphabet);
    }
    Ok(())
}
