//! Scaling as textbooks give it.

use hmm_core::{Domain, Kernel, Limits};

/// Scaling whose guard never fires. **It can be silently wrong**, which is what it is for.
#[derive(Clone, Copy, Debug)]
pub struct Unguarded;

impl Kernel for Unguarded {
    type Number = f64;
    type Cell = f64;

    // No product is ever this small, as far as the guard can tell.
    const DOMAIN: Domain = Domain::Linear(Limits { exact: i32::MIN / 2, trusted: i32::MIN / 2, ..Limits::DOUBLE });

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
        1.0 / cell.max(f64::MIN_POSITIVE)
    }
}
