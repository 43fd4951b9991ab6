//! A model: its chain and emissions, the builder that checks them, and simulation.

pub(crate) mod bound;
pub(crate) mod builder;
mod centres;
mod chain_keys;
mod checks;
mod comparable;
mod cost;
pub(crate) mod covariates;
mod definition;
mod display;
pub(crate) mod emission;
mod expansion;
mod horizon;
mod joined;
mod motif;
mod moves;
pub(crate) mod names;
mod profile;
mod sample;
mod sharing;
mod start;
pub(crate) mod terms;
mod typed;

pub use bound::Bound;
pub use builder::ModelBuilder;
pub use covariates::{Covariate, Indicator};
pub use definition::{Input, Model};
pub use emission::{Emission, Part};
pub use joined::{Joined, Joints};
pub use motif::Motif;
pub use profile::{Profile, ProfileNode};
pub use sample::{Sample, Sampler};
pub use terms::{Derived, Term, split_outside_brackets};
