//! What a person should hear about the data and the fitted model. Each warning names a remedy.

use std::collections::{HashMap, HashSet};

use super::e_step::accumulator::Accumulator;
use super::e_step::in_memory::InMemory;
use super::em::collapse::NarrowStates;
use super::em::m_step::MStep;
use crate::data::{Kind, Sequence, Summary};
use crate::error::{Error, Note, NoteKind, Result, shown};
use crate::families::Narrow;
use crate::model::Model;

/// Pairs of states are compared in models up to this size.
const FEW_STATES: usize = 200;

fn column_name(model: &Model, column: usize) -> String {
    match model.inputs().nth(column).and_then(|input| input.name) {
        Some(name) => format!("column {name:?}"),
        None => format!("column {}", column + 1),
    }
}

fn are_equal(sequence: &Sequence<'_>, a: usize, b: usize) -> bool {
    if sequence.values(a).len() == 0 {
        return sequence.column(a) == sequence.column(b);
    }
    sequence.values(a).map(f64::to_bits).eq(sequence.values(b).map(f64::to_bits))
}

/// For each column, what is wrong if it is empty, is constant or repeats another.
pub(super) fn column_faults(model: &Model, sample: &InMemory<'_>, columns: &[Summary]) -> Vec<Option<String>> {
    // Only columns with the same summary need to be compared.
    let mut alike: HashMap<[u64; 2], Vec<usize>> = HashMap::new();
    let mut faults = Vec::new();
    for (column, (input, summary)) in model.inputs().zip(columns).enumerate() {
        let earlier = alike.entry([summary.mean, summary.variance].map(f64::to_bits)).or_default();
        let repeats = |other: &&usize| sample.sequences.iter().all(|sequence| are_equal(sequence, **other, column));
        let fault = match input.kind {
            Kind::Numbers(_) if summary.count == 0 => Some("has no values".to_owned()),
            Kind::Numbers(_) if summary.variance == 0.0 => {
                Some(format!("is constant (always {})", shown(summary.mean)))
            }
            Kind::Symbols(alphabet) if alphabet.symbols().len() == 1 => Some("is constant".to_owned()),
            _ => earlier.iter().find(repeats).map(|&other| format!("is a duplicate of {}", column_name(model, other))),
        };
        earlier.push(column);
        faults.push(fault.map(|fault| format!("{} {fault}", column_name(model, column))));
    }
    faults
}

pub(super) fn about_columns(faults: &[Option<String>]) -> Vec<Note> {
    let note =
        |fault: &String| Note::new(NoteKind::Column, format!("{fault}, so it adds no information; leave it out"));
    faults.iter().flatten().map(note).collect()
}

/// Refuses columns on which even a single state would collapse. `pooled` is a new model of one state.
pub(super) fn check_spread(
    pooled: &Model,
    sample: &InMemory<'_>,
    m_step: &MStep<'_>,
    faults: &[Option<String>],
) -> Result<()> {
    const BLOCK: usize = 1024;
    let is_empty = |(input, summary): (crate::model::Input<'_>, &Summary)| {
        matches!(input.kind, Kind::Numbers(_)) && summary.count == 0
    };
    let mut column = pooled.inputs().zip(m_step.columns).position(is_empty);
    if column.is_none() && pooled.tabled.is_none() {
        let mut accumulator = Accumulator::new(pooled);
        for &sequence in &sample.sequences {
            for first in (0..sequence.steps()).step_by(BLOCK) {
                accumulator.add(pooled, sequence, first, &[1.0; BLOCK][..BLOCK.min(sequence.steps() - first)]);
            }
        }
        let (_, narrow) = m_step.maximise_parts(pooled, &accumulator.parts)?;
        let has_no_spread = |report: &&Narrow| !report.at_floor || m_step.columns[report.column].variance == 0.0;
        column = narrow.iter().find(has_no_spread).map(|report| report.column);
    }
    let Some(column) = column else { return Ok(()) };
    Err(Error::Invalid(match &faults[column] {
        Some(fault) => format!("{fault}, so its spread cannot be estimated; leave it out"),
        None => format!(
            "{} follows from the other columns, or there are too few rows, so its spread cannot be estimated; \
             leave it out, or use a diagonal covariance",
            column_name(pooled, column)
        ),
    }))
}

