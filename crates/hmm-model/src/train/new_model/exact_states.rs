//! Making sure that a new model knows in which rows its exact states are entered.
//!
//! The entry into an exact state has a density, which depends on the unit of time, and every other move has a
//! probability. If a row could be either, the unit would decide between them. So the observations must.

use std::cmp::Reverse;

use hmm_core::Buffer;

use crate::data::{Kind, Sequence};
use crate::error::{Error, Note, NoteKind, Result};
use crate::families::{Bernoulli, Independent};
use crate::model::builder::check_parts;
use crate::model::{Model, Part};
use crate::train::e_step::in_memory::InMemory;

/// Without labels, a value marks entries only if chance would put it in last rows alone less often than this.
const CHANCE: f64 = 1e-3;
/// Emissions whose logs differ by this much decide a row in any unit of time.
const DECISIVE: f64 = 25.0;

/// A column of symbols or of truth values, some of which only an exact state emits.
struct Marker {
    part: usize,
    column: usize,
    /// The number of distinct values that the column may have.
    values: usize,
    /// The values that show an exact state, each with that state.
    marks: Vec<(usize, usize)>,
    /// The rows that have one of those values.
    rows: usize,
    /// Whether more values end sequences than there are exact states, as when one means censoring.
    is_ambiguous: bool,
}

/// The code of the value at each step, where there is one.
fn codes(model: &Model, sequence: Sequence<'_>, column: usize) -> Vec<Option<usize>> {
    let Some(Kind::Symbols(alphabet)) = model.inputs().nth(column).map(|input| input.kind) else {
        return sequence.values(column).map(|value| (!value.is_nan()).then_some(value as usize)).collect();
    };
    let mut codes = vec![None; sequence.steps()];
    // With one special code, the missing value has the digit 0.
    alphabet.for_digits(sequence.column(column), 1, codes.iter_mut(), |code, digit| {
        *code = (digit as usize).checked_sub(1)
    });
    codes
}

/// The number of values of each of a part's columns, if its probabilities can rule some out.
fn distinct_values(part: &Part) -> Option<usize> {
    match part.symbols() {
        Some(symbols) if part.categorical().is_some() && part.order() == 0 => Some(symbols.len()),
        _ => part.is::<Independent<Bernoulli>>().then_some(2),
    }
}

/// Finds the values that come with the labels of exact states, and never with another label.
fn marks_by_label(model: &Model, data: &InMemory<'_>, marker: &mut Marker) -> Result<()> {
    let Some(labels) = &data.labels else { return Ok(()) };
    let indices = labels.indices_in(model.labels())?;
    let mut is_alive = vec![false; marker.values];
    for (index, &sequence) in data.sequences.iter().enumerate() {
        let codes = codes(model, sequence, marker.column);
        for segment in labels.segments(index) {
            let has_label = |&state: &usize| model.state_labels()[state] == indices[segment.label as usize];
            let exact: Vec<usize> = model.exact_states().filter(has_label).collect();
            for &code in codes[segment.steps.clone()].iter().flatten() {
                is_alive[code] |= exact.is_empty();
                marker.marks.extend(exact.iter().map(|&state| (code, state)));
            }
        }
    }
    let leaves_no_value = (0..marker.values).all(|code| marker.marks.iter().any(|mark| mark.0 == code));
    if leaves_no_value || marker.marks.iter().any(|&(code, _)| is_alive[code]) {
        marker.marks.clear();
    }
    marker.rows = marker.marks.len();
    Ok(())
}

/// Finds the values that come only at the ends of sequences, and deals them to the exact states.
fn marks_by_place(model: &Model, data: &InMemory<'_>, marker: &mut Marker) {
    let mut endings = vec![0; marker.values];
    let mut is_left = vec![false; marker.values];
    for &sequence in &data.sequences {
        let codes = codes(model, sequence, marker.column);
        let Some(last) = codes.iter().flatten().next_back().copied() else { continue };
        let before_last_run =
            codes.iter().rposition(|code| code.is_some_and(|code| code != last)).map_or(0, |at| at + 1);
        codes[..before_last_run].iter().flatten().for_each(|&code| is_left[code] = true);
        // A value that a sequence has from its first row on was not entered.
        endings[last] += i32::from(before_last_run > 0 || codes[0].is_none());
    }
    let share_of_last_rows = data.sequences.len() as f64 / data.steps() as f64;
    let is_final = |&code: &usize| !is_left[code] && share_of_last_rows.powi(endings[code]) < CHANCE;
    let finals: Vec<usize> = (0..marker.values).filter(is_final).collect();
    marker.is_ambiguous = finals.len() > model.exact_states().count();
    let finals = if finals.len() < marker.values { finals } else { Vec::new() };
    marker.rows = finals.iter().map(|&code| endings[code] as usize).sum();
    marker.marks = finals.into_iter().cycle().zip(model.exact_states()).collect();
}

