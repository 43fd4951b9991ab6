//! Covariates on the transitions, by a multinomial logit.
//!
//! The move from i to j *into* step t has a probability in proportion to aᵢⱼ × exp(Σ effectᵢⱼ × (covariateₜ − centre)),
//! where a holds the transitions at the centres. A row keeps the sum that it has there, so ends do not vary.
//!
//! The expected moves out of a state are multinomial. Given their total at each step, each edge is a
//! [Poisson regression](super::edge_regression), with the count ξₜ(i, j) and the mean Σₖ ξₜ(i, k) × pₜ(i, j).

use std::ops::Range;
use std::sync::Arc;

use hmm_core::{Buffer, Chain, Form, Transitions};
use hmm_vector::Pack;

use super::edge_regression;
use super::effects::TransitionEffects;
use super::parameters::{ChainCounts, ChainGradient, ChainParameter, ChainUpdate};
use super::state_map::RunningChain;
use super::steps::Steps;
use super::transition_model::TransitionModel;
use crate::buffer::{grown, grown_rows};
use crate::data::Sequence;
use crate::error::Result;
use crate::numerics::BATCH;
use crate::numerics::math::log;
use crate::scoring::{self, add_scaled};

/// The steps whose moves are computed side by side.
const TILE: usize = 16;
/// With more covariates than this, moves take longer to compute again than to keep.
const MANY_COVARIATES: usize = 12;

/// A number for each step of a tile.
type Tile = [f64; TILE];

#[derive(Clone, Debug)]
pub(crate) struct Logit {
    effects: TransitionEffects,
    at_centres: Transitions,
}

impl Logit {
    pub fn new(effects: TransitionEffects, chain: &Chain) -> Self {
        let at_centres = chain.transitions().clone();
        Self { effects: effects.on_edges(&at_centres, &|from| reference(&at_centres, from)), at_centres }
    }

    /// Writes the moves out of one state, a tile for each of its edges, given a tile of each centred covariate.
    #[inline(always)]
    fn write_tiles(&self, from: usize, covariates: &[Tile], form: Form, moves: &mut [Tile]) {
        let edges = self.at_centres.outgoing(from);
        let mut peaks = [f64::NEG_INFINITY; TILE];
        for ((tile, &to), &at_centres) in moves.iter_mut().zip(edges.states).zip(edges.logs) {
            let tile = alone(tile);
            let mut logs = [at_centres; TILE];
            for (covariate, values) in covariates.iter().enumerate() {
                add_scaled(&mut logs, self.effects.value(covariate, from, to as usize), values);
            }
            for (peak, log) in peaks.iter_mut().zip(logs) {
                *peak = if log > *peak { log } else { *peak };
            }
            *tile = logs;
        }
        let mut totals = [0.0; TILE];
        for tile in &mut *moves {
            let tile = alone(tile);
            for step in 0..TILE {
                let log = tile[step] - peaks[step];
                let Pack([weight]) = hmm_vector::exp(Pack([log]));
                totals[step] += weight;
                tile[step] = if form == Form::Log { log } else { weight };
            }
        }
        let mass = edges.weights.iter().sum::<f64>().min(1.0);
        if form == Form::Log {
            for total in &mut totals {
                *total = log(*total / mass);
            }
            for tile in moves {
                add_scaled(alone(tile), -1.0, &totals);
            }
            return;
        }
        for total in &mut totals {
            *total = mass / *total;
        }
        for tile in moves {
            for (weight, scale) in alone(tile).iter_mut().zip(totals) {
                *weight = (*weight * scale).max(f64::MIN_POSITIVE);
            }
        }
    }

    /// Shows `visit` the moves into each tile of steps, with the tile's steps and a tile for each edge.
    #[inline(always)]
    fn for_tiles(&self, covariates: Sequence<'_>, form: Form, mut visit: impl FnMut(Range<usize>, &[Tile])) {
        let count = self.effects.count();
        let mut design = vec![0.0; (1 + count) * covariates.steps().min(BATCH)];
        let mut scratch = Vec::new();
        let (centred, moves) = grown_rows(&mut scratch, count + self.at_centres.edge_count()).split_at_mut(count);
        for batch in (0..covariates.steps()).step_by(BATCH) {
            let steps = BATCH.min(covariates.steps() - batch);
            let design = &mut design[..(1 + count) * steps];
            self.effects.write_design(covariates.slice(batch..batch + steps), design);
            hmm_vector::fastest(
                #[inline(always)]
                || {
                    for first in (0..steps).step_by(TILE) {
                        let held = read_tiles(design, steps, first, centred);
                        let mut rest = &mut *moves;
                        for from in 0..self.at_centres.states() {
                            let row = rest.split_off_mut(..self.at_centres.outgoing(from).states.len());
                            self.write_tiles(from, centred, form, row.unwrap_or_default());
                        }
                        visit(batch + first..batch + first + held, moves);
                    }
                },
            );
        }
    }

