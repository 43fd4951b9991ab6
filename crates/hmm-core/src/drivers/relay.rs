//! Posteriors without a forward sweep, for chains that the backward sweep showed to forget quickly.
//!
//! A task is cut into *legs*, one for each lane. A lane smooths its blocks in turn, and each hands its
//! forward row to the next. A leg's first row is guessed, by running up to it from a row of ones. The
//! task is committed only if every guess met the row that the leg before it ended with. Otherwise it
//! is done again as one leg, from the true row.

use std::ops::Range;

use super::batch::{Batch, Job};
use super::checkpoints::Checkpoints;
use super::chunking::share_out;
use super::counts::{Counts, Tally};
use super::waves::{Placed, Span, Task, share};
use crate::engine::{Crew, Outcome, Piece, SumEngine, recycle};
use crate::row::{LongLog, Row};
use crate::{Direction, Error, Result};

/// A warm-up is this many times as long as the slowest seam of the sweep took to mend.
const MARGIN: usize = 2;
/// A leg is at least this many times as long as its warm-up.
const LEG_WARM_UPS: usize = 4;
/// Sequences of fewer blocks than this are better sorted by length.
const LONG_SEQUENCE_BLOCKS: usize = 8;

pub(super) struct Relay<'a> {
    batch: &'a Batch<'a>,
    backward: &'a Checkpoints<'a>,
    counting: bool,
    /// In blocks.
    warm_up: usize,
    task_steps: usize,
}

#[derive(Default)]
struct Leg {
    /// The places in the task of the blocks that it has yet to do.
    blocks: Range<usize>,
    first_row: Row,
    /// The row carried into its next block.
    row: Row,
}

/// One thread's memory and results.
#[derive(Default)]
struct Desk<'a> {
    blocks: Vec<Placed>,
    legs: Vec<Leg>,
    /// The task's share of the caller's matrix.
    out: Option<&'a mut [f64]>,
    /// Without such a matrix, room for a block in each lane.
    posteriors: Vec<f64>,
    pieces: Vec<Piece<'static>>,
    targets: Vec<Range<usize>>,
    tally: Tally,
    /// The sequence and step at which a row was lost.
    lost: Option<(usize, usize)>,
}

type Visit<'a> = &'a mut dyn FnMut(Span, &[f64]);

impl<'a> Relay<'a> {
    /// A relay, if it would save time.
    pub fn new(batch: &'a Batch<'a>, backward: &'a Checkpoints<'a>, counting: bool) -> Option<Self> {
        let forced = batch.plan.layout.warm_up;
        let warm_up = forced.or(backward.memory.map(|blocks| MARGIN * blocks)).filter(|&blocks| blocks > 0)?;
        let most_tasks = batch.edges / warm_up.saturating_mul(batch.lanes * LEG_WARM_UPS);
        let pays = most_tasks >= 2 && batch.edges >= LONG_SEQUENCE_BLOCKS * batch.sources.len();
        let steps: usize = (0..batch.sources.len()).map(|sequence| batch.steps(sequence)).sum();
        let task_steps = steps.div_ceil(share_out(most_tasks));
        (pays || forced.is_some()).then_some(Self { batch, backward, counting, warm_up, task_steps })
    }

