//! Whole lattices, for teaching and for checking a textbook's numbers.

use super::stepper::Stepper;
use crate::engine::Piece;
use crate::error::require;
use crate::row::LongLog;
use crate::{Buffer, Direction, Plan, Result, Source, Sum, best_predecessor};

/// The most numbers that a call returns as one matrix: 16 GiB of `f64`.
pub const MAX_CELLS: usize = 1 << 31;

/// Viterbi's lattice, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct ViterbiLattice {
    /// `log δₜ(j)`: the log probability of the best path that is in state `j` at step `t`, with its observations.
    pub logs: Vec<f64>,
    /// That path's state at step `t − 1`. `None` at the first step and where there is no such path.
    pub backpointers: Vec<Option<u32>>,
}

impl Plan {
    pub(crate) fn accept(&self, source: &dyn Source) -> Result<()> {
        let states = self.chain.states();
        require!(
            source.states() == states,
            "the emissions have {} states, but the chain has {states}",
            source.states()
        );
        Ok(())
    }

    /// The size of a matrix with a row for each step of `sources`, unless that is too large.
    pub fn cells(&self, sources: &[&dyn Source]) -> Result<usize> {
        sources.iter().try_for_each(|source| self.accept(*source))?;
        let (steps, states) = (sources.iter().map(|source| source.steps()).sum::<usize>(), self.chain.states());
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
        self.accept(source)?;
        let forward = direction == Direction::Forward;
        let origin = if forward { &self.sum_ends.start } else { &self.sum_ends.end };
        let (mut crew, mut stepper) = (self.sum.hire(), Stepper::new(origin.clone()));
        Ok((0..source.steps()).map(move |done| {
            let (step, scale) = (if forward { done } else { source.steps() - 1 - done }, stepper.scale);
            let row = match direction {
                Direction::Forward => stepper.weighed(source, step).map(|log| unscaled(log, scale)).collect(),
                Direction::Backward => stepper.carried.view().logs().map(|log| unscaled(log, scale)).collect(),
            };
            if forward || step > 0 {
                stepper.step(&mut crew, direction, source, step)?;
            }
            Ok(row)
        }))
    }

    /// Viterbi's scores and backpointers.
    pub fn viterbi_lattice(&self, source: &dyn Source) -> Result<ViterbiLattice> {
        let (cells, states, transitions) = (self.cells(&[source])?, source.states(), self.chain.transitions());
        let mut lattice = ViterbiLattice { logs: Vec::with_capacity(cells), backpointers: Vec::with_capacity(cells) };
        let (mut crew, mut buffer) = (self.max.hire(), Buffer::default());
        let (mut carried, mut previous) = (self.max_ends.start.clone(), self.max_ends.start.clone());
        for step in 0..source.steps() {
            let block = source.fill(step..step + 1, &mut buffer);
            // The kernel's rounded scores pick the path, and its unrounded terms are summed.
            for state in 0..states {
                let from = (step > 0).then(|| best_predecessor(transitions, state, |from| previous.values[from]).0);
                let log = block.log(0, state)
                    + from.map_or_else(
                        || libm::log(self.chain.start()[state]),
                        |from| {
                            lattice.logs[(step - 1) * states + from as usize] + transitions.log(from as usize, state)
                        },
                    );
                lattice.logs.push(log);
                lattice.backpointers.push(from.filter(|_| log > f64::NEG_INFINITY));
            }
            let outcome =
                &mut crew.advance(Direction::Forward, &[Piece::onward(source, step..step + 1, carried.view())])[0];
            std::mem::swap(&mut carried, &mut outcome.carried);
            std::mem::swap(&mut previous, &mut outcome.weighed);
        }
        Ok(lattice)
    }
}

fn unscaled(log: LongLog, mut scale: Sum) -> f64 {
    scale += log.0;
    scale += log.1;
    scale.value()
}
