//! Maximising a smooth function by L-BFGS (Nocedal 1980), with a backtracking line search.
//!
//! The `lbfgs` crate gives the directions. Backtracking needs no value where the function has none, as where a
//! trial step makes a model invalid.

use lbfgs::Lbfgs;

use crate::error::Result;

/// How many past steps shape the next direction.
const MEMORY: usize = 16;
/// How often a step is shortened before the search gives up.
const BACKTRACKS: usize = 12;
/// A step must gain this share of what its slope promises (Armijo's condition).
const SUFFICIENT_GAIN: f64 = 1e-4;

/// A function to maximise.
pub(crate) trait Objective {
    /// The value and the gradient at a point, or none if it has no value there.
    fn evaluate(&mut self, point: &[f64]) -> Result<Option<(f64, Vec<f64>)>>;

    /// Hears that the point last evaluated is the best so far. Returns whether to go on.
    fn accept(&mut self) -> Result<bool>;
}

/// Climbs from `start` until a step promises less than `tolerance`. `at_start` is the value and the gradient there, and
/// `scales` has a typical step for each coordinate.
pub(crate) fn maximise(
    objective: &mut dyn Objective,
    start: &[f64],
    at_start: (f64, Vec<f64>),
    scales: &[f64],
    tolerance: f64,
) -> Result<()> {
    // The search runs in units of the scales, from the origin. The library minimises, so it gets the negated gradient.
    let rescaled = |(value, gradient): (f64, Vec<f64>)| {
        let downhill: Vec<f64> = gradient.iter().zip(scales).map(|(slope, scale)| -slope * scale).collect();
        (value.is_finite() && downhill.iter().all(|slope| slope.is_finite())).then_some((value, downhill))
    };
    let evaluate = |objective: &mut dyn Objective, steps: &[f64]| -> Result<Option<(f64, Vec<f64>)>> {
        let point: Vec<f64> =
            start.iter().zip(scales).zip(steps).map(|((from, scale), step)| from + scale * step).collect();
        Ok(objective.evaluate(&point)?.and_then(rescaled))
    };
    if start.is_empty() {
        return Ok(());
    }
    let mut position = vec![0.0; start.len()];
    let Some((mut value, mut downhill)) = rescaled(at_start) else { return Ok(()) };
    // Any positive curvature is worth remembering, however small the steps have become.
    let mut memory: Lbfgs = Lbfgs::new(start.len(), MEMORY).with_sy_epsilon(f64::MIN_POSITIVE);
    let mut length = 1.0;
    'climb: loop {
        memory.update_hessian(&downhill, &position);
        let mut direction = downhill.clone();
        memory.apply_hessian(&mut direction);
        let along = |downhill: &[f64]| direction.iter().zip(downhill).map(|(a, b)| a * b).sum::<f64>();
        let slope = along(&downhill);
        if slope.is_nan() || slope <= 2.0 * tolerance {
            return Ok(());
        }
        for _ in 0..BACKTRACKS {
            let trial: Vec<f64> = position.iter().zip(&direction).map(|(from, step)| from - length * step).collect();
            if let Some(reached) = evaluate(objective, &trial)?
                && reached.0 > value + SUFFICIENT_GAIN * length * slope
            {
                if !objective.accept()? {
                    return Ok(());
                }
                // If the slope has hardly fallen, the step was too short (Wolfe's condition), and the next is longer.
                length = if along(&reached.1) > 0.9 * slope { 3.0 * length } else { 1.0 };
                position = trial;
                (value, downhill) = reached;
                continue 'climb;
            }
            length /= 3.0;
        }
        return Ok(());
    }
}
