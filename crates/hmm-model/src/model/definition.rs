//! A checked model.

use std::any::Any;
use std::sync::Arc;

use hmm_core::Chain;

use super::covariates::{self, CovariateKeys};
use super::emission::{Emission, Part};
use super::expansion::Expansion;
use super::names::Names;
use crate::data::alphabet::Alphabet;
use crate::data::kind::{Domain, Kind};
use crate::error::{Note, Result};
use crate::families::{Contexts, FamilyType, GivenLogs, Residues};
use crate::parameters::Array;
use crate::transitions::histories::Histories;
use crate::transitions::{Flanks, StartEffects, TransitionModel};

/// A hidden Markov model with named states. It is valid by construction and never changes.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) names: Arc<Names>,
    /// The state chain: over the model's states, with silent ones as if they were ordinary, and covariates at their centres.
    pub(crate) chain: Chain,
    pub(crate) kind: Arc<dyn TransitionModel>,
    pub(crate) expansion: Arc<Expansion>,
    /// How many earlier states an emission depends on, at most.
    pub(crate) memory: usize,
    /// The covariate whose differences are the distances of the steps, and its column.
    pub(crate) along: Option<(Arc<str>, usize)>,
    /// The names of all covariates, in the order of their columns.
    pub(crate) covariates: Arc<[String]>,
    pub(crate) covariate_domains: Arc<[Domain]>,
    pub(crate) covariate_keys: Arc<CovariateKeys>,
    pub(crate) stationary: bool,
    pub(crate) start_effects: Arc<StartEffects>,
    /// Where the covariates of those effects lie among the columns of a sequence.
    pub(crate) start_columns: Vec<usize>,
    pub(crate) parts: Arc<[Part]>,
    /// The only part, if it is categorical: its likelihoods are rows of a table.
    pub(crate) tabled: Option<Arc<Contexts>>,
    /// The table of a profile, whose first and last steps are corrected for the length of the sequence.
    pub(crate) inner_tabled: Option<Arc<Contexts>>,
    /// The domain of every column, if all hold numbers and that is all there is to check.
    pub(crate) bounds: Option<Arc<[Domain]>>,
    pub(crate) notes: Vec<Note>,
}

/// One column that a model reads.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Input<'a> {
    /// The name of the table column. Without one, the model reads letters, or a table's only column.
    pub name: Option<&'a str>,
    /// What the column may hold.
    pub kind: Kind<'a>,
    /// The index of the part that reads it.
    pub part: usize,
}

impl Model {
    /// A model without emissions yet. They will depend on `memory` earlier states.
    pub(crate) fn of_chain(names: Names, chain: Chain, kind: Arc<dyn TransitionModel>, memory: usize) -> Result<Self> {
        let expansion = Expansion::new(&*kind, &chain, Histories { states: names.states.len(), memory })?;
        Ok(Self {
            names: Arc::new(names),
            chain,
            kind,
            expansion: Arc::new(expansion),
            memory,
            along: None,
            covariates: Arc::default(),
            covariate_domains: Arc::default(),
            covariate_keys: Arc::default(),
            stationary: false,
            start_effects: Arc::default(),
            start_columns: Vec::new(),
            parts: Arc::default(),
            tabled: None,
            inner_tabled: None,
            bounds: None,
            notes: Vec::new(),
        })
    }

    /// Returns the model with other emissions, which must have the same memory.
    pub(crate) fn with_parts(&self, mut parts: Vec<Part>) -> Self {
        let (covariates, domains) = covariates::assign_columns(self, &mut parts);
        let width = parts.last().map_or(0, |part| part.span.end);
        let column = |name: &str| width + covariates.iter().position(|known| known == name).unwrap_or(0);
        let along = self.along.as_ref().map(|(name, _)| (Arc::clone(name), column(name)));
        let start_columns = self.start_effects.names().iter().map(|name| column(name)).collect();
        let tabled = match &parts[..] {
            [only] if covariates.is_empty() && self.state_map().is_identity() && !self.chain().varies() => {
                only.categorical().map(|categorical| categorical.contexts.clone())
            }
            _ => None,
        };
        let inner_tabled = match &parts[..] {
            [only] if self.kind_as::<Flanks>().is_some() => {
                (&*only.family as &dyn Any).downcast_ref::<Residues>().map(|residues| residues.contexts.clone())
            }
            _ => None,
        };
        let bound = |part: &Part, column| match part.family.kind(column) {
            Kind::Numbers(domain) if part.family.is_bounded() && covariates.is_empty() => Some(domain),
            _ => None,
        };
        let bounds = parts.iter().flat_map(|part| (0..part.span.len()).map(move |column| bound(part, column)));
        let bounds = bounds.collect::<Option<Arc<[Domain]>>>().filter(|bounds| !bounds.is_empty());
        Self {
            parts: parts.into(),
            covariates: covariates.into(),
            covariate_domains: domains.into(),
            along,
            start_columns,
            tabled,
            inner_tabled,
            bounds,
            notes: Vec::new(),
            ..self.clone()
        }
    }

