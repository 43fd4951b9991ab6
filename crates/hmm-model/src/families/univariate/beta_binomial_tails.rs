//! The tails of the beta-binomial distribution, which have no closed form.
//!
//! A tail is a sum of probabilities. Up to a few thousand are added one by one. Where they have not died away by then,
//! they change so slowly that the rest of the sum is an integral (Euler and Maclaurin).

use libm::{exp, log};

use crate::numerics::{gauss_legendre, log_add};

/// The counts at each end of a sum that are added one by one.
const MOST_TERMS: f64 = 2000.0;
/// A term below this share of a sum is negligible, with all that follow.
const NEGLIGIBLE: f64 = 1e-20;

/// A lower tail. The upper one is the lower tail of the failures.
pub(super) struct LowerTail<'a> {
    pub shapes: [f64; 2],
    pub trials: f64,
    /// The log-probability of a count, which need not be whole.
    pub log_at: &'a dyn Fn(f64) -> f64,
}

impl LowerTail<'_> {
    /// log P(X < count). The count must not be far above the mode.
    pub fn log_below(&self, count: f64) -> f64 {
        if count <= 3.0 * MOST_TERMS {
            return self.log_sum(0.0, count).0;
        }
        let (near, is_complete) = self.log_sum(count - MOST_TERMS, count);
        if is_complete {
            return near;
        }
        let middle = self.log_integral(MOST_TERMS, count - MOST_TERMS);
        log_add(log_add(near, middle), self.log_sum(0.0, MOST_TERMS).0)
    }

    /// Whether probabilities that fall towards 0 at one count go on falling.
    fn has_one_mode(&self) -> bool {
        self.shapes[0] + self.shapes[1] >= 2.0
    }

    /// log P(low ≤ X < high) from the ratios of neighbouring probabilities, and whether lower counts add nothing.
    fn log_sum(&self, low: f64, high: f64) -> (f64, bool) {
        const RESCALE_AT: f64 = 1e100;
        let [a, b] = self.shapes;
        let mut total = f64::NEG_INFINITY;
        let mut log_unit = (self.log_at)(high);
        let mut term = 1.0;
        let mut sum = 0.0;
        for k in (low as u64..high as u64).rev().map(|k| k as f64) {
            term *= (k + 1.0) * (b + (self.trials - k - 1.0)) / ((self.trials - k) * (a + k));
            sum += term;
            if term > RESCALE_AT {
                total = log_add(total, log_unit + log(sum));
                log_unit += log(term);
                term = 1.0;
                sum = 0.0;
            }
            if term < NEGLIGIBLE * sum && self.has_one_mode() {
                return (log_add(total, log_unit + log(sum)), true);
            }
        }
        (log_add(total, log_unit + log(sum)), false)
    }

    /// log P(low ≤ X < high), on panels over which the probability changes by less than a factor of e.
    fn log_integral(&self, low: f64, high: f64) -> f64 {
        let log_unit = (self.log_at)(high);
        let relative = |count: f64| exp((self.log_at)(count) - log_unit);
        // The sum is the integral between the midpoints, less 1/24 of the change in the slope.
        let slope_below = |count: f64| relative(count) - relative(count - 1.0);
        let mut sum = -slope_below(high) / 24.0;
        let mut upper = high - 0.5;
        let mut width = 16.0;
        while upper > low - 0.5 {
            // The probabilities follow a power of the distance from either end.
            width = f64::min(2.0 * width, 0.25 * upper.min(self.trials - upper)).floor().min(upper - (low - 0.5));
            let at_upper = (self.log_at)(upper);
            let is_steep = |distance: f64| ((self.log_at)(upper - distance) - at_upper).abs() > 1.0;
            while width > 16.0 && (is_steep(width) || is_steep(width / 2.0)) {
                width = (width / 2.0).floor();
            }
            sum += gauss_legendre(upper - width, upper, relative);
            upper -= width;
            if relative(upper) * upper < NEGLIGIBLE * sum && self.has_one_mode() {
                return log_unit + log(sum);
            }
        }
        log_unit + log(sum + slope_below(low) / 24.0)
    }
}
