//! A small vector trait, so that markova's kernels are written once for every instruction set.
//!
//! `wide` implements it on every target, but fixes its instructions at build time: a default x86-64
//! build gets SSE2. So x86-64 has two more, for AVX2 and AVX-512, and [`Isa::best`] picks one at run time.
//!
//! A [`Task`] is work that is generic over the vectors. [`fastest`] serves plain loops that the compiler can vectorise.
//!
//! ```
//! use hmm_vector::{Isa, Task, Vector};
//!
//! struct Total<'a>(&'a [f64]);
//!
//! impl Task for Total<'_> {
//!     type Output = f64;
//!
//!     fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> f64 {
//!         Double::enter(
//!             #[inline(always)]
//!             || {
//!                 let mut sums = Double::constant(0.0);
//!                 for values in self.0.chunks(Double::WIDTH) {
//!                     sums = sums + Double::load(values);
//!                 }
//!                 sums.total()
//!             },
//!         )
//!     }
//! }
//!
//! assert_eq!(Isa::best().dispatch(Total(&[0.5; 64])), 32.0);
//! ```

mod dispatch;
mod exp;
mod ln;
mod pack;
mod portable;
mod prefetch;
mod transpose;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use dispatch::{Isa, Task, fastest};
pub use exp::{exp, exp_near_zero, exponentiate};
pub use ln::ln;
pub use pack::Pack;
pub use prefetch::prefetch;
pub use transpose::transpose;
pub use vector::{Scalar, Vector};
