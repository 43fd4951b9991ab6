//! Whole lattices of α, β and δ as logs, for teaching and for checking a textbook's numbers (Rabiner's equations 18,
//! 23 and 30).
//!
//! The recursion is taken one step at a time. The guard then checks every row, so every entry is accurate, however
//! small it is.

use crate::chain::Direction;
use crate::emissions::{Buffer, Source, read, require_sequence};
use crate::engine::{Block, Keep};
use crate::error::{Error, Result, require};
use crate::moves::Moves;
use crate::numerics::{LongLog, Row, Sum, best};
use crate::plan::Plan;

/// The most numbers that a call returns as one matrix: 16 GiB of `f64`.
pub const MAX_CELLS: usize = 1 << 31;

/// Predictions are made about this many numbers at a time.
const BLOCK_CELLS: usize = 1 << 12;
/// Progress is reported once in this many rows.
const PROGRESS_ROWS: usize = 16;

/// Viterbi's lattice, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct ViterbiLattice {
    /// `log δₜ(j)`: the log probability of the best path that is in state `j` at step `t`, with its observations.
    pub logs: Vec<f64>,
    /// The best path's state at step `t − 1`. `None` at the first step and where there is no such path.
    pub backpointers: Vec<Option<u32>>,
}

impl Plan {
    /// The size of a matrix with a row for each step of `sources`, unless that is too large.
    pub fn cells(&self, sources: &[&dyn Source]) -> Result<usize> {
        let mut sequences = sources.iter().filter(|source| source.tree().is_none());
        sequences.try_for_each(|source| require_sequence(*source, self.chain().states()))?;
        let (steps, states) = (sources.iter().map(|source| source.steps()).sum::<usize>(), self.chain().states());
        require!(
            steps.saturating_mul(states) <= MAX_CELLS,
            "a matrix of {steps} steps × {states} states passes the limit of {MAX_CELLS} numbers; stream the posteriors instead"
        );
        Ok(steps * states)
    }

    /// `log αₜ(j) = log P(x₁…xₜ, zₜ = j)`, row by row.
    pub fn forward_lattice(&self, source: &dyn Source) -> Result<Vec<f64>> {
        let mut logs = Vec::with_capacity(self.cells(&[source])?);
        for row in self.lattice_rows(source, Direction::Forward)? {
            logs.extend(row?);
        }
        Ok(logs)
    }

    /// `log βₜ(j) = log P(xₜ₊₁…x_T, end | zₜ = j)`, row by row.
    pub fn backward_lattice(&self, source: &dyn Source) -> Result<Vec<f64>> {
        let mut logs = vec![0.0; self.cells(&[source])?];
        let rows = self.lattice_rows(source, Direction::Backward)?;
        for (cells, row) in logs.chunks_exact_mut(source.states()).rev().zip(rows) {
            cells.copy_from_slice(&row?);
        }
        Ok(logs)
    }

