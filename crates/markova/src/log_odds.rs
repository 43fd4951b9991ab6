//! One model's scores against another's.

use std::borrow::Cow;

use crate::{Hmm, Observations, Result};

impl Hmm {
    /// Returns the model in the form whose scores can be compared with those of `other.comparable_with(self)`; see
    /// [`Model::comparable_with`](crate::Model::comparable_with).
    pub fn comparable_with(&self, other: &Hmm) -> Result<Cow<'_, Hmm>> {
        Ok(match self.model().comparable_with(other.model())? {
            Cow::Borrowed(_) => Cow::Borrowed(self),
            Cow::Owned(model) => Cow::Owned(Self::with_planner(model, self.planner().clone())),
        })
    }

    /// The log-likelihood of each sequence less that under `other`, which must read the same columns in the same order.
    ///
    /// Both models score the same values, so the result does not depend on their units. It is NaN for a sequence that
    /// is impossible under both.
    pub fn log_odds<'a>(
        &self,
        other: &Hmm,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
    ) -> Result<Vec<f64>> {
        let sequences: Vec<Observations<'a>> = sequences.into_iter().map(Into::into).collect();
        let scores = self.comparable_with(other)?.score_all(sequences.iter().copied())?;
        let rivals = other.comparable_with(self)?.score_all(sequences)?;
        Ok(scores.iter().zip(rivals).map(|(score, rival)| score - rival).collect())
    }
}
