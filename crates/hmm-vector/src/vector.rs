//! The trait, and its one-lane implementation.

use std::ops::{Add, Div, Mul, Sub};

/// `f64` or `f32`. Each is also a [`Vector`] of one lane.
pub trait Scalar: Vector<Scalar = Self> {
    /// Bits of the significand, without the leading one.
    const FRACTION_BITS: u32;
    /// The exponent of the largest finite power of two.
    const EXPONENT_BIAS: u32;
    /// Rounds to this type.
    fn from_f64(value: f64) -> Self;
    /// Exact.
    fn to_f64(self) -> f64;
}

/// A few floats that are worked on together. No operation is ever given a NaN.
///
/// # The inlining rule
///
/// Code gets this type's instructions only if it is inlined into [`Vector::enter`]. Mark every
/// function and closure that computes with vectors `#[inline(always)]`, and prefer `for` loops to
/// iterator adapters that take such closures. A slip costs a factor of ten and fails no test.
pub trait Vector:
    Copy + Send + Sync + 'static + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The type of a lane.
    type Scalar: Scalar;
    /// The vector for rows that are too short to fill this one. It is this type itself unless that has 512 bits.
    type Narrow: Vector<Scalar = Self::Scalar>;
    /// The number of lanes.
    const WIDTH: usize;
    /// How many such vectors the instruction set has registers for.
    const REGISTERS: usize = 16;
    /// Whether [`Vector::mul_add`] is one instruction that may run on other units than sums and maxima, as on AMD's Zen.
    const HAS_SEPARATE_FMA: bool = false;
    /// Whether [`Vector::pick`] is as quick as a load.
    const PICKS_QUICKLY: bool = false;
    /// The instruction set, for messages.
    const NAME: &'static str;

    /// Runs `work` with this type's instructions enabled.
    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    /// Puts `value` in every lane.
    fn splat(value: Self::Scalar) -> Self;
    /// The lanes.
    fn lanes(&self) -> &[Self::Scalar];
    /// The lanes, to write to.
    fn lanes_mut(&mut self) -> &mut [Self::Scalar];
    /// `self * factor + term`, fused where that is faster.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// The larger of each pair.
    fn max(self, other: Self) -> Self;
    /// The smaller of each pair.
    fn min(self, other: Self) -> Self;
    /// `then` where `self > other`, and `otherwise` elsewhere.
    fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// Shifts each lane's lowest bits up into its exponent field.
    fn shift_into_exponent(self) -> Self;
    /// The number in [1, 2) with the digits of each lane, which must be positive and normal.
    fn mantissa(self) -> Self;
    /// ⌊log₂⌋ of each lane, which must be positive and normal.
    fn exponent(self) -> Self;

    /// `value`, rounded to the lane type, in every lane.
    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Self::Scalar::from_f64(value))
    }

    /// A vector whose lane `k` is `value(k)`.
    #[inline(always)]
    fn from_fn(value: impl Fn(usize) -> f64) -> Self {
        let mut vector = Self::constant(0.0);
        for (lane, slot) in vector.lanes_mut().iter_mut().enumerate() {
            *slot = Self::Scalar::from_f64(value(lane));
        }
        vector
    }

    /// The first of `values`, one in each lane.
    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        let values = &values[..Self::WIDTH];
        Self::from_fn(|lane| values[lane])
    }

    /// Writes the lanes to the start of `values`.
    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[..Self::WIDTH].iter_mut().zip(self.lanes()).for_each(|(value, lane)| *value = lane.to_f64());
    }

    /// One lane.
    #[inline(always)]
    fn lane(&self, lane: usize) -> f64 {
        self.lanes()[lane].to_f64()
    }

    /// The sum of the lanes.
    #[inline(always)]
    fn total(self) -> f64 {
        self.lanes().iter().map(|lane| lane.to_f64()).fold(0.0, |sum, lane| sum + lane)
    }

    /// The largest lane.
    #[inline(always)]
    fn largest(self) -> f64 {
        self.lanes().iter().fold(self.lanes()[0], |top, &lane| top.max(lane)).to_f64()
    }

    /// Transposes on the way in: lane `k` of the two results comes from `pair(k)`.
    #[inline(always)]
    fn gather_pairs<'a>(pair: impl Fn(usize) -> &'a [f64; 2]) -> [Self; 2] {
        [
            Self::from_fn(
                #[inline(always)]
                |lane| pair(lane)[0],
            ),
            Self::from_fn(
                #[inline(always)]
                |lane| pair(lane)[1],
            ),
        ]
    }

    /// The lanes at the even places of two vectors that lie one after the other, and those at the odd places.
    #[inline(always)]
    fn deinterleave(halves: [Self; 2]) -> [Self; 2] {
        let mut parts = halves;
        for at in 0..2 * Self::WIDTH {
            parts[at % 2].lanes_mut()[at / 2] = halves[at / Self::WIDTH].lanes()[at % Self::WIDTH];
        }
        parts
    }

    /// Undoes [`Vector::deinterleave`].
    #[inline(always)]
    fn interleave(parts: [Self; 2]) -> [Self; 2] {
        let mut halves = parts;
        for at in 0..2 * Self::WIDTH {
            halves[at / Self::WIDTH].lanes_mut()[at % Self::WIDTH] = parts[at % 2].lanes()[at / 2];
        }
        halves
    }

    /// Transposes on the way out: `put(k, run)` gets lane `k` of all eight vectors.
    #[inline(always)]
    fn scatter_eights(vectors: [Self; 8], mut put: impl FnMut(usize, [f64; 8])) {
        for lane in 0..Self::WIDTH {
            put(lane, std::array::from_fn(|at| vectors[at].lane(lane)));
        }
    }

    /// A vector whose lane `k` is the one of `four` that bits `2k` and `2k + 1` of `digits` name.
    #[inline(always)]
    fn pick(four: &[Self::Scalar; 4], digits: u32) -> Self {
        Self::from_fn(|lane| four[(digits >> (2 * lane)) as usize % 4].to_f64())
    }
}

