//! A comparison with its sweeps.

use hmm_core::{Chain, Result, Source};

use super::{Comparison, Lab};

/// What to vary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sweep {
    /// See [`Lab::sweep_lengths`].
    Length,
    /// See [`Lab::sweep_states`].
    States,
}

/// The comparisons of one model on one input; see [`Lab::study`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Study {
    /// On ever longer beginnings. The last has the whole input, and without a sweep it is the only one.
    pub lengths: Vec<Comparison>,
    /// With the states split ever finer, if that was asked for.
    pub states: Vec<Comparison>,
    sweeps: Vec<Sweep>,
}

impl Study {
    /// The comparisons that were asked for, each size once.
    pub fn comparisons(&self) -> Vec<&Comparison> {
        let lengths = if self.sweeps == [Sweep::States] { &[] } else { &self.lengths[..] };
        let mut all: Vec<&Comparison> = lengths.iter().chain(&self.states).collect();
        // The sweeps meet at the size of the model itself.
        all.dedup_by_key(|comparison| (comparison.states, comparison.length));
        all
    }
}

impl Lab<'_> {
    /// Compares on the whole input, and along each of the `sweeps`.
    pub fn study(&self, chain: &Chain, sources: &[&dyn Source], sweeps: &[Sweep]) -> Result<Study> {
        let lengths = match sweeps.contains(&Sweep::Length) {
            true => self.sweep_lengths(chain, sources)?,
            false => vec![self.compare(chain, sources)?],
        };
        let states = if sweeps.contains(&Sweep::States) { self.sweep_states(chain, sources)? } else { Vec::new() };
        Ok(Study { lengths, states, sweeps: sweeps.to_vec() })
    }
}
