//! Families that are made from a distribution, or from another family.

mod count_table;
mod independent;
mod predictor;
mod regression;
mod steps;
mod zero_mass;

pub use independent::Independent;
pub(crate) use zero_mass::ZeroMass;
