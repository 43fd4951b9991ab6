//! The per-step scaling backend for `hmm-core`.
//!
//! Rows hold probabilities. Before every step a row is multiplied by the power of two that brings its
//! largest entry near 1, which is exact and needs no division and no logarithm.
//!
//! Scaling cannot hold two states whose shares differ by more than the range of a float. The guard
//! in [`Ledger`] notices before that matters. Used alone, this backend then returns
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

use hmm_core::ScalarMatrix;
use hmm_core::{Chain, Direction, Domain, Extent, Float, Kernel, Ledger, Plan, Step, SumKernel, Transitions};

/// Prepares a chain for this backend.
pub fn plan(chain: &Chain) -> Plan {
    Plan::new("scaled", chain, Scaled::<f64>::new)
}

/// The scaling kernel.
pub struct Scaled<F> {
    states: usize,
    matrix: ScalarMatrix<F>,
}

impl<F: Float> Scaled<F> {
    /// Prepares the kernel for one matrix.
    pub fn new(transitions: &Transitions) -> Self {
        Self { states: transitions.states(), matrix: ScalarMatrix::new(transitions) }
    }
}

impl<F: Float> Step for Scaled<F> {
    type Row = Vec<F>;

    #[inline]
    fn weigh(&self, carried: &Vec<F>, weights: &Vec<F>, weighed: &mut Vec<F>, _: &mut Ledger) {
        for ((weighed, &carried), &weight) in weighed.iter_mut().zip(carried).zip(weights) {
            *weighed = carried * weight;
        }
    }

    #[inline]
    fn propagate(&self, direction: Direction, weighed: &Vec<F>, carried: &mut Vec<F>) {
        self.matrix.multiply(direction, weighed, carried);
    }

    #[inline]
    fn rescale(&self, carried: &mut Vec<F>, ledger: &mut Ledger) {
        let factor = F::of(ledger.rescale(0, Extent::of(carried.iter().map(|&share| share.into()))));
        carried.iter_mut().for_each(|share| *share *= factor);
    }
}

impl<F: Float> Kernel for Scaled<F> {
    const DOMAIN: Domain = Domain::Linear(F::LIMITS);

    fn row(&self) -> Vec<F> {
        vec![F::of(0.0); self.states]
    }

    #[inline]
    fn set(&self, row: &mut Vec<F>, _: usize, values: &[f64]) {
        row.iter_mut().zip(values).for_each(|(entry, &value)| *entry = F::of(value));
    }

    #[inline]
    fn get(&self, row: &Vec<F>, _: usize, values: &mut [f64]) {
        values.iter_mut().zip(row).for_each(|(value, &entry)| *value = entry.into());
    }
}

impl<F: Float> SumKernel for Scaled<F> {
    #[inline]
    fn marginal(&self, forward: &mut Vec<F>, backward: &Vec<F>, posterior: &mut Vec<F>, ledger: &mut Ledger) {
        let overlap: f64 =
            forward.iter().zip(backward).fold(F::of(0.0), |sum, (&alpha, &beta)| sum + alpha * beta).into();
        ledger.lower_overlap(0, overlap);
        let factor = F::of(1.0 / overlap.max(ledger.trusted()));
        for ((posterior, alpha), &beta) in posterior.iter_mut().zip(forward).zip(backward) {
            *alpha *= factor;
            *posterior = *alpha * beta;
        }
    }

    fn count(&self, from: &[Vec<F>], to: &[Vec<F>], counts: &mut [f64], _: &mut Vec<f64>) {
        from.iter().zip(to).for_each(|(from, to)| self.matrix.add_pairs(from, to, counts));
    }
}
