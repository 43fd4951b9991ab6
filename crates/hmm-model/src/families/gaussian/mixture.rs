//! A mixture of normal distributions in each state.
//!
//! The statistics are each component's weight, and then the moments of the normal distributions.

use std::ops::Range;

use rand::RngExt;

use super::normals::Normals;
use crate::buffer::{grown, grown_rows};
use crate::data::{Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::family::Family;
use crate::families::update::{Update, slope_of_log};
use crate::numerics::{BATCH, BatchRow, Tails, for_batches, math, total};
use crate::parameters::{KeyLink, Link, Parameters, Reader};
use crate::random::{Random, draw};
use crate::scoring::add_scaled;

/// The most components that a template may ask for.
const MOST_COMPONENTS: usize = 4096;

#[derive(Debug)]
pub(crate) struct Mixture {
    normals: Normals,
    weights: Vec<f64>,
    log_weights: Vec<f64>,
}

impl Mixture {
    fn of_state(&self, state: usize) -> Range<usize> {
        state * self.normals.components..(state + 1) * self.normals.components
    }

    /// Turns a state's `logs[component * steps + step]` into weighted densities, divided by the largest at each step.
    /// Writes the log of that largest one to `peaks`, and the sum of the quotients to `totals`.
    #[inline(always)]
    fn weigh(&self, state: usize, logs: &mut [f64], peaks: &mut [f64], totals: &mut [f64]) {
        let log_weights = &self.log_weights[self.of_state(state)];
        peaks.fill(f64::NEG_INFINITY);
        for (logs, log_weight) in logs.chunks_exact_mut(peaks.len()).zip(log_weights) {
            for (log, peak) in logs.iter_mut().zip(&mut *peaks) {
                *log += log_weight;
                *peak = if *log > *peak { *log } else { *peak };
            }
        }
        for logs in logs.chunks_exact_mut(peaks.len()) {
            add_scaled(logs, -1.0, peaks);
        }
        hmm_vector::exponentiate(logs);
        totals.fill(0.0);
        for densities in logs.chunks_exact(peaks.len()) {
            add_scaled(totals, 1.0, densities);
        }
    }

    /// Shares a state's `posteriors` out among its components' `weights`. Overwrites the posteriors and the `logs`.
    fn share_out(&self, state: usize, logs: &mut [f64], posteriors: &mut [f64], weights: &mut [BatchRow]) {
        let steps = posteriors.len();
        let [mut peaks, mut totals] = [[0.0; BATCH]; 2];
        hmm_vector::fastest(
            #[inline(always)]
            || {
                self.weigh(state, logs, &mut peaks[..steps], &mut totals[..steps]);
                posteriors.iter_mut().zip(&totals).for_each(|(posterior, total)| *posterior /= total);
                for (weights, densities) in weights.iter_mut().zip(logs.chunks_exact(steps)) {
                    for ((weight, density), factor) in weights.iter_mut().zip(densities).zip(&*posteriors) {
                        *weight = density * factor;
                    }
                }
            },
        );
    }
}

impl Family for Mixture {
    fn name() -> &'static str {
        "gaussian_mixture"
    }

    fn keys() -> &'static [&'static str] {
        &["constraint", "weights", "means", "variances", "covariances"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let components = reader.length("weights", 1)?;
        let weights = reader.distributions("weights", &[(components, "components")])?;
        let log_weights = weights.iter().copied().map(libm::log).collect();
        Ok(Self { normals: Normals::read(reader, Some(components))?, weights, log_weights })
    }

    fn width(&self) -> usize {
        self.normals.width
    }

    fn kind(&self, column: usize) -> Kind<'_> {
        Kind::Numbers(self.normals.domains[column])
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        let length = steps.len();
        let size = self.normals.count() * length;
        let (components, scratch) = grown(scratch, size + length + self.normals.scratch_length()).split_at_mut(size);
        let (totals, scratch) = scratch.split_at_mut(length);
        self.normals.log_densities(sequence.slice(steps), components, scratch);
        let by_state = components.chunks_exact_mut(self.normals.components * length);
        for (state, (logs, components)) in logs.chunks_exact_mut(length).zip(by_state).enumerate() {
            hmm_vector::fastest(
                #[inline(always)]
                || {
                    self.weigh(state, components, logs, totals);
                    logs.iter_mut().zip(&*totals).for_each(|(log, total)| *log += math::log(*total));
                },
            );
        }
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn mean(&self, state: usize, column: usize) -> Option<f64> {
        Some(self.of_state(state).map(|normal| self.weights[normal] * self.normals.mean(normal)[column]).sum())
    }

    fn variance(&self, state: usize, column: usize) -> Option<f64> {
        self.spread(state, column)
    }

    fn spread(&self, state: usize, column: usize) -> Option<f64> {
        let mean = self.mean(state, column)?;
        let second_moment = |normal: usize| {
            let distance = self.normals.mean(normal)[column] - mean;
            self.weights[normal] * (self.normals.variance(normal, column) + distance * distance)
        };
        Some(self.of_state(state).map(second_moment).sum())
    }

    fn tails(&self, state: usize, column: usize, _: &[f64], row: &[f64]) -> Option<Tails> {
        let component =
            |normal: usize| (self.log_weights[normal], Tails::normal(self.normals.z(normal, column, row[column])));
        Some(Tails::mixed(&self.of_state(state).map(component).collect::<Vec<_>>()))
    }

    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        let component = draw(self.weights[self.of_state(state)].iter().copied(), random);
        self.normals.sample(self.of_state(state).start + component, random, row);
    }

    fn guess(reader: &mut Reader<'_>, columns: &[Summary]) -> Result<Parameters> {
        let components = reader.count("components", MOST_COMPONENTS)?.unwrap_or(2);
        if components == 0 || components * columns.len() * reader.states() > crate::limits::CELLS {
            return Err(reader.error(
                "components",
                None,
                "give at least 1, and stay within the limit of a model's size",
            ));
        }
        let weights = reader.in_every_state(&[components], &vec![1.0 / components as f64; components]);
        Ok(Normals::guess(reader, Some(components), columns).without("components").with("weights", weights))
    }

    fn statistics(&self) -> usize {
        self.normals.count() + self.normals.statistics()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let normals = &self.normals;
        let (counts, moments) = statistics.split_at_mut(normals.count());
        let room = normals.scratch_length().max(normals.moments_scratch()).div_ceil(BATCH);
        let scratch = grown_rows(scratch, normals.states() + 2 * normals.count() + room);
        let (of_states, scratch) = scratch.split_at_mut(normals.states());
        let (weights, scratch) = scratch.split_at_mut(normals.count());
        let (logs, scratch) = scratch.as_flattened_mut().split_at_mut(normals.count() * BATCH);
        let sequence = sequence.slice(steps);
        for_batches(posteriors, of_states, &mut |batch, of_states| {
            let logs = &mut logs[..normals.count() * batch.len()];
            normals.log_densities(sequence.slice(batch.clone()), logs, scratch);
            for (state, logs) in logs.chunks_exact_mut(normals.components * batch.len()).enumerate() {
                self.share_out(state, logs, &mut of_states[state][..batch.len()], &mut weights[self.of_state(state)]);
            }
            counts.iter_mut().zip(&*weights).for_each(|(count, weights)| *count += total(&weights[..batch.len()]));
            normals.accumulate(sequence.slice(batch), weights, moments, scratch);
        });
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let (counts, moments) = statistics.split_at(self.normals.count());
        let smoothing = update.smoothing();
        for (state, counts) in counts.chunks(self.normals.components).enumerate() {
            update.row("weights", state).into_iter().for_each(|row| smoothing.distribute(counts, row));
        }
        self.normals.maximise(moments, update);
    }

    fn links(&self) -> Vec<KeyLink> {
        [KeyLink::new("weights", Link::Simplex)].into_iter().chain(self.normals.links()).collect()
    }

    fn gradient(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        let (counts, moments) = statistics.split_at(self.normals.count());
        let in_weights =
            counts.iter().zip(&self.weights).map(|(&count, &weight)| slope_of_log(count, weight)).collect();
        let [in_means, in_spreads] = self.normals.gradient(moments)?;
        Some(vec![in_weights, in_means, in_spreads])
    }

    /// Sets each state's components in a row, along a random direction in which its data spread.
    fn perturb(&self, random: &mut Random, update: &mut Update<'_>) {
        let (width, components) = (self.width(), self.normals.components);
        let mut direction = vec![0.0; width];
        for state in 0..self.normals.states() {
            let Some(means) = update.row("means", state) else { continue };
            let first = self.of_state(state).start;
            self.normals.deviate(first, random, &mut direction);
            for (column, direction) in direction.iter_mut().enumerate() {
                *direction = self.normals.variance(first, column).sqrt().copysign(*direction);
            }
            for (component, mean) in means.chunks_mut(width).enumerate() {
                let along = (2.0 * (component as f64 + random.random_range(0.25..0.75)) / components as f64 - 1.0)
                    * 1.5
                    / (width as f64).sqrt();
                mean.iter_mut().zip(&direction).for_each(|(mean, direction)| *mean += along * direction);
            }
        }
    }
}
