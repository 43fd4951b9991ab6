//! Any one step in continuous time: its probabilities, and what is expected to have happened within it.

use hmm_core::Transitions;

use super::passages::{Interval, Passage};
use super::rates::Rate;
use crate::error::Result;
use crate::numerics::{Generator, Log, Positive};

/// The rates under one step's covariates.
pub(super) struct RatesAt<'a> {
    states: usize,
    pub rates: Vec<Rate>,
    pub passages: &'a [Passage],
    /// Each `from * states + to` whose probability is not 0.
    possible: Vec<usize>,
    pub generator: Generator,
    /// Densities can lift a row's sum above 1, which the algorithms do not allow. So the step's moves are divided by a
    /// number with this log, and its emissions are multiplied by it.
    pub log_mass: f64,
}

impl<'a> RatesAt<'a> {
    pub fn new(rates: Vec<Rate>, is_exact: &[bool], passages: &'a [Passage]) -> Self {
        let states = is_exact.len();
        let mut into_exact = vec![0.0; states];
        rates.iter().filter(|rate| is_exact[rate.1]).for_each(|&(from, _, rate)| into_exact[from] += rate);
        Self {
            states,
            possible: passages.iter().map(|passage| passage.from * states + passage.to).collect(),
            generator: Generator::new(states, &rates),
            log_mass: libm::log1p(into_exact.into_iter().fold(0.0, f64::max)),
            rates,
            passages,
        }
    }

    /// log P over a distance, row-major.
    pub fn log_probabilities(&self, distance: f64) -> Vec<f64> {
        self.generator.logs(distance, &self.possible)
    }

    /// Shows `visit` the step over a distance, in logs.
    fn with_interval<R>(&self, distance: f64, visit: impl FnOnce(Interval<'_, Log>) -> R) -> R {
        let probabilities: Vec<Log> = self.log_probabilities(distance).into_iter().map(Log).collect();
        let rates: Vec<_> = self.rates.iter().map(|&(from, to, rate)| (from, to, Log::of(rate))).collect();
        visit(Interval { states: self.states, rates: &rates, probabilities: &probabilities })
    }

    /// The log of each edge of the running chain over a distance, if it [suits](Passage::suits) the row.
    pub fn passage_logs(&self, distance: f64) -> Vec<f64> {
        self.with_interval(distance, |interval| {
            self.passages.iter().map(|&passage| interval.weight(passage).0 - self.log_mass).collect()
        })
    }

    /// The E-step within one step, given the ξ of each edge of the running chain. For each rate it gives the expected
    /// number of its moves, and the rate times the expected distance spent in its state.
    pub fn expect(&self, distance: f64, pairs: &[f64]) -> impl Iterator<Item = [f64; 2]> {
        let states = self.states;
        let mut slopes = vec![Log::of(0.0); states * states];
        let mut entries = vec![Log::of(0.0); self.rates.len()];
        self.with_interval(distance, |interval| {
            for (&passage, &pair) in self.passages.iter().zip(pairs).filter(|(_, pair)| **pair > 0.0) {
                interval.add_pair(passage, Log::of(pair), &mut slopes, &mut entries);
            }
        });
        let integrals = self.generator.integrals(distance, &slopes);
        self.rates.iter().zip(entries).map(move |(&(from, to, rate), entries)| {
            let share = Log::of(rate / self.generator.fastest);
            let [moves, mean] = [to, from].map(|row| libm::exp((share * integrals[row * states + from]).0));
            [libm::exp(entries.0) + moves, mean]
        })
    }

    /// A chain in discrete time with the same long run.
    pub fn uniformised(&self) -> Result<Transitions> {
        let states = self.states;
        // Half of every row stays, so that no state is without an edge to itself.
        let entry =
            |(at, &p): (usize, &f64)| (at / states, at % states, (p + f64::from(at / states == at % states)) / 2.0);
        Ok(Transitions::sparse(states, self.generator.uniformised.iter().enumerate().map(entry))?)
    }

    /// The least distance, up to `furthest`, at which the log probability of an absorbing state `to` reaches a level.
    pub fn distance_to_reach(&self, from: usize, to: usize, log_level: f64, furthest: f64) -> f64 {
        // Positive floats are ordered as their bits are.
        let (mut low, mut high) = (0, furthest.to_bits());
        while low + 1 < high {
            let middle = low.midpoint(high);
            if self.log_probabilities(f64::from_bits(middle))[from * self.states + to] >= log_level {
                high = middle;
            } else {
                low = middle;
            }
        }
        f64::from_bits(high)
    }
}
