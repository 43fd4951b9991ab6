//! The paths that may still become Viterbi's, as a tree of runs whose trunk is final.
//!
//! Each state of the chain points to the last run of its best path, and each run to the run before it. This is the
//! token passing of speech recognisers. A run is a stay in one of the model's states, so the thousand ages of a stay
//! share one, where backpointers would need a row of a thousand for every step.

use std::collections::VecDeque;

use super::saved::{SavedDecoding, SavedRun, require_intact};
use crate::error::Result;

/// The trunk of a sequence that has not begun is in no state.
const NO_STATE: u32 = u32::MAX;
/// Runs are numbered as they are made, from 1. Every number below that of the oldest branch means the trunk.
const TRUNK: usize = 0;

#[derive(Clone, Copy, Debug)]
struct Run {
    state: u32,
    /// How many states and later runs point to this one. At 0 the run is dead.
    references: u32,
    start: usize,
    parent: usize,
}

impl Run {
    const BEFORE_THE_START: Self = Self { state: NO_STATE, references: 0, start: 0, parent: TRUNK };
}

#[derive(Clone, Debug)]
pub(super) struct Survivors {
    /// The newest run that all surviving paths share.
    trunk: Run,
    /// The later runs, in the order of their starts. A dead one is dropped when it reaches the front.
    branches: VecDeque<Run>,
    /// The number of the oldest branch.
    oldest: usize,
    /// For each living state of the chain, the number of the last run of its path.
    last_runs: Vec<Option<usize>>,
    /// Scratch memory for the next `last_runs`.
    next_runs: Vec<Option<usize>>,
    steps: usize,
    released: usize,
}

impl Survivors {
    /// A tree for a chain with this many `states`, with room for so many `branches`.
    pub fn new(states: usize, branches: usize) -> Self {
        Self {
            trunk: Run::BEFORE_THE_START,
            branches: VecDeque::with_capacity(branches),
            oldest: 1,
            last_runs: vec![None; states],
            next_runs: vec![None; states],
            steps: 0,
            released: 0,
        }
    }

