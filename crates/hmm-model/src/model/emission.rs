//! One part of a model's emissions: as it is given, and once it has been checked.

use std::ops::Range;
use std::sync::Arc;

use super::names::{owned, repeated};
use crate::error::{Note, Result, suggestion};
use crate::families::Categorical;
use crate::families::family::{Family, FamilyType};
use crate::parameters::{Parameter, Parameters, Reader};

/// A family with its parameters, whose first index is the state. Building the model checks them.
#[derive(Clone, Debug)]
pub struct Emission {
    pub(crate) family: FamilyType,
    pub(crate) parameters: Parameters,
    pub(crate) columns: Option<Arc<[String]>>,
}

impl Emission {
    /// Any family, to be given its parameters by [`Emission::with`]. The built-in ones also have constructors.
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
            if let Some(name) = repeated(columns) {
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
