//! The distribution of a stay, as the odds of going on at each age.
//!
//! A stay lasts 1 + X steps, where X is negative binomial or Poisson. After 1 + k steps it goes on with the odds
//!
//! ```text
//! Oₖ = P(X > k) / P(X = k) = ρₖ (1 + Oₖ₊₁)      where ρₖ = P(X = k + 1) / P(X = k)
//! ```

use std::fmt;
use std::str::FromStr;

use hmm_core::Sum;

use crate::error::{Error, Result, shown, suggestion};
use crate::families::{NegativeBinomial, Poisson, Univariate};
use crate::limits;
use crate::numerics::{Tails, log_add, math};
use crate::parameters::Reader;
use crate::random::Random;

pub(super) const MEANS: [f64; 2] = [1.0, 1e12];
pub(super) const SIZES: [f64; 2] = [1e-9, 1e12];
/// The step in the log of a mean or a size from which the derivative of the last age's odds is taken.
const STEP: f64 = 1e-4;
/// The probability of every so many ages is computed afresh, so that the rounding of the ratios does not pile up.
const ANCHOR_AGES: usize = 256;

/// The distribution of the steps that a stay lasts after its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DurationFamily {
    /// With a mean and a size. A size of 1 is the geometric stay of a plain chain.
    NegativeBinomial,
    /// With a mean.
    Poisson,
}

impl DurationFamily {
    const ALL: [Self; 2] = [Self::NegativeBinomial, Self::Poisson];

    /// Its name in a model file.
    pub fn name(self) -> &'static str {
        ["negative_binomial", "poisson"][self as usize]
    }
}

impl fmt::Display for DurationFamily {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl FromStr for DurationFamily {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || format!("durations have no family {name:?}; {}", suggestion(name, &Self::ALL.map(Self::name)));
        Self::ALL.into_iter().find(|family| family.name() == name).ok_or_else(|| Error::Invalid(unknown()))
    }
}

/// How long each state's stays last.
#[derive(Clone, Debug, PartialEq)]
pub struct Durations {
    family: DurationFamily,
    means: Vec<f64>,
    sizes: Vec<f64>,
}

impl Durations {
    /// Stays of 1 + K steps with these means, where K is Poisson.
    pub fn poisson(means: impl Into<Vec<f64>>) -> Self {
        Self { family: DurationFamily::Poisson, means: means.into(), sizes: Vec::new() }
    }

    /// Stays of 1 + K steps with these means, where K is negative binomial with these sizes.
    pub fn negative_binomial(means: impl Into<Vec<f64>>, sizes: impl Into<Vec<f64>>) -> Self {
        Self { family: DurationFamily::NegativeBinomial, sizes: sizes.into(), ..Self::poisson(means) }
    }

    /// The family.
    pub fn family(&self) -> DurationFamily {
        self.family
    }

    /// The mean of each state's whole stay.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The size of each state's negative binomial; none for Poisson stays.
    pub fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    /// The probability that a stay in a state lasts exactly so many steps. Panics if there is no such state.
    pub fn probability(&self, state: usize, steps: usize) -> f64 {
        let Some(age) = steps.checked_sub(1) else { return 0.0 };
        self.tails(state, age).map_or(f64::from(age == 0), |tails| libm::exp(tails.at))
    }

    pub(super) fn check(&self, reader: &Reader<'_>, states: usize) -> Result<()> {
        if states > limits::DURATION_STATES {
            return Err(reader.error(
                "durations",
                None,
                format!("they are limited to {} states", limits::DURATION_STATES),
            ));
        }
        let keys = [("durations.means", &self.means, MEANS), ("durations.sizes", &self.sizes, SIZES)];
        for (key, values, [low, high]) in &keys[..1 + usize::from(self.family == DurationFamily::NegativeBinomial)] {
            if values.len() != states {
                return Err(reader.error(
                    key,
                    None,
                    format!("give one for each of the {states} states, not {}", values.len()),
                ));
            }
            if let Some(state) = values.iter().position(|value| !(low..=high).contains(&value)) {
                let cause = format!("{} is not from {} to {}", shown(values[state]), shown(*low), shown(*high));
                return Err(reader.error(key, Some(state), cause));
            }
        }
        Ok(())
    }

    /// Returns stays of this family with new means and sizes.
    pub(super) fn with_values(&self, means: Vec<f64>, sizes: Vec<f64>) -> Self {
        Self { family: self.family, means, sizes }
    }

    /// Where a stay of `age` + 1 steps lies in a state's distribution.
    pub(super) fn tails(&self, state: usize, age: usize) -> Option<Tails> {
        tails(self.means[state] - 1.0, self.sizes.get(state).copied(), age)
    }

