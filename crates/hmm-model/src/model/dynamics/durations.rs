//! Explicit durations (Rabiner's section IV.D), on a larger chain whose states are (state, age).
//!
//! The *age* counts the steps that a stay has lasted, less 1. From age k a stay goes on with the odds
//!
//! ```text
//! Oₖ = P(X > k) / P(X = k) = ρₖ (1 + Oₖ₊₁)      where X is the stay less 1, and ρₖ = P(X = k + 1) / P(X = k)
//! ```
//!
//! or else ends, by way of a silent state that leads on to age 0 of the next. The last age leads to itself, with odds
//! that no later age exceeds. So a stay that outlasts the ages is never made much less likely than it is, and
//! [`Model::exact_for`](crate::Model::exact_for) can tell from the likelihood when there are enough.

use std::fmt;
use std::str::FromStr;

use hmm_core::{Chain, Transitions};

use crate::error::{Error, Result, shown, suggestion};
use crate::families::{NegativeBinomial, Poisson, Univariate};
use crate::limits;
use crate::numerics::{Tails, log_add};
use crate::parameters::Reader;
use crate::random::Random;

pub(crate) const MEANS: [f64; 2] = [1.0, 1e12];
pub(crate) const SIZES: [f64; 2] = [1e-9, 1e12];
/// The most ages of a model that has seen no data.
const USUAL_AGES: usize = 1 << 10;

/// The distribution of a stay less 1.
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

/// How many ages the chain has for some data: at `least` so many, but no more than their `longest` sequence has steps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Horizon {
    pub least: usize,
    pub longest: usize,
}

/// How long each state's stays last.
#[derive(Clone, Debug, PartialEq)]
pub struct Durations {
    family: DurationFamily,
    means: Vec<f64>,
    sizes: Vec<f64>,
    /// None unless the ages have been chosen for some data.
    pub(crate) horizon: Option<Horizon>,
}

impl Durations {
    /// Stays with these means, which less 1 are Poisson.
    pub fn poisson(means: impl Into<Vec<f64>>) -> Self {
        Self { family: DurationFamily::Poisson, means: means.into(), sizes: Vec::new(), horizon: None }
    }

    /// Stays with these means, which less 1 are negative binomial with these sizes.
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

    pub(crate) fn check(&self, reader: &Reader<'_>) -> Result<()> {
        let states = reader.states();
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

    /// See [`Dynamics::timing`](super::Dynamics::timing).
    pub(crate) fn timing(&self) -> Vec<f64> {
        self.means.iter().map(|mean| mean - 1.0).chain(self.sizes.iter().copied()).collect()
    }

    /// The same family with this timing, which may be for another number of states.
    pub(crate) fn with_timing(&self, timing: &[f64]) -> Self {
        let (extras, sizes) = timing.split_at(timing.len() / if self.sizes.is_empty() { 1 } else { 2 });
        Self { means: extras.iter().map(|extra| extra + 1.0).collect(), sizes: sizes.to_vec(), ..*self }
    }

    /// The same for other states, whose numbers `select` picks.
    pub(crate) fn with_states(&self, select: &dyn Fn(&[f64]) -> Vec<f64>) -> Self {
        Self { family: self.family, means: select(&self.means), sizes: select(&self.sizes), horizon: None }
    }

    /// The ages that the means call for, whatever the data.
    pub(crate) fn ages_for_means(&self) -> usize {
        (2.0 * self.means.iter().copied().fold(0.0, f64::max) + 16.0).min(limits::STATES as f64) as usize
    }

    /// The most ages that a chain has room for.
    pub(crate) fn most_ages(&self) -> usize {
        limits::STATES / self.means.len() - 1
    }

    /// How many ages each state has.
    pub(crate) fn ages(&self) -> usize {
        // In training the ages seldom change then.
        let for_means = self.ages_for_means().next_power_of_two();
        let ages =
            self.horizon.map_or(for_means.min(USUAL_AGES), |horizon| for_means.max(horizon.least).min(horizon.longest));
        ages.clamp(2, self.most_ages())
    }

    /// Where a stay of `age` + 1 steps lies in a state's distribution.
    pub(crate) fn tails(&self, state: usize, age: usize) -> Option<Tails> {
        tails(self.means[state] - 1.0, self.sizes.get(state).copied(), age)
    }

    /// log Oₖ for each of a state's `ages`.
    pub(crate) fn log_odds(&self, state: usize, ages: usize) -> Vec<f64> {
        self.log_odds_under(state, ages, 0, 1.0)
    }

    /// The same with the mean less 1, which is `key` 0, or else the size multiplied by a `factor`.
    pub(crate) fn log_odds_under(&self, state: usize, ages: usize, key: usize, factor: f64) -> Vec<f64> {
        let factor_of = |own: usize| if own == key { factor } else { 1.0 };
        let extra = (self.means[state] - 1.0) * factor_of(0);
        let size = self.sizes.get(state).map(|size| size * factor_of(1));
        let mut odds = vec![f64::NEG_INFINITY; ages];
        let Some(last) = tails(extra, size, ages - 1) else { return odds };
        let log_ratio =
            |age: f64| libm::log(size.map_or(extra, |size| (age + size) / (extra + size) * extra) / (age + 1.0));
        odds[ages - 1] = last.above - last.at;
        for age in (0..ages - 1).rev() {
            odds[age] = log_ratio(age as f64) + log_add(0.0, odds[age + 1]);
        }
        // The odds move steadily towards those of a geometric stay, or for Poisson stays towards 0.
        odds[ages - 1] = odds[ages - 1].max(size.map_or(f64::NEG_INFINITY, |size| libm::log(extra / size)));
        odds
    }

    /// The chain that the algorithms run. After its `ages` for each state come the silent states that end the stays.
    pub(crate) fn running_chain(&self, own: &Chain) -> hmm_core::Result<Chain> {
        let (states, ages) = (self.means.len(), self.ages());
        let exit = |state: usize| states * ages + state;
        let mut edges = Vec::with_capacity(2 * states * ages);
        let mut start = vec![0.0; states * (ages + 1)];
        for state in 0..states {
            let first = state * ages;
            for (age, odds) in self.log_odds(state, ages).into_iter().enumerate() {
                edges.push((first + age, first + (age + 1).min(ages - 1), -log_add(0.0, -odds)));
                edges.push((first + age, exit(state), -log_add(0.0, odds)));
            }
            let next = own.transitions().outgoing(state);
            edges.extend(next.states.iter().zip(next.logs).map(|(&to, &log)| (exit(state), to as usize * ages, log)));
            start[first] = own.start()[state];
        }
        Chain::new(&start, Transitions::from_logs(start.len(), edges)?, None)?.with_silent(states)
    }

    /// Draws the steps of a stay after its first.
    pub(crate) fn draw(&self, state: usize, random: &mut Random) -> u64 {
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
