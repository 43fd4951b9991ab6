//! The sufficient statistics of a set of normal distributions.
//!
//! Each distribution has, for every column, a weight and a sum, and then the sums of squares (or of the lower
//! triangle of products). All are taken about its present mean, so an offset in the data costs no digits.

use super::{Gaps, Normals};
use crate::buffer::aligned;
use crate::data::Sequence;
use crate::numerics::{BATCH, BatchRow, has_missing};

/// Partial sums that run side by side. Their number is fixed, so every processor adds in the same order.
const LANES: usize = 8;
type Lanes = [f64; LANES];

#[inline(always)]
fn total(lanes: Lanes) -> f64 {
    // If the compiler sees these pairs, it narrows the loops that feed them to two lanes.
    let lanes = std::hint::black_box(lanes);
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

#[inline(always)]
fn sum(values: &[Lanes]) -> f64 {
    let mut sums = [0.0; LANES];
    for values in values {
        for lane in 0..LANES {
            sums[lane] += values[lane];
        }
    }
    total(sums)
}

/// The dot products of each of `left` with the first `COLUMNS` of the equally long columns in `right`.
#[inline(always)]
fn dots<const COLUMNS: usize>(left: [&[Lanes]; 2], right: &[Lanes]) -> [[Lanes; 2]; COLUMNS] {
    let length = left[0].len();
    let columns: [&[Lanes]; COLUMNS] = std::array::from_fn(|column| &right[column * length..][..length]);
    let mut sums = [[[0.0; LANES]; 2]; COLUMNS];
    for (at, (upper, lower)) in left[0].iter().zip(&left[1][..length]).enumerate() {
        for column in 0..COLUMNS {
            // `for_each` may not be inlined, and would then run without the caller's vectors.
            for lane in 0..LANES {
                sums[column][0][lane] += upper[lane] * columns[column][at][lane];
                sums[column][1][lane] += lower[lane] * columns[column][at][lane];
            }
        }
    }
    // If the compiler sees how the lanes are added up, it narrows the loop above.
    std::hint::black_box(sums)
}

/// The weighted sums of the distances from `mean` and of their squares.
#[inline(always)]
fn two_moments(values: &[Lanes], weights: &[Lanes], mean: f64) -> [f64; 2] {
    let (mut first, mut second) = ([0.0; LANES], [0.0; LANES]);
    for (values, weights) in values.iter().zip(weights) {
        for lane in 0..LANES {
            let distance = values[lane] - mean;
            first[lane] += weights[lane] * distance;
            second[lane] += weights[lane] * distance * distance;
        }
    }
    [total(first), total(second)]
}

/// The weight of the values that are not missing, and their [`two_moments`].
#[inline(always)]
fn three_moments(values: &[Lanes], weights: &[Lanes], mean: f64) -> [f64; 3] {
    let (mut count, mut first, mut second) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
    for (values, weights) in values.iter().zip(weights) {
        for lane in 0..LANES {
            // A mask stays in vectors, where a choice between floats becomes a branch.
            let mask = u64::from(!values[lane].is_nan()).wrapping_neg();
            let weight = f64::from_bits(weights[lane].to_bits() & mask);
            let distance = f64::from_bits((values[lane] - mean).to_bits() & mask);
            count[lane] += weight;
            first[lane] += weight * distance;
            second[lane] += weight * distance * distance;
        }
    }
    [total(count), total(first), total(second)]
}

/// The length to which the weights of a batch of `steps` are padded with zeros.
pub(crate) fn padded(steps: usize) -> usize {
    steps.next_multiple_of(LANES)
}

impl Normals {
    /// The number of statistics of one distribution.
    pub(crate) fn stride(&self) -> usize {
        2 * self.width + self.spread_size()
    }

    pub(crate) fn statistics(&self) -> usize {
        self.count() * self.stride()
    }

    /// The scratch memory that [`Normals::accumulate`] needs.
    pub(crate) fn moments_scratch(&self) -> usize {
        2 * BATCH * self.width
    }

    /// Adds a batch, with a row of weights for each distribution. It may overwrite them.
    pub(crate) fn accumulate(
        &self,
        batch: Sequence<'_>,
        weights: &mut [BatchRow],
        sums: &mut [f64],
        scratch: &mut [f64],
    ) {
        let (steps, length) = (batch.steps(), padded(batch.steps()));
        let (values, distances) = scratch.split_at_mut(self.width * length);
        for (column, values) in values.chunks_exact_mut(length).enumerate() {
            values[..steps].copy_from_slice(batch.numbers(column));
            values[steps..].fill(0.0);
        }
        weights.iter_mut().for_each(|weights| weights[steps..length].fill(0.0));
        let normals =
            weights.iter_mut().map(|row| &mut row[..length]).zip(sums.chunks_exact_mut(self.stride())).enumerate();
        if self.full {
            let gaps = Gaps::find(&values.chunks_exact(length).collect::<Vec<_>>());
            let distances = &mut distances[..values.len()];
            normals
                .for_each(|(normal, (weights, sums))| self.add_full(normal, values, &gaps, weights, sums, distances));
        } else {
            let has_gaps = has_missing(values);
            normals.for_each(|(normal, (weights, sums))| self.add_diagonal(normal, values, has_gaps, weights, sums));
        }
    }

    fn add_diagonal(&self, normal: usize, values: &[f64], has_gaps: bool, weights: &[f64], sums: &mut [f64]) {
        let weights = weights.as_chunks().0;
        let columns = values.as_chunks().0.chunks_exact(weights.len()).zip(self.mean(normal));
        hmm_vector::fastest(
            #[inline(always)]
            || {
                let weight = sum(weights);
                if weight == 0.0 {
                    return;
                }
                for (column, (values, &mean)) in columns.enumerate() {
                    let [count, first, second] = if has_gaps {
                        three_moments(values, weights, mean)
                    } else {
                        let [first, second] = two_moments(values, weights, mean);
                        [weight, first, second]
                    };
                    sums[column] += count;
                    sums[self.width + column] += first;
                    sums[2 * self.width + column] += second;
                }
            },
        );
    }

    fn add_full(
        &self,
        normal: usize,
        values: &[f64],
        gaps: &Gaps,
        weights: &mut [f64],
        sums: &mut [f64],
        distances: &mut [f64],
    ) {
        if weights.iter().all(|&weight| weight == 0.0) {
            return;
        }
        let length = weights.len();
        let (counts, sums) = sums.split_at_mut(self.width);
        let (first, second) = sums.split_at_mut(self.width);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                let columns = distances.chunks_exact_mut(length).zip(values.chunks_exact(length));
                for ((distances, values), &mean) in columns.zip(self.mean(normal)) {
                    distances.iter_mut().zip(values).for_each(|(distance, value)| *distance = value - mean);
                }
            },
        );
        self.fill_gaps(normal, gaps, distances, weights, (second, self.width));
        let weight = crate::numerics::total(weights);
        counts.iter_mut().for_each(|count| *count += weight);
        add_products(distances, weights, first, second);
    }
}

