//! Families of normal distributions: one in each state, a mixture, or a regression on covariates and earlier values.

mod covariance;
mod mixture;
mod normals;
mod regression;
mod single;

pub use covariance::Covariance;
pub(crate) use mixture::Mixture;
pub(crate) use single::Gaussian;
