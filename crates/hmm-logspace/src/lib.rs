//! The log-sum-exp backend for `hmm-core`.
//!
//! Rows hold logs, with log 0 = −∞, so no state is ever lost. Each row is re-centred on its largest
//! entry, and what is taken out goes into a compensated sum.
//!
//! A step needs `log Σᵢ exp(xᵢ + log aᵢⱼ)` for every `j`. Taking the row's largest entry out of all of
//! these sums at once leaves N exponentials, a plain matrix product and N logarithms. A sum that comes
//! out too small to trust is done again around its own largest term.
//!
//! ```
//! use hmm_core::{Chain, LogLikelihoods, Transitions};
//!
//! // The second state falls e⁻⁹⁰⁰ behind, and then wins.
//! let chain = Chain::new(&[0.5, 0.5], Transitions::dense(2, &[1.0, 0.0, 0.0, 1.0])?, None)?;
//! let logs = LogLikelihoods::new(2, &[0.0, -900.0, -2000.0, 0.0])?;
//! let scores = hmm_logspace::plan(&chain).score(&[&logs])?;
//! assert!((scores[0] - (0.5f64.ln() - 900.0)).abs() < 1e-12);
//! # Ok::<(), hmm_core::Error>(())
//! ```

mod long;
mod split;

use std::f64::consts::LN_2;

use hmm_core::{Chain, Direction, Domain, Float, Kernel, Ledger, Plan, ScalarMatrix, Step, SumKernel, Transitions};
use long::{Long, exp};
use split::SplitLog;

/// Prepares a chain for this backend.
pub fn plan(chain: &Chain) -> Plan {
    Plan::new("logspace", chain, LogSpace::<f64>::new)
}

/// Makes a plan carry on in log space wherever its guard fires, so that it never loses a state.
pub fn as_fallback(plan: Plan) -> Plan {
    plan.with_fallback(SplitLog::new).with_fallback(LogSpace::<f64>::new)
}

/// The log-sum-exp kernel.
pub struct LogSpace<F> {
    transitions: Transitions,
    matrix: ScalarMatrix<F>,
    trusted: F,
}

/// A row of [`LogSpace`].
pub struct LogRow<F> {
    logs: Vec<Long<F>>,
    /// The exponentials of the logs, or zeros in a row that was set from outside.
    shares: Vec<F>,
}

impl<F: Copy> Clone for LogRow<F> {
    fn clone(&self) -> Self {
        Self { logs: self.logs.clone(), shares: self.shares.clone() }
    }

    fn clone_from(&mut self, other: &Self) {
        self.logs.clone_from(&other.logs);
        self.shares.clone_from(&other.shares);
    }
}

impl<F: Float> LogSpace<F> {
    /// The log of the smallest sum that underflowed terms cannot have harmed.
    const LOG_TRUSTED: f64 = F::LIMITS.trusted as f64 * LN_2;

    /// Prepares the kernel for one matrix.
    pub fn new(transitions: &Transitions) -> Self {
        let trusted = F::of(Self::LOG_TRUSTED).exp();
        Self { transitions: transitions.clone(), matrix: ScalarMatrix::new(transitions), trusted }
    }
}

impl<F: Float> Step for LogSpace<F> {
    type Row = LogRow<F>;

    #[inline]
    fn weigh(&self, carried: &LogRow<F>, weights: &LogRow<F>, weighed: &mut LogRow<F>, ledger: &mut Ledger) {
        for ((log, &carried), &weight) in weighed.logs.iter_mut().zip(&carried.logs).zip(&weights.logs) {
            *log = carried.plus(weight);
        }
        let top = Long::top(weighed.logs.iter().copied());
        for (log, share) in weighed.logs.iter_mut().zip(&mut weighed.shares) {
            *share = log.relative_to(top);
            *log = log.plus(top.negated());
        }
        ledger.credit(0, top.head.into());
        ledger.credit(0, top.tail.into());
    }

