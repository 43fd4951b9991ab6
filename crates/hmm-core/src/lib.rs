//! The recursions of hidden Markov models, written once over a kernel trait.
//!
//! A [`Chain`] holds the hidden dynamics, and a [`Source`] the likelihoods of one sequence. A [`Plan`] is a chain
//! made ready to run, and its methods are the algorithms. Most programs want the `markova` crate, which adds
//! emission families and picks a backend.
//!
//! # Writing a backend
//!
//! A backend is a [`Kernel`], which says how probabilities are held, added and multiplied. This crate does the rest: it
//! scales the rows, guards them against underflow, and runs every algorithm.
//!
//! ```
//! use hmm_core::{Chain, Domain, Kernel, Limits, Plan, Symbols, Table, Transitions};
//!
//! #[derive(Clone)]
//! struct Doubles;
//!
//! impl Kernel for Doubles {
//!     type Number = f64;
//!     type Cell = f64;
//!     const DOMAIN: Domain = Domain::Linear(Limits::DOUBLE);
//!
//!     fn number(&self, probability: f64) -> f64 { probability }
//!     fn value(&self, cell: &f64, _lane: usize) -> f64 { *cell }
//!     fn add(&self, a: f64, b: f64) -> f64 { a + b }
//!     fn multiply(&self, a: f64, b: f64) -> f64 { a * b }
//!     fn reciprocal(&self, cell: f64) -> f64 { 1.0 / cell.max(Limits::DOUBLE.smallest_divisor()) }
//! }
//!
//! let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[0.7, 0.3, 0.3, 0.7])?, None)?;
//! // A row for each symbol, with its probability in each state.
//! let table = Table::new(2, vec![0.9, 0.2, 0.1, 0.8])?;
//! let days = Symbols::new(&table, &[0, 0, 1, 0, 0])?;
//! let plan = Plan::new("doubles", &chain, Doubles);
//! assert!((plan.score(&[&days])?[0] + 3.3725).abs() < 1e-4);
//! assert_eq!(plan.viterbi(&[&days])?[0].states, [0, 0, 1, 0, 0]);
//! # Ok::<(), hmm_core::Error>(())
//! ```
//!
//! Where the guard fires, this plan returns [`Error::LostState`], unless it has a [fallback](Plan::with_fallback). The crate
//! `hmm-compare` tests a backend against the others, and times it.
//!
//! # The source
//!
//! To read the source, start in `algorithms/forward.rs`, and follow it down to the loop in `recursion.rs`. Each
//! module uses only those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `stream` | Inference on a sequence that is still arriving |
//! | `algorithms` | Forward, Viterbi, forward-backward and their kin: what to run over a block, and what to keep |
//! | `plan` | A chain with its engines and its schedule |
//! | `schedule` | Where and when blocks run: checkpoints, seams, lanes, threads and the fallback |
//! | `engine` | One kernel and one transition with their memory, behind `dyn` |
//! | `solvers` | One kernel over a whole tree, or a whole sequence with stays |
//! | `recursion`, `traceback` | The loop forward or backward through time, and the loop back along a path |
//! | `transition` | One move of the chain: a [`Transition`] |
//! | `kernel`, `max_plus_kernels` | What a backend supplies: a [`Kernel`] |
//! | `chain`, `tree`, `emissions`, `moves` | What is given |
//! | `numerics` | Compensated sums, the scale, the guard and Viterbi's grid |

mod algorithms;
mod chain;
pub mod ctc;
mod emissions;
mod engine;
mod error;
mod kernel;
mod max_plus_kernels;
mod memory;
mod moves;
mod numerics;
mod plan;
mod recursion;
mod schedule;
mod solvers;
mod stream;
mod traceback;
mod transition;
mod tree;

pub use algorithms::{
    Consumer, Counts, MAX_CELLS, MAX_PATH_CELLS, MAX_PATHS, Marginals, Path, PosteriorReader, Potentials, Span,
    ViterbiLattice,
};
pub use chain::{Chain, Direction, Edges, Jumps, StayLengths, Transitions};
pub use emissions::{Buffer, Excerpt, Likelihoods, LogLikelihoods, OnTree, Source, Symbols, Table};
pub use error::{Error, Result};
pub use kernel::{Kernel, MAX_LANES};
pub use max_plus_kernels::MaxPlus;
pub use memory::{release_spare_memory, require_memory, with_room, zeros};
pub use numerics::{Domain, Extent, Float, Form, GRID_ROUNDER, Limits, LongLog, Sum, on_grid};
pub use plan::Plan;
pub use recursion::{Step, recur};
pub use schedule::{Activity, Layout, Progress, Workers};
pub use stream::{
    Ending, SavedDecoding, SavedLag, SavedRow, SavedRows, SavedRun, SavedStep, SavedStream, Stream, StreamOptions,
};
pub use traceback::Pointers;
pub use transition::{Dense, Sparse, StepMatrices, Transition, Unrolled};
pub use tree::Tree;
