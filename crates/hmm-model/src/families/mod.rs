//! The families of emissions, one to a file, and what several of them share.

mod bernoulli;
mod categorical;
mod contexts;
mod covariance;
mod gamma;
mod gaussian;
mod independent;
mod mixture;
mod moments;
mod multinomial;
mod negative_binomial;
mod normals;
mod poisson;
mod student_t;
mod von_mises;

pub(crate) use categorical::Categorical;
pub(crate) use contexts::Contexts;
pub use covariance::Covariance;
pub(crate) use gaussian::Gaussian;
pub use independent::{Estimate, Independent, Univariate};
pub(crate) use mixture::Mixture;
pub(crate) use poisson::Poisson;

use crate::family::FamilyType;

pub(crate) fn all() -> Vec<FamilyType> {
    vec![
        FamilyType::of::<Categorical>(),
        FamilyType::of::<Gaussian>(),
        FamilyType::of::<Mixture>(),
        FamilyType::of::<Independent<Poisson>>(),
        FamilyType::of::<Independent<negative_binomial::NegativeBinomial>>(),
        FamilyType::of::<Independent<bernoulli::Bernoulli>>(),
        FamilyType::of::<multinomial::Multinomial>(),
        FamilyType::of::<Independent<gamma::Gamma>>(),
        FamilyType::of::<Independent<von_mises::VonMises>>(),
        FamilyType::of::<Independent<student_t::StudentT>>(),
    ]
}
