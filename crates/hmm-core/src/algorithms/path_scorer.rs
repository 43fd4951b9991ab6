//! Summing the logs of the factors of a path, a part at a time. `path.rs` has the formula.

use crate::chain::Chain;
use crate::emissions::{Buffer, Likelihoods, Source, Table};
use crate::error::Result;
use crate::memory::grown;
use crate::moves::Moves;
use crate::numerics::Sum;

/// The most entries that a table of whole steps may have.
const MOST_STEP_TERMS: usize = 1 << 12;
/// Sums are taken in this many parts, so that the additions overlap.
const SUMS: usize = 8;

/// Scores parts of paths on one chain.
pub(super) struct PathScorer<'a> {
    chain: &'a Chain,
    emissions: Buffer,
    moves: Buffer,
    densities: Vec<f64>,
    /// The steps that have been scored. A table of whole steps is made once they would have paid for it.
    steps: usize,
    step_terms: Option<StepTerms>,
}

impl<'a> PathScorer<'a> {
    pub fn new(chain: &'a Chain) -> Self {
        Self {
            chain,
            emissions: Buffer::default(),
            moves: Buffer::default(),
            densities: Vec::new(),
            steps: 0,
            step_terms: None,
        }
    }

    /// The logs of the factors of `states`, which begin at step `start`. That includes the move on to `next`, or else
    /// the end. The source must have been checked at these steps.
    pub fn score(&mut self, source: &dyn Source, start: usize, states: &[u32], next: Option<u32>) -> Result<Sum> {
        let (chain, steps, last) = (self.chain, start..start + states.len(), states.len() - 1);
        let moves = Moves::new(chain, source, steps.clone(), &mut self.moves)?;
        self.steps += states.len();
        if self.step_terms.is_none() && self.steps >= MOST_STEP_TERMS {
            self.step_terms = source.table().zip(moves.matrix()).and_then(|(table, logs)| StepTerms::new(table, logs));
        }
        let (from, to) = (&states[..last], &states[1..]);
        let inner_moves = || match moves.matrix() {
            Some(matrix) => sum_entries(matrix, chain.states(), from, to),
            None => from.iter().zip(to).enumerate().map(|(step, (&from, &to))| moves.log(step, from, to)).sum(),
        };

        let mut total = Sum::default();
        if let Some(logs) = source.along_path(steps.clone(), states, &mut self.emissions) {
            total += Sum::of(logs);
            total += inner_moves();
        } else {
            match (source.fill(steps, &mut self.emissions), &mut self.step_terms) {
                (Likelihoods::Indexed { table, index }, Some(terms)) if terms.table.is(table) => {
                    total += terms.sum(index, from, to);
                    total += table.logs()[index[last] as usize * chain.states() + states[last] as usize];
                }
                (Likelihoods::Indexed { table, index }, _) => {
                    total += sum_entries(table.logs(), chain.states(), index, states);
                    total += inner_moves();
                }
                (logs, _) => {
                    self.densities.clear();
                    self.densities
                        .extend(states.iter().enumerate().map(|(step, &state)| logs.log(step, state as usize)));
                    total += Sum::of(&self.densities);
                    total += inner_moves();
                }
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
}

/// `log bᵢ(symbol) + log aᵢⱼ` for every symbol and edge, so that a step is one look-up.
struct StepTerms {
    table: Table,
    /// The bits that a state takes in a place.
    bits: u32,
    logs: Box<[f64; MOST_STEP_TERMS]>,
    /// Scratch memory for the place of each step's term.
    places: Vec<u32>,
}

impl StepTerms {
    fn new(table: &Table, transitions: &[f64]) -> Option<Self> {
        let states = table.states();
        let bits = states.next_power_of_two().ilog2();
        if table.rows() > MOST_STEP_TERMS >> (2 * bits) {
            return None;
        }
        let mut logs = Box::new([0.0; MOST_STEP_TERMS]);
        for (symbol, emissions) in table.logs().chunks_exact(states).enumerate() {
            for (from, (emission, line)) in emissions.iter().zip(transitions.chunks_exact(states)).enumerate() {
                let terms = &mut logs[(symbol << bits | from) << bits..];
                terms.iter_mut().zip(line).for_each(|(term, transition)| *term = emission + transition);
            }
        }
        Some(Self { table: table.clone(), bits, logs, places: Vec::new() })
    }

    fn sum(&mut self, symbols: &[u32], from: &[u32], to: &[u32]) -> f64 {
        let places = grown(&mut self.places, from.len(), 0);
        for (((place, symbol), from), to) in places.iter_mut().zip(symbols).zip(from).zip(to) {
            *place = (symbol << self.bits | from) << self.bits | to;
        }
        // The remainder changes no place, and spares a check of the bounds.
        let term = |place: u32| self.logs[place as usize % MOST_STEP_TERMS];
        let (whole, rest) = places.as_chunks::<SUMS>();
        let mut sums = [0.0; SUMS];
        for places in whole {
            (0..SUMS).for_each(|at| sums[at] += term(places[at]));
        }
        rest.iter().copied().map(term).chain(sums).sum()
    }
}

/// `Σₜ matrix[rows[t]][columns[t]]`.
fn sum_entries(matrix: &[f64], width: usize, rows: &[u32], columns: &[u32]) -> f64 {
    let entry = |row: u32, column: u32| matrix[row as usize * width + column as usize];
    let (rows, last_rows) = rows.as_chunks::<SUMS>();
    let (columns, last_columns) = columns.as_chunks::<SUMS>();
    let mut sums = [0.0; SUMS];
    for (rows, columns) in rows.iter().zip(columns) {
        (0..SUMS).for_each(|at| sums[at] += entry(rows[at], columns[at]));
    }
    last_rows.iter().zip(last_columns).map(|(&row, &column)| entry(row, column)).chain(sums).sum()
}
