//! What a person should hear about the data and the fitted model.

use std::collections::HashMap;

use super::data::{Data, Sums, Tally};
use super::flat::emit_alike;
use super::step::{Collapse, Rules};
use crate::error::{Error, Note, Result, shown};
use crate::kind::Kind;
use crate::model::Model;
use crate::sequence::{Column, Sequence};
use crate::summary::Summary;
use crate::update::NO_DATA;

/// Pairs of states are compared in models up to this size.
const FEW_STATES: usize = 200;

fn column_name(model: &Model, column: usize) -> String {
    match model.inputs().nth(column).and_then(|input| input.name) {
        Some(name) => format!("column {name:?}"),
        None => format!("column {}", column + 1),
    }
}

fn same(a: Column<'_>, b: Column<'_>) -> bool {
    match (a, b) {
        (Column::Numbers(a), Column::Numbers(b)) => a.iter().zip(b).all(|(a, b)| a == b || a.is_nan() && b.is_nan()),
        _ => a == b,
    }
}

/// For each column, a sentence if it is empty, is constant or repeats another.
pub(super) fn about_columns(model: &Model, data: &Data<'_>, columns: &[Summary]) -> Vec<Option<String>> {
    let mut alike: HashMap<[u64; 2], Vec<usize>> = HashMap::new();
    let remark = |(column, (input, summary)): (usize, (crate::Input<'_>, &Summary))| {
        let earlier = alike.entry([summary.mean, summary.variance].map(f64::to_bits)).or_default();
        let repeats = |other: &&usize| data.sequences.iter().all(|one| same(one.column(**other), one.column(column)));
        let fault = match input.kind {
            Kind::Numbers(_) if summary.count == 0 => Some("has no values".to_owned()),
            Kind::Numbers(_) if summary.variance == 0.0 => {
                Some(format!("is constant (always {})", shown(summary.mean)))
            }
            Kind::Symbols(alphabet) if alphabet.symbols().len() == 1 => Some("is constant".to_owned()),
            _ => earlier.iter().find(repeats).map(|&other| format!("is a duplicate of {}", column_name(model, other))),
        };
        earlier.push(column);
        fault.map(|fault| format!("{} {fault}", column_name(model, column)))
    };
    model.inputs().zip(columns).enumerate().map(remark).collect()
}

/// Refuses columns on which even a single state would collapse. `pooled` is the flat model of one state.
pub(super) fn check_spread(
    pooled: &Model,
    data: &Data<'_>,
    rules: &Rules<'_>,
    remarks: &[Option<String>],
) -> Result<()> {
    const BATCH: usize = 1024;
    let is_empty =
        |(input, summary): (crate::Input<'_>, &Summary)| matches!(input.kind, Kind::Numbers(_)) && summary.count == 0;
    let mut column = pooled.inputs().zip(rules.columns).position(is_empty);
    if column.is_none() && pooled.tabled.is_none() {
        let mut tally = Tally::new(pooled);
        for &sequence in &data.sequences {
            for first in (0..sequence.steps()).step_by(BATCH) {
                tally.add(pooled, sequence, first, &[1.0; BATCH][..BATCH.min(sequence.steps() - first)]);
            }
        }
        let (_, collapse) =
            rules.update_parts(pooled, |index, part, update| part.family.maximise(&tally.parts[index], update))?;
        column = collapse.map(|collapse| collapse.1);
    }
    let Some(column) = column else { return Ok(()) };
    let dependent =
        || format!("{} follows from the other columns, or there are too few rows", column_name(pooled, column));
    let fault = remarks[column].clone().unwrap_or_else(dependent);
    Err(Error::Invalid(format!("{fault}, so its spread cannot be estimated; leave it out")))
}

/// The number of steps at which something was observed.
pub(super) fn observations(model: &Model, data: &Data<'_>) -> usize {
    const BATCH: usize = 1024;
    let count = |batch: Sequence<'_>| {
        let mut observed = [false; BATCH];
        for (column, input) in model.inputs().enumerate() {
            match input.kind {
                Kind::Numbers(_) => {
                    observed.iter_mut().zip(batch.numbers(column)).for_each(|(seen, value)| *seen |= !value.is_nan())
                }
                Kind::Symbols(alphabet) => {
                    alphabet.for_digits(batch.column(column), 1, observed.iter_mut(), |seen, digit| *seen |= digit != 0)
                }
            }
        }
        observed[..batch.steps()].iter().filter(|seen| **seen).count()
    };
    let batches = data
        .wholes()
        .flat_map(|(at, all)| all.clone().step_by(BATCH).map(move |first| (at, first..all.end.min(first + BATCH))));
    batches.map(|(at, steps)| count(data.sequences[at].slice(steps))).sum()
}

/// The states that the data never visit.
pub(super) fn unvisited(model: &Model, sums: &Sums) -> Vec<usize> {
    let mut visits = sums.end.clone();
    model.chain.transitions().edges().zip(&sums.edges).for_each(|(edge, count)| visits[edge.0] += count);
    (0..visits.len()).filter(|&state| visits[state] < NO_DATA).collect()
}

pub(super) fn about_states(model: &Model, unvisited: &[usize], collapse: Collapse) -> Vec<Note> {
    let (names, mut notes) = (model.states(), Vec::new());
    if let Some((state, column)) = collapse {
        notes.push(format!(
            "state {:?} collapsed onto a few values of {}, so the likelihood means little; use fewer states or another family",
            names[state],
            column_name(model, column)
        ));
    }
    if let [first, others @ ..] = unvisited {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        notes.push(format!("no data fell in state {:?}{others}, whose parameters are as they began", names[*first]));
    }
    let transitions = model.chain.transitions();
    let move_alike = |a: usize, b: usize| {
        let swapped = |state| {
            if state == a {
                b
            } else if state == b {
                a
            } else {
                state
            }
        };
        (0..names.len()).all(|to| (transitions.log(a, to) - transitions.log(b, swapped(to))).abs() < 1e-9)
    };
    let mut pairs = (0..names.len().min(FEW_STATES)).flat_map(|b| (0..b).map(move |a| (a, b)));
    if let Some((a, b)) = pairs.find(|&(a, b)| emit_alike(model, a, b) && move_alike(a, b)) {
        notes.push(format!(
            "states {:?} and {:?} are alike, and EM cannot part them; start them apart",
            names[a], names[b]
        ));
    }
    notes.into_iter().map(Note).collect()
}
