//! The kernel: each cell holds one state of several independent chains.
//!
//! One chain is bound by latency. Many make a step a matrix product with no shuffle in it, and sparse transitions
//! vectorise as well as dense ones.

use std::marker::PhantomData;
use std::ops::Range;

use hmm_core::{Domain, Extent, GRID_ROUNDER, Kernel, Likelihoods, Limits, MaxPlus, Table};
use hmm_vector::{Pack, Scalar, Vector};

use crate::wide_rows::WIDE_ROW;
use crate::{one_chain, outer_products, single, transpose, wide_rows};

/// Logs become weights in tiles of steps that stay in the first-level cache, unless those would be too short.
const TILE_BYTES: usize = 16 << 10;
const SHORTEST_TILE: usize = 32;
/// A shorter row of one chain is summed no faster in vectors. None has more lanes.
const SHORTEST_IN_VECTORS: usize = crate::WIDEST;

/// A cell has `U` vectors `V`. With `MAX` it holds Viterbi's logs, and otherwise probabilities. The code is compiled
/// for the instruction set of `I`.
#[derive(Clone)]
pub(crate) struct Simd<V: Vector, const U: usize, const MAX: bool, I = V> {
    /// 1, where the compiler cannot see it and turn a product with it back into a sum.
    one: V::Scalar,
    instructions: PhantomData<I>,
}

impl<V: Vector, const U: usize, const MAX: bool, I> Simd<V, U, MAX, I> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { one: V::Scalar::from_f64(1.0), instructions: PhantomData }
    }

    /// `a + b`, from the units for products if those would otherwise stand idle. The bits are the same.
    #[inline(always)]
    pub fn add_elsewhere<const N: usize>(&self, a: Pack<V, N>, b: Pack<V, N>) -> Pack<V, N> {
        if V::HAS_SEPARATE_FMA { a.mul_add(Pack::splat(self.one), b) } else { a + b }
    }

    /// [`hmm_core::on_grid`] in every lane.
    #[inline(always)]
    pub fn on_grid(&self, logs: Pack<V, U>) -> Pack<V, U> {
        self.add_elsewhere(logs, Pack::constant(-GRID_ROUNDER)) + Pack::constant(GRID_ROUNDER)
    }
}

impl<V: Vector, const U: usize, const MAX: bool, I: Vector> Simd<V, U, MAX, I> {
    /// [`Kernel::load`], in the precision of `V` throughout.
    fn load_weights(
        &self,
        lanes: &[Likelihoods<'_>],
        width: usize,
        rows: &mut [Pack<V, U>],
        shifts: &mut [f64],
        lowest: &mut [f64],
    ) {
        I::enter(
            #[inline(always)]
            || {
                if const { Self::LANES == 1 } {
                    lowest[0] = one_chain::load::<I, V, U, MAX>(lanes[0], width, rows, shifts);
                    return;
                }
                let tile = (TILE_BYTES / (width * size_of::<Pack<V, U>>())).max(SHORTEST_TILE).next_multiple_of(2);
                let mut shifts = shifts.chunks_mut(tile * Self::LANES);
                lowest.fill(0.0);
                for (number, rows) in rows.chunks_mut(tile * width).enumerate() {
                    transpose::gather_logs(lanes, number * tile, width, rows, |cell| cell);
                    transpose::into_weights(self, width, rows, shifts.next().unwrap_or_default(), lowest);
                }
            },
        );
    }
}

/// One float, which goes into every lane.
#[derive(Clone, Copy)]
pub(crate) struct Term<F>(pub F);

impl<V: Vector, const U: usize> From<Term<V::Scalar>> for Pack<V, U> {
    #[inline(always)]
    fn from(term: Term<V::Scalar>) -> Self {
        Pack::splat(term.0)
    }
}

impl<V: Vector, const U: usize, const MAX: bool, I: Vector> Kernel for Simd<V, U, MAX, I> {
    type Number = Term<V::Scalar>;
    type Cell = Pack<V, U>;

