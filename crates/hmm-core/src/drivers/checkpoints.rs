//! A sweep: the true row at every block edge of a batch, in one direction.
//!
//! The edges of all sequences form one list, which is cut into equal chunks, one for each lane.
//!
//! 1. *Guess.* A chunk that starts inside a sequence starts from a row of ones.
//! 2. *Mend.* Each such chunk is run again from the row that the chunk before it ended with, until
//!    it meets its own earlier rows. Most chains forget their start, so that is soon.
//! 3. *Repair.* Whatever is still not linked to the start of its sequence is run in order.
//!
//! A row is used only once an unbroken chain of links leads to it, so a guess changes the time that
//! a sweep takes and never its result.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::batch::{Batch, Job};
use super::chunking::{PATIENCE_STEPS, chunking};
use super::stretch::{Mark, Stretch, view};
use crate::engine::{Crew, Engine, Outcome, Piece, Roster, recycle};
use crate::plan::Ends;
use crate::row::{Form, Row, RowView};
use crate::{Direction, Result, Sum};

pub(super) struct Checkpoints<'a> {
    direction: Direction,
    ends: &'a Ends,
    marks: Vec<Mark>,
    rows: Vec<f64>,
    /// Room for `pointer_bytes` for each edge.
    pub pointers: Vec<u8>,
    pointer_bytes: usize,
    /// The most blocks that a guess took to be forgotten, if there were guesses and all were.
    pub memory: Option<usize>,
}

/// A lane's place in the list of edges.
#[derive(Clone, Copy)]
struct Cursor {
    edge: usize,
    end: usize,
    sequence: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Guess,
    Mend,
    Repair,
}

struct Sweep<'a, E: ?Sized> {
    batch: &'a Batch<'a>,
    roster: &'a Roster<E>,
    ends: &'a Ends,
    direction: Direction,
    /// The most blocks that a seam has been mended for.
    mended: AtomicUsize,
}

