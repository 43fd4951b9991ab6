//! An engine is one kernel and one transition, with the memory for a block in each lane, behind `dyn`.
//!
//! Nothing above this module is generic over kernels. Within it, `kernel_engine` and `weights` are compiled once for each
//! kernel, and only `steps` is compiled again for each transition and each fixed number of states.

mod choices;
mod columns;
mod deferred;
mod factory;
mod interface;
mod joint;
mod kernel_engine;
mod move_rows;
mod steps;
mod weights;

pub(crate) use factory::{Abilities, EngineFactory};
pub(crate) use interface::{Block, Engine, Keep, Which};
