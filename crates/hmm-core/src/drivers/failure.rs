//! Telling an impossible sequence from a lost state, and finding where it happened.

use super::batch::Batch;
use crate::engine::Piece;
use crate::{Direction, Error, Plan, Source};

/// The search for the last living path goes this many steps at a time, and then one at a time.
const SEARCH_STEPS: usize = 256;

impl Batch<'_> {
    /// The error for a sequence that could not be finished near `step`.
    pub(super) fn explain(&self, sequence: usize, step: usize) -> Error {
        match self.plan.death(self.sources[sequence]) {
            Some(position) => Error::Impossible { sequence: self.first + sequence, position },
            None => Error::LostState { sequence: self.first + sequence, position: step.max(1) },
        }
    }
}

impl Plan {
    /// The position at which the last path dies, if it does. Max-plus cannot underflow.
    pub(crate) fn death(&self, source: &dyn Source) -> Option<usize> {
        let (mut crew, mut carried) = (self.max.hire(), self.max_ends.start.clone());
        let (mut at, mut stride) = (0, SEARCH_STEPS);
        while at < source.steps() {
            let next = source.steps().min(at + stride);
            let outcome = &mut crew.advance(Direction::Forward, &[Piece::onward(source, at..next, carried.view())])[0];
            if outcome.weighed.view().is_dead() {
                if stride == 1 {
                    return Some(next);
                }
                stride = 1;
                continue;
            }
            if next == source.steps() && self.max_ends.best_end(outcome.weighed.view()).is_none() {
                return Some(next);
            }
            std::mem::swap(&mut carried, &mut outcome.carried);
            at = next;
        }
        None
    }
}
