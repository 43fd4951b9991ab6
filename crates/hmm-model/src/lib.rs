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
//!
//! Each folder of the source uses only those before it:
//!
//! | Folder | Holds |
//! |---|---|
//! | `numerics` | Special functions, tails of distributions and the matrix exponential |
//! | `data` | Columns, sequences, alphabets and labels |
//! | `parameters` | Arrays of numbers under their keys, and their checks |
//! | `families` | The emission families, one to a file |
//! | `transitions` | The kinds of chain, one to a file |
//! | `model` | The chain with its emissions, the builder and simulation |
//! | `frame` | Named columns, and how a model reads them |
//! | `train` | Baum-Welch, direct maximisation, the search for the best optimum, and standard errors |
//! | `spec` | A new model in terms of a frame's columns |
//! | `diagnostics` | Residuals and forecasts |

mod buffer;
mod data;
mod diagnostics;
mod error;
mod families;
mod frame;
pub mod limits;
mod model;
mod numerics;
mod parameters;
mod random;
mod remedy;
mod scoring;
mod spec;
mod train;
mod transitions;

pub use data::spelling;
pub use data::{
    Allele, Alphabet, Column, Domain, Kind, Labels, Numbering, Panel, Sequence, Strided, Summary, Texts, Values,
};
pub use diagnostics::{Distribution, Residuals};
pub use error::{Error, ErrorKind, Note, NoteKind, Result, suggestion};
pub use families::{
    Covariance, Estimate, Family, FamilyType, Fault, Independent, Intercept, MeanLink, NO_DATA, RowSampler, Shift,
    Smoothing, Univariate, Update,
};
pub use frame::{Clock, Content, Encoded, Field, Frame, Gap, Groups, Header, Missing, Series, Words, WordsBuilder};
pub use model::{
    Bound, Covariate, Derived, Emission, Indicator, Input, Joined, Joints, Model, ModelBuilder, Motif, Part, Profile,
    ProfileNode, Sample, Sampler, Term, split_outside_brackets,
};
pub use numerics::{Tails, math};
pub use parameters::{Array, KeyLink, Link, Numbers, Parameter, Parameters, Reader, Sharing, effect_key};
pub use random::Random;
pub use remedy::{Remedy, Setting, Spelling};
pub use spec::{Form, ModelSpec, Survey};
pub use train::{
    Caveat, CovarianceMatrix, DataSummary, Dataset, Estimates, Fit, Fixed, InMemory, MakePlan, ParameterVector,
    Quantity, Stage, Starts, States, Statistics, Status, Template, Topology, Trainer, Training, Uncertainty,
};
pub use train::{k_means, weighted_total};
pub use transitions::{
    ChainCounts, ChainGradient, ChainParameter, ChainUpdate, DurationFamily, Durations, Jump, Layout, RunningChain,
    Slope, StateMap, Steps, TransitionModel,
};
