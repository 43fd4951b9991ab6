//! A model that is ready to run, and the questions that it answers about one sequence.

use std::borrow::Cow;
use std::ops::ControlFlow;

use hmm_core::{Plan, Source};
use rand::{RngExt, SeedableRng};

use crate::observations::{Checked, bind_all};
use crate::{Activity, Backend, Lattice, Model, Observations, Path, Planner, Posterior, Result, ViterbiLattice};

/// A [`Model`], prepared for a backend. Make it once and use it often, from any thread.
///
/// An impossible sequence scores −∞. Every other question about it is an error that gives the
/// position at which the last path died.
#[derive(Clone, Debug)]
pub struct Hmm {
    model: Model,
    planner: Planner,
    plan: Plan,
}

impl Hmm {
    /// Prepares a model for the fastest backend in this build, on rayon's current pool.
    pub fn new(model: Model) -> Self {
        Self::with_planner(model, Planner::default())
    }

    /// Prepares a model as `planner` says.
    pub fn with_planner(model: Model, planner: Planner) -> Self {
        Self { plan: planner.plan(model.chain()), model, planner }
    }

    /// Prepares the model in a model file.
    #[cfg(feature = "io")]
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self> {
        Ok(Self::new(hmm_io::read_model(hmm_io::Input::open(path)?)?))
    }

    /// See [`Planner::with_backend`].
    pub fn with_backend(self, backend: Backend) -> Result<Self> {
        Ok(Self::with_planner(self.model, self.planner.with_backend(backend)?))
    }

    /// See [`Planner::with_threads`].
    pub fn with_threads(self, threads: usize) -> Result<Self> {
        Ok(Self::with_planner(self.model, self.planner.with_threads(threads)?))
    }

    /// See [`Planner::with_progress`].
    pub fn with_progress(self, progress: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self::with_planner(self.model, self.planner.with_progress(progress))
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    pub(crate) fn planner(&self) -> &Planner {
        &self.planner
    }

    /// The plan that runs it. Its `Display` names the backend, instruction set and layout.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// What has been done so far, including whether the guard handed over to a fallback.
    pub fn activity(&self) -> Activity {
        self.plan.activity()
    }

    /// Asks a question that a chain [with stays](hmm_core::Chain::with_stays) answers as it is.
    fn ask_directly<'a, T>(
        &self,
        sequence: impl Into<Observations<'a>>,
        question: impl FnOnce(&Self, &dyn Source) -> hmm_core::Result<T>,
    ) -> Result<T> {
        if self.model.chain().stays().is_none() {
            return self.ask(sequence, question);
        }
        Ok(question(self, sequence.into().bind(&self.model)?.source())?)
    }

