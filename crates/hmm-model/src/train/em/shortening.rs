//! Shortening an M-step that went too far.
//!
//! Where the M-step is one step of Newton's method, it points uphill but may overshoot. A model part of the way there
//! then gains, so EM still never falls.

use std::f64::consts::TAU;

use crate::error::Result;
use crate::model::Model;
use crate::model::builder::check_parts;
use crate::parameters::Link;
use crate::train::chain_rows;

/// Whether a model's M-step can lower the likelihood.
pub(crate) fn may_overshoot(model: &Model) -> bool {
    let is_scored =
        model.effects.is_some() || model.durations().is_some() || model.rates().is_some() && model.stationary;
    is_scored || model.parts.iter().any(|part| part.may_overshoot())
}

/// The model that lies a `share` of the way from one to another.
pub(crate) fn between(from: &Model, to: &Model, share: f64) -> Result<Model> {
    let mixed = |a: &[f64], b: &[f64]| -> Vec<f64> { a.iter().zip(b).map(|(a, b)| a + share * (b - a)).collect() };
    let turned = |(a, b): (&f64, &f64)| libm::remainder(a + share * libm::remainder(b - a, TAU), TAU);
    let mut emissions = Vec::new();
    for (part, target) in from.parts.iter().zip(to.parts.iter()) {
        let mut emission = part.to_emission();
        for link in part.family.links() {
            let arrays = emission.parameters.numbers_mut(&link.key).zip(target.parameters().numbers(&link.key));
            let Some((array, target)) = arrays else { continue };
            array.values = match link.link {
                Link::Angle => array.values.iter().zip(target.values()).map(turned).collect(),
                _ => mixed(&array.values, target.values()),
            };
        }
        emissions.push(emission);
    }
    // The second model may have lost edges.
    let edges: Vec<f64> =
        from.chain.transitions().edges().map(|(a, b, _)| libm::exp(to.chain.transitions().log(a, b))).collect();
    let target_rows = chain_rows::join(&from.chain, &edges, to.chain.end().unwrap_or_default());
    let rows = mixed(&chain_rows::probabilities(&from.chain), &target_rows);
    let timing = mixed(&from.dynamics.timing(), &to.dynamics.timing());
    let model =
        chain_rows::with_probabilities_and_timing(from, &mixed(from.chain.start(), to.chain.start()), &rows, &timing)?;
    let model = model.with_effects(mixed(from.effect_values(), to.effect_values()));
    Ok(model.with_parts(check_parts(emissions, from.states(), &mut Vec::new())?))
}
