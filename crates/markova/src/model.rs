//! The parts of a [`Model`](crate::Model) and of a fit, and what a new emission family or kind of chain needs.

// Looking inside a model.
pub use hmm_model::{Allele, Array, Bound, Covariate, Distribution, Domain, Indicator, Input, Kind, Numbers, Part};
pub use hmm_model::{Derived, Term};
pub use hmm_model::{
    ModelBuilder, Motif, Panel, Parameter, Parameters, Profile, ProfileNode, Sample, Sampler, Strided,
};

// Reading a frame.
pub use hmm_model::{
    Content, Encoded, Field, Form, Gap, Groups, Header, Missing, Numbering, Survey, Texts, Words, WordsBuilder,
};

// Training, and its results.
pub use hmm_model::{
    Caveat, CovarianceMatrix, DataSummary, Dataset, Fixed, ParameterVector, Quantity, Stage, Starts, Training,
    Uncertainty,
};

// Writing an emission family.
pub use hmm_model::{
    Estimate, Family, FamilyType, Fault, Independent, Intercept, MeanLink, RowSampler, Shift, Univariate, Update,
};
pub use hmm_model::{KeyLink, Link, NO_DATA, Random, Reader, Sharing, Summary, Tails, math};

// Writing a kind of chain.
pub use hmm_model::{ChainCounts, ChainGradient, ChainParameter, ChainUpdate, Layout, RunningChain, Slope, StateMap};
pub use hmm_model::{Steps, TransitionModel};

// Errors, notes and limits.
pub use hmm_model::{Error, Note, NoteKind, Remedy, Result, Setting, Spelling, limits};

// The command and the Python package use these. They may change with any release.
#[doc(hidden)]
pub use hmm_model::{
    Clock, InMemory, Joined, Joints, k_means, spelling, split_outside_brackets, suggestion, weighted_total,
};
