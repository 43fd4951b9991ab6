//! Arithmetic on logs.

use std::marker::PhantomData;

use hmm_core::{Domain, Float, Kernel, LongLog};

/// The log-sum-exp kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogSpace<F>(PhantomData<F>);

/// A log, and its exponential if that is at hand.
#[derive(Clone, Copy, Debug)]
pub struct LogCell<F> {
    pub(crate) log: LongLog<F>,
    /// `exp(log)`, or 0 in every cell of a row that has none.
    pub(crate) share: F,
}

impl<F: Float> LogCell<F> {
    #[inline(always)]
    pub(crate) fn of(log: LongLog<F>) -> Self {
        Self { log, share: F::of(0.0) }
    }
}

impl<F> LogSpace<F> {
    /// The kernel.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

/// The smallest sum of shares that underflowed terms cannot have harmed.
#[inline(always)]
pub(crate) fn trusted<F: Float>() -> F {
    F::of(F::LIMITS.smallest_divisor())
}

impl<F: Float> Kernel for LogSpace<F> {
    type Number = LogCell<F>;
    type Cell = LogCell<F>;

    const DOMAIN: Domain = Domain::Log;
    /// [`LogSpace::weigh`] leaves nothing to rescale.
    const LONGEST_INTERVAL: usize = usize::MAX;

    #[inline(always)]
    fn number(&self, log: f64) -> LogCell<F> {
        LogCell::of(LongLog::of(F::of(log)))
    }

    #[inline(always)]
    fn value(&self, cell: &LogCell<F>, _lane: usize) -> f64 {
        cell.log.head.into()
    }

    #[inline(always)]
    fn residue(&self, cell: &LogCell<F>) -> Option<f64> {
        Some(cell.log.tail.into())
    }

    #[inline]
    fn add(&self, a: LogCell<F>, b: LogCell<F>) -> LogCell<F> {
        // Most sums start from a probability of 0.
        match (a.log.is_possible(), b.log.is_possible()) {
            (true, true) => LogCell::of(LongLog::sum_exp([a.log, b.log].into_iter())),
            (true, false) => LogCell::of(a.log),
            (false, _) => LogCell::of(b.log),
        }
    }

    #[inline(always)]
    fn multiply(&self, a: LogCell<F>, b: LogCell<F>) -> LogCell<F> {
        LogCell::of(a.log.plus(b.log))
    }

    #[inline(always)]
    fn reciprocal(&self, cell: LogCell<F>) -> LogCell<F> {
        if cell.log.is_possible() { LogCell::of(cell.log.negated()) } else { self.number(0.0) }
    }

    /// Only a posterior from [`LogSpace::marginal`] comes here with a share, and that is its probability.
    #[inline(always)]
    fn probability(&self, cell: &LogCell<F>) -> f64 {
        let from_log = || cell.log.relative_to(LongLog::of(F::of(0.0)));
        if cell.log.is_possible() { from_log().into() } else { cell.share.into() }
    }

    /// Also re-centres the row, and takes the exponentials that the next matrix product needs.
    #[inline]
    fn weigh(&self, predicted: &[LogCell<F>], row: &mut [LogCell<F>]) -> Option<LongLog> {
        for (cell, before) in row.iter_mut().zip(predicted) {
            cell.log = before.log.plus(cell.log);
        }
        let top = LongLog::top(row.iter().map(|cell| cell.log));
        for cell in row {
            cell.share = cell.log.relative_to(top);
            cell.log = cell.log.plus(top.negated());
        }
        Some(LongLog { head: top.head.into(), tail: top.tail.into() })
    }

    /// Goes by the shares if they will do, which costs no exponential. α's logs are then left undivided.
    #[inline]
    fn marginal(&self, alpha: &mut [LogCell<F>], beta: &[LogCell<F>], gamma: &mut [LogCell<F>]) -> LogCell<F> {
        let total = alpha.iter().zip(beta).fold(F::of(0.0), |sum, (alpha, beta)| sum + alpha.share * beta.share);
        if total >= trusted() {
            for ((gamma, alpha), beta) in gamma.iter_mut().zip(alpha).zip(beta) {
                alpha.share = alpha.share / total;
                *gamma = LogCell { log: LongLog::impossible(), share: alpha.share * beta.share };
            }
            return self.number(0.0);
        }
        let normaliser =
            LogCell::of(LongLog::sum_exp(alpha.iter().zip(beta).map(|(alpha, beta)| alpha.log.plus(beta.log))));
        let factor = self.reciprocal(normaliser);
        for ((gamma, alpha), &beta) in gamma.iter_mut().zip(alpha).zip(beta) {
            *alpha = self.multiply(*alpha, factor);
            *gamma = self.multiply(*alpha, beta);
        }
        normaliser
    }
}
