//! A small vector trait, so that markova's kernels are written once for every instruction set.
//!
//! `wide` implements it on every target, but fixes its instructions at build time: a default x86-64
//! build gets SSE2. So x86-64 has two more, for AVX2 and AVX-512, and [`Isa::best`] picks one at run time.

mod dispatch;
mod exp;
mod ln;
mod pack;
mod portable;
mod prefetch;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use dispatch::{Isa, Task, fastest};
pub use exp::{exp, exp_near_zero};
pub use ln::ln;
pub use pack::Pack;
pub use prefetch::prefetch;
pub use vector::{Scalar, Vector};
