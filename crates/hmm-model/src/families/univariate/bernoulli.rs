//! Zeros and ones.

use rand::RngExt;

use super::distribution::{Estimate, Univariate};
use crate::data::{Domain, Summary};
use crate::families::mean_link::MeanLink;
use crate::families::update::slope_in_probability;
use crate::numerics::Tails;
use crate::parameters::Link;
use crate::random::Random;

#[derive(Debug)]
pub(crate) struct Bernoulli {
    probability: f64,
    logs: [f64; 2],
}

impl Univariate for Bernoulli {
    const NAME: &'static str = "bernoulli";
    const KEYS: &'static [&'static str] = &["probabilities"];
    const LINKS: &'static [Link] = &[Link::Logit];
    const DOMAIN: Domain = Domain::BINARY;
    const MEAN: Option<(usize, MeanLink)> = Some((0, MeanLink::LogOdds));

    type Sums = [f64; 2];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let probability = parameters[0];
        if !(0.0..=1.0).contains(&probability) {
            return Err(("probabilities", "from 0 to 1"));
        }
        Ok(Self { probability, logs: [libm::log1p(-probability), libm::log(probability)] })
    }

    #[inline(always)]
    fn log_density(&self, value: f64, _: f64) -> f64 {
        if value > 0.0 { self.logs[1] } else { self.logs[0] }
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([0.0, 1.0])
    }

    fn mean(&self) -> Option<f64> {
        Some(self.probability)
    }

    fn tails(&self, value: f64) -> Option<Tails> {
        let [zero, one] = self.logs;
        let never = f64::NEG_INFINITY;
        Some(if value > 0.0 {
            Tails { below: zero, at: one, above: never }
        } else {
            Tails { below: never, at: zero, above: one }
        })
    }

    fn sample(&self, random: &mut Random) -> f64 {
        random.random_bool(self.probability).into()
    }

    fn guess(_: &Summary) -> Vec<f64> {
        vec![0.5]
    }

    #[inline(always)]
    fn terms(&self, value: f64) -> [f64; 2] {
        [value, 1.0 - value]
    }

    fn maximise(&self, shares: [f64; 2], estimate: &mut Estimate<'_, '_>) {
        let counts = shares.map(|share| share * estimate.weight());
        estimate.set("probabilities", estimate.smoothing().probability(counts, self.probability));
    }

    fn gradient(&self, shares: [f64; 2]) -> Option<Vec<f64>> {
        Some(vec![slope_in_probability(shares, self.probability)])
    }

    fn information(&self) -> f64 {
        self.probability * (1.0 - self.probability)
    }
}
