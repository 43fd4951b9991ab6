//! Steps at which some of a normal distribution's columns are missing.
//!
//! Order the columns with the observed ones first, and take the Cholesky factor of the covariance. Its first columns
//! give the density of what is observed and the expectation of the rest; its last corner gives the covariance that is
//! left. A few patterns of gaps make up most data, so each pattern's factor is kept.

use std::sync::{PoisonError, RwLock};

use nalgebra::{Cholesky, DMatrix};
use rustc_hash::FxHashMap;

use super::{Normals, SINGULAR};
use crate::data::Sequence;
use crate::numerics::{BATCH, LOG_TWO_PI, has_missing};
use crate::scoring::add_scaled;

/// The factors that one part keeps hold about this many numbers at most.
const MOST_NUMBERS: usize = 1 << 22;

/// One distribution's marginals, by their missing columns.
pub(super) type Marginals = RwLock<FxHashMap<Vec<usize>, Marginal>>;

#[derive(Debug)]
pub(super) struct Marginal {
    observed: Vec<usize>,
    /// The inverse of each observed column's diagonal entry in the factor.
    gains: Vec<f64>,
    factor: DMatrix<f64>,
    /// The log-density at the mean.
    peak: f64,
}

impl Marginal {
    fn new(covariance: &[f64], width: usize, missing: &[usize]) -> Self {
        let observed: Vec<usize> = (0..width).filter(|column| missing.binary_search(column).is_err()).collect();
        let order = [&observed, missing].concat();
        let deviations: Vec<f64> = order.iter().map(|column| covariance[column * (width + 1)].sqrt()).collect();
        let correlation = |a: usize, b: usize| covariance[order[a] * width + order[b]] / deviations[a] / deviations[b];
        // A matrix that was just regular in one order may round to a singular one in another.
        let mut factor = Cholesky::new_with_substitute(DMatrix::from_fn(width, width, correlation), SINGULAR)
            .expect("a positive substitute makes every pivot positive")
            .unpack();
        factor.row_iter_mut().zip(&deviations).for_each(|(mut row, deviation)| row *= *deviation);
        let gains: Vec<f64> = (0..observed.len()).map(|at| 1.0 / factor[(at, at)]).collect();
        let peak = gains.iter().fold(0.0, |peak, &gain| peak + libm::log(gain) - LOG_TWO_PI / 2.0);
        Self { observed, gains, factor, peak }
    }

    /// Returns the log-density of the observed columns' distances from the mean. Leaves the expected distances of the
    /// missing ones, negated, at the end of `rest`.
    #[inline(always)]
    fn condition(&self, distance: impl Fn(usize) -> f64, rest: &mut [f64]) -> f64 {
        rest.fill(0.0);
        let mut squares = 0.0;
        let columns = self.factor.as_slice().chunks_exact(rest.len());
        for (at, ((&column, gain), factors)) in self.observed.iter().zip(&self.gains).zip(columns).enumerate() {
            let white = (distance(column) + rest[at]) * gain;
            squares += white * white;
            add_scaled(&mut rest[at + 1..], -white, &factors[at + 1..]);
        }
        self.peak - squares / 2.0
    }

    /// The covariance of two of the missing columns, given the observed ones. `b` is at most `a`.
    fn uncertainty(&self, a: usize, b: usize) -> f64 {
        let first = self.observed.len();
        (first..=first + b).map(|at| self.factor[(first + a, at)] * self.factor[(first + b, at)]).sum()
    }
}

impl Normals {
    /// Calls `each` with every step that has a gap, its missing columns, and their marginal.
    fn for_gaps(&self, normal: usize, gaps: &Gaps, mut each: impl FnMut(usize, &[usize], &Marginal)) {
        let marginals = &self.marginals[normal];
        let read = || marginals.read().unwrap_or_else(PoisonError::into_inner);
        let mut known = read();
        for (step, missing) in gaps.iter() {
            if let Some(marginal) = known.get(missing) {
                each(step, missing, marginal);
                continue;
            }
            drop(known);
            let marginal = Marginal::new(self.spread(normal), self.width, missing);
            each(step, missing, &marginal);
            let mut all = marginals.write().unwrap_or_else(PoisonError::into_inner);
            if all.len() * self.count() * (self.width + 4).pow(2) > MOST_NUMBERS {
                all.clear();
            }
            all.insert(missing.to_vec(), marginal);
            drop(all);
            known = read();
        }
    }

