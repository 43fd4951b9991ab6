//! The short way to write a family: a distribution of one number.

use std::fmt::Debug;
use std::sync::Arc;

use crate::data::{Domain, Summary};
use crate::error::{Result, shown};
use crate::families::family::Family;
use crate::families::mean_link::MeanLink;
use crate::families::update::{Smoothing, Update};
use crate::numerics::Tails;
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::Random;

/// Reads the family that takes a distribution's place.
pub(crate) type ReadFamily = fn(&mut Reader<'_>) -> Result<Option<Arc<dyn Family>>>;

/// A distribution of one number. [`Independent`](crate::Independent) makes it a [`Family`](crate::Family) over any
/// number of columns.
///
/// No method meets a missing value, or one outside the [`DOMAIN`](Self::DOMAIN).
///
/// # Speed
///
/// [`shared`](Self::shared), [`log_density`](Self::log_density) and [`terms`](Self::terms) run in vectors if they are
/// marked `#[inline(always)]`, have no loops, and take their logarithms and the like from [`math`](crate::math).
/// Under `effects`, a family also needs [`moved`](Self::moved) and [`slope_in_eta`](Self::slope_in_eta) for that.
/// The results for a [count](Domain::COUNT) are computed once and then looked up.
pub trait Univariate: Debug + Send + Sync + Sized + 'static {
    /// The value of `family` in a model file.
    const NAME: &'static str;
    /// The parameters. A model file holds each as `[state][column]`.
    const KEYS: &'static [&'static str];
    /// The constraint on each of the [`KEYS`](Self::KEYS). Those that are left out may be any number.
    const LINKS: &'static [Link] = &[];
    /// The [range](crate::Family::range) of each of the [`KEYS`](Self::KEYS) in training. A key that is left out may
    /// have any value that its link allows.
    const RANGES: &'static [[f64; 2]] = &[];
    /// The values that the distribution is defined on.
    const DOMAIN: Domain;
    /// The index of the key that carries the mean, and how covariates move it. A family that gives this takes
    /// `effects`, and needs a [`gradient`](Self::gradient) and an [`information`](Self::information). Unless it
    /// counts, its [`terms`](Self::terms) must measure a value against the present parameters.
    const MEAN: Option<(usize, MeanLink)> = None;
    /// Whether a part has `trials`. [`new`](Self::new) then gets a step's trials after the parameters.
    const HAS_TRIALS: bool = false;
    /// What takes the distribution's place in a part with `spread_effects`, if it may have them.
    #[doc(hidden)]
    const WITH_SPREAD_EFFECTS: Option<ReadFamily> = None;
    /// See [`Family::may_overshoot`](crate::Family::may_overshoot).
    const MAY_OVERSHOOT: bool = false;

    /// The sufficient statistics: an array of sums, such as `[f64; 2]`. The total weight is kept apart.
    type Sums: Default + AsRef<[f64]> + AsMut<[f64]>;

    /// From finite parameters in the order of [`KEYS`](Self::KEYS). An error is the key at fault and what it
    /// must be, such as `("rates", "above 0")`.
    fn new(parameters: &[f64]) -> std::result::Result<Self, (&'static str, &'static str)>;

    /// A term that depends on the value alone, and so is computed once for all states.
    #[inline(always)]
    fn shared(_value: f64) -> f64 {
        0.0
    }

    /// The [`shared`](Self::shared) term of a family that [has trials](Self::HAS_TRIALS), which may depend on them.
    #[inline(always)]
    fn shared_in_trials(value: f64, _trials: f64) -> f64 {
        Self::shared(value)
    }

    /// The [`shared`](Self::shared) term with any others that η does not change. For a count under `effects` it is
    /// looked up, so it is the place for costly terms.
    #[inline(always)]
    fn unmoved(&self, _value: f64, shared: f64) -> f64 {
        shared
    }

    /// The log-density of a value, given its [`shared`](Self::shared) term by way of [`unmoved`](Self::unmoved).
    fn log_density(&self, value: f64, shared: f64) -> f64;

    /// For a family with a plain formula and a costly one, for parameters at which the first would cancel: whether
    /// this distribution takes the plain one. Loops are compiled for each answer, so that none computes both.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        true
    }

    /// The lowest and highest value between which every log-density is −∞ or within ±1e270, if that is known.
    /// Otherwise binding a sequence computes them all once to check.
    fn safe_range(&self) -> Option<[f64; 2]> {
        None
    }

    /// Where a value lies in the distribution. Without this, it has no residuals or quantiles.
    fn tails(&self, _value: f64) -> Option<Tails> {
        None
    }

    /// The mean, if there is one.
    fn mean(&self) -> Option<f64>;

    /// The variance, if it is finite.
    fn variance(&self) -> Option<f64> {
        None
    }

    /// The variance, or a measure like it, if the distribution can shrink onto single values.
    fn spread(&self) -> Option<f64> {
        None
    }

    /// Draws a value.
    fn sample(&self, random: &mut Random) -> f64;

    /// What draws as [`Univariate::sample`] does. A family replaces it to work out once what all its draws need.
    fn sampler(&self) -> impl Fn(&mut Random) -> f64 + Send + Sync {
        |random| self.sample(random)
    }

    /// Rough but valid parameters for a column, in the order of [`KEYS`](Self::KEYS).
    fn guess(column: &Summary) -> Vec<f64>;

    /// What one value adds to the sums, before it is weighted.
    fn terms(&self, value: f64) -> Self::Sums;

    /// The M-step, given the weighted average of each of the [`terms`](Self::terms).
    fn maximise(&self, averages: Self::Sums, estimate: &mut Estimate<'_, '_>);

    /// The average derivative of the log-density in each of the [`KEYS`](Self::KEYS), given the same averages.
    /// Without it a model is fitted by EM alone.
    fn gradient(&self, _averages: Self::Sums) -> Option<Vec<f64>> {
        None
    }

    /// Fisher's information in one value about the linear predictor that moves the [`MEAN`](Self::MEAN). It only
    /// sets the length of training's steps, so it may be approximate.
    #[inline(always)]
    fn information(&self) -> f64 {
        1.0
    }

    /// The distribution at a step whose covariates have moved the [`MEAN`](Self::MEAN), with that step's trials.
    /// Without this, each step goes through [`new`](Self::new).
    #[inline(always)]
    fn moved(&self, _by: Shift) -> Option<Self> {
        None
    }

    /// The derivative of the log-density in η, given one value's [`terms`](Self::terms). Without this, each step goes
    /// through [`gradient`](Self::gradient).
    ///
    /// A family that gives it promises that the gradient in its other keys does not depend on η, given the terms.
    #[inline(always)]
    fn slope_in_eta(&self, _terms: &Self::Sums) -> Option<f64> {
        None
    }
}

