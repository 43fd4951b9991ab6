//! The E-step: the data, and their statistics under a model.
//!
//! A `dataset` runs forward-backward, and an `accumulator` sums the posteriors into `statistics`.

pub(super) mod accumulator;
pub(super) mod dataset;
pub(super) mod in_memory;
pub(super) mod labelled;
pub(super) mod statistics;
pub(super) mod weights;
pub(super) mod windows;