/// Adds the weighted sum of each of `rows[row * weights.len() + step]` to `first`, and those of their products to the
/// lower triangle of the matrix `second`. The rows must be [`padded`].
pub(crate) fn add_products(rows: &[f64], weights: &[f64], first: &mut [f64], second: &mut [f64]) {
    let mut weighted = [0.0; 2 * BATCH + LANES];
    let weighted = aligned(&mut weighted)[..2 * weights.len()].as_chunks_mut().0;
    hmm_vector::fastest(
        #[inline(always)]
        || add_lane_products(rows.as_chunks().0, weights.as_chunks().0, first, second, weighted),
    );
}

/// Takes two rows at a time against a few others, since one product alone would wait for its loads and additions.
#[inline(always)]
fn add_lane_products(rows: &[Lanes], weights: &[Lanes], first: &mut [f64], second: &mut [f64], weighted: &mut [Lanes]) {
    let (chunks, width) = (weights.len(), first.len());
    for (top, pair) in (0..).step_by(2).zip(rows.chunks(2 * chunks)) {
        let end = top + pair.len() / chunks;
        for ((values, weighted), first) in pair.chunks(chunks).zip(weighted.chunks_mut(chunks)).zip(&mut first[top..]) {
            let factors = values.as_flattened().iter().zip(weights.as_flattened());
            for (product, (value, weight)) in weighted.as_flattened_mut().iter_mut().zip(factors) {
                *product = value * weight;
            }
            *first += sum(weighted);
        }
        let left = [&weighted[..chunks], &weighted[chunks..]];
        let mut column = 0;
        while column < end {
            let right = &rows[column * chunks..];
            let sums: &[[Lanes; 2]] = match end - column {
                1 => &dots::<1>(left, right),
                2 | 4 => &dots::<2>(left, right),
                _ => &dots::<3>(left, right),
            };
            for sums in sums {
                for row in top.max(column)..end {
                    second[row * width + column] += total(sums[row - top]);
                }
                column += 1;
            }
        }
    }
}
