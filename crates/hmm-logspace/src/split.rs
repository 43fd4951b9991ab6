//! Log space with the exponentials done in advance: the first kernel to take over when a guard fires.
//!
//! A log `x` is held as `128 · coarse + ln(fine)` with a whole number `coarse`. Log-sum-exp then finds
//! every exponential that it needs in a short table, and takes no logarithm until a row is read. Logs
//! beyond ±10¹² are left to [`LogSpace`](crate::LogSpace).

use hmm_core::{Block, Buffer, Direction, Domain, Feed, Kernel, Ledger, Step, SumKernel, Table, Transitions};

use crate::long::Long;

const UNIT: f64 = 128.0;
/// `exp(UNIT · k)` for k from −5 to 3, after a 0 for anything lower. The products of fine parts that
/// meet them are within e^±300.
const POWERS: [f64; 10] = [
    0.0,
    1.1259823474166023e-278,
    4.377491037053051e-223,
    1.7018408701917146e-167,
    6.616261056709485e-112,
    2.572209372642415e-56,
    1.0,
    3.887708405994595e55,
    1.5114276650041035e111,
    5.875990038289236e166,
];
/// Fine parts are brought back once they leave about e^±92.
const FINE_RANGE: std::ops::Range<f64> = 1e-40..1e40;

/// `exp(UNIT · coarse) · fine`.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    coarse: i64,
    fine: f64,
}

impl Number {
    /// Below every other number, and three of them can be multiplied without overflow.
    const ZERO: Number = Number { coarse: i64::MIN / 4, fine: 0.0 };

    #[inline(always)]
    fn of_log(log: f64) -> Self {
        let coarse = (log / UNIT - 0.5) as i64;
        if log.abs() <= SplitLog::LARGEST_LOG {
            Self { coarse, fine: libm::exp(log - UNIT * coarse as f64) }.tidy()
        } else {
            Self::ZERO
        }
    }

    #[inline(always)]
    fn of(probability: f64, log: f64) -> Self {
        if probability >= FINE_RANGE.start { Self { coarse: 0, fine: probability } } else { Self::of_log(log) }
    }

    fn log(self) -> Long<f64> {
        Long::of(UNIT * self.coarse as f64).plus(Long::of(libm::log(self.fine)))
    }

    /// For a number that is at most about 1.
    #[inline(always)]
    fn probability(self) -> f64 {
        self.fine * power(self.coarse)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self { coarse: self.coarse + other.coarse, fine: self.fine * other.fine }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        match self.coarse - other.coarse {
            0 => Self { fine: self.fine + other.fine, ..self },
            gap @ 1.. => Self { fine: self.fine + other.fine * power(-gap), ..self },
            gap => Self { fine: other.fine + self.fine * power(gap), ..other },
        }
    }

    #[inline(always)]
    fn tidy(mut self) -> Self {
        while !FINE_RANGE.contains(&self.fine) {
            if self.fine == 0.0 {
                return Self::ZERO;
            }
            let shift = if self.fine < 1.0 { -1 } else { 1 };
            self = Self { coarse: self.coarse + shift, fine: self.fine * power(-shift) };
        }
        self
    }
}

#[inline(always)]
fn power(coarse: i64) -> f64 {
    POWERS[(coarse.clamp(-6, 3) + 6) as usize]
}

fn is_too_large(log: &f64) -> bool {
    log.is_finite() && log.abs() > SplitLog::LARGEST_LOG
}

/// The state at the other end of each edge, and its weight.
type Edges = Box<[(u32, Number)]>;

/// The kernel.
pub(crate) struct SplitLog {
    /// For each direction and state, the edges that feed it.
    feeds: [Vec<Edges>; 2],
    /// Whether an edge is beyond the range of a number.
    overflows: bool,
}

impl SplitLog {
    /// Prepares the kernel for one matrix.
    pub fn new(transitions: &Transitions) -> Self {
        let feeds = |direction, state| {
            let edges = transitions.feeding(direction, state);
            (0..edges.states.len())
                .map(|at| (edges.states[at], Number::of(edges.weights[at], edges.logs[at])))
                .collect()
        };
        let directions = [Direction::Forward, Direction::Backward];
        Self {
            overflows: (0..transitions.states()).any(|state| transitions.outgoing(state).logs.iter().any(is_too_large)),
            feeds: directions.map(|direction| (0..transitions.states()).map(|state| feeds(direction, state)).collect()),
        }
    }
}

impl Step for SplitLog {
    type Row = Vec<Number>;

    #[inline]
    fn weigh(&self, carried: &Self::Row, weights: &Self::Row, weighed: &mut Self::Row, _: &mut Ledger) {
        for ((weighed, carried), &weight) in weighed.iter_mut().zip(carried).zip(weights) {
            *weighed = carried.times(weight).tidy();
        }
    }

