//! Finding the words of a table's column, and whether it holds words or numbers.

use hmm_model::spelling::normalised;
use hmm_model::{Alphabet, Domain, Values, WordsBuilder, limits};

use super::{Content, Field};
use crate::batch::Batch;
use crate::error::{Error, Place, Result, quoted};
use crate::table::Rows;

/// A column that opens with more different numbers than this holds numbers, and a word in it is an error.
const MOST_NUMBERED_LEVELS: usize = 64;

/// The cells of a column so far.
#[derive(Clone, Default)]
pub(super) struct Vocabulary {
    words: WordsBuilder,
    /// Whether some cell was no number, in a column that could hold either.
    is_text: bool,
}

impl Vocabulary {
    pub fn push_word(&mut self, rows: &Rows<'_>, column: usize) -> Result<()> {
        let word = rows.text(column)?;
        let is_missing = rows.request().options.missing().is_no_word(word);
        self.words.push((!is_missing).then(|| normalised(word)).as_deref());
        if self.words.distinct() > limits::SYMBOLS {
            let problem = format!("the column passes the limit of {} symbols; is it numeric?", limits::SYMBOLS);
            return Err(rows.error(column, problem));
        }
        Ok(())
    }

    /// Whether a column that could hold either has turned out to hold numbers.
    #[inline]
    pub fn is_of_numbers(&self) -> bool {
        !self.is_text && self.words.distinct() > MOST_NUMBERED_LEVELS
    }

    /// Keeps a cell both ways while the column could be either, and gives its number.
    pub fn push_number_or_word(&mut self, rows: &mut Rows<'_>, column: usize) -> Result<f64> {
        if self.is_of_numbers() {
            return rows.number(column, &Domain::REAL);
        }
        self.push_word(rows, column)?;
        let word = rows.text(column)?;
        self.is_text |= rows.request().options.literal.iter().any(|literal| literal == word);
        if self.is_text {
            return Ok(f64::NAN);
        }
        let number = rows.number(column, &Domain::REAL);
        // A number whose decimal mark is in doubt is no word.
        self.is_text = number.is_err() && !rows.is_number(column);
        if self.is_text { Ok(f64::NAN) } else { number }
    }
}

/// Gives each column of words its alphabet and its codes.
pub(super) fn settle(batch: &mut Batch, fields: &[Field<'_>], vocabularies: Vec<Vocabulary>) -> Result<()> {
    for (column, (field, vocabulary)) in fields.iter().zip(vocabularies).enumerate() {
        if !matches!(field.content, Content::Words) && !vocabulary.is_text {
            continue;
        }
        let words = vocabulary.words.finish();
        let alphabet = Alphabet::of_words(words.distinct().iter()).map_err(|_| {
            let name = field.name.map(|name| format!(" {}", quoted(name))).unwrap_or_default();
            Error::content(&batch.files[0].1, Place::File, format!("the column{name} has no values; choose another"))
        })?;
        let sorted: Vec<Option<u32>> = words.distinct().iter().map(|word| alphabet.code(word)).collect();
        let code = |&code: &u32| sorted.get(code as usize).copied().flatten().unwrap_or(Alphabet::MISSING);
        batch.columns[column] = Values::Codes(words.codes().iter().map(code).collect());
        batch.alphabets[column] = Some(alphabet);
    }
    Ok(())
}
