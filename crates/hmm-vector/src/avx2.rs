//! AVX2 with FMA.
//!
//! Every block here is sound if the processor has both features. The types are private, and other
//! crates meet them only as type arguments of a task that `Isa::dispatch` runs after detecting them.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use wide::bytemuck::{cast, cast_mut, cast_ref};

use crate::Vector;

pub(crate) fn is_detected() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

/// This needs only SSE, which every such processor has, and is harmless at any address.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) };
}

#[target_feature(enable = "avx2,fma")]
fn enabled<R>(work: impl FnOnce() -> R) -> R {
    // Without an aligned variable the stack is not aligned, and spilled registers may lie across cache lines or pages.
    std::hint::black_box(&std::mem::MaybeUninit::<__m256d>::uninit());
    work()
}

macro_rules! operator {
    ($vector:ident, $operator:ident, $method:ident, $intrinsic:ident) => {
        impl $operator for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        }
    };
}

pub(crate) use operator;

/// The part of `Vector` that differs between `f64` and `f32` only in the names of the intrinsics.
macro_rules! common {
    ($float:ty, $width:literal, $splat:ident, $fma:ident, $max:ident, $min:ident, $compare:ident) => {
        type Scalar = $float;
        type Narrow = Self;
        const WIDTH: usize = $width;
        const HAS_SEPARATE_FMA: bool = true;
        const NAME: &'static str = "AVX2+FMA";

        #[inline(always)]
        fn enter<R>(work: impl FnOnce() -> R) -> R {
            unsafe { enabled(work) }
        }

        #[inline(always)]
        fn splat(value: $float) -> Self {
            Self(unsafe { $splat(value) })
        }

        #[inline(always)]
        fn lanes(&self) -> &[$float] {
            cast_ref::<_, [$float; $width]>(&self.0)
        }

        #[inline(always)]
        fn lanes_mut(&mut self) -> &mut [$float] {
            cast_mut::<_, [$float; $width]>(&mut self.0)
        }

        #[inline(always)]
        fn mul_add(self, factor: Self, term: Self) -> Self {
            Self(unsafe { $fma(self.0, factor.0, term.0) })
        }

        #[inline(always)]
        fn max(self, other: Self) -> Self {
            Self(unsafe { $max(self.0, other.0) })
        }

        #[inline(always)]
        fn min(self, other: Self) -> Self {
            Self(unsafe { $min(self.0, other.0) })
        }

        #[inline(always)]
        fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
            // Unlike a blend, this becomes one instruction where `otherwise` is 0.
            unsafe {
                let mask = cast($compare::<_CMP_GT_OQ>(self.0, other.0));
                Self(cast(_mm256_or_pd(_mm256_and_pd(mask, cast(then.0)), _mm256_andnot_pd(mask, cast(otherwise.0)))))
            }
        }
    };
}

#[derive(Clone, Copy)]
pub(crate) struct F64x4(__m256d);

operator!(F64x4, Add, add, _mm256_add_pd);
operator!(F64x4, Sub, sub, _mm256_sub_pd);
operator!(F64x4, Mul, mul, _mm256_mul_pd);
operator!(F64x4, Div, div, _mm256_div_pd);

impl Vector for F64x4 {
    common!(f64, 4, _mm256_set1_pd, _mm256_fmadd_pd, _mm256_max_pd, _mm256_min_pd, _mm256_cmp_pd);

    #[inline(always)]
    fn shift_into_exponent(self) -> Self {
        Self(cast(unsafe { _mm256_slli_epi64::<52>(cast(self.0)) }))
    }

    #[inline(always)]
    fn mantissa(self) -> Self {
        let fraction = Self::splat(f64::from_bits((1 << 52) - 1));
        Self(unsafe { _mm256_or_pd(_mm256_and_pd(self.0, fraction.0), Self::splat(1.0).0) })
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        let base = Self::splat((1u64 << 52) as f64);
        Self(unsafe { _mm256_or_pd(cast(_mm256_srli_epi64::<52>(cast(self.0))), base.0) })
            - (base + Self::splat(1023.0))
    }

