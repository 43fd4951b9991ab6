//! Shares between 0 and 1. The usual α and β are mean × precision and (1 − mean) × precision.

use rand_distr::Distribution;

use super::distribution::{Estimate, Shift, Univariate};
use crate::data::{Domain, Summary};
use crate::families::mean_link::{MeanLink, moved_shares};
use crate::numerics::math::{log, log1p};
use crate::numerics::{SMALL_COUNT, Tails, binomial_peak, digamma_gap, divergence, falling_root};
use crate::parameters::Link;
use crate::random::Random;

pub(super) const MEANS: [f64; 2] = [1e-100, BELOW_ONE];
const PRECISIONS: [f64; 2] = [1e-6, 1e15];
const BELOW_ONE: f64 = 1f64.next_down();

#[derive(Debug)]
pub(crate) struct Beta {
    /// The mean and its complement, and their logs.
    shares: [f64; 2],
    log_shares: [f64; 2],
    precision: f64,
    /// The log-density of the log-odds, at those of the mean.
    log_peak: f64,
    /// The [`digamma_gap`] of α, of β and of the precision.
    gaps: [[f64; 2]; 3],
}

/// The shares with their odds multiplied by a factor, but no nearer to 0 than a mean may be.
#[inline(always)]
pub(super) fn moved_mean(shares: [f64; 2], factor: f64) -> [f64; 2] {
    let [mean, complement] = moved_shares(shares, factor);
    [mean.max(MEANS[0]), complement.max(MEANS[0])]
}

/// Draws a share.
pub(super) fn draw(mean: f64, precision: f64, random: &mut Random) -> f64 {
    rand_distr::Beta::new(mean * precision, (1.0 - mean) * precision).map_or(mean, |beta| beta.sample(random))
}

impl Beta {
    #[inline(always)]
    fn with([mean, complement]: [f64; 2], precision: f64) -> Self {
        let (a, b) = (mean * precision, complement * precision);
        Self {
            shares: [mean, complement],
            log_shares: [log(mean), log(complement)],
            precision,
            log_peak: binomial_peak(a, b) + log(a * complement),
            gaps: [digamma_gap(a), digamma_gap(b), digamma_gap(precision)],
        }
    }

    /// The divergence of a value from the mean, given log x and log(1 − x). At a high precision these would cancel.
    #[inline(always)]
    fn divergence(&self, value: f64, logs: [f64; 2]) -> f64 {
        let [mean, complement] = self.shares;
        let plain = mean * (self.log_shares[0] - logs[0]) + complement * (self.log_shares[1] - logs[1]);
        if self.is_plain() {
            return plain;
        }
        let difference = if mean < 0.5 { value - mean } else { complement - (1.0 - value) };
        divergence(self.shares, [value, 1.0 - value], difference)
    }

    /// The expected log-odds of a value, and the expected divergence.
    #[inline(always)]
    fn expectations(&self) -> [f64; 2] {
        let [[in_a, _], [in_b, _], [in_both, _]] = self.gaps;
        let log_odds = self.log_shares[0] - self.log_shares[1] - in_a + in_b;
        [log_odds, self.shares[0] * in_a + self.shares[1] * in_b - in_both]
    }

    /// The derivative of the expected log-odds of a value in the log-odds of the mean.
    #[inline(always)]
    fn log_odds_slope(&self) -> f64 {
        1.0 - self.precision * self.shares[0] * self.shares[1] * (self.gaps[0][1] + self.gaps[1][1])
    }

    /// The distribution of some precision, with the mean that expects these `log_odds` if there are any.
    fn fitted(&self, precision: f64, log_odds: Option<f64>) -> Self {
        let mut shares = self.shares;
        let mut is_done = false;
        let mut iteration = 0;
        loop {
            let trial = Self::with(shares, precision);
            let Some(log_odds) = log_odds.filter(|_| !is_done) else { return trial };
            // Newton's method.
            let step = (log_odds - trial.expectations()[0]) / trial.log_odds_slope();
            shares = moved_mean(shares, libm::exp(step.clamp(-1.0, 1.0)));
            iteration += 1;
            is_done = step.abs() < 1e-7 || iteration == 100;
        }
    }
}

