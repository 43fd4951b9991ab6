//! Positive numbers, such as durations and step lengths: the mean is shape × scale.

use rand_distr::Distribution;

use super::distribution::{Estimate, ReadFamily, Shift, Univariate};
use crate::data::{Domain, Summary};
use crate::families::mean_link::MeanLink;
use crate::families::wrappers::{Spread, spread_regression};
use crate::numerics::math::{exp, log, log_shortfall};
use crate::numerics::{SMALL_COUNT, Tails, deviance, digamma_gap, falling_root, poisson_peak};
use crate::parameters::Link;
use crate::random::Random;

/// The shapes that a model may have.
const SHAPES: [f64; 2] = [1e-10, 1e20];
const SCALES: [f64; 2] = [1e-250, 1e250];

#[derive(Debug)]
pub(crate) struct Gamma {
    shape: f64,
    scale: f64,
    /// 1 / scale.
    rate: f64,
    log_scale: f64,
    /// The terms of the log-density that depend on the shape alone.
    constant: f64,
}

impl Gamma {
    #[inline(always)]
    fn of(shape: f64, scale: f64) -> Self {
        let constant = if shape < SMALL_COUNT { -libm::lgamma(shape) } else { poisson_peak(shape) + log(shape) };
        Self { shape, scale, rate: 1.0 / scale, log_scale: log(scale), constant }
    }
}

impl Univariate for Gamma {
    const NAME: &'static str = "gamma";
    const KEYS: &'static [&'static str] = &["shapes", "scales"];
    const LINKS: &'static [Link] = &[Link::Log, Link::Log];
    const RANGES: &'static [[f64; 2]] = &[SHAPES, SCALES];
    const DOMAIN: Domain = Domain::POSITIVE;
    const MEAN: Option<(usize, MeanLink)> = Some((1, MeanLink::Multiply));
    const WITH_SPREAD_EFFECTS: Option<ReadFamily> = Some(spread_regression::<Self>);

    type Sums = [f64; 3];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let (shape, scale) = (parameters[0], parameters[1]);
        if !(SHAPES[0]..=SHAPES[1]).contains(&shape) {
            return Err(("shapes", "from 1e-10 to 1e20"));
        }
        if !(SCALES[0]..=SCALES[1]).contains(&scale) {
            return Err(("scales", "from 1e-250 to 1e250"));
        }
        Ok(Self::of(shape, scale))
    }

    #[inline(always)]
    fn shared(value: f64) -> f64 {
        log(value)
    }

    /// Large shapes take the saddle-point form, as the terms of the plain one cancel.
    #[inline(always)]
    fn log_density(&self, value: f64, log_value: f64) -> f64 {
        let plain = self.constant - log_value + self.shape * (log_value - self.log_scale) - value * self.rate;
        if self.is_plain() { plain } else { self.constant - log_value - deviance(self.shape, value / self.scale) }
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.shape < SMALL_COUNT
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([self.scale * f64::MIN_POSITIVE, self.scale * 1e250])
    }

    fn mean(&self) -> Option<f64> {
        Some(self.shape * self.scale)
    }

    fn variance(&self) -> Option<f64> {
        self.spread()
    }

    fn tails(&self, value: f64) -> Option<Tails> {
        Some(Tails::gamma(self.shape, value / self.scale))
    }

    fn sample(&self, random: &mut Random) -> f64 {
        self.sampler()(random)
    }

    fn sampler(&self) -> impl Fn(&mut Random) -> f64 {
        let gamma = rand_distr::Gamma::new(self.shape, self.scale).ok();
        // A small shape gives values that underflow, and zero has no density.
        let least = f64::MIN_POSITIVE * self.scale.max(1.0);
        move |random| gamma.as_ref().map_or(0.0, |gamma| gamma.sample(random)).max(least)
    }

    fn spread(&self) -> Option<f64> {
        Some(self.shape * self.scale * self.scale)
    }

    fn guess(column: &Summary) -> Vec<f64> {
        let mean = if column.mean > 0.0 { column.mean } else { 1.0 };
        let shape = (mean * mean / column.spread()).clamp(1e-3, 1e12);
        vec![shape, mean / shape]
    }

    /// Relative to the present mean, so that units cost no digits. The ratio is summed both whole and less 1: the first
    /// keeps its digits far from the mean, and the second near to it.
    #[inline(always)]
    fn terms(&self, value: f64) -> [f64; 3] {
        let ratio = value / (self.shape * self.scale);
        [ratio, ratio - 1.0, log_shortfall(ratio - 1.0, ratio)]
    }

    fn maximise(&self, [ratio, excess, shortfall]: [f64; 3], estimate: &mut Estimate<'_, '_>) {
        let mean = self.shape * self.scale * ratio;
        let mut shape = self.shape;
        if estimate.is_free("shapes") && estimate.is_free("scales") {
            // The log of the mean less the mean of the logs.
            let gap = shortfall - log_shortfall(excess, ratio);
            let mut most = (mean * mean / estimate.floor()).clamp(1.0, 1e18);
            // The bound moves with the mean. Forcing the shape down after it would lower the likelihood.
            if self.shape < 2.0 * most {
                most = most.max(self.shape);
            }
            shape = falling_root(self.shape, [SHAPES[0], most], |shape| digamma_gap(shape)[0] - gap);
            if shape == most {
                estimate.hold();
            }
        } else if estimate.is_free("shapes") {
            let mean_log = log(self.shape) + excess - shortfall;
            shape = falling_root(self.shape, SHAPES, |shape| mean_log - log(shape) + digamma_gap(shape)[0]);
        }
        estimate.set("shapes", shape);
        estimate.set("scales", (mean / shape).clamp(SCALES[0], SCALES[1]));
    }

    fn gradient(&self, [_, excess, shortfall]: [f64; 3]) -> Option<Vec<f64>> {
        Some(vec![excess - shortfall + digamma_gap(self.shape)[0], self.shape * excess / self.scale])
    }

    #[inline(always)]
    fn information(&self) -> f64 {
        self.shape
    }

    #[inline(always)]
    fn moved(&self, by: Shift) -> Option<Self> {
        let scale = self.scale * by.factor;
        Some(Self { scale, rate: 1.0 / scale, log_scale: self.log_scale + by.eta, ..*self })
    }

    #[inline(always)]
    fn slope_in_eta(&self, [_, excess, _]: &Self::Sums) -> Option<f64> {
        Some(self.shape * excess)
    }
}

/// The shape is (mean / deviation)², and the scale is deviation² / mean.
impl Spread for Gamma {
    const MOVES: [(MeanLink, [f64; 2]); 2] = [(MeanLink::Multiply, [2.0, -2.0]), (MeanLink::Multiply, [-1.0, 2.0])];

    #[inline(always)]
    fn at(&self, [eta, zeta]: [f64; 2]) -> Self {
        Self::of(self.shape * exp(2.0 * (eta - zeta)), self.scale * exp(2.0 * zeta - eta))
    }

    #[inline(always)]
    fn slopes(&self, [_, excess, shortfall]: &Self::Sums) -> [f64; 2] {
        let in_log_shape = self.shape * (excess - shortfall + digamma_gap(self.shape)[0]);
        let in_log_scale = self.shape * excess;
        [2.0 * in_log_shape - in_log_scale, 2.0 * (in_log_scale - in_log_shape)]
    }

    #[inline(always)]
    fn informations(&self) -> [f64; 2] {
        // This is close to 4 (k² ψ′(k) − k) for the shape k.
        let of_spread = 2.0 + 2.0 / (1.0 + 3.0 * self.shape);
        [of_spread + self.shape, of_spread]
    }
}
