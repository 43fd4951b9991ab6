//! Online Viterbi: a state is final as soon as all surviving paths pass through it.

use std::ops::Range;

use super::saved::{SavedDecoding, SavedRow, SavedRows, require_intact};
use super::state::MAX_CELLS;
use super::survivors::Survivors;
use crate::chain::{Chain, Direction};
use crate::emissions::Source;
use crate::engine::Block;
use crate::error::{Result, require};
use crate::moves::Moves;
use crate::numerics::{Form, Row, best};
use crate::plan::Plan;
use crate::schedule::{EnginePool, Engines};
use crate::traceback::{best_end, trace_survivors};

/// Room for this many runs is set aside at the start. Only paths that disagree for long need more.
const USUAL_BRANCHES: usize = 1 << 12;

pub(super) struct OnlineViterbi {
    /// The most steps that may be undecided.
    limit: usize,
    /// The predicted row at the newest step.
    entry: Row,
    /// δ at the newest step.
    delta: Row,
    /// The predicted row at the next step.
    predicted: Row,
    survivors: Survivors,
    /// For each state that only one other leads to, as an age does to the next: that state.
    only_predecessors: Vec<Option<u32>>,
    /// Scratch memory for a block: its surviving states, and each one that survivors pass with its step and predecessor.
    living: Vec<u32>,
    links: Vec<(usize, u32, u32)>,
    /// Scratch memory for the one path that leads to where they meet.
    path: Vec<u32>,
}

fn only_predecessor(chain: &Chain, state: usize) -> Option<u32> {
    match chain.transitions().incoming(state).states {
        &[only] if (only as usize) < chain.states() => Some(only),
        _ => None,
    }
}

/// The state of the row `delta` from which `moves` best lead to `state`.
#[inline]
fn best_predecessor(delta: &Row, moves: Moves<'_>, state: u32) -> u32 {
    best(moves.incoming(0, state).map(|(from, log)| (from, delta.view().score(from, log)))).0
}

