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
pub struct Isa(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Portable,
    /// Portable vectors as wide as AVX-512's, so that its kernels can be tested on any processor.
    #[cfg(feature = "avx512")]
    WidePortable,
    Avx2,
    #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
    Avx512,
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
    /// `wide`, with whatever the build enabled: SSE2 or NEON by default.
    pub const PORTABLE: Isa = Isa(Kind::Portable);

    /// The fastest instruction set of this processor, of those whose speed is known.
    #[inline]
    pub fn best() -> Isa {
        Isa(if is_detected() { Kind::Avx2 } else { Kind::Portable })
    }

    /// Every instruction set that this processor can run.
    pub fn available() -> Vec<Isa> {
        let mut all = vec![Isa::PORTABLE, Isa::best()];
        all.dedup();
        #[cfg(feature = "avx512")]
        all.push(Isa(Kind::WidePortable));
        #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
        all.extend(crate::avx512::is_detected().then_some(Isa(Kind::Avx512)));
        all
    }

    /// Its name, for messages.
    pub fn name(self) -> &'static str {
        struct Name;

        impl Task for Name {
            type Output = &'static str;

            fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> &'static str {
                Double::NAME
            }
        }
        self.dispatch(Name)
    }

    /// Runs `task` with this instruction set's vector types.
    pub fn dispatch<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            Kind::Portable => task.run::<wide::f64x2, wide::f32x4>(),
            #[cfg(feature = "avx512")]
            Kind::WidePortable => task.run::<wide::f64x8, wide::f32x16>(),
            Kind::Avx2 => task.run::<BestDouble, BestSingle>(),
            #[cfg(all(target_arch = "x86_64", feature = "avx512"))]
            Kind::Avx512 => task.run::<crate::avx512::F64x8, crate::avx512::F32x16>(),
        }
    }
}

/// Runs plain loops, compiled for the fastest instruction set of this processor.
///
/// Mark `work` and what it calls `#[inline(always)]`. Rust never fuses or reorders floating-point
/// operations, so the results are the same bits on every processor.
#[inline(always)]
pub fn fastest<R>(work: impl FnOnce() -> R) -> R {
    if is_detected() { BestDouble::enter(work) } else { work() }
}
