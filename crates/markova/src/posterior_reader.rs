//! Reading the posteriors of any steps, in bounded memory.

use std::ops::Range;

use crate::Model;

/// The posteriors of any steps of a batch, in bounded memory; see [`Hmm::read_posteriors`](crate::Hmm::read_posteriors).
pub struct PosteriorReader<'a> {
    pub(crate) model: &'a Model,
    pub(crate) engine: hmm_core::PosteriorReader<'a>,
}

impl PosteriorReader<'_> {
    /// Shows `visit` the posteriors of `steps` of one sequence, a row at a time. Reading in order is cheap.
    pub fn read(&self, sequence: usize, steps: Range<usize>, mut visit: impl FnMut(&[f64])) -> hmm_core::Result<()> {
        self.engine.read(sequence, steps, |row| visit(&self.model.state_map().probabilities(row)))
    }
}
