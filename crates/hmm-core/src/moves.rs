//! The log probabilities of the chain's moves at given steps, for algorithms that follow single edges.

use std::ops::Range;

use crate::chain::{Chain, Direction, MOST_MASS, Transitions};
use crate::emissions::{Buffer, Likelihoods, Source, check_logs};
use crate::error::{Error, Result};
use crate::numerics::{Form, RowView};

/// [`Source::fill_transitions`], with a check of what it gives. Edges take the place of states.
#[inline(always)]
pub(crate) fn read_transitions<'a>(
    source: &'a dyn Source,
    edges: usize,
    steps: Range<usize>,
    buffer: &'a mut Buffer,
) -> Result<Likelihoods<'a>> {
    let logs = if steps.is_empty() { &[] } else { source.fill_transitions(steps.clone(), buffer) };
    let Some(logs) = logs.get(..edges * steps.len()) else {
        let cause = format!("the chain varies, so its sources must give the log of each of {edges} edges at each step");
        return Err(Error::BadSource { sequence: 0, position: steps.start + 1, cause });
    };
    check_logs(logs, steps.clone(), MOST_MASS - 1.0, "log probability of edge")?;
    Ok(Likelihoods::Logs { logs, steps: steps.len() })
}

/// The moves *out of* some consecutive steps, which are counted from the first of them.
#[derive(Clone, Copy)]
pub(crate) struct Moves<'a> {
    transitions: &'a Transitions,
    /// Only if the chain varies.
    logs: Option<Likelihoods<'a>>,
}

impl<'a> Moves<'a> {
    /// The moves out of `steps`. The last step of a sequence has none.
    #[inline]
    pub fn new(chain: &'a Chain, source: &'a dyn Source, steps: Range<usize>, buffer: &'a mut Buffer) -> Result<Self> {
        let transitions = chain.transitions();
        if !chain.varies() {
            return Ok(Self { transitions, logs: None });
        }
        let arrivals = steps.start + 1..source.steps().min(steps.end + 1);
        Ok(Self { transitions, logs: Some(read_transitions(source, transitions.edge_count(), arrivals, buffer)?) })
    }

    /// The row-major matrix of logs, if all steps share one that is quick to look up.
    #[inline]
    pub fn matrix(&self) -> Option<&'a [f64]> {
        self.transitions.log_matrix().filter(|_| self.logs.is_none())
    }

    /// log aᵢⱼ out of `step`.
    #[inline]
    pub fn log(&self, step: usize, from: u32, to: u32) -> f64 {
        let (from, to) = (from as usize, to as usize);
        match self.logs {
            Some(logs) => self.transitions.edge_number(from, to).map_or(f64::NEG_INFINITY, |edge| logs.log(step, edge)),
            None => self.transitions.log(from, to),
        }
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
        if alpha.form == Form::Log || self.logs.is_some() {
            return alpha.shares(self.incoming(step, to), shares);
        }
        let edges = self.transitions.incoming(to as usize);
        shares.clear();
        shares.extend(edges.states.iter().zip(edges.weights).map(|(&from, p)| (from, alpha.values[from as usize] * p)));
    }

    #[inline]
    fn feeding(self, direction: Direction, step: usize, state: u32) -> impl Iterator<Item = (u32, f64)> + Clone + 'a {
        let edges = self.transitions.feeding(direction, state as usize);
        let log = move |fixed: f64, number: u32| self.logs.map_or(fixed, |logs| logs.log(step, number as usize));
        let all = edges.states.iter().zip(edges.logs).zip(edges.numbers);
        all.map(move |((&other, &fixed), &number)| (other, log(fixed, number)))
    }
}
