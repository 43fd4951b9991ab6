//! The `effects` of a part: for each covariate, how far it moves each state's mean.

use crate::data::Sequence;
use crate::error::Result;
use crate::limits;
use crate::numerics::extremes;
use crate::parameters::{EFFECTS, Reader};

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

/// The least and the greatest of a column's values from `least` up.
pub(super) fn column_extremes(sequence: Sequence<'_>, column: usize, least: f64) -> [f64; 2] {
    let mut all = [f64::INFINITY, f64::NEG_INFINITY];
    sequence.for_blocks_of_numbers(column, &mut |_, values| {
        let [low, high] = extremes(values, least);
        all = [all[0].min(low), all[1].max(high)];
    });
    all
}