    fn ask<'a, T>(
        &self,
        sequence: impl Into<Observations<'a>>,
        question: impl FnOnce(&Self, &dyn Source) -> hmm_core::Result<T>,
    ) -> Result<T> {
        let sequence = sequence.into();
        if self.model.has_horizon() {
            sequence.bind(&self.model)?;
        }
        let hmm = self.exact_for(&[sequence])?;
        let answer = question(&hmm, sequence.bind(&hmm.model)?.source());
        self.record(&hmm);
        Ok(answer?)
    }

    /// Keeps the record of a plan that stood in for this one's.
    #[inline]
    pub(crate) fn record(&self, stand_in: &Self) {
        if !std::ptr::eq(self, stand_in) {
            self.plan.record(stand_in.activity());
        }
    }

    /// Returns the model with a [`plan`](Self::plan) that is exact for some sequences; see [`Model::exact_for`]. Only a model with
    /// durations changes, and the other methods do this by themselves.
    #[inline]
    pub fn exact_for(&self, sequences: &[Observations<'_>]) -> Result<Cow<'_, Self>> {
        if !self.model.has_horizon() {
            return Ok(Cow::Borrowed(self));
        }
        let score = &mut |model: &Model| {
            let checked = bind_all(model, sequences.iter().copied())?;
            Ok(self.planner.plan(model.chain()).score(&checked.iter().map(Checked::source).collect::<Vec<_>>())?)
        };
        let model = self.model.exact_for(sequences.iter().map(Observations::steps).max().unwrap_or(0), score)?;
        Ok(Cow::Owned(Self::with_planner(model.into_owned(), self.planner.clone())))
    }

    /// Checks that on a sequence the model's states are the first of the running chain, and that it reaches no others.
    fn require_sole_members(&self, sequence: Observations<'_>, what: &str) -> Result<()> {
        let (map, states) = (self.model.state_map(), self.model.states().len());
        if map.is_identity() && !self.model.has_horizon() {
            return Ok(());
        }
        if (0..states).all(|state| map.state(state) == state) && !self.model.has_horizon() {
            let logs = self.ask(sequence, |hmm, source| hmm.plan.forward_lattice(source))?;
            let mut others = logs.chunks_exact(self.model.chain().states()).flat_map(|row| &row[states..]);
            if others.all(|&log| log == f64::NEG_INFINITY) {
                return Ok(());
            }
        }
        let problem = format!(
            "under durations, about_means, or exact states with blank rows, {what} depends on earlier states too"
        );
        Err(hmm_core::Error::Invalid(format!("{problem}; ask the plan for that of the running chain")).into())
    }

    /// A lattice of the model's states, from one of a running chain that reaches no others.
    fn of_sole_members<T: Copy>(&self, values: Vec<T>) -> Lattice<T> {
        let rows = values.chunks_exact(self.model.chain().states());
        match self.model.state_map().is_identity() {
            true => self.lattice(values),
            false => self.lattice(rows.flat_map(|row| &row[..self.model.states().len()]).copied().collect()),
        }
    }

    fn lattice<T>(&self, values: Vec<T>) -> Lattice<T> {
        Lattice::new(self.model.states().len(), values)
    }

    /// `log P(sequence)`, by the forward algorithm. An empty sequence scores 0, unless the model has an end.
    pub fn score<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<f64> {
        self.ask_directly(sequence, |hmm, source| Ok(hmm.plan.score(&[source])?[0]))
    }

    /// The most probable path. Of equal paths it is the one with the lowest final state, and then
    /// the lowest state before that, and so on.
    pub fn viterbi<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Path> {
        self.ask_directly(sequence, |hmm, source| {
            Ok(hmm.model.state_map().scored_path(hmm.plan.viterbi(&[source])?.swap_remove(0)))
        })
    }

    /// The probability of each state at each step. For less memory, see [`Hmm::stream_posteriors`].
    pub fn posterior<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Posterior> {
        self.ask_directly(sequence, |Self { model, plan, .. }, source| {
            let mut values = hmm_core::zeros(plan.cells(&[source])?);
            let log_likelihood = plan.posteriors_into(&[source], &mut values)?[0];
            let values = model.state_map().probabilities(values).into_owned();
            Ok(Posterior { probabilities: self.lattice(values), log_likelihood })
        })
    }

    /// Posterior decoding: the possible path with the largest expected number of right labels.
    pub fn posterior_path<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Path> {
        self.ask(sequence, |Self { model, plan, .. }, source| {
            let mut states = Vec::with_capacity(source.steps());
            let collect = |run: &mut Vec<u32>| {
                states.append(run);
                hmm_core::Result::Ok(())
            };
            let labels = &model.state_map().spread(model.state_labels());
            plan.stream_posterior_paths(&[source], labels, Vec::new, |held, _, run| held.extend(run), collect)?;
            Ok(model.state_map().scored_path(plan.score_path(source, states)?))
        })
    }

    /// The `count` most probable paths, exactly and best first; all possible ones if there are fewer.
    pub fn best_paths<'a>(&self, sequence: impl Into<Observations<'a>>, count: usize) -> Result<Vec<Path>> {
        self.ask(sequence, |hmm, source| {
            Ok(hmm
                .plan
                .best_paths(source, count)?
                .into_iter()
                .map(|path| hmm.model.state_map().scored_path(path))
                .collect())
        })
    }

    /// An **approximation** of [`Hmm::viterbi`] that keeps the `width` best states at each step, for
    /// large sparse models. It is exact when `width` is at least the number of states.
    pub fn beam_search<'a>(&self, sequence: impl Into<Observations<'a>>, width: usize) -> Result<Path> {
        self.ask(sequence, |hmm, source| Ok(hmm.model.state_map().scored_path(hmm.plan.beam_search(source, width)?)))
    }

    /// Draws `count` paths from `P(path | sequence)`. The same seed gives the same paths.
    pub fn sample_paths<'a>(
        &self,
        sequence: impl Into<Observations<'a>>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Vec<u32>>> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        self.ask(sequence, |hmm, source| {
            let paths = hmm.plan.sample_paths(source, count, &mut || random.random())?;
            Ok(paths.into_iter().map(|path| hmm.model.state_map().path(path).into_owned()).collect())
        })
    }

    /// `log P(path, sequence)` for any path. Through silent states it takes the best routes.
    pub fn score_path<'a>(&self, sequence: impl Into<Observations<'a>>, states: &[u32]) -> Result<f64> {
        let sequence = sequence.into();
        // The stays of this path need their ages, however unlikely they are.
        let longest_stay = || states.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0);
        let model = self.model.has_horizon().then(|| self.model.for_stays_of(longest_stay())).transpose()?;
        let stand_in = model.map(|model| Self::with_planner(model, self.planner.clone()));
        let Self { model, plan, .. } = stand_in.as_ref().unwrap_or(self);
        let checked = sequence.bind(model)?;
        let running_path =
            if let Checked::Data(bound) = &checked { bound.running_path(states)? } else { states.to_vec() };
        Ok(plan.score_path(checked.source(), running_path)?.log_probability)
    }

    /// `log αₜ(j) = log P(x₁…xₜ, zₜ = j)`.
    pub fn forward_lattice<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Lattice> {
        self.ask(sequence, |hmm, source| {
            Ok(self.lattice(hmm.model.state_map().logs(hmm.plan.forward_lattice(source)?).into_owned()))
        })
    }

    /// `log βₜ(j) = log P(xₜ₊₁…x_T, end | zₜ = j)`.
    pub fn backward_lattice<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Lattice> {
        let sequence = sequence.into();
        self.require_sole_members(sequence, "β")?;
        Ok(self.of_sole_members(self.ask(sequence, |hmm, source| hmm.plan.backward_lattice(source))?))
    }

    /// Viterbi's scores and backpointers.
    pub fn viterbi_lattice<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<ViterbiLattice> {
        let sequence = sequence.into();
        self.require_sole_members(sequence, "Viterbi's lattice")?;
        let lattice = self.ask(sequence, |hmm, source| hmm.plan.viterbi_lattice(source))?;
        Ok(ViterbiLattice {
            logs: self.of_sole_members(lattice.logs),
            backpointers: self.of_sole_members(lattice.backpointers),
        })
    }
}
