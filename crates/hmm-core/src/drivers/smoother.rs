//! Posteriors from checkpoints in both directions: for any chain, any block, and in order.

use std::cmp::Reverse;
use std::ops::Range;

use super::batch::{Batch, Job};
use super::checkpoints::Checkpoints;
use super::counts::{Counts, Tally};
use super::waves::{Placed, Span, Task, share};
use crate::engine::{Piece, recycle};
use crate::{Direction, Error, Result};

/// A thread's task has about this many posteriors.
const TASK_CELLS: usize = 1 << 18;
/// Short sequences are sorted by length within windows of at least this many sets of lanes.
const WINDOW_GROUPS: usize = 8;

/// A batch with its checkpoints in both directions: any block's posteriors can be had from it.
pub(super) struct Smoother<'a> {
    pub batch: Batch<'a>,
    forward: Checkpoints<'a>,
    backward: Checkpoints<'a>,
}

/// One thread's memory and results.
#[derive(Default)]
pub(super) struct Desk {
    window: Vec<Placed>,
    order: Vec<(Reverse<usize>, usize)>,
    pieces: Vec<Piece<'static>>,
    targets: Vec<Range<usize>>,
    posteriors: Vec<f64>,
    pub tally: Tally,
}

impl<'a> Smoother<'a> {
    pub fn new(batch: Batch<'a>, backward: Checkpoints<'a>) -> Result<Self> {
        let forward = Checkpoints::sweep(&batch, &batch.plan.sum, &batch.plan.sum_ends, Direction::Forward)?;
        Ok(Self { batch, forward, backward })
    }

    /// Writes the posteriors to `out` if that is given, and shows them to `visit` and `commit` in order.
    pub fn run<T: Send, E: From<Error>>(
        &self,
        counting: bool,
        mut out: Option<&mut [f64]>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Counts, E> {
        let batch = &self.batch;
        let mut counts = Counts::zeros(batch.plan, batch.sources.len(), counting);
        batch.waves(
            batch.tasks(TASK_CELLS / batch.states).map(|task| (task, share(&mut out, task.steps * batch.states))),
            || (Desk { tally: Tally::new(batch.plan, counting), ..Desk::default() }, new()),
            |(task, out), (desk, own)| self.work(&task, desk, out, &mut |span, rows| visit(own, span, rows)),
            |(desk, own)| {
                desk.tally.drain_into(&mut counts);
                commit(own)
            },
        )?;
        Ok(counts)
    }

    fn piece(&self, job: &Job) -> Piece<'_> {
        Piece { exit: self.backward.entering(&self.batch, job), ..self.forward.piece(&self.batch, job) }
    }

    /// Computes a task's posteriors, into `out` if that is given, and shows them to `visit` in order.
    pub fn work(
        &self,
        task: &Task,
        desk: &mut Desk,
        mut out: Option<&mut [f64]>,
        visit: &mut dyn FnMut(Span, &[f64]),
    ) -> Result<()> {
        let batch = &self.batch;
        let mut blocks = batch.placed(task).peekable();
        let mut posteriors = std::mem::take(&mut desk.posteriors);
        while let Some(origin) = blocks.peek().map(|placed| placed.offset) {
            desk.window.clear();
            // Blocks of a long sequence have one length, and a single set of them stays in cache.
            let (mut steps, mut ragged) = (0, false);
            for placed in blocks.by_ref() {
                desk.window.push(Placed { offset: placed.offset - origin, ..placed });
                (steps, ragged) = (steps + placed.job.owned(), ragged || placed.job.closes);
                if desk.window.len().is_multiple_of(batch.lanes * if ragged { WINDOW_GROUPS } else { 1 }) {
                    break;
                }
            }
            let cells = steps * batch.states;
            let window = share(&mut out, cells).unwrap_or_else(|| {
                posteriors.resize(posteriors.len().max(cells), 0.0);
                &mut posteriors[..cells]
            });
            self.smooth(desk, window)?;
            for placed in &desk.window {
                let rows = &window[placed.target(batch.states)];
                visit(placed.span(), rows);
                desk.tally.count_ends(&placed.job, rows);
            }
            batch.tick(steps)?;
        }
        desk.posteriors = posteriors;
        Ok(())
    }

    fn smooth(&self, desk: &mut Desk, out: &mut [f64]) -> Result<()> {
        let (batch, Desk { window, order, targets, tally, pieces: spare, .. }) = (&self.batch, desk);
        let (mut crew, mut pieces) = (batch.plan.sum.hire(), recycle(std::mem::take(spare)));
        order.clear();
        order.extend(window.iter().enumerate().map(|(at, placed)| (Reverse(placed.job.steps), at)));
        order.sort_unstable();
        let mut failure: Option<(usize, usize)> = None;
        for group in order.chunks(batch.lanes) {
            pieces.clear();
            pieces.extend(group.iter().map(|&(_, at)| self.piece(&window[at].job)));
            targets.clear();
            targets.extend(group.iter().map(|&(_, at)| window[at].target(batch.states)));
            tally.smooth(&mut crew, &pieces, targets, out);
            for (&(_, at), outcome) in group.iter().zip(&crew.outcomes) {
                let Job { sequence, closes, .. } = window[at].job;
                match outcome.lost_at {
                    Some(step) => failure = failure.into_iter().chain([(sequence, step)]).min(),
                    None if closes => {
                        tally.totals.push((sequence, self.forward.total(batch, sequence, outcome).value()))
                    }
                    None => {}
                }
            }
        }
        *spare = recycle(pieces);
        failure.map_or(Ok(()), |(sequence, step)| Err(batch.explain(sequence, step)))
    }
}
