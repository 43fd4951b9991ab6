//! Sums and extremes of a long row of one chain, with its states in the lanes of vectors `I`.

use hmm_core::{Extent, Kernel};
use hmm_vector::{Pack, Vector};

use crate::kernel::Simd;

/// Shorter rows gain nothing.
pub(crate) const WIDE_ROW: usize = 32;

/// The extent of a row of at least [`WIDE_ROW`] cells.
#[inline(always)]
pub(crate) fn extent<I: Vector, V: Vector, const U: usize>(row: &[Pack<V, U>]) -> Extent {
    let (zero, one) = (0.0, 1.0);
    let (zeros, ones) = (Pack::<I, 2>::constant(zero), Pack::constant(one));
    let (mut largest, mut smallest, mut smallest_nonzero) = (zeros, ones, ones);
    let width = 2 * I::WIDTH;
    for number in 0..row.len().div_ceil(width) {
        // The last vectors are moved back to fit.
        let cells = &row[(number * width).min(row.len() - width)..][..width];
        let cells = Pack([load::<I, V, U>(cells).0[0], load::<I, V, U>(&cells[I::WIDTH..]).0[0]]);
        largest = largest.max(cells);
        smallest = smallest.min(cells);
        smallest_nonzero = smallest_nonzero.min(cells.if_greater(zeros, cells, ones));
    }
    // Left to see that single lanes are read, the compiler would run the loop above on single lanes too.
    let all = [largest, smallest, smallest_nonzero];
    let [largest, smallest, smallest_nonzero] = std::hint::black_box(&all);
    let higher = |a: f64, b: f64| if a > b { a } else { b };
    let lower = |a: f64, b: f64| if a < b { a } else { b };
    let mut extent = Extent { largest: zero, smallest: one, smallest_nonzero: one };
    for lane in 0..width {
        extent.largest = higher(extent.largest, largest.lane(lane));
        extent.smallest = lower(extent.smallest, smallest.lane(lane));
        extent.smallest_nonzero = lower(extent.smallest_nonzero, smallest_nonzero.lane(lane));
    }
    extent
}

/// `Σⱼ a[j] · b[j]`, for rows that fill at least one vector.
#[inline(always)]
pub(crate) fn dot<I: Vector, V: Vector, const U: usize, const MAX: bool>(a: &[Pack<V, U>], b: &[Pack<V, U>]) -> f64 {
    let kernel = Simd::<I, 1, MAX>::new();
    let zero = kernel.cell(Simd::<I, 1, MAX>::DOMAIN.zero());
    // Two running sums, so that the additions overlap.
    let (mut sum, mut other_sum) = (zero, zero);
    for (a, b) in a.chunks_exact(I::WIDTH).zip(b.chunks_exact(I::WIDTH)) {
        (sum, other_sum) = (other_sum, kernel.multiply_add(load(a), load(b), sum));
    }
    let left_over = a.len() % I::WIDTH;
    if left_over > 0 {
        // The last vector is moved back to fit, and drops the lanes that were counted already.
        let (first, counted) = (a.len() - I::WIDTH, Pack::constant((I::WIDTH - left_over) as f64));
        let products = kernel.multiply(load(&a[first..]), load(&b[first..]));
        sum = kernel.add(sum, counted.if_greater(Pack([I::from_fn(|lane| lane as f64)]), zero, products));
    }
    let [lanes] = kernel.add(sum, other_sum).0;
    if MAX { lanes.largest() } else { lanes.total() }
}

/// `Σⱼ row[j]`, for a row that fills at least one vector.
#[inline(always)]
pub(crate) fn sum<I: Vector, V: Vector, const U: usize, const MAX: bool>(row: &[Pack<V, U>]) -> f64 {
    let kernel = Simd::<I, 1, MAX>::new();
    let zero = kernel.cell(Simd::<I, 1, MAX>::DOMAIN.zero());
    let mut sums = [zero; 4];
    let mut fours = row.chunks_exact(4 * I::WIDTH);
    for cells in &mut fours {
        for at in 0..4 {
            sums[at] = kernel.add(sums[at], load(&cells[at * I::WIDTH..]));
        }
    }
    for cells in fours.remainder().chunks_exact(I::WIDTH) {
        sums[0] = kernel.add(sums[0], load(cells));
    }
    let left_over = row.len() % I::WIDTH;
    if left_over > 0 {
        // The last vector is moved back to fit, and drops the lanes that were counted already.
        let (last, counted) = (load(&row[row.len() - I::WIDTH..]), Pack::constant((I::WIDTH - left_over) as f64));
        sums[1] = kernel.add(sums[1], counted.if_greater(Pack([I::from_fn(|lane| lane as f64)]), zero, last));
    }
    total::<I, MAX>(sums)
}

