//! The scalar kernels for Viterbi, which every backend has.

use crate::kernel::Kernel;
use crate::numerics::{Domain, LongLog};

/// Max and + on logs.
#[derive(Clone, Copy, Debug)]
pub struct MaxPlus;

impl Kernel for MaxPlus {
    type Number = f64;
    type Cell = f64;

    const DOMAIN: Domain = Domain::MaxPlus;
    /// Further behind the leader than this, states could be put in the wrong order by more than 10⁻⁹.
    const DEEPEST_LOG: f64 = (1 << 20) as f64;

    #[inline(always)]
    fn number(&self, log: f64) -> f64 {
        log
    }

    #[inline(always)]
    fn value(&self, log: &f64, _lane: usize) -> f64 {
        *log
    }

    #[inline(always)]
    fn add(&self, a: f64, b: f64) -> f64 {
        if a > b { a } else { b }
    }

    #[inline(always)]
    fn multiply(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn reciprocal(&self, log: f64) -> f64 {
        -self.add(log, f64::MIN)
    }
}

/// Max and + on logs in two parts, which keep the order of states that an outlier has put far behind.
#[derive(Clone, Copy)]
pub(crate) struct LongMaxPlus;

impl Kernel for LongMaxPlus {
    type Number = LongLog;
    type Cell = LongLog;

    const DOMAIN: Domain = Domain::MaxPlus;
    const REGISTERS: usize = 4;

    #[inline]
    fn number(&self, log: f64) -> LongLog {
        LongLog::of(log)
    }

    #[inline]
    fn value(&self, log: &LongLog, _lane: usize) -> f64 {
        log.head
    }

    #[inline]
    fn residue(&self, log: &LongLog) -> Option<f64> {
        Some(log.tail)
    }

    #[inline]
    fn add(&self, a: LongLog, b: LongLog) -> LongLog {
        if a > b { a } else { b }
    }

    #[inline]
    fn multiply(&self, a: LongLog, b: LongLog) -> LongLog {
        a.plus(b)
    }

    #[inline]
    fn reciprocal(&self, log: LongLog) -> LongLog {
        if log.is_possible() { log.negated() } else { LongLog::of(0.0) }
    }
}
