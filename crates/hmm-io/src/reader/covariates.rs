//! Covariates that a table holds as text, which a model reads as indicators.

use hmm_model::{Alphabet, Domain, Indicator, Values, suggestion};

use super::vocabulary::Vocabulary;
use super::{Content, Field};
use crate::batch::Batch;
use crate::error::{Result, quoted};
use crate::table::Rows;
use crate::words::normalised;

/// Text with more levels is more likely a date, a name, or numbers that could not be read.
const MOST_LEVELS: usize = 64;

fn is_missing(word: &str, rows: &Rows<'_>) -> bool {
    Alphabet::is_missing(word) || word == "." || rows.request().options.lists_as_missing(word)
}

/// A covariate's number, or in a column of text the code of its level.
pub(super) fn number_or_code(rows: &mut Rows<'_>, column: usize, vocabulary: &mut Vocabulary) -> Result<f64> {
    if vocabulary.len() == 0 {
        match rows.number(column, &Domain::COVARIATE) {
            Ok(value) if !Domain::COVARIATE.admits(value) => {
                return Err(rows.error(column, Domain::COVARIATE.refusal(value)));
            }
            Ok(value) => {
                vocabulary.is_numeric |= !value.is_nan();
                return Ok(value);
            }
            Err(error) if vocabulary.is_numeric => return Err(error),
            Err(_) => {}
        }
    }
    let word = rows.text(column)?;
    if is_missing(word, rows) {
        return Ok(f64::NAN);
    }
    let code = vocabulary.code(&normalised(word)).map_err(|problem| rows.error(column, problem))?;
    if vocabulary.len() > MOST_LEVELS {
        let problem =
            format!("this covariate is text, as its first value is no number, and has over {MOST_LEVELS} levels");
        return Err(rows.error(column, format!("{problem}; write it as numbers, or merge some levels")));
    }
    Ok(code.into())
}

/// Whether a cell holds the indicator's level.
pub(super) fn indicate(rows: &Rows<'_>, column: usize, indicator: &Indicator<'_>) -> Result<f64> {
    let word = normalised(rows.text(column)?);
    match indicator.levels.iter().position(|level| *level == word) {
        Some(level) => Ok(f64::from(level == indicator.level)),
        None if is_missing(&word, rows) => Ok(f64::NAN),
        None => {
            let hint = suggestion(&word, indicator.levels);
            Err(rows.error(column, format!("the model knows no level {}; {hint}", quoted(&*word))))
        }
    }
}

/// Turns the covariates that were text into columns of codes.
pub(super) fn settle(batch: &mut Batch, fields: &[Field<'_>], vocabularies: &[Vocabulary]) {
    for ((values, field), vocabulary) in batch.columns.iter_mut().zip(fields).zip(vocabularies) {
        if let (Content::Covariate, Values::Numbers(codes), 1..) = (field.content, &*values, vocabulary.len()) {
            let code = |&code: &f64| if code.is_nan() { Alphabet::MISSING } else { code as u32 };
            *values = Values::Codes(codes.iter().map(code).collect());
        }
    }
}

impl Batch {
    /// Replaces a [covariate](Content::Covariate) that is text by an indicator for each of its levels but the first,
    /// and gives the levels. The columns after it move along. A column of numbers stays, and has no levels.
    pub fn make_indicators(&mut self, column: usize) -> Option<Vec<String>> {
        let levels = self.alphabet(column)?.symbols().to_vec();
        let Values::Codes(codes) = &self.columns[column] else { return None };
        let indicator = |level: u32| {
            let value = |&code: &u32| if code == Alphabet::MISSING { f64::NAN } else { f64::from(code == level) };
            Values::Numbers(codes.iter().map(value).collect())
        };
        let indicators: Vec<Values> = (1..levels.len() as u32).map(indicator).collect();
        self.alphabets.splice(column..=column, vec![None; indicators.len()]);
        self.columns.splice(column..=column, indicators);
        Some(levels)
    }
}
