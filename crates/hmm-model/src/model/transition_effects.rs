//! Covariates on the transitions, by a multinomial logit.
//!
//! The move from i to j *into* step t has a probability in proportion to aᵢⱼ × exp(Σ effectᵢⱼ × (covariateₜ − centre)),
//! where a holds the transitions at the centres. A row keeps the sum that it has there, so ends do not vary.

use hmm_core::Transitions;
use hmm_vector::{Isa, Pack, Task, Vector};
use wide::f64x4;

use crate::buffer::grown;
use crate::data::Sequence;
use crate::error::{Result, shown};
use crate::limits;
use crate::parameters::{EFFECTS, Reader};
use crate::scoring::{add_scaled, write_design};

/// The covariates of the transitions come first among those of a model.
#[derive(Clone, Debug)]
pub(crate) struct TransitionEffects {
    pub names: Vec<String>,
    pub centres: Vec<f64>,
    /// `values[covariate][from][to]`.
    pub values: Vec<f64>,
    states: usize,
}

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

impl TransitionEffects {
    /// None if the chain's keys have no effects.
    pub fn read(reader: &mut Reader<'_>) -> Result<Option<Self>> {
        let names: Vec<String> = reader.parameters.covariates().map(str::to_owned).collect();
        let states = reader.states();
        if names.len() > limits::COVARIATES || names.len() * states * states > limits::CELLS {
            let cause = format!("the limits are {} covariates and {} numbers", limits::COVARIATES, limits::CELLS);
            return Err(reader.error("effects", None, cause));
        }
        let mut values = Vec::new();
        for key in names.iter().map(|name| format!("{EFFECTS}{name}")) {
            let matrix = reader.numbers(&key, &[(states, "states")])?;
            if let Some(state) = (0..states).find(|state| matrix[state * (states + 1)] != 0.0) {
                let effect = shown(matrix[state * (states + 1)]);
                let cause = format!("the effect on staying must be 0, not {effect}; subtract it from the whole row");
                return Err(reader.error(&key, Some(state), cause));
            }
            values.extend(matrix);
        }
        let centres = names.iter().map(|name| reader.centres.of(name)).collect();
        Ok((!names.is_empty()).then_some(Self { names, centres, values, states }))
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Where `values` has a covariate's effect on a move.
    pub fn index(&self, covariate: usize, from: usize, to: usize) -> usize {
        (covariate * self.states + from) * self.states + to
    }

    /// What covariates add to the log of a move, given their values less their centres.
    pub fn sum(&self, from: usize, to: usize, covariates: &[f64]) -> f64 {
        covariates
            .iter()
            .enumerate()
            .map(|(covariate, value)| self.values[self.index(covariate, from, to)] * value)
            .sum()
    }

    /// One covariate's effects, `[from][to]`.
    pub fn matrix(&self, covariate: usize) -> &[f64] {
        &self.values[self.index(covariate, 0, 0)..self.index(covariate + 1, 0, 0)]
    }

    /// Writes the [design](write_design) of some steps, from a sequence whose first columns are these covariates.
    pub fn write_design(&self, covariates: Sequence<'_>, design: &mut [f64]) {
        if covariates.is_strided() {
            let mut copies = vec![0.0; covariates.width() * covariates.steps()];
            return self.write_design((&covariates.contiguous(&mut copies)).into(), design);
        }
        write_design((0..self.count()).map(|column| covariates.numbers(column)), &self.centres, design);
    }

    /// For the moves out of one state, writes `logs[edge * steps + step]` less each step's largest, and their
    /// exponentials as `weights`. `totals` gets the sum of each step's weights.
    pub fn weigh_row(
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
                        add_scaled(logs, self.values[self.index(covariate, from, to as usize)], values);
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
    pub fn write_logs(
        &self,
        transitions: &Transitions,
        covariates: Sequence<'_>,
        mut logs: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let steps = covariates.steps();
        let (totals, scratch) = grown(scratch, (2 + self.count() + self.states) * steps).split_at_mut(steps);
        let (design, weights) = scratch.split_at_mut((1 + self.count()) * steps);
        self.write_design(covariates, design);
        for from in 0..self.states {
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

    /// The transitions into a single step. They have every edge of those at the centres.
    pub fn at(&self, transitions: &Transitions, covariates: Sequence<'_>) -> Result<Transitions> {
        let mut logs = vec![0.0; transitions.edge_count()];
        self.write_logs(transitions, covariates, &mut logs, &mut Vec::new());
        let edge = |((from, to, _), log): ((usize, usize, f64), f64)| (from, to, libm::exp(log).max(1e-300));
        Ok(Transitions::sparse(self.states, transitions.edges().zip(logs).map(edge))?)
    }
}
