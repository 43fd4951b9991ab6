//! The transition that any kernel gets for any chain.

use super::dense::Dense;
use super::graph::Graph;
use super::hub::{EvenJumps, ThroughHub};
use super::operator::Transition;
use super::per_step::PerStep;
use super::silent::ThroughSilent;
use super::sparse::Sparse;
use crate::chain::{Chain, Direction};
use crate::kernel::Kernel;
use crate::numerics::Domain;

/// Whichever transition suits a chain. Choosing at run time lets one compiled loop serve them all.
#[derive(Clone)]
pub(crate) enum General<K: Kernel> {
    Dense(Dense<K>),
    Sparse(Sparse<K>),
    PerStep(PerStep<K>),
    Hub(Box<ThroughHub<K>>),
    Graph(Box<Graph<K>>),
    Silent(Box<ThroughSilent<K>>),
}

impl<K: Kernel> General<K> {
    /// In log space an addition is dear, and there is no gain in making those of missing edges.
    const MAY_BE_DENSE: bool = !matches!(K::DOMAIN, Domain::Log);

    pub fn new(kernel: &K, chain: &Chain) -> Self {
        if Self::MAY_BE_DENSE && chain.is_plain() && !chain.transitions().is_sparse() {
            return Self::Dense(Dense::new(kernel, chain.transitions()));
        }
        Self::by_edges(kernel, chain)
    }

    /// A transition that follows edges. Unlike the dense one, it can take a maximum backward too.
    pub fn by_edges(kernel: &K, chain: &Chain) -> Self {
        let transitions = chain.transitions();
        // Only Viterbi's chain has stays that differ, and it counts no pairs.
        if Self::MAY_BE_DENSE && chain.is_of_jumps() && (K::DOMAIN == Domain::MaxPlus || chain.have_one_probability(0))
        {
            Self::Hub(Box::new(ThroughHub::new(kernel, chain)))
        } else if !chain.silent_states().is_empty() && !chain.varies() && !chain.has_long_bands() {
            Self::Graph(Box::new(Graph::new(kernel, chain)))
        } else if !chain.silent_states().is_empty() || chain.shares_values() {
            Self::Silent(Box::new(ThroughSilent::new(kernel, chain)))
        } else if chain.varies() {
            Self::PerStep(PerStep::new(transitions))
        } else {
            Self::Sparse(Sparse::new(kernel, transitions))
        }
    }
}

/// Calls a method of the transition that was chosen.
macro_rules! delegate {
    ($general:ident.$method:ident($($argument:ident),*)) => {
        match $general {
            Self::Dense(dense) if Self::MAY_BE_DENSE => dense.$method($($argument),*),
            Self::Hub(hub) if Self::MAY_BE_DENSE => hub.$method($($argument),*),
            Self::Dense(_) | Self::Hub(_) => unreachable!("log space always follows edges"),
            Self::Sparse(sparse) => sparse.$method($($argument),*),
            Self::PerStep(per_step) => per_step.$method($($argument),*),
            Self::Graph(graph) => graph.$method($($argument),*),
            Self::Silent(silent) => silent.$method($($argument),*),
        }
    };
}

impl<K: Kernel> Transition<K> for General<K> {
    #[inline(always)]
    fn propagate(
        &mut self,
        kernel: &K,
        direction: Direction,
        weights: &[K::Cell],
        from: &[K::Cell],
        to: &mut [K::Cell],
    ) {
        delegate!(self.propagate(kernel, direction, weights, from, to))
    }

    fn even_jumps(&self) -> Option<EvenJumps<K>> {
        if let Self::Hub(hub) = self { hub.even_jumps() } else { None }
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &K, weights: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        delegate!(self.predecessor(kernel, weights, from, lane, state))
    }

    #[inline(always)]
    fn pairs(&mut self, kernel: &K, weights: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        delegate!(self.pairs(kernel, weights, from, to, counts))
    }
}
