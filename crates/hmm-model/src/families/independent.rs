//! Families whose columns are independent given the state.

use std::fmt::Debug;
use std::ops::Range;

use crate::bound::grown;
use crate::error::Result;
use crate::family::Family;
use crate::kind::{Domain, Kind};
use crate::parameters::{Parameters, Reader};
use crate::sample::Random;
use crate::sequence::Sequence;
use crate::summary::Summary;
use crate::update::{IsFree, NO_DATA, Smoothing, Update, is_thin};

/// A distribution of one number. [`Independent`] makes it a [`Family`] over any number of columns.
///
/// No method meets a missing value, or one outside the [`DOMAIN`](Self::DOMAIN).
pub trait Univariate: Debug + Send + Sync + Sized + 'static {
    /// The value of `family` in a model file.
    const NAME: &'static str;
    /// The parameters. A model file holds each as `[state][column]`.
    const KEYS: &'static [&'static str];
    /// The values that the distribution is defined on.
    const DOMAIN: Domain;

    /// The sufficient statistics: an array of sums, such as `[f64; 2]`. The total weight is kept apart.
    type Sums: Default + AsRef<[f64]> + AsMut<[f64]>;

    /// From finite parameters in the order of [`KEYS`](Self::KEYS). An error is the key at fault and what it
    /// must be, such as `("rates", "above 0")`.
    fn new(parameters: &[f64]) -> std::result::Result<Self, (&'static str, &'static str)>;

    /// A term that depends on the value alone, and so is computed once for all states.
    #[inline(always)]
    fn shared(_value: f64) -> f64 {
        0.0
    }

    /// The log-density of a value, given its [`shared`](Self::shared) term.
    fn log_density(&self, value: f64, shared: f64) -> f64;

    /// The lowest and highest value between which every log-density is −∞ or within ±1e270, if that is known.
    /// Otherwise binding a sequence computes them all once to check.
    fn safe_range(&self) -> Option<[f64; 2]> {
        None
    }

    /// Adds each value's [`log_density`](Self::log_density), skipping the missing ones, which are NaN.
    #[inline(always)]
    fn add_log_densities(&self, values: &[f64], shared: &[f64], logs: &mut [f64]) {
        for ((log, &value), &shared) in logs.iter_mut().zip(values).zip(shared) {
            *log += if value.is_nan() { 0.0 } else { self.log_density(value, shared) };
        }
    }

    /// The mean, if there is one.
    fn mean(&self) -> Option<f64>;

    /// The variance, or a measure like it, if the distribution can shrink onto single values.
    fn spread(&self) -> Option<f64> {
        None
    }

    /// Draws a value.
    fn sample(&self, random: &mut Random) -> f64;

    /// Rough but valid parameters for a column, in the order of [`KEYS`](Self::KEYS).
    fn guess(column: &Summary) -> Vec<f64>;

    /// What one value adds to the sums, before it is weighted.
    fn terms(&self, value: f64) -> Self::Sums;

    /// The M-step, given the weighted average of each of the [`terms`](Self::terms).
    fn maximise(&self, averages: Self::Sums, estimate: &mut Estimate<'_, '_>);
}

/// The parameters of one state and column, which [`Univariate::maximise`] sets.
pub struct Estimate<'a, 'b> {
    update: &'a mut Update<'b>,
    state: usize,
    column: usize,
    weight: f64,
}

impl Estimate<'_, '_> {
    /// Sets a parameter, unless it is held fixed.
    pub fn set(&mut self, key: &str, value: f64) {
        if let Some(row) = self.update.row(key, self.state) {
            row[self.column] = value;
        }
    }

    /// Whether a parameter is estimated, rather than held fixed.
    pub fn is_free(&self, key: &str) -> bool {
        self.update.is_free(key, self.state)
    }

    /// The expected number of values in this state.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// How counts are to become probabilities.
    pub fn smoothing(&self) -> Smoothing {
        self.update.smoothing()
    }

    /// The least variance of a sound state; see [`Summary::floor`].
    pub fn floor(&self) -> f64 {
        self.update.column(self.column).floor()
    }

    /// Reports that the state has shrunk onto a few values, where the likelihood has no maximum.
    pub fn collapse(&mut self) {
        self.update.collapse(self.state, self.column);
    }
}

/// The [`Family`] with a [`Univariate`] distribution for each state and column.
#[derive(Debug)]
pub struct Independent<D> {
    /// `cells[state * width + column]`.
    cells: Vec<D>,
    domains: Vec<Domain>,
    bounded: bool,
}

impl<D: Univariate> Independent<D> {
    /// The statistics of one cell: its weight, then its sums.
    fn stride() -> usize {
        1 + D::Sums::default().as_ref().len()
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &D> {
        self.cells[column..].iter().step_by(self.domains.len())
    }
}

impl<D: Univariate> Family for Independent<D> {
    fn name() -> &'static str {
        D::NAME
    }

