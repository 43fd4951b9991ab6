//! Felsenstein's pruning (1981).
//!
//! It is the upward pass of a hidden Markov tree whose hidden states are the symbols, and whose leaves alone are seen.
//! Columns run in [lanes](super::lanes). One that would underflow there runs as hmm-core's tree, in log space.

use std::ops::Range;
use std::sync::OnceLock;

use hmm_core::{Buffer, Chain, Layout, Likelihoods, Plan, Source, Transitions, Tree};

use super::lanes::{Branch, LANES, Pass, Stack};
use super::newick::Newick;
use crate::buffer::grown;
use crate::data::{Alphabet, Sequence};
use crate::numerics::Generator;

/// About this many nodes are pruned in one call in log space.
const BATCH_NODES: usize = 1 << 14;

/// The phylogeny and its substitutions.
#[derive(Debug)]
pub(super) struct Substitution {
    pub alphabet: Alphabet,
    pub newick: Newick,
    pub tree: Tree,
    pub root: Vec<f64>,
    pub rates: Generator,
    /// Each node's place among the leaves, if it is one.
    pub leaf_of: Vec<Option<usize>>,
    /// For each digit, the symbols that it stands for, as bits.
    pub allowed: Vec<u64>,
}

/// The likelihoods of columns under some scales of the branches.
#[derive(Debug)]
pub(super) struct Pruner {
    /// For each scale and node, the logs of the substitutions along its branch.
    pub log_branches: Vec<Vec<Vec<f64>>>,
    /// For each scale, the branches in plain probabilities, unless one has none.
    branches: Vec<Option<Vec<Branch>>>,
    in_log_space: OnceLock<Option<Plan>>,
}

impl Pruner {
    pub fn new(model: &Substitution, scales: &[f64]) -> Self {
        let all: Vec<usize> = (0..model.root.len().pow(2)).collect();
        let of_scale =
            |scale: &f64| model.newick.lengths.iter().map(|length| model.rates.logs(length * scale, &all)).collect();
        let log_branches: Vec<Vec<Vec<f64>>> = scales.iter().map(of_scale).collect();
        let branches = log_branches.iter().map(|nodes| nodes.iter().map(|logs| Branch::new(logs)).collect()).collect();
        Self { log_branches, branches, in_log_space: OnceLock::new() }
    }

    /// Writes `logs[scale * steps + step]` for a block of an alignment.
    pub fn write_logs(&self, model: &Substitution, block: Sequence<'_>, logs: &mut [f64]) {
        let Substitution { alphabet, newick, root, allowed, .. } = model;
        let mut leaves = vec![[u64::MAX; LANES]; newick.leaves.len()];
        let mut stack = Stack::default();
        for first in (0..block.steps()).step_by(LANES) {
            let tile = block.slice(first..block.steps().min(first + LANES));
            for (leaf, lanes) in leaves.iter_mut().enumerate() {
                let write = |lane: &mut u64, digit: u32| *lane = allowed[digit as usize];
                alphabet.for_digits(tile.column(leaf), alphabet.specials(), lanes.iter_mut(), write);
            }
            for (scale, logs) in logs.chunks_exact_mut(block.steps()).enumerate() {
                let in_lanes = self.branches[scale].as_deref().map_or([f64::NAN; LANES], |branches| {
                    Pass {
                        newick,
                        branches,
                        root,
                        leaves: &leaves,
                        leaves_left: leaves.len(),
                        stack: &mut stack,
                        logs: [0.0; LANES],
                    }
                    .run()
                });
                let logs = &mut logs[first..][..tile.steps()];
                logs.copy_from_slice(&in_lanes[..tile.steps()]);
                self.replace_given_up(model, scale, &leaves, logs);
            }
        }
    }

    /// Prunes in log space each lane whose log is NaN. A failure leaves it so, which the caller's algorithm reports.
    fn replace_given_up(&self, model: &Substitution, scale: usize, leaves: &[[u64; LANES]], logs: &mut [f64]) {
        let given_up = (0..logs.len()).filter(|&lane| logs[lane].is_nan());
        let columns: Vec<Column<'_>> =
            given_up.map(|lane| Column { model, branches: &self.log_branches[scale], leaves, lane }).collect();
        for columns in columns.chunks(BATCH_NODES.div_ceil(model.tree.nodes())) {
            let Some(plan) = self.in_log_space.get_or_init(|| log_space_plan(&model.root)) else { return };
            let sources: Vec<&dyn Source> = columns.iter().map(|column| column as &dyn Source).collect();
            let scores = plan.score(&sources).unwrap_or_default();
            columns.iter().zip(scores).for_each(|(column, score)| logs[column.lane] = score);
        }
    }
}

fn log_space_plan(root: &[f64]) -> Option<Plan> {
    let symbols = root.len();
    let transitions = Transitions::dense(symbols, &vec![1.0 / symbols as f64; symbols * symbols]).ok()?;
    let chain = Chain::new(root, transitions, None).ok()?.varying();
    // A column must get the same bits whichever columns are pruned with it.
    Some(hmm_logspace::split_plan(&chain).with_layout(Layout { block: Some(1 << 10), ..Layout::default() }))
}

/// One column under one scale, as a tree.
struct Column<'a> {
    model: &'a Substitution,
    branches: &'a [Vec<f64>],
    leaves: &'a [[u64; LANES]],
    lane: usize,
}

impl Source for Column<'_> {
    fn states(&self) -> usize {
        self.model.root.len()
    }

    fn steps(&self) -> usize {
        self.model.tree.nodes()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        let logs = grown(&mut buffer.logs, steps.len() * self.states());
        for (symbol, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
            for (log, leaf) in logs.iter_mut().zip(&self.model.leaf_of[steps.clone()]) {
                let is_allowed = leaf.is_none_or(|leaf| self.leaves[leaf][self.lane] & (1 << symbol) != 0);
                *log = if is_allowed { 0.0 } else { f64::NEG_INFINITY };
            }
        }
        Likelihoods::Logs { logs, steps: steps.len() }
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        let logs = grown(&mut buffer.logs, steps.len() * self.states() * self.states());
        for (edge, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
            logs.iter_mut().zip(&self.branches[steps.clone()]).for_each(|(log, branch)| *log = branch[edge]);
        }
        logs
    }

    fn tree(&self) -> Option<&Tree> {
        Some(&self.model.tree)
    }
}
