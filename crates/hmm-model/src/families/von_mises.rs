//! Angles in radians, such as wind directions and turning angles.

use std::f64::consts::{PI, TAU};

use libm::{cos, log, sin};
use rand::RngExt;

use super::univariate::{Estimate, Univariate};
use crate::data::kind::Domain;
use crate::data::summary::Summary;
use crate::parameters::Link;
use crate::random::Random;
use crate::special::falling_root;

/// A full turn, rounded up as a printed table may have it. Degrees pass it and are caught.
const TURN: f64 = 6.3;

#[derive(Debug)]
pub(crate) struct VonMises {
    direction: f64,
    concentration: f64,
    log_peak: f64,
}

/// For the modified Bessel functions: log I₀(κ) − κ, and the circular variance 1 − I₁(κ) / I₀(κ).
fn bessel(kappa: f64) -> [f64; 2] {
    let mut term = 1.0;
    let mut zero = 1.0;
    if kappa < 25.0 {
        let mut one = 1.0;
        for k in (1..60).map(f64::from) {
            term *= kappa * kappa / (4.0 * k * k);
            zero += term;
            one += term / (k + 1.0);
        }
        return [log(zero) - kappa, 1.0 - kappa / 2.0 * one / zero];
    }
    // The asymptotic series, whose terms for I₁ are those for I₀ times (2k + 1) / (1 − 2k).
    let mut difference = 0.0;
    for k in (1..25).map(f64::from) {
        term *= (2.0 * k - 1.0) * (2.0 * k - 1.0) / (8.0 * k * kappa);
        zero += term;
        difference += term * 4.0 * k / (2.0 * k - 1.0);
    }
    [log(zero) - log(TAU * kappa) / 2.0, difference / zero]
}

/// 1 − cos, without cancellation near zero.
fn versine(angle: f64) -> f64 {
    let half = sin(angle / 2.0);
    2.0 * half * half
}

impl Univariate for VonMises {
    const NAME: &'static str = "von_mises";
    const KEYS: &'static [&'static str] = &["means", "concentrations"];
    const LINKS: &'static [Link] = &[Link::Angle, Link::Sqrt];
    const DOMAIN: Domain = Domain::new(-TURN, TURN, "an angle in radians (from -2π to 2π)");

    type Sums = [f64; 2];

    fn new(parameters: &[f64]) -> Result<Self, (&'static str, &'static str)> {
        let (direction, concentration) = (parameters[0], parameters[1]);
        if direction.abs() > TURN {
            return Err(("means", "in radians, from -2π to 2π"));
        }
        if !(0.0..=1e14).contains(&concentration) {
            return Err(("concentrations", "from 0 to 1e14"));
        }
        Ok(Self { direction, concentration, log_peak: -log(TAU) - bessel(concentration)[0] })
    }

    fn log_density(&self, angle: f64, _: f64) -> f64 {
        self.log_peak - self.concentration * versine(angle - self.direction)
    }

    fn safe_range(&self) -> Option<[f64; 2]> {
        Some([-TURN, TURN])
    }

    /// Directions cannot be averaged over states as numbers are.
    fn mean(&self) -> Option<f64> {
        None
    }

    /// By rejection, from the uniform or from a normal that lies above: 1 − cos θ ≥ 2θ²/π² within ±π.
    fn sample(&self, random: &mut Random) -> f64 {
        let kappa = self.concentration;
        loop {
            let (turn, envelope) = if kappa < 1.0 {
                (random.random_range(-PI..PI), 0.0)
            } else {
                let normal: f64 = random.sample(rand_distr::StandardNormal);
                (normal * PI / (2.0 * kappa.sqrt()), normal * normal / 2.0)
            };
            if turn.abs() <= PI && log(random.random()) <= envelope - kappa * versine(turn) {
                return libm::remainder(self.direction + turn, TAU);
            }
        }
    }

    fn spread(&self) -> Option<f64> {
        Some(1.0 / self.concentration.max(0.5))
    }

    fn guess(_: &Summary) -> Vec<f64> {
        vec![0.0, 0.5]
    }

    fn terms(&self, angle: f64) -> [f64; 2] {
        [sin(angle - self.direction), versine(angle - self.direction)]
    }

    fn maximise(&self, [sine, distance]: [f64; 2], estimate: &mut Estimate<'_, '_>) {
        let turn = if estimate.is_free("means") { libm::atan2(sine, 1.0 - distance) } else { 0.0 };
        estimate.set("means", libm::remainder(self.direction + turn, TAU));
        if estimate.is_free("concentrations") {
            let variance = versine(turn) + cos(turn) * distance - sin(turn) * sine;
            let most = (1.0 / estimate.floor()).clamp(1.0, 1e13);
            let concentration = falling_root([1e-12, most], |kappa| bessel(kappa)[1] - variance);
            estimate.set("concentrations", concentration);
            if concentration == most {
                estimate.hold();
            }
        }
    }

    fn gradient(&self, [sine, distance]: [f64; 2]) -> Option<Vec<f64>> {
        Some(vec![self.concentration * sine, bessel(self.concentration)[1] - distance])
    }
}
