//! Baum-Welch: from data, and perhaps labels or a starting model, to a fitted model.
//!
//! A [`Trainer`] makes a *flat* model whose states are all alike. *Seeds* tell the states apart in many ways,
//! a *search* runs EM from each for as long as it looks promising, and the best *run* becomes the [`Fit`].

mod clusters;
mod data;
mod fit;
mod fitting;
mod fixed;
mod flat;
mod labels;
mod leap;
mod masked;
mod remarks;
mod run;
mod search;
mod seeds;
mod stationary_step;
mod statistics;
mod step;
mod template;
mod trainer;

pub use fit::{Fit, Starts, Status};
pub use labels::Labels;
pub use statistics::Statistics;
pub use template::Template;
pub use trainer::{Topology, Trainer, Training};

/// Prepares a chain for a backend, with its threads. Training names no backend of its own.
pub type Planner<'a> = &'a dyn Fn(&hmm_core::Chain) -> hmm_core::Plan;
