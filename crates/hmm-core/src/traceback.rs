//! The one loop back along a path (Rabiner's equation 35), and the search for where surviving paths meet.
//!
//! Both take a `predecessor` function. It may read a stored backpointer, search a row of the lattice for the one
//! that is needed, or draw one at random.

use std::ops::Range;

use crate::kernel::MAX_LANES;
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

/// Four pointers of two bits, spread out to a byte each. A byte holds the place of the predecessor's own byte, in bits.
static PLACES: [u32; 256] = {
    let mut places = [0; 256];
    let mut pointers = 0;
    while pointers < 256 {
        let spread = pointers | pointers << 6 | pointers << 12 | pointers << 18;
        places[pointers as usize] = 8 * (spread & 0x0303_0303);
        pointers += 1;
    }
    places
};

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

    /// The words that one lane needs for [`Pointers::store`].
    #[inline(always)]
    pub(crate) const fn room(states: usize, steps: usize) -> usize {
        steps.next_multiple_of(4) * Self::words(states)
    }

    /// Stores each lane of `words[word * lanes + lane]`, given its steps and where they go. That spoils `words`.
    #[inline(always)]
    pub(crate) fn store(
        states: usize,
        longest: usize,
        words: &mut [u32],
        lanes: usize,
        outs: &mut dyn Iterator<Item = (usize, &mut Vec<u8>)>,
    ) {
        if Self::bytes(states) == 1 {
            // Four steps go into one word while the lanes are still side by side, which vectorises.
            for word in 0..longest.div_ceil(4) {
                let steps = &words[4 * word * lanes..][..4 * lanes];
                let mut packed = [0; MAX_LANES];
                for lane in 0..lanes {
                    packed[lane] = (0..4).fold(0, |packed, step| packed | steps[step * lanes + lane] << (8 * step));
                }
                words[word * lanes..][..lanes].copy_from_slice(&packed[..lanes]);
            }
        }
        for (lane, (steps, out)) in (0..lanes).zip(outs) {
            let length = steps * Self::bytes(states);
            out.resize(length.next_multiple_of(4), 0);
            for (bytes, row) in out.as_chunks_mut().0.iter_mut().zip(words.chunks_exact(lanes)) {
                *bytes = row[lane].to_le_bytes();
            }
            out.truncate(length);
        }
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
        fn follow<const BYTES: usize>(stored: &[u8], path: &mut [u32], next: u32) {
            const BITS: u32 = 4;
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
            ..=4 => follow_bytes(&stored[..path.len()], path, next),
            5..=8 => follow::<4>(stored, path, next),
            9..=16 => follow::<8>(stored, path, next),
            _ => trace_back(path, next, |step, state| stored[step * Self::bytes(states) + state as usize].into()),
        }
    }
}

/// [`Pointers::follow`] for a byte a step.
fn follow_bytes(stored: &[u8], path: &mut [u32], mut next: u32) {
    const RUN: usize = 32;
    for (pointers, states) in stored.rchunks(RUN).zip(path.rchunks_mut(RUN)) {
        let (mask, to_itself) = (3 << (2 * next), (next << (2 * next)) as u8);
        // Most paths stay in a state for long, and this test vectorises.
        let stays =
            |run: &[u8; RUN]| run.iter().fold(0, |others, pointers| others | (pointers ^ to_itself)) & mask == 0;
        if pointers.as_array().is_some_and(stays) {
            states.fill(next);
            continue;
        }
        // The state is carried as the place of its byte, so a step waits only for a rotation, which ignores higher bits.
        let mut place = 8 * next;
        trace_back(states, next, |step, _| {
            place = PLACES[usize::from(pointers[step])].rotate_right(place);
            place / 8 % 4
        });
        next = place / 8 % 4;
    }
}
