//! Building a model, with every check that makes it valid.

use std::sync::Arc;

use hmm_core::{Chain, Transitions};

use super::covariates::CovariateKeys;
use super::definition::Model;
use super::emission::{Emission, Part};
use super::names::{Names, owned};
use super::stationary;
use super::transition_effects::TransitionEffects;
use crate::error::{Note, Result};
use crate::limits;
use crate::parameters::array::{Array, Numbers};
use crate::parameters::probabilities::{CLOSE, ROUNDED, Rescaler};
use crate::parameters::{EFFECTS, Parameter, Parameters, Reader, place};

type Edge = (usize, usize, f64);

/// Collects the pieces of a [`Model`]. [`ModelBuilder::build`] checks them all.
///
/// A row of probabilities that sums to within 0.01 of 1 is rescaled; see [`Model::notes`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ModelBuilder {
    states: Arc<[String]>,
    labels: Option<Arc<[String]>>,
    /// `start`, `end`, and the matrices of `transitions` and of their effects.
    chain: Parameters,
    stationary: bool,
    edges: Option<Vec<Edge>>,
    emissions: Vec<Emission>,
    covariate_keys: CovariateKeys,
}

impl ModelBuilder {
    pub(crate) fn new(states: Arc<[String]>) -> Self {
        Self {
            states,
            labels: None,
            chain: Parameters::default(),
            stationary: false,
            edges: None,
            emissions: Vec::new(),
            covariate_keys: CovariateKeys::default(),
        }
    }

    fn with(self, key: &str, numbers: impl Numbers) -> Self {
        Self { chain: self.chain.with(key, Parameter::Numbers(Array::new(numbers))), ..self }
    }

    /// One label per state. Results merge the states that share one. The default is the state's name.
    pub fn labels<S: AsRef<str>>(self, labels: impl IntoIterator<Item = S>) -> Self {
        Self { labels: Some(owned(labels)), ..self }
    }

    /// The probability of each state at the first observation.
    pub fn start(self, probabilities: impl Numbers) -> Self {
        Self { stationary: false, ..self.with("start", probabilities) }
    }

    /// Starts from the stationary distribution of the transitions, which must be unique.
    pub fn stationary(self) -> Self {
        Self { stationary: true, ..self }
    }

    /// A matrix with one row per *from* state.
    pub fn transitions(self, matrix: impl Numbers) -> Self {
        Self { edges: None, ..self.with("transitions", matrix) }
    }

    /// Sparse transitions, as `(from, to, probability)` with the states' indices. Rows must be within 1e-6 of 1.
    pub fn edges(self, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        Self { edges: Some(edges.into_iter().take(limits::EDGES + 1).collect()), ..self }
    }

    /// The probability of stopping after each state. With it, each row of transitions sums to 1.
    pub fn end(self, probabilities: impl Numbers) -> Self {
        self.with("end", probabilities)
    }

    /// Lets a covariate act on the transitions: each is multiplied by exp(`effects[from][to]` × (value − centre)),
    /// and its row is scaled back. The diagonal must be 0. A step's value drives the move *into* that step.
    pub fn effect(self, covariate: &str, effects: impl Numbers) -> Self {
        self.with(&format!("{EFFECTS}{covariate}"), effects)
    }

    /// The value of a covariate at which its effects vanish, on the transitions and in every part. The default is 0.
    pub fn centre(mut self, covariate: &str, value: f64) -> Self {
        let centres = &mut Arc::make_mut(&mut self.covariate_keys.centres).0;
        centres.retain(|entry| entry.0 != covariate);
        centres.push((covariate.to_owned(), value));
        self
    }

    /// Says that the covariates called `COLUMN=LEVEL` are indicators of a table's column of text, which may hold these
    /// levels. Readers of tables then make them from that column.
    pub fn levels<S: AsRef<str>>(mut self, column: &str, levels: impl IntoIterator<Item = S>) -> Self {
        self.covariate_keys.levels.retain(|entry| entry.0 != column);
        self.covariate_keys.levels.push((column.to_owned(), owned(levels).to_vec()));
        self
    }

    /// Takes over a model's centres and levels, and its effects on the transitions with the states in this order.
    pub(crate) fn covariates_of(mut self, model: &Model, order: &[usize]) -> Self {
        self.covariate_keys = CovariateKeys::clone(&model.covariate_keys);
        for (name, effects) in model.transition_effects() {
            let row = |&from: &usize| order.iter().map(|&to| effects[from * order.len() + to]).collect::<Vec<_>>();
            self = self.effect(name, order.iter().map(row).collect::<Vec<_>>());
        }
        self
    }

    /// Adds a part to the emissions. A model without any serves a caller's own log-likelihoods.
    pub fn emission(mut self, emission: Emission) -> Self {
        self.emissions.push(emission);
        self
    }

