//! The families that come with this crate, by name.

use super::bernoulli::Bernoulli;
use super::categorical::Categorical;
use super::family::FamilyType;
use super::gamma::Gamma;
use super::gaussian::Gaussian;
use super::independent::Independent;
use super::mixture::Mixture;
use super::multinomial::Multinomial;
use super::negative_binomial::NegativeBinomial;
use super::poisson::Poisson;
use super::student_t::StudentT;
use super::von_mises::VonMises;
use crate::error::{Error, Result, suggestion};

impl FamilyType {
    /// The families that come with this crate.
    pub fn built_in() -> Vec<Self> {
        vec![
            Self::of::<Categorical>(),
            Self::of::<Gaussian>(),
            Self::of::<Mixture>(),
            Self::of::<Independent<Poisson>>(),
            Self::of::<Independent<NegativeBinomial>>(),
            Self::of::<Independent<Bernoulli>>(),
            Self::of::<Multinomial>(),
            Self::of::<Independent<Gamma>>(),
            Self::of::<Independent<VonMises>>(),
            Self::of::<Independent<StudentT>>(),
        ]
    }

    /// The built-in family of this name.
    pub fn named(name: &str) -> Result<Self> {
        let known = Self::built_in();
        known.iter().find(|family| family.name == name).copied().ok_or_else(|| {
            let names: Vec<&str> = known.iter().map(Self::name).collect();
            Error::Invalid(format!("there is no family {name:?}; {}", suggestion(name, &names)))
        })
    }
}
