//! Many sequences in one call, which fills the vector lanes and the threads.

use std::sync::Arc;

use hmm_core::{Counts, Source};

use crate::observations::Checked;
use crate::{Error, Hmm, Lattice, Model, Observations, Path, Posterior, PosteriorReader, Result, Span, folding};

impl Hmm {
    fn ask_all<'a, T, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        question: impl FnOnce(&[&dyn Source]) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let sequences = sequences.into_iter();
        let mut checked = Vec::with_capacity(sequences.size_hint().0);
        for (sequence, observations) in sequences.enumerate() {
            let blame = |error| Error::Model(hmm_model::Error::InSequence { sequence, error: Box::new(error) });
            checked.push(observations.into().bind(self.model()).map_err(blame)?);
        }
        question(&checked.iter().map(Checked::source).collect::<Vec<_>>())
    }

    /// [`Hmm::score`] of each sequence.
    pub fn score_all<'a>(&self, sequences: impl IntoIterator<Item: Into<Observations<'a>>>) -> Result<Vec<f64>> {
        self.ask_all(sequences, |sources| Ok(self.plan().score(sources)?))
    }

    /// [`Hmm::viterbi`] of each sequence.
    pub fn viterbi_all<'a>(&self, sequences: impl IntoIterator<Item: Into<Observations<'a>>>) -> Result<Vec<Path>> {
        let paths: Result<Vec<Path>> = self.ask_all(sequences, |sources| Ok(self.plan().viterbi(sources)?));
        Ok(paths?.into_iter().map(|path| folding::path(self.model(), path)).collect())
    }

    /// [`Hmm::posterior`] of each sequence. The results share one allocation.
    pub fn posterior_all<'a>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
    ) -> Result<Vec<Posterior>> {
        self.ask_all(sequences, |sources| {
            let mut values = hmm_core::zeros(self.plan().cells(sources)?);
            let scores = self.plan().posteriors_into(sources, &mut values)?;
            Ok(split_posteriors(self.model(), sources, values, &scores))
        })
    }

    /// [`Hmm::posterior_all`] and [`Hmm::expected_counts`], for the price of the second.
    pub fn posteriors_and_counts<'a>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
    ) -> Result<(Vec<Posterior>, Counts)> {
        self.ask_all(sequences, |sources| {
            let mut values = hmm_core::zeros(self.plan().cells(sources)?);
            let counts = self.plan().expect_into(sources, Some(&mut values), &mut ())?;
            Ok((
                split_posteriors(self.model(), sources, values, &counts.log_likelihoods),
                self.model().fold_counts(counts),
            ))
        })
    }

    /// Streams the posteriors in bounded memory, and returns the log-likelihoods.
    ///
    /// `visit` gets consecutive runs of `posteriors[step * states + state]` on a worker thread, with
    /// a `T` from `new` to collect into. `commit` then gets each `T` on the calling thread, in input
    /// order, and must leave it empty for reuse. Its errors end the call.
    pub fn stream_posteriors<'a, T: Send, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        let visit = |own: &mut T, span, rows: &[f64]| visit(own, span, &folding::probabilities(self.model(), rows));
        self.ask_all(sequences, |sources| {
            self.plan().stream_posteriors(sources, new, visit, lift(commit)).map_err(|error| error.0)
        })
    }

    /// Streams the most probable paths in the same way, and returns their log probabilities.
    pub fn stream_paths<'a, T: Send, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        let visit = |own: &mut T, span, path: &[u32]| visit(own, span, &folding::states(self.model(), path));
        self.ask_all(sequences, |sources| {
            self.plan().stream_paths(sources, new, visit, lift(commit)).map_err(|error| error.0)
        })
    }

    /// As [`Hmm::stream_paths`] without the log probabilities, which is faster.
    pub fn stream_states<'a, T: Send, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let visit = |own: &mut T, span, path: &[u32]| visit(own, span, &folding::states(self.model(), path));
        self.ask_all(sequences, |sources| {
            self.plan().stream_states(sources, new, visit, lift(commit)).map_err(|error| error.0)
        })
    }

    /// Streams the paths of [`Hmm::posterior_path`] in the same way.
    pub fn stream_posterior_paths<'a, T: Send, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let labels = &folding::labels(self.model());
        let visit = |own: &mut T, span, path: &[u32]| visit(own, span, &folding::states(self.model(), path));
        self.ask_all(sequences, |sources| {
            self.plan().stream_posterior_paths(sources, labels, new, visit, lift(commit)).map_err(|error| error.0)
        })
    }

    /// Lends `work` a reader of the posteriors of any steps, in bounded memory: of a region, say,
    /// or of each decoded segment.
    pub fn read_posteriors<'a, T, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        work: impl FnOnce(&PosteriorReader<'_>) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.ask_all(sequences, |sources| {
            let engine = self.plan().posterior_reader(sources).map_err(Error::from)?;
            work(&PosteriorReader { model: self.model(), engine })
        })
    }

    /// How often the chain is expected to start in each state, take each edge and end in each state.
    pub fn expected_counts<'a>(&self, sequences: impl IntoIterator<Item: Into<Observations<'a>>>) -> Result<Counts> {
        self.ask_all(sequences, |sources| {
            Ok(self.model().fold_counts(self.plan().expect_into(sources, None, &mut ())?))
        })
    }
}

/// Gives each sequence its own rows of `values`.
fn split_posteriors(model: &Model, sources: &[&dyn Source], values: Vec<f64>, scores: &[f64]) -> Vec<Posterior> {
    let values = Arc::new(folding::probabilities(model, values).into_owned());
    let mut end = 0;
    let posterior = |(source, &log_likelihood): (&&dyn Source, &f64)| {
        let (start, states) = (end, model.states().len());
        end += source.steps() * states;
        Posterior { probabilities: Lattice { states, values: Arc::clone(&values), own: start..end }, log_likelihood }
    };
    sources.iter().zip(scores).map(posterior).collect()
}

/// A caller's error, which the engine's errors reach by way of [`Error`].
struct Lifted<E>(E);

impl<E: From<Error>> From<hmm_core::Error> for Lifted<E> {
    fn from(error: hmm_core::Error) -> Self {
        Self(Error::from(error).into())
    }
}

fn lift<T, E>(
    mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
) -> impl FnMut(&mut T) -> std::result::Result<(), Lifted<E>> {
    move |own| commit(own).map_err(Lifted)
}
