//! The `effects` of a part: for each covariate, how far it moves each state's mean.

use crate::data::Sequence;
use crate::error::Result;
use crate::limits;
use crate::parameters::{EFFECTS, Reader};

/// A value that a family cannot read, given the rest of its row.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The step, counted from 0.
    pub step: usize,
    /// The index among the family's own columns and then its covariates.
    pub column: usize,
    /// What is wrong, and what would be right.
    pub cause: String,
}

impl Fault {
    pub(crate) fn missing(step: usize, column: usize) -> Self {
        let cause = "this value is missing where the model needs it; fill it in, or leave the row out".to_owned();
        Self { step, column, cause }
    }

    /// The first step that is `needed` at which one of these columns is missing.
    pub(crate) fn first_missing(
        sequence: Sequence<'_>,
        columns: std::ops::Range<usize>,
        needed: &dyn Fn(usize) -> bool,
    ) -> Option<Self> {
        let in_column = |column: usize| {
            let mut missing = sequence.values(column).enumerate().filter(|(_, value)| value.is_nan());
            missing.find(|(step, _)| needed(*step)).map(|(step, _)| Self::missing(step, column))
        };
        columns.filter_map(in_column).min_by_key(|fault| fault.step)
    }
}

#[derive(Debug)]
pub(super) struct Effects {
    pub names: Vec<String>,
    /// The key of each covariate among the part's parameters.
    pub keys: Vec<String>,
    pub centres: Vec<f64>,
    /// `values[covariate][state * width + column]`.
    pub values: Vec<Vec<f64>>,
}

impl Effects {
    pub fn read(reader: &mut Reader<'_>, width: usize) -> Result<Self> {
        let names: Vec<String> = reader.parameters.covariates().map(str::to_owned).collect();
        if names.len() > limits::COVARIATES {
            return Err(reader.error("effects", None, format!("more than the limit of {}", limits::COVARIATES)));
        }
        let keys: Vec<String> = names.iter().map(|name| format!("{EFFECTS}{name}")).collect();
        let values = keys.iter().map(|key| reader.numbers(key, &[(width, "columns")])).collect::<Result<_>>()?;
        let centres = names.iter().map(|name| reader.centres.of(name)).collect();
        Ok(Self { names, keys, centres, values })
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }
}
