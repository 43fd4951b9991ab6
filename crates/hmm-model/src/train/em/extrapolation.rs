//! Speeds up slow EM by extrapolating three iterates (SQUAREM; Varadhan and Roland 2008).
//!
//! Near an optimum each step is a nearly constant share of the one before. Three models in a row then show where many
//! more steps would lead.

use crate::model::Model;
use crate::model::builder::check_parts;
use crate::parameters::Parameter;
use crate::train::chain_rows;

/// No positive number shrinks below this share of itself, as EM could never undo a zero.
const LEAST_SHARE: f64 = 0.01;

/// `length` is 1 for the last of the three, and 1 / (1 − ratio) for the limit of steps that shrink by that ratio.
fn extrapolate_numbers([first, second, third]: [&[f64]; 3], length: f64) -> Vec<f64> {
    let values = first.iter().zip(second).zip(third).map(|((&a, &b), &c)| {
        let value = a + 2.0 * length * (b - a) + length * length * ((c - b) - (b - a));
        if a >= 0.0 && b >= 0.0 && c >= 0.0 { value.max(LEAST_SHARE * c) } else { value }
    });
    values.collect()
}

/// The model further along the path through these three, unless that is no valid model.
pub(crate) fn extrapolate(models: [&Model; 3], length: f64) -> Option<Model> {
    let last = models[2];
    let mut emissions = Vec::new();
    for (index, part) in last.parts.iter().enumerate() {
        let mut emission = part.to_emission();
        for (key, parameter) in &mut emission.parameters.0 {
            let arrays = models.map(|model| model.parts[index].parameters().numbers(key));
            if let (Parameter::Numbers(array), [Some(a), Some(b), Some(c)]) = (parameter, arrays) {
                array.values = extrapolate_numbers([a.values(), b.values(), c.values()], length);
            }
        }
        emissions.push(emission);
    }
    let parts = check_parts(emissions, last.states(), &mut Vec::new()).ok()?;

    let [a, b, c] = models.map(|model| chain_rows::probabilities(&model.chain));
    if a.len() != c.len() {
        return None;
    }
    let mut rows = extrapolate_numbers([&a, &b, &c], length);
    for range in chain_rows::ranges(&last.chain) {
        let total: f64 = rows[range.clone()].iter().sum();
        rows[range].iter_mut().for_each(|p| *p /= total);
    }
    // The start settles at once, so it stays where the last step put it.
    let [a, b, c] = models.map(|model| model.dynamics.timing());
    let timing = extrapolate_numbers([&a, &b, &c], length);
    let model = chain_rows::with_probabilities_and_timing(last, last.chain.start(), &rows, &timing).ok()?;
    Some(model.with_effects(extrapolate_numbers(models.map(Model::effect_values), length)).with_parts(parts))
}
