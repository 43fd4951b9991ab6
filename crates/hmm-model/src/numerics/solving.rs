//! Solving for one positive parameter in an M-step.

use libm::{exp, log};
use roots::{SimpleConvergency, find_root_brent};

/// Where a falling function of a positive number crosses zero, or the end of `range` nearer to that.
///
/// The search widens from `start`, so it takes few steps once EM has nearly converged.
pub(crate) fn falling_root(start: f64, [low, high]: [f64; 2], function: impl Fn(f64) -> f64) -> f64 {
    let mut near = start.clamp(low, high);
    let is_above = function(near) > 0.0;
    let mut log_factor = if is_above { 0.05 } else { -0.05 };
    loop {
        let far = (near * exp(log_factor)).clamp(low, high);
        if far == near {
            return near;
        }
        if (function(far) > 0.0) != is_above {
            // Only the width of the bracket counts, so the function's values are scaled out of the tolerance's reach.
            let in_logs = |change: f64| 1e100 * function(near * exp(change));
            let mut limits = SimpleConvergency { eps: 1e-11, max_iter: 200 };
            let change = find_root_brent(0.0, log(far / near), in_logs, &mut limits);
            return change.map_or(far, |change| (near * exp(change)).clamp(low, high));
        }
        near = far;
        log_factor *= 4.0;
    }
}

/// Moves a positive parameter uphill, given the objective's first two derivatives in it. It leaves `range`
/// no further than it already is.
///
/// This is Newton's step in the logarithm, shortened so that it is exact where the objective bends
/// exponentially, as it does in a dispersion parameter; the plain step would overshoot there.
pub(crate) fn newton_step(value: f64, slope: f64, curvature: f64, range: [f64; 2]) -> f64 {
    let curvature_in_log = value * (slope + value * curvature);
    let slope_in_log = value * slope;
    let factor = if curvature_in_log < 0.0 { (1.0 - slope_in_log.abs() / curvature_in_log).min(2.0) } else { 1.5 };
    let moved = match slope.partial_cmp(&0.0) {
        Some(std::cmp::Ordering::Greater) => value * factor,
        Some(std::cmp::Ordering::Less) => (value / factor).min(down_from_plateau(value, slope, curvature)),
        _ => value,
    };
    moved.clamp(range[0].min(value), range[1].max(value))
}

/// Newton's step in the inverse of a large parameter whose slope is negative.
///
/// Degrees of freedom of 1e9 are as good as infinite, and so are half as many. A step in the logarithm would gain next
/// to nothing, and pass for convergence. In the inverse the objective is a parabola, whose top is one step away.
fn down_from_plateau(value: f64, slope: f64, curvature: f64) -> f64 {
    const PLATEAU: f64 = 100.0;
    const ROUNDING: f64 = 1e-12;
    let bend = value * curvature / slope + 2.0;
    if bend > -ROUNDING { (value / (1.0 + 1.0 / bend.max(ROUNDING))).max(PLATEAU) } else { value }
}
