//! What an E-step gives: the expected counts, and each family's sufficient statistics.

use hmm_core::Chain;
use serde::{Deserialize, Serialize};

use crate::data::Summary;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::parameters::Parameter;
use crate::transitions::ChainCounts;

/// Expected counts of the chain, and the statistics of each part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub start: Vec<f64>,
    /// In the order of the model's edges.
    pub edges: Vec<f64>,
    pub end: Vec<f64>,
    /// The statistics of the kind of chain. Without them, its parameters stay as they are.
    pub moves: Vec<f64>,
    /// The expected steps in each state, if the kind has statistics, since its edges then need not count every step.
    pub steps: Vec<f64>,
    /// The statistics of the effects on the start. Without them, those stay as they are.
    pub start_effects: Vec<f64>,
    pub parts: Vec<Vec<f64>>,
}

/// How much of the data a state explains.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occupancy {
    /// The expected number of steps in the state.
    pub steps: f64,
    /// The expected number of unbroken stays in it.
    pub stays: f64,
}

impl Counts {
    fn lists(&self) -> impl Iterator<Item = &Vec<f64>> {
        [&self.start, &self.edges, &self.end, &self.moves, &self.steps, &self.start_effects]
            .into_iter()
            .chain(&self.parts)
    }

    /// Every number, in the order of the [`lists`](Self::lists).
    pub fn numbers_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        let Self { start, edges, end, moves, steps, start_effects, parts } = self;
        [start, edges, end, moves, steps, start_effects].into_iter().chain(parts).flatten()
    }

    /// What the kind of chain needs, of the model under which these were counted.
    pub fn of_chain<'a>(&'a self, model: &'a Model) -> ChainCounts<'a> {
        ChainCounts { chain: &model.chain, edges: &self.edges, sums: &self.moves }
    }

    /// Checks that a kind of chain that is not built in gives what training needs: statistics, and a whole gradient.
    pub fn check_custom_kind(&self, model: &Model) -> Result<()> {
        let has_gradient = || {
            let gradient = model.kind.gradient(&self.of_chain(model));
            let lengths = model.kind.parameters().into_iter().map(|parameter| parameter.values.len());
            gradient.edges.len() == self.edges.len() && gradient.parameters.iter().map(Vec::len).eq(lengths)
        };
        if !self.moves.is_empty() && has_gradient() {
            return Ok(());
        }
        let problem = format!("the {} chain cannot be trained", model.kind.name());
        Err(Error::Invalid(format!(
            "{problem}; give it statistics, and a gradient with a slope for each of its values"
        )))
    }

    /// Σ count × log probability over the starts, edges and ends of a chain with the edges that were counted.
    pub fn log_chain_probability(&self, chain: &Chain) -> f64 {
        let starts = self.start.iter().zip(chain.start().iter().copied());
        let edges = self.edges.iter().zip(chain.transitions().edges().map(|edge| edge.2));
        let ends = self.end.iter().zip(chain.end().unwrap_or_default().iter().copied());
        // Counts this small belong to probabilities that are about to underflow.
        let terms = starts.chain(edges).chain(ends).filter(|term| *term.0 > 1e-200);
        terms.map(|(count, p)| count * libm::log(p)).sum()
    }

    /// The occupancy of each state of the model under which these were counted.
    pub fn occupancy(&self, model: &Model) -> Vec<Occupancy> {
        let mut states: Vec<Occupancy> =
            self.start.iter().map(|&starts| Occupancy { steps: starts, stays: starts }).collect();
        for ((from, to, _), count) in model.chain.transitions().edges().zip(&self.edges) {
            states[to].steps += count;
            if to != from {
                states[to].stays += count;
            }
        }
        states.truncate(model.states().len());
        states.iter_mut().zip(&self.steps).for_each(|(state, &steps)| state.steps = steps);
        states
    }
}

/// The sufficient statistics of some data under one model.
///
/// Count each shard, [`merge`](Self::merge) the results, and give them to
/// [`Trainer::maximise`](crate::Trainer::maximise): that is one iteration of EM on all the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// The sums are taken about the model's parameters, and mean nothing under another's.
    fingerprint: u64,
    log_likelihood: f64,
    pub(crate) columns: Vec<Summary>,
    pub(crate) counts: Counts,
}

impl Statistics {
    pub(crate) fn new(model: &Model, log_likelihood: f64, columns: &[Summary], counts: Counts) -> Self {
        // A shard without sequences has no columns of its own.
        let mut columns = columns.to_vec();
        columns.resize(model.width() + model.covariates.len(), Summary::default());
        Self { fingerprint: 0, log_likelihood, columns, counts }
    }

