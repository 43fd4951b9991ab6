//! AVX2 and AVX-512, from `fearless_simd`.
//!
//! That crate proves with a token that the processor has an instruction set, and [`Vector`] has no token to pass. So the
//! types here are private, and other crates meet them only as type arguments of a task that `Isa::dispatch` runs after
//! detecting their instruction set.

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::prelude::*;
use fearless_simd::x86::{Avx2, Avx512};
use fearless_simd::{f32x8, f32x16, f64x2, f64x4, f64x8, u32x8, u32x16, u64x4, u64x8};

use crate::{Scalar, Vector};

/// Asks for the cache line at `address`.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn prefetch(address: *const u8) {
    // SAFETY: every x86-64 processor has this instruction, and it is harmless at any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
}

macro_rules! operators {
    ($name:ident: $($operator:ident $method:ident),*) => {$(
        impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

/// Defines the vector `$name`, whose lanes are also read as `$bits`. `$items` complete its [`Vector`].
macro_rules! vector {
    ($name:ident($inner:ident<$token:ident>), $float:ty, $bits:ident, $label:literal, $($items:item)*) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name($inner<$token>);

        operators!($name: Add add, Sub sub, Mul mul, Div div);

        impl $name {
            #[inline(always)]
            #[allow(unsafe_code)]
            fn token() -> $token {
                // SAFETY: this type is only used once its instruction set has been detected.
                unsafe { $token::assume_supported() }
            }

            #[inline(always)]
            fn bits(self) -> $bits<$token> {
                self.0.bitcast()
            }
        }

        impl Vector for $name {
            type Scalar = $float;
            const WIDTH: usize = size_of::<Self>() / size_of::<$float>();
            const REGISTERS: usize = size_of::<Self>() / 2;
            const HAS_SEPARATE_FMA: bool = true;
            const PICKS_QUICKLY: bool = size_of::<Self>() == 64;
            const NAME: &'static str = $label;

            #[inline(always)]
            fn enter<R>(work: impl FnOnce() -> R) -> R {
                Self::token().vectorize(
                    #[inline(always)]
                    || {
                        // Without an aligned variable the stack is not aligned, and spilled registers may lie across
                        // cache lines or pages.
                        std::hint::black_box(&std::mem::MaybeUninit::<Self>::uninit());
                        work()
                    },
                )
            }

            #[inline(always)]
            fn splat(value: $float) -> Self {
                Self($inner::splat(Self::token(), value))
            }

            #[inline(always)]
            fn lanes(&self) -> &[$float] {
                self.0.as_slice()
            }

            #[inline(always)]
            fn lanes_mut(&mut self) -> &mut [$float] {
                self.0.as_mut_slice()
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                Self(self.0.mul_add(factor.0, term.0))
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                Self(self.0.max(other.0))
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                Self(self.0.min(other.0))
            }

            #[inline(always)]
            fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
                Self(self.0.simd_gt(other.0).select(then.0, otherwise.0))
            }

            #[inline(always)]
            fn shift_into_exponent(self) -> Self {
                Self((self.bits() << <$float>::FRACTION_BITS).bitcast())
            }

            #[inline(always)]
            fn mantissa(self) -> Self {
                let fraction = self.bits() & ((1 << <$float>::FRACTION_BITS) - 1);
                Self((fraction | Self::splat(1.0).bits()).bitcast())
            }

            #[inline(always)]
            fn exponent(self) -> Self {
                let base = Self::constant((1u64 << <$float>::FRACTION_BITS) as f64);
                let biased = Self((self.bits() >> <$float>::FRACTION_BITS | base.bits()).bitcast());
                biased - (base + Self::constant(<$float>::EXPONENT_BIAS.into()))
            }

            #[inline(always)]
            fn total(self) -> f64 {
                self.0.reduce_sum().into()
            }

            #[inline(always)]
            fn largest(self) -> f64 {
                self.0.reduce_max().into()
            }

            #[inline(always)]
            fn interleave([first, second]: [Self; 2]) -> [Self; 2] {
                let (low, high) = first.0.interleave(second.0);
                [Self(low), Self(high)]
            }

            #[inline(always)]
            fn deinterleave([low, high]: [Self; 2]) -> [Self; 2] {
                let (first, second) = low.0.deinterleave(high.0);
                [Self(first), Self(second)]
            }

            $($items)*
        }
    };
}

vector! {
    F64x4(f64x4<Avx2>), f64, u64x4, "AVX2+FMA",
    type Narrow = Self;

    #[inline(always)]
    fn gather_pairs<'a>(pair: impl Fn(usize) -> &'a [f64; 2]) -> [Self; 2] {
        let token = Self::token();
        Self::deinterleave([Self(two_pairs(token, pair(0), pair(1))), Self(two_pairs(token, pair(2), pair(3)))])
    }

    #[inline(always)]
    fn scatter_eights([a, b, c, d, e, f, g, h]: [Self; 8], mut put: impl FnMut(usize, [f64; 8])) {
        let (first, second) = (transposed([a, b, c, d]), transposed([e, f, g, h]));
        for lane in 0..4 {
            put(lane, *first[lane].0.combine(second[lane].0));
        }
    }
}

