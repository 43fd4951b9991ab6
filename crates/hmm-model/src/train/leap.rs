//! Leaping ahead where EM creeps.
//!
//! Near an optimum each step is a nearly constant share of the one before. Three models in a row then show
//! where many more steps would lead (Varadhan and Roland's SQUAREM, 2008). A run keeps a leap only if it gains.

use hmm_core::Chain;

use super::step::reweighted;
use crate::builder::check_parts;
use crate::model::Model;
use crate::parameters::Parameter;

/// No positive number shrinks below this share of itself in a leap, as EM could never undo a zero.
const LEAST_SHARE: f64 = 0.01;

/// `reach` is 1 for the last of the three, and 1 / (1 − ratio) for the limit of steps that shrink by that ratio.
fn extrapolated([first, second, third]: [&[f64]; 3], reach: f64) -> Vec<f64> {
    let values = first.iter().zip(second).zip(third).map(|((&a, &b), &c)| {
        let value = a + 2.0 * reach * (b - a) + reach * reach * ((c - b) - (b - a));
        if a >= 0.0 && b >= 0.0 && c >= 0.0 { value.max(LEAST_SHARE * c) } else { value }
    });
    values.collect()
}

fn normalise(row: &mut [f64], total: f64) {
    let scale = total / row.iter().sum::<f64>();
    row.iter_mut().for_each(|p| *p *= scale);
}

/// The model further along the path through these three, unless that is no valid model.
pub(super) fn ahead(models: [&Model; 3], reach: f64) -> Option<Model> {
    let last = models[2];
    let mut emissions = Vec::new();
    for (index, part) in last.parts.iter().enumerate() {
        let mut emission = part.to_emission();
        for (key, parameter) in &mut emission.parameters.0 {
            if let (Parameter::Numbers(array), [Some(a), Some(b), Some(c)]) =
                (parameter, models.map(|model| model.parts[index].parameters().numbers(key)))
            {
                array.values = extrapolated([a.values(), b.values(), c.values()], reach);
            }
        }
        emissions.push(emission);
    }
    let parts = check_parts(emissions, last.states(), &mut Vec::new()).ok()?;

    let transitions = last.chain.transitions();
    let [a, b, c] = models.map(|model| model.chain.transitions().edges().map(|edge| edge.2).collect::<Vec<_>>());
    let mut weights = (a.len() == c.len()).then(|| extrapolated([&a, &b, &c], reach))?;
    // The start and the end settle at once, so they stay where the last step put them.
    let mut rest = &mut weights[..];
    for state in 0..transitions.states() {
        let old = transitions.outgoing(state).weights;
        normalise(rest.split_off_mut(..old.len())?, old.iter().sum());
    }
    let transitions = reweighted(transitions, &weights).ok()?;
    let stationary =
        last.stationary.then(|| crate::stationary::distribution(&transitions, last.states())).transpose().ok()?;
    let chain = Chain::new(stationary.as_deref().unwrap_or(last.chain.start()), transitions, last.chain.end()).ok()?;
    Some(Model { chain, ..last.with_parts(parts) })
}
