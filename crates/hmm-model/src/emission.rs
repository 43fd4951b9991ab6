//! One part of a model's emissions: as it is given, and once it has been checked.

use std::ops::Range;
use std::sync::Arc;

use crate::array::Numbers;
use crate::error::{Note, Result, suggestion};
use crate::families::{Categorical, Gaussian, Independent, Poisson};
use crate::family::{Family, FamilyType};
use crate::parameters::{Parameter, Parameters, Reader};

/// A family with its parameters, whose first index is the state. Building the model checks them.
#[derive(Clone, Debug)]
pub struct Emission {
    pub(crate) family: FamilyType,
    pub(crate) parameters: Parameters,
    pub(crate) columns: Option<Arc<[String]>>,
}

pub(crate) fn owned<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Arc<[String]> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Emission {
    /// Any family, to be given its parameters by [`Emission::with`].
    pub fn new(family: FamilyType) -> Self {
        Self { family, parameters: Parameters::default(), columns: None }
    }

    /// Sets a parameter by its key in the model file.
    pub fn with(self, key: &str, value: impl Into<Parameter>) -> Self {
        Self { parameters: self.parameters.with(key, value), ..self }
    }

    /// Names the table columns that this part reads.
    pub fn columns<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { columns: Some(owned(names)), ..self }
    }

    /// Symbols with `probabilities[state][symbol]`.
    pub fn categorical<S: AsRef<str>>(symbols: impl IntoIterator<Item = S>, probabilities: impl Numbers) -> Self {
        let family = Self::new(FamilyType::of::<Categorical>());
        family.with("symbols", Parameter::Words(owned(symbols))).with("probabilities", probabilities)
    }

    /// A, C, G and T with `probabilities[state][symbol]`.
    pub fn dna(probabilities: impl Numbers) -> Self {
        Self::categorical(["A", "C", "G", "T"], probabilities)
    }

    /// Makes a categorical part depend on the symbols before: `probabilities[state][context][symbol]`,
    /// with the contexts in the order AA, AC, ..., oldest symbol first.
    pub fn order(self, order: usize) -> Self {
        self.with("order", order as f64)
    }

    /// Names the symbol of a categorical part that stands for all that are not listed.
    pub fn unknown(self, symbol: &str) -> Self {
        self.with("unknown", Parameter::Word(symbol.to_owned()))
    }

    /// Independent normal columns: `means[state][column]` and `variances[state][column]`.
    pub fn gaussian(means: impl Numbers, variances: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Gaussian>()).with("means", means).with("variances", variances)
    }

    /// Correlated normal columns: `means[state][column]` and `covariances[state][column][column]`.
    pub fn full_gaussian(means: impl Numbers, covariances: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Gaussian>()).with("means", means).with("covariances", covariances)
    }

    /// Counts with `rates[state][column]`.
    pub fn poisson(rates: impl Numbers) -> Self {
        Self::new(FamilyType::of::<Independent<Poisson>>()).with("rates", rates)
    }

    /// Checks the part at `index` of a model, whose columns start at `first_column`.
    pub(crate) fn check(
        mut self,
        states: &[String],
        index: usize,
        first_column: usize,
        notes: &mut Vec<Note>,
    ) -> Result<Part> {
        let FamilyType { name, keys, read, .. } = self.family;
        let rank = |key: &str| keys.iter().position(|known| *known == key);
        self.parameters.0.sort_by_key(|entry| rank(&entry.0));
        let mut reader = Reader { parameters: &mut self.parameters, states, part: Some(index), notes };
        if let Some((key, _)) = reader.parameters.iter().find(|entry| rank(entry.0).is_none()) {
            let hint = suggestion(key, &[keys, &["columns"]].concat());
            return Err(reader.error(key, None, format!("the {name} family has no such key; {hint}")));
        }
        let family = read(&mut reader)?;
        let width = family.width();
        if let Some(columns) = &self.columns {
            if columns.len() != width {
                let cause = format!("{} are named, but the parameters describe {width}", columns.len());
                return Err(reader.error("columns", None, cause));
            }
            if let Some(name) = crate::builder::repeated(columns) {
                return Err(reader.error("columns", None, format!("{name:?} is named twice")));
            }
        }
        Ok(Part { emission: self, family, span: first_column..first_column + width })
    }
}

/// A checked [`Emission`] inside a model.
#[derive(Clone, Debug)]
pub struct Part {
    pub(crate) emission: Emission,
    pub(crate) family: Arc<dyn Family>,
    /// The part's columns among the model's.
    pub(crate) span: Range<usize>,
}

impl Part {
    /// The name of the family.
    pub fn name(&self) -> &'static str {
        self.emission.family.name
    }

    /// The names of the columns, if they were given.
    pub fn columns(&self) -> Option<&[String]> {
        self.emission.columns.as_deref()
    }

    /// The parameters, as they are saved.
    pub fn parameters(&self) -> &Parameters {
        &self.emission.parameters
    }

    /// The densities.
    pub fn family(&self) -> &dyn Family {
        &*self.family
    }

    /// A copy to change, or to put in another model.
    pub fn to_emission(&self) -> Emission {
        self.emission.clone()
    }

    pub(crate) fn categorical(&self) -> Option<&Categorical> {
        (&*self.family as &dyn std::any::Any).downcast_ref()
    }

    pub(crate) fn is<F: Family>(&self) -> bool {
        (&*self.family as &dyn std::any::Any).is::<F>()
    }
}
