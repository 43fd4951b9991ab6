//! The exponential, without a branch or a table.

use std::f64::consts::{LN_2, LOG2_E};

use crate::{Isa, Pack, Scalar, Task, Vector};

/// The polynomial that equals (eʳ − 1 − r) / r² at ten Chebyshev points of |r| ≤ ½ ln 2, from its lowest power. It gives
/// eʳ to within 2⁻⁵⁵, and its first six terms give that to within 2⁻²⁷.
const COEFFICIENTS: [f64; 10] = [
    0.5000000000000001,
    0.16666666666666669,
    0.041666666666624164,
    0.008333333333330065,
    0.0013888888917196719,
    0.00019841269863040545,
    2.4801521322368692e-5,
    2.7557268480310024e-6,
    2.7620075879983367e-7,
    2.5100375832561234e-8,
];

/// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
pub(crate) const LN_2_HEAD: f64 = 0.693359375;
pub(crate) const LN_2_TAIL: f64 = -2.121_944_400_546_905_7e-4;

/// eˣ for x ≤ 0, −∞ included, within three units in the last place.
///
/// Results more than a factor of √2 into the denormal range are 0.
#[inline(always)]
pub fn exp<V: Vector, const U: usize>(x: Pack<V, U>) -> Pack<V, U> {
    exp_with::<true, V, U>(x)
}

/// eʳ for |r| ≤ ½ ln 2, within two units in the last place.
#[inline(always)]
pub fn exp_near_zero<V: Vector, const U: usize>(r: Pack<V, U>) -> Pack<V, U> {
    series::<true, V, U>(r)
}

/// Replaces each of `values` by its exponential, which is infinite above e⁷⁰⁹. All processors give the same bits.
///
/// A plain loop would wait for one long chain of operations after another. Here four vectors go in step.
pub fn exponentiate(values: &mut [f64]) {
    Isa::best().dispatch(Exponentiation(values));
}

struct Exponentiation<'a>(&'a mut [f64]);

impl Exponentiation<'_> {
    /// Does `U` vectors at a time, and returns the values that are left over.
    #[inline(always)]
    fn in_packs<V: Vector, const U: usize>(values: &mut [f64]) -> &mut [f64] {
        let mut chunks = values.chunks_exact_mut(U * V::WIDTH);
        for chunk in &mut chunks {
            let mut x = Pack::<V, U>::constant(0.0);
            for place in 0..U {
                x.0[place] = V::load(&chunk[place * V::WIDTH..]);
            }
            let powers =
                Pack::constant(709.0).if_greater(x, exp_with::<false, V, U>(x), x * Pack::constant(f64::INFINITY));
            for place in 0..U {
                powers.0[place].store(&mut chunk[place * V::WIDTH..]);
            }
        }
        chunks.into_remainder()
    }
}

impl Task for Exponentiation<'_> {
    type Output = ();

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) {
        Double::enter(
            #[inline(always)]
            || Self::in_packs::<f64, 1>(Self::in_packs::<Double, 2>(Self::in_packs::<Double, 4>(self.0))),
        );
    }
}

/// `a · b + c`, which is rounded twice on every processor unless it `MAY_FUSE`.
#[inline(always)]
fn mul_add<const MAY_FUSE: bool, V: Vector, const U: usize>(a: Pack<V, U>, b: Pack<V, U>, c: Pack<V, U>) -> Pack<V, U> {
    if MAY_FUSE { a.mul_add(b, c) } else { a * b + c }
}

#[inline(always)]
fn exp_with<const MAY_FUSE: bool, V: Vector, const U: usize>(x: Pack<V, U>) -> Pack<V, U> {
    let bias = f64::from(V::Scalar::EXPONENT_BIAS);
    // At this bound, the bits of 2ᵏ are those of 0.
    let clamped = x.max(Pack::constant(-bias * LN_2));
    // Adding this rounds x / ln 2 to a whole number k, and leaves k + bias in the lowest bits.
    let rounder = Pack::constant(1.5 * (1u64 << V::Scalar::FRACTION_BITS) as f64 + bias);
    let biased = mul_add::<MAY_FUSE, V, U>(clamped, Pack::constant(LOG2_E), rounder);
    let k = biased - rounder;
    let coarse = mul_add::<MAY_FUSE, V, U>(k, Pack::constant(-LN_2_HEAD), clamped);
    let r = mul_add::<MAY_FUSE, V, U>(k, Pack::constant(-LN_2_TAIL), coarse);
    series::<MAY_FUSE, V, U>(r) * biased.shift_into_exponent()
}

#[inline(always)]
fn series<const MAY_FUSE: bool, V: Vector, const U: usize>(r: Pack<V, U>) -> Pack<V, U> {
    // Odd and even terms apart, to halve the chain of dependent operations.
    let terms = &COEFFICIENTS[..if V::Scalar::FRACTION_BITS > 23 { 10 } else { 6 }];
    let square = r * r;
    let mut even = Pack::constant(terms[terms.len() - 2]);
    let mut odd = Pack::constant(terms[terms.len() - 1]);
    for half in (0..terms.len() / 2 - 1).rev() {
        even = mul_add::<MAY_FUSE, V, U>(even, square, Pack::constant(terms[2 * half]));
        odd = mul_add::<MAY_FUSE, V, U>(odd, square, Pack::constant(terms[2 * half + 1]));
    }
    let quotient = mul_add::<MAY_FUSE, V, U>(odd, r, even);
    mul_add::<MAY_FUSE, V, U>(quotient, square, r) + Pack::constant(1.0)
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
    fn a_slice_gets_the_bits_of_single_values_on_every_instruction_set() {
        let values: Vec<f64> = (-1500..1500).map(|step| f64::from(step) * 0.49).chain([f64::NEG_INFINITY]).collect();
        let expected: Vec<f64> = values.iter().map(|&x| if x < 709.0 { exp(x) } else { f64::INFINITY }).collect();
        for isa in Isa::available() {
            let mut powers = values.clone();
            isa.dispatch(Exponentiation(&mut powers));
            assert_eq!(powers, expected, "{}", isa.name());
        }
    }

    #[test]
    fn matches_the_standard_library_on_every_instruction_set() {
        MatchesStd.run::<f64, f32>();
        Isa::available().into_iter().for_each(|isa| isa.dispatch(MatchesStd));
    }
}
