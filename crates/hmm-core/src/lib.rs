//! The recursions of hidden Markov models, written once over a kernel trait.
//!
//! There are three layers:
//!
//! 1. A [`Kernel`] does arithmetic on one row of the trellis. Backends supply kernels.
//! 2. [`recur`] runs a kernel over a block of steps. It is forward, backward and Viterbi.
//! 3. The methods of [`Plan`] drive it over whole sequences: checkpoints, lanes, threads, streams.
//!
//! A [`Chain`] holds the hidden dynamics, and a [`Source`] the likelihoods of one sequence. Most
//! programs want the `markova` crate, which adds emission families and picks a backend.

mod chain;
mod drivers;
mod emissions;
mod engine;
mod error;
mod float;
mod kernel;
mod ledger;
mod matrix;
mod maxplus;
mod memory;
mod plan;
mod pointers;
mod recursion;
mod row;
mod stream;
mod sum;

pub use chain::{Chain, Direction, Edges, Transitions};
pub use drivers::*;
pub use emissions::{Block, Buffer, Excerpt, LogLikelihoods, Source, Symbols, Table};
pub use engine::Activity;
pub use error::{Error, Result};
pub use float::Float;
pub use kernel::{Domain, Feed, Kernel, MaxKernel, Step, SumKernel};
pub use ledger::{Extent, Ledger, Limits};
pub use matrix::{ScalarMatrix, ScalarRow};
pub use maxplus::{GRID_ROUNDER, best_predecessor, on_grid};
pub use memory::zeros;
pub use plan::{Layout, Plan, Progress, Workers};
pub use pointers::Pointers;
pub use recursion::{Front, Lattice, Visitor, Weights, recur};
pub use stream::{Ending, SavedStream, Stream, StreamOptions};
pub use sum::Sum;
