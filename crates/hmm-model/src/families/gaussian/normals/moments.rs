//! The sufficient statistics of a set of normal distributions.
//!
//! Each distribution has, for every column, a weight and a sum, and then the sums of squares (or of the lower
//! triangle of products). All are taken about its present mean, so an offset in the data costs no digits.

use nalgebra::DMatrix;

use super::Normals;
use crate::data::Sequence;

/// The most steps that [`Normals::accumulate`] takes at once.
pub(crate) const BATCH: usize = 256;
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
        (0..LANES).for_each(|lane| sums[lane] += values[lane]);
    }
    total(sums)
}

/// Adds to each of `products` the dot product of `left` with the next of the columns in `right`.
#[inline(always)]
fn add_dots<const COLUMNS: usize>(left: &[Lanes], right: &[Lanes], products: &mut [f64; COLUMNS]) {
    let columns: [&[Lanes]; COLUMNS] = std::array::from_fn(|column| &right[column * left.len()..][..left.len()]);
    let mut sums = [[0.0; LANES]; COLUMNS];
    for (at, left) in left.iter().enumerate() {
        for column in 0..COLUMNS {
            (0..LANES).for_each(|lane| sums[column][lane] += left[lane] * columns[column][at][lane]);
        }
    }
    (0..COLUMNS).for_each(|column| products[column] += total(sums[column]));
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
        BATCH * (2 * self.width + 1)
    }

    /// Adds a batch with `weights[normal * padded(steps) + step]`, which it may overwrite.
    pub(crate) fn accumulate(&self, batch: Sequence<'_>, weights: &mut [f64], sums: &mut [f64], scratch: &mut [f64]) {
        let (steps, length) = (batch.steps(), padded(batch.steps()));
        let (values, scratch) = scratch.split_at_mut(self.width * length);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for (column, values) in values.chunks_exact_mut(length).enumerate() {
                    values[..steps].copy_from_slice(batch.numbers(column));
                    values[steps..].fill(0.0);
                }
                if values.iter().fold(0, |any, value| any | u64::from(value.is_nan())) != 0 {
                    self.add_incomplete(&batch, values, weights, sums);
                }
                let (values, chunks) = (values.as_chunks().0, length / LANES);
                let normals = weights.as_chunks().0.chunks_exact(chunks).zip(sums.chunks_exact_mut(self.stride()));
                for (normal, (weights, sums)) in normals.enumerate() {
                    let (weight, mean) = (sum(weights), self.mean(normal));
                    let (counts, sums) = sums.split_at_mut(self.width);
                    let (first, second) = sums.split_at_mut(self.width);
                    counts.iter_mut().for_each(|count| *count += weight);
                    if weight > 0.0 && self.full {
                        add_products(values, weights, mean, first, second, scratch.as_chunks_mut().0);
                    } else if weight > 0.0 {
                        for (column, values) in values.chunks_exact(chunks).enumerate() {
                            let moments = two_moments(values, weights, mean[column]);
                            first[column] += moments[0];
                            second[column] += moments[1];
                        }
                    }
                }
            },
        );
    }

    /// Adds the steps that have a missing value, and takes them out of `values` and `weights`.
    #[inline(never)]
    fn add_incomplete(&self, batch: &Sequence<'_>, values: &mut [f64], weights: &mut [f64], sums: &mut [f64]) {
        let (width, length) = (self.width, padded(batch.steps()));
        let observed = |step: usize| (0..width).filter(|&column| !values[column * length + step].is_nan()).collect();
        let patterns = (0..batch.steps()).map(|step| (observed(step), step));
        let mut patterns: Vec<(Vec<usize>, usize)> =
            patterns.filter(|entry: &(Vec<_>, _)| entry.0.len() < width).collect();
        patterns.sort_unstable();
        for group in patterns.chunk_by(|a, b| a.0 == b.0) {
            let observed = &group[0].0;
            for (normal, sums) in sums.chunks_mut(self.stride()).enumerate() {
                let (mean, regression) = (self.mean(normal), self.regression(normal, observed));
                let mut distances = vec![0.0; width];
                for &(_, step) in group {
                    let weight = std::mem::take(&mut weights[normal * length + step]);
                    let distance = |column: usize| values[column * length + step] - mean[column];
                    let Some((slopes, residual)) = &regression else {
                        for &column in observed {
                            sums[column] += weight;
                            sums[width + column] += weight * distance(column);
                            sums[2 * width + column] += weight * distance(column) * distance(column);
                        }
                        continue;
                    };
                    for row in 0..width {
                        distances[row] = slopes.column(row).iter().zip(observed).map(|(b, &at)| b * distance(at)).sum();
                        sums[row] += weight;
                        sums[width + row] += weight * distances[row];
                        for column in 0..=row {
                            let product = weight * distances[row] * distances[column];
                            sums[(2 + row) * width + column] += product + weight * residual[(row, column)];
                        }
                    }
                }
            }
        }
        values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
    }

    /// Under a matrix, how each column's expected value follows from the `observed` ones, and the covariance
    /// that is left. Without a matrix, or with nothing observed, missing values are simply not counted.
    fn regression(&self, normal: usize, observed: &[usize]) -> Option<(DMatrix<f64>, DMatrix<f64>)> {
        if !self.full || observed.is_empty() {
            return None;
        }
        let covariance = DMatrix::from_row_slice(self.width, self.width, self.spread(normal));
        let rows = covariance.select_rows(observed);
        let slopes = rows.select_columns(observed).cholesky()?.solve(&rows);
        let explained =
            DMatrix::from_fn(self.width, self.width, |row, column| slopes.column(row).dot(&rows.column(column)));
        Some((slopes, covariance - explained))
    }
}

#[inline(always)]
fn add_products(
    values: &[Lanes],
    weights: &[Lanes],
    mean: &[f64],
    first: &mut [f64],
    second: &mut [f64],
    scratch: &mut [Lanes],
) {
    let chunks = weights.len();
    let (weighted, centred) = scratch.split_at_mut(chunks);
    for (row, values) in values.chunks_exact(chunks).enumerate() {
        let outputs = centred[row * chunks..].iter_mut().zip(&mut *weighted);
        for ((centred, weighted), (values, weights)) in outputs.zip(values.iter().zip(weights)) {
            let distances: Lanes = std::array::from_fn(|lane| values[lane] - mean[row]);
            *centred = distances;
            *weighted = std::array::from_fn(|lane| weights[lane] * distances[lane]);
        }
        first[row] += sum(weighted);
        // One dot product alone would wait for its own additions.
        let (fours, rest) = second[row * mean.len()..][..=row].as_chunks_mut::<4>();
        for (at, products) in fours.iter_mut().enumerate() {
            add_dots(weighted, &centred[4 * at * chunks..], products);
        }
        let (pairs, odd) = rest.as_chunks_mut::<2>();
        if let [products] = pairs {
            add_dots(weighted, &centred[4 * fours.len() * chunks..], products);
        }
        if let [product] = odd {
            add_dots(weighted, &centred[row * chunks..], std::array::from_mut(product));
        }
    }
}