    /// Replaces the log-densities of the steps with gaps by those of their observed columns.
    pub(super) fn marginalise_full(&self, normal: usize, columns: &[&[f64]], gaps: &Gaps, logs: &mut [f64]) {
        let mean = self.mean(normal);
        let mut rest = vec![0.0; self.width];
        self.for_gaps(normal, gaps, |step, _, marginal| {
            logs[step] = marginal.condition(|column| columns[column][step] - mean[column], &mut rest);
        });
    }

    /// Replaces the log-densities that a gap has made NaN by the sums over their observed columns.
    #[inline(always)]
    pub(super) fn marginalise_diagonal(&self, normal: usize, sequence: &Sequence<'_>, logs: &mut [f64]) {
        for (batch, logs) in logs.chunks_mut(BATCH).enumerate() {
            let mut sums = [0.0; BATCH];
            for column in 0..self.width {
                let at = normal * self.width + column;
                let (mean, gain, constant) = (self.means[at], self.whiteners[at], self.constants[at]);
                for (sum, value) in sums.iter_mut().zip(&sequence.numbers(column)[batch * BATCH..]) {
                    let white = (value - mean) * gain;
                    *sum += if value.is_nan() { 0.0 } else { constant - white * white };
                }
            }
            logs.iter_mut().zip(sums).for_each(|(log, sum)| *log = if log.is_nan() { sum } else { *log });
        }
    }

    /// The E-step for gaps. Replaces each missing one of `distances[column * weights.len() + step]` by its expectation,
    /// and adds the weighted covariance that is left to the lower triangle of `products[row * stride + column]`.
    /// A step without any value loses its weight.
    pub(crate) fn fill_gaps(
        &self,
        normal: usize,
        gaps: &Gaps,
        distances: &mut [f64],
        weights: &mut [f64],
        (products, stride): (&mut [f64], usize),
    ) {
        let length = weights.len();
        gaps.iter().filter(|(_, missing)| missing.len() == self.width).for_each(|(step, _)| weights[step] = 0.0);
        if !self.full {
            for (step, missing) in gaps.iter() {
                for &column in missing {
                    distances[column * length + step] = 0.0;
                    products[column * (stride + 1)] += weights[step] * self.variance(normal, column);
                }
            }
            return;
        }
        let mut rest = vec![0.0; self.width];
        self.for_gaps(normal, gaps, |step, missing, marginal| {
            marginal.condition(|column| distances[column * length + step], &mut rest);
            for (a, (&row, negated)) in missing.iter().zip(&rest[marginal.observed.len()..]).enumerate() {
                distances[row * length + step] = -negated;
                for (b, &column) in missing[..=a].iter().enumerate() {
                    products[row * stride + column] += weights[step] * marginal.uncertainty(a, b);
                }
            }
        });
    }
}

/// The steps of a block that have missing values.
pub(crate) struct Gaps {
    /// Each such step, and where its missing columns end in `missing`.
    steps: Vec<(usize, usize)>,
    missing: Vec<usize>,
}

impl Gaps {
    pub fn find(columns: &[&[f64]]) -> Self {
        let mut gaps = Self { steps: Vec::new(), missing: Vec::new() };
        if !columns.iter().any(|values| has_missing(values)) {
            return gaps;
        }
        let mut end = 0;
        for step in 0..columns[0].len() {
            let start = end;
            // Every column is written, and only a missing one is kept, because a branch here is hard to predict.
            gaps.missing.resize(gaps.missing.len().max(end + columns.len()), 0);
            for (column, values) in columns.iter().enumerate() {
                gaps.missing[end] = column;
                end += usize::from(values[step].is_nan());
            }
            if end > start {
                gaps.steps.push((step, end));
            }
        }
        gaps
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &[usize])> {
        self.steps.iter().scan(0, |start, &(step, end)| Some((step, &self.missing[std::mem::replace(start, end)..end])))
    }
}
