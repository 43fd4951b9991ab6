//! The families of emissions, one to a file, and what several of them share.

mod bernoulli;
mod built_in;
mod categorical;
mod contexts;
mod covariance;
pub(crate) mod family;
mod gamma;
mod gaussian;
mod independent;
mod mixture;
mod moments;
mod multinomial;
mod negative_binomial;
mod normal_estimates;
mod normals;
mod poisson;
mod student_t;
mod univariate;
pub(crate) mod update;
mod von_mises;

pub(crate) use bernoulli::Bernoulli;
pub(crate) use categorical::Categorical;
pub(crate) use contexts::Contexts;
pub use covariance::Covariance;
pub use family::{Family, FamilyType};
pub(crate) use gamma::Gamma;
pub(crate) use gaussian::Gaussian;
pub use independent::Independent;
pub(crate) use mixture::Mixture;
pub(crate) use multinomial::Multinomial;
pub(crate) use negative_binomial::NegativeBinomial;
pub(crate) use poisson::Poisson;
pub(crate) use student_t::StudentT;
pub use univariate::{Estimate, Univariate};
pub use update::{NO_DATA, Smoothing, Update};
pub(crate) use von_mises::VonMises;
