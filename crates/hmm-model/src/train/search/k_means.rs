//! k-means on windows of the data, for a starting model.

use std::hint::select_unpredictable;

use rand::RngExt;

use crate::data::{Alphabet, Column, Kind};
use crate::model::{Input, Model};
use crate::numerics::total;
use crate::random::{Random, draw};
use crate::train::e_step::in_memory::InMemory;
use crate::train::e_step::windows::SampledSteps;

/// Larger alphabets, and pairs of symbols, share this many features.
const BUCKETS: usize = 61;

/// A point for each window.
pub(crate) struct Points {
    values: Vec<f64>,
    dimensions: usize,
}

/// The squared Euclidean distance of each point from `centre`, given `axes[axis * points + point]`.
fn distances(axes: &[f64], centre: &[f64]) -> Vec<f64> {
    let mut distances = vec![0.0; axes.len() / centre.len()];
    for (values, centre) in axes.chunks(distances.len()).zip(centre) {
        distances.iter_mut().zip(values).for_each(|(sum, value)| *sum += (value - centre) * (value - centre));
    }
    distances
}

/// The first of the nearest centres of each point.
fn assign<'a>(axes: &[f64], mut centres: impl Iterator<Item = &'a [f64]>) -> Vec<usize> {
    let mut nearest = centres.next().map(|centre| distances(axes, centre)).unwrap_or_default();
    let mut groups = vec![0; nearest.len()];
    for (number, centre) in (1..).zip(centres) {
        for ((group, nearest), distance) in groups.iter_mut().zip(&mut nearest).zip(distances(axes, centre)) {
            (*group, *nearest) = select_unpredictable(distance < *nearest, (number, distance), (*group, *nearest));
        }
    }
    groups
}

/// The group of each row of `values`, after so many `rounds` of k-means. Panics without a whole row or a group.
pub fn k_means(values: &[f64], dimensions: usize, groups: usize, rounds: usize, seed: u64) -> Vec<usize> {
    Points { values: values.to_vec(), dimensions }.k_means(groups, rounds, &mut rand::SeedableRng::seed_from_u64(seed))
}

/// How many earlier symbols a column's features tell apart: all if its part looks back, and otherwise none.
fn contexts(model: &Model, input: Input<'_>, alphabet: &Alphabet) -> usize {
    if model.parts[input.part].family.look_back() > 0 { alphabet.symbols().len() } else { 1 }
}

/// Adds the share of each symbol of a window, or of each pair, to its bucket.
fn add_frequencies(alphabet: &Alphabet, contexts: usize, window: Column<'_>, buckets: &mut [f64]) {
    let (symbols, share) = (alphabet.symbols().len(), 1.0 / window.steps() as f64);
    let mut before = 0;
    alphabet.for_digits(window, 0, 0..window.steps(), |_, code| {
        if (code as usize) < symbols {
            buckets[(before * symbols + code as usize) % buckets.len()] += share;
            before = code as usize % contexts;
        }
    });
}

