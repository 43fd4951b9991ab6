//! One move of the chain, written once over any kernel.

mod band;
mod dense;
mod diagonals;
mod gather;
mod general;
mod graph;
mod hub;
mod operator;
mod per_step;
mod silent;
mod sparse;
mod unrolled;

pub use dense::Dense;
pub(crate) use general::General;
pub(crate) use hub::EvenJumps;
pub use operator::Transition;
pub use per_step::StepMatrices;
pub use sparse::Sparse;
pub use unrolled::Unrolled;