    /// Writes the log probabilities of the moves into each step, as `logs[edge * steps + step]`.
    fn write_edge_logs(&self, covariates: Sequence<'_>, logs: &mut [f64]) {
        self.for_tiles(
            covariates,
            Form::Log,
            #[inline(always)]
            |steps, moves| {
                for (logs, tile) in logs.chunks_exact_mut(covariates.steps()).zip(moves) {
                    copy_tile(tile, &mut logs[steps.clone()]);
                }
            },
        );
    }

    /// For the moves out of one state in a batch, writes each edge's ξ less its mean, and that mean, as a row each.
    #[inline(always)]
    fn write_residuals(&self, from: usize, design: &[f64], pairs: &[f64], tiles: &mut [Tile], rows: [&mut [f64]; 2]) {
        let (edges, numbers) = (self.at_centres.edge_count(), self.at_centres.outgoing(from).numbers);
        let steps = pairs.len() / edges;
        let (centred, tiles) = tiles.split_at_mut(self.effects.count());
        let (means, counts) = tiles[..2 * numbers.len()].split_at_mut(numbers.len());
        let mass: f64 = self.at_centres.outgoing(from).weights.iter().sum();
        let [residual_rows, mean_rows] = rows;
        for (first, pairs) in (0..).step_by(TILE).zip(pairs.chunks(TILE * edges)) {
            let held = read_tiles(design, steps, first, centred);
            self.write_tiles(from, centred, Form::Linear, means);
            let mut leaving = [0.0; TILE];
            // The edges of a state have consecutive numbers.
            let of_state = &pairs[numbers.first().map_or(0, |&edge| edge as usize)..];
            hmm_vector::transpose([held, numbers.len()], of_state, edges, counts.as_flattened_mut(), TILE);
            for counts in &mut *counts {
                add_scaled(&mut leaving, 1.0 / mass, alone(counts));
            }
            for (edge, (means, counts)) in means.iter_mut().zip(&mut *counts).enumerate() {
                let (means, counts) = (alone(means), alone(counts));
                for step in 0..TILE {
                    means[step] *= leaving[step];
                    counts[step] -= means[step];
                }
                copy_tile(counts, &mut residual_rows[edge * steps + first..][..held]);
                copy_tile(means, &mut mean_rows[edge * steps + first..][..held]);
            }
        }
    }
}

/// Hides where a tile lies. The compiler would otherwise vectorise across the tiles, by gathering and scattering.
#[inline(always)]
fn alone(tile: &mut Tile) -> &mut Tile {
    std::hint::black_box(tile)
}

/// Copies each covariate of a design, from the `first` of its `steps` on, into a tile. Returns how many steps that holds.
#[inline(always)]
fn read_tiles(design: &[f64], steps: usize, first: usize, tiles: &mut [Tile]) -> usize {
    let held = TILE.min(steps - first);
    for (tile, values) in tiles.iter_mut().zip(design[steps..].chunks_exact(steps)) {
        match values[first..].first_chunk() {
            Some(whole) => *tile = *whole,
            None => tile[..held].copy_from_slice(&values[first..]),
        }
    }
    held
}

/// Copies as much of a tile as there is room for. A whole one takes no call.
#[inline(always)]
fn copy_tile(tile: &Tile, out: &mut [f64]) {
    match out.first_chunk_mut() {
        Some(whole) => *whole = *tile,
        None => out.copy_from_slice(&tile[..out.len()]),
    }
}

/// The move out of a state against which the effects on the others are measured: staying, if it can.
fn reference(transitions: &Transitions, from: usize) -> Option<usize> {
    let first = transitions.outgoing(from).states.first().map(|&to| to as usize);
    transitions.edge_number(from, from).map(|_| from).or(first)
}