impl Points {
    /// Describes each window by its symbols' frequencies, and by the mean of its standardised numbers or, for
    /// states that differ `in_spread`, of their absolute values.
    pub fn new(model: &Model, data: &InMemory<'_>, windows: &[SampledSteps], in_spread: bool) -> Self {
        let features = |input: Input<'_>| match input.kind {
            Kind::Symbols(alphabet) => BUCKETS.min(alphabet.symbols().len() * contexts(model, input, alphabet)),
            Kind::Numbers(_) => 1,
        };
        let dimensions = model.inputs().map(features).sum();
        let mut values = vec![0.0; windows.len() * dimensions];
        let mut first = 0;
        for (column, input) in model.inputs().enumerate() {
            let axes = first..first + features(input);
            first = axes.end;
            let points = values.chunks_exact_mut(dimensions).map(|point| &mut point[axes.clone()]).zip(windows);
            let Kind::Symbols(alphabet) = input.kind else {
                let (mean, deviation) = (data.columns[column].mean, data.columns[column].spread().sqrt());
                for (point, (sequence, steps)) in points {
                    let numbers = data.sequences[*sequence].strided(column);
                    let present = steps.clone().map(|step| numbers.get(step)).filter(|value| !value.is_nan());
                    let scores =
                        present.map(|value| (value - mean) / deviation).map(|z| if in_spread { z.abs() } else { z });
                    let (count, sum) = scores.fold((0.0, 0.0), |(count, sum), z| (count + 1.0, sum + z));
                    point[0] = sum / f64::max(count, 1.0);
                }
                continue;
            };
            let contexts = contexts(model, input, alphabet);
            for (point, (sequence, steps)) in points {
                let symbols = data.sequences[*sequence].column(column).slice(steps.clone());
                add_frequencies(alphabet, contexts, symbols, point);
            }
        }
        Self { values, dimensions }
    }

    fn iter(&self) -> std::slice::Chunks<'_, f64> {
        self.values.chunks(self.dimensions)
    }

    fn point(&self, index: usize) -> &[f64] {
        &self.values[index * self.dimensions..][..self.dimensions]
    }

    /// Replaces each coordinate by its rank, so that no outlier claims a group for itself.
    pub fn ranked(mut self) -> Self {
        for axis in 0..self.dimensions {
            let mut sorted: Vec<f64> = self.iter().map(|point| point[axis]).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            for value in self.values[axis..].iter_mut().step_by(self.dimensions) {
                *value = (sorted.partition_point(|other| other < value)
                    + sorted.partition_point(|other| other <= value)) as f64;
            }
        }
        self
    }

    /// Each point's group, by k-means++ with the best of a few draws for each centre, and then Lloyd's rounds.
    pub fn k_means(&self, groups: usize, rounds: usize, random: &mut Random) -> Vec<usize> {
        let count = self.iter().len();
        // With the points' values axis by axis, the distances are computed in vectors.
        let axes: Vec<f64> = (0..self.dimensions).flat_map(|axis| self.iter().map(move |point| point[axis])).collect();
        let mut centres = self.point(random.random_range(0..count)).to_vec();
        let mut nearest = distances(&axes, &centres);
        while centres.len() < groups * self.dimensions {
            let trials = (0..=rounds.min(3)).map(|_| {
                let centre = self.point(draw(nearest.iter().copied(), random));
                let mut nearer = distances(&axes, centre);
                nearer.iter_mut().zip(&nearest).for_each(|(new, &old)| *new = if old < *new { old } else { *new });
                (total(&nearer), centre, nearer)
            });
            let Some((_, centre, nearer)) = trials.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            centres.extend(centre);
            nearest = nearer;
        }
        let mut assigned = assign(&axes, centres.chunks(self.dimensions));
        for _ in 0..rounds {
            self.move_to_means(&assigned, &mut centres);
            let before = std::mem::replace(&mut assigned, assign(&axes, centres.chunks(self.dimensions)));
            if assigned == before {
                break;
            }
        }
        assigned
    }

    /// Moves each centre that has points to their mean.
    fn move_to_means(&self, assigned: &[usize], centres: &mut [f64]) {
        let mut sizes = vec![0; centres.len() / self.dimensions];
        let mut offsets = vec![0.0; centres.len()];
        for (point, &group) in self.iter().zip(assigned) {
            sizes[group] += 1;
            for (at, value) in (group * self.dimensions..).zip(point) {
                offsets[at] += value - centres[at];
            }
        }
        for (at, (centre, offset)) in centres.iter_mut().zip(offsets).enumerate() {
            *centre += offset / sizes[at / self.dimensions].max(1) as f64;
        }
    }

    /// Each point's group, by cutting the points at the `shares` along a direction in which they spread.
    pub fn quantiles(&self, shares: &[f64], random: &mut Random) -> Vec<usize> {
        let count = self.iter().len();
        let mut positions: Vec<f64> = (0..count).map(|_| random.random()).collect();
        // A few rounds of the power method lean a random direction towards the principal axis.
        for _ in 0..random.random_range(1..=4) {
            let mean = positions.iter().sum::<f64>() / count as f64;
            let mut direction = vec![0.0; self.dimensions];
            for (point, position) in self.iter().zip(&positions) {
                direction.iter_mut().zip(point).for_each(|(sum, value)| *sum += value * (position - mean));
            }
            positions = self.iter().map(|point| point.iter().zip(&direction).map(|(a, b)| a * b).sum()).collect();
        }
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|&a, &b| positions[a].total_cmp(&positions[b]));
        let mut groups = vec![0; count];
        for (rank, point) in order.into_iter().enumerate() {
            groups[point] = shares.partition_point(|&share| share <= (rank as f64 + 0.5) / count as f64);
        }
        groups
    }
}
