//! Families whose columns are independent given the state.

use std::ops::Range;
use std::sync::Arc;

use super::count_table::{CountTables, fill_terms};
use super::lookup::Lookup;
use super::regression::Regression;
use super::spread::has_spread_effects;
use super::steps::{Steps, add_log_densities, averages, term_count, write_terms};
use crate::buffer::{grown, grown_rows};
use crate::data::{Domain, Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::family::Family;
use crate::families::family::RowSampler;
use crate::families::univariate::{Estimate, Univariate, checked, links, range, tails_anywhere};
use crate::families::update::{NO_DATA, Update, is_narrow_by_chance};
use crate::numerics::{BatchRow, Tails, add_weighted_sums, for_batches, total};
use crate::parameters::{KeyLink, Parameters, Reader};
use crate::random::Random;
use crate::scoring::add_scaled;

/// The [`Family`] with a [`Univariate`] distribution for each state and column.
#[derive(Debug)]
pub struct Independent<D> {
    /// `cells[state * width + column]`.
    cells: Vec<D>,
    domains: Vec<Domain>,
    bounded: bool,
    /// One for each column, if they hold counts.
    tables: Vec<CountTables>,
}

impl<D: Univariate> Independent<D> {
    /// The statistics of one cell: its weight, then its sums.
    fn stride() -> usize {
        1 + term_count::<D>()
    }

    fn states(&self) -> usize {
        self.cells.len() / self.domains.len()
    }

    fn cell(&self, state: usize, column: usize) -> &D {
        &self.cells[state * self.domains.len() + column]
    }

    /// Adds one column's log-densities to `logs[state * steps + step]`. `scratch` has two numbers for each step.
    fn add_column(&self, column: usize, values: &[f64], logs: &mut [f64], scratch: &mut [f64]) {
        let Some(steps) = Steps::new(values, None) else { return };
        let (shared, with_stand_ins) = scratch.split_at_mut(steps.len());
        steps.write_shared::<D>(shared);
        for (state, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
            let target = if steps.has_missing() { &mut *with_stand_ins } else { &mut *logs };
            if steps.has_missing() {
                target.fill(0.0);
            }
            let cell = self.cell(state, column);
            hmm_vector::fastest(
                #[inline(always)]
                || add_log_densities(cell, &steps.values, shared, target),
            );
            if steps.has_missing() {
                steps.clear_missing(with_stand_ins);
                add_scaled(logs, 1.0, with_stand_ins);
            }
        }
    }

    /// Finds one column's log-densities in its table, if that pays.
    fn look_up<'a>(&'a self, column: usize, counts: &[f64], places: &'a mut [f64]) -> Option<Lookup<'a>> {
        let fill = |counts: &[f64], _: &[f64], table: &mut [f64]| {
            self.add_column(column, counts, table, &mut vec![0.0; 2 * counts.len()]);
        };
        self.tables[column].log_densities.find(counts, None, places, &fill)
    }

    #[inline(never)]
    fn write_terms(&self, state: usize, column: usize, steps: &Steps<'_>, rows: &mut [BatchRow]) {
        let cell = self.cell(state, column);
        hmm_vector::fastest(
            #[inline(always)]
            || write_terms(cell, &steps.values, rows),
        );
    }

    /// Adds one column of a batch to the statistics. `scratch` has a row for each term, and two more.
    fn accumulate_column(
        &self,
        column: usize,
        values: &[f64],
        weights: &[BatchRow],
        statistics: &mut [f64],
        scratch: &mut [BatchRow],
    ) {
        let (Some(steps), [places, copy, terms @ ..]) = (Steps::new(values, None), scratch) else { return };
        let write =
            |state: usize, steps: &Steps<'_>, rows: &mut [BatchRow]| self.write_terms(state, column, steps, rows);
        let fill = |counts: &[f64], trials: &[f64], table: &mut [f64]| {
            fill_terms([counts, trials], term_count::<D>(), table, &write);
        };
        let table = self.tables.get(column).and_then(|tables| tables.terms.as_ref());
        let lookup = table.and_then(|table| table.find(values, None, &mut places[..steps.len()], &fill));
        for (state, weights) in weights.iter().enumerate() {
            match &lookup {
                Some(lookup) => lookup.write(state, terms),
                None => write(state, &steps, terms),
            }
            let weights = steps.present_weights(weights, copy);
            let sums = &mut statistics[(state * self.domains.len() + column) * Self::stride()..][..Self::stride()];
            sums[0] += total(weights);
            add_weighted_sums(&mut sums[1..], weights, terms);
        }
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
        let tables =
            (0..width).map_while(|_| CountTables::new::<D>(reader.states(), term_count::<D>(), width)).collect();
        Ok(Self { bounded: cells.iter().all(|cell| cell.safe_range().is_some()), cells, domains, tables })
    }

    fn conditional_keys() -> Vec<&'static str> {
        let takes_exposure = D::MEAN.is_some_and(|(_, link)| link.is_log());
        let keys = [
            ("effects", D::MEAN.is_some()),
            ("spread_effects", D::WITH_SPREAD_EFFECTS.is_some()),
            ("exposure", takes_exposure),
            ("trials", D::HAS_TRIALS),
        ];
        keys.into_iter().filter_map(|(key, applies)| applies.then_some(key)).collect()
    }

    fn read_conditional(reader: &mut Reader<'_>) -> Result<Option<Arc<dyn Family>>> {
        if let Some(read) = D::WITH_SPREAD_EFFECTS.filter(|_| has_spread_effects(reader)) {
            return read(reader);
        }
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
        if steps.is_empty() {
            return;
        }
        self.tables.iter().for_each(|tables| tables.expect(sequence.steps()));
        let length = steps.len();
        let (scratch, places) = grown(scratch, (2 + self.tables.len()) * length).split_at_mut(2 * length);
        let values = |column: usize| &sequence.numbers(column)[steps.clone()];
        let look_up = |(column, places)| self.look_up(column, values(column), places);
        // The columns are added in their order, whichever of them have tables, so that the sum has the same bits.
        let lookups: Vec<Option<Lookup<'_>>> = places.chunks_exact_mut(length).enumerate().map(look_up).collect();
        let leading: Vec<Lookup<'_>> = lookups.iter().map_while(|&lookup| lookup).collect();
        match leading.len() {
            0 => logs.fill(0.0),
            _ => Lookup::write_sums(&leading, logs),
        }
        let mut terms = Vec::new();
        for column in leading.len()..self.width() {
            if let Some(&Some(lookup)) = lookups.get(column) {
                Lookup::write_sums(&[lookup], grown(&mut terms, logs.len()));
                add_scaled(logs, 1.0, &terms);
            } else {
                self.add_column(column, values(column), logs, scratch);
            }
        }
    }

    fn is_bounded(&self) -> bool {
        self.bounded
    }

    fn mean(&self, state: usize, column: usize) -> Option<f64> {
        self.cell(state, column).mean()
    }

    fn variance(&self, state: usize, column: usize) -> Option<f64> {
        self.cell(state, column).variance()
    }

    fn spread(&self, state: usize, column: usize) -> Option<f64> {
        self.cell(state, column).spread()
    }

    fn tails(&self, state: usize, column: usize, _: &[f64], row: &[f64]) -> Option<Tails> {
        tails_anywhere(self.cell(state, column), row[column])
    }

    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        row.iter_mut().zip(&self.cells[state * self.width()..]).for_each(|(value, cell)| *value = cell.sample(random));
    }

    fn sampler(&self) -> RowSampler<'_> {
        let samplers: Vec<_> = self.cells.iter().map(D::sampler).collect();
        std::sync::Arc::new(move |state, random, row| {
            let of_state = &samplers[state * row.len()..];
            row.iter_mut().zip(of_state).for_each(|(value, draw)| *value = draw(random));
        })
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
        scratch: &mut Vec<f64>,
    ) {
        let block = sequence.slice(steps);
        let (weights, scratch) = grown_rows(scratch, self.states() + 2 + term_count::<D>()).split_at_mut(self.states());
        for_batches(posteriors, weights, &mut |batch, weights| {
            for column in 0..self.width() {
                self.accumulate_column(column, &block.numbers(column)[batch.clone()], weights, statistics, scratch);
            }
        });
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
                cell.maximise(
                    averages::<D>(&statistics[1..], statistics[0]),
                    &mut Estimate { update, state, column, weight, spread },
                );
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
            let slopes = cell.gradient(averages::<D>(&statistics[1..], statistics[0]))?;
            arrays.iter_mut().zip(slopes).for_each(|(array, slope)| array.push(statistics[0] * slope));
        }
        Some(arrays)
    }
}
