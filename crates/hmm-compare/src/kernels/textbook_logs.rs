//! Log space as textbooks give it: one float for each log, log-sum-exp at every edge, and rows that sink with the
//! likelihood.

use hmm_core::{Domain, Extent, Kernel, Likelihoods};

#[derive(Clone, Copy)]
pub(super) struct TextbookLogs;

impl Kernel for TextbookLogs {
    type Number = f64;
    type Cell = f64;

    const DOMAIN: Domain = Domain::Log;
    const LONGEST_INTERVAL: usize = 1024;

    fn number(&self, log: f64) -> f64 {
        log
    }

    fn value(&self, log: &f64, _lane: usize) -> f64 {
        *log
    }

    fn add(&self, a: f64, b: f64) -> f64 {
        let (high, low) = if a > b { (a, b) } else { (b, a) };
        if low == f64::NEG_INFINITY { high } else { high + libm::log1p(libm::exp(low - high)) }
    }

    fn multiply(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    fn reciprocal(&self, log: f64) -> f64 {
        if log.is_finite() { -log } else { 0.0 }
    }

    /// Says that the largest entry is already log 1, so that the row is never re-centred.
    fn extents(&self, row: &[f64], mut report: impl FnMut(usize, Extent)) {
        report(0, Extent { largest: 0.0, ..Extent::of(row.iter().copied()) });
    }

    /// Log-densities are added as they are, without taking out the largest.
    fn load(&self, lanes: &[Likelihoods<'_>], width: usize, rows: &mut [f64], shifts: &mut [f64], _: &mut [f64]) {
        shifts.fill(0.0);
        for (at, log) in rows.iter_mut().enumerate() {
            *log = if at / width < lanes[0].steps() { lanes[0].log(at / width, at % width) } else { 0.0 };
        }
    }
}
