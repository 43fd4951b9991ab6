//! The vectors of every target, from `wide`.

use wide::bytemuck::{cast, cast_mut, cast_ref};

use crate::{Scalar, Vector};

macro_rules! portable {
    ($vector:ty, $bits:ty, $float:ty, $width:literal, $narrow:ty) => {
        impl Vector for $vector {
            type Scalar = $float;
            type Narrow = $narrow;
            const WIDTH: usize = $width;
            const REGISTERS: usize = if size_of::<Self>() == 64 { 32 } else { 16 };
            const PICKS_QUICKLY: bool = size_of::<Self>() == 64;
            const NAME: &'static str = if size_of::<Self>() == 64 { "wide portable" } else { "portable" };

            #[inline(always)]
            fn splat(value: $float) -> Self {
                <$vector>::splat(value)
            }

            #[inline(always)]
            fn lanes(&self) -> &[$float] {
                cast_ref::<_, [$float; $width]>(self)
            }

            #[inline(always)]
            fn lanes_mut(&mut self) -> &mut [$float] {
                cast_mut::<_, [$float; $width]>(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                <$vector>::mul_add(self, factor, term)
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                self.fast_max(other)
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                self.fast_min(other)
            }

            #[inline(always)]
            fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
                self.simd_gt(other).select(then, otherwise)
            }

            #[inline(always)]
            fn shift_into_exponent(self) -> Self {
                cast(cast::<_, $bits>(self) << <$float>::FRACTION_BITS)
            }

            #[inline(always)]
            fn mantissa(self) -> Self {
                self & cast::<_, Self>(<$bits>::splat((1 << <$float>::FRACTION_BITS) - 1)) | Self::constant(1.0)
            }

            #[inline(always)]
            fn exponent(self) -> Self {
                let base = Self::constant((1u64 << <$float>::FRACTION_BITS) as f64);
                let biased = cast::<_, Self>(cast::<_, $bits>(self) >> <$float>::FRACTION_BITS) | base;
                biased - (base + Self::constant(<$float>::EXPONENT_BIAS.into()))
            }
        }
    };
}

portable!(wide::f64x2, wide::u64x2, f64, 2, Self);
portable!(wide::f32x4, wide::u32x4, f32, 4, Self);
// This one is slow. It serves to test the kernels of AVX-512 on any processor.
portable!(wide::f64x8, wide::u64x8, f64, 8, wide::f64x2);
