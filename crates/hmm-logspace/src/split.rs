//! Log space with the exponentials done in advance: the kernel that takes over when a guard fires.
//!
//! A log `x` is held as `coarse + ln(fine)`, where `coarse` is a multiple of 128. Log-sum-exp then
//! finds every exponential that it needs in a short table, and takes no logarithm until a row is
//! read. The range is that of log space, at a few times the cost of scalar scaling.

use hmm_core::{Block, Buffer, Direction, Domain, Feed, Kernel, Ledger, Step, SumKernel, Transitions};

use crate::long::Long;

const UNIT: f64 = 128.0;
/// `exp(UNIT · k)` for k from −5 to 3. The products of fine parts that meet them are within e^±300.
const POWERS: [f64; 9] = [1.1259823474166023e-278, 4.377491037053051e-223, 1.7018408701917146e-167, 6.616261056709485e-112, 2.572209372642415e-56, 1.0, 3.887708405994595e55, 1.5114276650041035e111, 5.875990038289236e166];
/// Fine parts are brought back once they leave about e^±92.
const FINE_RANGE: std::ops::Range<f64> = 1e-40..1e40;

/// `exp(coarse) · fine`. Probability zero has a coarse part of −∞ and a fine part of 0.
#[derive(Clone, Copy)]
pub struct Number {
    coarse: Long<f64>,
    fine: f64,
}

impl Number {
    const ZERO: Number = Number { coarse: Long { head: f64::NEG_INFINITY, tail: 0.0 }, fine: 0.0 };

    #[inline(always)]
    fn plain(fine: f64) -> Self {
        Self { coarse: Long::of(0.0), fine }
    }

    #[inline(always)]
    fn of_log(log: f64) -> Self {
        if log.abs() < 0.5 * UNIT {
            return Self::plain(libm::exp(log));
        }
        let coarse = libm::rint(log / UNIT) * UNIT;
        if log.is_finite() { Self { coarse: Long::of(coarse), fine: libm::exp(log - coarse) } } else { Self::ZERO }
    }

    #[inline(always)]
    fn of(probability: f64, log: f64) -> Self {
        if FINE_RANGE.contains(&probability) { Self::plain(probability) } else { Self::of_log(log) }
    }

    fn log(self) -> Long<f64> {
        self.coarse.plus(Long::of(libm::log(self.fine)))
    }

    /// For a number that is at most about 1.
    #[inline(always)]
    fn probability(self) -> f64 {
        self.fine * power(self.coarse.head + self.coarse.tail)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let coarse = if other.coarse.head == 0.0 { self.coarse } else { self.coarse.plus(other.coarse) };
        Self { coarse, fine: self.fine * other.fine }
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        if self.coarse == other.coarse {
            return Self { fine: self.fine + other.fine, ..self };
        }
        let (high, low) = if self.coarse > other.coarse { (self, other) } else { (other, self) };
        let gap = (low.coarse.head - high.coarse.head) + (low.coarse.tail - high.coarse.tail);
        Self { fine: high.fine + low.fine * power(gap), ..high }
    }

    #[inline(always)]
    fn tidy(self) -> Self {
        if FINE_RANGE.contains(&self.fine) || self.fine == 0.0 { self } else { self.shifted() }
    }

    #[cold]
    fn shifted(self) -> Self {
        let shift = if self.fine < 1.0 { -UNIT } else { UNIT };
        Self { coarse: self.coarse.plus(Long::of(shift)), fine: self.fine * power(-shift) }.tidy()
    }
}

/// The exponential of a coarse part, or 0 where that makes any product of fine parts negligible.
#[inline(always)]
fn power(coarse: f64) -> f64 {
    if coarse >= -5.0 * UNIT { POWERS[((coarse / UNIT + 5.0) as usize).min(POWERS.len() - 1)] } else { 0.0 }
}

/// The kernel.
pub struct SplitLog {
    /// For each direction and state, the edges that feed it.
    feeds: [Vec<Box<[(u32, Number)]>>; 2],
}

impl SplitLog {
    /// Prepares the kernel for one matrix.
    pub fn new(transitions: &Transitions) -> Self {
        let feeds = |direction, state| {
            let edges = transitions.feeding(direction, state);
            (0..edges.states.len()).map(|at| (edges.states[at], Number::of(edges.weights[at], edges.logs[at]))).collect()
        };
        let directions = [Direction::Forward, Direction::Backward];
        Self { feeds: directions.map(|direction| (0..transitions.states()).map(|state| feeds(direction, state)).collect()) }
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
            let terms = edges.iter().map(|&(other, edge)| weighed[other as usize].times(edge));
            *sum = terms.reduce(Number::plus).unwrap_or(Number::ZERO);
        }
    }

    fn rescale(&self, carried: &mut Self::Row, ledger: &mut Ledger) {
        let top = Long::top(carried.iter().map(|number| number.coarse));
        carried.iter_mut().for_each(|number| number.coarse = number.coarse.plus(top.negated()));
        ledger.credit(0, top.head);
        ledger.credit(0, top.tail);
    }
}

impl Kernel for SplitLog {
    const DOMAIN: Domain = Domain::Log;
    const LONGEST_INTERVAL: usize = 64;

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

    fn load(&self, feed: &Feed<'_>, buffers: &mut [Buffer], weights: &mut [Self::Row], _: &mut Ledger) {
        let Some(block) = feed.block(0, &mut buffers[0]) else { return };
        for (step, row) in weights.iter_mut().enumerate() {
            if let Block::Indexed { table, index } = block {
                let first = index[step] as usize * row.len();
                let terms = table.probabilities()[first..].iter().zip(&table.logs()[first..]);
                row.iter_mut().zip(terms).for_each(|(number, (&p, &log))| *number = Number::of(p, log));
            } else {
                row.iter_mut().enumerate().for_each(|(state, number)| *number = Number::of_log(block.log(step, state)));
            }
        }
    }
}

impl SumKernel for SplitLog {
    #[inline]
    fn marginal(&self, forward: &mut Self::Row, backward: &Self::Row, posterior: &mut Self::Row, ledger: &mut Ledger) {
        let products = forward.iter().zip(backward).map(|(alpha, &beta)| alpha.times(beta));
        let overlap = products.fold(Number::ZERO, Number::plus).tidy();
        ledger.lower_overlap(0, overlap.coarse.head);
        if overlap.fine > 0.0 {
            let inverse = Number { coarse: overlap.coarse.negated(), fine: 1.0 / overlap.fine };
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
        for (k, power) in (-5..).zip(POWERS) {
            assert!((power / (f64::from(k) * UNIT).exp() - 1.0).abs() <= f64::EPSILON, "k = {k}");
        }
    }
}
