//! The columns that a model asks for.

use super::gap::Gap;
use super::missing::Missing;
use crate::data::spelling::{normalised, value_of};
use crate::data::{Alphabet, Domain, Kind};
use crate::error::suggestion;
use crate::model::{Indicator, Model};

/// A column to read.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// Without a name, it is the letters of FASTA or FASTQ, or the column that nothing else reads.
    pub name: Option<&'a str>,
    /// What it holds.
    pub content: Content<'a>,
    /// Where DNA is cut, unless the user says.
    pub gap: Gap,
}

/// What a column holds.
#[derive(Clone, Copy, Debug)]
pub enum Content<'a> {
    /// Symbols of a known alphabet.
    Symbols(&'a Alphabet),
    /// Symbols that are yet to be found in a file. Letters are taken for DNA or protein where they look like it.
    Words,
    /// Numbers.
    Numbers(Domain),
    /// Numbers, or dates and times as days.
    Times,
    /// Numbers if every cell of a file's column is one, and otherwise words.
    Any,
    /// Text, which is read as 1 for one of its levels and 0 for the others.
    Indicator(Indicator<'a>),
}

impl<'a> Field<'a> {
    /// A column that is read without a model.
    pub fn new(name: Option<&'a str>, content: Content<'a>) -> Self {
        Self { name, content, gap: Gap::USUAL }
    }

    /// The columns that a model reads, with its covariates.
    pub fn of(model: &'a Model) -> Vec<Self> {
        let gap = Gap::for_model(model);
        let content = |kind| match kind {
            Kind::Symbols(alphabet) => Content::Symbols(alphabet),
            Kind::Numbers(domain) => Content::Numbers(domain),
        };
        let inputs = model.inputs().map(|input| Field { name: input.name, content: content(input.kind), gap });
        inputs.chain(Self::covariates_of(model)).collect()
    }

    /// The columns that a model's covariates are read from.
    pub fn covariates_of(model: &'a Model) -> impl Iterator<Item = Self> {
        model.covariates().map(|covariate| match covariate.indicator {
            Some(indicator) => Self::new(Some(indicator.column), Content::Indicator(indicator)),
            None if model.along() == Some(covariate.name) => Self::new(Some(covariate.name), Content::Times),
            None => Self::new(Some(covariate.name), Content::Numbers(covariate.domain)),
        })
    }
}

impl<'a> Indicator<'a> {
    /// The indicator of `levels[level]` in a column.
    pub fn new(column: &'a str, levels: &'a [String], level: usize) -> Self {
        Self { column, levels, level }
    }

    /// 1 for the indicator's level, 0 for another, and NaN for a missing value. An error is the cause and the remedy.
    pub fn value(&self, word: &str, missing: Missing<'_>) -> Result<f64, String> {
        let place = |word: &str| self.levels.iter().position(|level| level == word);
        let by_value = || value_of(word).and_then(|value| self.levels.iter().position(|l| value_of(l) == Some(value)));
        match place(word).or_else(|| place(&normalised(word))).or_else(by_value) {
            Some(level) => Ok(f64::from(level == self.level)),
            None if missing.is_no_number(word) => Ok(f64::NAN),
            None => Err(format!("the model knows no level {word:?}; {}", suggestion(word, self.levels))),
        }
    }
}
