//! One step in continuous time: its probabilities, and what is expected to have happened within it.
//!
//! An *exact* state is absorbing, and the row that enters it gives the very time of entry (Kalbfleisch and Lawless
//! 1985). Such a step has the density Σₖ P(i, k) q(k, state), over the states k that are not exact.
//!
//! A blank row is no such time, and must change nothing. So the running chain has a second copy of each exact state,
//! for having entered it *unseen*, during blank rows. No later row that shows anything can follow that copy, since
//! that row would have been the entry.

use hmm_core::Transitions;

use super::rates::Rate;
use crate::error::Result;
use crate::numerics::{Generator, log_add, log_sum_exp};

/// How a step leads from one state to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    Ordinary,
    /// Into an exact state, at the very end of the step.
    Entry,
    /// Into an exact state, at any time before a blank row.
    UnseenEntry,
    /// From an unseen entry on to another blank row.
    StillUnseen,
}

/// An edge of the running chain, in the model's states.
#[derive(Clone, Copy, Debug)]
pub(super) struct Passage {
    pub from: usize,
    pub to: usize,
    pub way: Way,
}

impl Passage {
    /// Whether the passage can lead into a row that is blank, or into one that is not.
    pub fn suits(self, is_blank: bool) -> bool {
        match self.way {
            Way::Ordinary => true,
            Way::Entry => !is_blank,
            Way::UnseenEntry | Way::StillUnseen => is_blank,
        }
    }

    /// The edges of a running chain that has the unseen copies after all other states, in its order.
    pub fn all(possible: &Transitions, is_exact: &[bool]) -> Vec<Self> {
        let mut passages = Vec::new();
        for from in 0..is_exact.len() {
            let targets = possible.outgoing(from).states.iter().map(|&to| to as usize);
            let is_entry = |to: usize| to != from && is_exact[to];
            let way = |to: usize| if is_entry(to) { Way::Entry } else { Way::Ordinary };
            passages.extend(targets.clone().map(|to| Self { from, to, way: way(to) }));
            passages.extend(targets.filter(|&to| is_entry(to)).map(|to| Self { from, to, way: Way::UnseenEntry }));
        }
        let exact_states = (0..is_exact.len()).filter(|&state| is_exact[state]);
        passages.extend(exact_states.map(|state| Self { from: state, to: state, way: Way::StillUnseen }));
        passages
    }
}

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
            generator: Generator::new(states, rates.iter().copied()),
            log_mass: libm::log1p(into_exact.into_iter().fold(0.0, f64::max)),
            rates,
            passages,
        }
    }

    /// log P over a distance, row-major.
    pub fn log_probabilities(&self, distance: f64) -> Vec<f64> {
        self.generator.logs(distance, &self.possible)
    }

    /// Each way into an exact state `to` at the end of a step from `from`: the number of the rate, and its log density.
    fn entries<'b>(
        &'b self,
        logs: &'b [f64],
        from: usize,
        to: usize,
    ) -> impl Iterator<Item = (usize, f64)> + Clone + 'b {
        let rates = self.rates.iter().enumerate().filter(move |(_, rate)| rate.1 == to);
        rates.map(move |(edge, &(last, _, rate))| (edge, logs[from * self.states + last] + libm::log(rate)))
    }

    /// The log of each edge of the running chain over a distance, if it [suits](Passage::suits) the row.
    pub fn passage_logs(&self, distance: f64) -> impl Iterator<Item = f64> {
        let logs = self.log_probabilities(distance);
        let log = move |&Passage { from, to, way }: &Passage| match way {
            Way::Entry => log_sum_exp(self.entries(&logs, from, to).map(|entry| entry.1)),
            _ => logs[from * self.states + to],
        };
        self.passages.iter().map(move |passage| log(passage) - self.log_mass)
    }

    /// The E-step within one step, given the ξ of each edge of the running chain. For each rate it writes the expected
    /// number of its `moves`, and the rate times the expected distance spent in its state, which is their `means`.
    pub fn expect(&self, distance: f64, pairs: &[f64], moves: &mut [f64], means: &mut [f64]) {
        let (states, logs) = (self.states, self.log_probabilities(distance));
        let mut weights = vec![f64::NEG_INFINITY; states * states];
        let mut add = |at: usize, log: f64| weights[at] = log_add(weights[at], log - logs[at]);
        moves.fill(0.0);
        for (&Passage { from, to, way }, &pair) in self.passages.iter().zip(pairs).filter(|(_, pair)| **pair > 0.0) {
            if way != Way::Entry {
                add(from * states + to, libm::log(pair));
                continue;
            }
            let entries = self.entries(&logs, from, to).filter(|entry| entry.1.is_finite());
            let total = log_sum_exp(entries.clone().map(|entry| entry.1));
            for (edge, log) in entries {
                let share = libm::log(pair) + log - total;
                moves[edge] += libm::exp(share);
                add(from * states + self.rates[edge].0, share);
            }
        }
        let integrals = self.generator.log_integrals(distance, &weights);
        for ((&(from, to, rate), moves), mean) in self.rates.iter().zip(moves).zip(means) {
            let share = libm::log(rate / self.generator.fastest);
            *moves += libm::exp(share + integrals[from * states + to]);
            *mean = libm::exp(share + integrals[from * (states + 1)]);
        }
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
