//! Pruning in plain probabilities, with a tile of columns side by side in lanes.
//!
//! The nodes are the steps of hmm-core's [`recur`], taken backwards from the last in Newick's order. An inner node then
//! comes straight after its first child, so each path of first children is a backward pass. The message of a finished
//! path waits on a stack until its parent comes.
//!
//! A message is rescaled before any of its entries can underflow, which the branches' smallest probabilities tell in
//! advance. A lane whose entries are then too far apart is given up, and its column is pruned in log space.

use std::f64::consts::LN_2;

use hmm_core::{Direction, Step, recur};

use super::newick::Newick;
use crate::numerics::math::log;

/// The columns of a tile.
pub(super) const LANES: usize = 64;
type Lanes = [f64; LANES];

/// One symbol's probability in each lane. No vector in it lies across two cache lines.
#[derive(Clone)]
#[repr(align(64))]
struct Cell(Lanes);

/// No entry of a message but 0 is below 2 to minus this power, so the product of two cannot underflow.
const DEEPEST: f64 = 500.0;
/// A lane is given up if an entry is below 2 to minus this power once the largest is near 1.
const DEEPEST_RESCALED: f64 = 200.0;

/// The substitutions along one branch.
#[derive(Debug)]
pub(super) struct Branch {
    /// `probabilities[from * symbols + to]`.
    probabilities: Vec<f64>,
    /// −log₂ of the smallest probability that is not 0.
    depth: f64,
}

impl Branch {
    /// Returns `None` if a substitution is too unlikely for plain probabilities.
    pub fn new(logs: &[f64]) -> Option<Self> {
        let depth = -logs.iter().copied().filter(|log| log.is_finite()).fold(0.0, f64::min) / LN_2;
        (depth <= DEEPEST).then(|| Self { probabilities: logs.iter().copied().map(libm::exp).collect(), depth })
    }
}

/// For each symbol at a node, the probability of some leaves below it.
pub(super) struct Message {
    cells: Vec<Cell>,
    /// The node whose symbol it is conditional on. None for the message that nothing has been written to.
    node: Option<usize>,
    /// At a leaf, its place among the leaves. The symbols that it allows then stand in for the cells.
    leaf: Option<usize>,
    /// A bound on −log₂ of the entries that are not 0.
    depth: f64,
}

/// The messages that wait for their node, and the memory of former ones.
#[derive(Default)]
pub(super) struct Stack {
    waiting: Vec<Message>,
    spare: Vec<Message>,
}

impl Stack {
    fn fresh(&mut self, symbols: usize) -> Message {
        let spare = self.spare.pop().map(|message| message.cells);
        Message {
            cells: spare.unwrap_or_else(|| vec![Cell([0.0; LANES]); symbols]),
            node: None,
            leaf: None,
            depth: 0.0,
        }
    }
}

/// One pass over the tree, for one tile and one scale.
pub(super) struct Pass<'a> {
    pub newick: &'a Newick,
    /// The branch above each node.
    pub branches: &'a [Branch],
    pub root: &'a [f64],
    /// For each leaf, the symbols that each lane allows, as bits.
    pub leaves: &'a [[u64; LANES]],
    /// How many of the leaves have yet to come.
    pub leaves_left: usize,
    pub stack: &'a mut Stack,
    /// Starts at 0. It gathers the log of what rescaling takes out, and becomes NaN in a lane that is given up.
    pub logs: Lanes,
}

impl Pass<'_> {
    /// Returns each lane's log-likelihood, or NaN.
    pub fn run(mut self) -> Lanes {
        let nodes = self.branches.len();
        let mut predicted = self.stack.fresh(self.root.len());
        let mut updated = self.stack.fresh(self.root.len());
        hmm_vector::fastest(
            #[inline(always)]
            || {
                recur(&mut self, Direction::Backward, 0..nodes, &mut predicted, &mut updated);
                let mut likelihoods = [0.0; LANES];
                self.write_weighted_sum(self.root, &updated, &mut likelihoods);
                // A tiny probability at the root can underflow here. Log space also confirms that a 0 is one.
                for (total, likelihood) in self.logs.iter_mut().zip(likelihoods) {
                    *total += log(if likelihood > 1e-280 { likelihood } else { -1.0 });
                }
            },
        );
        self.stack.spare.extend([predicted, updated]);
        self.logs
    }

    /// Sets `sums` to the sum over the symbols of weight × message, in each lane.
    #[inline(always)]
    fn write_weighted_sum(&self, weights: &[f64], message: &Message, sums: &mut Lanes) {
        match message.leaf {
            Some(leaf) => sum_allowed(weights, &self.leaves[leaf], sums),
            None => sum_cells(weights, &message.cells, sums),
        }
    }

    /// Multiplies a message by the one on top of the stack, if that is for the same node.
    #[inline(always)]
    fn absorb_waiting(&mut self, message: &mut Message) {
        let Some(other) = self.stack.waiting.pop_if(|other| other.node == message.node) else { return };
        message.cells.iter_mut().zip(&other.cells).for_each(
            #[inline(always)]
            |(cell, factors)| multiply(&mut cell.0, &factors.0),
        );
        message.depth += other.depth;
        self.stack.spare.push(other);
        self.rescale_if_deep(message);
    }

    #[inline(always)]
    fn rescale_if_deep(&mut self, message: &mut Message) {
        if message.depth > DEEPEST {
            rescale(&mut message.cells, &mut self.logs);
            message.depth = DEEPEST_RESCALED;
        }
    }
}

