//! The location and spread of a numeric column, from which starts and floors take their units.

use serde::{Deserialize, Serialize};

use crate::sequence::Sequence;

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
    /// A small gap between neighbouring distinct values, or 0 if there is none.
    resolution: f64,
}

impl Summary {
    pub(crate) fn of(sequences: &[Sequence<'_>], column: usize) -> Self {
        let values = || sequences.iter().flat_map(|sequence| sequence.numbers(column)).filter(|value| !value.is_nan());
        let Some(&first) = values().next() else { return Self::default() };
        let count = values().count();
        let mean = first + total(sequences, column, |value| value - first) / count as f64;
        let share = 1.0 / count as f64;
        let variance = total(sequences, column, |value| (value - mean) * (value - mean) * share);
        let mut sorted: Vec<f64> = values().step_by(count.div_ceil(SORTED)).copied().collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut gaps: Vec<f64> = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0).collect();
        gaps.sort_unstable_by(f64::total_cmp);
        Self { count, mean, variance, resolution: gaps.get(gaps.len() / 4).copied().unwrap_or(0.0) }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let count = self.count + other.count;
        let (share, shift) = (other.count as f64 / count.max(1) as f64, other.mean - self.mean);
        let variance = (1.0 - share) * (self.variance + share * shift * shift) + share * other.variance;
        let resolution = [self.resolution, other.resolution].into_iter().filter(|gap| *gap > 0.0).reduce(f64::min);
        *self = Self { count, mean: self.mean + share * shift, variance, resolution: resolution.unwrap_or(0.0) };
    }

    /// The variance, or for a constant column a positive stand-in.
    pub fn spread(&self) -> f64 {
        [self.variance, 1e-12 * self.mean * self.mean].into_iter().find(|spread| *spread > 0.0).unwrap_or(1.0)
    }

    /// The variance at which a state counts as collapsed onto one value.
    ///
    /// It follows the gaps between values as well as their spread, so that neither an outlier nor a wide gulf
    /// between states can lift it above a sound state's variance.
    pub fn floor(&self) -> f64 {
        let gap = if self.resolution > 0.0 { self.resolution * self.resolution } else { f64::INFINITY };
        (1e-6 * self.spread().min(gap)).max(f64::MIN_POSITIVE)
    }
}

/// The sum of `term` over the values of a column that are not missing, in partial sums that run side by side.
fn total(sequences: &[Sequence<'_>], column: usize, term: impl Fn(f64) -> f64) -> f64 {
    let mut sums = [0.0; 8];
    let mut add = |values: &[f64]| {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += if value.is_nan() { 0.0 } else { term(value) });
    };
    for sequence in sequences {
        let (whole, rest) = sequence.numbers(column).as_chunks::<8>();
        whole.iter().for_each(|values| add(values));
        add(rest);
    }
    sums.iter().sum()
}
