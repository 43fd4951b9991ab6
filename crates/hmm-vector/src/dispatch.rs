//! Choosing an instruction set at run time.

use std::sync::LazyLock;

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
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

cfg_if::cfg_if! {
    if #[cfg(target_arch = "x86_64")] {
        use crate::x86;

        /// The instruction sets that are found at run time, from the slowest.
        fn detected() -> impl Iterator<Item = Isa> {
            let level = fearless_simd::Level::new();
            let avx2 = level.as_avx2().map(|_| Isa(Kind::Avx2));
            let avx512 = level.as_avx512().map(|_| Isa(Kind::Avx512));
            [avx2, avx512].into_iter().flatten()
        }
    } else {
        fn detected() -> impl Iterator<Item = Isa> {
            std::iter::empty()
        }
    }
}

impl Isa {
    /// `wide`, with whatever the build enabled: SSE2 or NEON by default.
    pub const PORTABLE: Isa = Isa(Kind::Portable);

    /// The fastest instruction set of this processor.
    #[inline]
    pub fn best() -> Isa {
        static BEST: LazyLock<Isa> = LazyLock::new(|| detected().last().unwrap_or(Isa::PORTABLE));
        *BEST
    }

    /// Every instruction set of this processor, from the slowest.
    pub fn available() -> Vec<Isa> {
        std::iter::once(Isa::PORTABLE).chain(detected()).collect()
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
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => task.run::<x86::F64x4, x86::F32x8>(),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => task.run::<x86::F64x8, x86::F32x16>(),
        }
    }
}

/// Runs plain loops, compiled for the fastest instruction set of this processor.
///
/// Mark `work` and what it calls `#[inline(always)]`. Rust never fuses or reorders floating-point
/// operations, so the results are the same bits on every processor.
#[inline(always)]
pub fn fastest<R>(work: impl FnOnce() -> R) -> R {
    match Isa::best().0 {
        #[cfg(target_arch = "x86_64")]
        Kind::Avx512 => x86::F64x8::enter(work),
        #[cfg(target_arch = "x86_64")]
        Kind::Avx2 => x86::F64x4::enter(work),
        _ => work(),
    }
}
