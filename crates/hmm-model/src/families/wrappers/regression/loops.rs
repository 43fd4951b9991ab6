//! A regression's densities and statistics, a block of steps at a time.
//!
//! Each loop over steps is an inlined function with the distribution and the output as parameters. That tells the
//! compiler that the two do not overlap, which it must know to put the loop in vectors.

use super::{Regression, row_count};
use crate::buffer::grown;
use crate::families::univariate::{Shift, Univariate};
use crate::families::wrappers::count_table::{CountTable, Fill, fill_terms};
use crate::families::wrappers::lookup::Lookup;
use crate::families::wrappers::predictor::PredictorBlock;
use crate::families::wrappers::steps::{Steps, term_count, write_unmoved};
use crate::numerics::{BATCH, BatchRow, add_weighted_sums, total, weigh};
use crate::scoring;

/// Each step's value, and what its covariates do.
#[inline(always)]
fn shifts(steps: &Steps<'_>, [etas, factors]: [&[f64]; 2]) -> impl Iterator<Item = (f64, Shift)> {
    let shifts =
        etas.iter().zip(factors).zip(&*steps.trials).map(|((&eta, &factor), &trials)| Shift { eta, factor, trials });
    steps.values.iter().copied().zip(shifts)
}

impl<D: Univariate> Regression<D> {
    /// Writes `logs[state * steps + step]`.
    pub(super) fn block_log_densities(&self, block: &PredictorBlock<'_>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        let (etas, factors) = grown(scratch, 2 * block.values.len()).split_at_mut(block.values.len());
        let Some(steps) = block.steps() else { return logs.fill(0.0) };
        let fill = |counts: &[f64], trials: &[f64], table: &mut [f64]| self.fill_log_densities(counts, trials, table);
        match self.tables.as_ref().and_then(|tables| self.find(&tables.log_densities, block, etas, &fill)) {
            Some(lookup) if !self.predictor.varies() => return Lookup::write_sums(&[lookup], logs),
            Some(lookup) => Lookup::write_sums(&[lookup], logs),
            None => self.write_unmoved(&steps, logs, etas),
        }
        for (state, row) in logs.chunks_exact_mut(steps.len()).enumerate() {
            self.predictor.write_etas(state, block, etas, factors);
            self.finish_log_densities(state, &steps, etas, factors, row);
        }
    }

