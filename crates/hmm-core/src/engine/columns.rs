//! Spreading the emission weights of a few columns over the many states that [share](Likelihoods::Shared) them.

use crate::emissions::Likelihoods;

/// With at most this many states, sharing saves too little to be worth a branch in their unrolled loops.
pub(super) const FEW_STATES: usize = 8;

/// Which column each state of the loaded blocks reads.
#[derive(Default)]
pub(super) struct SharedColumns {
    column_of: Vec<u32>,
    /// Consecutive states that read one column: that column, and how many they are.
    runs: Vec<(usize, usize)>,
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
            self.runs = column_of.chunk_by(u32::eq).map(|run| (run[0] as usize, run.len())).collect();
            self.count = self.runs.iter().fold(0, |count, run| count.max(run.0 + 1));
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
        if 4 * self.runs.len() > row.len() {
            for (cell, &column) in row.iter_mut().zip(&self.column_of) {
                *cell = weights[column as usize];
            }
            return;
        }
        let mut first = 0;
        for &(column, length) in &self.runs {
            let weight = weights[column];
            for cell in &mut row[first..][..length] {
                *cell = weight;
            }
            first += length;
        }
    }
}
