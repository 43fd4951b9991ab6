//! A recursion taken one step at a time, for callers that need every entry of every row.

use crate::engine::{Crew, Outcome, Piece, SumEngine};
use crate::row::{LongLog, Row};
use crate::{Buffer, Direction, Error, Result, Source, Sum};

/// The guard checks the carried row after each step, so it is accurate even where it is tiny.
pub(super) struct Stepper {
    pub carried: Row,
    /// The log of what has been scaled out of `carried`.
    pub scale: Sum,
    buffer: Buffer,
}

impl Stepper {
    pub fn new(carried: Row) -> Self {
        Self { carried, scale: Sum::default(), buffer: Buffer::default() }
    }

    /// The logs of the carried row times the emissions of `step`, without `scale`.
    pub fn weighed<'a>(
        &'a mut self,
        source: &'a dyn Source,
        step: usize,
    ) -> impl Iterator<Item = LongLog> + Clone + 'a {
        let block = source.fill(step..step + 1, &mut self.buffer);
        self.carried.view().logs().enumerate().map(move |(state, log)| log.plus(block.log(0, state)))
    }

    pub fn step(
        &mut self,
        crew: &mut Crew<dyn SumEngine>,
        direction: Direction,
        source: &dyn Source,
        step: usize,
    ) -> Result<()> {
        let outcome = &mut crew.advance(direction, &[Piece::onward(source, step..step + 1, self.carried.view())])[0];
        kept(outcome, step)?;
        std::mem::swap(&mut self.carried, &mut outcome.carried);
        self.scale += outcome.carried_scale;
        Ok(())
    }
}

/// Fails if the guard fired at `step` and no fallback took over.
#[inline]
pub(crate) fn kept(outcome: &Outcome, step: usize) -> Result<()> {
    if outcome.lost_at.is_some() { Err(Error::LostState { sequence: 0, position: step + 1 }) } else { Ok(()) }
}
