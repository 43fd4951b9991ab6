//! Posterior marginals, and the E-step that sums them.

use super::batch::{Batch, Keeps};
use super::checkpoints::Checkpoints;
use super::counts::Counts;
use super::relay::Relay;
use super::smoother::Smoother;
use super::waves::Span;
use crate::error::require;
use crate::{Direction, Error, Plan, Result, Source};

impl Plan {
    /// Writes P(state | sequence) to `out[step * states + state]`, the sequences one after another,
    /// and returns their log-likelihoods.
    pub fn posteriors_into(&self, sources: &[&dyn Source], out: &mut [f64]) -> Result<Vec<f64>> {
        let cells = sources.iter().map(|source| source.steps() * source.states()).sum::<usize>();
        require!(out.len() == cells, "the posteriors need room for {cells} numbers, not {}", out.len());
        Ok(self.smooth(sources, false, Some(out), || (), |_, _, _| {}, |_| {})?.log_likelihoods)
    }

    /// Streams the posteriors in bounded memory, and returns the log-likelihoods.
    ///
    /// `visit` gets consecutive runs of `posteriors[step * states + state]` on a worker thread, with
    /// a `T` from `new` to collect into. `commit` then gets each `T` on the calling thread, in input
    /// order, and must leave it empty for reuse.
    pub fn stream_posteriors<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        let (batch, backward) = self.sweep_backward(sources)?;
        Ok(Smoother::new(batch, backward)?.run(false, None, new, visit, commit)?.log_likelihoods)
    }

    /// The E-step: counts the chain's events, and shows the posteriors to `visit` and `commit`, for the
    /// statistics of the emissions. Unlike [`Plan::stream_posteriors`], it may show a `T` its runs out of
    /// order, and may drop a `T` and start it again. What is committed has each step once.
    pub fn expect<T: Send>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        commit: impl FnMut(&mut T),
    ) -> Result<Counts> {
        self.smooth(sources, true, None, new, visit, commit)
    }

    /// The first pass of every posterior.
    pub(super) fn sweep_backward<'a>(&'a self, sources: &'a [&'a dyn Source]) -> Result<(Batch<'a>, Checkpoints<'a>)> {
        let batch = Batch::new(self, sources, self.sum.lanes(), Keeps::Lattices, 2)?;
        let backward = Checkpoints::sweep(&batch, &self.sum, &self.sum_ends, Direction::Backward)?;
        Ok((batch, backward))
    }

    /// Smooths the blocks in whatever order is quickest.
    fn smooth<T: Send>(
        &self,
        sources: &[&dyn Source],
        counting: bool,
        out: Option<&mut [f64]>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T),
    ) -> Result<Counts> {
        let (batch, backward) = self.sweep_backward(sources)?;
        if let Some(relay) = Relay::new(&batch, &backward, counting) {
            return relay.run(out, new, visit, commit);
        }
        Smoother::new(batch, backward)?.run(counting, out, new, visit, |own| {
            commit(own);
            Ok(())
        })
    }
}
