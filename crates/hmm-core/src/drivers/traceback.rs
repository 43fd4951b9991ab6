//! The path through one task, given the state that follows it.

use std::cmp::Reverse;
use std::ops::Range;

use super::batch::Batch;
use super::checkpoints::Checkpoints;
use super::passages::Passage;
use super::waves::{Placed, Task};
use crate::engine::{Crew, Engine, MaxEngine, Outcome, Piece, Roster, Trace, recycle};
use crate::maxplus::best;
use crate::{Block, Buffer, Direction, Pointers, Result};

/// A batch after its forward sweep.
pub(super) struct Decoder<'a> {
    pub batch: Batch<'a>,
    pub passage: &'a Passage<'a>,
    pub forward: Checkpoints<'a>,
    /// Engines that note backpointers, if they can take these sequences.
    pub pointing: Option<&'a Roster<dyn Engine>>,
}

/// One thread's memory and results.
#[derive(Default)]
pub(super) struct Desk {
    pub blocks: Vec<Placed>,
    /// Each block's sequence, and its share of that sequence's score.
    pub scores: Vec<(usize, f64)>,
    pub path: Vec<u32>,
    order: Vec<(Reverse<usize>, usize)>,
    pieces: Vec<Piece<'static>>,
    ends: Vec<u32>,
    targets: Vec<Range<usize>>,
    sums: Vec<f64>,
    buffer: Buffer,
}

/// Blocks that go through the lanes together, by their places in the task.
type Group<'a> = &'a [(Reverse<usize>, usize)];

