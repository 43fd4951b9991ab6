//! Speeds up slow EM by extrapolating three iterates (SQUAREM; Varadhan and Roland 2008).
//!
//! Near an optimum each step is a nearly constant share of the one before. Three models in a row then show where many
//! more steps would lead.

use super::blend::blend;
use crate::model::Model;
use crate::parameters::Link;

/// No positive number shrinks below this share of itself, as EM could never undo a zero.
const LEAST_SHARE: f64 = 0.01;

/// The model further along the path through these three, unless that is no valid model.
///
/// `length` is 1 for the last of the three, and 1 / (1 − ratio) for the limit of steps that shrink by that ratio.
pub(crate) fn extrapolate([first, second, third]: [&Model; 3], length: f64) -> Option<Model> {
    let mix = |key: &str, link: Link, [c, b, a]: [f64; 3]| {
        // The start settles at once, so it stays where the last step put it.
        if key == "start" {
            return c;
        }
        let value = a + 2.0 * length * (b - a) + length * length * ((c - b) - (b - a));
        let bound = if link == Link::AboveOne { 1.0 } else { 0.0 };
        if a.min(b).min(c) >= bound { value.max(bound + LEAST_SHARE * (c - bound)) } else { value }
    };
    blend([third, second, first], &mix).ok()
}
