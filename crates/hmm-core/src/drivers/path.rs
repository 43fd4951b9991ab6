//! Paths and their probabilities.

use crate::error::require;
use crate::{Buffer, Plan, Result, Source, Sum};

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
        let mut total = Sum::default();
        for (start, part) in (0..).step_by(SCORE_STEPS).zip(states.chunks(SCORE_STEPS)) {
            let block = source.fill(start..start + part.len(), &mut buffer);
            total += part.iter().enumerate().map(|(step, &state)| block.log(step, state as usize)).sum::<f64>();
            total += part
                .windows(2)
                .map(|pair| self.chain.transitions().log(pair[0] as usize, pair[1] as usize))
                .sum::<f64>();
            total += self.opening_term(start, part[0])
                + self.closing_term(part[part.len() - 1], states.get(start + SCORE_STEPS).copied());
        }
        Ok(Path { states, log_probability: total.value() })
    }

    /// What a path pays, beside the move there, for being in `state` at `step`: only the first step costs.
    #[inline]
    pub(super) fn opening_term(&self, step: usize, state: u32) -> f64 {
        if step == 0 { libm::log(self.chain.start()[state as usize]) } else { 0.0 }
    }

    /// What it pays for going on from `state` to `following`, or else for ending.
    #[inline]
    pub(super) fn closing_term(&self, state: u32, following: Option<u32>) -> f64 {
        match following {
            Some(next) => self.chain.transitions().log(state as usize, next as usize),
            None => self.chain.end().map_or(0.0, |end| libm::log(end[state as usize])),
        }
    }
}
