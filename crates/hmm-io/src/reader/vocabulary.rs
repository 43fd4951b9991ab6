//! Finding the symbols of a table's column.

use std::collections::HashMap;

use hmm_model::{Alphabet, Values, limits};

use super::{Content, Field};
use crate::batch::Batch;
use crate::error::{Error, Place, Result, listed, quoted};
use crate::words::note_on_look_alikes;

/// The words of a column, numbered as they first appear.
#[derive(Clone, Default)]
pub(super) struct Vocabulary {
    codes: HashMap<String, u32>,
    /// Whether the column is a covariate that has turned out to hold numbers.
    pub is_numeric: bool,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    pub fn code(&mut self, word: &str) -> std::result::Result<u32, String> {
        if let Some(&code) = self.codes.get(word) {
            return Ok(code);
        }
        if self.codes.len() == limits::SYMBOLS {
            return Err(format!("the column passes the limit of {} symbols; is it numeric?", limits::SYMBOLS));
        }
        let code = self.codes.len() as u32;
        self.codes.insert(word.to_owned(), code);
        Ok(code)
    }

    /// The words that are read as missing values, though they could be meant as symbols.
    fn doubtful_words(&self) -> Vec<&str> {
        ["None", "null", "NULL"].into_iter().filter(|word| self.codes.contains_key(*word)).collect()
    }
}

/// Gives each column of words its alphabet, and renumbers its codes to match.
pub(super) fn settle(batch: &mut Batch, fields: &[Field<'_>], vocabularies: Vec<Vocabulary>) -> Result<()> {
    for (column, (field, vocabulary)) in fields.iter().zip(vocabularies).enumerate() {
        let (Content::Words | Content::Covariate, Values::Codes(codes)) = (field.content, &mut batch.columns[column])
        else {
            continue;
        };
        let file = &batch.files[0].1;
        let name = field.name.map(|name| format!(" {}", quoted(name))).unwrap_or_default();
        let alphabet = Alphabet::of_words(vocabulary.codes.keys().map(String::as_str)).map_err(|_| {
            Error::content(file, Place::File, format!("the column{name} has no values; choose another"))
        })?;
        let doubtful = vocabulary.doubtful_words();
        if !doubtful.is_empty() {
            batch.notes.push(format!("{file}: in the column{name}, {} is a missing value", listed(doubtful)));
        }
        if let Some(note) = note_on_look_alikes(alphabet.symbols()) {
            batch.notes.push(format!("{file}: in the column{name}, {note}"));
        }

        let mut sorted = vec![Alphabet::MISSING; vocabulary.codes.len()];
        for (word, code) in vocabulary.codes {
            sorted[code as usize] = alphabet.code(&word).unwrap_or(Alphabet::MISSING);
        }
        codes.iter_mut().for_each(|code| *code = sorted.get(*code as usize).copied().unwrap_or(Alphabet::MISSING));
        batch.alphabets[column] = Some(alphabet);
    }
    Ok(())
}
