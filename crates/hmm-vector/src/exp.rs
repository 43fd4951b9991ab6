//! The exponential, without a branch or a table.

use std::f64::consts::{LN_2, LOG2_E};

use crate::{Pack, Scalar, Vector};

/// 1/n!. On |r| ≤ ½ ln 2 the first term left out is below 2⁻⁵², or 2⁻²⁷ after eight terms.
const TAYLOR: [f64; 13] = {
    let mut terms = [1.0; 13];
    let mut n = 1;
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
const LN_2_HEAD: f64 = 0.693359375;
const LN_2_TAIL: f64 = -2.121_944_400_546_905_7e-4;

/// eˣ for x ≤ 0, −∞ included, within three units in the last place.
///
/// Results within a factor of 16 of the denormal range, or in it, are 0.
#[inline(always)]
pub fn exp<V: Vector, const U: usize>(x: Pack<V, U>) -> Pack<V, U> {
    let bias = f64::from(V::Scalar::EXPONENT_BIAS);
    let lowest = Pack::constant((5.0 - bias) * LN_2);
    let clamped = x.max(lowest);
    // Adding this rounds x / ln 2 to a whole number k, and leaves k + bias in the lowest bits.
    let rounder = Pack::constant(1.5 * (1u64 << V::Scalar::FRACTION_BITS) as f64 + bias);
    let biased = clamped.mul_add(Pack::constant(LOG2_E), rounder);
    let k = biased - rounder;
    let r = k.mul_add(Pack::constant(-LN_2_TAIL), k.mul_add(Pack::constant(-LN_2_HEAD), clamped));

    // Odd and even terms apart, to halve the chain of dependent operations.
    let last = if V::Scalar::FRACTION_BITS > 23 { 12 } else { 8 };
    let square = r * r;
    let (mut even, mut odd) = (Pack::constant(TAYLOR[last]), Pack::constant(TAYLOR[last - 1]));
    for half in (1..last / 2).rev() {
        even = even.mul_add(square, Pack::constant(TAYLOR[2 * half]));
        odd = odd.mul_add(square, Pack::constant(TAYLOR[2 * half - 1]));
    }
    let series = even.mul_add(r, odd).mul_add(r, Pack::constant(1.0));
    x.if_greater(lowest, series * biased.shift_into_exponent(), Pack::constant(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Isa, Task};

    struct MatchesStd;

    fn exp<V: Vector>(x: V) -> V {
        super::exp(Pack([x])).0[0]
    }

    fn matches_std<V: Vector>(lowest: f64, epsilon: f64) {
        for step in 0..20_000 {
            let x = V::from_fn(|lane| lowest * (f64::from(step) + lane as f64 / 8.0) / 20_001.0);
            for lane in 0..V::WIDTH {
                let error = exp(x).lane(lane) / x.lane(lane).exp() - 1.0;
                assert!(error.abs() <= 3.0 * epsilon, "{}: exp({}) is off by {error:e}", V::NAME, x.lane(lane));
            }
        }
        assert_eq!(exp(V::constant(0.0)).lane(0), 1.0);
        assert_eq!(exp(V::constant(2.0 * lowest)).lane(0), 0.0);
        assert_eq!(exp(V::constant(f64::NEG_INFINITY)).lane(0), 0.0);
    }

    impl Task for MatchesStd {
        type Output = ();

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) {
            matches_std::<Double>(-705.0, f64::EPSILON);
            matches_std::<Single>(-84.0, f32::EPSILON.into());
        }
    }

    #[test]
    fn matches_the_standard_library_on_every_instruction_set() {
        MatchesStd.run::<f64, f32>();
        Isa::available().into_iter().for_each(|isa| isa.dispatch(MatchesStd));
    }
}