    fn keys() -> &'static [&'static str] {
        D::KEYS
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let width = D::KEYS.first().map_or(Ok(1), |key| reader.length(key, 1))?;
        let arrays =
            D::KEYS.iter().map(|key| reader.numbers(key, &[(width, "columns")])).collect::<Result<Vec<_>>>()?;
        let cell = |at: usize| {
            let parameters: Vec<f64> = arrays.iter().map(|array| array[at]).collect();
            D::new(&parameters).map_err(|(key, wanted)| {
                let value = D::KEYS.iter().position(|known| *known == key).map(|index| parameters[index]);
                let value = value.map(|value| format!(", not {}", crate::error::shown(value))).unwrap_or_default();
                reader.error(key, Some(at / width), format!("each must be {wanted}{value}"))
            })
        };
        let cells = (0..reader.states() * width).map(cell).collect::<Result<Vec<D>>>()?;
        let mut domains = vec![D::DOMAIN; width];
        for (at, cell) in cells.iter().enumerate() {
            if let Some([low, high]) = cell.safe_range() {
                domains[at % width] = domains[at % width].within(low, high);
            }
        }
        Ok(Self { bounded: cells.iter().all(|cell| cell.safe_range().is_some()), cells, domains })
    }

    fn width(&self) -> usize {
        self.domains.len()
    }

    fn kind(&self, column: usize) -> Kind<'_> {
        Kind::Numbers(self.domains[column])
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        let shared = grown(scratch, steps.len());
        logs.fill(0.0);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for column in 0..self.width() {
                    let values = &sequence.numbers(column)[steps.clone()];
                    for (shared, &value) in shared.iter_mut().zip(values) {
                        *shared = if value.is_nan() { 0.0 } else { D::shared(value) };
                    }
                    for (cell, logs) in self.column(column).zip(logs.chunks_exact_mut(steps.len())) {
                        cell.add_log_densities(values, shared, logs);
                    }
                }
            },
        );
    }

    fn is_bounded(&self) -> bool {
        self.bounded
    }

    fn mean(&self, state: usize, column: usize) -> Option<f64> {
        self.cells[state * self.width() + column].mean()
    }

    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        row.iter_mut().zip(&self.cells[state * self.width()..]).for_each(|(value, cell)| *value = cell.sample(random));
    }

    fn guess(reader: &mut Reader<'_>, columns: &[Summary]) -> Result<Parameters> {
        let guesses: Vec<Vec<f64>> = columns.iter().map(D::guess).collect();
        Ok(D::KEYS.iter().enumerate().fold(reader.given(), |parameters, (index, key)| {
            let row: Vec<f64> = guesses.iter().filter_map(|guess| guess.get(index).copied()).collect();
            parameters.with(key, reader.in_every_state(&[columns.len()], &row))
        }))
    }

    fn statistics(&self) -> usize {
        self.cells.len() * Self::stride()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        _: &mut Vec<f64>,
    ) {
        let (width, states) = (self.width(), self.cells.len() / self.width());
        for (at, (cell, statistics)) in self.cells.iter().zip(statistics.chunks_mut(Self::stride())).enumerate() {
            let (mut total, mut sums) = (0.0, D::Sums::default());
            let values = &sequence.numbers(at % width)[steps.clone()];
            for (&value, &weight) in values.iter().zip(posteriors[at / width..].iter().step_by(states)) {
                if weight > 0.0 && !value.is_nan() {
                    total += weight;
                    let terms = cell.terms(value);
                    sums.as_mut().iter_mut().zip(terms.as_ref()).for_each(|(sum, term)| *sum += weight * term);
                }
            }
            statistics.iter_mut().zip([total].iter().chain(sums.as_ref())).for_each(|(sum, term)| *sum += term);
        }
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let mut pooled = vec![(0.0, 0.0); self.width()];
        for (at, (cell, statistics)) in self.cells.iter().zip(statistics.chunks(Self::stride())).enumerate() {
            let (weight, sum) = &mut pooled[at % self.width()];
            (*weight, *sum) = (*weight + statistics[0], *sum + statistics[0] * cell.spread().unwrap_or(0.0));
        }
        for (at, (cell, statistics)) in self.cells.iter().zip(statistics.chunks(Self::stride())).enumerate() {
            let (state, column, weight) = (at / self.width(), at % self.width(), statistics[0]);
            if cell.spread().is_some_and(|spread| is_thin(weight, 0, spread, pooled[column].1 / pooled[column].0))
                && D::KEYS.iter().all(|key| update.is_free(key, state))
            {
                update.collapse(state, column);
            }
            if weight >= NO_DATA {
                let mut averages = D::Sums::default();
                averages.as_mut().iter_mut().zip(&statistics[1..]).for_each(|(average, sum)| *average = sum / weight);
                cell.maximise(averages, &mut Estimate { update, state, column, weight });
            }
        }
    }

    fn free_parameters(&self, is_free: IsFree<'_>) -> usize {
        (0..self.cells.len()).map(|at| D::KEYS.iter().filter(|key| is_free(key, at / self.width())).count()).sum()
    }
}
