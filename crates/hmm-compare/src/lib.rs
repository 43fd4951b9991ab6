//! Oracles, an equivalence suite and experimental kernels for comparing HMM numerics.

mod enumeration;
pub mod suite;
mod unguarded;

pub use enumeration::Enumeration;
pub use unguarded::Unguarded;