    /// The model with emissions that read a column of log-likelihoods for each state, under the state's name. Unlike
    /// log-likelihoods that are given in place of the emissions, these can have covariates beside them.
    pub fn on_log_likelihoods(&self) -> Result<Self> {
        if self.memory > 0 {
            let problem = "log-likelihoods cannot stand in for the emissions of a model with about_means";
            return Err(crate::Error::Invalid(format!("{problem}; give its columns")));
        }
        let part = Emission::new(FamilyType::of::<GivenLogs>()).check(self.states(), 0, 0, &mut Vec::new())?;
        Ok(self.with_parts(vec![part]))
    }

    /// The emissions of a model whose states are copies of these states.
    pub(crate) fn emissions_of(&self, origins: &[usize]) -> Vec<Emission> {
        let copied = |part: &Part| {
            let mut emission = part.to_emission();
            for (key, array) in part.parameters().per_state() {
                let shape = [&[origins.len()], &array.shape()[1..]].concat();
                let values = origins.iter().flat_map(|&origin| array.row(origin)).copied().collect();
                emission = emission.with(key, Array::from_shape(&shape, values));
            }
            emission
        };
        self.parts.iter().map(copied).collect()
    }

    /// The names of the states.
    #[inline]
    pub fn states(&self) -> &[String] {
        &self.names.states
    }

    /// The names of the states that emit nothing.
    pub fn silent(&self) -> &[String] {
        &self.names.with_silent[self.states().len()..]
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

    /// The start, transition and end probabilities of the model's states, with any covariates at their centres.
    ///
    /// Any [silent](Self::silent) states come after the others, as does the one through which a chain jumps. Under
    /// rates or durations, the transitions say only which state comes next.
    #[inline]
    pub fn state_chain(&self) -> &Chain {
        &self.chain
    }

    /// Whether the start is tied to the stationary distribution of the transitions.
    pub fn is_stationary(&self) -> bool {
        self.stationary
    }

    /// The parts of the emissions, which are independent given the state.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// What was put right or noticed while the model was made: rounded rows, or a state that collapsed in
    /// [`Trainer::maximise`](crate::Trainer::maximise).
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The columns that the model describes: those of each part in turn. A [`Sequence`](crate::Sequence) has these,
    /// and then any [`covariates`](Self::covariates).
    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        self.parts.iter().enumerate().flat_map(|(index, part)| {
            (0..part.span.len()).map(move |column| Input {
                name: part.columns().unwrap_or(part.family.column_names()).get(column).map(String::as_str),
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

    /// How many earlier observations a step depends on, at most. Where columns drive the start or the transitions that is
    /// at least one, as a sequence's first step is unlike the others.
    pub fn look_back(&self) -> usize {
        let of_moves = usize::from(self.moves_read_columns() || self.start_varies());
        self.parts.iter().map(|part| part.family.look_back()).fold(of_moves, usize::max)
    }

    /// Whether covariates or distances drive the transitions.
    pub(crate) fn moves_read_columns(&self) -> bool {
        !self.kind.covariates().is_empty() || self.along.is_some()
    }

    /// For each of the [`inputs`](Self::inputs), its mean in every state; none for symbols and angles. Under covariates
    /// or lags this is the mean at the centres, without what earlier values add.
    pub fn means(&self) -> Vec<Option<Vec<f64>>> {
        let means =
            |part: &Part, column| (0..self.states().len()).map(|state| part.family.mean(state, column)).collect();
        self.parts.iter().flat_map(|part| (0..part.span.len()).map(move |column| means(part, column))).collect()
    }

    /// A column's mean and [spread](crate::Family::spread) in a state, if its family has both.
    pub(crate) fn mean_and_spread(&self, state: usize, column: usize) -> Option<(f64, f64)> {
        let part = self.parts.iter().find(|part| part.span.contains(&column))?;
        let in_part = column - part.span.start;
        part.family.mean(state, in_part).zip(part.family.spread(state, in_part))
    }

    /// The probability that a column's value in a state does not come from a point mass at 0.
    pub(crate) fn share_off_zero_mass(&self, state: usize, column: usize) -> f64 {
        let part = self.parts.iter().find(|part| part.span.contains(&column));
        part.and_then(|part| part.parameters().numbers("zeros")).map_or(1.0, |zeros| 1.0 - zeros.row(state)[0])
    }

    /// [`Model::mean_and_spread`] of the values that do not come from a point mass at 0.
    pub(crate) fn centre_and_spread(&self, state: usize, column: usize) -> Option<(f64, f64)> {
        let (mean, spread) = self.mean_and_spread(state, column)?;
        let share = self.share_off_zero_mass(state, column);
        Some((if share > 0.0 { mean / share } else { 0.0 }, spread))
    }
}
