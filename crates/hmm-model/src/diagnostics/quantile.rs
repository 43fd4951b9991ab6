//! Inverting a distribution function.
//!
//! On the normal scale, Φ⁻¹ of most distribution functions is nearly a straight line, so a parabola through the last
//! three guesses (inverse quadratic interpolation) takes a few steps.
//! A bracket keeps it safe, and bisection finishes where the function jumps or the answer is tiny or huge.

use crate::numerics::{LOG_TWO_PI, float_at, math, normal_quantile, rank_of};

/// No quantile is sought beyond this number or its negative.
const FARTHEST: f64 = 1e150;
/// A guess this close to the target on the normal scale is near it.
const NEAR: f64 = 1e-3;
/// The steps after which the search only bisects.
const MOST_GUESSES: usize = 24;

/// A search for the least value at which a distribution function reaches a probability.
pub(super) struct Search<'a> {
    pub cdf: &'a dyn Fn(f64) -> Option<f64>,
    pub probability: f64,
    /// Φ⁻¹ of the probability.
    pub normal_score: f64,
    /// Whether the function rises only at whole numbers.
    pub is_whole: bool,
    /// A rough centre and standard deviation.
    pub centre: f64,
    pub deviation: f64,
}

/// The float that has as many others between it and either end. Halving so ends within 64 steps, exactly on a jump.
fn middle_float(low: f64, high: f64) -> f64 {
    float_at(rank_of(low).midpoint(rank_of(high)))
}

/// The latest guesses, each with how far it missed on the normal scale.
#[derive(Default)]
struct Trail {
    /// The last value and its miss.
    last: Option<[f64; 2]>,
    /// The miss before that, and the slope of the value between the two.
    earlier: Option<[f64; 2]>,
}

impl Trail {
    /// Adds a guess, and extrapolates to a miss of 0. The first has only the `rough_slope` to go by.
    fn next_guess(&mut self, value: f64, miss: f64, rough_slope: f64) -> f64 {
        let Some([last_value, last_miss]) = self.last.replace([value, miss]) else { return value - miss * rough_slope };
        let slope = (value - last_value) / (miss - last_miss);
        let bend =
            |[earlier_miss, earlier_slope]: [f64; 2]| last_miss * (slope - earlier_slope) / (miss - earlier_miss);
        // A parabola that bends much is no better than the secant.
        let bend = self.earlier.replace([last_miss, slope]).map(bend).filter(|bend| bend.abs() < slope.abs() / 2.0);
        value - miss * (slope - bend.unwrap_or(0.0))
    }
}

impl Search<'_> {
    pub fn run(&self) -> Option<f64> {
        let probability = self.probability;
        // Aiming just above the probability lets the guesses end on the right side of it.
        let slack = (1e-13 * probability.min(1.0 - probability)).max(4.0 * f64::EPSILON * probability);
        let (aim, target) = (probability + slack / 2.0, self.normal_score);
        let steepness = math::exp((target * target + LOG_TWO_PI) / 2.0);
        let [mut low, mut high] = [if self.is_whole { -1.0 } else { -FARTHEST }, FARTHEST];
        let mut guess = self.centre + self.deviation * target;
        let mut reach = self.deviation;
        let mut trail = Trail::default();
        for step in 0.. {
            if step >= MOST_GUESSES {
                guess = middle_float(low, high);
            } else if !(low < guess && guess < high) {
                reach *= 4.0;
                guess = self.inside(low, high, reach);
            }
            let value = if self.is_whole { guess.round().min(high - 1.0).max(low + 1.0) } else { guess };
            if !(low < value && value < high) {
                break;
            }
            let reached = (self.cdf)(value)?;
            if reached < probability {
                low = value;
            } else if reached <= probability + slack && !self.is_whole {
                return Some(value);
            } else {
                high = value;
            }
            // Near the target, two terms of the series of Φ⁻¹ guide as well as it does.
            let straight = (reached - aim) * steepness;
            let is_near = straight.abs() < NEAR;
            let miss =
                if is_near { straight * (1.0 + straight * target / 2.0) } else { normal_quantile(reached) - target };
            guess = trail.next_guess(value, miss, self.deviation);
        }
        // Adding 0 turns −0 into 0.
        Some(high + 0.0)
    }

    /// The middle of a bracket, or a value within `reach` of its only known end.
    fn inside(&self, low: f64, high: f64, reach: f64) -> f64 {
        let near_known_end = match (low > -FARTHEST, high < FARTHEST) {
            (true, false) => low + reach,
            (false, true) => high - reach,
            _ => low.midpoint(high),
        };
        if low < near_known_end && near_known_end < high { near_known_end } else { middle_float(low, high) }
    }
}
