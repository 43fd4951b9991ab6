//! The arithmetic of numbers `mantissa · 2^exponent`, in lanes.
//!
//! An exponent is a whole number in a float. Zero is any number whose exponent is hugely negative, so it needs no
//! special case. Mantissas drift upward until they are [renormalised](Cell::renormalised), and stay within 2⁻³⁰ and 2⁴³⁰.

use std::f64::consts::{LN_2, LOG2_E};

use hmm_core::{LongLog, Table};
use hmm_vector::{Pack, Vector, exp_near_zero, ln};

/// A term whose exponent is further below the largest of its sum is taken to be only this far below. It is lost in
/// rounding either way, and so no denormal number ever arises.
const WIDEST_GAP: f64 = -500.0;
/// A log below this counts as log 0. The kernel refuses such factors long before.
const LOWEST_LOG: f64 = -1e15;
/// An exponent below this is that of a zero.
const LOWEST_EXPONENT: f64 = Table::ZERO_EXPONENT / 1e10;
/// Adding this rounds to a whole number, and leaves that number in the lowest bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
const EXPONENT_BIAS: f64 = 1023.0;
/// ln 2 in three parts. The first two have 22 bits, so their products with an exponent below 2³¹ are exact.
const LN_2_PARTS: [f64; 3] = [0.6931469440460205, 2.3651386982237455e-7, 5.497923018708371e-14];
/// What [`LN_2`] leaves out.
const LN_2_RESIDUE: f64 = 2.3190468138462996e-17;
/// The most lanes that a vector of `f64` has.
pub(super) const MOST_LANES: usize = 8;

/// One number, as its mantissa and its exponent.
#[derive(Clone, Copy)]
pub(super) struct Extended(pub [f64; 2]);

impl Extended {
    pub const ZERO: Self = Self([1.0, Table::ZERO_EXPONENT]);

    /// A probability, exactly.
    #[inline(always)]
    pub fn of(probability: f64) -> Self {
        if probability >= f64::MIN_POSITIVE {
            Self([probability.mantissa(), probability.exponent()])
        } else if probability == 0.0 {
            Self::ZERO
        } else {
            Self(Table::split(probability))
        }
    }

    #[inline(always)]
    fn mantissa(self) -> f64 {
        self.0[0]
    }

    #[inline(always)]
    fn exponent(self) -> f64 {
        self.0[1]
    }
}

/// A number in each lane of `U` vectors.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Cell<V, const U: usize> {
    pub mantissa: Pack<V, U>,
    pub exponent: Pack<V, U>,
}

/// A cell with one lane.
pub(super) type Single = Cell<f64, 1>;

impl<V: Vector<Scalar = f64>, const U: usize> From<Extended> for Cell<V, U> {
    #[inline(always)]
    fn from(number: Extended) -> Self {
        Self { mantissa: Pack::splat(number.mantissa()), exponent: Pack::splat(number.exponent()) }
    }
}

/// 2 to a whole power of at most 1023. It is 0 for a power of −1023.
#[inline(always)]
pub(super) fn power_of_two<V: Vector, const U: usize>(exponent: Pack<V, U>) -> Pack<V, U> {
    (exponent + Pack::constant(ROUNDER + EXPONENT_BIAS)).shift_into_exponent()
}

impl<V: Vector<Scalar = f64>, const U: usize> Cell<V, U> {
    /// `exp(log + residue)`, where `residue` is what rounding dropped from `log`.
    #[inline(always)]
    pub fn from_logs(log: Pack<V, U>, residue: Pack<V, U>) -> Self {
        let (lowest, zero) = (Pack::constant(LOWEST_LOG), Self::from(Extended::ZERO));
        let mut rest = log.max(lowest);
        let exponent = rest.mul_add(Pack::constant(LOG2_E), Pack::constant(ROUNDER)) - Pack::constant(ROUNDER);
        for part in LN_2_PARTS {
            rest = exponent.mul_add(Pack::constant(-part), rest);
        }
        Self {
            mantissa: log.if_greater(lowest, exp_near_zero(rest + residue), zero.mantissa),
            exponent: log.if_greater(lowest, exponent, zero.exponent),
        }
    }

    /// An equal number with a mantissa in [1, 2).
    #[inline(always)]
    pub fn renormalised(self) -> Self {
        Self { mantissa: self.mantissa.mantissa(), exponent: self.exponent + self.mantissa.exponent() }
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }

    /// The power of two that turns the mantissa into one for the exponent `top`, which is no lower than this number's.
    #[inline(always)]
    fn factor_for(self, top: Pack<V, U>) -> Pack<V, U> {
        power_of_two((self.exponent - top).max(Pack::constant(WIDEST_GAP)))
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let top = self.exponent.max(other.exponent);
        let mantissa = self.mantissa.mul_add(self.factor_for(top), other.mantissa * other.factor_for(top));
        Self { mantissa, exponent: top }
    }

    /// The sum of `count` terms. The largest exponent is found first, so that each term is shifted once.
    #[inline(always)]
    pub fn sum(count: usize, term: impl Fn(usize) -> Self) -> Self {
        let first = term(0);
        let mut top = first.exponent;
        for at in 1..count {
            top = top.max(term(at).exponent);
        }
        let mut mantissa = first.mantissa * first.factor_for(top);
        for at in 1..count {
            let term = term(at);
            mantissa = term.mantissa.mul_add(term.factor_for(top), mantissa);
        }
        Self { mantissa, exponent: top }
    }

