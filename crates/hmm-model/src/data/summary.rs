//! The location and spread of a numeric column, from which starts and floors take their units.

use serde::{Deserialize, Serialize};

use super::sequence::{Column, Sequence};
use crate::numerics::{float_at, has_missing, rank_of};

/// How many values are sorted to find a column's resolution.
const SORTED: usize = 2048;

/// What the training data hold in one column. All is zero for a column of symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The number of values that are not missing.
    pub count: usize,
    /// Their mean.
    pub mean: f64,
    /// Their mean squared distance from the mean.
    pub variance: f64,
    /// The smallest gap between distinct values, or 0 if there is none.
    resolution: f64,
}

impl Summary {
    pub(crate) fn of(sequences: &[Sequence<'_>], column: usize) -> Self {
        let values = || sequences.iter().flat_map(|sequence| sequence.values(column)).filter(|value| !value.is_nan());
        let Some(first) = values().next() else { return Self::default() };
        let count = total(sequences, column, |_| 1.0);
        let share = 1.0 / count;
        // Taking the first value off keeps the digits of data with a large offset.
        let mean = first + total(sequences, column, |value| value - first) / count;
        let variance = total(sequences, column, |value| (value - mean) * (value - mean) * share);
        let count = count as usize;
        Self { count, mean, variance, resolution: resolution(some_values(sequences, column, count)) }
    }

    /// Takes the mean and the variance again, with a weight for each sequence.
    pub(crate) fn weigh(&mut self, sequences: &[Sequence<'_>], column: usize, weights: &[f64]) {
        let weighted = |term: &dyn Fn(f64) -> f64| -> f64 {
            sequences.chunks(1).zip(weights).map(|(one, weight)| weight * total(one, column, term)).sum()
        };
        let count = weighted(&|_| 1.0);
        if count > 0.0 {
            self.mean += weighted(&|value| value - self.mean) / count;
            self.variance = weighted(&|value| (value - self.mean).powi(2) / count);
        }
    }

    /// Adds the summary of the same column in other data.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.count += other.count;
        let share = other.count as f64 / self.count.max(1) as f64;
        let shift = other.mean - self.mean;
        self.mean += share * shift;
        self.variance = (1.0 - share) * (self.variance + share * shift * shift) + share * other.variance;
        let gaps = [self.resolution, other.resolution].into_iter().filter(|gap| *gap > 0.0);
        self.resolution = gaps.reduce(f64::min).unwrap_or(0.0);
    }

    /// The variance, or for a constant column a positive stand-in.
    pub fn spread(&self) -> f64 {
        [self.variance, 1e-12 * self.mean * self.mean].into_iter().find(|spread| *spread > 0.0).unwrap_or(1.0)
    }

    /// A typical difference between values: the standard deviation, or for a rare indicator the gap from 0 to 1.
    pub(crate) fn typical_difference(&self) -> f64 {
        self.variance.sqrt().max(self.resolution)
    }

    /// The root of the values' mean squared distance from `origin`, or a positive stand-in.
    pub(crate) fn distance_from(&self, origin: f64) -> f64 {
        libm::hypot(self.spread().sqrt(), self.mean - origin)
    }

    /// The least variance that training gives a state: that of rounding to the column's resolution δ, δ² / 12.
    ///
    /// A state that repeats one value would otherwise shrink without end. A bound on the ratio of the variances
    /// would stop that too, but it would also widen a narrow state whose values do vary.
    pub fn floor(&self) -> f64 {
        if self.resolution == 0.0 {
            return self.singular();
        }
        // A column that nearly always has one value varies less than rounding does, and must still be fitted.
        let rounding = self.resolution * self.resolution / 12.0;
        rounding.min(self.spread() / 10.0).max(f64::MIN_POSITIVE)
    }

    /// A variance far below the [`floor`](Self::floor), which is as good as zero.
    pub(crate) fn singular(&self) -> f64 {
        let gap = if self.resolution > 0.0 { self.resolution * self.resolution } else { f64::INFINITY };
        (1e-6 * self.spread().min(gap)).max(f64::MIN_POSITIVE)
    }
}

/// The smallest gap between values that is more than floating-point error, such as that of 0.1 + 0.2 against 0.3.
fn resolution(values: Vec<f64>) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    // Counts need no sorting: no two whole numbers are closer than 1.
    let is_count = |&value: &f64| f64::from(value as u32) == value;
    if values.iter().all(is_count) && values.windows(2).any(|pair| (pair[1] - pair[0]).abs() == 1.0) {
        return 1.0;
    }
    // Integers sort faster than floats, whose order would be worked out again in every comparison.
    let mut ranks: Vec<i64> = values.into_iter().map(rank_of).collect();
    ranks.sort_unstable();
    let values: Vec<f64> = ranks.into_iter().map(float_at).collect();
    let typical = values[values.len() / 4].abs().max(values[3 * values.len() / 4].abs());
    let is_distinct = |pair: &[f64]| pair[1] - pair[0] > 16.0 * f64::EPSILON * typical.max(pair[1].abs());
    // The bits of positive floats are in their order, and the least of integers is found without a branch.
    let gaps = values.windows(2).map(|pair| if is_distinct(pair) { (pair[1] - pair[0]).to_bits() } else { u64::MAX });
    gaps.min().filter(|&gap| gap < u64::MAX).map_or(0.0, f64::from_bits)
}

/// About [`SORTED`] of a column's `count` values, evenly spread.
fn some_values(sequences: &[Sequence<'_>], column: usize, count: usize) -> Vec<f64> {
    let stride = count.div_ceil(SORTED);
    let mut chosen = Vec::with_capacity(count.min(SORTED));
    let mut next = 0;
    for sequence in sequences {
        if let Column::Numbers(values) = sequence.column(column)
            && next < values.len()
            && !has_missing(values)
        {
            chosen.extend(values[next..].iter().step_by(stride));
            next += (values.len() - next).next_multiple_of(stride);
        }
        let values = sequence.strided(column);
        while next < sequence.steps() {
            let value = Some(values.get(next)).filter(|value| !value.is_nan());
            chosen.extend(value);
            next += if value.is_some() { stride } else { 1 };
        }
        next -= sequence.steps();
    }
    chosen
}

/// The sum of `term` over the values of a column that are not missing, in partial sums that run side by side.
fn total(sequences: &[Sequence<'_>], column: usize, term: impl Fn(f64) -> f64) -> f64 {
    #[inline(always)]
    fn add(sums: &mut [f64; 8], values: &[f64], term: impl Fn(f64) -> f64) {
        for (sum, &value) in sums.iter_mut().zip(values) {
            // A mask stays in vectors, where a choice between floats becomes a branch.
            *sum += f64::from_bits(term(value).to_bits() & u64::from(!value.is_nan()).wrapping_neg());
        }
    }
    let mut sums = [0.0; 8];
    for sequence in sequences {
        sequence.for_blocks_of_numbers(column, &mut |_, block| {
            let (whole, rest) = block.as_chunks::<8>();
            sums = hmm_vector::fastest(
                #[inline(always)]
                || {
                    let mut lanes = sums;
                    for values in whole {
                        add(&mut lanes, values, &term);
                    }
                    lanes
                },
            );
            add(&mut sums, rest, &term);
        });
    }
    sums.iter().sum()
}
