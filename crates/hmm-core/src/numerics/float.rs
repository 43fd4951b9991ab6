//! The floats that scalar kernels are generic over.

use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Sub};

use super::guard::Limits;

/// `f64`, or `f32` for experiments.
pub trait Float:
    Copy
    + PartialOrd
    + Into<f64>
    + Send
    + Sync
    + 'static
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + MulAssign
{
    /// The range that the guard keeps rows within.
    const LIMITS: Limits;
    /// Rounds to this type.
    fn of(value: f64) -> Self;
    /// eˣ, the same on every platform.
    fn exp(self) -> Self;
    /// 2ˣ, the same on every platform.
    fn exp2(self) -> Self;
    /// The natural logarithm, the same on every platform.
    fn ln(self) -> Self;
}

macro_rules! float {
    ($float:ty, $limits:ident, $exp:ident, $exp2:ident, $ln:ident) => {
        impl Float for $float {
            const LIMITS: Limits = Limits::$limits;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn exp(self) -> Self {
                libm::$exp(self)
            }

            #[inline(always)]
            fn exp2(self) -> Self {
                libm::$exp2(self)
            }

            #[inline(always)]
            fn ln(self) -> Self {
                libm::$ln(self)
            }
        }
    };
}

float!(f64, DOUBLE, exp, exp2, log);
float!(f32, SINGLE, expf, exp2f, logf);