    #[inline]
    fn propagate(&self, direction: Direction, weighed: &LogRow<F>, carried: &mut LogRow<F>) {
        self.matrix.multiply(direction, &weighed.shares, &mut carried.shares);
        for (state, (log, &sum)) in carried.logs.iter_mut().zip(&carried.shares).enumerate() {
            *log = if sum >= self.trusted {
                Long::of(sum.ln())
            } else {
                let edges = self.transitions.feeding(direction, state);
                let term = |(&other, &log): (&u32, &f64)| weighed.logs[other as usize].plus(Long::of(F::of(log)));
                Long::sum_exp(edges.states.iter().zip(edges.logs).map(term))
            };
        }
    }
}

impl<F: Float> Kernel for LogSpace<F> {
    const DOMAIN: Domain = Domain::Log;

    fn row(&self) -> LogRow<F> {
        let states = self.transitions.states();
        LogRow { logs: vec![Long::zero_probability(); states], shares: vec![F::of(0.0); states] }
    }

    #[inline]
    fn set(&self, row: &mut LogRow<F>, _: usize, values: &[f64]) {
        row.logs.iter_mut().zip(values).for_each(|(log, &value)| *log = Long::of(F::of(value)));
        row.shares.fill(F::of(0.0));
    }

    #[inline]
    fn get(&self, row: &LogRow<F>, _: usize, values: &mut [f64]) {
        values.iter_mut().zip(&row.logs).for_each(|(value, log)| *value = log.head.into());
    }

    fn get_residues(&self, row: &LogRow<F>, _: usize, residues: &mut Vec<f64>) {
        if row.logs.iter().any(|log| log.is_possible() && log.head.into() < Self::LOG_TRUSTED) {
            residues.extend(row.logs.iter().map(|log| log.tail.into()));
        }
    }

    fn set_residues(&self, row: &mut LogRow<F>, _: usize, residues: &[f64]) {
        row.logs.iter_mut().zip(residues).for_each(|(log, &residue)| log.tail = F::of(residue));
    }
}

impl<F: Float> SumKernel for LogSpace<F> {
    #[inline]
    fn marginal(&self, forward: &mut LogRow<F>, backward: &LogRow<F>, posterior: &mut LogRow<F>, ledger: &mut Ledger) {
        let plain =
            forward.shares.iter().zip(&backward.shares).fold(F::of(0.0), |sum, (&alpha, &beta)| sum + alpha * beta);
        if plain >= self.trusted {
            for ((share, alpha), &beta) in posterior.logs.iter_mut().zip(&mut forward.shares).zip(&backward.shares) {
                *alpha = *alpha / plain;
                *share = Long::of(*alpha * beta);
            }
            return;
        }
        for ((log, &alpha), &beta) in posterior.logs.iter_mut().zip(&forward.logs).zip(&backward.logs) {
            *log = alpha.plus(beta);
        }
        let top = Long::top(posterior.logs.iter().copied());
        posterior.logs.iter_mut().for_each(|log| *log = Long::of(log.relative_to(top)));
        let total = posterior.logs.iter().fold(F::of(0.0), |sum, share| sum + share.head);
        let overlap = top.plus(Long::of(total.ln()));
        ledger.lower_overlap(0, overlap.head.into());
        if overlap.is_possible() {
            posterior.logs.iter_mut().for_each(|share| share.head = share.head / total);
            forward.logs.iter_mut().for_each(|log| *log = log.plus(overlap.negated()));
            // Without shares, `count` goes by the logs.
            forward.shares.fill(F::of(0.0));
        }
    }

    fn count(&self, from: &[LogRow<F>], to: &[LogRow<F>], counts: &mut [f64], _: &mut Vec<f64>) {
        for (from, to) in from.iter().zip(to) {
            if from.shares.iter().any(|&share| share > F::of(0.0)) {
                self.matrix.add_pairs(&from.shares, &to.shares, counts);
                continue;
            }
            let mut counts = counts.iter_mut();
            for (state, &alpha) in from.logs.iter().enumerate() {
                let edges = self.transitions.outgoing(state);
                for ((&next, &log), count) in edges.states.iter().zip(edges.logs).zip(&mut counts) {
                    *count += exp(alpha.plus(to.logs[next as usize]).head + F::of(log)).into();
                }
            }
        }
    }
}
