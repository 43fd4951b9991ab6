//! Engines: a kernel, the recursions and their scratch memory behind `dyn`.
//!
//! Everything inside a block of steps is generic over the kernel, and nothing outside it is. An
//! engine keeps no state between calls, apart from the lattice of its last pass.

mod crew;
mod machine;
mod runner;
mod weights;

use std::ops::Range;

pub use crew::Activity;
pub(crate) use crew::{Crew, Factory, Roster};

use crate::row::{Form, Row, RowView, centre};
use crate::{Direction, Source, Sum};

/// The guard fires, as a rule, on a row whose logs differ by more than this.
const HOPELESS_SPREAD: f64 = 420.0;

/// A stretch of one sequence, with the rows at its two ends: the work of one lane.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub source: &'a dyn Source,
    pub start: usize,
    /// At least 1.
    pub steps: usize,
    /// The forward row carried into the first step.
    pub entry: RowView<'a>,
    /// The backward row at the last step.
    pub exit: RowView<'a>,
    /// Whether the sequence ends here, so that `exit` holds the end probabilities.
    pub closes: bool,
    /// Whether the next piece starts at this one's last step, and needs the row carried into it. That
    /// row's scale is then unknown.
    pub hands_over: bool,
}

impl<'a> Piece<'a> {
    /// A piece that is only run in one direction, from `row`.
    #[inline]
    pub fn onward(source: &'a dyn Source, steps: Range<usize>, row: RowView<'a>) -> Self {
        Self { source, start: steps.start, steps: steps.len(), entry: row, exit: row, closes: false, hands_over: false }
    }

    /// Whether a row from the fallback is still too spread out for scaling to be worth a try.
    #[inline]
    pub fn starts_lost(&self) -> bool {
        let is_spread = |row: RowView<'_>| {
            let top = centre(row.values.iter().copied());
            row.values.iter().any(|log| log.is_finite() && top - log > HOPELESS_SPREAD)
        };
        [self.entry, self.exit].into_iter().any(|row| row.form == Form::Log && is_spread(row))
    }
}

/// Reuses a vector's memory for pieces that borrow something else.
pub(crate) fn recycle<'new>(mut pieces: Vec<Piece<'_>>) -> Vec<Piece<'new>> {
    pieces.clear();
    pieces.into_iter().map_while(|_| None).collect()
}

/// Where a piece got to.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Outcome {
    /// The row just after the last observation.
    pub weighed: Row,
    /// The log of what was scaled out of `weighed`; for a closing piece, its whole log-likelihood.
    pub weighed_scale: Sum,
    /// The row for the next piece, accurate in every entry. A closing piece has none.
    pub carried: Row,
    /// The log of what was scaled out of `carried`.
    pub carried_scale: Sum,
    /// The step of the sequence near which the guard fired. If it did, nothing else here holds.
    pub lost_at: Option<usize>,
    /// The packed backpointers out of each step, if the kernel notes them.
    #[serde(skip)]
    pub pointers: Vec<u8>,
}

pub(crate) trait Engine: Send {
    /// Runs a recursion over each piece, one in each lane.
    fn advance(&mut self, direction: Direction, pieces: &[Piece<'_>], outcomes: &mut [Outcome]);

    /// Runs forward, and keeps the lattice of weighed rows.
    fn fill(&mut self, pieces: &[Piece<'_>], outcomes: &mut [Outcome]);

    /// Reads a row of the kept lattice.
    fn row(&self, lane: usize, step: usize, row: &mut Row);

    /// [`Engine::advance`] for one step forward in one lane, with as little overhead as can be.
    fn step(&mut self, piece: &Piece<'_>, outcome: &mut Outcome);
}

pub(crate) trait SumEngine: Engine {
    /// Runs forward and backward. Writes as many of each piece's posteriors as fit its range of
    /// `out`, and adds the expected use of each edge to `counts`, for pieces that are not lost.
    fn smooth(
        &mut self,
        pieces: &[Piece<'_>],
        outcomes: &mut [Outcome],
        targets: &[Range<usize>],
        out: &mut [f64],
        counts: Option<&mut [f64]>,
    );
}

/// Which lanes a traceback takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trace {
    /// All of them, for the first time.
    Afresh,
    /// All of them, until they meet their earlier paths. The pieces have one length.
    Again,
    /// Just this one, until it meets its earlier path.
    Lane(usize),
}

pub(crate) trait MaxEngine: Engine {
    /// Traces the kept lattice back from `ends[lane]`.
    fn trace(&mut self, pieces: &[Piece<'_>], ends: &[u32], lanes: Trace);

    /// The state at the start of a lane's path.
    fn first(&self, lane: usize) -> u32;

    /// Writes as much of each lane's path as fits its range of `out`, and sets `sums[lane]` to the
    /// sum of that part's unrounded emission and transition terms.
    fn paths(&self, targets: &[Range<usize>], out: &mut [u32], sums: &mut [f64]);
}
