//! One move of the chain, written once over any kernel.

mod band;
mod dense;
mod general;
mod operator;
mod per_step;
mod silent;
mod sparse;

pub use dense::Dense;
pub(crate) use general::General;
pub use operator::Transition;
pub use sparse::Sparse;