    /// log Oₖ for each of a state's `ages`. The last age stands for all later ones too, and gets the highest of their odds.
    pub(super) fn log_odds(&self, state: usize, ages: usize) -> Vec<f64> {
        let (extra, size) = (self.means[state] - 1.0, self.sizes.get(state).copied());
        let mut odds = vec![f64::NEG_INFINITY; ages];
        odds[ages - 1] = log_odds_at(extra, size, ages - 1);
        for age in (0..ages - 1).rev() {
            odds[age] = log_ratio(extra, size, age) + log_add(0.0, odds[age + 1]);
        }
        odds[ages - 1] = odds[ages - 1].max(final_log_odds(extra, size));
        odds
    }

    /// The derivatives of a state's [log odds](Self::log_odds) in the log of its mean less 1, and then in the log of its size.
    pub(super) fn log_odds_slopes(&self, state: usize, odds: &[f64]) -> Vec<f64> {
        let (extra, size) = (self.means[state] - 1.0, self.sizes.get(state).copied());
        let last = odds.len() - 1;
        let of_ratio = |age: f64| {
            size.map_or([1.0, 0.0], |size| {
                [1.0, (extra - age) / (age + size)].map(|slope| slope * size / (extra + size))
            })
        };
        let at_last = |mean_step: f64, size_step: f64| {
            log_odds_at(extra * libm::exp(mean_step), size.map(|size| size * libm::exp(size_step)), last)
        };
        let differences = [at_last(STEP, 0.0) - at_last(-STEP, 0.0), at_last(0.0, STEP) - at_last(0.0, -STEP)];
        let true_last_odds = at_last(0.0, 0.0);
        let later_odds = odds[..last].iter().chain([&true_last_odds]).skip(1);
        let goes_on: Vec<f64> = later_odds.map(|odds| 1.0 / (1.0 + math::exp(-odds))).collect();
        let mut slopes = vec![0.0; 2 * odds.len()];
        for (key, slopes) in slopes.chunks_exact_mut(odds.len()).enumerate() {
            slopes[last] = differences[key] / (2.0 * STEP);
            for age in (0..last).rev() {
                slopes[age] = of_ratio(age as f64)[key] + slopes[age + 1] * goes_on[age];
            }
            if odds[last] > true_last_odds {
                slopes[last] = [1.0, -1.0][key];
            }
        }
        slopes
    }

    /// Writes the logs of the probabilities of a state's stays of 1, 2 and more steps, and returns that of a longer one.
    pub(super) fn write_logs(&self, state: usize, logs: &mut [f64]) -> f64 {
        let (extra, size) = (self.means[state] - 1.0, self.sizes.get(state).copied());
        let mut log = Sum::default();
        for (age, slot) in logs.iter_mut().enumerate() {
            if age % ANCHOR_AGES == 0 {
                log = Sum::default();
                log += self.tails(state, age).map_or(if age == 0 { 0.0 } else { f64::NEG_INFINITY }, |tails| tails.at);
            }
            *slot = log.value();
            log += log_ratio(extra, size, age);
        }
        self.tails(state, logs.len() - 1).map_or(f64::NEG_INFINITY, |tails| tails.above)
    }

    /// The limit of log ρₖ.
    pub(super) fn final_log_ratio(&self, state: usize) -> f64 {
        let extra = self.means[state] - 1.0;
        self.sizes.get(state).map_or(f64::NEG_INFINITY, |size| -libm::log1p(size / extra))
    }

    /// Draws the steps of a stay after its first.
    pub(super) fn draw(&self, state: usize, random: &mut Random) -> u64 {
        let extra = self.means[state] - 1.0;
        match self.sizes.get(state) {
            _ if extra == 0.0 => 0,
            Some(&size) => NegativeBinomial::new(&[extra, size]).map_or(0, |stays| stays.sample(random) as u64),
            None => Poisson::new(&[extra]).map_or(0, |stays| stays.sample(random) as u64),
        }
    }
}

/// Where `age` lies in the distribution with this mean and size, unless the mean is 0.
fn tails(extra: f64, size: Option<f64>, age: usize) -> Option<Tails> {
    match size {
        _ if extra == 0.0 => None,
        Some(size) => NegativeBinomial::new(&[extra, size]).ok()?.tails(age as f64),
        None => Poisson::new(&[extra]).ok()?.tails(age as f64),
    }
}

/// log ρₖ at one `age`.
fn log_ratio(extra: f64, size: Option<f64>, age: usize) -> f64 {
    let age = age as f64;
    libm::log(size.map_or(extra, |size| (age + size) / (extra + size) * extra) / (age + 1.0))
}

/// log Oₖ at one `age`.
fn log_odds_at(extra: f64, size: Option<f64>, age: usize) -> f64 {
    tails(extra, size, age).map_or(f64::NEG_INFINITY, |tails| tails.above - tails.at)
}

/// The limit towards which log Oₖ moves steadily: the odds of a geometric stay, or 0 for Poisson stays.
fn final_log_odds(extra: f64, size: Option<f64>) -> f64 {
    size.map_or(f64::NEG_INFINITY, |size| libm::log(extra / size))
}
