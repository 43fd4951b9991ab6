//! The recursions of hidden Markov models, written once over a kernel trait.

mod chain;
mod emissions;
mod error;
mod sum;

pub use chain::{Chain, Direction, Edges, Transitions};
pub use emissions::{Block, Buffer, LogLikelihoods, Source, Symbols, Table};
pub use error::{Error, Result};
pub use sum::Sum;
