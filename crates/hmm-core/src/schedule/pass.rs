//! What an algorithm gives the schedule to run.

use super::blocks::BlockPlace;
use super::fallback::Engines;
use super::lanes::Outcome;
use crate::numerics::RowView;

/// What is done with the blocks of one task.
pub(crate) trait Pass {
    /// Runs the blocks at `places` from the row beside each, and leaves their outcomes in `engines`.
    fn run_group(&mut self, engines: &mut Engines, places: &[BlockPlace], rows: &[RowView<'_>]);

    /// Takes the outcome of a block that was not lost. With `may_rejoin` it has had one before, and says whether the
    /// two agree.
    fn keep(&mut self, _place: &BlockPlace, _outcome: &Outcome, _may_rejoin: bool) -> bool {
        false
    }
}