impl Univariate for Beta {
    const NAME: &'static str = "beta";
    const KEYS: &'static [&'static str] = &["means", "precisions"];
    const LINKS: &'static [Link] = &[Link::Logit, Link::Log];
    const RANGES: &'static [[f64; 2]] = &[MEANS, PRECISIONS];
    const DOMAIN: Domain = Domain::new(f64::MIN_POSITIVE, BELOW_ONE, "a share above 0 and below 1");
    const MEAN: Option<(usize, MeanLink)> = Some((0, MeanLink::LogOdds));

    type Sums = [f64; 2];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let (mean, precision) = (parameters[0], parameters[1]);
        if !(1e-100..1.0).contains(&mean) {
            return Err(("means", "above 0 and below 1"));
        }
        if !(PRECISIONS[0]..=PRECISIONS[1]).contains(&precision) {
            return Err(("precisions", "from 1e-6 to 1e15"));
        }
        Ok(Self::with([mean, 1.0 - mean], precision))
    }

    #[inline(always)]
    fn shared(value: f64) -> f64 {
        log(value)
    }

    #[inline(always)]
    fn log_density(&self, value: f64, log_value: f64) -> f64 {
        let log_rest = log1p(-value);
        self.log_peak - log_value - log_rest - self.precision * self.divergence(value, [log_value, log_rest])
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.precision < SMALL_COUNT
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([0.0, 1.0])
    }

    fn tails(&self, value: f64) -> Option<Tails> {
        let [a, b] = self.shares.map(|share| share * self.precision);
        Some(Tails::beta(a, b, value, 1.0 - value))
    }

    fn mean(&self) -> Option<f64> {
        Some(self.shares[0])
    }

    fn variance(&self) -> Option<f64> {
        self.spread()
    }

    fn spread(&self) -> Option<f64> {
        Some(self.shares[0] * self.shares[1] / (1.0 + self.precision))
    }

    fn sample(&self, random: &mut Random) -> f64 {
        draw(self.shares[0], self.precision, random).clamp(f64::MIN_POSITIVE, BELOW_ONE)
    }

    fn guess(column: &Summary) -> Vec<f64> {
        let mean = column.mean.clamp(1e-9, 1.0 - 1e-9);
        vec![mean, (mean * (1.0 - mean) / column.spread() - 1.0).clamp(0.1, 1e12)]
    }

    /// The derivative in the log-odds of the mean, divided by the precision; and the derivative in the precision.
    #[inline(always)]
    fn terms(&self, value: f64) -> [f64; 2] {
        let logs = [log(value), log1p(-value)];
        let [log_odds, divergence] = self.expectations();
        [self.shares[0] * self.shares[1] * (logs[0] - logs[1] - log_odds), divergence - self.divergence(value, logs)]
    }

    fn maximise(&self, [in_log_odds, in_precision]: [f64; 2], estimate: &mut Estimate<'_, '_>) {
        let [mean, complement] = self.shares;
        // The data's average log-odds, and their average divergence from the present mean.
        let log_odds = self.expectations()[0] + in_log_odds / (mean * complement);
        let from_present = self.expectations()[1] - in_precision;
        let fitted = |precision: f64| self.fitted(precision, estimate.is_free("means").then_some(log_odds));
        let slope_in_precision = |precision: f64| {
            let trial = fitted(precision);
            let shift = trial.shares[0] - mean;
            let beyond_present = log_odds - (self.log_shares[0] - self.log_shares[1]);
            let from_trial = from_present + divergence(trial.shares, self.shares, -shift) - shift * beyond_present;
            trial.expectations()[1] - from_trial
        };
        let mut precision = self.precision;
        let mut most = f64::INFINITY;
        if estimate.is_free("precisions") {
            let [mean, complement] = fitted(precision).shares;
            most = (mean * complement / estimate.floor()).clamp(10.0, PRECISIONS[1]);
            precision = falling_root(precision, [PRECISIONS[0], most], slope_in_precision);
        }
        let mean = fitted(precision).shares[0].min(BELOW_ONE);
        estimate.set("means", mean);
        estimate.set("precisions", precision);
        if precision == most {
            estimate.hold();
        }
    }

    fn gradient(&self, [in_log_odds, in_precision]: [f64; 2]) -> Option<Vec<f64>> {
        Some(vec![self.precision * in_log_odds / (self.shares[0] * self.shares[1]), in_precision])
    }

    #[inline(always)]
    fn information(&self) -> f64 {
        self.precision * self.shares[0] * self.shares[1] * self.log_odds_slope()
    }

    #[inline(always)]
    fn moved(&self, by: Shift) -> Option<Self> {
        Some(Self::with(moved_mean(self.shares, by.factor), self.precision))
    }

    #[inline(always)]
    fn slope_in_eta(&self, [in_log_odds, _]: &Self::Sums) -> Option<f64> {
        Some(self.precision * in_log_odds)
    }
}
