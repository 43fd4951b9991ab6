//! A small vector trait, so that markova's kernels are written once for every instruction set.
//!
//! `wide` implements it on every target, but fixes its instructions at build time: a default x86-64
//! build gets SSE2. So x86-64 has a second implementation, which [`Isa::dispatch`] picks at run time.
//!
//! The feature `avx512` adds AVX-512 to [`Isa::available`], with portable vectors of the same width for testing. Its
//! speed has not been measured, so [`Isa::best`] never picks it.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(all(target_arch = "x86_64", feature = "avx512"))]
mod avx512;
mod dispatch;
mod exp;
mod pack;
mod portable;
mod prefetch;
mod vector;

pub use dispatch::{Isa, Task, fastest};
pub use exp::exp;
pub use pack::Pack;
pub use prefetch::prefetch;
pub use vector::{Scalar, Vector};
