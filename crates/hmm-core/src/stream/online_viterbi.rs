//! Online Viterbi: a state is final as soon as all surviving paths pass through it.
//!
//! Each undecided step keeps its backpointers, and counts the states that survivors pass through. A push traces the
//! survivors back only until a count is unchanged, because nothing before that step can have changed either.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::chain::Direction;
use crate::emissions::Source;
use crate::engine::Block;
use crate::error::{Result, require};
use crate::moves::Moves;
use crate::numerics::{Row, best};
use crate::schedule::{EnginePool, Engines};
use crate::traceback::{best_end, trace_back, trace_survivors};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct OnlineViterbi {
    /// The most steps that may be undecided.
    limit: usize,
    /// The predicted row at the newest step, its δ, and the predicted row at the next.
    entry: Row,
    delta: Row,
    predicted: Row,
    /// For each undecided step but the newest, the predecessor of each state of the step after it.
    pointers: VecDeque<u32>,
    /// For each undecided step, the number of its states that survivors pass through.
    counts: VecDeque<u32>,
    #[serde(skip)]
    survivors: Vec<u32>,
}

impl OnlineViterbi {
    pub fn new(limit: usize, start: &Row) -> Self {
        Self {
            limit: limit.max(1),
            entry: start.clone(),
            delta: start.clone(),
            predicted: start.clone(),
            pointers: VecDeque::new(),
            counts: VecDeque::new(),
            survivors: Vec::new(),
        }
    }

    pub fn clear(&mut self, start: &Row) {
        self.predicted.assign(start.view());
        self.pointers.clear();
        self.counts.clear();
    }

    /// Whether one from outside is of a chain with this many states, and within the `highest_limit`.
    pub fn fits(&self, states: usize, highest_limit: usize) -> bool {
        [&self.entry, &self.delta, &self.predicted].iter().all(|row| row.fits(states))
            && (self.counts.len()..=highest_limit.max(1)).contains(&self.limit)
            && self.pointers.len() == self.counts.len().saturating_sub(1) * states
            && self.pointers.iter().all(|&state| (state as usize) < states)
    }

    /// Takes all the memory that it will need, and returns the most steps that it holds.
    pub fn reserve(&mut self) -> usize {
        let states = self.delta.values.len();
        self.pointers.reserve_exact(self.limit * states - self.pointers.len());
        self.counts.reserve_exact(self.limit - self.counts.len());
        self.survivors.reserve_exact(states);
        self.limit
    }

    pub fn require_room(&self, steps: usize) -> Result<()> {
        require!(
            self.counts.len() < self.limit,
            "position {}: the best paths have disagreed for {} steps, which is the stream's limit; \
             end the sequence here, or allow a longer undecided stretch",
            steps + 1,
            self.limit
        );
        Ok(())
    }

    /// Runs the newest step again as the first of `latest`, which has the move out of it.
    pub fn move_on(&mut self, engines: &mut Engines, latest: &dyn Source) -> Result<()> {
        let outcome = engines.advance_one(Direction::Forward, Block::from_row(latest, 0..1, self.entry.view()))?;
        std::mem::swap(&mut self.predicted, &mut outcome.predicted);
        std::mem::swap(&mut self.delta, &mut outcome.updated);
        Ok(())
    }

    /// Takes in one possible step, which `moves` lead into, and appends the states that it decides.
    pub fn push(
        &mut self,
        engines: &mut Engines,
        source: &dyn Source,
        step: usize,
        moves: Moves<'_>,
        decided: &mut Vec<u32>,
    ) -> Result<()> {
        let outcome =
            engines.advance_one(Direction::Forward, Block::from_row(source, step..step + 1, self.predicted.view()))?;
        let (states, earlier_steps) = (source.states(), self.counts.len());
        if earlier_steps > 0 {
            let scores = |state| moves.incoming(0, state).map(|(from, log)| (from, self.delta.view().score(from, log)));
            self.pointers.extend((0..states as u32).map(|state| best(scores(state)).0));
        }
        std::mem::swap(&mut self.entry, &mut self.predicted);
        std::mem::swap(&mut self.predicted, &mut outcome.predicted);
        std::mem::swap(&mut self.delta, &mut outcome.updated);

        let Self { pointers, counts, survivors, .. } = self;
        let predecessor = |step: usize, state: u32| pointers[step * states + state as usize];
        survivors.clear();
        survivors.extend(self.delta.view().living());
        counts.push_back(survivors.len() as u32);
        let mut meeting = earlier_steps;
        if survivors.len() > 1 {
            trace_survivors(survivors, 0..earlier_steps, predecessor, |step, ancestors| {
                meeting = step;
                let count_before = std::mem::replace(&mut counts[step], ancestors.len() as u32);
                ancestors.len() > 1 && count_before != counts[step]
            });
        }
        if let [state] = survivors[..] {
            let first = decided.len();
            decided.resize(first + meeting + 1, state);
            trace_back(&mut decided[first..first + meeting], state, predecessor);
            counts.drain(..=meeting);
            pointers.drain(..pointers.len().min((meeting + 1) * states));
        }
        Ok(())
    }

    /// The undecided part of the best path that ends now, unless no path may end.
    pub fn rest(&self, pool: &EnginePool) -> Option<Vec<u32>> {
        let (last, states) = (best_end(self.delta.view(), &pool.end)?, self.delta.values.len());
        let mut path = vec![last; self.counts.len()];
        if let [earlier @ .., _] = &mut path[..] {
            trace_back(earlier, last, |step, state| self.pointers[step * states + state as usize]);
        }
        Some(path)
    }
}