impl OnlineViterbi {
    /// A decoder for a model with `width` states, which holds at most `limit` undecided steps.
    pub fn new(plan: &Plan, limit: usize, width: usize) -> Self {
        let (chain, start) = (plan.viterbi_chain(), &plan.maxima().start);
        Self {
            limit: limit.max(1),
            entry: start.clone(),
            delta: start.clone(),
            predicted: start.clone(),
            survivors: Survivors::new(chain.states(), ((limit + 1) * width).min(USUAL_BRANCHES)),
            only_predecessors: (0..chain.states()).map(|state| only_predecessor(chain, state)).collect(),
            living: Vec::new(),
            links: Vec::new(),
            path: Vec::new(),
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn clear(&mut self, start: &Row) {
        self.predicted.assign(start.view());
        self.survivors.clear();
    }

    /// How many more steps are sure to fit, however long the paths disagree.
    pub fn room(&self) -> usize {
        let undecided = self.survivors.steps() - self.survivors.released();
        let for_branches = MAX_CELLS.saturating_sub(self.survivors.branches()) / self.only_predecessors.len();
        (self.limit - undecided).min(for_branches)
    }

    pub fn require_room(&self) -> Result<()> {
        let undecided = self.survivors.steps() - self.survivors.released();
        require!(
            undecided < self.limit && self.survivors.branches() < MAX_CELLS,
            "position {}: the best paths have disagreed for {undecided} steps, which is the stream's limit; \
             end the sequence here, or allow a longer undecided stretch",
            self.survivors.steps() + 1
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

    /// Takes in one possible step, which `moves` lead into.
    pub fn push(
        &mut self,
        engines: &mut Engines,
        source: &dyn Source,
        step: usize,
        moves: Moves<'_>,
        model_states: &[u32],
    ) -> Result<()> {
        let outcome =
            engines.advance_one(Direction::Forward, Block::from_row(source, step..step + 1, self.predicted.view()))?;
        let is_first = self.survivors.steps() == 0;
        let predecessor = |state: u32| match self.only_predecessors[state as usize] {
            _ if is_first => state,
            Some(only) => only,
            None => best_predecessor(&self.delta, moves, state),
        };
        self.survivors.extend(outcome.updated.view().living().map(|state| (state, predecessor(state))), model_states);
        std::mem::swap(&mut self.entry, &mut self.predicted);
        std::mem::swap(&mut self.predicted, &mut outcome.predicted);
        std::mem::swap(&mut self.delta, &mut outcome.updated);
        Ok(())
    }

    /// Takes in a block of possible `steps` of a fixed chain, and appends the model's states that it decides.
    ///
    /// The survivors are traced back from its end only until they meet. Before that there is one path.
    pub fn push_block(
        &mut self,
        engines: &mut Engines,
        source: &dyn Source,
        steps: Range<usize>,
        moves: Moves<'_>,
        model_states: &[u32],
        decided: &mut Vec<u32>,
    ) -> Result<()> {
        let block = Block::from_row(source, steps.clone(), self.predicted.view());
        let (engine, outcome) =
            engines.run_one(block, |engine, blocks, outcomes| engine.forward_for_tracing(blocks, outcomes))?;
        let Self { living, links, path, survivors, only_predecessors, delta, .. } = self;
        living.clear();
        living.extend(outcome.updated.view().living());
        links.clear();
        let mut meeting = steps.len() - 1;
        let follow = |step: usize, state: u32| {
            let predecessor =
                only_predecessors[state as usize].unwrap_or_else(|| engine.predecessor(outcome, step, state));
            links.push((step + 1, state, predecessor));
            predecessor
        };
        trace_survivors(living, 0..steps.len() - 1, follow, |step, ancestors| {
            meeting = step;
            ancestors.len() > 1
        });

        // Unless the survivors have met, `living` are states of the first step, and this path is empty.
        path.resize(meeting, 0);
        engine.trace(0, outcome, 0, path, living[0]);
        let first_states = if path.is_empty() { &living[..] } else { &path[..1] };
        let is_first = survivors.steps() == 0;
        let predecessor = |state| if is_first { state } else { best_predecessor(delta, moves, state) };
        survivors.extend(first_states.iter().map(|&state| (state, predecessor(state))), model_states);
        if meeting > 0 {
            survivors.release(decided);
            decided.extend(path[1..].iter().chain(&living[..]).map(|&state| model_states[state as usize]));
            survivors.skip(meeting, living[0], model_states[living[0] as usize]);
        }
        for at_one_step in links.chunk_by(|a, b| a.0 == b.0).rev() {
            survivors.extend(at_one_step.iter().map(|&(_, state, predecessor)| (state, predecessor)), model_states);
        }
        survivors.release(decided);
        std::mem::swap(&mut self.predicted, &mut outcome.predicted);
        std::mem::swap(&mut self.delta, &mut outcome.updated);
        Ok(())
    }

    /// Appends the model's states that have become certain.
    pub fn release(&mut self, decided: &mut Vec<u32>) {
        self.survivors.release(decided);
    }

    /// The undecided part of the best path that ends now, unless no path may end.
    pub fn rest(&self, pool: &EnginePool) -> Option<Vec<u32>> {
        Some(self.survivors.rest(best_end(self.delta.view(), &pool.end)?))
    }

    /// If the chain `varies`, the predicted row is saved for the newest step, and not for the next.
    pub fn save(&self, varies: bool) -> SavedDecoding {
        let predicted = if varies { &self.entry } else { &self.predicted };
        let scores =
            SavedRows { updated: SavedRow::new(self.delta.view()), predicted: SavedRow::new(predicted.view()) };
        let (runs, last_runs) = self.survivors.save();
        SavedDecoding { limit: self.limit, scores, released: self.survivors.released(), runs, last_runs }
    }

    /// Makes a new decoder the saved one, of a stream with so many `steps` and a model with `width` states.
    pub fn resume(&mut self, saved: &SavedDecoding, steps: usize, width: usize) -> Result<()> {
        let states = self.delta.values.len();
        self.delta = saved.scores.updated.to_row(states)?;
        self.predicted = saved.scores.predicted.to_row(states)?;
        self.entry = self.predicted.clone();
        self.survivors.resume(saved, steps, width)?;
        require_intact(
            [self.delta.form, self.predicted.form] == [Form::Log; 2]
                && steps - saved.released <= self.limit
                && self.delta.view().living().all(|state| saved.last_runs[state as usize].is_some()),
        )
    }
}
