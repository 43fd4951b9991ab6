//! A model that is ready to run, and the questions that it answers about one sequence.

use std::ops::ControlFlow;

use hmm_core::{Plan, Source};
use rand::{RngExt, SeedableRng};

use crate::{
    Activity, Backend, Lattice, Model, Observations, Path, Planner, Posterior, Result, Segment, ViterbiLattice, folding,
};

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

    /// What has been done so far, including whether the guard handed over to log space.
    pub fn activity(&self) -> Activity {
        self.plan.activity()
    }

    fn ask<'a, T>(
        &self,
        sequence: impl Into<Observations<'a>>,
        question: impl FnOnce(&Plan, &dyn Source) -> hmm_core::Result<T>,
    ) -> Result<T> {
        Ok(question(&self.plan, sequence.into().bind(&self.model)?.source())?)
    }

    fn require_own_states(&self, what: &str) -> Result<()> {
        if self.model.histories_per_state() == 1 {
            return Ok(());
        }
        let problem =
            format!("under about_means, {what} depends on earlier states too; ask the plan for that of the histories");
        Err(hmm_core::Error::Invalid(problem).into())
    }

    fn lattice<T>(&self, values: Vec<T>) -> Lattice<T> {
        Lattice { states: self.model.states().len(), own: 0..values.len(), values: values.into() }
    }

    /// `log P(sequence)`, by the forward algorithm. An empty sequence scores 0.
    pub fn score<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<f64> {
        self.ask(sequence, |plan, source| Ok(plan.score(&[source])?[0]))
    }

    /// The most probable path. Of equal paths it is the one with the lowest final state, and then
    /// the lowest state before that, and so on.
    pub fn viterbi<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Path> {
        self.ask(sequence, |plan, source| Ok(folding::path(&self.model, plan.viterbi(&[source])?.swap_remove(0))))
    }

    /// The most probable path, as runs of labels.
    pub fn decode<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Vec<Segment<'_>>> {
        Ok(self.segments(&self.viterbi(sequence)?.states))
    }

    /// Any path of this model's states, as runs of labels. A state that the model lacks has the label "".
    pub fn segments(&self, states: &[u32]) -> Vec<Segment<'_>> {
        let label = |state: &u32| self.model.state_labels().get(*state as usize);
        let mut end = 0;
        let segment = |run: &[u32]| {
            end += run.len();
            Segment {
                steps: end - run.len()..end,
                label: label(&run[0]).map_or("", |&at| &self.model.labels()[at as usize]),
            }
        };
        states.chunk_by(|a, b| label(a) == label(b)).map(segment).collect()
    }

    /// The probability of each state at each step. For less memory, see [`Hmm::stream_posteriors`].
    pub fn posterior<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Posterior> {
        self.ask(sequence, |plan, source| {
            let mut values = hmm_core::zeros(plan.cells(&[source])?);
            let log_likelihood = plan.posteriors_into(&[source], &mut values)?[0];
            let values = folding::probabilities(&self.model, values).into_owned();
            Ok(Posterior { probabilities: self.lattice(values), log_likelihood })
        })
    }

    /// Posterior decoding: the possible path with the largest expected number of right labels.
    pub fn posterior_path<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Path> {
        self.ask(sequence, |plan, source| {
            let mut states = Vec::with_capacity(source.steps());
            let collect = |own: &mut Vec<u32>| {
                states.append(own);
                hmm_core::Result::Ok(())
            };
            let labels = &folding::labels(&self.model);
            plan.stream_posterior_paths(&[source], labels, Vec::new, |own, _, run| own.extend(run), collect)?;
            Ok(folding::path(&self.model, plan.score_path(source, states)?))
        })
    }

    /// The `count` most probable paths, exactly and best first; all possible ones if there are fewer.
    pub fn best_paths<'a>(&self, sequence: impl Into<Observations<'a>>, count: usize) -> Result<Vec<Path>> {
        let paths = self.ask(sequence, |plan, source| plan.best_paths(source, count))?;
        Ok(paths.into_iter().map(|path| folding::path(&self.model, path)).collect())
    }

    /// An **approximation** of [`Hmm::viterbi`] that keeps the `width` best states at each step, for
    /// large sparse models. It is exact when `width` is at least the number of states.
    pub fn beam_search<'a>(&self, sequence: impl Into<Observations<'a>>, width: usize) -> Result<Path> {
        Ok(folding::path(&self.model, self.ask(sequence, |plan, source| plan.beam_search(source, width))?))
    }

    /// Draws `count` paths from `P(path | sequence)`. The same seed gives the same paths.
    pub fn sample_paths<'a>(
        &self,
        sequence: impl Into<Observations<'a>>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Vec<u32>>> {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let paths = self.ask(sequence, |plan, source| plan.sample_paths(source, count, &mut || random.random()))?;
        Ok(paths.into_iter().map(|path| folding::states(&self.model, path).into_owned()).collect())
    }

    /// `log P(path, sequence)` for a path of your own.
    pub fn score_path<'a>(&self, sequence: impl Into<Observations<'a>>, states: &[u32]) -> Result<f64> {
        self.ask(sequence, |plan, source| {
            Ok(plan.score_path(source, folding::histories(&self.model, states))?.log_probability)
        })
    }

    /// `log αₜ(j) = log P(x₁…xₜ, zₜ = j)`.
    pub fn forward_lattice<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Lattice> {
        Ok(self.lattice(folding::logs(&self.model, self.ask(sequence, Plan::forward_lattice)?)))
    }

    /// `log βₜ(j) = log P(xₜ₊₁…x_T, end | zₜ = j)`.
    pub fn backward_lattice<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Lattice> {
        self.require_own_states("β")?;
        Ok(self.lattice(self.ask(sequence, Plan::backward_lattice)?))
    }

    /// Viterbi's scores and backpointers.
    pub fn viterbi_lattice<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<ViterbiLattice> {
        self.require_own_states("Viterbi's lattice")?;
        let lattice = self.ask(sequence, Plan::viterbi_lattice)?;
        Ok(ViterbiLattice { logs: self.lattice(lattice.logs), backpointers: self.lattice(lattice.backpointers) })
    }
}
