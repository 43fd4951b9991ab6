//! Building a model, with every check that makes it valid.

use std::sync::Arc;

use super::chain_keys::{ChainKeys, Moves};
use super::covariates::CovariateKeys;
use super::definition::Model;
use super::emission::{Emission, Part};
use super::moves::with_stationary_start;
use super::names::{Names, owned};
use super::terms::Term;
use crate::error::{Error, Note, Result};
use crate::limits;
use crate::parameters::array::{Array, Numbers};
use crate::parameters::{EFFECTS, Parameter, Parameters, Reader, START_EFFECTS};
use crate::transitions::{Durations, Jump, LANDINGS, RATES, StartEffects, TransitionModel, check_ties};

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
    keys: ChainKeys,
    pub(crate) emissions: Vec<Emission>,
    pub(crate) covariate_keys: CovariateKeys,
}

impl ModelBuilder {
    pub(crate) fn new(states: Arc<[String]>) -> Self {
        Self {
            states,
            labels: None,
            chain: Parameters::default(),
            keys: ChainKeys::default(),
            emissions: Vec::new(),
            covariate_keys: CovariateKeys::default(),
        }
    }

    pub(crate) fn with(self, key: &str, numbers: impl Numbers) -> Self {
        Self { chain: self.chain.with(key, Parameter::Numbers(Array::new(numbers))), ..self }
    }

    /// One label per state. Results merge the states that share one. The default is the state's name.
    pub fn labels<S: AsRef<str>>(self, labels: impl IntoIterator<Item = S>) -> Self {
        Self { labels: Some(owned(labels)), ..self }
    }

    /// The probability of each state at the first observation.
    pub fn start(mut self, probabilities: impl Numbers) -> Self {
        self.keys.stationary = false;
        self.with("start", probabilities)
    }

    /// Starts from the stationary distribution of the transitions, which must be unique.
    pub fn stationary(mut self) -> Self {
        self.keys.stationary = true;
        self
    }

    /// A matrix with one row per *from* state.
    pub fn transitions(self, matrix: impl Numbers) -> Self {
        self.moves(Moves::Transitions(None)).with("transitions", matrix)
    }

    /// Sparse transitions, as `(from, to, probability)` with the states' indices. Rows must be within 1e-6 of 1.
    pub fn edges(self, edges: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        self.moves(Moves::Transitions(Some(edges.into_iter().take(limits::EDGES + 1).collect())))
    }

    /// In place of transitions: a matrix of rates in continuous time, whose diagonal is implied. A step is then
    /// exp(rates × distance), with the distances [`along`](Self::along) a covariate.
    pub fn transition_rates(self, matrix: impl Numbers) -> Self {
        self.moves(Moves::Rates(None)).with(RATES, matrix)
    }

    /// In place of transitions: rates in continuous time, as `(from, to, rate)` with the states' indices.
    pub fn rate_edges(self, rates: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        self.moves(Moves::Rates(Some(rates.into_iter().take(limits::EDGES + 1).collect())))
    }

    /// In place of transitions: stay, or else jump to any state, this one included.
    pub fn jump(self, jump: Jump) -> Self {
        self.moves(Moves::Jump(jump))
    }

    /// Weighs the states in which a [`jump`](Self::jump) lands. By default all are equally likely.
    pub fn landings(self, weights: impl Numbers) -> Self {
        self.with(LANDINGS, weights)
    }

    fn moves(mut self, moves: Moves) -> Self {
        self.keys.moves = moves;
        self
    }

    /// Names the covariate that holds each step's time or position, for rates. It must never fall.
    pub fn along(mut self, covariate: &str) -> Self {
        self.keys.along = Some(covariate.to_owned());
        self
    }

    /// Under rates, names the absorbing states whose time of entry is known exactly, as that of a death is.
    pub fn exact<S: AsRef<str>>(mut self, states: impl IntoIterator<Item = S>) -> Self {
        self.keys.exact = owned(states);
        self
    }

    /// Gives each state's stays a distribution. The diagonal of the transitions must then be 0, or 1 for a state that is
    /// never left. The first step begins a stay. The last stay may go on after the last step, unless the chain has an end.
    pub fn durations(mut self, durations: Durations) -> Self {
        self.keys.durations = Some(durations);
        self
    }

