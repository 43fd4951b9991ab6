//! Log space with the exponentials done in advance: the first kernel to take over when a guard fires.
//!
//! A log `x` is held as `128 · coarse + ln(fine)` with a whole number `coarse`. Log-sum-exp then finds
//! every exponential that it needs in a short table, and takes no logarithm until a row is read. Logs
//! beyond ±10¹² are left to [`LogSpace`](crate::LogSpace).

use hmm_core::{Domain, Extent, Kernel, LongLog, Table};

const UNIT: f64 = 128.0;
/// Up to here, `UNIT · coarse` is exact. A row that has sunk for a whole block is still well within it.
const LARGEST_LOG: f64 = 1e17;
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
const LOWEST_FINE_LOG: f64 = -92.0;

/// `exp(UNIT · coarse) · fine`.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    coarse: i64,
    fine: f64,
}

impl Number {
    /// Below every other number, as a sum needs any zero to be. Three of them can be multiplied without overflow.
    const ZERO: Number = Number { coarse: i64::MIN / 4, fine: 0.0 };

    #[inline(always)]
    fn of_log(log: f64) -> Self {
        let coarse = (log / UNIT - 0.5) as i64;
        if log.abs() <= LARGEST_LOG {
            Self { coarse, fine: libm::exp(log - UNIT * coarse as f64) }.tidy()
        } else {
            Self::ZERO
        }
    }

    #[inline(always)]
    fn of(probability: f64, log: f64) -> Self {
        if probability >= FINE_RANGE.start { Self { coarse: 0, fine: probability } } else { Self::of_log(log) }
    }

    fn log(self) -> LongLog {
        LongLog::of(UNIT * self.coarse as f64).plus(LongLog::of(libm::log(self.fine)))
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
            gap @ 1..=5 => Self { fine: self.fine + other.fine * power(-gap), ..self },
            gap @ -5..0 => Self { fine: other.fine + self.fine * power(gap), ..other },
            6.. => self,
            _ => other,
        }
    }

    #[inline(always)]
    fn tidy(self) -> Self {
        // Positive floats are ordered as their bits are, so one comparison tests both ends of the range.
        let (low, high) = (FINE_RANGE.start.to_bits(), FINE_RANGE.end.to_bits());
        if self.fine.to_bits().wrapping_sub(low) < high - low {
            return self;
        }
        std::hint::cold_path();
        self.shifted_into_range()
    }

    #[inline]
    fn shifted_into_range(mut self) -> Self {
        while !FINE_RANGE.contains(&self.fine) {
            if self.fine == 0.0 || self.fine.is_nan() {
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

/// The kernel.
#[derive(Clone, Copy)]
pub(crate) struct SplitLog;

impl Kernel for SplitLog {
    type Number = Number;
    type Cell = Number;

    const DOMAIN: Domain = Domain::Log;
    const LONGEST_INTERVAL: usize = 64;
    const DEEPEST_LOG: f64 = 1e12;

    #[inline(always)]
    fn number(&self, log: f64) -> Number {
        Number::of_log(log)
    }

    #[inline(always)]
    fn weight(&self, probability: f64, log: f64) -> Number {
        Number::of(probability, log)
    }

    #[inline]
    fn value(&self, number: &Number, _lane: usize) -> f64 {
        number.log().head
    }

    #[inline]
    fn residue(&self, number: &Number) -> Option<f64> {
        Some(number.log().tail)
    }

    #[inline(always)]
    fn probability(&self, number: &Number) -> f64 {
        number.probability()
    }

    #[inline(always)]
    fn add(&self, a: Number, b: Number) -> Number {
        a.plus(b)
    }

    #[inline(always)]
    fn multiply(&self, a: Number, b: Number) -> Number {
        a.times(b).tidy()
    }

    #[inline(always)]
    fn multiply_add(&self, a: Number, b: Number, sum: Number) -> Number {
        sum.plus(a.times(b)).tidy()
    }

    /// Whatever is done with this row next brings it back into range.
    #[inline(always)]
    fn weigh(&self, predicted: &[Number], row: &mut [Number]) -> Option<LongLog> {
        row.iter_mut().zip(predicted).for_each(|(number, before)| *number = before.times(*number));
        None
    }

    /// No product is multiplied again here, so only their sum is brought back into range.
    #[inline(always)]
    fn dot(&self, a: &[Number], b: &[Number]) -> Number {
        let mut sum = a[0].times(b[0]);
        for (a, &b) in a[1..].iter().zip(&b[1..a.len()]) {
            sum = sum.plus(a.times(b));
        }
        sum.tidy()
    }

    #[inline(always)]
    fn look_up(&self, table: &Table, symbol: impl Fn(usize) -> usize, row: &mut [Number]) {
        let first = symbol(0) * row.len();
        let probabilities = &table.probabilities()[first..][..row.len()];
        if table.lowest_log() >= LOWEST_FINE_LOG {
            for (number, &fine) in row.iter_mut().zip(probabilities) {
                *number = Number { coarse: if fine == 0.0 { Number::ZERO.coarse } else { 0 }, fine };
            }
        } else {
            let terms = probabilities.iter().zip(&table.logs()[first..][..row.len()]);
            for (number, (&probability, &log)) in row.iter_mut().zip(terms) {
                *number = Number::of(probability, log);
            }
        }
    }

    /// Goes by the coarse parts alone, which takes no logarithm.
    #[inline]
    fn extents(&self, row: &[Number], mut report: impl FnMut(usize, Extent)) {
        let coarse_log =
            |number: &Number| if number.fine > 0.0 { UNIT * number.coarse as f64 } else { f64::NEG_INFINITY };
        report(0, Extent::of(row.iter().map(coarse_log)));
    }

    #[inline(always)]
    fn reciprocal(&self, number: Number) -> Number {
        let Number { coarse, fine } = number.tidy();
        if fine > 0.0 { Number { coarse: -coarse, fine: 1.0 / fine } } else { Number { coarse: 0, fine: 1.0 } }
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
