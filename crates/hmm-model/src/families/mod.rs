//! The families of emissions, one to a file.

mod categorical;
mod gaussian;
mod independent;
mod normals;
mod poisson;

pub(crate) use categorical::Categorical;
pub(crate) use gaussian::Gaussian;
pub use independent::{Independent, Univariate};
pub(crate) use poisson::Poisson;

use crate::family::FamilyType;

pub(crate) fn all() -> Vec<FamilyType> {
    vec![FamilyType::of::<Categorical>(), FamilyType::of::<Gaussian>(), FamilyType::of::<Independent<Poisson>>()]
}
