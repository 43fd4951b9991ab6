//! Families whose columns are independent given the state.

use std::fmt::Debug;
use std::ops::Range;

use crate::bound::grown;
use crate::error::Result;
use crate::family::Family;
use crate::kind::{Domain, Kind};
use crate::parameters::Reader;
use crate::sequence::Sequence;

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
}