    const DOMAIN: Domain = match (MAX, size_of::<V::Scalar>()) {
        (true, _) => Domain::MaxPlus,
        (false, 4) => Domain::Linear(Limits::SINGLE),
        (false, _) => Domain::Linear(Limits::DOUBLE),
    };
    const LANES: usize = U * V::WIDTH;
    /// Rarer rescales would save nothing that can be measured.
    const LONGEST_INTERVAL: usize = 128;
    const DEEPEST_LOG: f64 = if MAX { MaxPlus::DEEPEST_LOG } else { f64::INFINITY };
    /// Half of the instruction set's registers hold sums. One chain has its own transition where it would need more.
    const REGISTERS: usize = match I::REGISTERS / (2 * U) {
        _ if Self::LANES == 1 => 8,
        ..=4 => 4,
        cells => cells,
    };
    const WEIGHS_ON_THE_WAY: bool = true;
    const PICKS_QUICKLY: bool = V::PICKS_QUICKLY;

    #[inline(always)]
    fn number(&self, value: f64) -> Self::Number {
        Term(V::Scalar::from_f64(value))
    }

    #[inline(always)]
    fn value(&self, cell: &Pack<V, U>, lane: usize) -> f64 {
        cell.lane(if Self::LANES == 1 { 0 } else { lane })
    }

    #[inline(always)]
    fn set(&self, cell: &mut Pack<V, U>, lane: usize, value: f64) {
        cell.set_lane(if Self::LANES == 1 { 0 } else { lane }, value);
    }

    #[inline(always)]
    fn side_by_side(&self, number: impl Fn(usize) -> Self::Number) -> Pack<V, U> {
        let mut cell = Pack::<V, U>::constant(0.0);
        for place in 0..U {
            cell.0[place] = V::from_fn(
                #[inline(always)]
                |lane| number(place * V::WIDTH + lane).0.to_f64(),
            );
        }
        cell
    }

    #[inline(always)]
    fn pick(&self, four: &[Self::Number; 4], digits: u32) -> Pack<V, U> {
        let four = [four[0].0, four[1].0, four[2].0, four[3].0];
        let mut cell = Pack::<V, U>::constant(0.0);
        for place in 0..U {
            cell.0[place] = V::pick(&four, digits >> (2 * place * V::WIDTH));
        }
        cell
    }

    #[inline(always)]
    fn add(&self, a: Pack<V, U>, b: Pack<V, U>) -> Pack<V, U> {
        if MAX { a.max(b) } else { a + b }
    }

    #[inline(always)]
    fn multiply(&self, a: Pack<V, U>, b: Pack<V, U>) -> Pack<V, U> {
        if MAX { a + b } else { a * b }
    }

    #[inline(always)]
    fn multiply_add(&self, a: Pack<V, U>, b: Pack<V, U>, sum: Pack<V, U>) -> Pack<V, U> {
        if !MAX {
            return a.mul_add(b, sum);
        }
        let mut product = a + b;
        if const { V::REGISTERS >= 32 } {
            product = self.add_elsewhere(a, b);
        } else if const { U > 1 } {
            Pack([product.0[U - 1]]) = self.add_elsewhere(Pack([a.0[U - 1]]), Pack([b.0[U - 1]]));
        }
        sum.max(product)
    }

    #[inline(always)]
    fn reciprocal(&self, cell: Pack<V, U>) -> Pack<V, U> {
        if MAX {
            cell.max(Pack::constant(f64::MIN)) * Pack::constant(-1.0)
        } else {
            Pack::constant(1.0) / cell.max(Pack::constant(Self::DOMAIN.limits().smallest_divisor()))
        }
    }

    /// One chain's states go into the lanes of vectors. Cells of one vector go into four running sums, so that the additions overlap.
    #[inline(always)]
    fn dot(&self, a: &[Pack<V, U>], b: &[Pack<V, U>]) -> Pack<V, U> {
        let b = &b[..a.len()];
        if const { Self::LANES == 1 } && a.len() >= SHORTEST_IN_VECTORS {
            return Pack::constant(wide_rows::dot::<I, V, U, MAX>(a, b));
        }
        let mut sum = self.multiply(a[0], b[0]);
        let mut done = 1;
        if U == 1 && a.len() >= 8 {
            let mut sums = [self.cell(Self::DOMAIN.zero()); 4];
            for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
                for at in 0..4 {
                    sums[at] = self.multiply_add(a[at], b[at], sums[at]);
                }
            }
            sum = self.add(self.add(sums[0], sums[2]), self.add(sums[1], sums[3]));
            done = a.len() / 4 * 4;
        }
        for state in done..a.len() {
            sum = self.multiply_add(a[state], b[state], sum);
        }
        sum
    }

