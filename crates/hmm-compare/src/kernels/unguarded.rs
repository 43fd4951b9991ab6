//! Scaling as textbooks give it.

use std::ops::Range;

use hmm_core::{Buffer, Direction, Domain, Feed, Kernel, Ledger, Limits, Step, SumKernel, Table};

/// A linear kernel whose guard never fires. **It can be silently wrong**, which is what it is for.
pub struct Unguarded<K>(pub K);

impl<K: Step> Step for Unguarded<K> {
    type Row = K::Row;

    #[inline(always)]
    fn weigh(&self, carried: &K::Row, weights: &K::Row, weighed: &mut K::Row, ledger: &mut Ledger) {
        self.0.weigh(carried, weights, weighed, ledger);
    }

    #[inline(always)]
    fn propagate(&self, direction: Direction, weighed: &K::Row, carried: &mut K::Row) {
        self.0.propagate(direction, weighed, carried);
    }

    #[inline(always)]
    fn rescale(&self, carried: &mut K::Row, ledger: &mut Ledger) {
        self.0.rescale(carried, ledger);
    }
}

impl<K: Kernel> Kernel for Unguarded<K> {
    // No product is ever this small, as far as the guard can tell.
    const DOMAIN: Domain = Domain::Linear(Limits { exact: i32::MIN / 2, trusted: i32::MIN / 2 });
    const LANES: usize = K::LANES;

    fn row(&self) -> K::Row {
        self.0.row()
    }

    #[inline(always)]
    fn set(&self, row: &mut K::Row, lane: usize, values: &[f64]) {
        self.0.set(row, lane, values);
    }

    #[inline(always)]
    fn get(&self, row: &K::Row, lane: usize, values: &mut [f64]) {
        self.0.get(row, lane, values);
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, weights: &mut K::Row) {
        self.0.look_up(table, symbol, weights);
    }

    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [K::Row], ledger: &mut Ledger) {
        self.0.load(feed, buffers, weights, ledger);
    }

    #[inline(always)]
    fn enter<R>(work: impl FnOnce() -> R) -> R {
        K::enter(work)
    }
}

impl<K: SumKernel> SumKernel for Unguarded<K> {
    #[inline(always)]
    fn marginal(&self, forward: &mut K::Row, backward: &K::Row, posterior: &mut K::Row, ledger: &mut Ledger) {
        self.0.marginal(forward, backward, posterior, ledger);
    }

    fn count(&self, from: &[K::Row], to: &[K::Row], counts: &mut [f64], scratch: &mut Vec<f64>) {
        self.0.count(from, to, counts, scratch);
    }

    fn unload(&self, rows: &[K::Row], states: usize, targets: &[Range<usize>], out: &mut [f64]) {
        self.0.unload(rows, states, targets, out);
    }
}
