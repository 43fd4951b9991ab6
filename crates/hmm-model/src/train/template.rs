//! A part of the emissions whose numbers are still to be found.

use crate::data::kind::{Domain, Kind};
use crate::data::summary::Summary;
use crate::error::{Error, Result};
use crate::families::family::FamilyType;
use crate::families::{
    Bernoulli, Categorical, Gamma, Gaussian, Independent, Mixture, Multinomial, NegativeBinomial, Poisson, StudentT,
    VonMises,
};
use crate::limits;
use crate::model::Emission;
use crate::model::names::owned;
use crate::parameters::{Parameter, Reader};

/// A family and the columns that it reads, without the parameters that training estimates.
#[derive(Clone, Debug)]
pub struct Template {
    pub(super) emission: Emission,
    pub(super) width: Option<usize>,
}

impl Template {
    /// Any family; see [`FamilyType::named`].
    pub fn new(family: FamilyType) -> Self {
        Self { emission: Emission::new(family), width: None }
    }

    /// These symbols.
    pub fn categorical<S: AsRef<str>>(symbols: impl IntoIterator<Item = S>) -> Self {
        Self::new(FamilyType::of::<Categorical>()).with("symbols", Parameter::Words(owned(symbols))).width(1)
    }

    /// A, C, G and T.
    pub fn dna() -> Self {
        Self::categorical(["A", "C", "G", "T"])
    }

    /// Normal columns; see [`Trainer::covariance`](crate::Trainer::covariance).
    pub fn gaussian() -> Self {
        Self::new(FamilyType::of::<Gaussian>())
    }

    /// A mixture of normal distributions in each state.
    pub fn mixture(components: usize) -> Self {
        Self::new(FamilyType::of::<Mixture>()).with("components", components as f64)
    }

    /// Counts.
    pub fn poisson() -> Self {
        Self::new(FamilyType::of::<Independent<Poisson>>())
    }

    /// Counts that vary more than Poisson counts do.
    pub fn negative_binomial() -> Self {
        Self::new(FamilyType::of::<Independent<NegativeBinomial>>())
    }

    /// Zeros and ones.
    pub fn bernoulli() -> Self {
        Self::new(FamilyType::of::<Independent<Bernoulli>>())
    }

    /// Counts in several columns that share out a total.
    pub fn multinomial() -> Self {
        Self::new(FamilyType::of::<Multinomial>())
    }

    /// Positive numbers.
    pub fn gamma() -> Self {
        Self::new(FamilyType::of::<Independent<Gamma>>())
    }

    /// Angles in radians.
    pub fn von_mises() -> Self {
        Self::new(FamilyType::of::<Independent<VonMises>>())
    }

    /// Numbers with heavy tails.
    pub fn student_t() -> Self {
        Self::new(FamilyType::of::<Independent<StudentT>>())
    }

    /// Names the table columns that this part reads.
    pub fn columns<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Self {
        let emission = self.emission.columns(names);
        Self { width: emission.columns.as_ref().map(|names| names.len()), emission }
    }

    /// The number of columns, if they have no names. By default a model's only part reads all columns of the
    /// data, and one of several parts reads one.
    pub fn width(self, columns: usize) -> Self {
        Self { width: Some(columns), ..self }
    }

    /// Makes a categorical part depend on this many symbols before.
    pub fn order(self, order: usize) -> Self {
        Self { emission: self.emission.order(order), ..self }
    }

    /// Lets one symbol of a categorical part stand for all that are not listed. It is added last if it is new.
    pub fn unknown(mut self, symbol: &str) -> Self {
        if let Some(Parameter::Words(symbols)) = self.emission.parameters.get_mut("symbols")
            && !symbols.iter().any(|listed| listed == symbol)
        {
            *symbols = symbols.iter().cloned().chain([symbol.to_owned()]).collect();
        }
        Self { emission: self.emission.unknown(symbol), ..self }
    }

    /// Sets a key that the family needs before it can [guess](crate::Family::guess) the rest.
    pub fn with(self, key: &str, value: impl Into<Parameter>) -> Self {
        Self { emission: self.emission.with(key, value), ..self }
    }

    /// The numbers that a numeric part can be fitted to, for checking data as they are read.
    pub fn domain(&self) -> Result<Domain> {
        let states = [String::from("any")];
        let emission = self.guess(&states, 0, &vec![Summary::default(); self.width.unwrap_or(1)])?;
        match emission.check(&states, 0, 0, &mut Vec::new())?.family.kind(0) {
            Kind::Numbers(domain) => Ok(domain),
            Kind::Symbols(_) => Err(Error::Invalid("this part reads symbols, not numbers".into())),
        }
    }

    /// The part at `index` of a model whose states are all alike.
    pub(super) fn guess(&self, states: &[String], index: usize, columns: &[Summary]) -> Result<Emission> {
        let mut emission = self.emission.clone();
        let width = columns.len();
        let mut reader = Reader { parameters: &mut emission.parameters, states, part: Some(index), notes: &mut vec![] };
        if width == 0 || width.saturating_mul(states.len()) > limits::CELLS {
            return Err(reader.error("columns", None, format!("{width} are too few, or too many for the states")));
        }
        Ok(Emission { parameters: (emission.family.guess)(&mut reader, columns)?, ..emission })
    }
}