    /// Marks the statistics as counted under `model`, before a caller gets them and may mix them up.
    pub(crate) fn marked(self, model: &Model) -> Self {
        Self { fingerprint: fingerprint(model), ..self }
    }

    /// Adds the statistics of other data under the same model.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let same_shape = self.counts.lists().map(Vec::len).eq(other.counts.lists().map(Vec::len))
            && self.columns.len() == other.columns.len();
        if self.fingerprint != other.fingerprint || !same_shape {
            return Err(mismatch());
        }
        self.log_likelihood += other.log_likelihood;
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, other)| column.merge(other));
        self.counts.numbers_mut().zip(other.counts.lists().flatten()).for_each(|(sum, term)| *sum += term);
        Ok(())
    }

    /// The log-likelihood of the data that were counted, with their labels.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The expected number of sequences that start in each state.
    pub fn start_counts(&self) -> &[f64] {
        &self.counts.start
    }

    /// The expected number of moves along each of the model's [edges](hmm_core::Transitions::edges).
    pub fn edge_counts(&self) -> &[f64] {
        &self.counts.edges
    }

    /// The expected number of sequences that end in each state.
    pub fn end_counts(&self) -> &[f64] {
        &self.counts.end
    }

    /// Checks that these were counted under this model.
    pub(crate) fn check(&self, model: &Model) -> Result<()> {
        let (states, edges) = (model.chain.states(), model.chain.transitions().edge_count());
        let moves = model.kind.statistics(&model.chain);
        let steps = if moves > 0 { model.states().len() } else { 0 };
        let chain = [states, edges, states, moves, steps, model.start_effects.statistics()];
        let lengths = chain.into_iter().chain(model.parts.iter().map(|part| part.family.statistics()));
        let columns = model.width() + model.covariates.len();
        let has_shape = self.counts.lists().map(Vec::len).eq(lengths) && self.columns.len() == columns;
        if has_shape && self.fingerprint == fingerprint(model) { Ok(()) } else { Err(mismatch()) }
    }
}

fn mismatch() -> Error {
    Error::Invalid("these statistics were counted under another model; count every shard under the same one".into())
}

/// A hash that is the same on every platform and in every release, as the standard library's is not.
struct Fingerprint(u64);

impl Fingerprint {
    fn add(&mut self, bits: u64) {
        self.0 = (self.0 ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    }

    fn add_numbers(&mut self, numbers: &[f64]) {
        self.add(numbers.len() as u64);
        numbers.iter().for_each(|number| self.add(number.to_bits()));
    }

    fn add_words<S: AsRef<str>>(&mut self, words: &[S]) {
        self.add(words.len() as u64);
        for word in words {
            self.add(word.as_ref().len() as u64);
            word.as_ref().bytes().for_each(|byte| self.add(byte.into()));
        }
    }
}

/// A hash of everything in a model's file. A family, an alphabet or a label changes what the sums mean as much as a
/// number does.
fn fingerprint(model: &Model) -> u64 {
    let mut hash = Fingerprint(1);
    hash.add_words(model.states());
    hash.add_words(model.labels());
    model.state_labels().iter().for_each(|&label| hash.add(label.into()));
    hash.add_numbers(model.chain.start());
    hash.add_numbers(model.chain.end().unwrap_or_default());
    for (from, to, p) in model.chain.transitions().edges() {
        hash.add((from as u64) << 32 | to as u64);
        hash.add(p.to_bits());
    }
    hash.add_words(&[model.kind.name()]);
    model.chain_parameters().iter().for_each(|parameter| hash.add_numbers(parameter.values));
    model
        .silent()
        .iter()
        .map(String::as_str)
        .chain(model.exact())
        .chain(model.flanks())
        .for_each(|name| hash.add_words(&[name]));
    for covariate in model.covariates() {
        hash.add_words(&[covariate.name]);
        hash.add(covariate.centre.to_bits());
    }
    for part in model.parts.iter() {
        hash.add_words(&[part.name()]);
        hash.add_words(part.columns().unwrap_or_default());
        for (key, parameter) in part.parameters().iter() {
            hash.add_words(&[key]);
            match parameter {
                Parameter::Numbers(array) => hash.add_numbers(array.values()),
                Parameter::Word(word) => hash.add_words(&[word]),
                Parameter::Words(words) => hash.add_words(words),
                Parameter::Flag(flag) => hash.add((*flag).into()),
            }
        }
    }
    hash.0
}
