//! Making a new model from a fitted one: with one state more, or with one fewer.
//!
//! The posteriors of the fitted model are shared out among the new states, and one M-step estimates them.

use hmm_core::{Buffer, Source};

use crate::error::Result;
use crate::families::Smoothing;
use crate::model::Model;
use crate::model::builder::check_parts;
use crate::train::e_step::accumulator::Accumulator;
use crate::train::e_step::in_memory::InMemory;
use crate::train::e_step::statistics::Counts;
use crate::train::em::baum_welch::Iterate;
use crate::train::em::m_step::MStep;
use crate::transitions::{ChainParameter, Layout, rows};

/// Counts between every pair of states are kept, so their number is limited.
const MOST_STATES: usize = 256;
/// The most posteriors that are held at once.
const MOST_CELLS: usize = 1 << 24;
const BLOCK: usize = 256;
/// Every count of a resized model is at least this. EM has all but ruled out some moves and symbols, and would take
/// many iterations to bring back those that the new states need.
const REOPENED: Smoothing = Smoothing::AtLeast(0.02);

/// Whether a model has few enough states to be resized.
pub(crate) fn is_affordable(model: &Model) -> bool {
    model.states().len() <= MOST_STATES
}

/// For each state of a model in which `state` has a twin right after it, the state that it comes from.
fn split_origins(states: usize, state: usize) -> Vec<usize> {
    (0..=state).chain(state..states).collect()
}

/// Returns `base` with the emissions, and the lengths of stay, of these states of another model.
fn with_states_of(base: &Model, model: &Model, origins: &[usize]) -> Result<Model> {
    let mut values = base.chain_values();
    let given = model.kind.parameters();
    for (parameter, values) in base.kind.parameters().iter().zip(&mut values) {
        // A model of one state has no durations, and no rate.
        let is_same = |other: &&ChainParameter<'_>| other.key == parameter.key && other.layout == Layout::PerState;
        let Some(given) = given.iter().find(is_same) else { continue };
        for (value, &origin) in values.iter_mut().zip(origins) {
            if parameter.link.moves(*value) && parameter.link.moves(given.values[origin]) {
                *value = given.values[origin];
            }
        }
    }
    let next = base.with_parts(check_parts(model.emissions_of(origins), base.states(), &mut Vec::new())?);
    if values.is_empty() { Ok(next) } else { next.with_moves(base.chain.clone(), &values) }
}

/// The model with its last state twice, on the edges of `base`. It gives all data the same likelihood. There is none
/// from left to right with an end, where one more state makes every path longer, nor of a timed state that is never left.
pub(crate) fn with_duplicate_state(model: &Model, base: &Model) -> Option<Model> {
    let last = model.states().len() - 1;
    let origins = split_origins(last + 1, last);
    let is_never_left = model.chain.transitions().outgoing(last).states.is_empty();
    if is_never_left || base.chain.end().is_some_and(|end| end.contains(&0.0)) {
        return None;
    }
    // Where both twins can be reached, each gets half.
    let share = |to: usize, reaches: &dyn Fn(usize) -> bool| {
        if to >= last && reaches(last) && reaches(last + 1) { 0.5 } else { 1.0 }
    };
    let starts = |state: usize| base.chain.start()[state] > 0.0;
    let start = |state: usize| f64::from(starts(state)) * share(state, &starts) * model.chain.start()[origins[state]];
    let edge = |(from, to, _): (usize, usize, f64)| {
        let p = libm::exp(model.chain.transitions().log(origins[from], origins[to]));
        p * share(to, &|other| base.chain.transitions().log(from, other).is_finite())
    };
    let edges: Vec<f64> = base.chain.transitions().edges().map(edge).collect();
    let end: Vec<f64> = model.chain.end().iter().flat_map(|end| origins.iter().map(|&origin| end[origin])).collect();
    let start: Vec<f64> = (0..origins.len()).map(start).collect();
    let copy = base.with_rows(&start, &rows::join(&base.chain, &edges, &end), &base.chain_values()).ok()?;
    with_states_of(&copy, model, &origins).ok()
}

