//! The engine of a kernel: its memory, and how rows get in and out.

use std::ops::Range;

use super::interface::{Block, Engine, Keep, Which};
use super::steps::{Call, Loops, Rows, rescale};
use super::weights::Weights;
use crate::chain::{Chain, Direction};
use crate::kernel::Kernel;
use crate::memory::{Padded, grown, recycle};
use crate::numerics::{Domain, Form, Row, RowView, Scaling};
use crate::traceback::Pointers;

pub(super) struct KernelEngine<K: Kernel> {
    kernel: K,
    loops: Box<dyn Loops<K>>,
    states: usize,
    /// The steps of the longest block that is loaded.
    steps: usize,
    weights: Weights<K>,
    rows: Rows<K>,
    /// How often one move can use one of a step's values, which bounds that value's ξ.
    most_uses: f64,
    /// The weight of each loaded block.
    block_weights: Vec<f64>,
    is_dirty: bool,
    /// What new memory is filled with.
    blank: K::Cell,
}

impl<K: Kernel> KernelEngine<K> {
    pub fn new(kernel: K, loops: Box<dyn Loops<K>>, chain: &Chain, is_dirty: bool) -> Self {
        let states = chain.states();
        let blank = kernel.cell(if is_dirty { f64::NAN } else { K::DOMAIN.zero() });
        let rows = Rows {
            predicted: Padded::new(states, blank),
            updated: Padded::new(states, blank),
            lattice: Vec::new(),
            posteriors: Vec::new(),
            backward: Vec::new(),
            normalisers: Vec::new(),
            pointers: Vec::new(),
        };
        let weights = Weights::new(chain, blank);
        let most_uses = if chain.shares_values() { weights.most_varying } else { 1.0 };
        Self { kernel, loops, states, steps: 0, weights, rows, most_uses, block_weights: Vec::new(), is_dirty, blank }
    }

    #[inline]
    fn make_room(&mut self, keep: Keep) {
        let (cells, rows) = (self.steps * self.states, &mut self.rows);
        if K::DOMAIN == Domain::MaxPlus && self.loops.stores_pointers() {
            grown(&mut rows.pointers, Pointers::room(self.states, self.steps) * K::LANES, 0);
        }
        if matches!(keep, Keep::Lattice | Keep::Predictions) {
            grown(&mut rows.lattice, cells, self.blank);
        }
        if matches!(keep, Keep::Posteriors | Keep::Pairs) {
            grown(&mut rows.posteriors, cells, self.blank);
            grown(&mut rows.normalisers, self.steps, self.blank);
        }
        if keep == Keep::Pairs {
            grown(&mut rows.backward, cells, self.blank);
        }
    }

    /// Makes the posteriors of some `steps` of the lattice, given no later observation.
    fn filter(&mut self, steps: Range<usize>, scaling: &mut Scaling) {
        self.make_room(Keep::Posteriors);
        let (kernel, states, rows) = (&self.kernel, self.states, &mut self.rows);
        let cells = steps.start * states..steps.end * states;
        let alphas = rows.lattice[cells.clone()].chunks_exact(states);
        let posteriors = rows.posteriors[cells].chunks_exact_mut(states);
        K::enter(
            #[inline(always)]
            || {
                for ((alphas, posteriors), total) in alphas.zip(posteriors).zip(&mut rows.normalisers[steps.clone()]) {
                    *total = kernel.sum(alphas);
                    let factor = kernel.reciprocal(*total);
                    for (posterior, &alpha) in posteriors.iter_mut().zip(alphas) {
                        *posterior = kernel.multiply(alpha, factor);
                    }
                }
            },
        );
        K::enter(
            #[inline(always)]
            || self.check_normalisers(steps, scaling),
        );
    }

