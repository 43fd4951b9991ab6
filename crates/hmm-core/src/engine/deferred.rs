//! The step of one chain that jumps evenly and whose states [choose their weights](super::choices), as in copying from
//! a panel of haplotypes.
//!
//! Such a move multiplies every cell by one factor and adds one term. So it is put off until the next observation is
//! weighed, and a step is one pass over one row where it would be three passes over two.

use super::choices::Choices;
use super::steps::{Call, rescale};
use crate::kernel::Kernel;
use crate::numerics::Scaling;
use crate::recursion::{Step, recur};
use crate::transition::EvenJumps;

/// A [`Step`] whose predicted row is yet to be moved.
struct DeferredStep<'a, K: Kernel> {
    kernel: &'a K,
    jumps: &'a EvenJumps<K>,
    choices: &'a Choices<K>,
    /// The values of each step's move, and how many steps earlier they are found.
    moves: &'a [K::Cell],
    values: usize,
    lag: usize,
    scaling: &'a mut Scaling,
    /// The sum of the updated row, and the factor and the term of the move that is put off.
    total: K::Cell,
    pending: [K::Cell; 2],
}

impl<K: Kernel> DeferredStep<'_, K> {
    /// The factor and the term that change nothing.
    #[inline(always)]
    fn no_move(kernel: &K) -> [K::Cell; 2] {
        [kernel.cell(1.0), kernel.cell(0.0)]
    }

    /// Makes the move that was put off.
    #[inline(always)]
    fn catch_up(&mut self, row: &mut [K::Cell]) {
        let [factor, term] = std::mem::replace(&mut self.pending, Self::no_move(self.kernel));
        for cell in row {
            *cell = self.kernel.multiply_add(*cell, factor, term);
        }
    }
}

impl<K: Kernel> Step for DeferredStep<'_, K> {
    type Row = [K::Cell];

    #[inline(always)]
    fn update(&mut self, step: usize, row: &mut [K::Cell], _: &mut [K::Cell]) {
        if self.scaling.since >= self.scaling.interval {
            self.catch_up(row);
            rescale(self.kernel, row, step, self.scaling);
            self.scaling.since = 0;
        }
        self.scaling.since += 1;
        self.total = self.choices.move_and_weigh(self.kernel, step, self.pending, row);
    }

    #[inline(always)]
    fn predict(&mut self, step: usize, _: &[K::Cell], _: &mut [K::Cell]) {
        let values = &self.moves[step.saturating_sub(self.lag) * self.values..][..self.values];
        self.pending = self.jumps.factor_and_term(self.kernel, values, self.total);
    }
}

/// Runs a call that keeps no rows, for a linear kernel with one lane.
#[inline(never)]
pub(super) fn run<K: Kernel>(jumps: &EvenJumps<K>, call: &mut Call<'_, K>) {
    let (kernel, weights, direction) = (call.kernel, call.weights, call.direction);
    let mut stepper = DeferredStep {
        kernel,
        jumps,
        choices: &weights.choices,
        moves: &weights.transitions,
        values: weights.edges,
        lag: usize::from(direction != weights.direction),
        scaling: call.scaling,
        total: kernel.cell(0.0),
        pending: DeferredStep::no_move(kernel),
    };
    let (row, updated) = (&mut call.rows.predicted[..], &mut call.rows.updated[..]);
    K::enter(
        #[inline(always)]
        || {
            recur(&mut stepper, direction, call.steps.clone(), row, &mut []);
            updated.copy_from_slice(row);
            stepper.catch_up(row);
        },
    );
}
