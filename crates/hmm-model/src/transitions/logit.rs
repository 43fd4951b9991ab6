//! Covariates on the transitions, by a multinomial logit.
//!
//! The move from i to j *into* step t has a probability in proportion to aᵢⱼ × exp(Σ effectᵢⱼ × (covariateₜ − centre)),
//! where a holds the transitions at the centres. A row keeps the sum that it has there, so ends do not vary.
//!
//! The expected moves out of a state are multinomial. Given their total at each step, each edge is a
//! [Poisson regression](super::edge_regression), with the count ξₜ(i, j) and the mean Σₖ ξₜ(i, k) × pₜ(i, j).

use std::sync::Arc;

use hmm_core::{Buffer, Chain, Transitions};
use hmm_vector::{Isa, Pack, Task, Vector};
use wide::f64x4;

use super::edge_regression;
use super::effects::TransitionEffects;
use super::parameters::{ChainCounts, ChainGradient, ChainParameter, ChainUpdate};
use super::state_map::RunningChain;
use super::steps::Steps;
use super::transition_model::TransitionModel;
use crate::buffer::grown;
use crate::data::Sequence;
use crate::error::Result;
use crate::scoring::{self, add_scaled};

/// The steps that an E-step works on at once.
const BATCH: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Logit(TransitionEffects);

/// Replaces numbers of 0 or less by their exponentials.
struct Exponentiate<'a>(&'a mut [f64]);

impl Task for Exponentiate<'_> {
    type Output = ();

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) {
        Double::enter(
            #[inline(always)]
            || {
                let mut chunks = self.0.chunks_exact_mut(Double::WIDTH);
                for chunk in &mut chunks {
                    hmm_vector::exp(Pack([Double::load(chunk)])).0[0].store(chunk);
                }
                // The rest go through the same instructions, so that a step gets the same bits in any block.
                for value in chunks.into_remainder() {
                    *value = hmm_vector::exp(Pack([Double::constant(*value)])).0[0].lane(0);
                }
            },
        );
    }
}

impl Logit {
    pub fn new(effects: TransitionEffects, chain: &Chain) -> Self {
        Self(effects.on_edges(chain.transitions(), &|from| reference(chain.transitions(), from)))
    }

    /// For the moves out of one state, writes `logs[edge * steps + step]` less each step's largest, and their
    /// exponentials as `weights`. `totals` gets the sum of each step's weights.
    fn weigh_row(
        &self,
        transitions: &Transitions,
        from: usize,
        design: &[f64],
        [logs, weights, totals]: [&mut [f64]; 3],
    ) {
        let steps = totals.len();
        let edges = transitions.outgoing(from);
        hmm_vector::fastest(
            #[inline(always)]
            || {
                let peaks = &mut *totals;
                peaks.fill(f64::NEG_INFINITY);
                for ((logs, &to), &at_centres) in logs.chunks_exact_mut(steps).zip(edges.states).zip(edges.logs) {
                    logs.fill(at_centres);
                    for (covariate, values) in design.chunks_exact(steps).skip(1).enumerate() {
                        add_scaled(logs, self.0.value(covariate, from, to as usize), values);
                    }
                    peaks.iter_mut().zip(&*logs).for_each(|(peak, &log)| *peak = if log > *peak { log } else { *peak });
                }
                logs.chunks_exact_mut(steps).for_each(|logs| add_scaled(logs, -1.0, peaks));
            },
        );
        weights.copy_from_slice(logs);
        Isa::best().dispatch(Exponentiate(weights));
        totals.fill(0.0);
        weights.chunks_exact(steps).for_each(|weights| add_scaled(totals, 1.0, weights));
    }

    /// Writes the log probabilities of the moves into each step, as `logs[edge * steps + step]`.
    fn write_edge_logs(
        &self,
        transitions: &Transitions,
        covariates: Sequence<'_>,
        mut logs: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let steps = covariates.steps();
        let (totals, scratch) = grown(scratch, (2 + self.0.count() + transitions.states()) * steps).split_at_mut(steps);
        let (design, weights) = scratch.split_at_mut((1 + self.0.count()) * steps);
        self.0.write_design(covariates, design);
        for from in 0..transitions.states() {
            let at_centres = transitions.outgoing(from).weights;
            let row = logs.split_off_mut(..at_centres.len() * steps).expect("there is room for every edge");
            let weights = &mut weights[..row.len()];
            self.weigh_row(transitions, from, design, [row, weights, totals]);
            let inverse_mass = 1.0 / at_centres.iter().sum::<f64>().min(1.0);
            let log = |totals: f64x4| (totals * inverse_mass).ln().to_array();
            let (fours, rest) = totals.as_chunks_mut::<4>();
            fours.iter_mut().for_each(|four| *four = log(f64x4::from_array(*four)));
            rest.iter_mut().for_each(|total| *total = log(f64x4::splat(*total))[0]);
            row.chunks_exact_mut(steps).for_each(|logs| add_scaled(logs, -1.0, totals));
        }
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
        self.0.parameters().collect()
    }

