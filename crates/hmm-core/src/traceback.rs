//! The one loop back along a path (Rabiner's equation 35), and the search for where surviving paths meet.
//!
//! Both take a `predecessor` function. It may read a stored backpointer, search a row of the lattice for the one
//! that is needed, or draw one at random.

use std::ops::Range;

use crate::numerics::{Row, RowView, best};

/// The state in which the best path ends, given the last row of δ, unless none may end (Rabiner's equation 34).
#[inline]
pub(crate) fn best_end(last: RowView<'_>, ends: &Row) -> Option<u32> {
    let (state, score) = best((0..).zip(&ends.values).map(|(state, &end)| (state, last.score(state, end))));
    score.is_possible().then_some(state)
}

/// Fills `path` from its end. `next` is the state at the step after it, and `predecessor(step, state)` gives the
/// state at `step` that leads to `state`.
#[inline(always)]
pub(crate) fn trace_back(path: &mut [u32], mut next: u32, mut predecessor: impl FnMut(usize, u32) -> u32) {
    for step in (0..path.len()).rev() {
        next = predecessor(step, next);
        path[step] = next;
    }
}

/// Replaces `survivors`, which are states at the step after `steps`, by their distinct ancestors at each of `steps`
/// from the last. Stops early if `goes_on(step, ancestors)` is false. The paths have met once one is left.
pub(crate) fn trace_survivors(
    survivors: &mut Vec<u32>,
    steps: Range<usize>,
    mut predecessor: impl FnMut(usize, u32) -> u32,
    mut goes_on: impl FnMut(usize, &[u32]) -> bool,
) {
    for step in steps.rev() {
        survivors.iter_mut().for_each(|state| *state = predecessor(step, *state));
        survivors.sort_unstable();
        survivors.dedup();
        if !goes_on(step, survivors) {
            return;
        }
    }
}

/// The format of packed backpointers, for transitions that can find them at little cost.
///
/// A step has a few 32-bit words. Counting through them from the lowest bit, state `j`'s predecessor is in bits
/// `j · bits..(j + 1) · bits`.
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
    #[inline(always)]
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

    /// The state at `step` that leads to `next`, by the `stored` pointers.
    pub(crate) fn predecessor(states: usize, stored: &[u8], step: usize, next: u32) -> u32 {
        let mut state = [0];
        Self::follow(states, &stored[step * Self::bytes(states)..], &mut state, next);
        state[0]
    }

    /// [`trace_back`] by the `stored` pointers of the steps of `path`.
    pub(crate) fn follow(states: usize, stored: &[u8], path: &mut [u32], next: u32) {
        // Loading a whole step does not wait for the state, as loading one byte of it would.
        fn follow<const BYTES: usize, const BITS: u32>(stored: &[u8], path: &mut [u32], next: u32) {
            let stored = &stored.as_chunks::<BYTES>().0[..path.len()];
            // The state is carried as the place of its bits, so that a step waits for only a rotation and a mask.
            let mut shift = next * BITS;
            trace_back(path, next, |step, _| {
                let mut word = [0; 8];
                word[..BYTES].copy_from_slice(&stored[step]);
                let scaled = u64::from_le_bytes(word).rotate_left(BITS.ilog2());
                shift = scaled.rotate_right(shift) as u32 & (((1 << BITS) - 1) * BITS);
                shift / BITS
            });
        }
        match states {
            ..=4 => follow::<1, 2>(stored, path, next),
            5..=8 => follow::<4, 4>(stored, path, next),
            9..=16 => follow::<8, 4>(stored, path, next),
            _ => trace_back(path, next, |step, state| stored[step * Self::bytes(states) + state as usize].into()),
        }
    }
}
