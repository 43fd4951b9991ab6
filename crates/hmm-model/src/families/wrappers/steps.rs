//! The loops that take a [`Univariate`] distribution over many steps.
//!
//! A family is written for one value. These loops are compiled with it inlined, for each instruction set, and the
//! compiler puts them in vectors if the family calls nothing but [`math`](crate::math). So that they need no branch, a
//! missing step is computed with the values of one that is present, and its result is dropped.

use std::borrow::Cow;

use crate::families::univariate::Univariate;
use crate::numerics::{BATCH, BatchRow, has_missing};

/// Some steps of one column, of which at least one is present.
pub(super) struct Steps<'a> {
    pub values: Cow<'a, [f64]>,
    /// Each step's trials. For a family without trials they are any numbers.
    pub trials: Cow<'a, [f64]>,
    /// The values as they were given, if any is missing.
    with_gaps: Option<&'a [f64]>,
}

impl<'a> Steps<'a> {
    /// Returns `None` if every value is missing.
    pub fn new(values: &'a [f64], trials: Option<&'a [f64]>) -> Option<Self> {
        let present = values.iter().position(|value| !value.is_nan())?;
        if !has_missing(values) {
            return Some(Self { values: values.into(), trials: trials.unwrap_or(values).into(), with_gaps: None });
        }
        let filled = |column: &[f64]| {
            let mut filled = column.to_vec();
            replace_missing(&mut filled, values, column[present]);
            Cow::from(filled)
        };
        Some(Self { values: filled(values), trials: trials.map_or(values.into(), filled), with_gaps: Some(values) })
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn has_missing(&self) -> bool {
        self.with_gaps.is_some()
    }

    /// Sets each missing step's number to 0.
    pub fn clear_missing(&self, numbers: &mut [f64]) {
        self.with_gaps.into_iter().for_each(|values| replace_missing(numbers, values, 0.0));
    }

    /// Returns the weights with those of the missing steps set to 0, in `copy` if there are any.
    pub fn present_weights<'b>(&self, weights: &'b BatchRow, copy: &'b mut BatchRow) -> &'b [f64] {
        if !self.has_missing() {
            return &weights[..self.len()];
        }
        *copy = *weights;
        self.clear_missing(copy);
        &copy[..self.len()]
    }

    /// Writes the term that all states share at each step.
    #[inline(never)]
    pub fn write_shared<D: Univariate>(&self, shared: &mut [f64]) {
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for ((shared, &value), &trials) in shared.iter_mut().zip(&*self.values).zip(&*self.trials) {
                    *shared = D::shared_in_trials(value, trials);
                }
            },
        );
    }
}

/// Sets each number whose value is missing.
fn replace_missing(numbers: &mut [f64], values: &[f64], stand_in: f64) {
    hmm_vector::fastest(
        #[inline(always)]
        move || {
            for (number, value) in numbers.iter_mut().zip(values) {
                *number = if value.is_nan() { stand_in } else { *number };
            }
        },
    );
}

/// Adds each value's log-density.
///
/// The parameters of this function tell the compiler that the logs overlap nothing, so it keeps `cell` in registers.
#[inline(always)]
pub(super) fn add_log_densities<D: Univariate>(cell: &D, values: &[f64], shared: &[f64], logs: &mut [f64]) {
    for_each_formula(
        cell,
        #[inline(always)]
        move || {
            for ((log, &value), &shared) in logs.iter_mut().zip(values).zip(shared) {
                *log += cell.log_density(value, cell.unmoved(value, shared));
            }
        },
    );
}

/// Writes each value's [`Univariate::unmoved`] terms.
#[inline(always)]
pub(super) fn write_unmoved<D: Univariate>(cell: &D, values: &[f64], shared: &[f64], row: &mut [f64]) {
    for ((slot, &value), &shared) in row.iter_mut().zip(values).zip(shared) {
        *slot = cell.unmoved(value, shared);
    }
}

/// Writes each value's terms, one to a row.
#[inline(always)]
pub(super) fn write_terms<D: Univariate>(cell: &D, values: &[f64], rows: &mut [BatchRow]) {
    let rows = &mut rows[..term_count::<D>()];
    for_each_formula(
        cell,
        #[inline(always)]
        move || {
            for (step, &value) in (0..BATCH).zip(values) {
                rows.iter_mut().zip(cell.terms(value).as_ref()).for_each(|(row, &term)| row[step] = term);
            }
        },
    );
}

/// Runs `work` in one of two copies, in each of which the compiler knows [`Univariate::is_plain`].
#[inline(always)]
fn for_each_formula<D: Univariate>(cell: &D, mut work: impl FnMut()) {
    if cell.is_plain() {
        work();
    } else {
        std::hint::cold_path();
        work();
    }
}

/// The number of a distribution's terms.
#[inline(always)]
pub(super) fn term_count<D: Univariate>() -> usize {
    D::Sums::default().as_ref().len()
}

/// The weighted averages of a distribution's terms, from their sums.
pub(super) fn averages<D: Univariate>(sums: &[f64], weight: f64) -> D::Sums {
    let mut averages = D::Sums::default();
    averages.as_mut().iter_mut().zip(sums).for_each(|(average, sum)| *average = sum / weight.max(f64::MIN_POSITIVE));
    averages
}
