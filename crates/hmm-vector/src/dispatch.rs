//! Choosing an instruction set at run time.

use crate::Vector;

/// Work that is generic over the vector types.
pub trait Task {
    /// What the work returns.
    type Output;

    /// Does the work with one instruction set's `f64` and `f32` vectors.
    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Self::Output;
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    avx2: bool,
}

impl Isa {
    /// `wide`, with whatever the build enabled: SSE2 or NEON by default.
    pub const PORTABLE: Isa = Isa { avx2: false };

    /// Every instruction set that this processor can run, the fastest last.
    pub fn available() -> Vec<Isa> {
        let mut all = vec![Isa::PORTABLE, Isa::best()];
        all.dedup();
        all
    }
}

cfg_if::cfg_if! {
    if #[cfg(target_arch = "x86_64")] {
        use crate::avx2::{F32x8 as BestSingle, F64x4 as BestDouble, is_detected};
    } else {
        use wide::{f32x4 as BestSingle, f64x2 as BestDouble};

        fn is_detected() -> bool {
            false
        }
    }
}

impl Isa {
    /// The fastest instruction set of this processor.
    #[inline]
    pub fn best() -> Isa {
        Isa { avx2: is_detected() }
    }

    /// Its name, for messages.
    pub fn name(self) -> &'static str {
        if self.avx2 { BestDouble::NAME } else { wide::f64x2::NAME }
    }

    /// Runs `task` with this instruction set's vector types.
    pub fn dispatch<T: Task>(self, task: T) -> T::Output {
        if self.avx2 { task.run::<BestDouble, BestSingle>() } else { task.run::<wide::f64x2, wide::f32x4>() }
    }
}

/// Runs plain loops, compiled for the fastest instruction set of this processor.
///
/// Mark `work` and what it calls `#[inline(always)]`. Rust never fuses or reorders floating-point
/// operations, so the results are the same bits on every processor.
#[inline(always)]
pub fn fastest<R>(work: impl FnOnce() -> R) -> R {
    if Isa::best().avx2 { BestDouble::enter(work) } else { work() }
}
