//! Plain products, as the recursions are first written down.

use hmm_core::{Buffer, Direction, Domain, Extent, Feed, Kernel, Ledger, Step, SumKernel, Transitions};
use hmm_scaled::Scaled;

use super::Unguarded;

/// The scaling kernel without its scaling.
pub(super) struct Naive(Scaled<f64>);

type Row = Vec<f64>;

impl Naive {
    pub fn new(transitions: &Transitions) -> Self {
        Self(Scaled::new(transitions))
    }
}

impl Step for Naive {
    type Row = Row;

    #[inline]
    fn weigh(&self, carried: &Row, weights: &Row, weighed: &mut Row, ledger: &mut Ledger) {
        self.0.weigh(carried, weights, weighed, ledger);
    }

    #[inline]
    fn propagate(&self, direction: Direction, weighed: &Row, carried: &mut Row) {
        self.0.propagate(direction, weighed, carried);
    }

    /// Leaves the row alone, and tells the guard that all is well.
    fn rescale(&self, _: &mut Row, ledger: &mut Ledger) {
        ledger.rescale(0, Extent::of([1.0]));
    }
}

impl Kernel for Naive {
    const DOMAIN: Domain = Unguarded::<Scaled<f64>>::DOMAIN;
    const LONGEST_INTERVAL: usize = 1024;

    fn row(&self) -> Row {
        self.0.row()
    }

    fn set(&self, row: &mut Row, _: usize, values: &[f64]) {
        row.copy_from_slice(values);
    }

    fn get(&self, row: &Row, _: usize, values: &mut [f64]) {
        values.copy_from_slice(row);
    }

    /// Densities are exponentiated as they are, without taking out the largest.
    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [Row], _: &mut Ledger) {
        let Some(block) = feed.block(0, &mut buffers[0]) else { return };
        for (step, row) in weights[..block.steps()].iter_mut().enumerate() {
            row.iter_mut().enumerate().for_each(|(state, weight)| *weight = libm::exp(block.log(step, state)));
        }
    }
}

impl SumKernel for Naive {
    #[inline]
    fn marginal(&self, forward: &mut Row, backward: &Row, posterior: &mut Row, ledger: &mut Ledger) {
        self.0.marginal(forward, backward, posterior, ledger);
    }

    fn count(&self, from: &[Row], to: &[Row], counts: &mut [f64], scratch: &mut Vec<f64>) {
        self.0.count(from, to, counts, scratch);
    }
}
