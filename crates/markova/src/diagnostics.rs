//! Standard errors and residuals.

use hmm_core::Chain;

use crate::{Estimates, Hmm, Model, Planner, Residuals, Result, Sequence, Trainer};

impl Hmm {
    /// The model's parameters with their standard errors and intervals, given the data that it was fitted to.
    pub fn estimates<'a>(&self, sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>) -> Result<Estimates> {
        self.planner().estimates(&Trainer::from_model(self.model().clone()), self.model(), sequences)
    }

    /// The pseudo-residuals of each of the model's columns that holds numbers. If the model is right they are
    /// standard normal. A missing value has NaN.
    pub fn residuals<'a>(&self, sequence: impl Into<Sequence<'a>>, kind: Residuals) -> Result<Vec<Option<Vec<f64>>>> {
        let sequence: Sequence<'a> = sequence.into();
        self.model().bind(sequence)?;
        let hmm = self.exact_for(&[sequence.into()])?;
        Ok(hmm.model().residuals(hmm.plan(), sequence, kind)?)
    }
}

impl Planner {
    /// As [`Hmm::estimates`], allowing for the trainer's labels and for what it held fixed.
    pub fn estimates<'a>(
        &self,
        trainer: &Trainer,
        model: &Model,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
    ) -> Result<Estimates> {
        let plan = |chain: &Chain| self.plan(chain);
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        Ok(trainer.estimates(model, &trainer.dataset(sequences, &plan)?)?)
    }
}
