//! Counts whose variance equals their mean.

use rand_distr::Distribution;

use super::distribution::{Estimate, Shift, Univariate};
use crate::data::{Domain, Summary};
use crate::families::mean_link::MeanLink;
use crate::families::update::{Smoothing, slope_of_log};
use crate::numerics::{Tails, deviance, poisson_peak};
use crate::parameters::Link;
use crate::random::Random;

pub(super) const RATES: [f64; 2] = [0.0, 1e18];

#[derive(Debug)]
pub(crate) struct Poisson {
    rate: f64,
}

/// Draws a count.
pub(super) fn draw(rate: f64, random: &mut Random) -> f64 {
    sampler(rate)(random)
}

fn sampler(rate: f64) -> impl Fn(&mut Random) -> f64 {
    let poisson = rand_distr::Poisson::new(rate.min(RATES[1])).ok();
    move |random| poisson.as_ref().map_or(0.0, |poisson| poisson.sample(random))
}

/// The mean count of a state, kept off zero if unseen outcomes are to stay possible.
pub(super) fn smoothed_mean(mean: f64, estimate: &Estimate<'_, '_>) -> f64 {
    match estimate.smoothing() {
        Smoothing::None => mean,
        Smoothing::AtLeast(count) => mean.max(count / estimate.weight().max(1.0)),
        _ => mean.max(Smoothing::Unseen.apply(0.0, 1) / estimate.weight().max(1.0)),
    }
}

impl Univariate for Poisson {
    const NAME: &'static str = "poisson";
    const KEYS: &'static [&'static str] = &["rates"];
    const LINKS: &'static [Link] = &[Link::Log];
    const RANGES: &'static [[f64; 2]] = &[RATES];
    const DOMAIN: Domain = Domain::COUNT;
    const MEAN: Option<(usize, MeanLink)> = Some((0, MeanLink::Multiply));

    type Sums = [f64; 1];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let rate = parameters[0];
        if !(RATES[0]..=RATES[1]).contains(&rate) {
            return Err(("rates", "from 0 to 1e18"));
        }
        Ok(Self { rate })
    }

    #[inline(always)]
    fn shared(count: f64) -> f64 {
        poisson_peak(count)
    }

    /// The saddle-point form, as the terms of the plain one cancel at large counts.
    #[inline(always)]
    fn log_density(&self, count: f64, peak: f64) -> f64 {
        peak - deviance(count, self.rate)
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([0.0, f64::MAX])
    }

    fn mean(&self) -> Option<f64> {
        Some(self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.rate)
    }

    /// There are at least k events if the k-th, whose time is gamma, comes before the rate.
    fn tails(&self, count: f64) -> Option<Tails> {
        let below = || if count > 0.0 { Tails::gamma(count, self.rate).above } else { f64::NEG_INFINITY };
        let above = || Tails::gamma(count + 1.0, self.rate).below;
        Some(Tails::of_count(self.log_density(count, Self::shared(count)), count < self.rate, &below, &above))
    }

    fn sample(&self, random: &mut Random) -> f64 {
        draw(self.rate, random)
    }

    fn sampler(&self) -> impl Fn(&mut Random) -> f64 {
        sampler(self.rate)
    }

    fn guess(column: &Summary) -> Vec<f64> {
        vec![column.mean.clamp(1e-9, 1e15)]
    }

    #[inline(always)]
    fn terms(&self, count: f64) -> [f64; 1] {
        [count]
    }

    fn maximise(&self, [mean]: [f64; 1], estimate: &mut Estimate<'_, '_>) {
        if self.rate > 0.0 {
            estimate.set("rates", smoothed_mean(mean, estimate));
        }
    }

    fn gradient(&self, [mean]: [f64; 1]) -> Option<Vec<f64>> {
        Some(vec![slope_of_log(mean, self.rate) - 1.0])
    }

    #[inline(always)]
    fn information(&self) -> f64 {
        self.rate
    }

    #[inline(always)]
    fn moved(&self, by: Shift) -> Option<Self> {
        Some(Self { rate: self.rate * by.factor })
    }

    #[inline(always)]
    fn slope_in_eta(&self, [count]: &Self::Sums) -> Option<f64> {
        Some(count - self.rate)
    }
}
