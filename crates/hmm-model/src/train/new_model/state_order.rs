//! Putting the states of a new model in an order that does not depend on the seed.

use super::uniform_model::names;
use crate::error::Result;
use crate::model::{Model, ModelBuilder};

/// The states by their mean where there is one, and otherwise by label and then by their first parameters.
pub(crate) fn stable_order(model: &Model, labels: &[Option<String>]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..labels.len()).collect();
    if let Some((column, means)) = model.means().into_iter().enumerate().find_map(|(at, means)| Some((at, means?))) {
        order.sort_by(|&a, &b| means[a].total_cmp(&means[b]));
        // Where means are alike, chance decides their order, so the narrower state goes first.
        for last in 1..order.len() {
            let mut at = last;
            while at > 0 && is_wider_about_the_same_mean(model, column, order[at - 1], order[at]) {
                order.swap(at - 1, at);
                at -= 1;
            }
        }
        return order;
    }
    let part = &model.parts[0];
    let label = |state: usize| labels[state].as_ref().map_or(u32::MAX, |_| model.state_labels()[state]);
    let value = |state: usize| match part.categorical() {
        Some(categorical) => categorical.rank(state),
        None => part.parameters().per_state().next().map_or(0.0, |(_, array)| array.row(state)[0]),
    };
    let values: Vec<f64> = order.iter().copied().map(value).collect();
    order.sort_by(|&a, &b| label(a).cmp(&label(b)).then(values[a].total_cmp(&values[b])));
    order
}

/// Whether `a` is wider than `b` by more than their means differ, with its mean well inside `b`.
fn is_wider_about_the_same_mean(model: &Model, column: usize, a: usize, b: usize) -> bool {
    let (Some(a), Some(b)) = (model.mean_and_spread(a, column), model.mean_and_spread(b, column)) else { return false };
    let distance = (a.0 - b.0).abs();
    distance < a.1.sqrt() - b.1.sqrt() && distance < b.1.sqrt()
}

/// The same model with its states in this order, and numbered afresh.
pub(crate) fn reordered(model: &Model, labels: &[Option<String>], order: &[usize]) -> Result<Model> {
    let (states, labels) = names(&order.iter().map(|&old| labels[old].clone()).collect::<Vec<_>>());
    let builder = Model::builder(states).labels(labels).moves_of(model, order).covariates_of(model, order);
    model.emissions_of(order).into_iter().fold(builder, ModelBuilder::emission).build()
}