macro_rules! scalar {
    ($float:ident) => {
        impl Scalar for $float {
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const EXPONENT_BIAS: u32 = $float::MAX_EXP as u32 - 1;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }

        impl Vector for $float {
            type Scalar = $float;
            type Narrow = Self;
            const WIDTH: usize = 1;
            const NAME: &'static str = "scalar";

            #[inline(always)]
            fn splat(value: $float) -> Self {
                value
            }

            #[inline(always)]
            fn lanes(&self) -> &[$float] {
                std::slice::from_ref(self)
            }

            #[inline(always)]
            fn lanes_mut(&mut self) -> &mut [$float] {
                std::slice::from_mut(self)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                self * factor + term
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                self.if_greater(other, self, other)
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                other.if_greater(self, self, other)
            }

            #[inline(always)]
            fn if_greater(self, other: Self, then: Self, otherwise: Self) -> Self {
                if self > other { then } else { otherwise }
            }

            #[inline(always)]
            fn shift_into_exponent(self) -> Self {
                $float::from_bits(self.to_bits() << Self::FRACTION_BITS)
            }

            #[inline(always)]
            fn mantissa(self) -> Self {
                $float::from_bits(self.to_bits() & ((1 << Self::FRACTION_BITS) - 1) | $float::to_bits(1.0))
            }

            #[inline(always)]
            fn exponent(self) -> Self {
                // The exponent field becomes the lowest bits of a float whose last place is worth 1.
                let base = (1u64 << Self::FRACTION_BITS) as $float;
                let biased = $float::from_bits(self.to_bits() >> Self::FRACTION_BITS | base.to_bits());
                biased - (base + Self::EXPONENT_BIAS as $float)
            }
        }
    };
}

scalar!(f64);
scalar!(f32);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Isa, Task};

    struct MovesLanes;

    fn moves_lanes<V: Vector>() {
        let vectors = std::array::from_fn(|at| V::from_fn(|lane| (8 * lane + at) as f64));
        let mut scattered = vec![[f64::NAN; 8]; V::WIDTH];
        V::scatter_eights(vectors, |lane, run| scattered[lane] = run);
        let counting: Vec<f64> = (0..8 * V::WIDTH).map(|number| number as f64).collect();
        assert_eq!(scattered.as_flattened(), counting, "{}", V::NAME);

        let [even, odd] = V::gather_pairs(|lane| &counting.as_chunks().0[lane]);
        assert!((0..V::WIDTH).all(|lane| [even.lane(lane), odd.lane(lane)] == counting[2 * lane..][..2]));
        assert_eq!(odd.total(), V::WIDTH.pow(2) as f64);

        for digits in [0, u32::MAX, 0x1b4e_d287, 0xe4b1_2d78] {
            let picked = V::pick(&[10.0, 11.0, 12.0, 13.0].map(V::Scalar::from_f64), digits);
            for lane in 0..V::WIDTH {
                assert_eq!(picked.lane(lane), f64::from(10 + (digits >> (2 * lane)) % 4), "{}", V::NAME);
            }
        }
    }

    impl Task for MovesLanes {
        type Output = ();

        fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) {
            moves_lanes::<Double>();
            moves_lanes::<Single>();
        }
    }

    #[test]
    fn every_instruction_set_moves_lanes_to_their_places() {
        Isa::available().into_iter().for_each(|isa| isa.dispatch(MovesLanes));
    }
}
