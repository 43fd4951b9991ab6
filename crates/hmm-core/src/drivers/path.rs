//! Paths and their probabilities.

use crate::error::require;
use crate::{Block, Buffer, Plan, Result, Source, Sum};

/// A whole path is scored this many steps at a time.
const SCORE_STEPS: usize = 256;
/// The most states that the paths from one call may have in all: 512 MiB.
pub const MAX_PATH_CELLS: usize = 1 << 27;
/// The most paths that one call ranks or draws.
pub const MAX_PATHS: usize = 1 << 20;

/// A path of states.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// The state at each step.
    pub states: Vec<u32>,
    /// log P(path, sequence).
    pub log_probability: f64,
}

pub(super) fn require_room(paths: usize, steps: usize) -> Result<()> {
    require!(paths <= MAX_PATHS, "{paths} paths are more than the limit of {MAX_PATHS}; ask for fewer");
    require!(
        paths <= 1 || paths.saturating_mul(steps) <= MAX_PATH_CELLS,
        "{paths} paths of {steps} steps pass the limit of {MAX_PATH_CELLS} states in all; ask for fewer, or use a shorter sequence"
    );
    Ok(())
}

impl Plan {
    /// Pairs `states` with log P(path, sequence), which is −∞ if the path is impossible.
    pub fn score_path(&self, source: &dyn Source, states: Vec<u32>) -> Result<Path> {
        self.accept(source)?;
        require!(
            states.len() == source.steps(),
            "the path has {} states for {} observations",
            states.len(),
            source.steps()
        );
        let count = self.chain.states();
        require!(states.iter().all(|&state| (state as usize) < count), "the path leaves the {count} states");
        let mut buffer = Buffer::default();
        let terms = (0..).step_by(SCORE_STEPS).zip(states.chunks(SCORE_STEPS)).map(|(start, part)| {
            self.path_terms(source, start, part, states.get(start + SCORE_STEPS).copied(), &mut buffer)
        });
        let log_probability = terms.collect::<Sum>().value();
        Ok(Path { states, log_probability })
    }

    /// The unrounded log terms of the part of a path that begins at step `start`, and goes on to the
    /// state `following` or else ends.
    pub(super) fn path_terms(
        &self,
        source: &dyn Source,
        start: usize,
        states: &[u32],
        following: Option<u32>,
        buffer: &mut Buffer,
    ) -> f64 {
        let (transitions, count) = (self.chain.transitions(), self.chain.states());
        let (first, last) = (states[0] as usize, states[states.len() - 1] as usize);
        let emitted = match source.fill(start..start + states.len(), buffer) {
            Block::Indexed { table, index } => sum_pairs(index, states, |row, state| table.logs()[row * count + state]),
            block => states.iter().enumerate().map(|(step, &state)| block.log(step, state as usize)).sum(),
        };
        let moved = match transitions.full_logs() {
            Some(logs) => sum_pairs(&states[..states.len() - 1], &states[1..], |from, to| logs[from * count + to]),
            None => sum_pairs(&states[..states.len() - 1], &states[1..], |from, to| transitions.log(from, to)),
        };
        let opening = if start == 0 { libm::log(self.chain.start()[first]) } else { 0.0 };
        let closing = match following {
            Some(next) => transitions.log(last, next as usize),
            None => self.chain.end().map_or(0.0, |end| libm::log(end[last])),
        };
        opening + emitted + moved + closing
    }
}

/// Σ term(first[t], second[t]), in four running sums so that additions overlap.
#[inline(always)]
fn sum_pairs(first: &[u32], second: &[u32], term: impl Fn(usize, usize) -> f64) -> f64 {
    let ((first, first_rest), (second, second_rest)) = (first.as_chunks::<4>(), second.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (first, second) in first.iter().zip(second) {
        (0..4).for_each(|at| sums[at] += term(first[at] as usize, second[at] as usize));
    }
    first_rest.iter().zip(second_rest).map(|(&a, &b)| term(a as usize, b as usize)).chain(sums).sum()
}
