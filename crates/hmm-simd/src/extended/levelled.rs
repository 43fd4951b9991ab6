//! Long sums of products in plain floats, where each factor takes part in many sums.
//!
//! A row is *levelled* by giving all its cells one exponent. A term then costs one instruction in place of ten. Cells
//! that lie too far below the largest are raised, so a sum is *trusted* only if it is far above what they can add.

use hmm_vector::{Pack, Vector};

use super::cell::{Cell, Extended, power_of_two};

/// The exponents of the largest and the smallest levelled number. No sum overflows, and no factor is denormal.
const HIGHEST: f64 = 490.0;
const LOWEST: f64 = -900.0;
/// A raised factor adds less than 2⁻⁴⁰⁸ to a sum. This is 2⁻³²⁰, beside which a billion such terms are lost in rounding.
const SMALLEST_TRUSTED: f64 = 4.7e-97;
/// Sums begin at this in place of 0, so that none is ever denormal.
const SEED: f64 = 1e-300;
/// The running sums that take turns, so that their additions overlap.
const TURNS: usize = 4;
/// The cells that [`sliding_dots`] levels at once.
const TILE: usize = 64;
const SHIFTS: usize = 8;

/// The largest exponent in a row of one chain that fills at least a vector.
#[inline(always)]
pub(super) fn top_of<I: Vector<Scalar = f64>, V: Vector<Scalar = f64>, const U: usize>(row: &[Cell<V, U>]) -> f64 {
    let mut top = Pack::<I, 1>::constant(f64::MIN);
    for vector in 0..row.len().div_ceil(I::WIDTH) {
        // The last vector is moved back to fit.
        let first = (vector * I::WIDTH).min(row.len() - I::WIDTH);
        top = top.max(Cell::load(&row[first..]).renormalised().exponent);
    }
    top.0[0].largest()
}

/// Levels a vector of numbers whose exponents are at most `top`.
#[inline(always)]
pub(super) fn level<I: Vector<Scalar = f64>>(numbers: Cell<I, 1>, top: f64) -> Pack<I, 1> {
    let Cell { mantissa, exponent } = numbers.renormalised();
    let depth = (exponent - Pack::constant(top)).max(Pack::constant(LOWEST - HIGHEST));
    mantissa * power_of_two(depth + Pack::constant(HIGHEST))
}

/// Levels a row of one chain that fills at least a vector.
#[inline(always)]
pub(super) fn level_row<I: Vector<Scalar = f64>, V: Vector<Scalar = f64>, const U: usize>(
    row: &[Cell<V, U>],
    top: f64,
    levelled: &mut [f64],
) {
    for vector in 0..row.len().div_ceil(I::WIDTH) {
        let first = (vector * I::WIDTH).min(row.len() - I::WIDTH);
        level(Cell::<I, 1>::load(&row[first..]), top).0[0].store(&mut levelled[first..]);
    }
}

/// A vector of sums of products of levelled numbers.
#[derive(Clone, Copy)]
pub(super) struct Sums<I>([Pack<I, 1>; TURNS]);

impl<I: Vector<Scalar = f64>> Sums<I> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([Pack::constant(SEED); TURNS])
    }

    /// Adds each of the `numbers` times its vector.
    #[inline(always)]
    pub fn add(&mut self, numbers: &[f64], vector: impl Fn(usize) -> Pack<I, 1>) {
        let (rounds, rest) = numbers.as_chunks::<TURNS>();
        for (round, numbers) in rounds.iter().enumerate() {
            for turn in 0..TURNS {
                self.0[turn] = Pack::constant(numbers[turn]).mul_add(vector(round * TURNS + turn), self.0[turn]);
            }
        }
        for (at, &number) in (rounds.len() * TURNS..).zip(rest) {
            self.0[0] = Pack::constant(number).mul_add(vector(at), self.0[0]);
        }
    }

    /// The sums, given the `tops` of their two factors. A lane that cannot be trusted comes from `exact`.
    #[inline(always)]
    pub fn finish(self, tops: [f64; 2], exact: impl FnOnce() -> Cell<I, 1>) -> Cell<I, 1> {
        let totals = (self.0[0] + self.0[1]) + (self.0[2] + self.0[3]);
        let exponent = Pack::constant(tops[0] + tops[1] - 2.0 * HIGHEST);
        let sums = Cell { mantissa: totals, exponent }.renormalised();
        let smallest = Pack::constant(SMALLEST_TRUSTED);
        if (smallest - totals).0[0].largest() < 0.0 {
            return sums;
        }
        let exact = exact();
        Cell {
            mantissa: totals.if_greater(smallest, sums.mantissa, exact.mantissa),
            exponent: totals.if_greater(smallest, sums.exponent, exact.exponent),
        }
    }
}

/// Levelled numbers, in whole cache lines.
#[repr(C, align(64))]
struct Tiles {
    a: [f64; TILE],
    b: [f64; TILE + SHIFTS],
}

/// [`Kernel::sliding_dots`](hmm_core::Kernel::sliding_dots). `exact` gives the dot product at one shift.
#[inline(always)]
pub(super) fn sliding_dots<I: Vector<Scalar = f64>, V: Vector<Scalar = f64>, const U: usize>(
    a: &[Cell<V, U>],
    b: &[Cell<V, U>],
    exact: impl Fn(usize) -> Extended,
) -> [Cell<V, U>; SHIFTS] {
    let tops = [top_of::<I, V, U>(a), top_of::<I, V, U>(b)];
    let mut sums = [Sums::<I>::new(); SHIFTS];
    let Tiles { a: levelled_a, b: levelled_b } = &mut Tiles { a: [0.0; TILE], b: [0.0; TILE + SHIFTS] };
    for (first, tile) in (0..).step_by(TILE).zip(a.chunks(TILE)) {
        level_row::<I, V, U>(tile, tops[0], levelled_a);
        level_row::<I, V, U>(&b[first..][..tile.len() + SHIFTS - 1], tops[1], levelled_b);
        for vector in 0..SHIFTS / I::WIDTH {
            sums[vector].add(
                &levelled_a[..tile.len()],
                #[inline(always)]
                |at| Pack([I::load(&levelled_b[at + vector * I::WIDTH..])]),
            );
        }
    }
    let mut dots = [Extended::ZERO.into(); SHIFTS];
    for vector in 0..SHIFTS / I::WIDTH {
        let first = vector * I::WIDTH;
        let sums = sums[vector].finish(
            tops,
            #[inline(always)]
            || {
                Cell::from_fn(
                    #[inline(always)]
                    |lane| exact(first + lane),
                )
            },
        );
        for lane in 0..I::WIDTH {
            dots[first + lane] = sums.lane(lane).into();
        }
    }
    dots
}
