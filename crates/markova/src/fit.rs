//! Training on a backend.

use hmm_core::Chain;
use hmm_model::{Fit, Labels, Model, Sequence, Statistics, Trainer};

use crate::{Planner, Result};

/// Fits a model to any number of sequences, on the fastest backend and rayon's current pool.
///
/// ```
/// use markova::{Template, Trainer};
///
/// let counts = [1.0, 0.0, 2.0, 1.0, 0.0, 21.0, 19.0, 23.0, 17.0, 20.0];
/// let fit = markova::fit(&Trainer::new(2).emission(Template::poisson()), [&counts])?;
/// let rates = fit.model.parts()[0].rates().unwrap().values();
/// assert!((rates[0] - 0.8).abs() < 1e-3 && (rates[1] - 20.0).abs() < 1e-3);
/// # Ok::<(), markova::Error>(())
/// ```
pub fn fit<'a>(trainer: &Trainer, sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>) -> Result<Fit> {
    Planner::default().fit(trainer, sequences)
}

impl Planner {
    /// As [`fit`](crate::fit()), on this backend and these threads.
    pub fn fit<'a>(
        &self,
        trainer: &Trainer,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
    ) -> Result<Fit> {
        self.fit_sequences(trainer, sequences.into_iter().map(Into::into).collect())
    }

    fn fit_sequences(&self, trainer: &Trainer, sequences: Vec<Sequence<'_>>) -> Result<Fit> {
        let plan = |chain: &Chain| self.plan(chain);
        let mut data = trainer.dataset(sequences, &plan)?;
        if let Some(workers) = self.workers() {
            data = data.with_workers(workers);
        }
        Ok(trainer.fit_dataset(&data)?)
    }

    /// One E-step on a shard of the data; see [`Statistics`].
    pub fn count<'a>(
        &self,
        model: &Model,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        labels: Option<&Labels>,
    ) -> Result<Statistics> {
        Ok(Statistics::count(model, sequences, labels, &|chain| self.plan(chain))?)
    }
}
