//! The log probabilities of the chain's moves at given steps, for algorithms that follow single moves.

use std::ops::Range;

use crate::chain::{Chain, Direction, Edges, MOST_MASS, Routes};
use crate::emissions::{Buffer, Likelihoods, Source, check_logs};
use crate::error::{Error, Result};
use crate::numerics::{Form, LongLog, RowView};

/// [`Source::fill_transitions`], with a check of what it gives. A step's values take the place of states.
#[inline(always)]
pub(crate) fn read_transitions<'a>(
    source: &'a dyn Source,
    values: usize,
    steps: Range<usize>,
    buffer: &'a mut Buffer,
) -> Result<Likelihoods<'a>> {
    let logs = if steps.is_empty() { &[] } else { source.fill_transitions(steps.clone(), buffer) };
    let Some(logs) = logs.get(..values * steps.len()) else {
        let cause =
            format!("the chain varies, so its sources must give the log of each of {values} edges at each step");
        return Err(Error::BadSource { sequence: 0, position: steps.start + 1, cause });
    };
    check_logs(logs, steps.clone(), MOST_MASS - 1.0, "log probability of edge")?;
    Ok(Likelihoods::Logs { logs, steps: steps.len() })
}

/// The moves *out of* some consecutive steps, which are counted from the first of them. A move leads from one state
/// that emits to the next, through any silent ones.
#[derive(Clone, Copy)]
pub(crate) struct Moves<'a> {
    chain: &'a Chain,
    /// Only if the chain varies.
    logs: Option<Likelihoods<'a>>,
}

impl<'a> Moves<'a> {
    /// The moves out of `steps`. The last step of a sequence has none.
    #[inline]
    pub fn new(chain: &'a Chain, source: &'a dyn Source, steps: Range<usize>, buffer: &'a mut Buffer) -> Result<Self> {
        if !chain.varies() {
            return Ok(Self { chain, logs: None });
        }
        let arrivals = steps.start + 1..source.steps().min(steps.end + 1);
        Ok(Self { chain, logs: Some(read_transitions(source, chain.step_values(), arrivals, buffer)?) })
    }

    /// These moves, with the edges of the chain [for Viterbi](Chain::for_viterbi).
    #[inline]
    pub fn on(self, chain: &'a Chain) -> Self {
        Self { chain, ..self }
    }

    /// The row-major matrix of logs, if all steps share one that is quick to look up.
    #[inline]
    pub fn matrix(&self) -> Option<&'a [f64]> {
        self.chain.transitions().log_matrix().filter(|_| self.chain.is_plain())
    }

    /// log aᵢⱼ out of `step`.
    #[inline]
    pub fn log(&self, step: usize, from: u32, to: u32) -> f64 {
        if self.chain.is_plain() {
            return self.chain.transitions().log(from as usize, to as usize);
        }
        Routes { chain: self.chain, value: &self.values(step), is_on_grid: false }.log(from, to)
    }

    /// The states of `step` that lead to `to`, each with the log of its move.
    #[inline]
    pub fn incoming(self, step: usize, to: u32) -> impl Iterator<Item = (u32, f64)> + Clone + 'a {
        self.feeding(Direction::Forward, step, to)
    }

    /// The states that `from` leads to after `step`, each with the log of its move.
    #[inline]
    pub fn outgoing(self, step: usize, from: u32) -> impl Iterator<Item = (u32, f64)> + Clone + 'a {
        self.feeding(Direction::Backward, step, from)
    }

    /// Sets `shares` to αₜ(i) aᵢⱼ for each state i of `step` that leads to `to`, up to a common factor.
    ///
    /// The guard must have checked the row that was predicted from `alpha`. Its entries are the sums of these shares.
    #[inline]
    pub fn predecessors(self, alpha: RowView<'_>, step: usize, to: u32, shares: &mut Vec<(u32, f64)>) {
        if alpha.form == Form::Log || !self.chain.is_plain() {
            return alpha.shares(self.incoming(step, to), shares);
        }
        let edges = self.chain.transitions().incoming(to as usize);
        shares.clear();
        shares.extend(edges.states.iter().zip(edges.weights).map(|(&from, p)| (from, alpha.values[from as usize] * p)));
    }

    fn values(self, step: usize) -> impl Fn(usize) -> LongLog + 'a {
        move |value| LongLog::of(self.logs.map_or(0.0, |logs| logs.log(step, value)))
    }

    /// The direct edges that feed `state`, or with silent states the routes. Without silent states, nothing is allocated.
    #[inline]
    fn feeding(self, direction: Direction, step: usize, state: u32) -> impl Iterator<Item = (u32, f64)> + Clone + 'a {
        let chain = self.chain;
        let mut edges = chain.transitions().feeding(direction, state as usize);
        let mut routes = Vec::new();
        if !chain.silent_states().is_empty() {
            edges = Edges { states: &[], ..edges };
            let is_on_grid = chain.takes_best_route();
            routes = Routes { chain, value: &self.values(step), is_on_grid }.feeding(direction, state);
        }
        let varying = move |number: u32| Some(self.logs?.log(step, chain.value_of(number as usize)?));
        let all = edges.states.iter().zip(edges.logs).zip(edges.numbers);
        all.map(move |((&other, &fixed), &number)| (other, varying(number).unwrap_or(fixed))).chain(routes)
    }
}
