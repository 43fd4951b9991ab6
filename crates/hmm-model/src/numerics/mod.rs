//! Mathematics that knows nothing of models: special functions, tails of distributions and the matrix exponential.

mod logs;
pub mod math;
mod matrix_exponential;
mod positive;
mod quadrature;
mod ranks;
mod solving;
mod special;
mod spline;
mod tails;
mod vectors;

pub(crate) use logs::*;
pub(crate) use matrix_exponential::{Exponential, Generator, SMALLEST_PLAIN, uniformise};
pub(crate) use positive::{Log, Positive};
pub(crate) use quadrature::gauss_legendre;
pub(crate) use ranks::{float_at, rank_of};
pub(crate) use solving::*;
pub(crate) use special::*;
pub(crate) use spline::NaturalSpline;
pub use tails::Tails;
pub(crate) use tails::{normal_quantile, normal_sides};
pub(crate) use vectors::*;
