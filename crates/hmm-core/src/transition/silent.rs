//! Silent states, which are passed in order within the step (Durbin et al. 1998, section 3.4).
//!
//! ```text
//! s(k)  = Σᵢ from(i) aᵢₖ + Σₗ s(l) aₗₖ     for each silent k, after all silent l that lead to it
//! to(j) = Σᵢ from(i) aᵢⱼ + Σₗ s(l) aₗⱼ
//! ```
//!
//! Any of the edges may vary by step. The sums are taken [band by band](super::band). A jump is the case of one silent
//! state: a diagonal, a column and a row.

use std::sync::Arc;

use super::band::Weighted;
use super::operator::Transition;
use crate::chain::{Bands, Chain, Direction, Routes, Shortcuts};
use crate::kernel::Kernel;
use crate::numerics::{Domain, LongLog};

/// What all copies of a transition share.
struct Prepared<K: Kernel> {
    /// For each edge. One that varies has 1, which the step's value multiplies.
    weights: Vec<K::Number>,
    /// As [`Bands::in_order`] has them.
    bands: [Vec<Weighted<K>>; 4],
    /// Empty unless the kernel is one for Viterbi.
    shortcuts: Shortcuts,
}

/// The edges of a chain with silent states, or of one whose edges share the values of a step.
#[derive(Clone)]
pub(crate) struct ThroughSilent<K: Kernel> {
    chain: Chain,
    prepared: Arc<Prepared<K>>,
    /// Scratch memory: for each direction, a cell for every silent state.
    silent: [Vec<K::Cell>; 2],
    /// Scratch memory for the ξ of each edge, and of each of a step's values.
    edge_pairs: Vec<K::Cell>,
    value_pairs: Vec<K::Cell>,
}

impl<K: Kernel> ThroughSilent<K> {
    pub fn new(kernel: &K, chain: &Chain) -> Self {
        let transitions = chain.transitions();
        let mut weights = Vec::with_capacity(transitions.edge_count());
        for edges in (0..transitions.states()).map(|state| transitions.outgoing(state)) {
            for at in 0..edges.states.len() {
                let varies = chain.value_of(weights.len()).is_some();
                weights.push(if varies {
                    kernel.weight(1.0, 0.0)
                } else {
                    kernel.weight(edges.weights[at], edges.logs[at])
                });
            }
        }
        let bands = Bands::new(chain);
        let bands = bands.in_order().map(|bands| bands.iter().map(|band| Weighted::new(band, &weights)).collect());
        let is_traced = matches!(K::DOMAIN, Domain::MaxPlus);
        let shortcuts = if is_traced { Shortcuts::new(chain) } else { Shortcuts::default() };
        let silent = vec![kernel.cell(K::DOMAIN.zero()); chain.silent_states().len()];
        Self {
            chain: chain.clone(),
            prepared: Arc::new(Prepared { weights, bands, shortcuts }),
            silent: [silent.clone(), silent],
            edge_pairs: Vec::new(),
            value_pairs: Vec::new(),
        }
    }

    /// Takes a row on to the silent states, and unless `to` is empty, to the others.
    #[inline(never)]
    fn pass_through(
        &mut self,
        kernel: &K,
        direction: Direction,
        values: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    ) {
        K::enter(
            #[inline(always)]
            || {
                let [among_emitting, into_silent, among_silent, out_of_silent] = &self.prepared.bands;
                let is_forward = direction == Direction::Forward;
                let (entering, leaving) =
                    if is_forward { (into_silent, out_of_silent) } else { (out_of_silent, into_silent) };
                let silent = &mut self.silent[direction as usize];
                silent.fill(kernel.cell(K::DOMAIN.zero()));
                for band in entering {
                    band.add(kernel, direction, values, from, silent);
                }
                for at in 0..among_silent.len() {
                    let band = &among_silent[if is_forward { at } else { among_silent.len() - 1 - at }];
                    band.add_within(kernel, direction, values, silent);
                }
                if to.is_empty() {
                    return;
                }
                to.fill(kernel.cell(K::DOMAIN.zero()));
                for (bands, sources) in [(among_emitting, from), (leaving, silent)] {
                    for band in bands {
                        band.add(kernel, direction, values, sources, to);
                    }
                }
            },
        );
    }

    /// Adds the ξ of one step to each edge's, and replaces the step's values by theirs.
    #[inline(always)]
    fn add_pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell]) {
        self.pass_through(kernel, Direction::Forward, values, from, &mut []);
        self.pass_through(kernel, Direction::Backward, values, to, &mut []);
        self.value_pairs.clear();
        self.value_pairs.resize(values.len(), kernel.cell(K::DOMAIN.zero()));
        let [before, after] = &self.silent;
        let mut number = 0;
        for (state, &share) in from.iter().chain(before).enumerate() {
            for &next in self.chain.transitions().outgoing(state).states {
                let next = next as usize;
                let rest = if next < to.len() { to[next] } else { after[next - to.len()] };
                let value = self.chain.value_of(number);
                let weight = if let Some(at) = value { values[at] } else { self.prepared.weights[number].into() };
                let pair = kernel.multiply(kernel.multiply(share, weight), rest);
                self.edge_pairs[number] = kernel.add(self.edge_pairs[number], pair);
                if let Some(at) = value {
                    self.value_pairs[at] = kernel.add(self.value_pairs[at], pair);
                }
                number += 1;
            }
        }
        values.copy_from_slice(&self.value_pairs);
    }
}

// The work is kept out of line, so that the loops of plain chains stay as short as they are without it.
impl<K: Kernel> Transition<K> for ThroughSilent<K> {
    #[inline(always)]
    fn propagate(
        &mut self,
        kernel: &K,
        direction: Direction,
        values: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    ) {
        self.pass_through(kernel, direction, values, from, to);
    }

    #[inline(never)]
    fn predecessor(&self, kernel: &K, values: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let log =
            |cell: &K::Cell| LongLog { head: kernel.value(cell, lane), tail: kernel.residue(cell).unwrap_or(0.0) };
        let routes = Routes { chain: &self.chain, value: &|at| log(&values[at]), is_on_grid: true };
        routes.best_predecessor(|other| log(&from[other as usize]), &self.prepared.shortcuts, state)
    }

    #[inline(never)]
    fn pairs(&mut self, kernel: &K, values: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        let (states, width) = (self.chain.states(), self.chain.step_values());
        K::enter(
            #[inline(always)]
            || {
                self.edge_pairs.clear();
                self.edge_pairs.resize(counts.len(), kernel.cell(K::DOMAIN.zero()));
                for (step, (from, to)) in from.chunks_exact(states).zip(to.chunks_exact(states)).enumerate() {
                    self.add_pairs(kernel, &mut values[step * width..][..width], from, to);
                }
                for (count, pairs) in counts.iter_mut().zip(&self.edge_pairs) {
                    *count += kernel.probability(pairs);
                }
            },
        );
    }
}
