//! Simulating states and observations.

use rand::SeedableRng;

use super::definition::Model;
use super::emission::Part;
use crate::data::kind::Kind;
use crate::data::sequence::Values;
use crate::error::{Error, Result};
use crate::random::{Random, draw};

/// One simulated sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The state at each step.
    pub states: Vec<u32>,
    /// The observations, one entry for each of [`Model::inputs`]. `&sample.columns` serves as a sequence.
    pub columns: Vec<Values>,
}

/// Simulates sequences, some steps at a time. Made by [`Model::sampler`].
#[derive(Clone, Debug)]
pub struct Sampler<'a> {
    model: &'a Model,
    random: Random,
    /// The state of the next step, unless the sequence has ended.
    state: Option<usize>,
    /// Each part's latest rows, oldest first.
    histories: Vec<Vec<f64>>,
}

impl Model {
    /// Simulates `steps` observations, or fewer if the model's end probabilities stop the sequence.
    pub fn sample(&self, steps: usize, seed: u64) -> Sample {
        self.sampler(seed).take(steps)
    }

    /// Starts a simulation, for many sequences or for one too long to hold.
    pub fn sampler(&self, seed: u64) -> Sampler<'_> {
        let mut sampler = Sampler { model: self, random: Random::seed_from_u64(seed), state: None, histories: vec![] };
        sampler.restart();
        sampler
    }

    /// Checks that every simulated sequence stops by itself.
    pub fn check_ends(&self) -> Result<()> {
        let Some(end) = self.chain.end() else { return Err(Error::Invalid("the model has no end".into())) };
        let reachable = |direction, roots: &[f64]| {
            let mut marked = vec![false; roots.len()];
            for root in (0..roots.len()).filter(|&state| roots[state] > 0.0) {
                super::stationary::mark(self.chain.transitions(), direction, root, &mut marked);
            }
            marked
        };
        let reached = reachable(hmm_core::Direction::Backward, self.chain.start());
        let ends = reachable(hmm_core::Direction::Forward, end);
        match (0..end.len()).find(|&state| reached[state] && !ends[state]) {
            Some(state) => Err(Error::Invalid(format!("no path from state {:?} ends", self.states()[state]))),
            None => Ok(()),
        }
    }
}

impl Sampler<'_> {
    /// Begins a new sequence.
    pub fn restart(&mut self) {
        self.state = Some(draw(self.model.chain.start().iter().copied(), &mut self.random));
        let absent = |part: &Part| vec![f64::NAN; (part.family.look_back() + 1) * part.span.len()];
        self.histories = self.model.parts.iter().map(absent).collect();
    }

    /// Whether the model's end probabilities have stopped the sequence.
    pub fn has_ended(&self) -> bool {
        self.state.is_none()
    }

    /// The next `steps` of the sequence, or as many as it has left.
    pub fn take(&mut self, steps: usize) -> Sample {
        let Self { model, random, histories, .. } = self;
        let (mut states, mut columns) = (Vec::new(), vec![Vec::new(); model.width()]);
        while let Some(state) = self.state.filter(|_| states.len() < steps) {
            states.push(state as u32);
            for (part, history) in model.parts.iter().zip(&mut *histories) {
                history.rotate_left(part.span.len());
                let (earlier, row) = history.split_at_mut(part.family.look_back() * part.span.len());
                part.family.sample(state, earlier, random, row);
                columns[part.span.clone()].iter_mut().zip(row).for_each(|(column, value)| column.push(*value));
            }
            let edges = model.chain.transitions().outgoing(state);
            let choices = edges.weights.iter().copied().chain(model.chain.end().map(|end| end[state]));
            self.state = edges.states.get(draw(choices, random)).map(|&next| next as usize);
        }
        let typed = columns.into_iter().zip(model.inputs()).map(|(values, input)| match input.kind {
            Kind::Symbols(_) => Values::Codes(values.iter().map(|&code| code as u32).collect()),
            Kind::Numbers(_) => Values::Numbers(values),
        });
        Sample { states, columns: typed.collect() }
    }
}
