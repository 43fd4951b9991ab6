//! The chains and plans below an [`Hmm`](crate::Hmm), for callers who bring their likelihoods or run a plan directly.
//!
//! To write a kernel or a transition, depend on the crate `hmm-core`.

pub use hmm_core::{Buffer, Likelihoods, LogLikelihoods, OnTree, Source, Symbols, Table};
pub use hmm_core::{Chain, Direction, Edges, Form, Jumps, Transitions};
pub use hmm_core::{Consumer, Counts, Layout, Path, Plan, PosteriorReader, Progress, Workers};
pub use hmm_core::{Error, MAX_CELLS, MAX_PATH_CELLS, MAX_PATHS, Result};
// The command and the Python package use these. They may change with any release.
#[doc(hidden)]
pub use hmm_core::{Sum, require_memory, with_room};
