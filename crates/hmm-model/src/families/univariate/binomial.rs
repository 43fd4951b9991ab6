//! The number of successes in a known number of trials.

use rand_distr::Distribution;

use super::distribution::{Estimate, Univariate};
use crate::data::{Domain, Summary};
use crate::families::mean_link::MeanLink;
use crate::numerics::{Tails, binomial_term};
use crate::parameters::Link;
use crate::random::Random;

#[derive(Debug)]
pub(crate) struct Binomial {
    probability: f64,
    trials: f64,
}

/// Draws a count.
pub(super) fn draw(trials: f64, probability: f64, random: &mut Random) -> f64 {
    rand_distr::Binomial::new(trials as u64, probability).map_or(0.0, |binomial| binomial.sample(random) as f64)
}

impl Univariate for Binomial {
    const NAME: &'static str = "binomial";
    const KEYS: &'static [&'static str] = &["probabilities"];
    const LINKS: &'static [Link] = &[Link::Logit];
    const DOMAIN: Domain = Domain::COUNT;
    const MEAN: Option<(usize, MeanLink)> = Some((0, MeanLink::LogOdds));
    const HAS_TRIALS: bool = true;

    type Sums = [f64; 1];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let (probability, trials) = (parameters[0], parameters[1]);
        if !(0.0..=1.0).contains(&probability) {
            return Err(("probabilities", "from 0 to 1"));
        }
        Ok(Self { probability, trials })
    }

    fn log_density(&self, count: f64, _: f64) -> f64 {
        if count > self.trials {
            return f64::NEG_INFINITY;
        }
        binomial_term(count, self.trials - count, self.probability, 1.0 - self.probability)
    }

    fn tails(&self, count: f64) -> Option<Tails> {
        if count > self.trials {
            return Some(Tails::ABOVE_ALL);
        }
        // At least k successes are as likely as a Beta(k, n − k + 1) below the probability.
        let at_least = |k: f64| Tails::beta(k, self.trials - k + 1.0, self.probability, 1.0 - self.probability);
        Some(Tails {
            below: if count > 0.0 { at_least(count).above } else { f64::NEG_INFINITY },
            at: self.log_density(count, 0.0),
            above: if count < self.trials { at_least(count + 1.0).below } else { f64::NEG_INFINITY },
        })
    }

    fn mean(&self) -> Option<f64> {
        Some(self.trials * self.probability)
    }

    fn sample(&self, random: &mut Random) -> f64 {
        draw(self.trials, self.probability, random)
    }

    fn guess(_: &Summary) -> Vec<f64> {
        vec![0.5]
    }

    fn terms(&self, count: f64) -> [f64; 1] {
        [count / self.probability - (self.trials - count) / (1.0 - self.probability)]
    }

    /// The trials differ between steps, so the probability is estimated as the intercept of a regression.
    fn maximise(&self, _: [f64; 1], _: &mut Estimate<'_, '_>) {}

    fn gradient(&self, [slope]: [f64; 1]) -> Option<Vec<f64>> {
        Some(vec![slope])
    }

    fn information(&self) -> f64 {
        self.trials * self.probability * (1.0 - self.probability)
    }
}
