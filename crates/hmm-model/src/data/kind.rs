//! What a column may hold.

use super::alphabet::Alphabet;
use super::sequence::Column;
use super::strided::Strided;
use crate::error::shown;

/// The values that a family reads from one column.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a> {
    /// Symbols.
    Symbols(&'a Alphabet),
    /// Numbers.
    Numbers(Domain),
}

/// The numbers that a column may hold. NaN, a missing value, is always among them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Domain {
    /// What the family is defined on.
    support: [f64; 2],
    /// The part of the support where no density overflows.
    safe: [f64; 2],
    whole: bool,
    /// Whether 0 belongs, even if it is outside the support.
    zero: bool,
    wanted: &'static str,
}

/// For a count, which adding 2⁵² rounds to a whole number. False for NaN.
#[inline(always)]
fn is_fractional(value: f64) -> bool {
    const ROUNDER: f64 = (1u64 << 52) as f64;
    (value + ROUNDER - ROUNDER - value).abs() > 0.0
}

impl Domain {
    /// Every finite number.
    pub const REAL: Self = Self::new(f64::MIN, f64::MAX, "a finite number");
    /// Finite numbers above zero.
    pub const POSITIVE: Self = Self::new(f64::MIN_POSITIVE, f64::MAX, "a finite number above 0");
    /// Whole numbers from zero.
    pub const COUNT: Self = Self { whole: true, ..Self::new(0.0, 1e15, "a count (a whole number from 0 to 1e15)") };
    /// Zero and one.
    pub const BINARY: Self = Self { whole: true, ..Self::new(0.0, 1.0, "0 or 1") };

    /// Angles in radians. A full turn is rounded up, as a printed table may have it; degrees pass it and are caught.
    pub const ANGLE: Self = Self::new(-6.3, 6.3, "an angle in radians (from -2π to 2π)");
    /// What a covariate may be.
    pub const COVARIATE: Self = Self::new(-1e145, 1e145, "a covariate within ±1e145");

    /// Alleles: numbers, or the [codes](crate::Allele) of text.
    pub const ALLELE: Self = Self::new(-1e145, 1e145, "an allele");
    /// Log-likelihoods.
    pub const LOG: Self = Self::new(f64::NEG_INFINITY, 1e280, "a log-likelihood (-inf, or a number up to 1e280)");

    /// The numbers from `low` to `high`. Messages say that a value "is not" what is `wanted`.
    pub const fn new(low: f64, high: f64, wanted: &'static str) -> Self {
        Self { support: [low, high], safe: [low, high], whole: false, zero: false, wanted }
    }

    /// Leaves out the numbers beyond `low` and `high`, whose log-density would overflow.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { safe: [self.safe[0].max(low), self.safe[1].min(high)], ..self }
    }

    /// Adds 0, for a point mass there.
    pub fn with_zero(self) -> Self {
        Self { zero: true, ..self }
    }

    /// The least and the greatest number that the family is defined on.
    pub fn support(&self) -> [f64; 2] {
        self.support
    }

    /// Whether these are angles.
    pub fn is_angle(&self) -> bool {
        self.support == Self::ANGLE.support
    }

    /// Whether only whole numbers belong.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// Whether a value belongs.
    #[inline(always)]
    pub fn admits(&self, value: f64) -> bool {
        !(value < self.safe[0] || value > self.safe[1] || self.whole && is_fractional(value))
            || self.zero && value == 0.0
    }

    #[inline(always)]
    pub(crate) fn admits_all(&self, values: &[f64]) -> bool {
        match *values {
            [value] => self.admits(value),
            _ if self.zero => values.iter().all(|&value| self.admits(value)),
            _ => self.admits_many(values),
        }
    }

    fn admits_strided(&self, values: Strided<'_>) -> bool {
        let mut all = true;
        values.for_blocks(&mut |_, block| all &= self.admits_all(block));
        all
    }

    fn admits_many(&self, values: &[f64]) -> bool {
        let [low, high] = self.safe;
        let whole = self.whole;
        hmm_vector::fastest(
            #[inline(always)]
            move || {
                // Counting, unlike searching, vectorises.
                let mut faults = 0;
                for &value in values {
                    faults += u64::from(value < low) + u64::from(value > high);
                }
                for &value in if whole { values } else { &[] } {
                    faults += u64::from(is_fractional(value));
                }
                faults == 0
            },
        )
    }

    /// Why a value does not belong, for a message.
    pub fn refusal(&self, value: f64) -> String {
        if (Self { safe: self.support, ..*self }).admits(value) {
            format!("{} is so far from a state that its density overflows; correct it or leave it out", shown(value))
        } else if value == 0.0 && self.support[0] == f64::MIN_POSITIVE {
            format!("0 is not {}; give the part a point mass with the key zeros, or leave it out", self.wanted)
        } else {
            format!("{} is not {}; correct it or leave it out", shown(value), self.wanted)
        }
    }
}

impl Kind<'_> {
    /// Whether the column is of this kind and all its values belong.
    pub(crate) fn admits(&self, column: Column<'_>) -> bool {
        match (self, column) {
            (Self::Numbers(domain), Column::Numbers(values)) => domain.admits_all(values),
            (Self::Numbers(domain), Column::Strided(values)) => domain.admits_strided(values),
            (Self::Symbols(alphabet), _) => {
                self.mismatch(column).is_none() && alphabet.covers(column, alphabet.specials())
            }
            _ => false,
        }
    }

    /// Why the column cannot be read, whatever its values.
    #[inline(always)]
    pub(crate) fn mismatch(&self, column: Column<'_>) -> Option<&'static str> {
        match (self, column) {
            (Self::Numbers(_), Column::Numbers(_) | Column::Strided(_)) => None,
            (Self::Numbers(_), _) => Some("the model reads numbers here, not symbols; pass f64 values"),
            (Self::Symbols(_), Column::Numbers(_) | Column::Strided(_)) => {
                Some("the model reads symbols here, not numbers; pass letters, words or u32 codes")
            }
            (Self::Symbols(alphabet), Column::Letters(_) | Column::ByteCodes(_)) if !alphabet.fits_bytes() => {
                Some("the model has too many symbols to read them from bytes; pass words or u32 codes")
            }
            _ => None,
        }
    }

    /// The first step that is not admitted, and why.
    #[cold]
    pub(crate) fn refusal(&self, column: Column<'_>) -> (usize, String) {
        if let Some(cause) = self.mismatch(column) {
            return (0, cause.to_owned());
        }
        let step = (0..column.steps()).find(|&step| !self.admits(column.slice(step..step + 1))).unwrap_or(0);
        let no_code = |code: u32, alphabet: &Alphabet| {
            format!("{code} is not the code of a symbol; codes run from 0 to {}", alphabet.symbols().len() - 1)
        };
        let cause = match (self, column) {
            (Self::Numbers(domain), Column::Numbers(values)) => domain.refusal(values[step]),
            (Self::Numbers(domain), Column::Strided(values)) => domain.refusal(values.get(step)),
            (Self::Symbols(alphabet), Column::Letters(values)) => {
                alphabet.refusal(&String::from_utf8_lossy(&values[step..=step]))
            }
            (Self::Symbols(alphabet), Column::Words(values)) => alphabet.refusal(values[step]),
            (Self::Symbols(alphabet), Column::Codes(values)) => no_code(values[step], alphabet),
            (Self::Symbols(alphabet), Column::ByteCodes(values)) => no_code(values[step].into(), alphabet),
            _ => unreachable!("a mismatch was reported above"),
        };
        (step, cause)
    }
}