/// [`Kernel::move_and_weigh`], in vectors of at most eight lanes.
#[inline(always)]
pub(crate) fn move_and_weigh<'a, I: Vector, V: Vector, const U: usize>(
    groups: &mut [[Pack<V, U>; 8]],
    [factor, term]: [Pack<V, U>; 2],
    bytes: &[u8],
    weights: impl Fn(u8) -> &'a [Pack<V, U>; 8],
) -> f64 {
    let factor_and_term = [Pack::constant(factor.lane(0)), Pack::constant(term.lane(0))];
    // Four running sums take turns, so that the additions overlap.
    let mut sums = [Pack::<I, 1>::constant(0.0); 4];
    let (fours, rest) = groups.as_chunks_mut::<4>();
    for (groups, bytes) in fours.iter_mut().zip(bytes.as_chunks::<4>().0) {
        for at in 0..4 {
            sums[at] = sums[at] + move_group(&mut groups[at], factor_and_term, weights(bytes[at]));
        }
    }
    for (group, &byte) in rest.iter_mut().zip(&bytes[4 * fours.len()..]) {
        sums[0] = sums[0] + move_group(group, factor_and_term, weights(byte));
    }
    total::<I, false>(sums)
}

/// Moves and weighs eight cells, and returns their vectors' sum.
#[inline(always)]
fn move_group<I: Vector, V: Vector, const U: usize>(
    group: &mut [Pack<V, U>; 8],
    [factor, term]: [Pack<I, 1>; 2],
    weights: &[Pack<V, U>; 8],
) -> Pack<I, 1> {
    let mut sum = Pack::constant(-0.0);
    for (cells, weights) in group.chunks_exact_mut(I::WIDTH).zip(weights.chunks_exact(I::WIDTH)) {
        let moved = load::<I, V, U>(cells).mul_add(factor, term) * load(weights);
        let mut copy = [Pack::<V, U>::constant(0.0); crate::WIDEST];
        for lane in 0..I::WIDTH {
            copy[lane] = Pack::constant(moved.lane(lane));
        }
        cells.copy_from_slice(&copy[..I::WIDTH]);
        sum = sum + moved;
    }
    sum
}

/// The sum of all lanes of some running `sums`. The next step waits for it, so they are added in pairs.
#[inline(always)]
fn total<I: Vector, const MAX: bool>(sums: [Pack<I, 1>; 4]) -> f64 {
    let kernel = Simd::<I, 1, MAX>::new();
    let [lanes] = kernel.add(kernel.add(sums[0], sums[1]), kernel.add(sums[2], sums[3])).0;
    let scalar = Simd::<f64, 1, MAX>::new();
    let mut parts = [Pack([0.0]); crate::WIDEST];
    // Left to see that single lanes are read, the compiler would run the loops above on single lanes too.
    let lanes = std::hint::black_box(&lanes);
    for lane in 0..I::WIDTH {
        parts[lane] = Pack([lanes.lane(lane)]);
    }
    let mut width = I::WIDTH / 2;
    while width > 0 {
        for lane in 0..width {
            parts[lane] = scalar.add(parts[lane], parts[lane + width]);
        }
        width /= 2;
    }
    parts[0].0[0]
}

/// The first cells of a row, one in each lane.
#[inline(always)]
pub(crate) fn load<I: Vector, V: Vector, const U: usize>(row: &[Pack<V, U>]) -> Pack<I, 1> {
    // The compiler makes one load of a copy, where it would read the row in pieces.
    let mut cells = [Pack::<V, U>::constant(0.0); crate::WIDEST];
    cells[..I::WIDTH].copy_from_slice(&row[..I::WIDTH]);
    Pack([I::from_fn(|lane| cells[lane].lane(0))])
}
