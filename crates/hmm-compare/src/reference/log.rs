//! Between [`Wide`] numbers and their natural logarithms, to within 2⁻¹¹⁸ at any size.

use std::fmt;
use std::sync::LazyLock;

use num_bigint::BigInt;
use num_traits::float::FloatCore;
use num_traits::{Signed, ToPrimitive};

use super::wide::{ONE, Wide, multiply};

/// The bits after the point of a logarithm.
const FRACTION: i64 = 128;
/// The bits after the point of ln 2: enough to leave [`FRACTION`] right in its product with any float.
const CONSTANT: i64 = 1280;

/// ln 2 = Σ 1 / (k 2ᵏ).
static LN_2: LazyLock<BigInt> = LazyLock::new(|| (1..=CONSTANT).map(|k| power_of_two(CONSTANT - k) / k).sum());
static LOG2_E: LazyLock<BigInt> = LazyLock::new(|| power_of_two(2 * CONSTANT) / &*LN_2);

/// For each byte of a fraction, from the highest, the mantissa of 2 to the power of each of its values.
static POWERS: LazyLock<Vec<[u128; 256]>> = LazyLock::new(|| {
    let mut root = power_of_two(256);
    let table = |_| {
        let mut powers = [ONE; 256];
        for bit in (0..8).rev() {
            root = (&root << 255u8).sqrt();
            let factor = u128::try_from(&root >> 128u8).expect("a root of 2 is less than 2");
            for byte in (0..256).filter(|byte| byte >> bit & 1 == 1) {
                powers[byte] = multiply(powers[byte], factor).0;
            }
        }
        powers
    };
    (0..16).map(table).collect()
});

fn power_of_two(exponent: i64) -> BigInt {
    BigInt::from(1) << exponent
}

/// ⌊value · factor · 2^shift⌋, for a finite value.
fn scaled(value: f64, factor: &BigInt, shift: i64) -> BigInt {
    let (digits, exponent, sign) = value.integer_decode();
    let (product, shift) = (factor * (digits as i64 * i64::from(sign)), shift + i64::from(exponent));
    if shift >= 0 { product << shift } else { product >> -shift }
}

impl Wide {
    /// e to the power of a finite float or of −∞.
    pub fn exp(log: f64) -> Self {
        if log == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        let bits = scaled(log, &LOG2_E, FRACTION - CONSTANT);
        let whole = &bits >> FRACTION;
        let fraction = u128::try_from(bits - (&whole << FRACTION)).expect("the shift rounds down");
        let factors = fraction.to_be_bytes().into_iter().zip(&*POWERS).map(|(byte, powers)| powers[usize::from(byte)]);
        Self { mantissa: factors.fold(ONE, |product, factor| multiply(product, factor).0), exponent: whole.into() }
    }

    /// The logarithm of a number that is not zero. Each squaring of the mantissa gives a bit of its base-2 logarithm.
    pub fn ln(&self) -> PreciseLog {
        let (_, fraction) = (0..FRACTION).fold((self.mantissa, 0), |(mantissa, bits), _| {
            let (square, carry) = multiply(mantissa, mantissa);
            (square, bits << 1 | u128::from(carry))
        });
        PreciseLog((((self.exponent.big() << FRACTION) + fraction) * &*LN_2) >> CONSTANT)
    }
}

/// A finite logarithm with 128 bits after the point. It prints 25 decimals, unless asked for another number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PreciseLog(BigInt);

impl PreciseLog {
    /// The nearest float.
    pub fn value(&self) -> f64 {
        // A huge log would overflow on its way if all its bits were converted.
        let dropped = self.0.bits().saturating_sub(256) as i32;
        libm::ldexp((&self.0 >> dropped).to_f64().unwrap_or(f64::NAN), dropped - FRACTION as i32)
    }

    /// How far the exact sum of `terms` is from this log. Only the answer is rounded.
    pub fn distance(&self, terms: &[f64]) -> f64 {
        if terms.iter().any(|term| !term.is_finite()) {
            return terms.iter().sum::<f64>().abs();
        }
        let total: BigInt = terms.iter().map(|&term| scaled(term, &1.into(), FRACTION)).sum();
        Self((total - &self.0).abs()).value()
    }
}

impl<'a> std::iter::Sum<&'a PreciseLog> for PreciseLog {
    fn sum<I: Iterator<Item = &'a PreciseLog>>(logs: I) -> Self {
        Self(logs.map(|log| &log.0).sum())
    }
}

impl fmt::Display for PreciseLog {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = out.precision().unwrap_or(25).max(1);
        let unit = BigInt::from(10).pow(decimals as u32);
        let digits = (self.0.abs() * &unit + power_of_two(FRACTION - 1)) >> FRACTION;
        let sign = if self.0.is_negative() && digits.is_positive() { "-" } else { "" };
        write!(out, "{sign}{}.{:0decimals$}", &digits / &unit, &digits % &unit)
    }
}
