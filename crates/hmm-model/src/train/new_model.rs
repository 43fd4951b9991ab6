//! The form of a new model: its states, their names and its edges. All its states begin alike.

use std::collections::HashMap;

use super::template::Template;
use super::trainer::{StateLabels, Topology, Trainer};
use crate::data::Labels;
use crate::data::summary::Summary;
use crate::error::{Error, Result};
use crate::limits;
use crate::model::Model;

/// Gives `states` states their labels: one or an equal number each, and none to those that partial labels leave over.
pub(super) fn state_labels(states: Option<usize>, known: Option<&Labels>, topology: Topology) -> Result<StateLabels> {
    let most = if topology == Topology::Full { limits::DENSE_STATES } else { limits::STATES };
    let mut names = known.map(|labels| labels.names().to_vec()).unwrap_or_default();
    let labels = names.len();
    let states = states.unwrap_or(labels);
    if known.is_some() && labels == 0 {
        return Err(Error::Invalid("no step has a label; check the labels, or train without them".into()));
    }
    if !(1..=most).contains(&states) {
        return Err(Error::Invalid(format!("ask for 1 to the limit of {most} states, not {states}")));
    }
    if topology == Topology::Full {
        names.sort_unstable();
    }
    let complete = known.is_some_and(|labels| labels.is_complete());
    if states < labels || complete && !states.is_multiple_of(labels) {
        let problem = format!("{states} states cannot be shared equally among {labels} labels");
        return Err(Error::Invalid(format!("{problem}; leave the number out, or say how many each label has")));
    }
    Ok((0..states).map(|state| names.get(if complete { state / (states / labels) } else { state }).cloned()).collect())
}

/// The names of the states and their labels. States that share a label, or have none, are numbered.
pub(super) fn names(labels: &[Option<String>]) -> (Vec<String>, Vec<String>) {
    let mut totals = HashMap::new();
    labels.iter().flatten().for_each(|label| *totals.entry(label).or_insert(0) += 1);
    let mut numbers = HashMap::new();
    let mut names = Vec::new();
    for (state, label) in labels.iter().enumerate() {
        names.push(match label {
            None => format!("state{}", state + 1),
            Some(label) if totals[label] == 1 => label.clone(),
            Some(label) => format!("{label}.{}", numbers.entry(label).and_modify(|number| *number += 1).or_insert(1)),
        });
    }
    let labels = labels.iter().zip(&names).map(|(label, name)| label.as_ref().unwrap_or(name).clone()).collect();
    (names, labels)
}

/// The number of columns that each template reads from data of this width.
fn widths(templates: &[Template], width: usize) -> Vec<usize> {
    templates.iter().map(|template| template.width.unwrap_or(if templates.len() == 1 { width } else { 1 })).collect()
}

/// A model whose states all describe the data as a whole. `stopping` is the share of steps that end a sequence.
pub(super) fn flat(trainer: &Trainer, labels: &[Option<String>], columns: &[Summary], stopping: f64) -> Result<Model> {
    let widths = widths(&trainer.templates, columns.len());
    let wanted: usize = widths.iter().sum();
    if wanted != columns.len() {
        let problem = format!("the model reads {wanted} column(s), but the sequence has {}", columns.len());
        return Err(Error::Invalid(problem).within(0));
    }
    let count = labels.len();
    let (states, labels) = names(labels);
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
    for (index, (template, width)) in trainer.templates.iter().zip(widths).enumerate() {
        builder = builder.emission(template.guess(&states, index, rest.split_off(..width).unwrap_or_default())?);
    }
    builder.build()
}