    /// `1 / self`, and a finite number for zero.
    #[inline(always)]
    pub fn reciprocal(self) -> Self {
        let Self { mantissa, exponent } = self.renormalised();
        let zero = Pack::constant(0.0);
        Self {
            mantissa: Pack::constant(1.0) / mantissa,
            exponent: exponent.if_greater(Pack::constant(LOWEST_EXPONENT), zero - exponent, zero),
        }
    }

    /// The number as a plain float, which is 0 where that would be denormal. It must be below 2¹⁰²⁴.
    #[inline(always)]
    pub fn probability(self) -> Pack<V, U> {
        let Self { mantissa, exponent } = self.renormalised();
        mantissa * power_of_two(exponent.max(Pack::constant(-EXPONENT_BIAS)))
    }

    /// The log, rounded down to a multiple of ln 2.
    #[inline(always)]
    pub fn coarse_log(self) -> Pack<V, U> {
        let exponent = self.renormalised().exponent;
        let impossible = Pack::constant(f64::NEG_INFINITY);
        exponent.if_greater(Pack::constant(LOWEST_EXPONENT), exponent * Pack::constant(LN_2), impossible)
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Extended {
        let lane = if U * V::WIDTH == 1 { 0 } else { lane };
        Extended([self.mantissa.lane(lane), self.exponent.lane(lane)])
    }

    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, number: Extended) {
        let lane = if U * V::WIDTH == 1 { 0 } else { lane };
        self.mantissa.set_lane(lane, number.mantissa());
        self.exponent.set_lane(lane, number.exponent());
    }
}

/// One vector of numbers, which the states of one chain go into.
impl<V: Vector<Scalar = f64>> Cell<V, 1> {
    /// A vector whose lane `k` is `number(k)`.
    #[inline(always)]
    pub fn from_fn(number: impl Fn(usize) -> Extended) -> Self {
        let mut cell = Self::from(Extended::ZERO);
        for lane in 0..V::WIDTH {
            cell.set_lane(lane, number(lane));
        }
        cell
    }

    /// The first cells of one chain's `row`, one in each lane.
    #[inline(always)]
    pub fn load<S: Vector<Scalar = f64>, const U: usize>(row: &[Cell<S, U>]) -> Self {
        // The compiler makes whole loads of such a copy, where it would read the row in pieces.
        let mut numbers = [[0.0; 2]; MOST_LANES];
        for (number, cell) in numbers.iter_mut().zip(&row[..V::WIDTH]) {
            *number = cell.lane(0).0;
        }
        let [mantissa, exponent] = V::gather_pairs(
            #[inline(always)]
            |lane| &numbers[lane],
        );
        Self { mantissa: Pack([mantissa]), exponent: Pack([exponent]) }
    }

    /// Writes the lanes to the first cells of one chain's `row`.
    #[inline(always)]
    pub fn store<S: Vector<Scalar = f64>, const U: usize>(self, row: &mut [Cell<S, U>]) {
        let halves = V::interleave([self.mantissa.0[0], self.exponent.0[0]]);
        for (lane, cell) in row[..V::WIDTH].iter_mut().enumerate() {
            let part = |at: usize| halves[at / V::WIDTH].lane(at % V::WIDTH);
            *cell = Extended([part(2 * lane), part(2 * lane + 1)]).into();
        }
    }

    /// Makes the first `count` lanes zero.
    #[inline(always)]
    pub fn without_lanes(self, count: usize) -> Self {
        let (places, zero) = (Pack([V::from_fn(|lane| lane as f64)]), Pack::constant(Table::ZERO_EXPONENT));
        Self { exponent: Pack::constant(count as f64).if_greater(places, zero, self.exponent), ..self }
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn total(self) -> Extended {
        let top = fold_in_halves(self.exponent.0[0], Vector::max);
        let mantissas = self.mantissa * self.factor_for(Pack::splat(top));
        Extended([fold_in_halves(mantissas.0[0], |a, b| a + b), top])
    }
}

/// Combines the lanes of a vector pairwise, so that few of the operations wait for each other.
#[inline(always)]
fn fold_in_halves<V: Vector<Scalar = f64>>(vector: V, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let mut lanes = [0.0; MOST_LANES];
    lanes[..V::WIDTH].copy_from_slice(vector.lanes());
    for half in [4, 2, 1] {
        if half < V::WIDTH {
            for at in 0..half {
                lanes[at] = combine(lanes[at], lanes[at + half]);
            }
        }
    }
    lanes[0]
}

/// [`Cell::from_logs`] for one number.
#[inline(always)]
pub(super) fn from_log(log: f64, residue: f64) -> Extended {
    Single::from_logs(Pack([log]), Pack([residue])).lane(0)
}

/// The log of a number, to within 10⁻¹⁶ however large it is. It has no branch, so that a loop over it vectorises.
#[inline(always)]
pub(super) fn to_log(number: Extended) -> LongLog {
    let Extended([mantissa, exponent]) = Single::from(number).renormalised().lane(0);
    let coarse = exponent * LN_2;
    let fine = f64::mul_add(exponent, LN_2, -coarse) + exponent * LN_2_RESIDUE + ln(Pack([mantissa])).0[0];
    let head = coarse + fine;
    let tail = fine - (head - coarse);
    if exponent > LOWEST_EXPONENT { LongLog { head, tail } } else { LongLog::impossible() }
}