/// What a fitted model makes of every step of the data. Steps are numbered through all the sequences.
pub(crate) struct Responsibilities<'a> {
    pub data: &'a InMemory<'a>,
    pub model: &'a Model,
    counts: &'a Counts,
    /// `posteriors[step * states + state]`.
    posteriors: Vec<f64>,
    /// The log-densities, in the same order.
    logs: Vec<f64>,
    /// The first step of each sequence, and then the number of steps.
    pub boundaries: Vec<usize>,
}

impl<'a> Responsibilities<'a> {
    /// None if they would take too much memory.
    pub fn new(iterate: &'a Iterate, data: &'a InMemory<'a>) -> Result<Option<Self>> {
        let model = &iterate.model;
        let states = model.states().len();
        if !is_affordable(model) || data.steps() * states > MOST_CELLS {
            return Ok(None);
        }
        let mut logs = Vec::with_capacity(data.steps() * states);
        let mut boundaries = vec![0];
        let mut buffer = Buffer::default();
        let histories = model.histories();
        for source in data.bind(model)? {
            for first in (0..source.steps()).step_by(BLOCK) {
                let steps = BLOCK.min(source.steps() - first);
                let block = source.logs(first..first + steps, &mut buffer);
                for step in 0..steps {
                    logs.extend((0..states).map(|state| block[histories.first(state) * steps + step]));
                }
            }
            boundaries.push(logs.len() / states);
        }
        Ok(Some(Self {
            data,
            model,
            counts: &iterate.statistics.counts,
            posteriors: data.posteriors(model)?,
            logs,
            boundaries,
        }))
    }

    pub fn states(&self) -> usize {
        self.model.states().len()
    }

    /// The probability of each state at a step.
    pub fn at(&self, step: usize) -> &[f64] {
        &self.posteriors[step * self.states()..][..self.states()]
    }

    /// A state's probability at each step.
    pub fn of_state(&self, state: usize) -> Vec<f64> {
        self.posteriors.chunks_exact(self.states()).map(|row| row[state]).collect()
    }

    /// A state's log-density at each step.
    pub fn logs_of_state(&self, state: usize) -> Vec<f64> {
        self.logs.chunks_exact(self.states()).map(|row| row[state]).collect()
    }

    /// `losses[a * states + b]`: the log-density that the steps of state a would lose under the emissions of b.
    pub fn replacement_losses(&self) -> Vec<f64> {
        // One step that b all but rules out must not outweigh the rest, as b would adapt to it.
        const MOST_PER_STEP: f64 = 50.0;
        let states = self.states();
        let mut losses = vec![0.0; states * states];
        for (weights, logs) in self.posteriors.chunks_exact(states).zip(self.logs.chunks_exact(states)) {
            for a in (0..states).filter(|&a| weights[a] > 1e-3) {
                let row = losses[a * states..].iter_mut().zip(logs);
                row.for_each(|(loss, log)| *loss += weights[a] * (logs[a] - log).min(MOST_PER_STEP));
            }
        }
        losses
    }

