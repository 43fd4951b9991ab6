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

use hmm_core::{Chain, Direction, Domain, Extent, Float, Kernel, Ledger, Plan, Step, SumKernel, Transitions};
use hmm_core::{ScalarMatrix, ScalarRow};

/// Prepares a chain for this backend.
pub fn plan(chain: &Chain) -> Plan {
    // With few states, loops of unknown length would cost more than the arithmetic.
    match chain.states() {
        2 => Plan::new("scaled", chain, |matrix| Scaled::with_row(matrix, [0.0; 2])),
        3 => Plan::new("scaled", chain, |matrix| Scaled::with_row(matrix, [0.0; 3])),
        4 => Plan::new("scaled", chain, |matrix| Scaled::with_row(matrix, [0.0; 4])),
        8 => Plan::new("scaled", chain, |matrix| Scaled::with_row(matrix, [0.0; 8])),
        _ => Plan::new("scaled", chain, Scaled::<f64>::new),
    }
}

/// The scaling kernel.
pub struct Scaled<F, R = Vec<F>> {
    matrix: ScalarMatrix<F>,
    zeros: R,
}

impl<F: Float> Scaled<F> {
    /// Prepares the kernel for one matrix.
    pub fn new(transitions: &Transitions) -> Self {
        Self::with_row(transitions, vec![F::of(0.0); transitions.states()])
    }
}

impl<F: Float, R> Scaled<F, R> {
    fn with_row(transitions: &Transitions, zeros: R) -> Self {
        Self { matrix: ScalarMatrix::new(transitions), zeros }
    }
}

impl<F: Float, R: ScalarRow<F>> Step for Scaled<F, R> {
    type Row = R;

    #[inline(always)]
    fn weigh(&self, carried: &R, weights: &R, weighed: &mut R, _: &mut Ledger) {
        for ((weighed, &carried), &weight) in weighed.as_mut().iter_mut().zip(carried.as_ref()).zip(weights.as_ref()) {
            *weighed = carried * weight;
        }
    }

    #[inline(always)]
    fn propagate(&self, direction: Direction, weighed: &R, carried: &mut R) {
        self.matrix.multiply(direction, weighed.as_ref(), carried.as_mut());
    }

    #[inline(always)]
    fn rescale(&self, carried: &mut R, ledger: &mut Ledger) {
        let factor = F::of(ledger.rescale(0, Extent::of(carried.as_ref().iter().map(|&share| share.into()))));
        carried.as_mut().iter_mut().for_each(|share| *share *= factor);
    }
}

impl<F: Float, R: ScalarRow<F>> Kernel for Scaled<F, R> {
    const DOMAIN: Domain = Domain::Linear(F::LIMITS);

    fn row(&self) -> R {
        self.zeros.clone()
    }

    #[inline(always)]
    fn set(&self, row: &mut R, _: usize, values: &[f64]) {
        let row = row.as_mut();
        let values = &values[..row.len()];
        row.iter_mut().zip(values).for_each(|(entry, &value)| *entry = F::of(value));
    }

    #[inline(always)]
    fn get(&self, row: &R, _: usize, values: &mut [f64]) {
        values.iter_mut().zip(row.as_ref()).for_each(|(value, &entry)| *value = entry.into());
    }
}

impl<F: Float, R: ScalarRow<F>> SumKernel for Scaled<F, R> {
    #[inline(always)]
    fn marginal(&self, forward: &mut R, backward: &R, posterior: &mut R, ledger: &mut Ledger) {
        let (forward, backward, posterior) = (forward.as_mut(), backward.as_ref(), posterior.as_mut());
        let overlap: f64 =
            forward.iter().zip(backward).fold(F::of(0.0), |sum, (&alpha, &beta)| sum + alpha * beta).into();
        ledger.lower_overlap(0, overlap);
        let factor = F::of(1.0 / overlap.max(ledger.trusted()));
        for ((posterior, alpha), &beta) in posterior.iter_mut().zip(forward).zip(backward) {
            *alpha *= factor;
            *posterior = *alpha * beta;
        }
    }

    fn count(&self, from: &[R], to: &[R], counts: &mut [f64], _: &mut Vec<f64>) {
        from.iter().zip(to).for_each(|(from, to)| self.matrix.add_pairs(from.as_ref(), to.as_ref(), counts));
    }
}
