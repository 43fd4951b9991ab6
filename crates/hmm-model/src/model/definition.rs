//! A checked model.

use std::any::Any;
use std::sync::Arc;

use hmm_core::Chain;
use nalgebra::DMatrix;

use super::covariates::{self, CovariateKeys};
use super::dynamics::Dynamics;
use super::emission::{Emission, Part};
use super::names::Names;
use super::transition_effects::TransitionEffects;
use crate::data::alphabet::Alphabet;
use crate::data::kind::{Domain, Kind};
use crate::error::{Note, Result};
use crate::families::{Contexts, FamilyType, GivenLogs, Residues};
use crate::parameters::Array;

/// A hidden Markov model with named states. It is valid by construction and never changes.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) names: Arc<Names>,
    /// Over the model's own states, with any silent ones as if they were ordinary, and covariates at their centres.
    pub(crate) chain: Chain,
    pub(crate) dynamics: Arc<Dynamics>,
    /// The covariate whose differences are the distances of the steps, and its column.
    pub(crate) along: Option<(Arc<str>, usize)>,
    /// The chain that the algorithms run, if that is another.
    pub(crate) running_chain: Option<Chain>,
    pub(crate) histories_per_state: usize,
    pub(crate) effects: Option<Arc<TransitionEffects>>,
    /// The names of all covariates, in the order of their columns.
    pub(crate) covariates: Arc<[String]>,
    pub(crate) covariate_domains: Arc<[Domain]>,
    pub(crate) covariate_keys: Arc<CovariateKeys>,
    pub(crate) stationary: bool,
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
    /// A model without emissions yet.
    pub(crate) fn of_chain(names: Names, chain: Chain, dynamics: Dynamics, effects: Option<TransitionEffects>) -> Self {
        Self {
            names: Arc::new(names),
            chain,
            dynamics: Arc::new(dynamics),
            along: None,
            running_chain: None,
            histories_per_state: 1,
            effects: effects.map(Arc::new),
            covariates: Arc::default(),
            covariate_domains: Arc::default(),
            covariate_keys: Arc::default(),
            stationary: false,
            parts: Arc::default(),
            tabled: None,
            inner_tabled: None,
            bounds: None,
            notes: Vec::new(),
        }
    }

    pub(crate) fn with_parts(&self, mut parts: Vec<Part>) -> Self {
        let (covariates, domains) = covariates::assign_columns(self.effects.as_deref(), self.along(), &mut parts);
        let width = parts.last().map_or(0, |part| part.span.end);
        let column = |name: &str| width + covariates.iter().position(|known| known == name).unwrap_or(0);
        let along = self.along.as_ref().map(|(name, _)| (Arc::clone(name), column(name)));
        let tabled = match &parts[..] {
            [only] if covariates.is_empty() && self.keeps_tables() => {
                only.categorical().map(|categorical| categorical.contexts.clone())
            }
            _ => None,
        };
        let inner_tabled = match &parts[..] {
            [only] if self.flank_states().is_some() => {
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
        let model = Self {
            parts: parts.into(),
            covariates: covariates.into(),
            covariate_domains: domains.into(),
            along,
            tabled,
            inner_tabled,
            bounds,
            notes: Vec::new(),
            ..self.clone()
        };
        if model.memory() == self.memory() { model } else { model.with_running_chain() }
    }

    /// Whether a table of the states' emissions can serve the chain that runs.
    fn keeps_tables(&self) -> bool {
        !matches!(*self.dynamics, Dynamics::Durations(_) | Dynamics::Flanks(_))
    }

    /// The model with emissions that read a column of log-likelihoods for each state, under the state's name. Unlike
    /// log-likelihoods that are given in place of the emissions, these can have covariates beside them.
    pub fn on_log_likelihoods(&self) -> Result<Self> {
        if self.memory() > 0 {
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

    /// The numbers of the transitions' effects, `[covariate][from][to]`.
    pub(crate) fn effect_values(&self) -> &[f64] {
        self.effects.as_ref().map_or(&[], |effects| &effects.values)
    }

    /// The model with other [numbers](Self::effect_values) there.
    pub(crate) fn with_effects(mut self, values: Vec<f64>) -> Self {
        if let Some(effects) = &mut self.effects {
            Arc::make_mut(effects).values = values;
        }
        self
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

    /// The chain that the algorithms run, on a [bound](Self::bind) sequence.
    ///
    /// It is the [`state_chain`](Self::state_chain), except that it knows which states are silent, varies by step
    /// under covariates, and has [several states](Self::histories_per_state) for each of the model's in Hamilton's
    /// form and with durations. With durations, take it from the model that is [exact for the data](Self::exact_for).
    #[inline]
    pub fn chain(&self) -> &Chain {
        self.running_chain.as_ref().unwrap_or(&self.chain)
    }

    /// The start, transition and end probabilities of the model's states, with any covariates at their centres.
    ///
    /// Any [silent](Self::silent) states come after the others, as does the one through which a chain jumps. Under
    /// rates or durations, the transitions say only which state comes next.
    #[inline]
    pub fn state_chain(&self) -> &Chain {
        &self.chain
    }

    /// The transitions as a matrix with one row per *from* state. For a large sparse model, read the edges of the
    /// [`state_chain`](Self::state_chain) instead.
    pub fn transition_matrix(&self) -> DMatrix<f64> {
        let mut matrix = DMatrix::zeros(self.chain.states(), self.chain.states());
        self.chain.transitions().edges().for_each(|(from, to, p)| matrix[(from, to)] = p);
        matrix
    }

    /// Whether the start is tied to the stationary distribution of the transitions.
    pub fn is_stationary(&self) -> bool {
        self.stationary
    }

    /// The share of time spent in each state in the long run, given that the sequence goes on.
    pub fn stationary_distribution(&self) -> Result<Vec<f64>> {
        self.long_run(self.chain.transitions())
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

    /// How many earlier observations a step depends on, at most. Where columns drive the transitions that is at least
    /// one, as a sequence's first step is unlike the others.
    pub fn look_back(&self) -> usize {
        let of_moves = usize::from(self.effects.is_some() || self.along.is_some());
        self.parts.iter().map(|part| part.family.look_back()).fold(of_moves, usize::max)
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
        let own = column - part.span.start;
        part.family.mean(state, own).zip(part.family.spread(state, own))
    }
}
