//! Simulating states and observations.

use rand::SeedableRng;

use super::definition::Model;
use super::emission::Part;
use crate::data::kind::Kind;
use crate::data::sequence::{Sequence, Values};
use crate::error::{Error, Result};
use crate::families::Fault;
use crate::random::{Random, draw};

/// One simulated sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The state at each step.
    pub states: Vec<u32>,
    /// One entry for each of [`Model::inputs`], and then of [`Model::covariates`]. `&sample.columns` serves as a
    /// sequence.
    pub columns: Vec<Values>,
}

/// Simulates sequences, some steps at a time. Made by [`Model::sampler`].
#[derive(Clone, Debug)]
pub struct Sampler<'a> {
    model: &'a Model,
    random: Random,
    /// The state of the model's [chain](Model::chain) at the latest step, or before any step at the first.
    history: usize,
    has_begun: bool,
    /// The state of the next step, unless the sequence has ended. Covariates may still change it.
    next: Option<usize>,
    /// Each part's latest rows, with its covariates, oldest first.
    rows: Vec<Vec<f64>>,
}

impl Model {
    /// Simulates `steps` observations, or fewer if the model's end probabilities stop the sequence.
    ///
    /// Covariates stay at their centres, and exposures and trials at 1. [`Sampler::take_given`] takes their values.
    pub fn sample(&self, steps: usize, seed: u64) -> Sample {
        self.sampler(seed).take(steps)
    }

    /// Starts a simulation, for many sequences or for one too long to hold.
    pub fn sampler(&self, seed: u64) -> Sampler<'_> {
        let random = Random::seed_from_u64(seed);
        let mut sampler = Sampler { model: self, random, history: 0, has_begun: false, next: None, rows: Vec::new() };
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
        self.has_begun = false;
        self.next = Some(draw(self.model.chain.start().iter().copied(), &mut self.random));
        let absent = |part: &Part| vec![f64::NAN; (part.family.look_back() + 1) * part.row_length()];
        self.rows = self.model.parts.iter().map(absent).collect();
    }

    /// Whether the model's end probabilities have stopped the sequence.
    pub fn has_ended(&self) -> bool {
        self.next.is_none()
    }

    /// The next `steps` of the sequence, or as many as it has left. See [`Model::sample`] about covariates.
    pub fn take(&mut self, steps: usize) -> Sample {
        let model = self.model;
        let is_amount = |name: &str| model.parts.iter().any(|part| part.amounts().any(|own| own == name));
        let usual = model.covariates().map(|covariate| if is_amount(covariate.name) { 1.0 } else { covariate.centre });
        let mut row: Vec<f64> = std::iter::repeat_n(f64::NAN, model.width()).chain(usual).collect();
        let mut states = Vec::new();
        let mut columns = vec![Vec::new(); row.len()];
        while let Some(state) = self.next.filter(|_| states.len() < steps) {
            states.push(state as u32);
            self.emit(state, &mut row);
            columns.iter_mut().zip(&row).for_each(|(column, value)| column.push(*value));
        }
        self.typed(states, columns)
    }

    /// The next steps of the sequence, one for each row of `covariates`, whose columns are the model's
    /// [`covariates`](Model::covariates).
    pub fn take_given<'b>(&mut self, covariates: impl Into<Sequence<'b>>) -> Result<Sample> {
        let model = self.model;
        let covariates = covariates.into();
        let width = model.width();
        let given: Vec<Vec<f64>> = (0..covariates.width()).map(|column| covariates.values(column).collect()).collect();
        if given.len() != model.covariates.len() || given.iter().any(|column| column.len() != covariates.steps()) {
            let names = model.covariates.join(", ");
            return Err(Error::Invalid(format!("give one column of numbers for each of the covariates: {names}")));
        }
        // Binding the covariates beside missing observations checks their values.
        let mut columns = vec![vec![f64::NAN; covariates.steps()]; width];
        columns.extend(given);
        model.bind(&self.typed(Vec::new(), columns.clone()).columns)?;

        let mut states = Vec::new();
        for step in 0..covariates.steps() {
            let Some(mut state) = self.next else { break };
            let mut row: Vec<f64> = columns.iter().map(|column| column[step]).collect();
            let is_move = self.has_begun || model.stationary;
            let is_needed =
                |column: &usize| is_move || model.parts.iter().any(|part| part.covariate_columns.contains(column));
            if let Some(column) = (width..row.len()).filter(is_needed).find(|&column| row[column].is_nan()) {
                return Err(model.refused(Fault::missing(step, column)));
            }
            if model.effects.is_some() && is_move {
                state = self.redraw(&row[width..])?;
            }
            states.push(state as u32);
            self.emit(state, &mut row);
            columns[..width].iter_mut().zip(&row).for_each(|(column, value)| column[step] = *value);
        }
        columns.iter_mut().for_each(|column| column.truncate(states.len()));
        Ok(self.typed(states, columns))
    }

    /// Draws the next state under these covariates, given that the sequence goes on.
    fn redraw(&mut self, covariates: &[f64]) -> Result<usize> {
        let model = self.model;
        if !self.has_begun {
            return Ok(draw(model.stationary_distribution_at(covariates)?.into_iter(), &mut self.random));
        }
        let transitions = model.transitions_at(covariates)?;
        let edges = transitions.outgoing(self.history / model.histories_per_state());
        Ok(edges.states[draw(edges.weights.iter().copied(), &mut self.random)] as usize)
    }

    /// Moves to `state`, draws the observations of a row whose covariates are given, and draws the state after it.
    fn emit(&mut self, state: usize, row: &mut [f64]) {
        let model = self.model;
        self.history =
            if self.has_begun { model.next_history(self.history, state) } else { model.first_history(state) };
        self.has_begun = true;
        for (part, rows) in model.parts.iter().zip(&mut self.rows) {
            rows.rotate_left(part.row_length());
            let (earlier, own) = rows.split_at_mut(part.family.look_back() * part.row_length());
            own[part.span.len()..].iter_mut().zip(&part.covariate_columns).for_each(|(slot, &at)| *slot = row[at]);
            part.family.sample(self.history / model.histories_sharing(part), earlier, &mut self.random, own);
            row[part.span.clone()].copy_from_slice(&own[..part.span.len()]);
        }
        let edges = model.chain.transitions().outgoing(state);
        let choices = edges.weights.iter().copied().chain(model.chain.end().map(|end| end[state]));
        self.next = edges.states.get(draw(choices, &mut self.random)).map(|&next| next as usize);
    }

    fn typed(&self, states: Vec<u32>, columns: Vec<Vec<f64>>) -> Sample {
        let mut inputs = self.model.inputs();
        let code = |&code: &f64| if code.is_nan() { crate::Alphabet::MISSING } else { code as u32 };
        let typed = |values: Vec<f64>| match inputs.next().map(|input| input.kind) {
            Some(Kind::Symbols(_)) => Values::Codes(values.iter().map(code).collect()),
            _ => Values::Numbers(values),
        };
        Sample { states, columns: columns.into_iter().map(typed).collect() }
    }
}
