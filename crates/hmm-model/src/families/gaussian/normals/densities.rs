//! The log-densities of normal distributions, for many steps at once.
//!
//! A log-density is a constant minus |W(x − mean)|². Tiles of steps go through that together; a step with a missing
//! value is then done [again](super::gaps).

use std::ops::Range;

use super::{Gaps, Normals};
use crate::buffer::{LINE, aligned, grown};
use crate::data::Sequence;

/// The steps of the widest tile.
const TILE: usize = 32;
/// The steps of a tile along a path, where each distribution has only a few.
const PATH_TILE: usize = 16;
/// With fewer whitening factors in all full covariances, sorting a path's steps costs more than it saves.
const FEWEST_FOR_PATHS: usize = 32;
/// A density with more whitening factors than this is worth keeping between the passes of a call.
const MOST_CHEAP_FACTORS: usize = 20;

impl Normals {
    pub(crate) fn scratch_length(&self) -> usize {
        LINE + self.width * if self.full { 2 * TILE } else { TILE }
    }

    /// Writes `logs[normal * steps + step]` for the whole of `sequence`.
    pub(crate) fn log_densities(&self, sequence: Sequence<'_>, logs: &mut [f64], scratch: &mut [f64]) {
        self.log_densities_of(0..self.count(), sequence, logs, scratch);
    }

    /// Writes one row of `logs` for each of some distributions.
    pub(crate) fn log_densities_of(
        &self,
        normals: Range<usize>,
        sequence: Sequence<'_>,
        logs: &mut [f64],
        scratch: &mut [f64],
    ) {
        let scratch = aligned(scratch);
        let any_missing = hmm_vector::fastest(
            #[inline(always)]
            || {
                if self.width == 1 {
                    self.one_column(&normals, sequence.numbers(0), logs);
                } else {
                    let done = self.tiles::<TILE>(&normals, &sequence, 0, logs, scratch);
                    let done = self.tiles::<4>(&normals, &sequence, done, logs, scratch);
                    self.tiles::<1>(&normals, &sequence, done, logs, scratch);
                }
                logs[..sequence.steps()].iter().fold(0, |any, log| any | u64::from(log.is_nan())) != 0
            },
        );
        if any_missing {
            self.marginalise(normals, sequence, logs);
        }
    }

    #[inline(never)]
    fn marginalise(&self, normals: Range<usize>, sequence: Sequence<'_>, logs: &mut [f64]) {
        let rows = normals.zip(logs.chunks_exact_mut(sequence.steps()));
        if self.full {
            let columns: Vec<&[f64]> = (0..self.width).map(|column| sequence.numbers(column)).collect();
            let gaps = Gaps::find(&columns);
            return rows.for_each(|(normal, logs)| self.marginalise_full(normal, &columns, &gaps, logs));
        }
        for (normal, logs) in rows {
            hmm_vector::fastest(
                #[inline(always)]
                || self.marginalise_diagonal(normal, &sequence, logs),
            );
        }
    }

    #[inline(always)]
    fn one_column(&self, normals: &Range<usize>, values: &[f64], logs: &mut [f64]) {
        let share = values.len().div_ceil(normals.len());
        for (row, normal) in normals.clone().enumerate() {
            let (mean, gain, peak) = (self.means[normal], self.whiteners[normal], self.peaks[normal]);
            hmm_vector::prefetch(values, values.len() + row * share, share);
            for (log, &value) in logs[row * values.len()..].iter_mut().zip(values) {
                [*log] = diagonal_tile(&[[value]], &[mean], &[gain], peak);
            }
        }
    }

    /// Does whole tiles of `T` steps from `first` on, and returns the first step left over.
    #[inline(always)]
    fn tiles<const T: usize>(
        &self,
        normals: &Range<usize>,
        sequence: &Sequence<'_>,
        first: usize,
        logs: &mut [f64],
        scratch: &mut [f64],
    ) -> usize {
        let (steps, width) = (sequence.steps(), self.width);
        let (values, centred) = scratch.as_chunks_mut::<T>().0.split_at_mut(width);
        let mut first = first;
        while first + T <= steps {
            for (column, values) in values.iter_mut().enumerate() {
                values.copy_from_slice(&sequence.numbers(column)[first..first + T]);
            }
            for (row, normal) in normals.clone().enumerate() {
                // Several columns of several chunks are more streams than the processor follows by itself. Asking
                // for a few at a time lets them arrive during the arithmetic.
                let mut column = row;
                while T == TILE && column < width {
                    hmm_vector::prefetch(sequence.numbers(column), first + T, T);
                    column += normals.len();
                }
                logs[row * steps + first..][..T].copy_from_slice(&self.tile(normal, values, centred));
            }
            first += T;
        }
        first
    }

