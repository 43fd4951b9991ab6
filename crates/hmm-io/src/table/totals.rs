//! Knowing a row of totals by its label and its numbers.

/// What the label of a row says that it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Summary {
    Sum,
    /// pandas' `All` is a sum or a mean.
    SumOrMean,
}

impl Summary {
    #[inline]
    pub fn named_by(cell: &[u8]) -> Option<Self> {
        if !matches!(cell.first()?.to_ascii_lowercase(), b't' | b's' | b'g' | b'a' | b'm') {
            return None;
        }
        let label = cell.strip_suffix(b":").unwrap_or(cell);
        let is_one_of = |labels: &[&str]| labels.iter().any(|known| label.eq_ignore_ascii_case(known.as_bytes()));
        if is_one_of(&["total", "totals", "subtotal", "grand total", "sum"]) {
            Some(Self::Sum)
        } else {
            is_one_of(&["all", "mean", "average"]).then_some(Self::SumOrMean)
        }
    }
}

/// The numbers of a column so far.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    count: u64,
    sum: f64,
    least: f64,
    greatest: f64,
}

impl Tally {
    pub const EMPTY: Self = Self { count: 0, sum: 0.0, least: f64::INFINITY, greatest: f64::NEG_INFINITY };

    #[inline]
    pub fn add(&mut self, value: f64) {
        if !value.is_nan() {
            self.count += 1;
            self.sum += value;
            self.least = self.least.min(value);
            self.greatest = self.greatest.max(value);
        }
    }

    /// Whether there are enough numbers to have a total.
    pub fn has_several(&self) -> bool {
        self.count > 1
    }

    /// Whether `value`, written as `cell`, is the sum. A spreadsheet adds the numbers before it rounds them.
    pub fn has_sum(&self, value: f64, cell: &str) -> bool {
        let fraction = cell.rsplit_once(['.', ',']).map_or("", |(_, fraction)| fraction);
        let rounding = 0.5 * 0.1f64.powi(fraction.len() as i32) * (self.count + 1) as f64;
        value == self.sum || (value - self.sum).abs() <= rounding.max(0.02 * value.abs())
    }

    /// Whether `value` could be a mean, with any weights.
    pub fn may_have_mean(&self, value: f64) -> bool {
        (self.least..=self.greatest).contains(&value)
    }
}
