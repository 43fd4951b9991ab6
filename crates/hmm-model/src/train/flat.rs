//! The flat model that training starts from, and the names and order of the states that it ends with.

use std::collections::HashMap;

use super::template::Template;
use super::trainer::{Topology, Trainer};
use crate::array::Array;
use crate::emission::Part;
use crate::error::{Error, Result};
use crate::limits;
use crate::model::Model;
use crate::parameters::Parameter;
use crate::summary::Summary;

/// The label of each state that is to be made, if it has one.
pub(super) type Roles = Vec<Option<String>>;

/// Gives `states` states their labels: one or an equal number each, and none to those that partial labels leave over.
pub(super) fn roles(states: Option<usize>, trainer: &Trainer) -> Result<Roles> {
    let most = if trainer.topology == Topology::Full { limits::DENSE_STATES } else { limits::STATES };
    let mut names = trainer.labels.as_ref().map(|labels| labels.names().to_vec()).unwrap_or_default();
    let (labels, states) = (names.len(), states.unwrap_or(names.len()));
    if trainer.labels.is_some() && labels == 0 {
        return Err(Error::Invalid("no step has a label; check the labels, or train without them".into()));
    }
    if !(1..=most).contains(&states) {
        return Err(Error::Invalid(format!("training makes from 1 to the limit of {most} states, not {states}")));
    }
    if trainer.topology == Topology::Full {
        names.sort_unstable();
    }
    let complete = trainer.labels.as_ref().is_some_and(|labels| labels.is_complete());
    if states < labels || complete && !states.is_multiple_of(labels) {
        let problem = format!("{states} states cannot be shared equally among {labels} labels");
        return Err(Error::Invalid(format!("{problem}; leave the number out, or say how many each label has")));
    }
    Ok((0..states).map(|state| names.get(if complete { state / (states / labels) } else { state }).cloned()).collect())
}

/// The names of the states and their labels. States that share a label, or have none, are numbered.
fn names(roles: &[Option<String>]) -> (Vec<String>, Vec<String>) {
    let (mut totals, mut numbers) = (HashMap::new(), HashMap::new());
    roles.iter().for_each(|role| *totals.entry(role).or_insert(0) += 1);
    let name = |(state, role): (usize, &Option<String>)| match role {
        None => (format!("state{}", state + 1), format!("state{}", state + 1)),
        Some(label) if totals[role] == 1 => (label.clone(), label.clone()),
        Some(label) => (
            format!("{label}.{}", numbers.entry(label.clone()).and_modify(|number| *number += 1).or_insert(1)),
            label.clone(),
        ),
    };
    roles.iter().enumerate().map(name).unzip()
}

/// The number of columns that each template reads from data of this width.
pub(super) fn widths(templates: &[Template], width: usize) -> Vec<usize> {
    templates.iter().map(|template| template.width.unwrap_or(if templates.len() == 1 { width } else { 1 })).collect()
}

/// A model whose states all describe the data as a whole. `stopping` is the share of steps that end a sequence.
pub(super) fn model(trainer: &Trainer, roles: &Roles, columns: &[Summary], stopping: f64) -> Result<Model> {
    let ((states, labels), count) = (names(roles), roles.len());
    let in_order = trainer.topology == Topology::LeftToRight;
    let end = |state: usize| match (trainer.end, in_order) {
        (true, false) => stopping.min(0.5),
        (true, true) if state + 1 == count => (stopping * count as f64).min(0.5),
        _ => 0.0,
    };
    let edges = (0..count).flat_map(|from| {
        let targets = if in_order { from..count.min(from + 2) } else { 0..count };
        targets.clone().map(move |to| (from, to, (1.0 - end(from)) / targets.len() as f64))
    });
    let start = (0..count).map(|state| if in_order { f64::from(state == 0) } else { 1.0 / count as f64 });
    let mut builder = Model::builder(&states).labels(labels).start(start.collect::<Vec<_>>()).edges(edges);
    if trainer.end {
        builder = builder.end((0..count).map(end).collect::<Vec<_>>());
    }
    let mut rest = columns;
    for (index, (template, width)) in
        trainer.templates.iter().zip(widths(&trainer.templates, columns.len())).enumerate()
    {
        builder = builder.emission(template.guess(&states, index, rest.split_off(..width).unwrap_or_default())?);
    }
    builder.build()
}

fn per_state(part: &Part) -> impl Iterator<Item = (&str, &Array)> {
    part.parameters().iter().filter_map(|(key, value)| match value {
        Parameter::Numbers(array) if !array.shape().is_empty() => Some((key, array)),
        _ => None,
    })
}

/// Whether two states have the same emissions.
pub(super) fn emit_alike(model: &Model, a: usize, b: usize) -> bool {
    model.parts.iter().flat_map(per_state).all(|(_, array)| array.row(a) == array.row(b))
}

/// The states by their mean where there is one, and otherwise by label and then by their first parameters.
pub(super) fn stable_order(model: &Model, roles: &Roles) -> Vec<usize> {
    let (means, first) = (model.means().into_iter().flatten().next(), &model.parts[0]);
    let key = |state: usize| match (&means, first.categorical()) {
        (Some(means), _) => (0, means[state]),
        (None, categorical) => (
            roles[state].as_ref().map_or(u32::MAX, |_| model.state_labels()[state]),
            categorical
                .map(|part| part.rank(state))
                .or_else(|| per_state(first).next().map(|entry| entry.1.row(state)[0]))
                .unwrap_or(0.0),
        ),
    };
    let keys: Vec<_> = (0..roles.len()).map(key).collect();
    let mut order: Vec<usize> = (0..roles.len()).collect();
    order.sort_by(|&a, &b| keys[a].0.cmp(&keys[b].0).then(keys[a].1.total_cmp(&keys[b].1)));
    order
}

/// The same model with its states in this order, and numbered afresh.
pub(super) fn reordered(model: &Model, roles: &Roles, order: &[usize]) -> Result<Model> {
    let (states, labels) = names(&order.iter().map(|&old| roles[old].clone()).collect::<Roles>());
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(new, &old)| places[old] = new);
    let moved = |values: &[f64]| order.iter().map(|&old| values[old]).collect::<Vec<_>>();
    let edges = model.chain.transitions().edges().map(|(from, to, p)| (places[from], places[to], p));
    let mut builder = Model::builder(states).labels(labels).start(moved(model.chain.start())).edges(edges);
    if let Some(end) = model.chain.end() {
        builder = builder.end(moved(end));
    }
    for part in model.parts.iter() {
        builder = builder.emission(per_state(part).fold(part.to_emission(), |emission, (key, array)| {
            let values = order.iter().flat_map(|&old| array.row(old)).copied().collect();
            emission.with(key, Array::from_shape(array.shape(), values))
        }));
    }
    if model.stationary { builder.stationary().build() } else { builder.build() }
}
