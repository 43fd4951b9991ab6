//! Formats 1 and 2, which were dumps of the engine of their day, turned into the present format.
//!
//! Nothing in this folder may change with the rest of the library. It describes bytes that users hold.

mod chain;
mod dumps;
mod stays;

use hmm_core::{SavedDecoding, SavedLag, SavedRow, SavedRows, SavedRun, SavedStep, SavedStream, Sum};
use hmm_model::Parameter;

use super::saved::{CHECKSUM, DAMAGED, OTHER_MODEL, Saved, decode};
use crate::{Model, Result};
use chain::OldChain;
use dumps::{DumpedRow, DumpedWindow, Format1, Format2, Viterbi};

pub(super) fn from_format_1(model: &Model, bytes: &[u8]) -> Result<Saved> {
    migrate(model, decode::<Format1>(bytes)?.into_format_2().ok_or(DAMAGED)?)
}

pub(super) fn from_format_2(model: &Model, bytes: &[u8]) -> Result<Saved> {
    migrate(model, decode(bytes)?)
}

fn migrate(model: &Model, dump: Format2) -> Result<Saved> {
    let entries = dump.newest.updated.values.len();
    let chain = OldChain::new(model, entries).ok_or(OTHER_MODEL)?;
    if dump.fingerprint != old_fingerprint(model, &chain) {
        return Err(OTHER_MODEL);
    }
    let model_states = (0..entries).map(|entry| (entry / (entries / model.states().len())) as u32).collect();
    let stream = stream(&dump, model_states).ok_or(DAMAGED)?;
    Ok(Saved::new(model, dump.context, chain.moves, stream))
}

/// The fingerprint of formats 1 and 2. It does not name the families.
fn old_fingerprint(model: &Model, chain: &OldChain) -> u64 {
    let mut digest = CHECKSUM.digest();
    let mut numbers = [&chain.start[..], &chain.end].concat();
    let edges = chain.edges.iter().chain(model.transition_rates().unwrap_or_default());
    numbers.extend(edges.flat_map(|&(from, to, value)| [from as f64, to as f64, value]));
    numbers.extend(model.jump().map(|(jump, _)| jump.value()));
    model.exact().for_each(|name| digest.update(name.as_bytes()));
    for (key, parameter) in model.parts().iter().flat_map(|part| part.parameters().iter()) {
        digest.update(key.as_bytes());
        match parameter {
            Parameter::Numbers(array) => numbers.extend(array.values()),
            Parameter::Word(word) => digest.update(word.as_bytes()),
            Parameter::Words(words) => digest.update(words.join("\n").as_bytes()),
            Parameter::Flag(flag) => numbers.push(f64::from(*flag)),
        }
    }
    numbers.extend(model.transition_effects().flat_map(|(_, effects)| effects));
    for covariate in model.covariates() {
        digest.update(covariate.name.as_bytes());
        numbers.push(covariate.centre);
    }
    numbers.iter().for_each(|number| digest.update(&number.to_le_bytes()));
    digest.finalize()
}

fn stream(dump: &Format2, model_states: Vec<u32>) -> Option<SavedStream> {
    let varies = dump.latest.is_some();
    let predicted = if varies { &dump.earlier.predicted } else { &dump.newest.predicted };
    let newest_step = match &dump.latest {
        Some(latest) => steps(latest)?.pop(),
        None => None,
    };
    let lag = match &dump.lag {
        Some(lag) => Some(SavedLag { lag: lag.waiting.entries.len().checked_sub(1)?, waiting: steps(&lag.waiting)? }),
        None => None,
    };
    let decoding = match &dump.viterbi {
        Some(viterbi) => Some(decoding(viterbi, dump.steps, &model_states, varies)?),
        None => None,
    };
    Some(SavedStream {
        steps: dump.steps,
        model_states,
        log_predictive: log_predictive(dump),
        forward: SavedRows { updated: row(&dump.newest.updated), predicted: row(predicted) },
        log_scale: dump.scale,
        updated_log_scale: dump.newest.updated_scale,
        predicted_log_scale: dump.newest.predicted_scale,
        newest_log_densities: newest_step.map(|step| step.log_densities),
        lag,
        decoding,
    })
}

fn row(row: &DumpedRow) -> SavedRow {
    match row.is_log {
        true => SavedRow::Logs(row.values.clone(), row.residues.clone()),
        false => SavedRow::Linear(row.values.clone()),
    }
}

fn log_predictive(dump: &Format2) -> f64 {
    let mut change = Sum::from_parts(dump.newest.updated_scale);
    change += dump.newest.updated.log_mass();
    if dump.steps > 1 {
        change += Sum::from_parts(dump.earlier.predicted_scale) - Sum::from_parts(dump.earlier.updated_scale);
        change += dump.earlier.updated.log_mass().negated();
    }
    change.value()
}

/// The steps of a ring, oldest first.
fn steps(window: &DumpedWindow) -> Option<Vec<SavedStep>> {
    let capacity = window.entries.len();
    let step = |at: usize| {
        let slot = (window.oldest + at) % capacity;
        let logs = |rings: &[f64]| rings.iter().skip(slot).step_by(capacity).copied().collect();
        SavedStep {
            predicted: row(&window.entries[slot]),
            log_densities: logs(&window.emissions),
            log_moves: logs(&window.transitions),
            filtered: None,
        }
    };
    (window.held.max(window.oldest) < capacity).then(|| (0..window.held).map(step).collect())
}

/// Turns rows of backpointers into runs.
fn decoding(viterbi: &Viterbi, steps: usize, model_states: &[u32], varies: bool) -> Option<SavedDecoding> {
    let released = steps.checked_sub(viterbi.counts.len())?;
    // The runs begin at the first undecided step, or at the newest step if all are decided.
    let first_step = released.min(steps.saturating_sub(1));
    let states = model_states.last()? + 1;
    let root = |state: u32| SavedRun { state, start: first_step, parent: None };
    let mut runs: Vec<SavedRun> = (0..states).map(root).collect();
    let mut last_runs: Vec<usize> = model_states.iter().map(|&state| state as usize).collect();
    for (start, pointers) in (first_step + 1..).zip(viterbi.pointers.chunks_exact(model_states.len())) {
        let mut next_runs = Vec::with_capacity(last_runs.len());
        for (&state, &predecessor) in model_states.iter().zip(pointers) {
            let mut run = *last_runs.get(predecessor as usize)?;
            if runs[run].state != state {
                runs.push(SavedRun { state, start, parent: Some(run) });
                run = runs.len() - 1;
            }
            next_runs.push(run);
        }
        last_runs = next_runs;
    }
    let predicted = if varies { &viterbi.entry } else { &viterbi.predicted };
    let scores = SavedRows { updated: row(&viterbi.delta), predicted: row(predicted) };
    let if_alive = |(run, score): (usize, &f64)| score.is_finite().then_some(run);
    let last_runs = last_runs.into_iter().zip(&viterbi.delta.values).map(if_alive).collect();
    // A stream that was given the highest limit keeps it, now that the limit counts the model's states.
    let highest_limit = |states: usize| (1 << 22) / states;
    let was_highest = viterbi.limit == highest_limit(model_states.len());
    let limit = if was_highest { highest_limit(states as usize) } else { viterbi.limit };
    Some(SavedDecoding { limit, scores, released, runs, last_runs })
}