    /// Writes the posteriors to `out` if that is given, and shows them to `visit`.
    pub fn run<T: Send>(
        &self,
        mut out: Option<&mut [f64]>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T),
    ) -> Result<Counts> {
        let (batch, new_tally) = (self.batch, || Tally::new(self.batch.plan, self.counting));
        let mut counts = Counts::zeros(batch.plan, batch.sources.len(), self.counting);
        let mut true_row = batch.plan.sum_ends.start.clone();
        batch.waves::<_, _, Error>(
            batch.tasks(self.task_steps).map(|task| (task, share(&mut out, task.steps * batch.states))),
            || (Desk { tally: new_tally(), ..Desk::default() }, new()),
            |(task, out), (desk, own)| {
                desk.out = out;
                self.guess(&task, desk);
                self.walk(desk, &mut |span, rows| visit(own, span, rows))
            },
            |(desk, own)| {
                if !desk.follows(&true_row) {
                    (desk.tally, desk.lost, *own) = (new_tally(), None, new());
                    desk.legs.truncate(1);
                    desk.legs[0].blocks = 0..desk.blocks.len();
                    desk.legs[0].first_row.assign(true_row.view());
                    self.walk(desk, &mut |span, rows| visit(own, span, rows))?;
                }
                if let Some((sequence, step)) = desk.lost {
                    return Err(batch.explain(sequence, step));
                }
                desk.legs.last().iter().for_each(|leg| true_row.assign(leg.row.view()));
                desk.tally.drain_into(&mut counts);
                commit(own);
                Ok(())
            },
        )?;
        Ok(counts)
    }

    /// Cuts a task into legs, and guesses their first rows.
    fn guess(&self, task: &Task, desk: &mut Desk<'_>) {
        let (batch, ends, Desk { blocks, legs, pieces: spare, .. }) = (self.batch, &self.batch.plan.sum_ends, desk);
        blocks.clear();
        blocks.extend(batch.placed(task));
        let length = task.blocks.div_ceil(batch.lanes);
        legs.resize_with(task.blocks.div_ceil(length), Leg::default);
        for (at, leg) in legs.iter_mut().enumerate() {
            leg.blocks = at * length..task.blocks.min((at + 1) * length);
            leg.first_row.assign(ends.start.view());
        }
        let (mut crew, mut pieces) = (batch.plan.sum.hire(), recycle(std::mem::take(spare)));
        // A leg near the start of its sequence joins in late, from the true start.
        for behind in (1..=self.warm_up.min(batch.edges)).rev() {
            let waiting = |leg: &Leg| Some(blocks[leg.blocks.start].job).filter(|job| job.block >= behind);
            let mut round = recycle(pieces);
            round.extend(legs.iter().filter_map(|leg| {
                let Job { sequence, block, .. } = waiting(leg)?;
                let row = if behind == self.warm_up && block > behind { &ends.free } else { &leg.first_row };
                let start = (block - behind) * batch.block;
                Some(Piece::onward(batch.sources[sequence], start..start + batch.block, row.view()))
            }));
            let outcomes = crew.advance(Direction::Forward, &round);
            pieces = recycle(round);
            for (leg, outcome) in legs.iter_mut().filter(|leg| waiting(leg).is_some()).zip(outcomes) {
                // Any row will do as a guess.
                leg.first_row.assign(if outcome.lost_at.is_some() { ends.free.view() } else { outcome.carried.view() });
            }
        }
        *spare = pieces;
    }

    /// Takes all legs from their first rows to their ends, unless a row is lost.
    fn walk(&self, desk: &mut Desk<'_>, visit: Visit<'_>) -> Result<()> {
        desk.legs.iter_mut().for_each(|leg| leg.row.assign(leg.first_row.view()));
        let mut crew = self.batch.plan.sum.hire();
        while desk.lost.is_none() && !desk.legs[0].blocks.is_empty() {
            let steps = self.stride(&mut crew, desk, visit);
            // This pass also does the work of the forward sweep.
            self.batch.tick(2 * steps)?;
        }
        Ok(())
    }

    /// Smooths the next block of each leg, and returns their steps.
    fn stride(&self, crew: &mut Crew<dyn SumEngine>, desk: &mut Desk<'_>, visit: Visit<'_>) -> usize {
        let (batch, Desk { blocks, legs, out, posteriors, pieces: spare, targets, tally, lost }) = (self.batch, desk);
        let (mut pieces, mut steps) = (recycle(std::mem::take(spare)), 0);
        targets.clear();
        for leg in legs.iter().take_while(|leg| !leg.blocks.is_empty()) {
            let Placed { job, offset } = blocks[leg.blocks.start];
            let onward = Piece::onward(batch.sources[job.sequence], job.start..job.start + job.steps, leg.row.view());
            let exit = self.backward.entering(batch, &job);
            pieces.push(Piece { exit, closes: job.closes, hands_over: !job.closes, ..onward });
            targets.push(Placed { job, offset: if out.is_some() { offset } else { steps } }.target(batch.states));
            steps += job.owned();
        }
        let out = out.as_deref_mut().unwrap_or_else(|| {
            posteriors.resize(posteriors.len().max(steps * batch.states), 0.0);
            posteriors
        });
        tally.smooth(crew, &pieces, targets, out);
        *spare = recycle(pieces);

        for ((leg, target), outcome) in legs.iter_mut().zip(targets.drain(..)).zip(&crew.outcomes) {
            let (placed, rows) = (blocks[leg.blocks.start], &out[target]);
            if let Some(step) = outcome.lost_at {
                *lost = Some((placed.job.sequence, step));
                break;
            }
            visit(placed.span(), rows);
            tally.count_ends(&placed.job, rows);
            if placed.job.block == 0 {
                tally.totals.push((placed.job.sequence, self.log_likelihood(&placed.job, outcome)));
            }
            leg.blocks.start += 1;
            leg.row.assign(if placed.job.closes { &batch.plan.sum_ends.start } else { &outcome.carried }.view());
        }
        steps
    }

    /// log Σ α β at the last step of a sequence's first block.
    fn log_likelihood(&self, first: &Job, outcome: &Outcome) -> f64 {
        let mut total = self.backward.total(self.batch, first.sequence, outcome);
        if !first.closes {
            let pairs = outcome.weighed.view().logs().zip(self.backward.entering(self.batch, first).logs());
            total += LongLog::total(pairs.map(|(alpha, beta)| alpha.plus(beta.0).plus(beta.1)));
        }
        total.value()
    }
}

impl Desk<'_> {
    /// Whether the legs form an unbroken chain from `row`.
    fn follows(&self, row: &Row) -> bool {
        let before = std::iter::once(row).chain(self.legs.iter().map(|leg| &leg.row));
        self.lost.is_none()
            && self.legs.iter().zip(before).all(|(leg, row)| leg.first_row.view().log_ratio(&row.view()).is_some())
    }
}
