//! Continuous time: the move over a distance d is exp(Q d), where Q holds a rate for each change of state.
//!
//! An *exact* state is absorbing, and the row that enters it gives the very time of entry (Kalbfleisch and Lawless
//! 1985). Such a step has the density Σₖ P(i, k) q(k, state), over the states k that are not exact.

use hmm_core::{Chain, Direction, Transitions};

use crate::error::{Result, shown, suggestion};
use crate::limits;
use crate::model::stationary::mark;
use crate::model::transition_effects::TransitionEffects;
use crate::numerics::{Generator, log_add, log_sum_exp};
use crate::parameters::Reader;

pub(crate) const KEY: &str = "transition_rates";
/// With distances of up to 1e145 and any effects that are allowed, products of these stay finite.
pub(crate) const RANGE: [f64; 2] = [1e-150, 1e100];
/// The most that covariates may add to the log of a rate, or take from it.
pub(crate) const LARGEST_EFFECT: f64 = 100.0;

/// `(from, to, rate)`.
pub(crate) type Rate = (usize, usize, f64);

#[derive(Clone, Debug)]
pub(crate) struct Rates {
    /// By *from* and then *to*, which is the order of the model's edges.
    pub rates: Vec<Rate>,
    /// The sum of each state's rates.
    pub exits: Vec<f64>,
    pub is_exact: Vec<bool>,
    /// Each `from * states + to` that a step can join, in rising order. These are the edges of the chain that runs.
    pub possible: Vec<usize>,
}

impl Rates {
    /// Checks sorted rates. The diagonal may be 0, or minus the sum of its row.
    pub fn read(reader: &Reader<'_>, mut rates: Vec<Rate>, exact: &[String]) -> Result<Self> {
        let states = reader.states();
        if states > limits::RATE_STATES {
            return Err(reader.error(KEY, None, format!("rates are limited to {} states", limits::RATE_STATES)));
        }
        let diagonal: Vec<Rate> = rates.extract_if(.., |rate| rate.0 == rate.1).collect();
        rates.retain(|rate| rate.2 != 0.0);
        if let Some(&(from, to, rate)) = rates.iter().find(|rate| !(RANGE[0]..=RANGE[1]).contains(&rate.2)) {
            let cause =
                format!("the rate to {:?} is {}; give 0, or from 1e-150 to 1e100", reader.states[to], shown(rate));
            return Err(reader.error(KEY, Some(from), cause));
        }
        let mut own = Self::new(rates, vec![false; states])?;
        let is_wrong = |&&(state, _, given): &&Rate| {
            given != 0.0 && (given / own.exits[state] + 1.0).abs() > 1e-3 || given.is_nan()
        };
        if let Some(&(state, _, given)) = diagonal.iter().find(is_wrong) {
            let cause = format!("the diagonal follows from the row's other rates; give 0 in place of {}", shown(given));
            return Err(reader.error(KEY, Some(state), cause));
        }
        for name in exact {
            let unknown = || format!("there is no state {name:?}; {}", suggestion(name, reader.states));
            let state = reader.states.iter().position(|known| known == name);
            let state = state.ok_or_else(|| reader.error("exact", None, unknown()))?;
            if own.exits[state] > 0.0 {
                return Err(reader.error("exact", Some(state), "such a state must be absorbing; remove its rates"));
            }
            own.is_exact[state] = true;
        }
        Ok(own)
    }

    pub fn new(rates: Vec<Rate>, is_exact: Vec<bool>) -> Result<Self> {
        let states = is_exact.len();
        let mut exits = vec![0.0; states];
        rates.iter().for_each(|&(from, _, rate)| exits[from] += rate);
        let mut own = Self { rates, exits, is_exact, possible: Vec::new() };
        let next_states = own.next_states()?;
        for from in 0..states {
            let mut is_reached = vec![false; states];
            mark(&next_states, Direction::Backward, from, &mut is_reached);
            own.possible.extend((0..states).filter(|&to| is_reached[to]).map(|to| from * states + to));
        }
        Ok(own)
    }

    fn states(&self) -> usize {
        self.exits.len()
    }

    /// Which state follows each, whenever that is.
    pub fn next_states(&self) -> Result<Transitions> {
        Ok(Transitions::sparse(
            self.states(),
            self.rates.iter().map(|&(from, to, rate)| (from, to, rate / self.exits[from])),
        )?)
    }

