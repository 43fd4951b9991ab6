//! Families that are made from a distribution, or from another family.

mod count_table;
mod independent;
mod lookup;
mod predictor;
mod regression;
mod spread;
mod steps;
mod zero_mass;

pub use independent::Independent;
pub(super) use spread::{Spread, has_spread_effects, spread_regression};
pub(crate) use zero_mass::ZeroMass;
