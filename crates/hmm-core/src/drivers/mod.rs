//! Drivers: everything above a block of steps. None of them knows which kernel it is driving.
//!
//! A sequence is cut into blocks. A [sweep](checkpoints) finds the true row at every block edge.
//! After that the blocks are independent, exactly like a batch of short sequences, and are dealt
//! out to lanes and threads. How work is cut depends on the input alone, never on the thread count.

mod batch;
mod checkpoints;
mod failure;
mod posterior;
mod score;
mod viterbi;
mod waves;

pub use posterior::Counts;
pub use viterbi::Path;
pub use waves::Span;
