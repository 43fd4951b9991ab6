//! The families that come with this crate, by name.

use super::discrete::{Categorical, Copying, Multinomial, Phylogeny, Residues};
use super::family::FamilyType;
use super::gaussian::{Gaussian, Mixture};
use super::given_logs::GivenLogs;
use super::univariate::{
    Bernoulli, Beta, BetaBinomial, Binomial, Exponential, Gamma, Lognormal, NegativeBinomial, Poisson, StudentT,
    VonMises, Weibull, WrappedCauchy,
};
use super::wrappers::Independent;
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
            Self::of::<Independent<Lognormal>>(),
            Self::of::<Independent<Weibull>>(),
            Self::of::<Independent<Exponential>>(),
            Self::of::<Independent<Beta>>(),
            Self::of::<Independent<Binomial>>(),
            Self::of::<Independent<BetaBinomial>>(),
            Self::of::<Independent<WrappedCauchy>>(),
            Self::of::<Copying>(),
            Self::of::<Phylogeny>(),
            Self::of::<Residues>(),
        ]
    }

    /// The emissions of [`Model::on_log_likelihoods`](crate::Model::on_log_likelihoods), which have no parameters.
    pub fn log_likelihoods() -> Self {
        Self::of::<GivenLogs>()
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
