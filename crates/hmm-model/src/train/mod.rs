//! Training: from data, and perhaps labels or a starting model, to a fitted model.
//!
//! `fitting` leads from a [`Trainer`] to a [`Fit`], through these folders. Each uses only those before it.
//!
//! | Folder | Holds |
//! |---|---|
//! | `e_step` | The data, and their statistics under a model |
//! | `direct` | The parameter vector, its gradient, and the quasi-Newton optimiser |
//! | `em` | The M-step, and one run of Baum-Welch from a start to a maximum |
//! | `search` | Many runs, from many starts, to find the best maximum |
//! | `standard_errors` | The observed information, and the intervals that follow from it |
//! | `new_model` | The form of a model that is not given, and the order of its states |

mod centring;
mod constraints;
mod direct;
mod e_step;
mod em;
mod estimates_table;
mod fit;
mod fitting;
mod new_model;
mod progress;
mod search;
mod setup;
mod sizes;
mod standard_errors;
mod template;
mod trainer;
mod tying;
mod warnings;

pub use constraints::Fixed;
pub use direct::parameter_vector::ParameterVector;
pub use e_step::dataset::{DataSummary, Dataset};
pub use e_step::in_memory::{InMemory, MakePlan};
pub use e_step::statistics::Statistics;
pub use e_step::weights::weighted_total;
pub use fit::{Fit, Starts, Status};
pub use progress::{Stage, Training};
pub use search::k_means::k_means;
pub use sizes::States;
pub use standard_errors::{Caveat, CovarianceMatrix, Estimates, Quantity, Uncertainty};
pub use template::Template;
pub use trainer::{Topology, Trainer};
