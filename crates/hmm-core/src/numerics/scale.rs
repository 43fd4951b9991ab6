//! The log of the factors that have been divided out of each row so far (Rabiner's cₜ, section V.A).
//!
//! This is the one place that keeps the scale and runs the guard. A kernel only reports how a row is spread.

use std::f64::consts::LN_2;

use super::guard::{Bounds, Domain, Extent, Guard, bits, power_of_two};
use super::sum::Sum;

/// With factors below this log, rows of logs are re-centred at every step, so that huge terms cannot pile up.
const OUTLIER_LOG: f64 = -1e6;

/// What is known of how a chain moves its mass, which bounds how fast a row can fall.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mixing {
    /// Some edges are missing, so each state can fall by itself.
    SomeEdges,
    /// Every edge is present, so the guard's second test will do, and only the row's total matters.
    EveryEdge,
    /// Every edge is present, and every row of the matrix sums to about 1.
    EveryEdgeAndNoLoss,
}

impl Mixing {
    /// The most steps in which a row falls by at most `budget` bits.
    #[inline]
    fn steps_within(self, budget: i32, bounds: Bounds) -> i32 {
        let through_peaks = budget / bits(bounds.transition + bounds.peak);
        match self {
            Self::SomeEdges => budget / bits(bounds.transition + bounds.emission),
            // The total loses only what the emissions take, and each entry has a transition's share of it.
            Self::EveryEdgeAndNoLoss if bounds.always_emits => {
                through_peaks.max((budget - bits(bounds.transition)) / bits(bounds.emission))
            }
            _ => through_peaks,
        }
    }
}

/// The scale and the guard of one lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lane {
    pub logs: Sum,
    /// The powers of two are counted apart, which is exact.
    exponent: i64,
    pub bounds: Bounds,
    pub guard: Guard,
    /// If the kernel raised an emission of this block: the lowest log that is trusted.
    pub trusted_log: Option<f64>,
    /// In log space, what rescales have taken out of the row. Any absolute error has grown by as much.
    sunk: f64,
}

impl Lane {
    /// Loses the lane at `step` if `log` is too low to dwarf the emissions that the kernel raised.
    #[inline]
    pub fn require_trusted(&mut self, log: f64, step: usize) {
        if self.trusted_log.is_some_and(|trusted| log < trusted) {
            self.guard.lost_at.get_or_insert(step);
        }
    }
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
    pub fn choose_interval(&mut self, domain: Domain, lanes: usize, mixing: Mixing, multiplies: bool, longest: usize) {
        let bounds = self.lanes[..lanes].iter().map(|lane| lane.bounds);
        self.interval = match domain {
            Domain::Linear(limits) if longest > 1 => {
                // A row may fall this many bits and still be trusted, as must its product with another.
                let budget = -limits.trusted / 9 * if mixing != Mixing::SomeEdges && !multiplies { 8 } else { 4 };
                (mixing.steps_within(budget, bounds.fold(Bounds::NONE, Bounds::lowest)) as usize).clamp(1, longest)
            }
            // Such a kernel keeps its rows in range by itself.
            Domain::Log if longest == usize::MAX => longest,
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

    /// Has a lane's guard count from a row at the last rescale, whose smallest non-zero entry was `smallest`.
    #[inline]
    pub fn reset_guard(&mut self, lane: usize, smallest: f64) {
        self.lanes[lane].guard = Guard::new(smallest, self.lanes[lane].bounds, 0);
    }

    /// Counts a lane's scale from the row that it holds now.
    #[inline]
    pub fn restart(&mut self, lane: usize) {
        self.lanes[lane].logs = Sum::default();
        self.lanes[lane].exponent = 0;
        self.lanes[lane].sunk = 0.0;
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
        lane.sunk += shift;
        lane.require_trusted(lane.sunk, step);
        -shift
    }

    /// The log of everything that was taken out of a lane.
    #[inline]
    pub fn scale(&self, lane: usize) -> Sum {
        let mut scale = self.lanes[lane].logs;
        if self.lanes[lane].exponent != 0 {
            scale += self.lanes[lane].exponent as f64 * LN_2;
        }
        scale
    }
}
