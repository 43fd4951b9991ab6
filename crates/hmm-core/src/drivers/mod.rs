//! Drivers: everything above a block of steps. None of them knows which kernel it is driving.
//!
//! A sequence is cut into blocks. A [sweep](checkpoints) finds the true row at every block edge.
//! After that the blocks are independent, exactly like a batch of short sequences, and are dealt
//! out to lanes and threads. How work is cut depends on the input alone, never on the thread count.

mod accuracy;
mod batch;
mod beam;
mod checkpoints;
mod chunking;
mod counts;
mod failure;
mod general;
mod lattice;
mod passages;
mod path;
mod posterior;
mod ranked;
mod reader;
mod relay;
mod sampling;
mod score;
mod smoother;
mod stepper;
mod stretch;
mod traceback;
mod viterbi;
mod waves;

pub use counts::Counts;
pub use general::{Marginals, Potentials};
pub use lattice::{MAX_CELLS, ViterbiLattice};
pub use path::{MAX_PATH_CELLS, MAX_PATHS, Path};
pub use reader::PosteriorReader;
pub(crate) use stepper::kept;
pub use waves::Span;