    /// A model of the form of `base`, in which `state` gives the share `moved[step]` of each step to a twin after it.
    pub fn split(&self, state: usize, moved: &[f64], base: &Model, m_step: &MStep<'_>) -> Result<Model> {
        let origins = split_origins(self.states(), state);
        let size = origins.len();
        let row = |step: usize, row: &mut [f64]| {
            let old = self.at(step);
            row.iter_mut().zip(&origins).for_each(|(weight, &origin)| *weight = old[origin]);
            row[state] = old[state] * (1.0 - moved[step]);
            row[state + 1] = old[state] * moved[step];
        };

        // The moves into and out of the state are shared by how the twins' posteriors follow the other states'.
        let mut follows = vec![1e-9; size * size];
        let mut before = vec![0.0; size];
        let mut after = vec![0.0; size];
        for steps in self.boundaries.windows(2) {
            for step in steps[0] + 1..steps[1] {
                if self.at(step - 1)[state] + self.at(step)[state] < 1e-6 {
                    continue;
                }
                row(step - 1, &mut before);
                row(step, &mut after);
                for twin in [state, state + 1] {
                    for other in 0..size {
                        follows[twin * size + other] += before[twin] * after[other];
                        if origins[other] != state {
                            follows[other * size + twin] += before[other] * after[twin];
                        }
                    }
                }
            }
        }
        let old_size = self.states();
        let old_pair = |from: usize, to: usize| origins[from] * old_size + origins[to];
        let mut totals = vec![0.0; old_size * old_size];
        base.chain
            .transitions()
            .edges()
            .for_each(|(from, to, _)| totals[old_pair(from, to)] += follows[from * size + to]);
        let mut old_counts = vec![0.0; old_size * old_size];
        for ((from, to, _), &count) in self.model.chain.transitions().edges().zip(&self.counts.edges) {
            old_counts[from * old_size + to] = count;
        }
        let count = |(from, to, _): (usize, usize, f64)| {
            old_counts[old_pair(from, to)] * follows[from * size + to] / totals[old_pair(from, to)]
        };
        self.estimate(base, &origins, &row, base.chain.transitions().edges().map(count).collect(), m_step)
    }

    /// A model of the form of `base`, in which `kept` takes over the steps of `dropped`.
    pub fn merge(&self, dropped: usize, kept: usize, base: &Model, m_step: &MStep<'_>) -> Result<Model> {
        let origins: Vec<usize> = (0..self.states()).filter(|&state| state != dropped).collect();
        let size = origins.len();
        let place = |state: usize| {
            let state = if state == dropped { kept } else { state };
            state - usize::from(state > dropped)
        };
        let row = |step: usize, row: &mut [f64]| {
            let old = self.at(step);
            row.iter_mut().zip(&origins).for_each(|(weight, &origin)| *weight = old[origin]);
            row[place(kept)] += old[dropped];
        };
        let mut counts = vec![0.0; size * size];
        for ((from, to, _), count) in self.model.chain.transitions().edges().zip(&self.counts.edges) {
            counts[place(from) * size + place(to)] += count;
        }
        let edges = base.chain.transitions().edges().map(|(from, to, _)| counts[from * size + to]).collect();
        self.estimate(base, &origins, &row, edges, m_step)
    }

    /// The M-step on new posteriors, which `row` writes for each step, and the counts on the edges of `base`.
    fn estimate(
        &self,
        base: &Model,
        origins: &[usize],
        row: &dyn Fn(usize, &mut [f64]),
        edges: Vec<f64>,
        m_step: &MStep<'_>,
    ) -> Result<Model> {
        let size = origins.len();
        let model = with_states_of(base, self.model, origins)?;
        let mut accumulator = Accumulator::new(&model);
        let mut start = vec![0.0; size];
        let mut end = vec![0.0; size];
        let mut weights = vec![0.0; BLOCK * size];
        let add = |sums: &mut [f64], row: &[f64]| sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight);
        for (&sequence, &offset) in self.data.sequences.iter().zip(&self.boundaries) {
            for first in (0..sequence.steps()).step_by(BLOCK) {
                let steps = BLOCK.min(sequence.steps() - first);
                let weights = &mut weights[..steps * size];
                weights
                    .chunks_exact_mut(size)
                    .enumerate()
                    .for_each(|(step, weights)| row(offset + first + step, weights));
                accumulator.add(&model, sequence, first, weights);
                if first == 0 {
                    add(&mut start, &weights[..size]);
                }
                if first + steps == sequence.steps() {
                    add(&mut end, &weights[(steps - 1) * size..]);
                }
            }
        }
        let counts = Counts { start, edges, end, parts: accumulator.parts, ..Counts::default() };
        Ok(MStep { smoothing: REOPENED, ..*m_step }.maximise(&model, &counts)?.0)
    }
}
