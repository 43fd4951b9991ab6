//! Training: from data, and perhaps labels or a starting model, to a fitted model.
//!
//! Begin with `baum_welch`, which is EM itself. The other files fall into three groups.
//!
//! - **One iteration.** A `dataset` gives the `statistics` of the data under a model, and the `m_step` turns them
//!   into the next model. The `parameter_vector` turns them into a gradient instead, for `quasi_newton`.
//! - **One run.** A `run` repeats that until it converges, and speeds slow EM up by `extrapolation` and by `direct`
//!   maximisation.
//! - **The search.** EM finds a local optimum, so the `search` runs it from many `starts`, and then tries to better
//!   the best by a `local_search`. `fitting` leads from a [`Trainer`] through all this to a [`Fit`].
//!
//! The `standard_errors` of a fitted model come from the same gradient.

mod baum_welch;
mod chain_rows;
mod change_points;
mod collapse;
mod collinearity;
mod constraints;
mod coordinates;
mod dataset;
mod direct;
mod e_step;
mod extrapolation;
mod final_model;
mod fit;
mod fitting;
mod in_memory;
mod k_means;
mod labelled;
mod local_search;
mod m_step;
mod new_model;
mod parameter_vector;
mod problem;
mod progress;
mod quasi_newton;
mod reopen;
mod resize;
mod run;
mod search;
mod setup;
mod shortening;
mod split_merge;
mod split_rules;
mod split_scores;
mod standard_errors;
mod starts;
mod state_order;
mod stationary_start;
mod statistics;
mod template;
mod timing;
mod trainer;
mod transition_scoring;
mod warnings;
mod windows;

pub use constraints::Fixed;
pub use dataset::{DataSummary, Dataset};
pub use fit::{Fit, Starts, Status};
pub use in_memory::{InMemory, Planner};
pub use k_means::k_means;
pub use parameter_vector::ParameterVector;
pub use progress::{Stage, Training};
pub use standard_errors::{Caveat, Estimates, Quantity, Uncertainty};
pub use statistics::Statistics;
pub use template::Template;
pub use trainer::{Topology, Trainer};