    /// Makes the chain one of a kind that is not built in. The transitions and any end are its state chain.
    pub fn kind(mut self, kind: Arc<dyn TransitionModel>) -> Self {
        self.keys.kind = Some(kind);
        self
    }

    /// Adds states that emit nothing, and form no cycle. In edges, the start and the end they come after the others.
    pub fn silent<S: AsRef<str>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.keys.silent = owned(names);
        self
    }

    /// Names the silent states that are the flanks of a [`Profile`](crate::Profile), beginning with the one in which a
    /// sequence starts. For a sequence of L letters, each is left with the probability 3 / (L + 3).
    pub fn flanks<S: AsRef<str>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.keys.flanks = owned(names);
        self
    }

    /// The probability of stopping after each state. With it, each row of transitions sums to 1.
    pub fn end(self, probabilities: impl Numbers) -> Self {
        self.with("end", probabilities)
    }

    /// Lets a covariate act on the transitions: each is multiplied by exp(`effects[from][to]` × (value − centre)),
    /// and its row is scaled back, unless it holds rates. The diagonal must be 0. A step's value drives the move *into* that step.
    pub fn effect(mut self, covariate: &str, effects: impl Numbers) -> Self {
        self.covariate_keys.rules.moves.retain(|entry| entry.0 != covariate);
        self.with(&format!("{EFFECTS}{covariate}"), effects)
    }

    /// Lets a covariate have an [`effect`](Self::effect) on these moves alone, as `(from, to, effect)`.
    pub fn effect_on_moves(mut self, covariate: &str, effects: impl IntoIterator<Item = (usize, usize, f64)>) -> Self {
        let effects: Vec<(usize, usize, f64)> = effects.into_iter().collect();
        let states = self.states.len().min(limits::CELLS.isqrt() + 1);
        let mut matrix = vec![0.0; states * states];
        for &(from, to, effect) in effects.iter().filter(|&&(from, to, _)| from.max(to) < states) {
            matrix[from * states + to] = effect;
        }
        self = self.effect(covariate, Array::from_shape(&[states, states], matrix));
        let moves = effects.iter().map(|&(from, to, _)| (from, to)).collect();
        self.covariate_keys.rules.moves.push((covariate.to_owned(), moves));
        self
    }

    /// Says that moves have one effect, which training then keeps so: all moves for `effects.NAME`, or those that are
    /// listed, as in `effects.NAME:a>b,b>c`.
    pub fn shared<S: AsRef<str>>(mut self, entries: impl IntoIterator<Item = S>) -> Self {
        self.covariate_keys.rules.shared = owned(entries).to_vec();
        self
    }

    /// Lets a covariate act on the start: each state's probability is multiplied by exp(`effects[state]` × (value −
    /// centre)), and all are scaled back. The value is that of a sequence's first row. The first state's effect must be 0.
    pub fn start_effect(self, covariate: &str, effects: impl Numbers) -> Self {
        self.with(&format!("{START_EFFECTS}{covariate}"), effects)
    }

    /// Says that some covariates are derived by a term, such as `x^2` by `power(x,2)`. Readers then compute them.
    pub fn term(mut self, term: Term) -> Self {
        self.covariate_keys.terms.retain(|known| known.text != term.text);
        self.covariate_keys.terms.push(term);
        self
    }

    /// The value of a covariate at which its effects vanish, wherever it acts. The default is 0.
    pub fn centre(mut self, covariate: &str, value: f64) -> Self {
        self.covariate_keys.set_centre(covariate, value);
        self
    }

    /// Says that the covariates called `COLUMN=LEVEL` are indicators of a table's column of text, which may hold these
    /// levels. Readers of tables then make them from that column.
    pub fn levels<S: AsRef<str>>(mut self, column: &str, levels: impl IntoIterator<Item = S>) -> Self {
        self.covariate_keys.levels.retain(|entry| entry.0 != column);
        self.covariate_keys.levels.push((column.to_owned(), owned(levels).to_vec()));
        self
    }

    /// Adds a part to the emissions. A model without any serves a caller's own log-likelihoods.
    pub fn emission(mut self, emission: Emission) -> Self {
        self.emissions.push(emission);
        self
    }

    /// Takes over the keys that say how a model's chain moves.
    fn moves_of(mut self, model: &Model) -> Self {
        let chain = &model.chain;
        self = self.start(&chain.start()[..model.names.with_silent.len()]);
        self = self.silent(model.silent()).flanks(model.flanks()).exact(model.exact());
        self = match (model.transition_rates(), model.jump()) {
            (Some(rates), _) => self.rate_edges(rates.iter().copied()),
            (_, Some((jump, landings))) => self.jump(jump).landings(landings),
            _ => self.edges(chain.transitions().edges()),
        };
        for (name, effects) in model.transition_effects() {
            self = self.with(&format!("{EFFECTS}{name}"), effects.chunks(model.states().len()).collect::<Vec<_>>());
        }
        self = model.start_effects().fold(self, |builder, (name, effects)| builder.start_effect(name, effects));
        self.keys.stationary = model.stationary;
        self.keys.along = model.along().map(str::to_owned);
        self.keys.durations = model.durations().cloned();
        self.keys.kind = model.has_custom_kind().then(|| Arc::clone(&model.kind));
        chain.end().into_iter().fold(self, Self::end)
    }

    fn check_moves_with_effects(&self) -> Result<()> {
        for (covariate, moves) in &self.covariate_keys.rules.moves {
            let cause = match moves.iter().find(|&&(from, to)| from == to || from.max(to) >= self.states.len()) {
                None => continue,
                Some((from, to)) if from == to => {
                    "staying has no effect; give one to the moves out of the state".into()
                }
                Some((from, to)) => format!("the move {from} → {to} leaves the states, 0 to {}", self.states.len() - 1),
            };
            return Err(Error::parameter(format!("{EFFECTS}{covariate}"), cause));
        }
        Ok(())
    }

    /// Checks everything.
    pub fn build(mut self) -> Result<Model> {
        let names = Names::new(self.states.clone(), &self.keys.silent, self.labels.as_deref())?;
        let moves_with_effects = self.check_moves_with_effects();
        self.covariate_keys.derive()?;
        let mut notes = Vec::new();
        let centres = Arc::clone(&self.covariate_keys.centres);
        let states = &names.with_silent;
        let mut reader = Reader {
            parameters: &mut self.chain,
            states,
            part: None,
            centres: &centres,
            notes: &mut notes,
            alphabet: None,
        };
        let has_memory = self
            .emissions
            .iter()
            .any(|emission| emission.parameters.get("about_means") == Some(&Parameter::Flag(true)));
        self.keys.check_combinations(&reader, has_memory.then_some("about_means"))?;
        moves_with_effects?;
        let (mut chain, kind) = self.keys.read(&mut reader, &self.covariate_keys.rules)?;
        check_ties(&kind.parameters(), states)?;
        let start_effects = StartEffects::read(&mut reader, chain.start())?;
        self.emissions.iter_mut().for_each(|emission| emission.centres = Arc::clone(&centres));
        let parts = check_parts(self.emissions, &self.states, reader.notes)?;
        if self.keys.stationary {
            chain = with_stationary_start(&*kind, &chain, states, self.states.len())?;
        }

        let memory = parts.iter().map(|part| part.family.memory()).max().unwrap_or(0);
        let mut model = Model::of_chain(names, chain, kind, memory)?;
        model.stationary = self.keys.stationary;
        model.start_effects = Arc::new(start_effects);
        model.along = self.keys.along.map(|name| (name.into(), 0));
        model.covariate_keys = Arc::new(self.covariate_keys);
        let model = model.with_parts(parts);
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
        let mut builder = ModelBuilder::new(self.names.states.clone()).labels(labels);
        builder.emissions = self.parts.iter().map(Part::to_emission).collect();
        builder.covariate_keys = CovariateKeys::clone(&self.covariate_keys);
        builder.moves_of(self)
    }
}

pub(crate) fn check_parts(emissions: Vec<Emission>, states: &[String], notes: &mut Vec<Note>) -> Result<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    for (index, emission) in emissions.into_iter().enumerate() {
        parts.push(emission.check(states, index, parts.last().map_or(0, |part| part.span.end), notes)?);
    }
    Ok(parts)
}
