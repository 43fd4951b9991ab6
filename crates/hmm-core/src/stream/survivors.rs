//! Online Viterbi: the tree of surviving paths, whose trunk is final.
//!
//! Each state of each undecided step counts the survivors' branches that leave it. When a count
//! falls to zero the branch is cut back, so a push costs O(states) on average beyond the recursion.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::engine::{Crew, MaxEngine, Piece};
use crate::error::require;
use crate::row::Row;
use crate::{Direction, Plan, Result, Source, Stream, best_predecessor};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Node {
    parent: u32,
    /// Living children, or 1 for a living state of the newest step.
    branches: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Survivors {
    limit: usize,
    carried: Row,
    weighed: Row,
    /// A node for each state of each undecided step.
    nodes: VecDeque<Node>,
    /// How many nodes of each undecided step are alive.
    alive: VecDeque<u32>,
}

impl Survivors {
    pub fn new(limit: usize, start: &Row) -> Self {
        let (nodes, alive) = (VecDeque::new(), VecDeque::new());
        Self { limit: limit.max(1), carried: start.clone(), weighed: start.clone(), nodes, alive }
    }

    pub fn clear(&mut self, start: &Row) {
        self.carried.assign(start.view());
        self.nodes.clear();
        self.alive.clear();
    }

    pub fn fits(&self, states: usize) -> bool {
        self.carried.fits(states)
            && self.weighed.fits(states)
            && (self.alive.len()..=(Stream::MAX_CELLS / states).max(1)).contains(&self.limit)
            && self.nodes.len() == self.alive.len() * states
            && self.nodes.iter().all(|node| (node.parent as usize) < states)
    }

    /// Takes all the memory that it will need, and returns the most steps that it holds.
    pub fn reserve(&mut self) -> usize {
        self.nodes.reserve_exact(self.limit * self.carried.values.len() - self.nodes.len());
        self.alive.reserve_exact(self.limit - self.alive.len());
        self.limit
    }

    pub fn require_room(&self, steps: usize) -> Result<()> {
        require!(
            self.alive.len() < self.limit,
            "position {}: the best paths have disagreed for {} steps, which is the stream's limit; \
             end the sequence here, or allow a longer undecided stretch",
            steps + 1,
            self.limit
        );
        Ok(())
    }

    /// Takes in one possible step, and appends the states that it decides.
    pub fn push(
        &mut self,
        plan: &Plan,
        crew: &mut Crew<dyn MaxEngine>,
        source: &dyn Source,
        step: usize,
        decided: &mut Vec<u32>,
    ) {
        let (states, layers) = (plan.chain.states(), self.alive.len());
        let outcome =
            &mut crew.advance(Direction::Forward, &[Piece::onward(source, step..step + 1, self.carried.view())])[0];
        let mut living = 0;
        for (state, score) in outcome.weighed.values.iter().enumerate() {
            let mut node = Node { parent: 0, branches: score.is_finite().into() };
            if node.branches > 0 && layers > 0 {
                node.parent = best_predecessor(plan.chain.transitions(), state, |from| self.weighed.values[from]).0;
                self.nodes[(layers - 1) * states + node.parent as usize].branches += 1;
            }
            living += node.branches;
            self.nodes.push_back(node);
        }
        self.alive.push_back(living);
        for state in 0..states {
            if self.weighed.values[state].is_finite() {
                self.cut(layers, state);
            }
        }
        std::mem::swap(&mut self.carried, &mut outcome.carried);
        std::mem::swap(&mut self.weighed, &mut outcome.weighed);
        while self.alive.pop_front_if(|alive| *alive == 1).is_some() {
            decided.extend(
                (0..)
                    .zip(self.nodes.drain(..states))
                    .find(|(_, node)| node.branches > 0)
                    .map(|(state, _)| state as u32),
            );
        }
    }

    /// Removes one branch from `state` in the last of the first `layers` steps, and prunes what dies.
    fn cut(&mut self, layers: usize, mut state: usize) {
        for layer in (0..layers).rev() {
            let node = &mut self.nodes[layer * self.carried.values.len() + state];
            node.branches = node.branches.saturating_sub(1);
            if node.branches > 0 {
                return;
            }
            self.alive[layer] = self.alive[layer].saturating_sub(1);
            state = node.parent as usize;
        }
    }

    /// The undecided part of the best path that ends now, unless no path may end.
    pub fn rest(&self, plan: &Plan) -> Option<Vec<u32>> {
        let (mut state, mut path) = (plan.max_ends.best_end(self.weighed.view())?, vec![0; self.alive.len()]);
        for (layer, slot) in path.iter_mut().enumerate().rev() {
            (*slot, state) = (state, self.nodes[layer * plan.chain.states() + state as usize].parent);
        }
        Some(path)
    }
}
