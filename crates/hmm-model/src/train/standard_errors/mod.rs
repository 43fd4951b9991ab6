//! How sure a fit is of its parameters.

mod estimates;
mod information;
mod quantities;
mod separation;

pub use estimates::{Caveat, Estimates, Uncertainty};
pub use quantities::Quantity;
pub(super) use separation::separation;
