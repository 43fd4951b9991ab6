//! Choosing enough ages for a model with durations.

use std::borrow::Cow;

use super::Dynamics;
use super::durations::{Durations, Horizon};
use crate::error::{Error, Result};
use crate::model::Model;

/// Two log-likelihoods that differ by this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-13;
/// A stream cannot go back, so it has ages until a stay is this unlikely to outlast them, and at least so many.
const STREAM_LOG_SURVIVAL: f64 = -70.0;
const STREAM_AGES: usize = 1 << 10;

/// Whether two log-likelihoods are the same apart from rounding.
pub(crate) fn agree(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= ROUNDING * a.abs().max(1.0)
}

impl Model {
    /// The model with its ages chosen for some data, or with none left to be chosen afresh.
    pub(crate) fn with_horizon(&self, horizon: Option<Horizon>) -> Self {
        let Some(durations) = self.durations() else { return self.clone() };
        let mut durations = durations.clone();
        durations.horizon = horizon;
        Self { dynamics: Dynamics::Durations(durations).into(), ..self.clone() }.with_running_chain()
    }

    /// Whether the model has durations whose ages have not been chosen.
    pub(crate) fn needs_horizon(&self) -> bool {
        self.durations().is_some_and(|durations| durations.horizon.is_none())
    }

    /// The model with a [`chain`](Self::chain) that is exact to rounding for some sequences, of which the `longest` has
    /// so many steps. `score` gives their log-likelihoods under a model. `Hmm` and training call this by themselves.
    ///
    /// Only a model with durations changes. Its chain follows a stay for a limited number of steps, which is doubled
    /// until that no longer changes a likelihood.
    pub fn exact_for(
        &self,
        longest: usize,
        score: &mut dyn FnMut(&Model) -> Result<Vec<f64>>,
    ) -> Result<Cow<'_, Self>> {
        let Some(durations) = self.durations() else { return Ok(Cow::Borrowed(self)) };
        let mut least = durations.horizon.map_or(0, |horizon| horizon.least);
        let mut shorter: Option<Vec<f64>> = None;
        loop {
            let model = self.with_horizon(Some(Horizon { least, longest }));
            let ages = model.histories_per_state();
            if ages >= longest {
                return Ok(Cow::Owned(model));
            }
            if 2 * ages <= least || ages < durations.ages_for_means() {
                return Err(too_long(durations));
            }
            let scores = score(&model)?;
            if shorter.is_some_and(|shorter| shorter.iter().zip(&scores).all(|(&a, &b)| agree(a, b))) {
                return Ok(Cow::Owned(model));
            }
            shorter = Some(scores);
            least = 2 * ages;
        }
    }

    /// The model with a [`chain`](Self::chain) that is exact for stays of up to so many steps.
    pub fn for_stays_of(&self, steps: usize) -> Result<Self> {
        let model = self.with_horizon(Some(Horizon { least: steps + 1, longest: steps + 1 }));
        match self.durations() {
            Some(durations) if model.histories_per_state() <= steps => Err(too_long(durations)),
            _ => Ok(model),
        }
    }

    /// The model for a sequence whose length is not known yet.
    ///
    /// Its durations get so many ages that a stay is all but sure to end within them. A profile's flanks keep the
    /// probabilities that the model has, which are for 400 letters in one that was read from HMMER's format.
    pub fn for_streams(&self) -> Cow<'_, Self> {
        match &*self.dynamics {
            Dynamics::Durations(durations) => {
                Cow::Owned(self.with_horizon(Some(Horizon { least: stream_ages(durations), longest: usize::MAX })))
            }
            Dynamics::Flanks(_) => {
                Cow::Owned(Self { dynamics: Dynamics::Plain.into(), ..self.clone() }.with_running_chain())
            }
            _ => Cow::Borrowed(self),
        }
    }
}

fn too_long(durations: &Durations) -> Error {
    let problem = format!("stays may last over {} steps, which is the limit", durations.most_ages());
    Error::Invalid(format!("{problem} for this many states; use fewer states, or longer steps"))
}

fn stream_ages(durations: &Durations) -> usize {
    let may_outlast = |ages: usize| {
        let survival = |state| durations.tails(state, ages).map_or(f64::NEG_INFINITY, |tails| tails.above);
        (0..durations.means().len()).any(|state| survival(state) > STREAM_LOG_SURVIVAL)
    };
    let mut ages = STREAM_AGES;
    while ages < durations.most_ages() && may_outlast(ages) {
        ages *= 2;
    }
    ages
}