    /// The rows of the forward lattice from the first, or of the backward lattice from the last, one at a time.
    pub fn lattice_rows<'a>(
        &'a self,
        source: &'a dyn Source,
        direction: Direction,
    ) -> Result<impl Iterator<Item = Result<Vec<f64>>> + 'a> {
        // α includes the step's own observation, and β does not.
        self.rows(source, direction, direction == Direction::Forward)
    }

    /// `log P(x₁…xₜ₋₁, zₜ = j)`, a row at a time: α without the step's own observation.
    pub fn predicted_rows<'a>(&'a self, source: &'a dyn Source) -> Result<impl Iterator<Item = Result<Vec<f64>>> + 'a> {
        self.rows(source, Direction::Forward, false)
    }

    fn rows<'a>(
        &'a self,
        source: &'a dyn Source,
        direction: Direction,
        observes: bool,
    ) -> Result<impl Iterator<Item = Result<Vec<f64>>> + 'a> {
        self.accept(source)?;
        let (is_forward, steps) = (direction == Direction::Forward, source.steps());
        let mut engines = self.sums.take();
        let mut predicted = self.sums.origin(direction).clone();
        let mut scale = Sum::default();
        let mut buffer = Buffer::default();
        Ok((0..steps).map(move |done| {
            self.report_row(done, steps)?;
            let step = if is_forward { done } else { steps - 1 - done };
            let emissions = read(source, step..step + 1, &mut buffer)?;
            let entry = |(state, log): (usize, LongLog)| {
                let mut total = scale;
                total += log;
                total += if observes { emissions.log(0, state) } else { 0.0 };
                total.value()
            };
            let row = predicted.view().logs().enumerate().map(entry).collect();
            if done + 1 < steps {
                let outcome = engines
                    .advance_one(direction, Block::from_row(source, step..step + 1, predicted.view()))
                    .map_err(|error| self.explain(&[source], error))?;
                std::mem::swap(&mut predicted, &mut outcome.predicted);
                scale += outcome.predicted_scale;
            }
            Ok(row)
        }))
    }

    fn report_row(&self, done: usize, rows: usize) -> Result<()> {
        if (done + 1).is_multiple_of(PROGRESS_ROWS) { self.schedule.report(done, rows) } else { Ok(()) }
    }

    /// Viterbi's scores and backpointers.
    pub fn viterbi_lattice(&self, source: &dyn Source) -> Result<ViterbiLattice> {
        let (cells, states) = (self.cells(&[source])?, source.states());
        let mut lattice = ViterbiLattice { logs: Vec::with_capacity(cells), backpointers: Vec::with_capacity(cells) };
        let mut engines = self.maxima().take();
        let mut predicted = self.maxima().start.clone();
        let mut delta_before = Row::default();
        let [mut emission_buffer, mut move_buffer] = [Buffer::default(), Buffer::default()];
        for step in 0..source.steps() {
            self.report_row(step, source.steps())?;
            let emissions = read(source, step..step + 1, &mut emission_buffer)?;
            let moves = Moves::new(self.viterbi_chain(), source, step.saturating_sub(1)..step, &mut move_buffer)?;
            // The kernel's rounded scores pick the path, and its unrounded terms are summed.
            for state in 0..states as u32 {
                let ways_in =
                    || moves.incoming(0, state).map(|(from, log)| (from, delta_before.view().score(from, log)));
                let from = (step > 0).then(|| best(ways_in()).0);
                let arrival = match from {
                    Some(from) => lattice.logs[(step - 1) * states + from as usize] + moves.log(0, from, state),
                    None => self.viterbi_chain().start_logs()[state as usize],
                };
                let log = arrival + emissions.log(0, state as usize);
                lattice.logs.push(log);
                lattice.backpointers.push(from.filter(|_| log > f64::NEG_INFINITY));
            }
            let block = Block::from_row(source, step..step + 1, predicted.view());
            let outcome =
                engines.advance_one(Direction::Forward, block).map_err(|error| self.explain(&[source], error))?;
            std::mem::swap(&mut predicted, &mut outcome.predicted);
            std::mem::swap(&mut delta_before, &mut outcome.updated);
        }
        Ok(lattice)
    }
}

/// A row that is read right after it was written would wait for the stores, so this many are fetched first.
const ROWS_AHEAD: usize = 8;

impl Plan {
    /// Shows `visit` the probabilities `P(zₜ = j | x₁…xₜ₋₁)`, as `rows[step * states + j]` for one block of steps after
    /// another, for as long as it returns true. Says whether it always did.
    ///
    /// This is many times as fast as [`Plan::predicted_rows`], but a probability is only as exact as a stream's filtered one.
    pub fn predictions(&self, source: &dyn Source, visit: &mut dyn FnMut(&[f64]) -> bool) -> Result<bool> {
        self.accept(source)?;
        let (states, steps) = (source.states(), source.steps());
        let length = BLOCK_CELLS.div_ceil(states + self.chain().step_values());
        let mut engines = self.sums.take();
        let mut predicted = self.sums.origin(Direction::Forward).clone();
        let (mut fetched, mut rows) = (<[Row; ROWS_AHEAD]>::default(), Vec::new());
        for first in (0..steps).step_by(length) {
            self.schedule.report(first, steps)?;
            let block = Block::from_row(source, first..steps.min(first + length), predicted.view());
            rows.resize(block.steps * states, 0.0);
            let ran =
                engines.run_one(block, |engine, blocks, outcomes| engine.forward(blocks, Keep::Predictions, outcomes));
            let (engine, outcome) = ran.map_err(|error| self.explain(&[source], error))?;
            if outcome.updated.view().is_dead() {
                return Err(self.explain(&[source], Error::Impossible { sequence: 0, position: first + 1 }));
            }
            for (first, rows) in (0..).step_by(ROWS_AHEAD).zip(rows.chunks_mut(ROWS_AHEAD * states)) {
                (first..block.steps).zip(&mut fetched).for_each(|(step, row)| engine.lattice_row(step, row));
                rows.chunks_exact_mut(states).zip(&fetched).for_each(|(shares, row)| row.view().normalise(shares));
            }
            std::mem::swap(&mut predicted, &mut outcome.predicted);
            if !visit(&rows) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
