//! A model: its chain and emissions, the builder that checks them, and simulation.

pub(crate) mod bound;
pub(crate) mod builder;
mod definition;
mod display;
pub(crate) mod emission;
mod motif;
pub(crate) mod names;
mod sample;
pub(crate) mod stationary;
mod typed;

pub use bound::Bound;
pub use builder::ModelBuilder;
pub use definition::{Input, Model};
pub use emission::{Emission, Part};
pub use motif::Motif;
pub use sample::{Sample, Sampler};
