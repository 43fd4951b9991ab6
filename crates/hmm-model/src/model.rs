//! A checked model.

use std::sync::Arc;

use hmm_core::Chain;

use crate::alphabet::Alphabet;
use crate::builder::ModelBuilder;
use crate::emission::Part;
use crate::error::Note;
use crate::families::Contexts;
use crate::kind::{Domain, Kind};

/// The names of the states and of their labels.
#[derive(Debug)]
pub(crate) struct Names {
    pub(crate) states: Arc<[String]>,
    pub(crate) labels: Vec<String>,
    pub(crate) label_of: Vec<u32>,
}

/// A hidden Markov model with named states. It is valid by construction and never changes.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) names: Arc<Names>,
    pub(crate) chain: Chain,
    pub(crate) stationary: bool,
    pub(crate) parts: Arc<[Part]>,
    /// The only part, if it is categorical: its likelihoods are rows of a table.
    pub(crate) tabled: Option<Arc<Contexts>>,
    /// The domain of every column, if all hold numbers and that is all there is to check.
    pub(crate) bounds: Option<Arc<[Domain]>>,
    pub(crate) notes: Vec<Note>,
}

/// One column that a model reads.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    /// The name of the table column. Without one, the model reads letters, or a table's only column.
    pub name: Option<&'a str>,
    /// What the column may hold.
    pub kind: Kind<'a>,
    /// The index of the part that reads it.
    pub part: usize,
}

impl Model {
    /// Starts a model with these states.
    pub fn builder<S: AsRef<str>>(states: impl IntoIterator<Item = S>) -> ModelBuilder {
        ModelBuilder::new(crate::emission::owned(states))
    }

    pub(crate) fn assemble(names: Arc<Names>, chain: Chain, stationary: bool, parts: Vec<Part>) -> Self {
        let tabled = match &parts[..] {
            [only] => only.categorical().map(|categorical| categorical.contexts.clone()),
            _ => None,
        };
        let bound = |part: &Part, column| match part.family.kind(column) {
            Kind::Numbers(domain) if part.family.is_bounded() => Some(domain),
            _ => None,
        };
        let bounds = parts.iter().flat_map(|part| (0..part.span.len()).map(move |column| bound(part, column)));
        let bounds = bounds.collect::<Option<Arc<[Domain]>>>().filter(|bounds| !bounds.is_empty());
        Self { names, chain, stationary, parts: parts.into(), tabled, bounds, notes: Vec::new() }
    }

    pub(crate) fn with_parts(&self, parts: Vec<Part>) -> Self {
        Self::assemble(self.names.clone(), self.chain.clone(), self.stationary, parts)
    }

    /// The names of the states.
    #[inline]
    pub fn states(&self) -> &[String] {
        &self.names.states
    }

    /// The distinct labels, in the order of their first states.
    pub fn labels(&self) -> &[String] {
        &self.names.labels
    }

    /// For each state, the index of its label in [`Model::labels`].
    pub fn state_labels(&self) -> &[u32] {
        &self.names.label_of
    }

    /// The label of a state. Panics if there is no such state.
    pub fn label(&self, state: usize) -> &str {
        &self.names.labels[self.names.label_of[state] as usize]
    }

    /// The start, transition and end probabilities.
    #[inline]
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// Whether the start is tied to the stationary distribution of the transitions.
    pub fn is_stationary(&self) -> bool {
        self.stationary
    }

    /// The share of time spent in each state in the long run, given that the sequence goes on.
    pub fn stationary_distribution(&self) -> crate::Result<Vec<f64>> {
        crate::stationary::distribution(self.chain.transitions(), self.states())
    }

    /// The parts of the emissions, which are independent given the state.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// What was put right while the model was built, such as rounded rows.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The columns that a [`Sequence`](crate::Sequence) must have: those of each part in turn.
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        self.parts.iter().enumerate().flat_map(|(index, part)| {
            (0..part.span.len()).map(move |column| Input {
                name: part.columns().map(|names| names[column].as_str()),
                kind: part.family.kind(column),
                part: index,
            })
        })
    }

    /// The number of [`inputs`](Self::inputs).
    #[inline]
    pub fn width(&self) -> usize {
        self.parts.last().map_or(0, |part| part.span.end)
    }

    /// The alphabet, if the model reads a single column of symbols.
    pub fn alphabet(&self) -> Option<&Alphabet> {
        match self.inputs().next()?.kind {
            Kind::Symbols(alphabet) if self.width() == 1 => Some(alphabet),
            _ => None,
        }
    }

    /// How many earlier observations an emission depends on, at most.
    pub fn look_back(&self) -> usize {
        self.parts.iter().map(|part| part.family.look_back()).max().unwrap_or(0)
    }

    /// For each of the [`inputs`](Self::inputs), its mean in every state; none for symbols and angles.
    pub fn means(&self) -> Vec<Option<Vec<f64>>> {
        let means =
            |part: &Part, column| (0..self.states().len()).map(|state| part.family.mean(state, column)).collect();
        self.parts.iter().flat_map(|part| (0..part.span.len()).map(move |column| means(part, column))).collect()
    }
}