impl<E: Engine + ?Sized> Sweep<'_, E> {
    fn cursor(&self, edges: Range<usize>) -> Cursor {
        Cursor { edge: edges.start, end: edges.end, sequence: self.batch.sequence_of(edges.start) }
    }

    /// The steps that lead to a cursor's edge, from the row before it. `before` precedes `stretch`.
    fn piece<'b>(&'b self, stretch: &'b Stretch<'_>, cursor: Cursor, before: &'b Row, round: Round) -> Piece<'b> {
        let Self { batch, ends, direction, .. } = *self;
        let edges = batch.edges_of(cursor.sequence);
        let (steps, origin) = if direction == Direction::Forward {
            let start = (cursor.edge - edges.start) * batch.block;
            (start..start + batch.block, &ends.start)
        } else {
            let job = batch.job(cursor.sequence, edges.end - cursor.edge);
            (job.start + 1..job.start + job.steps, &ends.end)
        };
        let row = if cursor.edge == edges.start {
            origin.view()
        } else if cursor.edge == stretch.first {
            before.view()
        } else if round == Round::Guess && !stretch.marks[cursor.edge - 1 - stretch.first].reached {
            ends.free.view()
        } else {
            stretch.row(cursor.edge - 1)
        };
        Piece::onward(batch.sources[cursor.sequence], steps, row)
    }

    /// Moves the cursors on together until each has reached its end or, after the first round, met
    /// the rows that were there. Returns the position at which a row was lost for good, if any.
    fn walk(
        &self,
        crew: &mut Crew<E>,
        stretch: &mut Stretch<'_>,
        cursors: &mut Vec<Cursor>,
        before: &Row,
        round: Round,
    ) -> Result<Option<usize>> {
        let (mut lost_at, mut blocks) = (None, 0);
        let mut spare: Vec<Piece<'_>> = Vec::new();
        cursors.retain(|cursor| cursor.edge < cursor.end);
        while !cursors.is_empty() {
            let mut pieces = recycle(spare);
            pieces.extend(cursors.iter().map(|&cursor| self.piece(stretch, cursor, before, round)));
            let outcomes = crew.advance(self.direction, &pieces);
            spare = recycle(pieces);
            for (cursor, outcome) in cursors.iter_mut().zip(outcomes) {
                let fresh = !stretch.marks[cursor.edge - stretch.first].reached;
                self.batch.tick(if fresh { self.batch.block } else { 0 })?;
                lost_at = lost_at.or(outcome.lost_at);
                let exact = self.ends.start.form == Form::Log;
                let done = outcome.lost_at.is_some() || stretch.record(cursor.edge, outcome, exact);
                cursor.edge += 1;
                let last = cursor.edge == self.batch.edges_of(cursor.sequence).end;
                if done || (last && round != Round::Guess) {
                    cursor.end = cursor.edge;
                } else if last && cursor.edge < cursor.end {
                    cursor.sequence = self.batch.sequence_of(cursor.edge);
                } else if !last && round != Round::Guess && cursor.edge < stretch.edges().end {
                    stretch.unlink(cursor.edge);
                }
            }
            cursors.retain(|cursor| cursor.edge < cursor.end);
            blocks += 1;
        }
        if round == Round::Mend {
            self.mended.fetch_max(blocks, Ordering::Relaxed);
        }
        Ok(lost_at)
    }

    fn chunks(&self, stretch: &Stretch<'_>, chunk: usize) -> impl Iterator<Item = Cursor> {
        let edges = stretch.edges();
        edges.clone().step_by(chunk).map(move |start| self.cursor(start..edges.end.min(start + chunk)))
    }

    fn is_inside(&self, cursor: &Cursor) -> bool {
        cursor.edge > self.batch.edges_of(cursor.sequence).start
    }

    fn guess(&self, stretch: &mut Stretch<'_>, chunk: usize, guessing: bool) -> Result<()> {
        let mut cursors: Vec<Cursor> = self.chunks(stretch, chunk).collect();
        let seams: Vec<Cursor> = cursors.iter().copied().filter(|cursor| self.is_inside(cursor)).collect();
        for cursor in cursors.iter_mut().filter(|cursor| !guessing && self.is_inside(cursor)) {
            *cursor = self.cursor(self.batch.edges_of(cursor.sequence).end..cursor.end);
        }
        self.walk(&mut self.roster.hire(), stretch, &mut cursors, &self.ends.free, Round::Guess)?;
        seams.iter().for_each(|seam| stretch.unlink(seam.edge));
        Ok(())
    }

    /// `before` is the row before the stretch, if the first round reached it.
    fn mend(&self, stretch: &mut Stretch<'_>, chunk: usize, before: Option<&Row>) -> Result<()> {
        let patience = (chunk / 4).max(PATIENCE_STEPS / self.batch.block);
        let follows_a_row = |cursor: &Cursor| match (cursor.edge - stretch.first).checked_sub(1) {
            Some(previous) => stretch.marks[previous].reached,
            None => before.is_some(),
        };
        let seams = self.chunks(stretch, chunk).filter(|cursor| self.is_inside(cursor) && follows_a_row(cursor));
        // A chunk's last row stays as it is, because the next chunk is being linked to it.
        let mut cursors = seams.map(|seam| Cursor { end: (seam.end - 1).min(seam.edge + patience), ..seam }).collect();
        self.walk(&mut self.roster.hire(), stretch, &mut cursors, before.unwrap_or(&self.ends.free), Round::Mend)?;
        Ok(())
    }

    /// `stretch` is one whole sequence.
    fn repair(&self, stretch: &mut Stretch<'_>) -> Result<()> {
        let (mut crew, mut cursors) = (self.roster.hire(), Vec::new());
        for edge in stretch.edges() {
            if !stretch.marks[edge - stretch.first].linked {
                let cursor = self.cursor(edge..stretch.edges().end);
                cursors.push(cursor);
                if let Some(step) = self.walk(&mut crew, stretch, &mut cursors, &self.ends.free, Round::Repair)? {
                    return Err(self.batch.explain(cursor.sequence, step));
                }
            }
        }
        Ok(())
    }
}

impl<'a> Checkpoints<'a> {
    pub fn sweep<E: Engine + ?Sized>(
        batch: &Batch<'_>,
        roster: &Roster<E>,
        ends: &'a Ends,
        direction: Direction,
    ) -> Result<Self> {
        Self::sweep_noting(batch, roster, ends, direction, 0, Vec::new())
    }

