//! A model: its chain and emissions, the builder that checks them, and simulation.

pub(crate) mod bound;
pub(crate) mod builder;
mod chain_keys;
mod checks;
mod comparable;
pub(crate) mod covariates;
mod definition;
mod display;
pub(crate) mod dynamics;
pub(crate) mod emission;
pub(crate) mod histories;
mod motif;
pub(crate) mod moves;
pub(crate) mod names;
mod profile;
pub(crate) mod sample;
mod sharing;
pub(crate) mod stationary;
mod transition_effects;
mod typed;

pub use bound::Bound;
pub use builder::ModelBuilder;
pub use covariates::{Covariate, Indicator};
pub use definition::{Input, Model};
pub use dynamics::{DurationFamily, Durations, Jump};
pub use emission::{Emission, Part};
pub use motif::Motif;
pub use profile::{Profile, ProfileNode};
pub use sample::{Sample, Sampler};
