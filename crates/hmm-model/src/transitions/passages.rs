//! The edges of the running chain in continuous time, and how their probabilities follow from P = exp(Q d).
//!
//! An *exact* state is absorbing, and the row that enters it gives the very time of entry (Kalbfleisch and Lawless
//! 1985). Such a step has the density Σₖ P(i, k) q(k, state), over the states k that are not exact.
//!
//! A blank row is no such time, and must change nothing. So the running chain has a second copy of each exact state,
//! for having entered it *unseen*, during blank rows. No later row that shows anything can follow that copy, since
//! that row would have been the entry.

use hmm_core::Transitions;

use crate::numerics::Positive;

/// How a step leads from one state to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    Ordinary,
    /// Into an exact state, at the very end of the step.
    Entry,
    /// Into an exact state, at any time before a blank row.
    UnseenEntry,
    /// From an unseen entry on to another blank row.
    StillUnseen,
}

/// An edge of the running chain, in the model's states.
#[derive(Clone, Copy, Debug)]
pub(super) struct Passage {
    pub from: usize,
    pub to: usize,
    pub way: Way,
}

impl Passage {
    /// Whether the passage can lead into a row that is blank, or into one that is not.
    pub fn suits(self, is_blank: bool) -> bool {
        match self.way {
            Way::Ordinary => true,
            Way::Entry => !is_blank,
            Way::UnseenEntry | Way::StillUnseen => is_blank,
        }
    }

    /// The edges of a running chain that has the unseen copies after all other states, in its order.
    pub fn all(possible: &Transitions, is_exact: &[bool]) -> Vec<Self> {
        let mut passages = Vec::new();
        for from in 0..is_exact.len() {
            let targets = possible.outgoing(from).states.iter().map(|&to| to as usize);
            let is_entry = |to: usize| to != from && is_exact[to];
            let way = |to: usize| if is_entry(to) { Way::Entry } else { Way::Ordinary };
            passages.extend(targets.clone().map(|to| Self { from, to, way: way(to) }));
            passages.extend(targets.filter(|&to| is_entry(to)).map(|to| Self { from, to, way: Way::UnseenEntry }));
        }
        let exact_states = (0..is_exact.len()).filter(|&state| is_exact[state]);
        passages.extend(exact_states.map(|state| Self { from: state, to: state, way: Way::StillUnseen }));
        passages
    }
}

/// The rates of one step, as `(from, to, rate)`, with its matrix P.
pub(super) struct Interval<'a, T> {
    pub states: usize,
    pub rates: &'a [(usize, usize, T)],
    pub probabilities: &'a [T],
}

impl<T: Positive> Interval<'_, T> {
    /// The probability of a passage, or the density of an entry.
    #[inline(always)]
    pub fn weight(&self, Passage { from, to, way }: Passage) -> T {
        let row = &self.probabilities[from * self.states..];
        if way != Way::Entry {
            return row[to];
        }
        let mut density = T::of(0.0);
        for &(last, _, rate) in self.rates.iter().filter(|rate| rate.1 == to) {
            density = density + row[last] * rate;
        }
        density
    }

    /// Takes in the ξ of a passage. The derivative of the log-likelihood in P(i, j) grows at `slopes[j * states + i]`, and
    /// the expected `entries` along each rate do too.
    #[inline(always)]
    pub fn add_pair(&self, passage: Passage, pair: T, slopes: &mut [T], entries: &mut [T]) {
        let Self { states, rates, probabilities } = *self;
        let Passage { from, to, way } = passage;
        let scale = pair.over(self.weight(passage));
        if way != Way::Entry {
            slopes[to * states + from] = slopes[to * states + from] + scale;
            return;
        }
        for (entries, &(last, _, rate)) in entries.iter_mut().zip(rates).filter(|(_, rate)| rate.1 == to) {
            let probability = probabilities[from * states + last];
            let share = probability * rate * scale;
            *entries = *entries + share;
            slopes[last * states + from] = slopes[last * states + from] + share.over(probability);
        }
    }
}
