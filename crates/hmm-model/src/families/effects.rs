//! The `effects` of a part: for each covariate, how far it moves each state's mean.

use crate::error::Result;
use crate::limits;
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
