//! Families whose columns are independent given the state.

use std::ops::Range;
use std::sync::Arc;

use super::regression::Regression;
use crate::buffer::grown;
use crate::data::{Domain, Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::family::Family;
use crate::families::univariate::{Estimate, Univariate, checked, links, range, tails_anywhere};
use crate::families::update::{NO_DATA, Update, is_narrow_by_chance};
use crate::numerics::Tails;
use crate::parameters::{KeyLink, Parameters, Reader};
use crate::random::Random;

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

    /// The weighted averages of a cell's terms, from its statistics.
    fn averages(statistics: &[f64]) -> D::Sums {
        let weight = statistics[0].max(f64::MIN_POSITIVE);
        let mut averages = D::Sums::default();
        averages.as_mut().iter_mut().zip(&statistics[1..]).for_each(|(average, sum)| *average = sum / weight);
        averages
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
            checked(reader, at / width, &parameters)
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

    fn conditional_keys() -> Vec<&'static str> {
        let takes_exposure = D::MEAN.is_some_and(|(_, link)| link.is_log());
        let keys = [("effects", D::MEAN.is_some()), ("exposure", takes_exposure), ("trials", D::HAS_TRIALS)];
        keys.into_iter().filter_map(|(key, applies)| applies.then_some(key)).collect()
    }

    fn read_conditional(reader: &mut Reader<'_>) -> Result<Option<Arc<dyn Family>>> {
        if D::HAS_TRIALS || reader.has("exposure") || reader.parameters.covariates().next().is_some() {
            return Ok(Some(Arc::new(Regression::<D>::read(reader)?)));
        }
        Ok(None)
    }

    fn is_separable() -> bool {
        true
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

    fn spread(&self, state: usize, column: usize) -> Option<f64> {
        self.cells[state * self.width() + column].spread()
    }

    fn tails(&self, state: usize, column: usize, _: &[f64], row: &[f64]) -> Option<Tails> {
        tails_anywhere(&self.cells[state * self.width() + column], row[column])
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
            let mut total = 0.0;
            let mut sums = D::Sums::default();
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
        let width = self.width();
        let cells = || self.cells.iter().zip(statistics.chunks(Self::stride())).enumerate();
        let mut column_weights = vec![0.0; width];
        let mut column_spreads = vec![0.0; width];
        for (at, (cell, statistics)) in cells() {
            column_weights[at % width] += statistics[0];
            column_spreads[at % width] += statistics[0] * cell.spread().unwrap_or(0.0);
        }
        for (at, (cell, statistics)) in cells() {
            let (state, column) = (at / width, at % width);
            let weight = statistics[0];
            let spread = cell.spread().unwrap_or(f64::INFINITY);
            let average = column_spreads[column] / column_weights[column];
            if is_narrow_by_chance(weight, 0, spread, average) && D::KEYS.iter().all(|key| update.is_free(key, state)) {
                update.collapse(state, column);
            }
            if weight >= NO_DATA {
                cell.maximise(Self::averages(statistics), &mut Estimate { update, state, column, weight, spread });
            }
        }
    }

    fn may_overshoot(&self) -> bool {
        D::MAY_OVERSHOOT
    }

    fn links(&self) -> Vec<KeyLink> {
        links::<D>()
    }

    fn range(&self, key: &str) -> [f64; 2] {
        range::<D>(key)
    }

    fn gradient(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        let mut arrays = vec![Vec::with_capacity(self.cells.len()); D::KEYS.len()];
        for (cell, statistics) in self.cells.iter().zip(statistics.chunks(Self::stride())) {
            let slopes = cell.gradient(Self::averages(statistics))?;
            arrays.iter_mut().zip(slopes).for_each(|(array, slope)| array.push(statistics[0] * slope));
        }
        Some(arrays)
    }
}
