//! The families of emissions. Each module uses only those above it.
//!
//! | Module | Holds |
//! |---|---|
//! | `update` | The parameters that an M-step changes |
//! | `mean_link` | How covariates move a mean |
//! | `family` | [`Family`], which every family implements |
//! | `effects` | The effects of covariates on a family's mean |
//! | `univariate` | [`Univariate`], the short way to write a family, and the distributions of one number |
//! | `wrappers` | Families made from another: independent columns, a regression, and a point mass at zero |
//! | `gaussian` | Normal distributions, their mixtures and their autoregressions |
//! | `discrete` | Families of symbols, alleles and rows of counts |
//! | `given_logs` | Log-likelihoods that the caller has computed |
//! | `built_in` | The families by name |

mod built_in;
mod discrete;
mod effects;
mod family;
mod gaussian;
mod given_logs;
mod mean_link;
mod univariate;
mod update;
mod wrappers;

pub(crate) use discrete::{Categorical, Contexts, Copying, Multinomial, Phylogeny, Residues};
pub use family::{Family, FamilyType, Fault, RowSampler};
pub use gaussian::Covariance;
pub(crate) use gaussian::{Gaussian, Mixture};
pub(crate) use given_logs::GivenLogs;
pub use mean_link::{Intercept, MeanLink};
pub(crate) use univariate::{
    Bernoulli, Beta, BetaBinomial, Binomial, Exponential, Gamma, Lognormal, NegativeBinomial, Poisson, StudentT,
    VonMises, Weibull, WrappedCauchy,
};
pub use univariate::{Estimate, Shift, Univariate};
pub(crate) use update::Narrow;
pub use update::{NO_DATA, Smoothing, Update};
pub use wrappers::Independent;
pub(crate) use wrappers::ZeroMass;
