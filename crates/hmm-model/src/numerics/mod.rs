//! Mathematics that knows nothing of models: special functions, tails of distributions and the matrix exponential.

mod matrix_exponential;
mod special;
mod tails;

pub(crate) use matrix_exponential::Generator;
pub(crate) use special::*;
pub use tails::Tails;