    /// Checks everything.
    pub fn build(mut self) -> Result<Model> {
        let names = Names::new(self.states.clone(), self.labels.as_deref())?;
        let mut notes = Vec::new();
        let centres = &self.covariate_keys.centres;
        let mut reader =
            Reader { parameters: &mut self.chain, states: &self.states, part: None, centres, notes: &mut notes };
        let start = if self.stationary { None } else { Some(reader.distributions("start", &[])?) };
        let mut end = reader.has("end").then(|| reader.numbers("end", &[])).transpose()?;
        let (mut edges, slack) = match self.edges {
            Some(edges) => (sorted(edges, &reader)?, CLOSE),
            None => (matrix_edges(&mut reader)?, ROUNDED),
        };
        let effects = TransitionEffects::read(&mut reader)?;
        notes.extend(rescale_rows(&mut edges, end.as_deref_mut(), &self.states, slack)?);
        let transitions = Transitions::sparse(self.states.len(), edges)?;
        let start = start.map_or_else(|| stationary::distribution(&transitions, &self.states), Ok)?;
        let chain = Chain::new(&start, transitions, end.as_deref())?;
        self.emissions.iter_mut().for_each(|emission| emission.centres = Arc::clone(centres));
        let parts = check_parts(self.emissions, &self.states, &mut notes)?;
        let model = Model::of_chain(names, chain, self.stationary, effects, self.covariate_keys).with_parts(parts);
        model.covariate_keys.check(&model.covariates)?;
        Ok(Model { notes, ..model })
    }
}

impl Model {
    /// Starts a model with these states.
    pub fn builder<S: AsRef<str>>(states: impl IntoIterator<Item = S>) -> ModelBuilder {
        ModelBuilder::new(owned(states))
    }

    /// A builder that holds this model, to make one that differs from it.
    pub fn to_builder(&self) -> ModelBuilder {
        let labels = (0..self.states().len()).map(|state| self.label(state));
        let mut builder = ModelBuilder::new(self.names.states.clone()).labels(labels).start(self.chain.start());
        builder.stationary = self.stationary;
        builder.emissions = self.parts.iter().map(Part::to_emission).collect();
        let order: Vec<usize> = (0..self.states().len()).collect();
        let builder = builder.edges(self.chain.transitions().edges()).covariates_of(self, &order);
        match self.chain.end() {
            Some(end) => builder.end(end),
            None => builder,
        }
    }
}

pub(crate) fn check_parts(emissions: Vec<Emission>, states: &[String], notes: &mut Vec<Note>) -> Result<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    for (index, emission) in emissions.into_iter().enumerate() {
        parts.push(emission.check(states, index, parts.last().map_or(0, |part| part.span.end), notes)?);
    }
    Ok(parts)
}

fn matrix_edges(reader: &mut Reader<'_>) -> Result<Vec<Edge>> {
    let states = reader.states();
    if states > limits::DENSE_STATES {
        let cause = format!("a matrix is limited to {} states; list the edges instead", limits::DENSE_STATES);
        return Err(reader.error("transitions", None, cause));
    }
    let matrix = reader.numbers("transitions", &[(states, "states")])?.into_iter().enumerate();
    Ok(matrix.filter(|entry| entry.1 != 0.0).map(|(at, p)| (at / states, at % states, p)).collect())
}

fn sorted(mut edges: Vec<Edge>, reader: &Reader<'_>) -> Result<Vec<Edge>> {
    let error = |state, cause| Err(reader.error("transitions", state, cause));
    if edges.len() > limits::EDGES {
        return error(None, format!("more than the limit of {} edges", limits::EDGES));
    }
    if let Some((from, to, _)) = edges.iter().find(|edge| edge.0.max(edge.1) >= reader.states()) {
        return error(None, format!("the edge {from} → {to} leaves the states, 0 to {}", reader.states() - 1));
    }
    edges.sort_unstable_by_key(|edge| (edge.0, edge.1));
    match edges.windows(2).find(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1)) {
        Some(pair) => error(Some(pair[0].0), format!("the edge to {:?} is given twice", reader.states[pair[0].1])),
        None => Ok(edges),
    }
}

/// Rescales each state's sorted edges together with its end probability.
fn rescale_rows(
    edges: &mut [Edge],
    mut end: Option<&mut [f64]>,
    states: &[String],
    slack: f64,
) -> Result<Option<Note>> {
    let key = if end.is_some() { "transitions with end" } else { "transitions" };
    let mut rescaler = Rescaler::default();
    let mut row = Vec::new();
    let mut rest = edges;
    for (state, name) in states.iter().enumerate() {
        let leaving;
        (leaving, rest) = rest.split_at_mut(rest.partition_point(|edge| edge.0 == state));
        row.clear();
        row.extend(leaving.iter().map(|edge| edge.2).chain(end.as_ref().map(|end| end[state])));
        rescaler.rescale(&mut row, slack, || place(None, key, Some(name)))?;
        let slots = leaving.iter_mut().map(|edge| &mut edge.2).chain(end.as_mut().map(|end| &mut end[state]));
        slots.zip(&row).for_each(|(slot, p)| *slot = *p);
    }
    Ok(rescaler.note())
}