/// Returns a new model in which the values that mark an exact state belong to it alone, if a column has such values.
pub(crate) fn with_entries_marked(model: Model, data: &InMemory<'_>) -> Result<Model> {
    let mut markers = Vec::new();
    for (index, part) in model.parts.iter().enumerate().filter(|_| model.exact_states().next().is_some()) {
        let Some(values) = distinct_values(part) else { continue };
        for column in part.span.clone() {
            let mut marker = Marker { part: index, column, values, marks: Vec::new(), rows: 0, is_ambiguous: false };
            match data.labels {
                Some(_) => marks_by_label(&model, data, &mut marker)?,
                None => marks_by_place(&model, data, &mut marker),
            }
            markers.push(marker);
        }
    }
    let Some(mut marker) =
        markers.into_iter().filter(|marker| marker.rows > 0).min_by_key(|marker| Reverse(marker.rows))
    else {
        return Ok(model);
    };
    if marker.is_ambiguous {
        let column = model.column_name(marker.column).unwrap_or("a column");
        let problem = format!(
            "several values of {column:?} come only in last rows, so it is not known which show an exact state"
        );
        return Err(Error::Invalid(format!("{problem}; give labels, or a bernoulli column that is 1 at an entry")));
    }
    marker.marks.sort_unstable();
    marker.marks.dedup();

    let mut emissions: Vec<_> = model.parts.iter().map(Part::to_emission).collect();
    let part = &model.parts[marker.part];
    let Some(probabilities) = emissions[marker.part].parameters.numbers_mut("probabilities") else { return Ok(model) };
    for state in 0..model.states().len() {
        let is_marked = marker.marks.iter().any(|mark| mark.1 == state);
        let may_emit = |code: usize| match is_marked {
            true => marker.marks.contains(&(code, state)),
            false => marker.marks.iter().all(|mark| mark.0 != code),
        };
        let allowed: Vec<f64> = (0..marker.values).map(|code| f64::from(may_emit(code))).collect();
        let total: f64 = allowed.iter().sum();
        match probabilities.row_mut(state) {
            row if part.symbols().is_some() => row.iter_mut().zip(&allowed).for_each(|(p, may)| *p = may / total),
            row => row[marker.column - part.span.start] = allowed[1] / total,
        }
    }
    Ok(model.with_parts(check_parts(emissions, model.states(), &mut Vec::new())?))
}

/// The first row of a sequence, going back from its end, that a fitted model may or may not take for an entry.
/// Also marks the exact states that it is sure to have entered.
fn undecided_row(model: &Model, sequence: Sequence<'_>, is_entered: &mut [bool]) -> Result<Option<usize>> {
    let bound = model.bind(sequence)?;
    let exact: Vec<usize> = model.exact_states().collect();
    let mut buffer = Buffer::default();
    for step in (0..sequence.steps()).rev().filter(|&step| sequence.step_before(step).is_some()) {
        if !model.observes(sequence, step) {
            continue;
        }
        let logs = bound.logs(step..step + 1, &mut buffer);
        let state_of = |history: usize| history / model.histories().pasts();
        let best = |is_exact: bool| {
            let histories = (0..logs.len()).filter(|&history| exact.contains(&state_of(history)) == is_exact);
            histories.map(|history| (logs[history], state_of(history))).max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let Some(((as_entry, state), (as_alive, _))) = best(true).zip(best(false)) else { break };
        if (as_entry - as_alive).abs() < DECISIVE {
            return Ok(Some(step));
        }
        is_entered[state] |= as_entry > as_alive;
        if as_alive > as_entry && sequence.tree().is_none() {
            break;
        }
    }
    Ok(None)
}

/// Checks that a fitted new model tells its exact states from the others by the observations alone. If the labels
/// gave every entry, the fit is sound all the same, and gets a note.
pub(crate) fn check_entries(model: &Model, data: &InMemory<'_>) -> Result<Option<Note>> {
    let Some(name) = model.exact().next() else { return Ok(None) };
    let remedy = "add a bernoulli or categorical column with a value that comes only when it is entered";
    let mut note = None;
    let mut is_entered = vec![false; model.states().len()];
    for (index, &sequence) in data.sequences.iter().enumerate() {
        let Some(step) = undecided_row(model, sequence, &mut is_entered)? else { continue };
        let cause = format!("the values do not show whether the exact state {name:?} is entered");
        let segments = data.labels.as_ref().map_or(&[][..], |labels| labels.segments(index));
        if segments.iter().any(|segment| segment.steps.contains(&step)) {
            let text = format!("{cause}, so without labels the unit of time would decide; {remedy}");
            note = Some(Note::new(NoteKind::Column, text));
            continue;
        }
        let cause = format!("{cause} here, so the unit of time would decide; {remedy}");
        return Err(Error::Observation { position: step + 1, column: None, cause }.within(index));
    }
    match model.exact_states().find(|&state| !is_entered[state] && data.labels.is_none()) {
        Some(state) => {
            Err(Error::Invalid(format!("no row shows the exact state {:?}; {remedy}", model.states()[state])))
        }
        None => Ok(note),
    }
}
