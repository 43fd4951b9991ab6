//! Packed backpointers, for kernels that can note them at little cost. Viterbi then takes one pass.

use crate::{Kernel, Table, Transitions, Visitor};

/// The format: a few 32-bit words for each step. Counting through them from the lowest bit, state `j`'s
/// predecessor is in bits `j · bits..(j + 1) · bits`.
pub struct Pointers;

impl Pointers {
    /// The most states whose pointers fit in a byte each.
    pub const MAX_STATES: usize = 256;

    /// The width of one pointer.
    #[inline(always)]
    pub const fn bits(states: usize) -> usize {
        match states {
            ..=4 => 2,
            5..=16 => 4,
            _ => 8,
        }
    }

    /// The words of one step.
    #[inline(always)]
    pub const fn words(states: usize) -> usize {
        (states * Self::bits(states)).div_ceil(32)
    }

    /// The bytes that are stored of one step.
    pub(crate) const fn bytes(states: usize) -> usize {
        if states <= 4 { 1 } else { 4 * Self::words(states) }
    }

    /// Stores one lane of `words[word * lanes + lane]`.
    pub(crate) fn store(states: usize, words: &[u32], lanes: usize, lane: usize, out: &mut Vec<u8>) {
        fn store<const BYTES: usize>(words: &[u32], lanes: usize, lane: usize, out: &mut Vec<u8>) {
            out.resize(words.len() / lanes * BYTES, 0);
            for (bytes, row) in out.as_chunks_mut::<BYTES>().0.iter_mut().zip(words.chunks_exact(lanes)) {
                bytes.copy_from_slice(&row[lane].to_le_bytes()[..BYTES]);
            }
        }
        if Self::bytes(states) == 1 { store::<1>(words, lanes, lane, out) } else { store::<4>(words, lanes, lane, out) }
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
        let (states, moves) = (table.states(), transitions.log_matrix().unwrap_or_default());
        let trail = Trail { moves, emissions: table.logs(), symbols, next: next as usize };
        match states {
            2 => trail.follow_packed::<1>(2, stored, path),
            4 => trail.follow_packed::<1>(4, stored, path),
            ..=4 => trail.follow_packed::<1>(states, stored, path),
            5..=8 => trail.follow_packed::<4>(states, stored, path),
            9..=16 => trail.follow_packed::<8>(states, stored, path),
            _ => trail.follow(states, path, |step, next| stored[step * Self::bytes(states) + next].into()),
        }
    }
}

/// What a path is scored by, and the state that comes after it.
#[derive(Clone, Copy)]
struct Trail<'a> {
    moves: &'a [f64],
    emissions: &'a [f64],
    symbols: &'a [u32],
    next: usize,
}

impl Trail<'_> {
    #[inline(always)]
    fn follow_packed<const BYTES: usize>(self, states: usize, stored: &[u8], path: &mut [u32]) -> f64 {
        let (stored, bits) = (&stored.as_chunks::<BYTES>().0[..path.len()], Pointers::bits(states));
        self.follow(states, path, |step, next| {
            let mut word = [0; 8];
            word[..BYTES].copy_from_slice(&stored[step]);
            (u64::from_le_bytes(word) >> (next * bits)) as usize % (1 << bits)
        })
    }

    #[inline(always)]
    fn follow(self, states: usize, path: &mut [u32], pointer: impl Fn(usize, usize) -> usize) -> f64 {
        let (moves, symbols) = (&self.moves[..states * states], &self.symbols[..path.len()]);
        let (mut next, mut sum) = (self.next, 0.0);
        for step in (0..path.len()).rev() {
            let state = pointer(step, next);
            sum += moves[state * states + next] + self.emissions[symbols[step] as usize * states + state];
            (path[step], next) = (state as u32, state);
        }
        sum
    }
}

/// Keeps the pointers of each step, which has `stride` words for all lanes together.
pub(crate) struct Noting<'a, K> {
    pub kernel: &'a K,
    pub words: &'a mut [u32],
    pub stride: usize,
}

impl<K: Kernel> Visitor<K::Row> for Noting<'_, K> {
    #[inline(always)]
    fn depart(&mut self, step: usize, carried: &K::Row) {
        self.kernel.pointers(carried, &mut self.words[step * self.stride..]);
    }
}
