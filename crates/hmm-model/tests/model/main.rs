//! Models, their densities and their training.

mod building;
mod covariates;
mod datasets;
mod diagnostics;
mod digits;
mod families;
mod frames;
mod gradients;
mod labels;
mod maxima;
mod observing;
mod phylogeny;
mod search;
mod starts;
mod stationary;
mod structures;
mod ties;
mod training;

use hmm_core::{Buffer, Chain, Plan, Source};
use hmm_model::{Emission, Fit, Model, ModelBuilder, Sequence, Trainer, Values};

fn plan(chain: &Chain) -> Plan {
    hmm_logspace::as_fallback(hmm_simd::plan(chain))
}

#[track_caller]
fn fit<'a>(trainer: Trainer, sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>) -> Fit {
    trainer.fit_with(sequences, &plan).unwrap()
}

#[track_caller]
fn refusal<'a>(trainer: Trainer, sequence: impl Into<Sequence<'a>>) -> String {
    trainer.fit_with([sequence], &plan).unwrap_err().to_string()
}

fn two_states() -> ModelBuilder {
    Model::builder(["a", "b"]).start([0.5, 0.5]).transitions([[0.9, 0.1], [0.2, 0.8]])
}

#[track_caller]
fn emitting(emission: Emission) -> Model {
    two_states().emission(emission).build().unwrap()
}

#[track_caller]
fn numbers<'a>(model: &'a Model, key: &str) -> &'a [f64] {
    model.parts()[0].parameters().numbers(key).unwrap().values()
}

fn transitions(model: &Model) -> Vec<f64> {
    model.chain().transitions().edges().map(|edge| edge.2).collect()
}

fn simulated(model: &Model, steps: usize) -> Vec<f64> {
    match model.sample(steps, 1).columns.swap_remove(0) {
        Values::Numbers(values) => values,
        symbols => panic!("not numbers: {symbols:?}"),
    }
}

/// `logs[state * steps + step]`, filled in blocks of this length.
fn logs_in_blocks(source: &dyn Source, length: usize) -> Vec<f64> {
    let (steps, mut buffer) = (source.steps(), Buffer::default());
    let mut logs = vec![0.0; source.states() * steps];
    for first in (0..steps).step_by(length) {
        let block = source.fill(first..steps.min(first + length), &mut buffer);
        for (state, step) in (0..source.states()).flat_map(|state| (0..block.steps()).map(move |step| (state, step))) {
            logs[state * steps + first + step] = block.log(step, state);
        }
    }
    logs
}

#[track_caller]
fn logs<'a>(model: &'a Model, sequence: impl Into<Sequence<'a>>) -> Vec<f64> {
    logs_in_blocks(&model.bind(sequence).unwrap(), 1000)
}

/// Each value is within `tolerance` × max(1, |wanted|).
#[track_caller]
fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64, about: &str) {
    let close = |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance * b.abs().max(1.0) && b.is_finite();
    assert!(got.len() == wanted.len() && got.iter().zip(wanted).all(close), "{about}: {got:?}, not {wanted:?}");
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[track_caller]
fn assert_never_falls(fit: &Fit, about: &str) {
    let fall = fit.history.windows(2).find(|pair| pair[1] < pair[0] - 1e-11 * pair[0].abs());
    assert!(fall.is_none() && fit.history.iter().all(|value| value.is_finite()), "{about}: {fall:?}");
}
