//! What training asks of its data.

use std::borrow::Cow;

use hmm_core::Activity;
use serde::{Deserialize, Serialize};

use super::in_memory::InMemory;
use super::statistics::Statistics;
use crate::data::Summary;
use crate::error::Result;
use crate::model::Model;

/// Training data, wherever they are kept; see [`Trainer::fit_dataset`](crate::Trainer::fit_dataset).
///
/// For data in partitions, make an [`InMemory`] of each, ask them all, and merge the answers in a fixed order.
pub trait Dataset: Sync {
    /// The E-step: the statistics of all the data under a model.
    fn statistics(&self, model: &Model) -> Result<Statistics>;

    /// The same for the trainer, which neither merges nor checks them. They need no fingerprint of the model, which
    /// for a large alphabet takes as long as the E-step.
    #[doc(hidden)]
    fn unmarked_statistics(&self, model: &Model) -> Result<Statistics> {
        self.statistics(model)
    }

    /// The log-likelihood of all the observations, without their labels.
    fn log_likelihood(&self, model: &Model) -> Result<f64>;

    /// The size of the data and the spread of their columns, as this model reads them. Asked once in a fit.
    fn summary(&self, model: &Model) -> Result<DataSummary>;

    /// Some of the data, or all, on which to search for a starting model.
    fn sample(&self) -> &InMemory<'_>;

    /// What the backend has done so far, including whether its guard fired.
    fn activity(&self) -> Activity {
        self.sample().recorded_activity()
    }
}

/// [`Model::exact_for`] some data with their labels, which can force a stay to go on.
pub(crate) fn exact_for<'a>(model: &'a Model, data: &dyn Dataset, longest: usize) -> Result<Cow<'a, Model>> {
    if model.chain().stays().is_some() {
        return Ok(Cow::Borrowed(model));
    }
    model.exact_for(longest, &mut |model| Ok(vec![data.statistics(model)?.log_likelihood()]))
}

/// The size of some data, and what each column holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataSummary {
    /// The number of sequences.
    pub sequences: usize,
    /// Their total length.
    pub steps: usize,
    /// The length of the longest.
    pub longest: usize,
    /// The number of steps at which something was observed.
    pub observations: usize,
    /// One for each column.
    pub columns: Vec<Summary>,
}

impl DataSummary {
    /// Adds the summary of other data with the same columns.
    pub fn merge(&mut self, other: &Self) {
        self.sequences += other.sequences;
        self.steps += other.steps;
        self.longest = self.longest.max(other.longest);
        self.observations += other.observations;
        self.columns.resize(self.columns.len().max(other.columns.len()), Summary::default());
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, other)| column.merge(other));
    }
}

impl Dataset for InMemory<'_> {
    fn statistics(&self, model: &Model) -> Result<Statistics> {
        Ok(self.e_step(model)?.marked(model))
    }

    fn unmarked_statistics(&self, model: &Model) -> Result<Statistics> {
        self.e_step(model)
    }

    fn log_likelihood(&self, model: &Model) -> Result<f64> {
        self.score(model)
    }

    fn summary(&self, model: &Model) -> Result<DataSummary> {
        self.bind(model)?;
        Ok(DataSummary {
            sequences: self.sequences.len(),
            steps: self.steps(),
            longest: self.longest(),
            observations: self.observations(model),
            columns: self.columns.clone(),
        })
    }

    fn sample(&self) -> &InMemory<'_> {
        self
    }
}