    #[inline(always)]
    fn gather_pairs<'a>(pair: impl Fn(usize) -> &'a [f64; 2]) -> [Self; 2] {
        unsafe {
            let even = _mm256_set_m128d(cast(*pair(2)), cast(*pair(0)));
            let odd = _mm256_set_m128d(cast(*pair(3)), cast(*pair(1)));
            [Self(_mm256_unpacklo_pd(even, odd)), Self(_mm256_unpackhi_pd(even, odd))]
        }
    }

    #[inline(always)]
    fn scatter_eights([a, b, c, d, e, f, g, h]: [Self; 8], mut put: impl FnMut(usize, [f64; 8])) {
        let first = transposed([a.0, b.0, c.0, d.0]);
        let second = transposed([e.0, f.0, g.0, h.0]);
        for lane in 0..4 {
            put(lane, cast([first[lane], second[lane]]));
        }
    }
}

#[inline(always)]
fn transposed([a, b, c, d]: [__m256d; 4]) -> [__m256d; 4] {
    unsafe {
        let even = [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)];
        let odd = [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)];
        [
            _mm256_permute2f128_pd::<0x20>(even[0], even[1]),
            _mm256_permute2f128_pd::<0x20>(odd[0], odd[1]),
            _mm256_permute2f128_pd::<0x31>(even[0], even[1]),
            _mm256_permute2f128_pd::<0x31>(odd[0], odd[1]),
        ]
    }
}

/// [`Vector::scatter_eights`] for vectors of `f32`. `widen` turns the two halves of one into vectors of `f64`.
#[inline(always)]
#[expect(clippy::redundant_closure, reason = "a call through `&mut put` might not be inlined")]
pub(crate) fn scatter_widened<S: Vector, D: Vector>(
    vectors: [S; 8],
    widen: impl Fn(S) -> [D; 2],
    mut put: impl FnMut(usize, [f64; 8]),
) {
    let mut low = [D::constant(0.0); 8];
    let mut high = low;
    for at in 0..8 {
        [low[at], high[at]] = widen(vectors[at]);
    }
    D::scatter_eights(
        low,
        #[inline(always)]
        |lane, run| put(lane, run),
    );
    D::scatter_eights(
        high,
        #[inline(always)]
        |lane, run| put(D::WIDTH + lane, run),
    );
}

/// Two pairs, one after the other, in single precision.
#[inline(always)]
fn narrowed(first: &[f64; 2], second: &[f64; 2]) -> __m128 {
    unsafe { _mm256_cvtpd_ps(_mm256_set_m128d(cast(*second), cast(*first))) }
}

#[derive(Clone, Copy)]
pub(crate) struct F32x8(__m256);

operator!(F32x8, Add, add, _mm256_add_ps);
operator!(F32x8, Sub, sub, _mm256_sub_ps);
operator!(F32x8, Mul, mul, _mm256_mul_ps);
operator!(F32x8, Div, div, _mm256_div_ps);

impl F32x8 {
    #[inline(always)]
    fn widened(self) -> [F64x4; 2] {
        let [low, high]: [__m128; 2] = cast(self.0);
        unsafe { [F64x4(_mm256_cvtps_pd(low)), F64x4(_mm256_cvtps_pd(high))] }
    }
}

impl Vector for F32x8 {
    common!(f32, 8, _mm256_set1_ps, _mm256_fmadd_ps, _mm256_max_ps, _mm256_min_ps, _mm256_cmp_ps);

    #[inline(always)]
    fn shift_into_exponent(self) -> Self {
        Self(cast(unsafe { _mm256_slli_epi32::<23>(cast(self.0)) }))
    }

    #[inline(always)]
    fn mantissa(self) -> Self {
        let fraction = Self::splat(f32::from_bits((1 << 23) - 1));
        Self(unsafe { _mm256_or_ps(_mm256_and_ps(self.0, fraction.0), Self::splat(1.0).0) })
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        let base = Self::splat((1u64 << 23) as f32);
        Self(unsafe { _mm256_or_ps(cast(_mm256_srli_epi32::<23>(cast(self.0))), base.0) }) - (base + Self::splat(127.0))
    }

    #[inline(always)]
    fn gather_pairs<'a>(pair: impl Fn(usize) -> &'a [f64; 2]) -> [Self; 2] {
        unsafe {
            let low = _mm256_set_m128(narrowed(pair(4), pair(5)), narrowed(pair(0), pair(1)));
            let high = _mm256_set_m128(narrowed(pair(6), pair(7)), narrowed(pair(2), pair(3)));
            [Self(_mm256_shuffle_ps::<0b10_00_10_00>(low, high)), Self(_mm256_shuffle_ps::<0b11_01_11_01>(low, high))]
        }
    }

    #[inline(always)]
    fn scatter_eights(vectors: [Self; 8], put: impl FnMut(usize, [f64; 8])) {
        scatter_widened(vectors, Self::widened, put);
    }
}
