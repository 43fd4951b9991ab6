//! Hidden Markov models with named states: emission families, training and sampling.
//!
//! ```
//! use hmm_model::{Emission, Model};
//!
//! let model = Model::builder(["promoter", "background"])
//!     .start([0.5, 0.5])
//!     .transitions([[0.9, 0.1], [0.05, 0.95]])
//!     .emission(Emission::categorical(["A", "C", "G", "T"], [[0.15, 0.35, 0.35, 0.15], [0.3, 0.2, 0.2, 0.3]]))
//!     .build()?;
//! let source = model.bind(b"ACCTA")?;
//! assert_eq!(hmm_core::Source::steps(&source), 5);
//! # Ok::<(), hmm_model::Error>(())
//! ```

mod alphabet;
mod array;
mod bound;
mod builder;
mod emission;
mod error;
mod families;
mod family;
mod kind;
pub mod limits;
mod model;
mod motif;
mod parameters;
mod probabilities;
mod sample;
mod sequence;
mod special;
mod spelling;
mod stationary;
mod summary;
mod train;
mod update;

pub use alphabet::Alphabet;
pub use array::{Array, Numbers};
pub use bound::Bound;
pub use builder::ModelBuilder;
pub use emission::{Emission, Part};
pub use error::{Error, Note, Result, suggestion};
pub use families::{Covariance, Estimate, Independent, Univariate};
pub use family::{Family, FamilyType};
pub use kind::{Domain, Kind};
pub use model::{Input, Model};
pub use motif::Motif;
pub use parameters::{Parameter, Parameters, Reader};
pub use sample::{Random, Sample, Sampler};
pub use sequence::{Column, Sequence, Values};
pub use summary::Summary;
pub use train::{Fit, Labels, Planner, Starts, Statistics, Status, Template, Topology, Trainer, Training};
pub use update::{IsFree, NO_DATA, Smoothing, Update};