    pub fn clear(&mut self) {
        self.trunk = Run::BEFORE_THE_START;
        self.branches.clear();
        self.last_runs.fill(None);
        self.steps = 0;
        self.released = 0;
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn released(&self) -> usize {
        self.released
    }

    pub fn branches(&self) -> usize {
        self.branches.len()
    }

    fn run(&self, number: usize) -> &Run {
        number.checked_sub(self.oldest).map_or(&self.trunk, |at| &self.branches[at])
    }

    fn run_mut(&mut self, number: usize) -> &mut Run {
        number.checked_sub(self.oldest).map_or(&mut self.trunk, |at| &mut self.branches[at])
    }

    /// Adds a step, given each state that lives there with its best predecessor.
    pub fn extend(&mut self, living: impl Iterator<Item = (u32, u32)>, model_states: &[u32]) {
        for (state, predecessor) in living {
            let mut number = self.last_runs[predecessor as usize].unwrap_or(TRUNK);
            let run = self.run_mut(number);
            run.references += 1;
            let model_state = model_states[state as usize];
            if run.state != model_state {
                self.branches.push_back(Run { state: model_state, references: 1, start: self.steps, parent: number });
                number = self.oldest + self.branches.len() - 1;
            }
            self.next_runs[state as usize] = Some(number);
        }
        for state in 0..self.last_runs.len() {
            if let Some(number) = self.last_runs[state].take() {
                self.let_go(number);
            }
        }
        std::mem::swap(&mut self.last_runs, &mut self.next_runs);
        self.steps += 1;
    }

    /// Adds `steps` that have been released by other means, after which only one `state` of the chain lives. All the
    /// steps before them must have been released.
    pub fn skip(&mut self, steps: usize, state: u32, model_state: u32) {
        self.steps += steps;
        self.released = self.steps;
        self.trunk = Run { state: model_state, references: 1, start: self.steps - 1, parent: TRUNK };
        self.last_runs.fill(None);
        self.last_runs[state as usize] = Some(TRUNK);
    }

    /// Removes one reference to a run, and that of each run which dies of it.
    fn let_go(&mut self, mut number: usize) {
        loop {
            let is_trunk = number < self.oldest;
            let run = self.run_mut(number);
            run.references -= 1;
            if run.references > 0 || is_trunk {
                return;
            }
            number = run.parent;
        }
    }

    /// Appends the states that all paths have come to share.
    pub fn release(&mut self, decided: &mut Vec<u32>) {
        loop {
            while self.branches.pop_front_if(|run| run.references == 0).is_some() {
                self.oldest += 1;
            }
            // Until the oldest branch starts, every path is still on the trunk.
            let shared = self.branches.front().map_or(self.steps, |run| run.start).max(self.released);
            decided.resize(decided.len() + shared - self.released, self.trunk.state);
            self.released = shared;
            let Some(only_branch) = self.branches.pop_front_if(|_| self.trunk.references == 1) else { return };
            self.trunk = only_branch;
            self.oldest += 1;
        }
    }

    /// The part that has not been released of the path that ends in a state of the chain.
    pub fn rest(&self, state: u32) -> Vec<u32> {
        let mut path = vec![self.trunk.state; self.steps - self.released];
        let mut number = self.last_runs[state as usize].unwrap_or(TRUNK);
        let mut end = path.len();
        while number >= self.oldest {
            let run = self.run(number);
            let start = run.start.saturating_sub(self.released);
            path[start..end].fill(run.state);
            end = start;
            number = run.parent;
        }
        path
    }

    /// The living runs, and the index among them of each state's last run.
    pub fn save(&self) -> (Vec<SavedRun>, Vec<Option<usize>>) {
        let mut runs = Vec::new();
        // The index in `runs` of the trunk, and then of each branch.
        let mut indices: Vec<Option<usize>> = Vec::with_capacity(1 + self.branches.len());
        let place = |number: usize| (number + 1).saturating_sub(self.oldest);
        for run in std::iter::once(&self.trunk).chain(&self.branches) {
            let is_saved = run.references > 0 && run.state != NO_STATE;
            let parent = indices.get(place(run.parent)).copied().flatten();
            indices.push(is_saved.then_some(runs.len()));
            runs.extend(is_saved.then_some(SavedRun { state: run.state, start: run.start, parent }));
        }
        (runs, self.last_runs.iter().map(|&number| indices[place(number?)]).collect())
    }

    /// Fills a new tree with saved runs, of which any may be dead. `width` is the number of the model's states.
    pub fn resume(&mut self, saved: &SavedDecoding, steps: usize, width: usize) -> Result<()> {
        require_intact(saved.released <= steps && saved.last_runs.len() == self.last_runs.len())?;
        require_intact(saved.runs.is_sorted_by_key(|run| run.start))?;
        for (at, run) in saved.runs.iter().enumerate() {
            let is_rooted = run.parent.map_or(run.start <= saved.released, |parent| parent < at);
            require_intact(is_rooted && run.start < steps && (run.state as usize) < width)?;
            let parent = run.parent.map_or(TRUNK, |parent| self.oldest + parent);
            self.branches.push_back(Run { state: run.state, references: 0, start: run.start, parent });
        }
        for (state, &last) in saved.last_runs.iter().enumerate() {
            let Some(last) = last else { continue };
            require_intact(last < saved.runs.len())?;
            self.last_runs[state] = Some(self.oldest + last);
            self.branches[last].references += 1;
        }
        for at in (0..self.branches.len()).rev() {
            let Run { references, parent, .. } = self.branches[at];
            self.run_mut(parent).references += u32::from(references > 0);
        }
        self.steps = steps;
        self.released = saved.released;
        Ok(())
    }
}
