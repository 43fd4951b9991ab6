//! The per-step scaling backend for `hmm-core`.
//!
//! Rows hold probabilities. Before every step a row is multiplied by the power of two that brings its
//! largest entry near 1, which is exact and needs no division and no logarithm.
//!
//! Scaling cannot hold two states whose shares differ by more than the range of a float. The guard
//! in `hmm-core` notices before that matters. Used alone, this backend then returns
//! [`Error::LostState`](hmm_core::Error::LostState); see [`Plan::with_fallback`].
//!
//! ```
//! use hmm_core::{Chain, Symbols, Table, Transitions};
//!
//! let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[0.7, 0.3, 0.3, 0.7])?, None)?;
//! let table = Table::new(2, vec![0.9, 0.2, 0.1, 0.8])?;
//! let scores = hmm_scaled::plan(&chain).score(&[&Symbols::new(&table, &[0, 0, 1, 0, 0])?])?;
//! assert!((scores[0] + 3.3725020443321747).abs() < 1e-12);
//! # Ok::<(), hmm_core::Error>(())
//! ```

use std::marker::PhantomData;

use hmm_core::{Chain, Dense, Domain, Float, Kernel, Plan};

/// Prepares a chain for this backend.
pub fn plan(chain: &Chain) -> Plan {
    let kernel = Scaled::<f64>::new();
    let plan = Plan::new("scaled", chain, kernel);
    // With few states, loops of unknown length would cost more than the arithmetic.
    match chain.states() {
        2 => plan.with_transition::<2, _, _>(kernel, Dense::new),
        3 => plan.with_transition::<3, _, _>(kernel, Dense::new),
        4 => plan.with_transition::<4, _, _>(kernel, Dense::new),
        8 => plan.with_transition::<8, _, _>(kernel, Dense::new),
        _ => plan,
    }
}

/// The scaling kernel: plain arithmetic on floats.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scaled<F>(PhantomData<F>);

impl<F> Scaled<F> {
    /// The kernel.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<F: Float> Kernel for Scaled<F> {
    type Number = F;
    type Cell = F;

    const DOMAIN: Domain = Domain::Linear(F::LIMITS);

    #[inline(always)]
    fn number(&self, probability: f64) -> F {
        F::of(probability)
    }

    #[inline(always)]
    fn value(&self, cell: &F, _lane: usize) -> f64 {
        (*cell).into()
    }

    #[inline(always)]
    fn add(&self, a: F, b: F) -> F {
        a + b
    }

    #[inline(always)]
    fn multiply(&self, a: F, b: F) -> F {
        a * b
    }

    #[inline(always)]
    fn reciprocal(&self, cell: F) -> F {
        let least = F::of(F::LIMITS.smallest_divisor());
        F::of(1.0) / if cell > least { cell } else { least }
    }
}
