//! Plain products, as the recursions are first written down.

use hmm_core::{Domain, Extent, Kernel, Likelihoods};

use super::unguarded::Unguarded;

/// Floats that are never scaled.
#[derive(Clone, Copy)]
pub(super) struct Naive;

impl Kernel for Naive {
    type Number = f64;
    type Cell = f64;

    const DOMAIN: Domain = Unguarded::DOMAIN;
    const LONGEST_INTERVAL: usize = 1024;

    #[inline(always)]
    fn number(&self, probability: f64) -> f64 {
        probability
    }

    #[inline(always)]
    fn value(&self, cell: &f64, _lane: usize) -> f64 {
        *cell
    }

    #[inline(always)]
    fn add(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn multiply(&self, a: f64, b: f64) -> f64 {
        a * b
    }

    #[inline(always)]
    fn reciprocal(&self, cell: f64) -> f64 {
        Unguarded.reciprocal(cell)
    }

    /// Says that the largest entry is already 1, so that the row is left alone.
    fn extents(&self, row: &[f64], mut report: impl FnMut(usize, Extent)) {
        report(0, Extent { largest: 1.0, ..Extent::of(row.iter().copied()) });
    }

    /// Densities are exponentiated as they are, without taking out the largest.
    fn load(&self, lanes: &[Likelihoods<'_>], width: usize, rows: &mut [f64], shifts: &mut [f64], _: &mut [f64]) {
        shifts.fill(0.0);
        for (at, weight) in rows.iter_mut().enumerate() {
            *weight = if at / width < lanes[0].steps() { libm::exp(lanes[0].log(at / width, at % width)) } else { 1.0 };
        }
    }
}
