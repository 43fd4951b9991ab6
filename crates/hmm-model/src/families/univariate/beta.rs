//! Shares between 0 and 1. The usual α and β are mean × precision and (1 − mean) × precision.

use libm::{log, log1p};
use rand_distr::Distribution;

use super::distribution::{Estimate, Univariate};
use crate::data::{Domain, Summary};
use crate::families::mean_link::MeanLink;
use crate::numerics::{Tails, beta_density, digamma_gap, falling_root, trigamma};
use crate::parameters::Link;
use crate::random::Random;

pub(super) const MEANS: [f64; 2] = [1e-100, BELOW_ONE];
const PRECISIONS: [f64; 2] = [1e-6, 1e15];
const BELOW_ONE: f64 = 1f64.next_down();

#[derive(Debug)]
pub(crate) struct Beta {
    mean: f64,
    precision: f64,
    /// The expected log x and log(1 − x).
    expected_logs: [f64; 2],
}

fn expected_logs(mean: f64, precision: f64) -> [f64; 2] {
    let whole = digamma_gap(precision)[0];
    [mean, 1.0 - mean].map(|share| log(share) - digamma_gap(share * precision)[0] + whole)
}

/// The derivative of the expected log-odds of x in the log-odds of the mean.
fn log_odds_slope(mean: f64, precision: f64) -> f64 {
    precision * mean * (1.0 - mean) * (trigamma(mean * precision) + trigamma((1.0 - mean) * precision))
}

/// The best mean for a precision, given the average log x and log(1 − x), by Newton's method.
fn best_mean(mut mean: f64, precision: f64, logs: [f64; 2]) -> f64 {
    for _ in 0..100 {
        let expected = expected_logs(mean, precision);
        let step = (logs[0] - logs[1] - expected[0] + expected[1]) / log_odds_slope(mean, precision);
        mean = MeanLink::LogOdds.shift(mean, step.clamp(-1.0, 1.0));
        if step.abs() < 1e-7 {
            break;
        }
    }
    mean
}

/// Draws a share.
pub(super) fn draw(mean: f64, precision: f64, random: &mut Random) -> f64 {
    rand_distr::Beta::new(mean * precision, (1.0 - mean) * precision).map_or(mean, |beta| beta.sample(random))
}

impl Beta {
    fn shapes(&self) -> [f64; 2] {
        [self.mean * self.precision, (1.0 - self.mean) * self.precision]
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
        Ok(Self { mean, precision, expected_logs: expected_logs(mean, precision) })
    }

    fn log_density(&self, value: f64, _: f64) -> f64 {
        let [a, b] = self.shapes();
        beta_density(a, b, value, 1.0 - value)
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([0.0, 1.0])
    }

    fn tails(&self, value: f64) -> Option<Tails> {
        let [a, b] = self.shapes();
        Some(Tails::beta(a, b, value, 1.0 - value))
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn spread(&self) -> Option<f64> {
        Some(self.mean * (1.0 - self.mean) / (1.0 + self.precision))
    }

    fn sample(&self, random: &mut Random) -> f64 {
        draw(self.mean, self.precision, random).clamp(f64::MIN_POSITIVE, BELOW_ONE)
    }

    fn guess(column: &Summary) -> Vec<f64> {
        let mean = column.mean.clamp(1e-9, 1.0 - 1e-9);
        vec![mean, (mean * (1.0 - mean) / column.spread() - 1.0).clamp(0.1, 1e12)]
    }

    /// The derivative in the log-odds of the mean, divided by the precision; and the derivative in the precision.
    fn terms(&self, value: f64) -> [f64; 2] {
        let in_a = log(value) - self.expected_logs[0];
        let in_b = log1p(-value) - self.expected_logs[1];
        [self.mean * (1.0 - self.mean) * (in_a - in_b), self.mean * in_a + (1.0 - self.mean) * in_b]
    }

    fn maximise(&self, [in_log_odds, in_precision]: [f64; 2], estimate: &mut Estimate<'_, '_>) {
        let logs = [
            self.expected_logs[0] + in_precision + in_log_odds / self.mean,
            self.expected_logs[1] + in_precision - in_log_odds / (1.0 - self.mean),
        ];
        let mean_is_free = estimate.is_free("means");
        let mean_for = |precision: f64| if mean_is_free { best_mean(self.mean, precision, logs) } else { self.mean };
        let mut precision = self.precision;
        if estimate.is_free("precisions") {
            let mean = mean_for(precision);
            let most = (mean * (1.0 - mean) / estimate.floor()).clamp(10.0, PRECISIONS[1]);
            precision = falling_root([PRECISIONS[0], most], |precision| {
                let mean = mean_for(precision);
                let expected = expected_logs(mean, precision);
                mean * (logs[0] - expected[0]) + (1.0 - mean) * (logs[1] - expected[1])
            });
            if precision == most {
                estimate.hold();
            }
        }
        estimate.set("precisions", precision);
        estimate.set("means", mean_for(precision));
    }

    fn gradient(&self, [in_log_odds, in_precision]: [f64; 2]) -> Option<Vec<f64>> {
        Some(vec![self.precision * in_log_odds / (self.mean * (1.0 - self.mean)), in_precision])
    }

    fn information(&self) -> f64 {
        self.precision * self.mean * (1.0 - self.mean) * log_odds_slope(self.mean, self.precision)
    }
}