    fn with_parameters(&self, chain: &mut Chain, values: &[Vec<f64>]) -> Result<Arc<dyn TransitionModel>> {
        Ok(Arc::new(Self::new(self.0.with_values(values), chain)))
    }

    fn running_chain(&self, chain: &Chain) -> Result<RunningChain> {
        Ok(RunningChain::new(chain.clone().varying()))
    }

    fn covariates(&self) -> &[String] {
        self.0.names()
    }

    fn write_logs(&self, chain: &Chain, steps: &Steps<'_>, buffer: &mut Buffer) {
        let logs = grown(&mut buffer.logs, chain.transitions().edge_count() * steps.len());
        self.write_edge_logs(chain.transitions(), steps.covariates(), logs, &mut buffer.scratch);
    }

    fn statistics(&self, chain: &Chain) -> usize {
        chain.transitions().edge_count() * scoring::length(self.0.count())
    }

    fn accumulate(&self, chain: &Chain, steps: &Steps<'_>, pairs: &[f64], sums: &mut [f64], scratch: &mut Vec<f64>) {
        let transitions = chain.transitions();
        let edges = transitions.edge_count();
        let stride = scoring::length(self.0.count());
        let mut products = Vec::new();
        for (first, pairs) in (0..).step_by(BATCH).zip(pairs.chunks(BATCH * edges)) {
            let count = pairs.len() / edges;
            let rows = [1 + self.0.count(), 1, 1, transitions.states(), transitions.states()];
            let mut room = grown(scratch, rows.iter().sum::<usize>() * count);
            let [design, totals, leaving, moves, means] =
                rows.map(|rows| room.split_off_mut(..rows * count).unwrap_or_default());
            self.0.write_design(steps.covariates().slice(first..first + count), design);
            for from in 0..transitions.states() {
                let numbers = transitions.outgoing(from).numbers;
                let moves = &mut moves[..numbers.len() * count];
                let means = &mut means[..numbers.len() * count];
                // The logs are not needed, so the moves overwrite them.
                self.weigh_row(transitions, from, design, [moves, means, totals]);
                leaving.fill(0.0);
                for (moves, &edge) in moves.chunks_exact_mut(count).zip(numbers) {
                    moves.iter_mut().zip(pairs.chunks_exact(edges)).for_each(|(slot, row)| *slot = row[edge as usize]);
                    add_scaled(leaving, 1.0, moves);
                }
                leaving.iter_mut().zip(&*totals).for_each(|(leaving, total)| *leaving /= total);
                let each_edge = moves.chunks_exact_mut(count).zip(means.chunks_exact_mut(count)).zip(numbers);
                for ((moves, means), &edge) in each_edge {
                    means.iter_mut().zip(&*leaving).for_each(|(mean, leaving)| *mean *= leaving);
                    add_scaled(moves, -1.0, means);
                    let sums = &mut sums[edge as usize * stride..][..stride];
                    scoring::accumulate(design, moves, means, sums, &mut products);
                }
            }
        }
    }

    fn accumulate_start(&self, chain: &Chain, covariates: &[f64], posteriors: &[f64], sums: &mut [f64]) -> Result<()> {
        let transitions = self.transitions_at(chain, covariates, 1.0)?;
        let slopes = super::stationary::start_slopes(&transitions, posteriors)?;
        let scores = transitions.edges().zip(slopes).map(|((_, _, probability), slope)| probability * slope);
        edge_regression::add_start(&self.0, covariates, scores, sums);
        Ok(())
    }

    fn gradient(&self, counts: &ChainCounts<'_>) -> ChainGradient {
        edge_regression::gradient(&self.0, counts)
    }

    fn maximise(&self, counts: &ChainCounts<'_>, update: &mut ChainUpdate<'_>) {
        edge_regression::maximise(&self.0, counts, &|from| reference(counts.chain.transitions(), from), update);
    }

    fn effort_per_edge(&self) -> usize {
        40
    }

    fn transitions_at(&self, chain: &Chain, covariates: &[f64], _: f64) -> Result<Transitions> {
        let transitions = chain.transitions();
        if covariates.is_empty() {
            return Ok(transitions.clone());
        }
        let mut logs = vec![0.0; transitions.edge_count()];
        self.write_edge_logs(transitions, Sequence::row(covariates), &mut logs, &mut Vec::new());
        // Every edge of the transitions at the centres is kept.
        let edge = |((from, to, _), log): ((usize, usize, f64), f64)| (from, to, libm::exp(log).max(1e-300));
        Ok(Transitions::sparse(transitions.states(), transitions.edges().zip(logs).map(edge))?)
    }
}