impl Step for Pass<'_> {
    type Row = Message;

    /// Conditions on what is seen at a leaf, or on the paths that hang from an inner node.
    #[inline(always)]
    fn update(&mut self, node: usize, predicted: &mut Message, updated: &mut Message) {
        self.absorb_waiting(predicted);
        if predicted.node == Some(node) {
            return std::mem::swap(predicted, updated);
        }
        if predicted.node.is_some() {
            let fresh = self.stack.fresh(self.root.len());
            self.stack.waiting.push(std::mem::replace(predicted, fresh));
        }
        self.leaves_left -= 1;
        updated.leaf = Some(self.leaves_left);
        updated.depth = 0.0;
    }

    /// Moves up the node's branch.
    #[inline(always)]
    fn predict(&mut self, node: usize, updated: &Message, predicted: &mut Message) {
        let Some(parent) = self.newick.parents[node] else { return };
        let branch = &self.branches[node];
        for (cell, row) in predicted.cells.iter_mut().zip(branch.probabilities.chunks_exact(self.root.len())) {
            self.write_weighted_sum(row, updated, &mut cell.0);
        }
        predicted.node = Some(parent);
        predicted.leaf = None;
        predicted.depth = updated.depth + branch.depth;
        self.rescale_if_deep(predicted);
    }
}

/// Sums the weights of the symbols that each lane allows. Four symbols, as DNA has, take one pass over the lanes.
#[inline(always)]
fn sum_allowed(weights: &[f64], allowed: &[u64; LANES], sums: &mut Lanes) {
    let term = |weight: f64, symbol: usize, lane: usize| if allowed[lane] & (1 << symbol) == 0 { 0.0 } else { weight };
    if let [a, c, g, t] = *weights {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum = (term(a, 0, lane) + term(c, 1, lane)) + (term(g, 2, lane) + term(t, 3, lane));
        }
        return;
    }
    sums.fill(0.0);
    for (symbol, &weight) in weights.iter().enumerate() {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum += term(weight, symbol, lane);
        }
    }
}

/// Sums weight × cell in each lane.
#[inline(always)]
fn sum_cells(weights: &[f64], cells: &[Cell], sums: &mut Lanes) {
    if let ([a, c, g, t], [of_a, of_c, of_g, of_t]) = (weights, cells) {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum = (a * of_a.0[lane] + c * of_c.0[lane]) + (g * of_g.0[lane] + t * of_t.0[lane]);
        }
        return;
    }
    let mut totals = [0.0; LANES];
    for (&weight, Cell(cell)) in weights.iter().zip(cells) {
        for lane in 0..LANES {
            totals[lane] += weight * cell[lane];
        }
    }
    *sums = totals;
}

#[inline(always)]
fn multiply(lanes: &mut Lanes, factors: &Lanes) {
    for lane in 0..LANES {
        lanes[lane] *= factors[lane];
    }
}

/// Divides each lane by a power of two, which rounds nothing, so that its largest entry is from ½ to 1.
#[inline(always)]
fn rescale(cells: &mut [Cell], logs: &mut Lanes) {
    const EXPONENT: u64 = f64::INFINITY.to_bits();
    let least_allowed = libm::exp2(-DEEPEST_RESCALED);
    let mut largest = [f64::MIN_POSITIVE; LANES];
    let mut least = [1.0; LANES];
    for Cell(cell) in &*cells {
        for lane in 0..LANES {
            largest[lane] = if cell[lane] > largest[lane] { cell[lane] } else { largest[lane] };
            least[lane] = if cell[lane] > 0.0 && cell[lane] < least[lane] { cell[lane] } else { least[lane] };
        }
    }
    let mut factors = [0.0; LANES];
    for lane in 0..LANES {
        factors[lane] = 0.5 / f64::from_bits(largest[lane].to_bits() & EXPONENT);
        logs[lane] -= log(if least[lane] * factors[lane] >= least_allowed { factors[lane] } else { -1.0 });
    }
    for cell in cells {
        multiply(&mut cell.0, &factors);
    }
}
