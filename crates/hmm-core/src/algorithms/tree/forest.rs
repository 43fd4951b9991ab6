//! The nodes of a batch of trees, and their paths as sequences.

use std::ops::Range;

use crate::chain::Chain;
use crate::emissions::{Buffer, Likelihoods, Source, read};
use crate::error::{Error, Result, require};
use crate::memory::{grown, require_memory};
use crate::moves::read_transitions;
use crate::numerics::{LongLog, Sum, on_grid};
use crate::tree::Tree;

/// Sources are read this many steps at a time.
const READ_STEPS: usize = 256;

/// Whether a batch is one of trees.
#[inline]
pub(crate) fn are_trees(sources: &[&dyn Source]) -> bool {
    sources.first().is_some_and(|source| source.tree().is_some())
}

/// The steps of a batch before each of its sources.
pub(crate) fn first_steps(sources: &[&dyn Source]) -> Vec<usize> {
    sources.iter().scan(0, |next, source| Some(std::mem::replace(next, *next + source.steps()))).collect()
}

/// A path of one of the trees.
#[derive(Clone, Copy)]
pub(super) struct Branch<'a> {
    pub tree: usize,
    /// The nodes of the batch before those of its tree.
    first: usize,
    nodes: &'a [u32],
    /// The node that it hangs from, counted through the batch.
    pub parent: Option<usize>,
}

impl Branch<'_> {
    /// Its nodes, counted through the batch.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.nodes.iter().map(|&node| self.first + node as usize)
    }

    /// The step of its top node, when it is run as a sequence.
    pub fn top_step(&self) -> usize {
        usize::from(self.parent.is_some())
    }
}

pub(super) struct Forest<'a> {
    pub states: usize,
    pub trees: Vec<&'a Tree>,
    /// The first node of each tree.
    pub firsts: Vec<usize>,
    /// For each node and state: the log-likelihood, plus the messages that the node has been given.
    pub logs: Vec<LongLog>,
    /// For each tree, the log of all that has been divided out of those.
    pub scales: Vec<Sum>,
    /// If the chain varies, the values of the move into each node.
    moves: Vec<f64>,
    pub values: usize,
}