/// Refuses a column that has so few values that each state of a new model could shrink onto one of them. The floor
/// on the variance would reward that more than anything in the other columns.
pub(super) fn check_few_values(model: &Model, sample: &InMemory<'_>) -> Result<()> {
    let states = model.states().len();
    if states == 1 || sample.labels.as_ref().is_some_and(|labels| labels.is_complete()) {
        return Ok(());
    }
    let has_few_values = |&column: &usize| {
        let values = sample.sequences.iter().flat_map(|sequence| sequence.values(column));
        let mut distinct = HashSet::new();
        let is_within_limit = |value: f64| {
            distinct.insert((value + 0.0).to_bits());
            distinct.len() <= states
        };
        model.mean_and_spread(0, column).is_some() && values.filter(|value| !value.is_nan()).all(is_within_limit)
    };
    let few: Vec<usize> = (0..model.width()).filter(has_few_values).collect();
    match few.first() {
        Some(&column) if few.len() < model.width() => Err(Error::Invalid(format!(
            "{} has no more values than the model has states, so each state would shrink onto one and ignore the \
             other columns; fit it as bernoulli or categorical",
            column_name(model, column)
        ))),
        _ => Ok(()),
    }
}

/// Says which state collapsed, and which ones the floor holds.
pub(super) fn about_narrow_states(model: &Model, narrow: &NarrowStates) -> Vec<Note> {
    let mut notes = Vec::new();
    // Six digits hide the rounding in a mean of equal values.
    let rounded = |value: f64| shown(format!("{value:.5e}").parse().unwrap_or(value));
    let value = |report: &Narrow| match model.centre_and_spread(report.state, report.column) {
        Some((mean, spread)) if mean.abs() < spread.sqrt() / 100.0 => " (near 0)".to_owned(),
        Some((mean, _)) => format!(" (near {})", rounded(mean)),
        None => String::new(),
    };
    if let Some(report) = &narrow.collapsed {
        let text = format!(
            "state {:?} collapsed onto a few values of {}{}, so the likelihood means little; \
             use fewer states, or make those values missing",
            model.states()[report.state],
            column_name(model, report.column),
            value(report)
        );
        notes.push(Note::new(NoteKind::Collapsed, text));
    }
    if let [report, others @ ..] = &narrow.held[..] {
        let others = if others.is_empty() { String::new() } else { format!(", and so are {} more", others.len()) };
        let text = format!(
            "state {:?} repeats one value of {}{}, so its variance is held at a lower bound, that of rounding to the \
             column's resolution{others}. The state takes no other value, and the likelihood depends on that bound; \
             if the value is no measurement, make it missing, and if the column has only a few values, fit it as bernoulli or categorical",
            model.states()[report.state],
            column_name(model, report.column),
            value(report)
        );
        notes.push(Note::new(NoteKind::AtBound, text));
    }
    notes
}

/// Says which states have no data, and which cannot be told apart.
pub(super) fn about_redundant_states(model: &Model, unvisited: &[usize], is_new: bool) -> Vec<Note> {
    let names = model.states();
    let mut notes = Vec::new();
    if let [first, others @ ..] = unvisited {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        let remedy = if is_new { "use fewer states" } else { "start it nearer to the data, or remove it" };
        notes.push(format!(
            "no data fell in state {:?}{others}, whose parameters are as they began; {remedy}",
            names[*first]
        ));
    }
    let mut pairs = (0..names.len().min(FEW_STATES)).flat_map(|b| (0..b).map(move |a| (a, b)));
    if let Some((a, b)) = pairs.find(|&(a, b)| emit_alike(model, a, b) && move_alike(model, a, b)) {
        let remedy = if is_new { "use fewer states" } else { "start them apart, or ask for restarts" };
        notes.push(format!("states {:?} and {:?} are alike, and EM cannot part them; {remedy}", names[a], names[b]));
    }
    notes.into_iter().map(|text| Note::new(NoteKind::Redundant, text)).collect()
}

fn emit_alike(model: &Model, a: usize, b: usize) -> bool {
    model.parts.iter().flat_map(|part| part.parameters().per_state()).all(|(_, array)| array.row(a) == array.row(b))
}

/// Whether swapping two states leaves their transitions as they are.
fn move_alike(model: &Model, a: usize, b: usize) -> bool {
    let transitions = model.chain.transitions();
    let swapped = |state: usize| if state == a || state == b { a + b - state } else { state };
    (0..transitions.states()).all(|to| (transitions.log(a, to) - transitions.log(b, swapped(to))).abs() < 1e-9)
}
