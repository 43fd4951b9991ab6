//! AVX-512, as x86-64-v4 has it: the foundation, with the extensions VL, DQ and BW.
//!
//! Every block here is sound if the processor has those features. The types are private, and other crates meet them
//! only as type arguments of a task that `Isa::dispatch` runs after detecting it.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use wide::bytemuck::{cast, cast_mut, cast_ref};

use crate::Vector;
use crate::avx2::{self, operator};

pub(crate) fn is_detected() -> bool {
    avx2::is_detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
}

#[target_feature(enable = "avx512f,avx512vl,avx512dq,avx512bw,avx2,fma")]
fn enabled<R>(work: impl FnOnce() -> R) -> R {
    // This aligns the stack, as for AVX2.
    std::hint::black_box(&std::mem::MaybeUninit::<__m512d>::uninit());
    work()
}

/// The part of `Vector` that differs between `f64` and `f32` only in the names of the intrinsics.
macro_rules! common {
    ($float:ty, $width:literal, $splat:ident, $fma:ident, $max:ident, $min:ident, $compare:ident, $blend:ident) => {
        type Scalar = $float;
        const WIDTH: usize = $width;
        const REGISTERS: usize = 32;
        const HAS_SEPARATE_FMA: bool = true;
        const PICKS_QUICKLY: bool = true;
        const NAME: &'static str = "AVX-512";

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
            Self(unsafe { $blend($compare::<_CMP_GT_OQ>(self.0, other.0), otherwise.0, then.0) })
        }
    };
}

#[derive(Clone, Copy)]
pub(crate) struct F64x8(__m512d);

operator!(F64x8, Add, add, _mm512_add_pd);
operator!(F64x8, Sub, sub, _mm512_sub_pd);
operator!(F64x8, Mul, mul, _mm512_mul_pd);
operator!(F64x8, Div, div, _mm512_div_pd);

impl Vector for F64x8 {
    type Narrow = avx2::F64x4;
    common!(
        f64,
        8,
        _mm512_set1_pd,
        _mm512_fmadd_pd,
        _mm512_max_pd,
        _mm512_min_pd,
        _mm512_cmp_pd_mask,
        _mm512_mask_blend_pd
    );

    #[inline(always)]
    fn shift_into_exponent(self) -> Self {
        Self(cast(unsafe { _mm512_slli_epi64::<52>(cast(self.0)) }))
    }

    #[inline(always)]
    fn mantissa(self) -> Self {
        Self(unsafe { _mm512_getmant_pd::<_MM_MANT_NORM_1_2, _MM_MANT_SIGN_SRC>(self.0) })
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        Self(unsafe { _mm512_getexp_pd(self.0) })
    }

    #[inline(always)]
    fn total(self) -> f64 {
        unsafe { _mm512_reduce_add_pd(self.0) }
    }

    #[inline(always)]
    fn gather_pairs<'a>(pair: impl Fn(usize) -> &'a [f64; 2]) -> [Self; 2] {
        let even: __m512d = cast([*pair(0), *pair(2), *pair(4), *pair(6)]);
        let odd: __m512d = cast([*pair(1), *pair(3), *pair(5), *pair(7)]);
        // Unpacking works within each pair of lanes, which is where it needs to.
        unsafe { [Self(_mm512_unpacklo_pd(even, odd)), Self(_mm512_unpackhi_pd(even, odd))] }
    }

    #[inline(always)]
    fn scatter_eights(vectors: [Self; 8], mut put: impl FnMut(usize, [f64; 8])) {
        let mut rows = vectors;
        // Three rounds of interleaving each row with the one four further on make a transpose.
        for _ in 0..3 {
            let before = rows;
            for at in 0..4 {
                let (first, second) = (before[at].0, before[at + 4].0);
                rows[2 * at].0 = unsafe { _mm512_permutex2var_pd(first, cast([0u64, 8, 1, 9, 2, 10, 3, 11]), second) };
                rows[2 * at + 1].0 =
                    unsafe { _mm512_permutex2var_pd(first, cast([4u64, 12, 5, 13, 6, 14, 7, 15]), second) };
            }
        }
        for (lane, row) in rows.iter().enumerate() {
            put(lane, cast(row.0));
        }
    }

    #[inline(always)]
    fn pick(four: &[f64; 4], digits: u32) -> Self {
        // A permutation reads three bits of each index. With the four held twice, the third changes nothing.
        unsafe {
            let indices = _mm512_srlv_epi64(_mm512_set1_epi32(digits as i32), cast([0u64, 2, 4, 6, 8, 10, 12, 14]));
            Self(_mm512_permutexvar_pd(indices, _mm512_broadcast_f64x4(cast(*four))))
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct F32x16(__m512);

operator!(F32x16, Add, add, _mm512_add_ps);
operator!(F32x16, Sub, sub, _mm512_sub_ps);
operator!(F32x16, Mul, mul, _mm512_mul_ps);
operator!(F32x16, Div, div, _mm512_div_ps);

impl F32x16 {
    #[inline(always)]
    fn widened(self) -> [F64x8; 2] {
        let [low, high]: [__m256; 2] = cast(self.0);
        unsafe { [F64x8(_mm512_cvtps_pd(low)), F64x8(_mm512_cvtps_pd(high))] }
    }
}

impl Vector for F32x16 {
    type Narrow = avx2::F32x8;
    common!(
        f32,
        16,
        _mm512_set1_ps,
        _mm512_fmadd_ps,
        _mm512_max_ps,
        _mm512_min_ps,
        _mm512_cmp_ps_mask,
        _mm512_mask_blend_ps
    );

    #[inline(always)]
    fn shift_into_exponent(self) -> Self {
        Self(cast(unsafe { _mm512_slli_epi32::<23>(cast(self.0)) }))
    }

    #[inline(always)]
    fn mantissa(self) -> Self {
        Self(unsafe { _mm512_getmant_ps::<_MM_MANT_NORM_1_2, _MM_MANT_SIGN_SRC>(self.0) })
    }

    #[inline(always)]
    fn exponent(self) -> Self {
        Self(unsafe { _mm512_getexp_ps(self.0) })
    }

    #[inline(always)]
    fn scatter_eights(vectors: [Self; 8], put: impl FnMut(usize, [f64; 8])) {
        avx2::scatter_widened(vectors, Self::widened, put);
    }

    #[inline(always)]
    fn pick(four: &[f32; 4], digits: u32) -> Self {
        let places = [0u32, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
        // This permutation reads two bits of each index, and stays within each group of four lanes.
        unsafe {
            let indices = _mm512_srlv_epi32(_mm512_set1_epi32(digits as i32), cast(places));
            Self(_mm512_permutevar_ps(_mm512_broadcast_f32x4(cast(*four)), indices))
        }
    }
}
