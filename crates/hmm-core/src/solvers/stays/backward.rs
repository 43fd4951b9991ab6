//! The backward step over stays, which shares the posterior of each stay's end out among the steps at which it may have begun.
//!
//! ```text
//! P(a stay in j lasts from s to t | x) = entryₛ(j) pⱼ(t − s + 1) Bₜ(j) βₜ(j)     βₜ(i) = Σⱼ aᵢⱼ Gₜ₊₁(j) / Eₜ₊₁(j)
//! ```
//!
//! Summed over t this is Gₛ(j), the posterior of entering j at s. Summed over s ≤ t and the ends from t on, it is γₜ(j). These
//! sums are of plain probabilities, and nothing is subtracted.

use super::forward::Window;
use super::lengths::{CHUNK, LengthTables, Stay};
use crate::chain::Direction;
use crate::kernel::Kernel;
use crate::memory::Aligned;
use crate::recursion::Step;
use crate::transition::{General, Transition};

/// A chunk of ones, and then zeros.
const REACHES: [f64; 2 * CHUNK - 1] = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];

/// A [`Step`] back over a lattice, which begins at a multiple of [`CHUNK`].
pub(super) struct BackwardStep<'a, K: Kernel> {
    pub kernel: &'a K,
    pub transition: &'a mut General<K>,
    pub tables: &'a LengthTables<K>,
    pub entries: &'a [Vec<K::Cell>],
    pub windows: &'a [Window<K>],
    /// Each row arrives as E, and is left as G / E.
    pub entering: &'a mut [K::Cell],
    pub moves: &'a [K::Cell],
    pub values: usize,
    /// What is known of the stays that reach the steps which are run.
    pub stay: Stay,
    /// For each state, G as far as it is summed. The lattice's steps come after so many `earlier` ones.
    pub begun: &'a mut [Vec<Aligned<[f64; CHUNK]>>],
    pub earlier: &'a [usize],
    /// For each state, the expected stays of each length, in the order of a table's cells. Empty if they are not wanted.
    /// Each step of a chunk has a list of its own, since a load that lies across two recent stores is slow.
    pub counts: &'a mut [Vec<f64>],
    pub posteriors: &'a mut [f64],
    /// Scratch memory for one step's G.
    pub entered: &'a mut [f64],
}

impl<K: Kernel> Step for BackwardStep<'_, K> {
    type Row = [K::Cell];

    #[inline(always)]
    fn update(&mut self, step: usize, beta: &mut [K::Cell], ratios: &mut [K::Cell]) {
        let (kernel, states) = (self.kernel, beta.len());
        let row = step * states..(step + 1) * states;
        let posteriors = &mut self.posteriors[row.clone()];
        let mut total = 0.0;
        for (state, window) in self.windows[row.clone()].iter().enumerate() {
            let entries = window.of(&self.entries[state]);
            let width = entries.len();
            let lengths = self.tables.of(kernel, state, width).beside(kernel, self.stay, step, width);
            let factor = kernel.multiply(window.factor, beta[state]);
            let end = (self.earlier[state] + step) / CHUNK + 1;
            let begun = &mut self.begun[state][end - width / CHUNK..end];
            let counts = self.counts.get_mut(state * CHUNK + step % CHUNK).map_or(&mut [][..], |counts| {
                let end = counts.len() - step % CHUNK;
                &mut counts[end - width..end]
            });
            let mut counts = counts.as_chunks_mut::<CHUNK>().0.iter_mut();
            // The `latest` chunk of G joins the sums one turn late, so that the newest chunk is left over.
            let (mut sums, mut latest) = ([0.0; CHUNK], [0.0; CHUNK]);
            let chunks = entries.as_chunks::<CHUNK>().0.iter().zip(lengths.as_chunks::<CHUNK>().0);
            for ((entries, lengths), Aligned(begun)) in chunks.zip(begun) {
                let shares = kernel.probabilities_of_products(entries, lengths, factor);
                sums = plus(sums, latest);
                latest = plus(*begun, shares);
                *begun = latest;
                if let Some(counts) = counts.next() {
                    *counts = plus(*counts, shares);
                }
            }
            self.entered[state] = self.begun[state][end - 1].0[step % CHUNK];
            // Stays that begin later in this chunk do not reach this step.
            let reaches = &REACHES[CHUNK - 1 - step % CHUNK..][..CHUNK];
            let sums = plus(sums, std::array::from_fn(|at| latest[at] * reaches[at]));
            // If the compiler sees these pairs, it narrows the loop above to two lanes.
            let sums = std::hint::black_box(sums);
            posteriors[state] =
                ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
            total += posteriors[state];
        }
        for posterior in posteriors {
            *posterior /= total;
        }
        kernel.write_probabilities(ratios, 0, self.entered);
        for (ratio, entering) in ratios.iter_mut().zip(&mut self.entering[row]) {
            let quotient = kernel.multiply(*ratio, kernel.reciprocal(*entering));
            (*ratio, *entering) = (quotient, quotient);
        }
    }

    #[inline(always)]
    fn predict(&mut self, step: usize, ratios: &[K::Cell], beta: &mut [K::Cell]) {
        // The move back from the first step belongs to the lattice before this one.
        let weights = &self.moves[step.saturating_sub(1) * self.values..][..self.values];
        self.transition.propagate(self.kernel, Direction::Backward, weights, ratios, beta);
    }
}

#[inline(always)]
fn plus(mut sums: [f64; CHUNK], terms: [f64; CHUNK]) -> [f64; CHUNK] {
    for at in 0..CHUNK {
        sums[at] += terms[at];
    }
    sums
}
