//! Log-likelihoods that the caller has computed, as a column for each state.

use std::ops::Range;

use super::family::{Family, Fault};
use super::update::Update;
use crate::data::{Domain, Kind, Sequence};
use crate::error::Result;
use crate::parameters::{KeyLink, Reader};
use crate::random::Random;

#[derive(Debug)]
pub(crate) struct GivenLogs {
    states: Vec<String>,
}

impl Family for GivenLogs {
    fn name() -> &'static str {
        "log_likelihoods"
    }

    fn keys() -> &'static [&'static str] {
        &[]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self { states: reader.states.to_vec() })
    }

    fn width(&self) -> usize {
        self.states.len()
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Numbers(Domain::LOG)
    }

    fn column_names(&self) -> &[String] {
        &self.states
    }

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let first = sequence.numbers(0);
        let cause = "only part of the row is missing; give every state a number or -inf, or none";
        let in_column = |column: usize| {
            let step = sequence.values(column).zip(first).position(|(log, first)| log.is_nan() != first.is_nan())?;
            Some(Fault { step, column, cause: cause.to_owned() })
        };
        (1..self.width()).filter_map(in_column).min_by_key(|fault| fault.step)
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], _: &mut Vec<f64>) {
        for (state, logs) in logs.chunks_exact_mut(steps.len()).enumerate() {
            for (log, &given) in logs.iter_mut().zip(&sequence.numbers(state)[steps.clone()]) {
                *log = if given.is_nan() { 0.0 } else { given };
            }
        }
    }

    /// There is nothing to draw, so the row is missing.
    fn sample(&self, _: usize, _: &[f64], _: &mut Random, row: &mut [f64]) {
        row.fill(f64::NAN);
    }

    fn statistics(&self) -> usize {
        0
    }

    fn accumulate(&self, _: Sequence<'_>, _: Range<usize>, _: &[f64], _: &mut [f64], _: &mut Vec<f64>) {}

    fn maximise(&self, _: &[f64], _: &mut Update<'_>) {}

    fn links(&self) -> Vec<KeyLink> {
        Vec::new()
    }

    fn gradient(&self, _: &[f64]) -> Option<Vec<Vec<f64>>> {
        Some(Vec::new())
    }
}