vector! {
    F64x8(f64x8<Avx512>), f64, u64x8, "AVX-512",
    type Narrow = F64x4;

    #[inline(always)]
    fn gather_pairs<'a>(pair: impl Fn(usize) -> &'a [f64; 2]) -> [Self; 2] {
        let token = Self::token();
        let low = two_pairs(token, pair(0), pair(1)).combine(two_pairs(token, pair(2), pair(3)));
        let high = two_pairs(token, pair(4), pair(5)).combine(two_pairs(token, pair(6), pair(7)));
        Self::deinterleave([Self(low), Self(high)])
    }

    #[inline(always)]
    fn scatter_eights(vectors: [Self; 8], mut put: impl FnMut(usize, [f64; 8])) {
        for (lane, row) in transposed(vectors).iter().enumerate() {
            put(lane, *row.0);
        }
    }

    #[inline(always)]
    fn pick(four: &[f64; 4], digits: u32) -> Self {
        // A permutation reads three bits of each index. With the four held twice, the third changes nothing.
        let token = Self::token();
        let four = f64x4::load_array_ref(token, four);
        let indices = u32x16::splat(token, digits).bitcast::<u64x8<_>>() >> u64x8::load_array(token, [0, 2, 4, 6, 8, 10, 12, 14]);
        Self(permuted_doubles(token, four.combine(four), indices))
    }
}

vector! {
    F32x8(f32x8<Avx2>), f32, u32x8, "AVX2+FMA",
    type Narrow = Self;
}

vector! {
    F32x16(f32x16<Avx512>), f32, u32x16, "AVX-512",
    type Narrow = F32x8;

    #[inline(always)]
    fn pick(four: &[f32; 4], digits: u32) -> Self {
        // This permutation reads two bits of each index, and stays within each group of four lanes.
        let token = Self::token();
        let places = u32x16::load_array(token, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30]);
        let fours = f32x16::block_splat((*four).simd_into(token));
        Self(permuted_singles(token, fours, u32x16::splat(token, digits) >> places))
    }
}

fearless_simd::kernel!(
    #[inline(always)]
    fn permuted_doubles(token: Avx512, lanes: f64x8<Avx512>, indices: u64x8<Avx512>) -> f64x8<Avx512> {
        _mm512_permutexvar_pd(indices.into(), lanes.into()).simd_into(token)
    }
);

fearless_simd::kernel!(
    #[inline(always)]
    fn permuted_singles(token: Avx512, lanes: f32x16<Avx512>, indices: u32x16<Avx512>) -> f32x16<Avx512> {
        _mm512_permutevar_ps(lanes.into(), indices.into()).simd_into(token)
    }
);

#[inline(always)]
fn two_pairs<S: Simd>(token: S, first: &[f64; 2], second: &[f64; 2]) -> f64x4<S> {
    f64x2::load_array_ref(token, first).combine(f64x2::load_array_ref(token, second))
}

/// Transposes a square. Each round interleaves every row with the one half the square further on.
#[inline(always)]
fn transposed<V: Vector, const N: usize>(mut rows: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let before = rows;
        for at in 0..N / 2 {
            [rows[2 * at], rows[2 * at + 1]] = V::interleave([before[at], before[at + N / 2]]);
        }
    }
    rows
}
