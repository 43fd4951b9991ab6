//! Spreading the emission weights of a few columns over the many states that [share](Likelihoods::Shared) them.

use std::ops::Range;

use crate::emissions::Likelihoods;

/// With at most this many states, sharing saves too little to be worth a branch in their unrolled loops.
pub(super) const FEW_STATES: usize = 8;

/// A shorter run of one column is quicker to look up state by state.
const SHORTEST_RUN: usize = 4;
/// States are looked up this many at a time, which spares the loop's own work.
const IN_STEP: usize = 8;

/// Which column each state of the loaded blocks reads.
#[derive(Default)]
pub(super) struct SharedColumns {
    column_of: Vec<u32>,
    /// Consecutive states, with their column if they all read one.
    stretches: Vec<(Range<usize>, Option<usize>)>,
    /// The number of columns.
    pub count: usize,
}

impl SharedColumns {
    /// Takes over the map that all `lanes` have, and makes them plain logs of its columns. Returns false, and leaves
    /// them alone, unless they have one map.
    pub fn adopt(&mut self, lanes: &mut [Likelihoods<'_>]) -> bool {
        let Likelihoods::Shared { column_of, .. } = lanes[0] else { return false };
        let agrees = |lane: &Likelihoods<'_>| match *lane {
            Likelihoods::Shared { column_of: other, .. } => std::ptr::eq(other, column_of) || other == column_of,
            _ => false,
        };
        if column_of.len() <= FEW_STATES || !lanes.iter().all(agrees) {
            return false;
        }
        if self.column_of != column_of {
            column_of.clone_into(&mut self.column_of);
            self.stretches = stretches(column_of);
            self.count = column_of.iter().fold(0, |count, &column| count.max(column as usize + 1));
        }
        for lane in lanes {
            if let Likelihoods::Shared { logs, steps, .. } = *lane {
                *lane = Likelihoods::Logs { logs, steps };
            }
        }
        true
    }

    /// Gives each state of `row` its weight at `step`. `weights` has those of the columns, step after step.
    #[inline(always)]
    pub fn spread<C: Copy>(&self, weights: &[C], step: usize, row: &mut [C]) {
        let weights = &weights[step * self.count..][..self.count];
        let Some(last) = weights.len().checked_sub(1) else { return };
        // No column is beyond the last, but saying so spares a branch.
        let weight_of = |column: u32| weights[last.min(column as usize)];
        for (states, column) in &self.stretches {
            let cells = &mut row[states.clone()];
            if let Some(column) = column {
                let weight = weights[*column];
                for cell in cells {
                    *cell = weight;
                }
                continue;
            }
            let (cells, other_cells) = cells.as_chunks_mut::<IN_STEP>();
            let (columns, other_columns) = self.column_of[states.clone()].as_chunks::<IN_STEP>();
            for (cells, columns) in cells.iter_mut().zip(columns) {
                for at in 0..IN_STEP {
                    cells[at] = weight_of(columns[at]);
                }
            }
            for (cell, &column) in other_cells.iter_mut().zip(other_columns) {
                *cell = weight_of(column);
            }
        }
    }
}

/// The long runs of one column, and the states between them.
fn stretches(column_of: &[u32]) -> Vec<(Range<usize>, Option<usize>)> {
    let mut stretches: Vec<(Range<usize>, Option<usize>)> = Vec::new();
    let mut first = 0;
    for run in column_of.chunk_by(u32::eq) {
        let column = (run.len() >= SHORTEST_RUN).then_some(run[0] as usize);
        match stretches.last_mut() {
            Some((states, None)) if column.is_none() => states.end += run.len(),
            _ => stretches.push((first..first + run.len(), column)),
        }
        first += run.len();
    }
    stretches
}
