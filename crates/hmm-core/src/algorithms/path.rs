//! The probability of a given path (Rabiner's equation 15).
//!
//! ```text
//! P(z, x) = π(z₁) · Πₜ b(zₜ, xₜ) · Πₜ a(zₜ, zₜ₊₁) · e(z_T)
//! ```

use crate::chain::Chain;
use crate::emissions::{Buffer, Likelihoods, Source, read};
use crate::error::{Result, require};
use crate::moves::Moves;
use crate::numerics::Sum;
use crate::plan::Plan;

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
        let (steps, count) = (source.steps(), self.chain().states());
        require!(states.len() == steps, "the path has {} states for {steps} observations", states.len());
        require!(states.iter().all(|&state| (state as usize) < count), "the path leaves the {count} states");
        if source.tree().is_some() {
            return self.score_assignment(source, states);
        }
        self.accept(source)?;
        let mut buffers = Default::default();
        let mut total = Sum::default();
        for (start, part) in (0..).step_by(SCORE_STEPS).zip(states.chunks(SCORE_STEPS)) {
            let next = states.get(start + SCORE_STEPS).copied();
            read(source, start..start + part.len(), &mut Buffer::default())?;
            total += score_part(self.viterbi_chain(), source, start, part, next, &mut buffers)?;
        }
        Ok(Path { states, log_probability: total.value() })
    }
}

/// The logs of the factors of `states`, which begin at step `start`. That includes the move on to `next`, or else
/// the end. The source must have been checked at these steps.
pub(super) fn score_part(
    chain: &Chain,
    source: &dyn Source,
    start: usize,
    states: &[u32],
    next: Option<u32>,
    [emission_buffer, move_buffer]: &mut [Buffer; 2],
) -> Result<Sum> {
    let (steps, count) = (start..start + states.len(), chain.states());
    let emissions = source.fill(steps.clone(), emission_buffer);
    let moves = Moves::new(chain, source, steps, move_buffer)?;
    let last = states.len() - 1;
    let mut total = Sum::default();
    let (from, to) = (&states[..last], &states[1..]);
    total += match moves.matrix() {
        Some(matrix) => sum_entries(matrix, count, from, to),
        None => from.iter().zip(to).enumerate().map(|(step, (&from, &to))| moves.log(step, from, to)).sum(),
    };
    match emissions {
        Likelihoods::Indexed { table, index } => total += sum_entries(table.logs(), count, index, states),
        // Densities can be huge and cancel, so each goes into the compensated sum.
        Likelihoods::Logs { logs, steps } => {
            states.iter().enumerate().for_each(|(step, &state)| total += logs[state as usize * steps + step]);
        }
    }
    total += match next {
        Some(next) => moves.log(last, states[last], next),
        None => chain.end_logs().map_or(0.0, |end| end[states[last] as usize]),
    };
    if start == 0 {
        total += chain.start_logs()[states[0] as usize];
    }
    Ok(total)
}

/// `Σₜ matrix[rows[t]][columns[t]]`, in four running sums so that the additions overlap.
fn sum_entries(matrix: &[f64], width: usize, rows: &[u32], columns: &[u32]) -> f64 {
    let entry = |row: u32, column: u32| matrix[row as usize * width + column as usize];
    let (rows, last_rows) = rows.as_chunks::<4>();
    let (columns, last_columns) = columns.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for (rows, columns) in rows.iter().zip(columns) {
        (0..4).for_each(|at| sums[at] += entry(rows[at], columns[at]));
    }
    last_rows.iter().zip(last_columns).map(|(&row, &column)| entry(row, column)).chain(sums).sum()
}