impl<'a> Forest<'a> {
    /// Reads the sources. For Viterbi their logs are put on its grid, where they add up exactly.
    pub fn new(chain: &Chain, sources: &'a [&'a dyn Source], is_on_grid: bool) -> Result<Self> {
        require!(chain.end().is_none(), "a tree has no end; leave out the end probabilities");
        let (states, values) = (chain.states(), chain.step_values());
        let nodes: usize = sources.iter().map(|source| source.steps()).sum();
        // A node has its logs, its posteriors and at most one message, beside the plan of its path.
        require_memory(nodes.saturating_mul(48 * states + 16 * values + 128), states, nodes)?;
        let mut forest = Self {
            states,
            trees: Vec::with_capacity(sources.len()),
            firsts: first_steps(sources),
            logs: Vec::with_capacity(nodes * states),
            scales: vec![Sum::default(); sources.len()],
            moves: Vec::with_capacity(nodes * values),
            values,
        };
        let mut buffer = Buffer::default();
        for (index, &source) in sources.iter().enumerate() {
            forest.read(source, is_on_grid, &mut buffer).map_err(|error| error.in_sequence(index))?;
        }
        forest.rule_out_at_roots(chain.start_logs());
        Ok(forest)
    }

    /// A row is centred on its largest log. At a root, that must not be of a state in which no tree starts, or the
    /// states that matter could be too deep to keep their digits.
    fn rule_out_at_roots(&mut self, start_logs: &[f64]) {
        for (tree, first) in self.trees.iter().zip(&self.firsts) {
            for path in tree.paths(0) {
                let row = &mut self.logs[(first + path[0] as usize) * self.states..][..self.states];
                let ruled_out = row.iter_mut().zip(start_logs).filter(|(_, start)| !start.is_finite());
                ruled_out.for_each(|(log, _)| *log = LongLog::impossible());
            }
        }
    }

    fn read(&mut self, source: &'a dyn Source, is_on_grid: bool, buffer: &mut Buffer) -> Result<()> {
        let tree =
            source.tree().ok_or_else(|| Error::Invalid("give trees and sequences in separate batches".into()))?;
        let (states, steps) = (source.states(), source.steps());
        require!(states == self.states, "the emissions have {states} states, but the chain has {}", self.states);
        require!(steps == tree.nodes(), "the tree has {} nodes, but there are {steps} observations", tree.nodes());
        self.trees.push(tree);
        let round = |log: f64| LongLog::of(if is_on_grid { on_grid(log) } else { log });
        for first in (0..steps).step_by(READ_STEPS) {
            let block = first..steps.min(first + READ_STEPS);
            let emissions = read(source, block.clone(), buffer)?;
            for step in 0..block.len() {
                self.logs.extend((0..states).map(|state| round(emissions.log(step, state))));
            }
            if self.values > 0 {
                let moves = read_transitions(source, self.values, block.clone(), buffer)?;
                for step in 0..block.len() {
                    self.moves.extend((0..self.values).map(|value| moves.log(step, value)));
                }
            }
        }
        Ok(())
    }

    pub fn nodes(&self) -> usize {
        self.logs.len() / self.states
    }

    /// The logs of a node.
    pub fn row(&self, node: usize) -> &[LongLog] {
        &self.logs[node * self.states..][..self.states]
    }

    /// The values of the move into a node.
    pub fn move_into(&self, node: usize) -> &[f64] {
        &self.moves[node * self.values..][..self.values]
    }

    /// The paths of all trees, level by level. Those of the first level begin at the roots.
    pub fn levels(&self) -> Vec<Vec<Branch<'a>>> {
        let mut levels = vec![Vec::new(); self.trees.iter().map(|tree| tree.levels()).fold(1, usize::max)];
        for (index, (tree, &first)) in self.trees.iter().zip(&self.firsts).enumerate() {
            for (level, branches) in levels.iter_mut().enumerate() {
                let parent = |nodes: &[u32]| Some(first + tree.parent(nodes[0] as usize)?);
                branches.extend(tree.paths(level).map(|nodes| Branch {
                    tree: index,
                    first,
                    nodes,
                    parent: parent(nodes),
                }));
            }
        }
        levels
    }

    /// Has `work` done on some paths as a batch of sequences. `parents` has a row of logs for the extra step of each,
    /// unless it is empty. An error is given its tree and its node.
    pub fn with_sequences<T>(
        &self,
        branches: &[Branch<'_>],
        parents: &[f64],
        work: impl FnOnce(&[&dyn Source]) -> Result<T>,
    ) -> Result<T> {
        let mut parents = parents.chunks_exact(self.states);
        let sequence = |branch| BranchSource { forest: self, branch, parent: parents.next() };
        let sequences: Vec<BranchSource<'_>> = branches.iter().map(sequence).collect();
        work(&sequences.iter().map(|sequence| sequence as &dyn Source).collect::<Vec<_>>()).map_err(|error| {
            let place = |sequence: usize, position: usize| {
                let branch = &branches[sequence];
                let step = position.saturating_sub(1 + branch.top_step()).min(branch.nodes.len() - 1);
                (branch.tree, branch.nodes[step] as usize + 1)
            };
            match (error.sequence().zip(error.position()).map(|(sequence, position)| place(sequence, position)), error)
            {
                (Some((sequence, position)), Error::Impossible { .. }) => Error::Impossible { sequence, position },
                (Some((sequence, position)), Error::LostState { .. }) => Error::LostState { sequence, position },
                (_, other) => other,
            }
        })
    }
}

/// A path as a sequence. Unless it begins at a root, its first step stands for its parent.
struct BranchSource<'a> {
    forest: &'a Forest<'a>,
    branch: &'a Branch<'a>,
    /// The logs of that step. Without any they are 0.
    parent: Option<&'a [f64]>,
}

impl BranchSource<'_> {
    fn node(&self, step: usize) -> Option<usize> {
        Some(self.branch.first + self.branch.nodes[step.checked_sub(self.branch.top_step())?] as usize)
    }
}

impl Source for BranchSource<'_> {
    fn states(&self) -> usize {
        self.forest.states
    }

    fn steps(&self) -> usize {
        self.branch.top_step() + self.branch.nodes.len()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let count = steps.len();
        let logs = grown(&mut buffer.logs, count * self.states(), 0.0);
        for (at, step) in steps.enumerate() {
            let row = self.node(step).map(|node| self.forest.row(node));
            for state in 0..self.states() {
                let of_parent = || self.parent.map_or(0.0, |parent| parent[state]);
                let log = row.map_or_else(of_parent, |row| row[state].head);
                // Messages can add up to more than any single log may be.
                logs[state * count + at] = if log.is_finite() { log.max(-Likelihoods::MAX_LOG) } else { log };
            }
        }
        Likelihoods::Logs { logs, steps: count }
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        let count = steps.len();
        let logs = grown(&mut buffer.logs, count * self.forest.values, 0.0);
        for (at, step) in steps.enumerate() {
            // No move leads into the extra step, so it repeats that of the next.
            let values = self
                .forest
                .move_into(self.branch.first + self.branch.nodes[step.saturating_sub(self.branch.top_step())] as usize);
            values.iter().enumerate().for_each(|(value, &log)| logs[value * count + at] = log);
        }
        logs
    }
}
