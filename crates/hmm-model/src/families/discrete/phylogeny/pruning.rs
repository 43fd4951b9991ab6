//! Felsenstein's pruning (1981), once for each distinct column.
//!
//! It is the upward pass of a hidden Markov tree whose hidden states are the symbols, and whose leaves alone are seen.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use hmm_core::{Buffer, Chain, Layout, Likelihoods, Plan, Source, Transitions, Tree};

use super::newick::Newick;
use crate::buffer::grown;
use crate::error::Result;
use crate::numerics::Generator;

/// The columns that are remembered take at most about this many bytes.
const MOST_BYTES: usize = 1 << 28;
/// About this many nodes are pruned in one call.
const BATCH_NODES: usize = 1 << 14;

/// A column, as a digit of the alphabet for each leaf.
pub(super) type Pattern = Box<[u8]>;

/// The phylogeny and its substitutions.
#[derive(Debug)]
pub(super) struct Substitution {
    pub newick: Newick,
    pub tree: Tree,
    pub root: Vec<f64>,
    pub rates: Generator,
    /// Each node's place among the leaves, if it is one.
    pub leaf_of: Vec<Option<usize>>,
    /// For each digit, the log-likelihood of each symbol: 0 if the digit stands for it, and otherwise −∞.
    pub seen: Vec<Vec<f64>>,
}

/// The likelihoods of columns under some scales of the branches.
#[derive(Debug)]
pub(super) struct Pruner {
    plan: Plan,
    /// For each scale and node, the logs of the substitutions along its branch.
    pub branches: Vec<Vec<Vec<f64>>>,
    known: RwLock<HashMap<Pattern, Box<[f64]>>>,
}

impl Pruner {
    pub fn new(model: &Substitution, scales: &[f64]) -> Result<Self> {
        let symbols = model.root.len();
        let all: Vec<usize> = (0..symbols * symbols).collect();
        let branches =
            |scale: &f64| model.newick.lengths.iter().map(|length| model.rates.logs(length * scale, &all)).collect();
        let transitions = Transitions::dense(symbols, &vec![1.0 / symbols as f64; symbols * symbols])?;
        let chain = Chain::new(&model.root, transitions, None)?.varying();
        // A column must get the same bits whichever columns are pruned with it.
        let layout = Layout { block: Some(1 << 10), ..Layout::default() };
        let plan = hmm_logspace::split_plan(&chain).with_layout(layout);
        Ok(Self { plan, branches: scales.iter().map(branches).collect(), known: RwLock::default() })
    }

    /// `logs[scale * columns + column]`, for columns that stand one after another in `patterns`.
    pub fn write_logs(&self, model: &Substitution, patterns: &[u8], logs: &mut [f64]) {
        let patterns = patterns.chunks_exact(model.newick.leaves.len());
        let columns = patterns.len();
        let mut write = |column: usize, own: &[f64]| {
            own.iter().enumerate().for_each(|(scale, &log)| logs[scale * columns + column] = log)
        };
        let mut unknown: HashMap<&[u8], Vec<usize>> = HashMap::new();
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        for (column, pattern) in patterns.enumerate() {
            match known.get(pattern) {
                Some(own) => write(column, own),
                None => unknown.entry(pattern).or_default().push(column),
            }
        }
        drop(known);

        let unknown: Vec<(&[u8], Vec<usize>)> = unknown.into_iter().collect();
        let scales = self.branches.len();
        for some in unknown.chunks(BATCH_NODES.div_ceil(scales * model.tree.nodes())) {
            let scores = self.prune(model, some.iter().map(|(pattern, _)| *pattern));
            let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
            if known.len() * (model.newick.leaves.len() + 8 * scales + 64) > MOST_BYTES {
                known.clear();
            }
            for ((pattern, places), own) in some.iter().zip(scores.chunks_exact(scales)) {
                places.iter().for_each(|&column| write(column, own));
                known.insert((*pattern).into(), own.into());
            }
        }
    }

    /// The log-likelihood of each pattern under each scale. A failure gives NaN, which the caller's algorithm reports.
    fn prune<'a>(&'a self, model: &'a Substitution, patterns: impl Iterator<Item = &'a [u8]>) -> Vec<f64> {
        let columns: Vec<Column<'_>> = patterns
            .flat_map(|pattern| self.branches.iter().map(move |branches| Column { model, branches, pattern }))
            .collect();
        let sources: Vec<&dyn Source> = columns.iter().map(|column| column as &dyn Source).collect();
        self.plan.score(&sources).unwrap_or_else(|_| vec![f64::NAN; sources.len()])
    }
}

/// One column under one scale, as a tree.
struct Column<'a> {
    model: &'a Substitution,
    branches: &'a [Vec<f64>],
    pattern: &'a [u8],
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
                *log = leaf.map_or(0.0, |leaf| self.model.seen[usize::from(self.pattern[leaf])][symbol]);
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