    /// The rates with which each state is left at `exits`, for the `next` states. Those that only rounding would change
    /// stay as they are.
    pub fn with(&self, next: &Transitions, exits: &[f64]) -> Result<Self> {
        let rate = |(from, to, share): Rate| {
            let rate = (exits[from] * share).clamp(RANGE[0], RANGE[1]);
            let before =
                self.rates.binary_search_by_key(&(from, to), |rate| (rate.0, rate.1)).map(|at| self.rates[at].2);
            (from, to, before.ok().filter(|before| (before / rate - 1.0).abs() < 1e-14).unwrap_or(rate))
        };
        Self::new(next.edges().map(rate).collect(), self.is_exact.clone())
    }

    /// The chain that the algorithms run. Its own probabilities are never used.
    pub fn running_chain(&self, start: &[f64]) -> hmm_core::Result<Chain> {
        let states = self.states();
        let edges = self.possible.iter().map(|at| (at / states, at % states, 1.0 / states as f64));
        Ok(Chain::new(start, Transitions::sparse(states, edges)?, None)?.varying())
    }

    /// The rates under covariates with these values, less their centres.
    pub fn at(&self, effects: Option<&TransitionEffects>, covariates: &[f64]) -> RatesAt<'_> {
        let moved = |&(from, to, rate): &Rate| match effects {
            Some(effects) => (from, to, rate * libm::exp(effects.sum(from, to, covariates))),
            None => (from, to, rate),
        };
        let rates: Vec<Rate> = self.rates.iter().map(moved).collect();
        let mut into_exact = vec![0.0; self.states()];
        rates.iter().filter(|rate| self.is_exact[rate.1]).for_each(|&(from, _, rate)| into_exact[from] += rate);
        let log_mass = libm::log1p(into_exact.into_iter().fold(0.0, f64::max));
        RatesAt {
            own: self,
            generator: Generator::new(self.states(), rates.iter().copied()),
            rates,
            log_mass,
            is_seen: true,
        }
    }
}

/// The rates of one step.
pub(crate) struct RatesAt<'a> {
    own: &'a Rates,
    pub rates: Vec<Rate>,
    pub generator: Generator,
    /// Densities can lift a row's sum above 1, which the algorithms do not allow. So the step's moves are divided by a
    /// number with this log, and its emissions are multiplied by it.
    pub log_mass: f64,
    /// Whether anything is seen at the end of the step. If not, it can be no known time of entry into an exact state.
    pub is_seen: bool,
}

impl RatesAt<'_> {
    /// log P over a distance, row-major.
    pub fn log_probabilities(&self, distance: f64) -> Vec<f64> {
        self.generator.logs(distance, &self.own.possible)
    }

    /// Each way into an exact state `to` at the end of a step from `from`: the number of the rate, and its log density.
    fn entries<'b>(
        &'b self,
        logs: &'b [f64],
        from: usize,
        to: usize,
    ) -> impl Iterator<Item = (usize, f64)> + Clone + 'b {
        let rates = self.rates.iter().enumerate().filter(move |(_, rate)| rate.1 == to);
        rates.map(move |(edge, &(last, _, rate))| (edge, logs[from * self.own.states() + last] + libm::log(rate)))
    }

    fn is_entry(&self, from: usize, to: usize) -> bool {
        from != to && self.own.is_exact[to] && self.is_seen
    }

    /// The log of each edge of the chain that runs.
    pub fn edge_logs(&self, distance: f64) -> Vec<f64> {
        let (states, logs) = (self.own.states(), self.log_probabilities(distance));
        let log = |&at: &usize| match self.is_entry(at / states, at % states) {
            true => log_sum_exp(self.entries(&logs, at / states, at % states).map(|entry| entry.1)),
            false => logs[at],
        };
        self.own.possible.iter().map(|at| log(at) - self.log_mass).collect()
    }

    /// The E-step within one step, given the ξ of each edge of the chain that runs. For each rate it writes the expected
    /// number of its `moves`, and the rate times the expected distance spent in its state, which is their `means`.
    pub fn expect(&self, distance: f64, pairs: &[f64], moves: &mut [f64], means: &mut [f64]) {
        let (states, logs) = (self.own.states(), self.log_probabilities(distance));
        let mut weights = vec![f64::NEG_INFINITY; states * states];
        let mut add = |at: usize, log: f64| weights[at] = log_add(weights[at], log - logs[at]);
        moves.fill(0.0);
        for (&at, &pair) in self.own.possible.iter().zip(pairs).filter(|(_, pair)| **pair > 0.0) {
            let (from, to) = (at / states, at % states);
            if !self.is_entry(from, to) {
                add(at, libm::log(pair));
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
        let states = self.own.states();
        // Half of every row stays, so that no state is without an edge to itself.
        let entry =
            |(at, &p): (usize, &f64)| (at / states, at % states, (p + f64::from(at / states == at % states)) / 2.0);
        Ok(Transitions::sparse(states, self.generator.uniformised.iter().enumerate().map(entry))?)
    }
}
