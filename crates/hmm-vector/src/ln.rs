//! The natural logarithm, without a branch or a table.

use std::f64::consts::SQRT_2;

use crate::exp::{LN_2_HEAD, LN_2_TAIL};
use crate::{Pack, Vector};

/// With |s| < 0.172, this many terms of 2 atanh s = 2s + 2s³/3 + 2s⁵/5 + … after the first leave less than 2⁻⁶⁰ of it.
const TERMS: usize = 10;

/// ln x within two units in the last place, for x that is positive, finite and not denormal.
#[inline(always)]
pub fn ln<V: Vector, const U: usize>(x: Pack<V, U>) -> Pack<V, U> {
    // x = 2ᵏ (1 + f), with 1 + f between √½ and √2.
    let (one, half, root) = (Pack::constant(1.0), Pack::constant(0.5), Pack::constant(SQRT_2));
    let (mantissa, exponent) = (x.mantissa(), x.exponent());
    let k = mantissa.if_greater(root, exponent + one, exponent);
    let f = mantissa.if_greater(root, mantissa * half, mantissa) - one;

    // ln(1 + f) = 2 atanh s. Since 2s = f − sf, its leading term can be f itself, which is exact.
    let s = f / (f + Pack::constant(2.0));
    let square = s * s;
    let mut series = Pack::constant(2.0 / (2 * TERMS + 1) as f64);
    for term in (1..TERMS).rev() {
        series = series.mul_add(square, Pack::constant(2.0 / (2 * term + 1) as f64));
    }
    let correction = s.mul_add(series * square - f, k * Pack::constant(LN_2_TAIL));
    k.mul_add(Pack::constant(LN_2_HEAD), f + correction)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Isa, Task};

    struct MatchesStd;

    fn matches_std<V: Vector>(widest_log: f64, epsilon: f64) {
        for scale in [widest_log, 1.0, 1e-6] {
            for step in -5000..5000 {
                let x = Pack([V::from_fn(|lane| (scale * (f64::from(step) + lane as f64 / 16.0) / 5001.0).exp())]);
                for lane in 0..V::WIDTH {
                    let (got, expected) = (ln(x).lane(lane), x.lane(lane).ln());
                    let is_close = (got - expected).abs() <= 2.0 * epsilon * expected.abs();
                    assert!(is_close, "{}: ln({}) is {got}, not {expected}", V::NAME, x.lane(lane));
                }
            }
        }
    }

    impl Task for MatchesStd {
        type Output = ();

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) {
            matches_std::<Double>(708.0, f64::EPSILON);
            matches_std::<Single>(87.0, f32::EPSILON.into());
        }
    }

    #[test]
    fn matches_the_standard_library_on_every_instruction_set() {
        MatchesStd.run::<f64, f32>();
        Isa::available().into_iter().for_each(|isa| isa.dispatch(MatchesStd));
    }
}
