//! Why a sequence could not be finished, and where.

use crate::chain::Direction;
use crate::emissions::{Buffer, Source, read, require_sequence};
use crate::engine::Block;
use crate::error::{Error, Result};
use crate::moves::Moves;
use crate::plan::Plan;
use crate::traceback::best_end;

/// The search goes this many steps at a time, and then one at a time.
const SEARCH_STEPS: usize = 64;

impl Plan {
    /// Fails unless a source is a sequence with the chain's number of states.
    #[inline]
    pub(crate) fn accept(&self, source: &dyn Source) -> Result<()> {
        require_sequence(source, self.chain().states())
    }

    /// An engine reports only that it lost a block. This finds out if a sequence is the cause, and names the first
    /// such, whichever of them was run first.
    pub(super) fn explain(&self, sources: &[&dyn Source], error: Error) -> Error {
        let Error::LostState { sequence: lost, .. } = error else { return error };
        let fault = |sequence: usize| Some(self.check_possible(sources[sequence]).err()?.in_sequence(sequence));
        (0..=lost).find_map(fault).unwrap_or(error)
    }

    /// Fails where a source gives something unusable, or where its last path dies. Viterbi cannot underflow.
    pub(super) fn check_possible(&self, source: &dyn Source) -> Result<()> {
        let (pool, steps) = (self.maxima(), source.steps());
        let mut buffer = Buffer::default();
        for start in (0..steps).step_by(SEARCH_STEPS) {
            let steps = start..steps.min(start + SEARCH_STEPS);
            read(source, steps.clone(), &mut buffer)?;
            Moves::new(self.chain(), source, steps, &mut buffer)?;
        }

        let mut engines = pool.take();
        let mut predicted = pool.start.clone();
        let mut stride = SEARCH_STEPS;
        let mut done = 0;
        while done < steps {
            let next = steps.min(done + stride);
            let outcome =
                engines.advance_one(Direction::Forward, Block::from_row(source, done..next, predicted.view()))?;
            let has_died = outcome.updated.view().is_dead();
            if has_died && stride > 1 {
                stride = 1;
                continue;
            }
            if has_died || next == steps && best_end(outcome.updated.view(), &pool.end).is_none() {
                return Err(Error::Impossible { sequence: 0, position: next });
            }
            std::mem::swap(&mut predicted, &mut outcome.predicted);
            done = next;
        }
        Ok(())
    }
}
