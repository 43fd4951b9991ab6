//! Where and when blocks run. Nothing here knows which algorithm it serves.
//!
//! Three words name a stretch of time. A *block* lies between two checkpoints. A *chunk* is the consecutive blocks
//! of one lane. A *task* is what one thread takes at a time: some chunks, or some blocks that are independent.
//!
//! How work is cut depends on the input alone, so the number of threads changes no bit of a result.

mod activity;
mod blocks;
mod checkpoints;
mod chunks;
mod fallback;
mod lanes;
mod passes;
mod pool;
mod seams;
mod threads;

pub use activity::Activity;
pub(crate) use blocks::{Batch, Place};
pub(crate) use checkpoints::Checkpoints;
pub(crate) use chunks::may_forget;
pub(crate) use fallback::Engines;
pub(crate) use lanes::{Outcome, Trellis};
pub(crate) use passes::{Group, Order, by_length};
pub(crate) use pool::EnginePool;
pub(crate) use seams::Pass;
pub use threads::{Layout, Progress, Workers};
pub(crate) use threads::{Schedule, Tasks};
