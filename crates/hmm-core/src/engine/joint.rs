//! Looking up the symbols of four lanes at once.
//!
//! Four lanes that each hold one of four symbols, such as the bases of DNA, have 256 joint symbols. A table with a row
//! for each has their weights side by side already, so a vector is loaded whole. A kernel that can pick among four
//! numbers as quickly needs only one of those rows, the one that has each symbol in turn.

use super::interface::Block;
use crate::emissions::{Buffer, Table};
use crate::kernel::Kernel;
use crate::memory::{CACHE_LINE, grown};

/// The lanes of a joint symbol, and the symbols that each may hold: the last rows of a table.
const FOUR: usize = 4;
/// The joint symbol whose lanes hold 0, 1, 2 and 3.
const EACH_IN_TURN: usize = 0b11_10_01_00;
/// A larger joint table would push the lattice out of the cache.
const MOST_BYTES: usize = 64 << 10;
/// Joining is tried once this many symbols for each state have been looked up without it.
const SYMBOLS_PER_STATE: usize = 4096;

/// The joint symbols of the loaded blocks, and their table.
pub(super) struct Joint<K: Kernel> {
    /// A word for each step with two bits for each lane, so that each byte is a joint symbol. It is empty if they could
    /// not be joined.
    symbols: Vec<u32>,
    /// From `first` on, which is on a cache line: `[joint symbol][state][lane % 4]`.
    weights: Vec<K::Number>,
    first: usize,
    looked_up: usize,
}

/// What the recursion reads of it.
pub(super) struct JointView<'a, K: Kernel> {
    symbols: &'a [u32],
    weights: &'a [[K::Number; FOUR]],
}

impl<K: Kernel> Joint<K> {
    const IS_POSSIBLE: bool = K::LANES.is_multiple_of(FOUR) && K::LANES <= FOUR * size_of::<u32>();
    const ROWS: usize = if K::PICKS_QUICKLY { 1 } else { 256 };

    pub fn new() -> Self {
        Self { symbols: Vec::new(), weights: Vec::new(), first: 0, looked_up: 0 }
    }

    /// Joins the symbols of `blocks`, which index the same table as at the last call. Says whether it could.
    #[inline(always)]
    pub fn load(&mut self, kernel: &K, table: &Table, blocks: &[Block<'_>], steps: usize, buffer: &mut Buffer) -> bool {
        if const { !Self::IS_POSSIBLE } {
            return false;
        }
        self.symbols.clear();
        self.looked_up += steps * blocks.len();
        let entries = Self::ROWS * table.states();
        let is_suitable = entries * size_of::<[K::Number; FOUR]>() <= MOST_BYTES && table.rows() >= FOUR;
        if !is_suitable || self.looked_up < SYMBOLS_PER_STATE * table.states() {
            return false;
        }
        let first_row = (table.rows() - FOUR) as u32;
        self.symbols.resize(steps, 0);
        for (lane, block) in blocks.iter().enumerate() {
            let symbols = block.symbols(table, buffer);
            let mut all_bits = 0;
            for (word, symbol) in self.symbols.iter_mut().zip(symbols.unwrap_or_default()) {
                let digit = symbol.wrapping_sub(first_row);
                all_bits |= digit;
                *word |= digit << (2 * lane);
            }
            if symbols.is_none() || all_bits >= FOUR as u32 {
                self.symbols.clear();
                self.looked_up = 0;
                return false;
            }
        }
        if self.weights.is_empty() {
            self.tabulate(kernel, table);
        }
        true
    }

    #[cold]
    fn tabulate(&mut self, kernel: &K, table: &Table) {
        let (states, slack) = (table.states(), CACHE_LINE / size_of::<K::Number>());
        let weights = grown(&mut self.weights, Self::ROWS * states * FOUR + slack, kernel.number(K::DOMAIN.zero()));
        self.first = weights.as_ptr().align_offset(CACHE_LINE).min(slack);
        for (joint, row) in weights[self.first..].chunks_exact_mut(states * FOUR).enumerate() {
            let joint = if K::PICKS_QUICKLY { EACH_IN_TURN } else { joint };
            for lane in 0..FOUR {
                let symbol = table.rows() - FOUR + (joint >> (2 * lane)) % FOUR;
                for (state, at) in (symbol * states..(symbol + 1) * states).enumerate() {
                    row[state * FOUR + lane] = kernel.weight(table.probabilities()[at], table.logs()[at]);
                }
            }
        }
    }

    /// The loaded symbols, if they could be joined.
    #[inline(always)]
    pub fn view(&self, states: usize) -> Option<JointView<'_, K>> {
        if const { !Self::IS_POSSIBLE } || self.symbols.is_empty() {
            return None;
        }
        Some(JointView {
            symbols: &self.symbols,
            weights: &self.weights[self.first..].as_chunks().0[..Self::ROWS * states],
        })
    }
}

impl<K: Kernel> JointView<'_, K> {
    /// Sets `row` to the emission weights of `step`.
    #[inline(always)]
    pub fn look_up(&self, kernel: &K, step: usize, row: &mut [K::Cell]) {
        if const { K::PICKS_QUICKLY } {
            let (digits, weights) = (self.symbols[step], &self.weights[..row.len()]);
            for (cell, four) in row.iter_mut().zip(weights) {
                *cell = kernel.pick(four, digits);
            }
            return;
        }
        let (states, symbols) = (row.len(), self.symbols[step].to_le_bytes());
        let mut lines = [&self.weights[..0]; size_of::<u32>()];
        for group in 0..(K::LANES / FOUR).min(lines.len()) {
            lines[group] = &self.weights[usize::from(symbols[group]) * states..][..states];
        }
        for (state, cell) in row.iter_mut().enumerate() {
            *cell = kernel.side_by_side(
                #[inline(always)]
                |lane| lines[lane / FOUR][state][lane % FOUR],
            );
        }
    }
}