    #[inline]
    fn propagate(&self, direction: Direction, weighed: &Self::Row, carried: &mut Self::Row) {
        for (sum, edges) in carried.iter_mut().zip(&self.feeds[direction as usize]) {
            let term = |&(other, edge): &(u32, Number)| weighed[other as usize].times(edge);
            *sum = match &edges[..] {
                // Left-to-right chains, which are what comes here, mostly stay or move on by one.
                [first, second] => term(first).plus(term(second)),
                edges => edges.iter().map(term).reduce(Number::plus).unwrap_or(Number::ZERO),
            };
        }
    }

    fn rescale(&self, carried: &mut Self::Row, ledger: &mut Ledger) {
        let living = carried.iter().filter(|number| number.fine > 0.0);
        let top = living.map(|number| number.coarse).max().unwrap_or(0);
        carried.iter_mut().for_each(|number| number.coarse -= top);
        ledger.credit(0, UNIT * top as f64);
    }
}

impl Kernel for SplitLog {
    const DOMAIN: Domain = Domain::Log;
    const LONGEST_INTERVAL: usize = 64;
    const LARGEST_LOG: f64 = 1e12;

    fn row(&self) -> Self::Row {
        vec![Number::ZERO; self.feeds[0].len()]
    }

    fn set(&self, row: &mut Self::Row, _: usize, values: &[f64]) {
        row.iter_mut().zip(values).for_each(|(number, &log)| *number = Number::of_log(log));
    }

    fn get(&self, row: &Self::Row, _: usize, values: &mut [f64]) {
        values.iter_mut().zip(row).for_each(|(value, number)| *value = number.log().head);
    }

    fn get_residues(&self, row: &Self::Row, _: usize, residues: &mut Vec<f64>) {
        residues.extend(row.iter().map(|number| number.log().tail));
    }

    fn set_residues(&self, row: &mut Self::Row, _: usize, residues: &[f64]) {
        row.iter_mut().zip(residues).for_each(|(number, &log)| *number = number.times(Number::of_log(log)).tidy());
    }

    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [Self::Row], ledger: &mut Ledger) {
        let Some(block) = feed.block(0, &mut buffers[0]) else { return };
        if self.overflows || matches!(block, Block::Logs { logs, .. } if logs.iter().any(is_too_large)) {
            ledger.give_up(0);
        }
        for (step, row) in weights.iter_mut().enumerate() {
            row.iter_mut().enumerate().for_each(|(state, number)| *number = Number::of_log(block.log(step, state)));
        }
    }

    #[inline]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, weights: &mut Self::Row) {
        let first = symbol(0) * weights.len();
        let terms = table.probabilities()[first..].iter().zip(&table.logs()[first..]);
        if table.smallest() >= FINE_RANGE.start {
            weights.iter_mut().zip(terms).for_each(|(number, (&fine, _))| *number = Number { coarse: 0, fine });
        } else {
            weights.iter_mut().zip(terms).for_each(|(number, (&p, &log))| *number = Number::of(p, log));
        }
    }
}

impl SumKernel for SplitLog {
    #[inline]
    fn marginal(&self, forward: &mut Self::Row, backward: &Self::Row, posterior: &mut Self::Row, ledger: &mut Ledger) {
        let products = forward.iter().zip(backward).map(|(alpha, &beta)| alpha.times(beta));
        let overlap = products.fold(Number::ZERO, Number::plus).tidy();
        ledger.lower_overlap(0, if overlap.fine > 0.0 { 0.0 } else { f64::NEG_INFINITY });
        if overlap.fine > 0.0 {
            let inverse = Number { coarse: -overlap.coarse, fine: 1.0 / overlap.fine };
            for ((posterior, alpha), &beta) in posterior.iter_mut().zip(forward).zip(backward) {
                *alpha = alpha.times(inverse).tidy();
                posterior.fine = alpha.times(beta).probability();
            }
        }
    }

    fn count(&self, from: &[Self::Row], to: &[Self::Row], counts: &mut [f64], _: &mut Vec<f64>) {
        for (from, to) in from.iter().zip(to) {
            let mut counts = counts.iter_mut();
            for (alpha, edges) in from.iter().zip(&self.feeds[Direction::Backward as usize]) {
                for (&(next, edge), count) in edges.iter().zip(&mut counts) {
                    *count += alpha.times(to[next as usize]).times(edge).probability();
                }
            }
        }
    }

    fn unload(&self, rows: &[Self::Row], _: usize, targets: &[std::ops::Range<usize>], out: &mut [f64]) {
        out[targets[0].clone()].iter_mut().zip(rows.iter().flatten()).for_each(|(share, number)| *share = number.fine);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_holds_the_exponentials() {
        for (k, power) in (-5..).zip(&POWERS[1..]) {
            assert!((power / (f64::from(k) * UNIT).exp() - 1.0).abs() <= f64::EPSILON, "k = {k}");
        }
    }
}
