//! Non-negative floats with 128 bits and an exponent of any size.
//!
//! Products and sums are cut off after the last bit, so each is too small by less than 2⁻¹²⁶ of itself.

use num_bigint::{BigInt, Sign};
use num_traits::float::FloatCore;

pub(super) const ONE: u128 = 1 << 127;

/// An integer that leaves the machine word only when it must: e^(−10²⁹⁰) is a density that can occur.
#[derive(Clone, Debug)]
pub(super) enum Exponent {
    Small(i64),
    Big(Box<BigInt>),
}

impl From<BigInt> for Exponent {
    fn from(value: BigInt) -> Self {
        // Three small exponents can be added without overflow.
        i64::try_from(&value).ok().filter(|_| value.bits() < 61).map_or_else(|| Self::Big(value.into()), Self::Small)
    }
}

impl Exponent {
    pub fn big(&self) -> BigInt {
        match self {
            Self::Small(value) => (*value).into(),
            Self::Big(value) => (**value).clone(),
        }
    }

    #[inline(always)]
    fn plus(&self, other: &Self, carry: bool) -> Self {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) if (a + b).abs() < 1 << 60 => Self::Small(a + b + i64::from(carry)),
            _ => self.plus_big(other, carry),
        }
    }

    #[cold]
    fn plus_big(&self, other: &Self, carry: bool) -> Self {
        (self.big() + other.big() + u8::from(carry)).into()
    }

    /// `self − other`, or a huge number of the same sign.
    #[inline(always)]
    fn gap(&self, other: &Self) -> i64 {
        if let (Self::Small(a), Self::Small(b)) = (self, other) { a - b } else { self.gap_big(other) }
    }

    #[cold]
    fn gap_big(&self, other: &Self) -> i64 {
        let gap = self.big() - other.big();
        i32::try_from(&gap).unwrap_or(if gap.sign() == Sign::Minus { i32::MIN } else { i32::MAX }).into()
    }
}

/// `mantissa · 2^(exponent − 127)`. The mantissa is zero or has its top bit set.
#[derive(Clone, Debug)]
pub(super) struct Wide {
    pub mantissa: u128,
    pub exponent: Exponent,
}

impl Wide {
    pub const ZERO: Wide = Wide { mantissa: 0, exponent: Exponent::Small(0) };

    /// The exact value of a finite float that is not negative.
    pub fn of(value: f64) -> Self {
        let (digits, exponent, _) = value.integer_decode();
        let shift = u128::from(digits).leading_zeros();
        u128::from(digits).checked_shl(shift).map_or(Self::ZERO, |mantissa| Self {
            mantissa,
            exponent: Exponent::Small(i64::from(exponent) + 127 - i64::from(shift)),
        })
    }

    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.mantissa == 0
    }

    #[inline(always)]
    pub fn times(&self, other: &Self) -> Self {
        let (mantissa, carry) = multiply(self.mantissa, other.mantissa);
        Self { mantissa, exponent: self.exponent.plus(&other.exponent, carry) }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        if self.is_zero() || other.is_zero() {
            return if self.is_zero() { other } else { self };
        }
        let gap = self.exponent.gap(&other.exponent);
        let (large, small) = if gap >= 0 { (self, other) } else { (other, self) };
        let aligned = if gap.abs() < 128 { small.mantissa >> gap.abs() } else { 0 };
        match large.mantissa.overflowing_add(aligned) {
            (mantissa, false) => Self { mantissa, ..large },
            (low, true) => Self { mantissa: ONE | low >> 1, exponent: large.exponent.plus(&Exponent::Small(0), true) },
        }
    }

    #[inline(always)]
    pub fn exceeds(&self, other: &Self) -> bool {
        let gap = if self.is_zero() || other.is_zero() { 0 } else { self.exponent.gap(&other.exponent) };
        gap > 0 || gap == 0 && self.mantissa > other.mantissa
    }

    /// 1 over a number that is not zero.
    pub fn reciprocal(&self) -> Self {
        let quotient: BigInt = ((BigInt::from(1) << 255) - 1) / self.mantissa;
        Self { mantissa: quotient.try_into().unwrap_or(u128::MAX), exponent: (-self.exponent.big() - 1u8).into() }
    }

    /// A number of at most about 1, as a float and what the float leaves out.
    pub fn split(&self) -> [f64; 2] {
        let exponent = self.exponent.gap(&Exponent::Small(127)).clamp(-2000, 2000) as i32;
        let tail = self.mantissa & ((1 << 75) - 1);
        [self.mantissa - tail, tail].map(|part| libm::ldexp(part as f64, exponent))
    }
}

/// The product of two mantissas, and whether it reached 2 and was halved.
#[inline(always)]
pub(super) fn multiply(a: u128, b: u128) -> (u128, bool) {
    let (low, high) = a.carrying_mul(b, 0);
    if high >= ONE { (high, true) } else { (high << 1 | low >> 127, false) }
}