impl TransitionModel for Logit {
    fn name(&self) -> &'static str {
        "effects"
    }

    fn parameters(&self) -> Vec<ChainParameter<'_>> {
        self.effects.parameters().collect()
    }

    fn with_parameters(&self, chain: &mut Chain, values: &[Vec<f64>]) -> Result<Arc<dyn TransitionModel>> {
        Ok(Arc::new(Self::new(self.effects.with_values(values), chain)))
    }

    fn running_chain(&self, chain: &Chain) -> Result<RunningChain> {
        Ok(RunningChain::new(chain.clone().varying()))
    }

    fn covariates(&self) -> &[String] {
        self.effects.names()
    }

    fn write_logs(&self, chain: &Chain, steps: &Steps<'_>, buffer: &mut Buffer) {
        let logs = grown(&mut buffer.logs, chain.transitions().edge_count() * steps.len());
        self.write_edge_logs(steps.covariates(), logs);
    }

    fn has_rows(&self) -> bool {
        true
    }

    fn write_rows(&self, steps: &Steps<'_>, form: Form, rows: &mut [f64]) {
        let edges = self.at_centres.edge_count();
        self.for_tiles(
            steps.covariates(),
            form,
            #[inline(always)]
            |steps, moves| {
                let rows = &mut rows[steps.start * edges..];
                hmm_vector::transpose([edges, steps.len()], moves.as_flattened(), TILE, rows, edges);
            },
        );
    }

    fn is_costly(&self, _: &Steps<'_>) -> bool {
        self.effects.count() > MANY_COVARIATES
    }

    fn statistics(&self, chain: &Chain) -> usize {
        chain.transitions().edge_count() * scoring::length(self.effects.count())
    }

    fn accumulate(&self, chain: &Chain, steps: &Steps<'_>, pairs: &[f64], sums: &mut [f64], scratch: &mut Vec<f64>) {
        let transitions = chain.transitions();
        let edges = transitions.edge_count();
        let stride = scoring::length(self.effects.count());
        let (mut products, mut tiles) = (Vec::new(), Vec::new());
        let tiles = grown_rows(&mut tiles, self.effects.count() + 2 * transitions.states());
        for (first, pairs) in (0..).step_by(BATCH).zip(pairs.chunks(BATCH * edges)) {
            let count = pairs.len() / edges;
            let rows = [1 + self.effects.count(), transitions.states(), transitions.states()];
            let mut room = grown(scratch, rows.iter().sum::<usize>() * count);
            let [design, residuals, means] = rows.map(|rows| room.split_off_mut(..rows * count).unwrap_or_default());
            self.effects.write_design(steps.covariates().slice(first..first + count), design);
            for from in 0..transitions.states() {
                hmm_vector::fastest(
                    #[inline(always)]
                    || self.write_residuals(from, design, pairs, tiles, [residuals, means]),
                );
                let each_edge = residuals.chunks_exact(count).zip(means.chunks_exact(count));
                for ((residuals, means), &edge) in each_edge.zip(transitions.outgoing(from).numbers) {
                    scoring::accumulate(
                        design,
                        residuals,
                        means,
                        &mut sums[edge as usize * stride..][..stride],
                        &mut products,
                    );
                }
            }
        }
    }

    fn accumulate_start(&self, chain: &Chain, covariates: &[f64], posteriors: &[f64], sums: &mut [f64]) -> Result<()> {
        let transitions = self.transitions_at(chain, covariates, 1.0)?;
        let slopes = super::stationary::start_slopes(&transitions, posteriors)?;
        let scores = transitions.edges().zip(slopes).map(|((_, _, probability), slope)| probability * slope);
        edge_regression::add_start(&self.effects, covariates, scores, sums);
        Ok(())
    }

    fn gradient(&self, counts: &ChainCounts<'_>) -> ChainGradient {
        edge_regression::gradient(&self.effects, counts)
    }

    fn maximise(&self, counts: &ChainCounts<'_>, update: &mut ChainUpdate<'_>) {
        edge_regression::maximise(&self.effects, counts, &|from| reference(counts.chain.transitions(), from), update);
    }

    fn effort_per_edge(&self) -> usize {
        20
    }

    fn transitions_at(&self, chain: &Chain, covariates: &[f64], _: f64) -> Result<Transitions> {
        let transitions = chain.transitions();
        if covariates.is_empty() {
            return Ok(transitions.clone());
        }
        let mut logs = vec![0.0; transitions.edge_count()];
        self.write_edge_logs(Sequence::row(covariates), &mut logs);
        // Every edge of the transitions at the centres is kept.
        let edge = |((from, to, _), log): ((usize, usize, f64), f64)| (from, to, libm::exp(log).max(1e-300));
        Ok(Transitions::sparse(transitions.states(), transitions.edges().zip(logs).map(edge))?)
    }
}
