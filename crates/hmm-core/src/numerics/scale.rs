//! The log of the factors that have been divided out of each row so far (Rabiner's cₜ, section V.A).
//!
//! This is the one place that keeps the scale and runs the guard. A kernel only reports how a row is spread.

use std::f64::consts::LN_2;

use super::guard::{Bounds, Domain, Extent, Guard, bits, power_of_two};
use super::sum::Sum;

/// With factors below this log, rows of logs are re-centred at every step, so that huge terms cannot pile up.
const OUTLIER_LOG: f64 = -1e6;

/// The scale and the guard of one lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lane {
    pub logs: Sum,
    /// The powers of two are counted apart, which is exact.
    exponent: i64,
    pub bounds: Bounds,
    pub guard: Guard,
}

/// The scales of an engine's lanes, and when they are next rescaled.
#[derive(Clone, Debug)]
pub(crate) struct Scaling {
    pub lanes: Vec<Lane>,
    /// The steps between two rescales.
    pub interval: usize,
    /// The steps since the last rescale.
    pub since: usize,
}

impl Scaling {
    pub fn new(lanes: usize) -> Self {
        Self { lanes: vec![Lane::default(); lanes], interval: 1, since: 0 }
    }

    /// Sets how often to rescale, from the bounds of the first `lanes`. `multiplies` says that α may be multiplied by β.
    #[inline]
    pub fn choose_interval(
        &mut self,
        domain: Domain,
        lanes: usize,
        has_every_edge: bool,
        multiplies: bool,
        longest: usize,
    ) {
        // With every edge present the guard's second test will do, and only the row's total matters.
        let fall = |bounds: Bounds| bounds.transition + if has_every_edge { bounds.peak } else { bounds.emission };
        let bounds = self.lanes[..lanes].iter().map(|lane| lane.bounds);
        self.interval = match domain {
            Domain::Linear(limits) if longest > 1 => {
                // A row may fall this many bits and still be trusted, as must its product with another.
                let budget = -limits.trusted / 9 * if has_every_edge && !multiplies { 8 } else { 4 };
                let steepest = bounds.map(fall).fold(0.0, f64::min);
                ((budget / bits(steepest)) as usize).clamp(1, longest)
            }
            Domain::Log if bounds.clone().any(|bounds| bounds.emission + bounds.transition < OUTLIER_LOG) => 1,
            _ => longest,
        };
    }

    /// Starts a lane from a row whose smallest non-zero entry is `smallest`.
    #[inline]
    pub fn open(&mut self, lane: usize, smallest: f64) {
        self.restart(lane);
        self.lanes[lane].guard = Guard::new(smallest, self.lanes[lane].bounds, self.since);
    }

    /// Counts a lane's scale from the row that it holds now.
    #[inline]
    pub fn restart(&mut self, lane: usize) {
        self.lanes[lane].logs = Sum::default();
        self.lanes[lane].exponent = 0;
    }

    /// Takes a factor out of a lane at `step`, and returns the number of `domain` to multiply its row by.
    #[inline(always)]
    pub fn rescale(&mut self, domain: Domain, lane: usize, extent: Extent, step: usize) -> f64 {
        let lane = &mut self.lanes[lane];
        if let Domain::Linear(limits) = domain {
            let shift = lane.guard.check(limits, extent, step, self.since);
            lane.exponent += i64::from(shift);
            return power_of_two(-shift);
        }
        let shift = if extent.largest.is_finite() { extent.largest } else { 0.0 };
        lane.logs += shift;
        -shift
    }

    /// The log of everything that was taken out of a lane.
    #[inline]
    pub fn scale(&self, lane: usize) -> Sum {
        let mut scale = self.lanes[lane].logs;
        scale += self.lanes[lane].exponent as f64 * LN_2;
        scale
    }
}
