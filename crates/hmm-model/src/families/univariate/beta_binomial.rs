//! Successes that vary more than binomial ones do, as each row draws its probability from a beta distribution.

use libm::{log, log1p};

use super::distribution::{Estimate, Univariate};
use super::{beta, binomial};
use crate::data::{Domain, Summary};
use crate::families::mean_link::MeanLink;
use crate::numerics::{Tails, beta_density, binomial_term, digamma_gap, log_add, newton_step};
use crate::parameters::Link;
use crate::random::Random;

/// The precisions that training may reach. At the upper end the counts are all but binomial.
const PRECISIONS: [f64; 2] = [1e-4, 1e9];

#[derive(Debug)]
pub(crate) struct BetaBinomial {
    probability: f64,
    precision: f64,
    trials: f64,
}

/// The first two derivatives in x of log(Γ(x + count) / Γ(x)).
fn rising_derivatives(x: f64, count: f64) -> [f64; 2] {
    let from = digamma_gap(x);
    let to = digamma_gap(x + count);
    [log1p(count / x) + from[0] - to[0], from[1] - to[1] - count / (x * (x + count))]
}

impl BetaBinomial {
    fn shapes(&self) -> [f64; 2] {
        [self.probability * self.precision, (1.0 - self.probability) * self.precision]
    }

    /// log P(X < count), from the ratios of neighbouring probabilities. Swapping the shapes gives the other tail.
    fn below(&self, count: f64, [a, b]: [f64; 2], log_at: f64) -> f64 {
        const RESCALE_AT: f64 = 1e100;
        let mut total = f64::NEG_INFINITY;
        let mut log_unit = log_at;
        let mut term = 1.0;
        let mut sum = 0.0;
        for k in (0..count as u64).rev().map(|k| k as f64) {
            term *= (k + 1.0) * (b + self.trials - k - 1.0) / ((self.trials - k) * (a + k));
            sum += term;
            if term > RESCALE_AT {
                total = log_add(total, log_unit + log(sum));
                log_unit += log(term);
                term = 1.0;
                sum = 0.0;
            }
            // With both shapes above 1 there is one mode, so terms that have become negligible stay so.
            if term < 1e-20 * sum && a.min(b) >= 1.0 {
                break;
            }
        }
        log_add(total, log_unit + log(sum))
    }
}

impl Univariate for BetaBinomial {
    const NAME: &'static str = "beta_binomial";
    const KEYS: &'static [&'static str] = &["probabilities", "precisions"];
    const LINKS: &'static [Link] = &[Link::Logit, Link::Log];
    const RANGES: &'static [[f64; 2]] = &[beta::MEANS, PRECISIONS];
    const DOMAIN: Domain = Domain::COUNT;
    const MEAN: Option<(usize, MeanLink)> = Some((0, MeanLink::LogOdds));
    const HAS_TRIALS: bool = true;

    type Sums = [f64; 3];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let (probability, precision, trials) = (parameters[0], parameters[1], parameters[2]);
        if !(1e-100..1.0).contains(&probability) {
            return Err(("probabilities", "above 0 and below 1"));
        }
        if !(1e-6..=1e15).contains(&precision) {
            return Err(("precisions", "from 1e-6 to 1e15"));
        }
        Ok(Self { probability, precision, trials })
    }

    /// By Bayes' rule this is likelihood × prior / posterior at any probability. The posterior mean loses no digits.
    fn log_density(&self, count: f64, _: f64) -> f64 {
        let failures = self.trials - count;
        if failures < 0.0 {
            return f64::NEG_INFINITY;
        }
        let [a, b] = self.shapes();
        let x = (a + count) / (self.precision + self.trials);
        let y = (b + failures) / (self.precision + self.trials);
        binomial_term(count, failures, x, y) + beta_density(a, b, x, y) - beta_density(a + count, b + failures, x, y)
    }

    fn tails(&self, count: f64) -> Option<Tails> {
        if count > self.trials {
            return Some(Tails::ABOVE_ALL);
        }
        let [a, b] = self.shapes();
        let at = self.log_density(count, 0.0);
        Some(Tails { below: self.below(count, [a, b], at), at, above: self.below(self.trials - count, [b, a], at) })
    }

    fn mean(&self) -> Option<f64> {
        Some(self.trials * self.probability)
    }

    fn sample(&self, random: &mut Random) -> f64 {
        binomial::draw(self.trials, beta::draw(self.probability, self.precision, random), random)
    }

    fn guess(_: &Summary) -> Vec<f64> {
        vec![0.5, 20.0]
    }

    /// The derivative in the probability, and the first two in the precision.
    fn terms(&self, count: f64) -> [f64; 3] {
        let [a, b] = self.shapes();
        let in_a = rising_derivatives(a, count);
        let in_b = rising_derivatives(b, self.trials - count);
        let in_sum = rising_derivatives(self.precision, self.trials);
        let p = self.probability;
        let q = 1.0 - p;
        [
            self.precision * (in_a[0] - in_b[0]),
            p * in_a[0] + q * in_b[0] - in_sum[0],
            p * p * in_a[1] + q * q * in_b[1] - in_sum[1],
        ]
    }

    /// The trials differ between steps, so the probability is estimated as the intercept of a regression.
    fn maximise(&self, [_, slope, curvature]: [f64; 3], estimate: &mut Estimate<'_, '_>) {
        estimate.set("precisions", newton_step(self.precision, slope, curvature, PRECISIONS));
    }

    fn gradient(&self, [in_probability, in_precision, _]: [f64; 3]) -> Option<Vec<f64>> {
        Some(vec![in_probability, in_precision])
    }

    /// That of a binomial with the same variance, which is close and needs no sum over the counts.
    fn information(&self) -> f64 {
        let inflation = (self.precision + self.trials) / (self.precision + 1.0);
        self.trials * self.probability * (1.0 - self.probability) / inflation
    }
}