    /// One distribution's log-densities of `values[column][step]`.
    #[inline(always)]
    fn tile<const T: usize>(&self, normal: usize, values: &[[f64; T]], centred: &mut [[f64; T]]) -> [f64; T] {
        let (mean, whitener) = (self.mean(normal), self.whitener(normal));
        match self.full {
            true => full_tile(values, mean, whitener, self.peaks[normal], &mut centred[..self.width]),
            false => diagonal_tile(values, mean, whitener, self.peaks[normal]),
        }
    }

    /// Whether computing a density again is as quick as keeping it in memory.
    pub(crate) fn is_cheap(&self) -> bool {
        self.whiteners.len() <= MOST_CHEAP_FACTORS * self.count()
    }

    /// Whether [`Normals::along_path`] is quicker than [`Normals::log_densities`] on so many steps.
    pub(crate) fn is_quicker_along_path(&self, steps: usize) -> bool {
        let repays_sorting = self.whiteners.len() >= FEWEST_FOR_PATHS && steps >= 2 * PATH_TILE;
        self.count() > 2 && (!self.full || repays_sorting)
    }

    /// Writes each step's log-density under its entry in `normals`, in any order. A missing value gives NaN.
    pub(crate) fn along_path(
        &self,
        sequence: Sequence<'_>,
        normals: &[u32],
        logs: &mut [f64],
        order: &mut Vec<u32>,
        scratch: &mut Vec<f64>,
    ) {
        (0..self.width).for_each(|column| hmm_vector::prefetch(sequence.numbers(column), 0, normals.len()));
        if !self.full {
            return self.diagonal_along_path(sequence, normals, logs);
        }
        let ends = sort_steps(normals, self.count(), order);
        let scratch = aligned(grown(scratch, self.scratch_length()));
        let [whole, tiles @ ..] = scratch.as_chunks_mut::<PATH_TILE>().0 else { return };
        let (values, centred) = tiles.split_at_mut(self.width);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                let mut first = 0;
                for (normal, &end) in ends.iter().enumerate() {
                    for steps in order[first..end].chunks(PATH_TILE) {
                        for (column, values) in values.iter_mut().enumerate() {
                            let numbers = sequence.numbers(column);
                            values.iter_mut().zip(steps).for_each(|(value, &step)| *value = numbers[step as usize]);
                        }
                        *whole = self.tile(normal, values, centred);
                        logs[first..][..steps.len()].copy_from_slice(&whole[..steps.len()]);
                        first += steps.len();
                    }
                }
            },
        );
    }

    fn diagonal_along_path(&self, sequence: Sequence<'_>, normals: &[u32], logs: &mut [f64]) {
        logs.iter_mut().zip(normals).for_each(|(log, &normal)| *log = self.peaks[normal as usize]);
        let whiteners = &self.whiteners[..self.means.len()];
        for column in 0..self.width {
            for ((log, &value), &normal) in logs.iter_mut().zip(sequence.numbers(column)).zip(normals) {
                let at = normal as usize * self.width + column;
                [*log] = diagonal_tile(&[[value]], &[self.means[at]], &[whiteners[at]], *log);
            }
        }
    }
}

/// Sets `order` to the steps sorted by their `keys`, which are below `count`, and returns where each key's steps end.
fn sort_steps(keys: &[u32], count: usize, order: &mut Vec<u32>) -> Vec<usize> {
    let mut places = vec![0; count];
    keys.iter().for_each(|&key| places[key as usize] += 1);
    let mut first = 0;
    for place in &mut places {
        first += std::mem::replace(place, first);
    }
    order.resize(keys.len(), 0);
    for (step, &key) in (0..).zip(keys) {
        order[places[key as usize]] = step;
        places[key as usize] += 1;
    }
    places
}

#[inline(always)]
fn diagonal_tile<const T: usize>(values: &[[f64; T]], mean: &[f64], whitener: &[f64], peak: f64) -> [f64; T] {
    let mut logs = [peak; T];
    for ((values, mean), gain) in values.iter().zip(mean).zip(whitener) {
        for step in 0..T {
            let white = (values[step] - mean) * gain;
            logs[step] -= white * white;
        }
    }
    logs
}

#[inline(always)]
fn full_tile<const T: usize>(
    values: &[[f64; T]],
    mean: &[f64],
    mut whitener: &[f64],
    peak: f64,
    centred: &mut [[f64; T]],
) -> [f64; T] {
    let mut logs = [peak; T];
    for (row, (&values, &mean)) in values.iter().zip(mean).enumerate() {
        let (gains, diagonal) = (&whitener[..row], whitener[row]);
        whitener = &whitener[row + 1..];
        // A local copy: the compiler cannot tell that `centred` overlaps no input, and would not vectorise.
        let mut white = values;
        white.iter_mut().for_each(|value| *value -= mean);
        centred[row] = white;
        white.iter_mut().for_each(|value| *value *= diagonal);
        for (centred, gain) in centred.iter().zip(gains) {
            for step in 0..T {
                white[step] += centred[step] * gain;
            }
        }
        for step in 0..T {
            logs[step] -= white[step] * white[step];
        }
    }
    logs
}