    /// A sweep that also keeps the `pointer_bytes` of each block's backpointers, where it gets them.
    /// They go into `pointers` if that is long enough.
    pub fn sweep_noting<E: Engine + ?Sized>(
        batch: &Batch<'_>,
        roster: &Roster<E>,
        ends: &'a Ends,
        direction: Direction,
        pointer_bytes: usize,
        mut pointers: Vec<u8>,
    ) -> Result<Self> {
        if pointers.len() < batch.edges * pointer_bytes {
            drop(pointers);
            pointers = crate::zeros(batch.edges * pointer_bytes);
        }
        let (marks, rows) = (vec![Mark::default(); batch.edges], crate::zeros(batch.edges * batch.states));
        let mut checkpoints = Self { direction, ends, marks, rows, pointers, pointer_bytes, memory: None };
        if batch.edges == 0 {
            return Ok(checkpoints);
        }
        let (plan, sweep) = (batch.plan, Sweep { batch, roster, ends, direction, mended: AtomicUsize::new(0) });
        let (chunk, guessing) = chunking(batch);
        let width = chunk * batch.lanes;
        let groups = (0..batch.edges).step_by(width).map(|first| first..first + width);

        plan.each(checkpoints.split(batch, groups.clone()), |mut stretch| sweep.guess(&mut stretch, chunk, guessing))?;
        if guessing {
            let before: Vec<Option<Row>> = groups.clone().map(|edges| checkpoints.before(batch, edges.start)).collect();
            plan.each(checkpoints.split(batch, groups).zip(&before), |(mut stretch, before)| {
                sweep.mend(&mut stretch, chunk, before.as_ref())
            })?;
        }
        let sequences = (0..batch.sources.len()).map(|sequence| batch.edges_of(sequence));
        let is_broken = |edges: &Range<usize>| checkpoints.marks[edges.clone()].iter().any(|mark| !mark.linked);
        let broken: Vec<Range<usize>> = sequences.filter(is_broken).collect();
        checkpoints.memory =
            Some(sweep.mended.load(Ordering::Relaxed)).filter(|&blocks| blocks > 0 && broken.is_empty());
        plan.each(checkpoints.split(batch, broken.into_iter()), |mut stretch| sweep.repair(&mut stretch))?;
        Ok(checkpoints)
    }

    fn before(&self, batch: &Batch<'_>, edge: usize) -> Option<Row> {
        let at = edge.checked_sub(1).filter(|&at| self.marks[at].reached)?;
        Some(view(&self.marks, &self.rows, batch.states, at).to_row())
    }

    fn split<'b>(
        &'b mut self,
        batch: &Batch<'_>,
        ranges: impl ExactSizeIterator<Item = Range<usize>>,
    ) -> impl ExactSizeIterator<Item = Stretch<'b>> {
        let Self { marks, rows, pointers, pointer_bytes, .. } = self;
        let mut rest = Stretch { first: 0, states: batch.states, marks, rows, pointers, pointer_bytes: *pointer_bytes };
        ranges.map(move |edges| {
            rest.split_off(edges.start - rest.first);
            rest.split_off(edges.len())
        })
    }

    /// The row with which this sweep enters a block.
    #[inline]
    pub fn entering(&self, batch: &Batch<'_>, job: &Job) -> RowView<'_> {
        let edge = match self.direction {
            Direction::Forward if job.block == 0 => return self.ends.start.view(),
            Direction::Backward if job.closes => return self.ends.end.view(),
            Direction::Forward => batch.edges_of(job.sequence).start + job.block - 1,
            Direction::Backward => batch.edges_of(job.sequence).end - job.block - 1,
        };
        view(&self.marks, &self.rows, batch.states, edge)
    }

    /// The backpointers of a block, if this forward sweep kept them.
    #[inline]
    pub fn pointers(&self, batch: &Batch<'_>, job: &Job) -> Option<&[u8]> {
        let edge = batch.edges_of(job.sequence).start + job.block;
        (!job.closes && self.marks[edge].pointed)
            .then(|| &self.pointers[edge * self.pointer_bytes..][..self.pointer_bytes])
    }

    /// A block, ready to be run forward from this forward sweep.
    #[inline]
    pub fn piece<'b>(&'b self, batch: &Batch<'b>, job: &Job) -> Piece<'b> {
        let (source, entry, exit) = (batch.sources[job.sequence], self.entering(batch, job), self.ends.end.view());
        Piece { source, start: job.start, steps: job.steps, entry, exit, closes: job.closes, hands_over: false }
    }

    /// The scale of all of a sequence's rows, and of the one piece that the sweep leaves out.
    #[inline]
    pub fn total(&self, batch: &Batch<'_>, sequence: usize, rest: &Outcome) -> Sum {
        let mut total = rest.weighed_scale;
        self.marks[batch.edges_of(sequence)].iter().for_each(|mark| total += mark.gain);
        total
    }
}