    /// Loses each lane in which a Σαβ of `steps` was too small to divide by.
    #[inline(always)]
    fn check_normalisers(&self, steps: Range<usize>, scaling: &mut Scaling) {
        let least = if let Domain::Linear(limits) = K::DOMAIN { limits.smallest_divisor() } else { f64::MIN };
        self.kernel.extents(&self.rows.normalisers[steps.clone()], |lane, extent| {
            if extent.smallest < least {
                scaling.lanes[lane].guard.lost_at.get_or_insert(steps.start);
            }
            if const { K::RAISES_DEEP_LOGS } {
                scaling.lanes[lane].require_trusted(extent.smallest, steps.start);
            }
        });
    }
}

impl<K: Kernel> KernelEngine<K> {
    /// Adds the loaded blocks' ξ to `counts`, and writes those of a chain that varies to `out`.
    fn add_pairs(&mut self, counts: &mut [f64], targets: &[Range<usize>], out: &mut [f64]) {
        let (moves, edges) = (self.steps - 1, self.weights.edges);
        let from = &self.rows.lattice[..moves * self.states];
        let to = &self.rows.backward[self.states..][..moves * self.states];
        let weights = &mut self.weights.transitions[..moves * edges];
        self.loops.pairs(&self.kernel, weights, from, to, counts);
        if edges > 0 {
            self.kernel.unload(weights, targets, self.most_uses, out);
        }
    }

    /// Multiplies each lane's α by its block's weight, and with it the ξ that are yet to be counted.
    fn weigh_lattice(&mut self) {
        let mut cell = [self.kernel.cell(K::DOMAIN.zero())];
        for (lane, &weight) in self.block_weights.iter().enumerate() {
            self.kernel.write_probabilities(&mut cell, lane, &[weight]);
        }
        let [weights] = cell;
        let lattice = &mut self.rows.lattice[..self.steps * self.states];
        K::enter(
            #[inline(always)]
            || {
                for cell in lattice {
                    *cell = self.kernel.multiply(*cell, weights);
                }
            },
        );
    }
}

impl<K: Kernel> Drop for KernelEngine<K> {
    fn drop(&mut self) {
        let Rows { lattice, posteriors, backward, normalisers, .. } = &mut self.rows;
        [lattice, posteriors, backward, normalisers].into_iter().for_each(recycle);
        self.weights.recycle();
    }
}

