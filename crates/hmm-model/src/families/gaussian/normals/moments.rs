//! The sufficient statistics of a set of normal distributions.
//!
//! Each distribution has, for every column, a weight and a sum, and then the sums of squares (or of the lower
//! triangle of products). All are taken about its present mean, so an offset in the data costs no digits.

use super::{Gaps, Normals, add_products};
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
