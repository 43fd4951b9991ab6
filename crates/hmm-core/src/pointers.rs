//! Packed backpointers, for kernels that can note them at little cost. Viterbi then takes one pass.

use crate::{Kernel, Table, Transitions, Visitor};

/// The format: a word for each step, with state `j`'s predecessor in bits `j · bits..(j + 1) · bits`.
pub struct Pointers;

impl Pointers {
    /// The most states whose pointers fit in a word.
    pub const MAX_STATES: usize = 16;

    /// The width of one pointer.
    #[inline(always)]
    pub const fn bits(states: usize) -> usize {
        if states <= 4 { 2 } else { 4 }
    }

    /// The bytes of a word that are stored.
    pub(crate) const fn bytes(states: usize) -> usize {
        match states {
            ..=4 => 1,
            5..=8 => 4,
            _ => 8,
        }
    }

    /// Stores one lane of `words[step * lanes + lane]`.
    pub(crate) fn store(states: usize, words: &[u64], lanes: usize, lane: usize, out: &mut Vec<u8>) {
        fn store<const BYTES: usize>(words: &[u64], lanes: usize, lane: usize, out: &mut [u8]) {
            for (bytes, row) in out.as_chunks_mut::<BYTES>().0.iter_mut().zip(words.chunks_exact(lanes)) {
                bytes.copy_from_slice(&row[lane].to_le_bytes()[..BYTES]);
            }
        }
        out.resize(words.len() / lanes * Self::bytes(states), 0);
        match Self::bytes(states) {
            1 => store::<1>(words, lanes, lane, out),
            4 => store::<4>(words, lanes, lane, out),
            _ => store::<8>(words, lanes, lane, out),
        }
    }

    /// Follows stored pointers back from the state that comes after `path`, and returns the sum of the
    /// unrounded terms of each state of `path`: its emission, and its move to the next.
    pub(crate) fn follow(
        stored: &[u8],
        transitions: &Transitions,
        table: &Table,
        symbols: &[u32],
        next: u32,
        path: &mut [u32],
    ) -> f64 {
        let follow = match Self::bytes(table.states()) {
            1 => follow::<1, 2>,
            4 => follow::<4, 4>,
            _ => follow::<8, 4>,
        };
        follow(stored, transitions.log_matrix().unwrap_or_default(), table, symbols, next as usize, path)
    }
}

fn follow<const BYTES: usize, const BITS: usize>(
    stored: &[u8],
    moves: &[f64],
    table: &Table,
    symbols: &[u32],
    mut next: usize,
    path: &mut [u32],
) -> f64 {
    let (states, emissions, mut sum) = (table.states(), table.logs(), 0.0);
    let (stored, symbols) = (&stored.as_chunks::<BYTES>().0[..path.len()], &symbols[..path.len()]);
    for step in (0..path.len()).rev() {
        let mut word = [0; 8];
        word[..BYTES].copy_from_slice(&stored[step]);
        let state = (u64::from_le_bytes(word) >> (next * BITS)) as usize % (1 << BITS);
        sum += moves[state * states + next] + emissions[symbols[step] as usize * states + state];
        (path[step], next) = (state as u32, state);
    }
    sum
}

/// Keeps the pointers of each step, as `words[step * LANES + lane]`.
pub(crate) struct Noting<'a, K> {
    pub kernel: &'a K,
    pub words: &'a mut [u64],
}

impl<K: Kernel> Visitor<K::Row> for Noting<'_, K> {
    #[inline(always)]
    fn depart(&mut self, step: usize, carried: &K::Row) {
        self.kernel.pointers(carried, &mut self.words[step * K::LANES..][..K::LANES]);
    }
}
