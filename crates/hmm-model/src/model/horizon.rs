//! Choosing enough ages for a model with durations.

use std::borrow::Cow;
use std::sync::Arc;

use super::definition::Model;
use crate::error::{Error, Result};
use crate::transitions::{Horizon, SemiMarkov};

/// Two log-likelihoods that differ by this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-13;

/// Whether two log-likelihoods are the same apart from rounding.
fn agree(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= ROUNDING * a.abs().max(1.0)
}

fn too_long(ages: usize) -> Error {
    let problem = format!("stays may last over {ages} steps, which is the limit");
    Error::Invalid(format!("{problem} for this many states; use fewer states, or longer steps"))
}

impl Model {
    /// Whether the [`chain`](Self::chain) follows a stay for a limited number of steps, and must be made
    /// [exact](Self::exact_for) for the data.
    #[inline]
    pub fn has_horizon(&self) -> bool {
        !self.state_map().is_identity() && self.kind_as::<SemiMarkov>().is_some()
    }

    /// Whether the model has durations whose ages have not been chosen.
    pub(crate) fn needs_horizon(&self) -> bool {
        self.kind_as::<SemiMarkov>().is_some_and(|stays| stays.horizon.is_none())
    }

    /// Returns the model with its ages chosen for some data, or with none left to be chosen afresh.
    pub(crate) fn with_horizon(&self, horizon: Option<Horizon>) -> Result<Self> {
        let Some(stays) = self.kind_as::<SemiMarkov>() else { return Ok(self.clone()) };
        let mut next = stays.clone();
        next.horizon = horizon;
        self.clone().with_kind(Arc::new(next)).map_err(|_| too_long(stays.ages()))
    }

    /// Returns the model with twice the ages, or none if it has enough for any stay in the data of its horizon.
    fn with_more_ages(&self) -> Result<Option<Self>> {
        let Some(stays @ SemiMarkov { horizon: Some(Horizon { longest, .. }), .. }) = self.kind_as() else {
            return Ok(None);
        };
        if stays.ages() >= stays.ages_for_length(*longest) {
            return Ok(None);
        }
        if stays.ages() == stays.most_ages() {
            return Err(too_long(stays.ages()));
        }
        self.with_horizon(Some(Horizon { least: 2 * stays.ages(), longest: *longest })).map(Some)
    }

    /// Returns the model with more ages if an E-step found that its stays outlast them. The E-step gave the
    /// `log_likelihood`, and the `sums` of the kind of chain.
    pub(crate) fn lengthened(&self, log_likelihood: f64, sums: &[f64]) -> Result<Option<Self>> {
        // The margin allows for stays that the last age makes somewhat less likely than they are.
        let negligible = 1e-3 * ROUNDING * log_likelihood.abs().max(1.0);
        match self.kind_as::<SemiMarkov>() {
            Some(stays) if stays.steps_at_last_age(sums) > negligible => self.with_more_ages(),
            _ => Ok(None),
        }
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
        let Some(stays) = self.kind_as::<SemiMarkov>() else { return Ok(Cow::Borrowed(self)) };
        if stays.ages_for_means().min(longest) > stays.most_ages() {
            return Err(too_long(stays.most_ages()));
        }
        let least = stays.horizon.map_or(0, |horizon| horizon.least);
        let mut model = self.with_horizon(Some(Horizon { least, longest }))?;
        let mut shorter: Option<Vec<f64>> = None;
        while model.kind_as::<SemiMarkov>().is_some_and(|stays| stays.ages() < stays.ages_for_length(longest)) {
            let scores = score(&model)?;
            if shorter.is_some_and(|shorter| shorter.iter().zip(&scores).all(|(&a, &b)| agree(a, b))) {
                break;
            }
            shorter = Some(scores);
            model = model.with_more_ages()?.unwrap_or(model);
        }
        Ok(Cow::Owned(model))
    }

    /// The number of ages that the [`chain`](Self::chain) follows, if these `shares` of its states show that a stay may
    /// have outlasted them.
    pub fn outlasted_ages(&self, shares: &[f64]) -> Option<usize> {
        let stays = self.kind_as::<SemiMarkov>()?;
        let (ages, pasts) = (stays.ages(), self.histories().pasts());
        let of_states =
            shares.chunks_exact(ages * pasts).enumerate().filter(|(state, _)| self.mean_stay(*state).is_finite());
        let mut at_last_age = of_states.flat_map(|(_, shares)| &shares[(ages - 1) * pasts..]);
        at_last_age.any(|&share| share > f64::EPSILON).then_some(ages)
    }

    /// The model with a [`chain`](Self::chain) that is exact for stays of up to so many steps.
    pub fn for_stays_of(&self, steps: usize) -> Result<Self> {
        match self.kind_as::<SemiMarkov>() {
            Some(stays) if stays.most_ages() <= steps => Err(too_long(stays.most_ages())),
            _ => self.with_horizon(Some(Horizon { least: steps + 1, longest: steps + 1 })),
        }
    }
}