impl Decoder<'_> {
    /// Writes the path of a task that is followed by the state `next`.
    pub fn trace(&self, task: &Task, next: u32, desk: &mut Desk, path: &mut [u32]) -> Result<()> {
        let batch = &self.batch;
        let (mut crew, mut pointing) = (batch.plan.max.hire(), self.pointing.map(Roster::hire));
        desk.blocks.clear();
        desk.blocks.reserve(task.blocks);
        desk.blocks.extend(batch.placed(task));
        desk.scores.resize(task.blocks, (0, 0.0));
        let (mut order, mut pieces) = (std::mem::take(&mut desk.order), recycle(std::mem::take(&mut desk.pieces)));
        // The ends of sequences come first, by length. Every other block needs the one after it.
        for closing in [true, false] {
            let chosen = desk.blocks.iter().enumerate().filter(|(_, placed)| placed.job.closes == closing);
            order.clear();
            order.reserve(task.blocks);
            order.extend(chosen.map(|(at, placed)| (Reverse(placed.job.steps), at)));
            order.sort_unstable();
            let mut waiting = &order[..];
            while let Some(&(_, last)) = waiting.last() {
                if let Some(stored) = self.forward.pointers(batch, &desk.blocks[last].job) {
                    self.follow(last, stored, following(&desk.blocks[last], path, next), desk, path);
                    waiting = &waiting[..waiting.len() - 1];
                    continue;
                }
                let group;
                (waiting, group) = waiting.split_at(waiting.len() - crew.width(waiting.len()));
                pieces.clear();
                pieces.extend(group.iter().map(|&(_, at)| self.forward.piece(batch, &desk.blocks[at].job)));
                match pointing.as_mut().filter(|_| group.len() > 1) {
                    Some(crew) => {
                        for (&(_, at), outcome) in group.iter().zip(crew.advance(Direction::Forward, &pieces)).rev() {
                            self.follow(
                                at,
                                &outcome.pointers,
                                self.end(&desk.blocks[at], outcome, path, next)?,
                                desk,
                                path,
                            );
                        }
                    }
                    None => self.search(&mut crew, group, &pieces, next, desk, path)?,
                }
            }
        }
        (desk.order, desk.pieces) = (order, recycle(pieces));
        Ok(())
    }

    /// The state at a block's last step, once the block after it has been traced.
    fn end(&self, placed: &Placed, outcome: &Outcome, path: &[u32], next: u32) -> Result<u32> {
        if !placed.job.closes {
            return Ok(following(placed, path, next));
        }
        self.passage.ends.best_end(outcome.weighed.view()).ok_or_else(|| self.batch.explain(placed.job.sequence, 0))
    }

    /// Traces one block by its backpointers.
    fn follow(&self, at: usize, pointers: &[u8], end: u32, desk: &mut Desk, path: &mut [u32]) {
        let (plan, job, states) = (self.batch.plan, desk.blocks[at].job, &mut path[desk.blocks[at].target(1)]);
        let block = self.batch.sources[job.sequence].fill(job.start..job.start + job.owned(), &mut desk.buffer);
        let Block::Indexed { table, index } = block else {
            panic!("a source that names a table must fill blocks with its rows")
        };
        let mut sum =
            Pointers::follow(pointers, plan.chain.transitions(), table, index, end, &mut states[..job.steps - 1]);
        if job.closes {
            states[job.steps - 1] = end;
            sum += block.log(job.steps - 1, end as usize) + plan.closing_term(end, self.passage.following);
        }
        desk.scores[at] = (job.sequence, sum + plan.opening_term(self.passage.origin.start + job.start, states[0]));
    }

    /// Traces a group of blocks by searching their lattices.
    fn search(
        &self,
        crew: &mut Crew<dyn MaxEngine>,
        group: Group<'_>,
        pieces: &[Piece<'_>],
        next: u32,
        desk: &mut Desk,
        path: &mut [u32],
    ) -> Result<()> {
        let (plan, Desk { blocks, ends, targets, sums, scores, .. }) = (self.batch.plan, desk);
        let (engine, outcomes) = crew.engine(pieces);
        engine.fill(pieces, outcomes);

        // A block whose successor is in the next lane starts from a guess, and is traced again if wrong.
        let waits =
            |lane: usize| !pieces[lane].closes && group.get(lane + 1).is_some_and(|next| next.1 == group[lane].1 + 1);
        ends.clear();
        for (lane, (&(_, at), outcome)) in group.iter().zip(&*outcomes).enumerate() {
            let guess = || best((0..).zip(outcome.weighed.values.iter().copied())).0;
            ends.push(if waits(lane) { guess() } else { self.end(&blocks[at], outcome, path, next)? });
        }
        engine.trace(pieces, ends, Trace::Afresh);
        let correct = |engine: &dyn MaxEngine, ends: &mut [u32], lane: usize| {
            waits(lane) && std::mem::replace(&mut ends[lane], engine.first(lane + 1)) != ends[lane]
        };
        // Lanes are retraced together while many are wrong, and the rest one by one from the last.
        for _ in 0..2 {
            let wrong = (0..pieces.len()).filter(|&lane| waits(lane) && ends[lane] != engine.first(lane + 1)).count();
            if 4 * wrong > pieces.len() {
                (0..pieces.len()).for_each(|lane| _ = correct(engine, ends, lane));
                engine.trace(pieces, ends, Trace::Again);
            }
        }
        for lane in (0..pieces.len()).rev() {
            if correct(engine, ends, lane) {
                engine.trace(pieces, ends, Trace::Lane(lane));
            }
        }

        targets.clear();
        targets.extend(group.iter().map(|&(_, at)| blocks[at].target(1)));
        sums.resize(group.len(), 0.0);
        engine.paths(targets, path, sums);
        for (lane, &(_, at)) in group.iter().enumerate() {
            let (job, own) = (blocks[at].job, &targets[lane]);
            let closing = plan
                .closing_term(path[own.end - 1], if job.closes { self.passage.following } else { Some(ends[lane]) });
            scores[at] = (
                job.sequence,
                plan.opening_term(self.passage.origin.start + job.start, path[own.start]) + sums[lane] + closing,
            );
        }
        Ok(())
    }
}

/// The first state of the block after this one, in a task that is followed by `next`.
fn following(placed: &Placed, path: &[u32], next: u32) -> u32 {
    path.get(placed.offset + placed.job.owned()).copied().unwrap_or(next)
}