/// What one step's covariates do to a distribution; see [`Univariate::moved`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shift {
    /// The linear predictor η.
    pub eta: f64,
    /// exp(η) under a [`MeanLink`] that multiplies or divides, and otherwise 1.
    pub factor: f64,
    /// The number of trials, if the family has any.
    pub trials: f64,
}

/// The parameters of one state and column, which [`Univariate::maximise`] sets.
pub struct Estimate<'a, 'b> {
    pub(crate) update: &'a mut Update<'b>,
    pub(crate) state: usize,
    pub(crate) column: usize,
    pub(crate) weight: f64,
    /// The present [`Univariate::spread`].
    pub(crate) spread: f64,
}

impl Estimate<'_, '_> {
    /// Sets a parameter, unless it is held fixed.
    pub fn set(&mut self, key: &str, value: f64) {
        if let Some(row) = self.update.row(key, self.state) {
            row[self.column] = value;
        }
    }

    /// Whether a parameter is estimated, rather than held fixed.
    pub fn is_free(&self, key: &str) -> bool {
        self.update.is_free(key, self.state)
    }

    /// The expected number of values in this state.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// How counts are to become probabilities.
    pub fn smoothing(&self) -> Smoothing {
        self.update.smoothing()
    }

    /// The least variance that the state may be given; see [`Summary::floor`].
    pub fn floor(&self) -> f64 {
        self.update.floor(self.column, self.spread)
    }

    /// Reports that the [`floor`](Self::floor) holds the state's variance.
    pub fn hold(&mut self) {
        self.update.hold(self.state, self.column);
    }

    /// Reports that the state has shrunk onto a few values, where the likelihood has no maximum.
    pub fn collapse(&mut self) {
        self.update.collapse(self.state, self.column);
    }
}

/// A state's distribution, or an error that names the parameter at fault.
pub(crate) fn checked<D: Univariate>(reader: &Reader<'_>, state: usize, parameters: &[f64]) -> Result<D> {
    D::new(parameters).map_err(|(key, wanted)| {
        let value = D::KEYS.iter().position(|known| *known == key).map(|index| parameters[index]);
        let value = value.map(|value| format!(", not {}", shown(value))).unwrap_or_default();
        reader.error(key, Some(state), format!("each must be {wanted}{value}"))
    })
}

/// The constraint on each of a distribution's keys.
pub(crate) fn links<D: Univariate>() -> Vec<KeyLink> {
    let links = D::LINKS.iter().copied().chain(std::iter::repeat(Link::Identity));
    D::KEYS.iter().zip(links).map(|(key, link)| KeyLink::new(*key, link)).collect()
}

/// The range of one of a distribution's keys, or of an effect.
pub(crate) fn range<D: Univariate>(key: &str) -> [f64; 2] {
    let mut ranges = D::KEYS.iter().zip(D::RANGES);
    ranges.find(|(known, _)| **known == key).map_or([f64::MIN, f64::MAX], |(_, range)| *range)
}

/// The tails at any number, also outside the support.
pub(crate) fn tails_anywhere<D: Univariate>(cell: &D, value: f64) -> Option<Tails> {
    match D::DOMAIN.support() {
        [low, _] if value < low => Some(Tails::BELOW_ALL),
        [_, high] if value > high => Some(Tails::ABOVE_ALL),
        _ => cell.tails(value),
    }
}