    /// Finds a block in a table. `fill` gets the trials of each entry, even if they are fixed.
    fn find<'a>(
        &self,
        table: &'a CountTable,
        block: &PredictorBlock<'_>,
        places: &'a mut [f64],
        fill: Fill<'_>,
    ) -> Option<Lookup<'a>> {
        if self.predictor.has_column_of_trials() {
            return table.find(&block.values, Some(&block.trials), places, fill);
        }
        table.find(&block.values, None, places, &|counts, _, table| {
            fill(counts, &vec![self.predictor.usual_trials(); counts.len()], table);
        })
    }

    /// Writes a row of [unmoved](Univariate::unmoved) terms for each state.
    #[inline(never)]
    fn write_unmoved(&self, steps: &Steps<'_>, rows: &mut [f64], shared: &mut [f64]) {
        steps.write_shared::<D>(shared);
        for (cell, row) in self.at_centres.iter().zip(rows.chunks_exact_mut(steps.len())) {
            hmm_vector::fastest(
                #[inline(always)]
                || write_unmoved(cell, &steps.values, shared, row),
            );
        }
    }

    /// Turns a state's row of unmoved terms into log-densities.
    #[inline(never)]
    fn finish_log_densities(&self, state: usize, steps: &Steps<'_>, etas: &[f64], factors: &[f64], row: &mut [f64]) {
        hmm_vector::fastest(
            #[inline(always)]
            || self.state_log_densities(state, &self.at_centres[state], steps, [etas, factors], row),
        );
        steps.clear_missing(row);
    }

    #[inline(always)]
    fn state_log_densities(&self, state: usize, at_centres: &D, steps: &Steps<'_>, etas: [&[f64]; 2], row: &mut [f64]) {
        let mut parameters = Vec::new();
        for (slot, (value, shift)) in row.iter_mut().zip(shifts(steps, etas)) {
            let cell =
                at_centres.moved(shift).or_else(|| self.rebuilt(state, shift.eta, shift.trials, &mut parameters));
            *slot = if let Some(cell) = cell { cell.log_density(value, *slot) } else { f64::NAN };
        }
    }

    /// Fills a table with log-densities, or where η varies with their unmoved terms.
    fn fill_log_densities(&self, counts: &[f64], trials: &[f64], table: &mut [f64]) {
        let Some(steps) = Steps::new(counts, Some(trials)) else { return };
        self.write_unmoved(&steps, table, &mut vec![0.0; steps.len()]);
        if !self.predictor.varies() {
            let [etas, factors] = [0.0, 1.0].map(|at_centres| vec![at_centres; steps.len()]);
            for (state, row) in table.chunks_exact_mut(steps.len()).enumerate() {
                self.finish_log_densities(state, &steps, &etas, &factors, row);
            }
        }
    }

    /// Writes a state's [rows](row_count), given the rows of η and of its factor.
    #[inline(never)]
    fn write_rows(&self, state: usize, steps: &Steps<'_>, etas: [&[f64]; 2], rows: &mut [BatchRow]) {
        hmm_vector::fastest(
            #[inline(always)]
            || self.state_rows(state, &self.at_centres[state], steps, etas, rows),
        );
    }

    #[inline(always)]
    fn state_rows(&self, state: usize, at_centres: &D, steps: &Steps<'_>, etas: [&[f64]; 2], rows: &mut [BatchRow]) {
        let [in_eta, information, rows @ ..] = &mut rows[..row_count(at_centres)] else { return };
        let (term_rows, slope_rows) = rows.split_at_mut(term_count::<D>());
        let mut parameters = Vec::new();
        for (step, (value, shift)) in (0..BATCH).zip(shifts(steps, etas)) {
            let cell =
                at_centres.moved(shift).or_else(|| self.rebuilt(state, shift.eta, shift.trials, &mut parameters));
            // Binding has shown that only a missing step can be out of range.
            let Some(cell) = cell else { continue };
            let terms = cell.terms(value);
            term_rows.iter_mut().zip(terms.as_ref()).for_each(|(row, &term)| row[step] = term);
            information[step] = cell.information();
            in_eta[step] = match cell.slope_in_eta(&terms) {
                Some(slope) => slope,
                None => self.write_slopes(state, shift.eta, cell.gradient(terms), step, slope_rows),
            };
        }
    }

    /// Writes one step's derivative in each key, and returns its derivative in η.
    fn write_slopes(
        &self,
        state: usize,
        eta: f64,
        slopes: Option<Vec<f64>>,
        step: usize,
        rows: &mut [BatchRow],
    ) -> f64 {
        let (mean_key, link) = self.predictor.mean;
        let slopes = slopes.unwrap_or_else(|| vec![0.0; rows.len()]);
        rows.iter_mut().zip(&slopes).for_each(|(row, &slope)| row[step] = slope);
        // A rate of 0, or a probability of 0 or 1, stays so under any η.
        let stretch = link.slope(link.shift(self.predictor.intercept(state), eta));
        if stretch == 0.0 { 0.0 } else { slopes[mean_key] * stretch }
    }

    /// Adds a batch to the statistics. `scratch` has four rows more than a state [writes](row_count).
    pub(super) fn accumulate_batch(
        &self,
        block: &PredictorBlock<'_>,
        weights: &[BatchRow],
        statistics: &mut [f64],
        scratch: &mut [BatchRow],
    ) {
        let (Some(steps), [places, copy, etas, factors, rows @ ..]) = (block.steps(), scratch) else { return };
        let count = steps.len();
        let fill = |counts: &[f64], trials: &[f64], table: &mut [f64]| {
            let write = |state, steps: &Steps<'_>, rows: &mut [BatchRow]| {
                self.write_rows(state, steps, [&[0.0; BATCH], &[1.0; BATCH]], rows)
            };
            fill_terms([counts, trials], row_count(&self.at_centres[0]), table, &write);
        };
        let table = self.tables.as_ref().and_then(|tables| tables.terms.as_ref()).filter(|_| !self.predictor.varies());
        let lookup = table.and_then(|table| self.find(table, block, &mut places[..count], &fill));
        let mut products = Vec::new();
        for (state, statistics) in statistics.chunks_exact_mut(self.stride()).enumerate() {
            self.predictor.write_etas(state, block, &mut etas[..count], factors);
            match &lookup {
                Some(lookup) => lookup.write(state, rows),
                None => self.write_rows(state, &steps, [etas, factors], rows),
            }
            let sums = self.sums_mut(statistics);
            let weights = steps.present_weights(&weights[state], copy);
            let [in_eta, information, terms @ ..] = rows else { return };
            sums.totals[0] += total(weights);
            add_weighted_sums(&mut sums.totals[1..], weights, std::slice::from_ref(etas));
            add_weighted_sums(sums.terms, weights, terms);
            weigh(in_eta, weights);
            weigh(information, weights);
            scoring::accumulate(&block.design, &in_eta[..count], &information[..count], sums.scoring, &mut products);
        }
    }
}