    #[inline(always)]
    fn sum(&self, row: &[Pack<V, U>]) -> Pack<V, U> {
        if const { Self::LANES == 1 } && row.len() >= SHORTEST_IN_VECTORS {
            return Pack::constant(wide_rows::sum::<I, V, U, MAX>(row));
        }
        // Two running sums, so that the additions overlap.
        let (mut sum, mut other_sum) = (row[0], self.cell(Self::DOMAIN.zero()));
        for &cell in &row[1..] {
            (sum, other_sum) = (self.add(other_sum, cell), sum);
        }
        self.add(sum, other_sum)
    }

    #[inline(always)]
    fn move_and_weigh<'a>(
        &self,
        groups: &mut [[Pack<V, U>; 8]],
        factor_and_term: [Pack<V, U>; 2],
        bytes: &[u8],
        weights: impl Fn(u8) -> &'a [Pack<V, U>; 8],
    ) -> Pack<V, U> {
        Pack::constant(if const { I::WIDTH > 8 } {
            wide_rows::move_and_weigh::<I::Narrow, V, U>(groups, factor_and_term, bytes, weights)
        } else {
            wide_rows::move_and_weigh::<I, V, U>(groups, factor_and_term, bytes, weights)
        })
    }

    #[inline(always)]
    fn probability(&self, cell: &Pack<V, U>) -> f64 {
        let mut total = cell.0[0];
        for place in 1..U {
            total = total + cell.0[place];
        }
        total.total()
    }

    #[inline(always)]
    fn extents(&self, row: &[Pack<V, U>], mut report: impl FnMut(usize, Extent)) {
        if Self::LANES == 1 && row.len() >= WIDE_ROW {
            return report(0, wide_rows::extent::<I, V, U>(row));
        }
        let (zero, one) = (Pack::constant(0.0), Pack::constant(1.0));
        let mut largest = zero;
        let mut smallest = one;
        let mut smallest_nonzero = one;
        for &cell in row {
            largest = largest.max(cell);
            smallest = smallest.min(cell);
            smallest_nonzero = smallest_nonzero.min(cell.if_greater(zero, cell, one));
        }
        // Left to see that single lanes are read, the compiler would run the loop above on single lanes too.
        let all = [largest, smallest, smallest_nonzero];
        let [largest, smallest, smallest_nonzero] = if Self::LANES > 1 { std::hint::black_box(&all) } else { &all };
        for lane in 0..Self::LANES {
            let (largest, smallest) = (largest.lane(lane), smallest.lane(lane));
            report(lane, Extent { largest, smallest, smallest_nonzero: smallest_nonzero.lane(lane) });
        }
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, row: &mut [Pack<V, U>]) {
        transpose::gather_row(if MAX { table.logs_on_grid() } else { table.probabilities() }, symbol, row);
    }

    fn load(
        &self,
        lanes: &[Likelihoods<'_>],
        width: usize,
        rows: &mut [Pack<V, U>],
        shifts: &mut [f64],
        lowest: &mut [f64],
    ) {
        if const { size_of::<V::Scalar>() < size_of::<f64>() } {
            let centred = single::centred(lanes, width, Self::LANES, shifts);
            let lanes: Vec<_> =
                centred.iter().map(|logs| Likelihoods::Logs { logs, steps: logs.len() / width }).collect();
            return self.load_weights(&lanes, width, rows, &mut [], lowest);
        }
        self.load_weights(lanes, width, rows, shifts, lowest);
    }

    #[inline(always)]
    fn load_probabilities(&self, probabilities: &[f64], cells: &mut [Pack<V, U>]) {
        transpose::gather_row(probabilities, |lane| lane, cells);
    }

    fn unload(&self, rows: &[Pack<V, U>], targets: &[Range<usize>], ceiling: f64, out: &mut [f64]) {
        I::enter(
            #[inline(always)]
            || {
                let ceiling = V::constant(ceiling);
                transpose::scatter(
                    rows,
                    #[inline(always)]
                    |cell, place| ceiling.min(cell.0[place]),
                    targets,
                    out,
                );
            },
        );
    }

    fn outer_products(&self, from: &[Pack<V, U>], to: &[Pack<V, U>], states: usize, products: &mut [f64]) {
        I::enter(
            #[inline(always)]
            || outer_products::add(from, to, states, products),
        );
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        I::enter(work)
    }
}
