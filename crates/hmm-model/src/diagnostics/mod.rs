//! What a model expects of an observation: residuals and forecasts.

mod distribution;
mod forecast;
mod residuals;

pub use distribution::Distribution;
pub use residuals::Residuals;
