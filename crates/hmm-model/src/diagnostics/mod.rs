//! What a paper reports of a fitted model: standard errors, residuals and forecasts.

mod distribution;
mod estimates;
mod forecast;
mod information;
mod quantities;
mod residuals;

pub use distribution::Distribution;
pub(crate) use estimates::separation;
pub use estimates::{Caveat, Estimates, Uncertainty};
pub use quantities::Quantity;
pub use residuals::Residuals;