impl<K: Kernel> Engine for KernelEngine<K> {
    fn load(&mut self, direction: Direction, blocks: &[Block<'_>], scaling: &mut Scaling) -> u32 {
        if self.is_dirty {
            self.weights.spoil();
            let Rows { lattice, posteriors, backward, normalisers, .. } = &mut self.rows;
            [lattice, posteriors, backward, normalisers].into_iter().for_each(Vec::clear);
        }
        self.steps = blocks.iter().map(|block| block.steps).fold(0, usize::max);
        self.weights.direction = direction;
        self.block_weights.clear();
        self.block_weights.extend(blocks.iter().map(|block| block.weight));
        K::enter(
            #[inline(always)]
            || self.weights.load(&self.kernel, blocks, self.steps, scaling),
        )
    }

    fn step_on(&mut self, block: &Block<'_>, scaling: &mut Scaling, updated: &mut Row, predicted: &mut Row) -> bool {
        // Logs in an engine have more digits than are saved, and a resumed stream must get the same bits.
        if const { K::LANES > 1 || !K::DOMAIN.is_linear() } || !self.weights.load_symbol(block) {
            return false;
        }
        scaling.restart(0);
        self.loops.step(&self.kernel, &self.weights, &mut self.rows, scaling);
        self.get(Which::Updated, 0, updated);
        self.get(Which::Predicted, 0, predicted);
        true
    }

    fn clear(&mut self) {
        K::enter(
            #[inline(always)]
            || self.rows.predicted.fill(self.kernel.cell(K::DOMAIN.zero())),
        );
    }

    fn set(&mut self, lane: usize, row: RowView<'_>) {
        match row.form {
            Form::Linear => self.kernel.write_probabilities(&mut self.rows.predicted, lane, row.values),
            Form::Log => self.kernel.write_lane(&mut self.rows.predicted, lane, row.values, row.residues),
        }
    }

    #[inline(always)]
    fn get(&self, which: Which, lane: usize, row: &mut Row) {
        let cells = match which {
            Which::Predicted => &self.rows.predicted[..],
            Which::Updated => &self.rows.updated[..],
            Which::Lattice(step) => &self.rows.lattice[step * self.states..][..self.states],
        };
        row.form = if K::DOMAIN.is_linear() { Form::Linear } else { Form::Log };
        if row.values.len() != cells.len() {
            row.values.resize(cells.len(), 0.0);
        }
        row.residues.clear();
        self.kernel.read_lane(cells, lane, &mut row.values, &mut row.residues);
    }

    fn run_steps(&mut self, direction: Direction, keep: Keep, steps: Range<usize>, scaling: &mut Scaling) {
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) }
            && (direction, keep) == (Direction::Forward, Keep::Posteriors)
        {
            self.run_steps(direction, Keep::Lattice, steps.clone(), scaling);
            return self.filter(steps, scaling);
        }
        self.make_room(keep);
        let Self { kernel, weights, rows, .. } = self;
        self.loops.run_recursion(&mut Call { kernel, weights, rows, scaling, direction, keep, steps: steps.clone() });
        // Viterbi has no use for its scale: a path is scored from its own terms.
        if const { matches!(K::DOMAIN, Domain::MaxPlus) } {
            return;
        }
        if self.weights.table.is_none() {
            K::enter(
                #[inline(always)]
                || self.weights.add_shifts(steps.clone(), scaling),
            );
        }
        if matches!(keep, Keep::Posteriors | Keep::Pairs) {
            // In log space Σαβ is the same at every step, but for what rescales took out. So any one step will do.
            let checked = if K::DOMAIN.is_linear() { steps } else { steps.start..steps.start + 1 };
            K::enter(
                #[inline(always)]
                || self.check_normalisers(checked, scaling),
            );
        }
    }

    fn rescale(&mut self, step: usize, scaling: &mut Scaling) {
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) } {
            K::enter(
                #[inline(always)]
                || rescale(&self.kernel, &mut self.rows.predicted, step, scaling),
            );
        }
        scaling.since = 0;
    }

    fn forget(&mut self, lane: usize) {
        for cell in &mut self.rows.lattice[..self.steps * self.states] {
            self.kernel.set(cell, lane, K::DOMAIN.zero());
        }
    }

    fn write_posteriors(&self, targets: &[Range<usize>], out: &mut [f64]) {
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) } {
            self.kernel.unload(&self.rows.posteriors[..self.steps * self.states], targets, 1.0, out);
        }
    }

    fn count_pairs(&mut self, counts: &mut [f64], targets: &[Range<usize>], out: &mut [f64]) {
        if const { !matches!(K::DOMAIN, Domain::MaxPlus) } {
            match self.block_weights[..] {
                ref weights if weights.iter().all(|&weight| weight == 1.0) => self.add_pairs(counts, targets, out),
                // `Kernel::marginal` may leave α in a form that only its transition reads, so ξ is weighted instead.
                [weight] => {
                    let mut unweighted = vec![0.0; counts.len()];
                    self.add_pairs(&mut unweighted, targets, out);
                    counts.iter_mut().zip(unweighted).for_each(|(count, term)| *count += weight * term);
                    if self.weights.edges > 0 {
                        out[targets[0].clone()].iter_mut().for_each(|pair| *pair *= weight);
                    }
                }
                _ => {
                    self.weigh_lattice();
                    self.add_pairs(counts, targets, out);
                }
            }
        }
    }

    fn trace(&self, lane: usize, first: usize, path: &mut [u32], next: u32) {
        self.loops.trace(&self.kernel, &self.weights, &self.rows, (lane, first), path, next);
    }

    fn pointers(&mut self, lanes: &mut dyn Iterator<Item = (usize, &mut Vec<u8>)>) {
        if const { matches!(K::DOMAIN, Domain::MaxPlus) } {
            K::enter(
                #[inline(always)]
                || Pointers::store(self.states, self.steps, &mut self.rows.pointers, K::LANES, lanes),
            );
        }
    }

    fn headroom(&self) -> f64 {
        self.loops.headroom()
    }
}
