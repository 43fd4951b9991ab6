//! The most probable path, in bounded memory and in order.
//!
//! After a forward sweep, a task can be traced back as soon as the state at its end is known. That
//! state is usually settled a little further on, where all surviving paths share an ancestor. Where
//! it is not, it comes from tracing the following task first.

use std::cmp::Reverse;
use std::ops::Range;

use super::batch::{Batch, Job, Keeps};
use super::checkpoints::Checkpoints;
use super::waves::{Placed, Span, Task, share};
use crate::engine::recycle;
use crate::engine::{Crew, MaxEngine, Piece, Trace};
use crate::maxplus::best;
use crate::row::Row;
use crate::{Direction, Error, Path, Plan, Result, Source, Sum, best_predecessor};

/// A thread's task has about this many blocks for each lane.
const TASK_GROUPS: usize = 64;
/// Survivors are followed for at most this share of a task.
const LOOKAHEAD_SHARE: usize = 16;

struct Decoder<'a> {
    batch: Batch<'a>,
    forward: Checkpoints<'a>,
}

/// One thread's memory and results.
#[derive(Default)]
struct Desk {
    blocks: Vec<Placed>,
    order: Vec<(Reverse<usize>, usize)>,
    pieces: Vec<Piece<'static>>,
    ends: Vec<u32>,
    targets: Vec<Range<usize>>,
    sums: Vec<f64>,
    path: Vec<u32>,

    scores: Vec<(usize, f64)>,
}

impl Decoder<'_> {
    /// The state at the start of `first`, if every path that survives a few blocks on shares it.
    fn settled(&self, first: Job, patience: usize) -> Option<u32> {
        let Self { batch, forward } = self;
        let (mut crew, mut row, mut survivors) = (batch.plan.max.hire(), Row::default(), Vec::new());
        let last = batch.last_job(first.sequence).block;
        for ahead in
            std::iter::successors(Some(1), |ahead| Some(ahead * 4)).take_while(|&ahead| ahead <= patience.max(1))
        {
            survivors.clear();
            for block in (first.block..=last.min(first.block + ahead - 1)).rev() {
                let piece = [forward.piece(batch, &batch.job(first.sequence, block))];
                let (engine, outcomes) = crew.engine(&piece);
                engine.fill(&piece, outcomes);
                if survivors.is_empty() {
                    let scores = (0..).zip(&outcomes[0].weighed.values);
                    survivors.extend(scores.filter(|(_, score)| score.is_finite()).map(|(state, _)| state));
                }
                for step in (0..piece[0].steps - 1).rev() {
                    engine.row(0, step, &mut row);
                    for state in &mut survivors {
                        *state =
                            best_predecessor(batch.plan.chain.transitions(), *state as usize, |from| row.values[from])
                                .0;
                    }
                    survivors.sort_unstable();
                    survivors.dedup();
                }
            }
            if let [state] = survivors[..] {
                return Some(state);
            }
        }
        None
    }

    /// For each task, the state that follows it in the same sequence (0 if none does).
    fn boundaries(&self, tasks: &[Task]) -> Result<Vec<u32>> {
        let batch = &self.batch;
        let mut states = vec![Some(0); tasks.len()];
        batch.plan.each(tasks.iter().zip(&mut states), |(task, state)| {
            let Job { sequence, block, closes, .. } = task.last;
            if !closes {
                *state = self.settled(batch.job(sequence, block + 1), task.blocks / LOOKAHEAD_SHARE);
                // Nothing of an impossible sequence may be handed out, so its end is tried first.
                if task.first.sequence != sequence || task.first.block == 0 {
                    let piece = [self.forward.piece(batch, &batch.last_job(sequence))];
                    let mut crew = batch.plan.max.hire();
                    let weighed = crew.advance(Direction::Forward, &piece)[0].weighed.view();
                    batch.plan.best_end(weighed).ok_or_else(|| batch.explain(sequence, 0))?;
                }
            }
            Ok(())
        })?;
        let (mut desk, mut path, mut known) = (Desk::default(), Vec::new(), vec![0; tasks.len()]);
        for at in (0..tasks.len()).rev() {
            known[at] = match states[at] {
                Some(state) => state,
                None => {
                    path.resize(tasks[at + 1].steps, 0);
                    self.trace(&tasks[at + 1], known[at + 1], &mut desk, &mut path)?;
                    path[0]
                }
            };
        }
        Ok(known)
    }

    /// Writes the path of a task that is followed by the state `next`.
    fn trace(&self, task: &Task, next: u32, desk: &mut Desk, path: &mut [u32]) -> Result<()> {
        let batch = &self.batch;
        let mut crew = batch.plan.max.hire();
        desk.blocks.clear();
        desk.blocks.reserve(task.blocks);
        desk.blocks.extend(batch.placed(task));
        desk.scores.resize(task.blocks, (0, 0.0));
        let mut order = std::mem::take(&mut desk.order);
        // The ends of sequences come first, by length. Every other block needs the one after it.
        for closing in [true, false] {
            let chosen = desk.blocks.iter().enumerate().filter(|(_, placed)| placed.job.closes == closing);
            order.clear();
            order.reserve(task.blocks);
            order.extend(chosen.map(|(at, placed)| (Reverse(placed.job.steps), at)));
            order.sort_unstable();
            let mut waiting = &order[..];
            while !waiting.is_empty() {
                let group;
                (waiting, group) = waiting.split_at(waiting.len() - crew.width(waiting.len()));
                self.trace_group(&mut crew, group, next, desk, path)?;
            }
        }
        desk.order = order;
        Ok(())
    }

    fn trace_group(
        &self,
        crew: &mut Crew<dyn MaxEngine>,
        group: &[(Reverse<usize>, usize)],
        next: u32,
        desk: &mut Desk,
        path: &mut [u32],
    ) -> Result<()> {
        let (batch, Desk { blocks, ends, targets, sums, scores, pieces: spare, .. }) = (&self.batch, desk);
        let mut pieces = recycle(std::mem::take(spare));
        pieces.extend(group.iter().map(|&(_, at)| self.forward.piece(batch, &blocks[at].job)));
        let (engine, outcomes) = crew.engine(&pieces);
        engine.fill(&pieces, outcomes);

        // A block whose successor is in the next lane starts from a guess, and is traced again if wrong.
        let waits =
            |lane: usize| !pieces[lane].closes && group.get(lane + 1).is_some_and(|next| next.1 == group[lane].1 + 1);
        ends.clear();
        for (lane, (&(_, at), outcome)) in group.iter().zip(&*outcomes).enumerate() {
            let Placed { job, offset } = blocks[at];
            ends.push(if job.closes {
                batch.plan.best_end(outcome.weighed.view()).ok_or_else(|| batch.explain(job.sequence, 0))?
            } else if waits(lane) {
                best((0..).zip(outcome.weighed.values.iter().copied())).0
            } else {
                path.get(offset + job.owned()).copied().unwrap_or(next)
            });
        }
        engine.trace(&pieces, ends, Trace::Afresh);
        let correct = |engine: &dyn MaxEngine, ends: &mut [u32], lane: usize| {
            waits(lane) && std::mem::replace(&mut ends[lane], engine.first(lane + 1)) != ends[lane]
        };
        // Lanes are retraced together while many are wrong, and the rest one by one from the last.
        for _ in 0..2 {
            let wrong = (0..pieces.len()).filter(|&lane| waits(lane) && ends[lane] != engine.first(lane + 1)).count();
            if 4 * wrong > pieces.len() {
                (0..pieces.len()).for_each(|lane| _ = correct(engine, ends, lane));
                engine.trace(&pieces, ends, Trace::Again);
            }
        }
        for lane in (0..pieces.len()).rev() {
            if correct(engine, ends, lane) {
                engine.trace(&pieces, ends, Trace::Lane(lane));
            }
        }
        targets.clear();
        targets.extend(group.iter().map(|&(_, at)| blocks[at].target(1)));
        sums.resize(group.len(), 0.0);
        engine.paths(targets, path, sums);
        for (lane, &(_, at)) in group.iter().enumerate() {
            let job = blocks[at].job;
            let outer =
                batch.plan.outer_terms(job.start, &path[targets[lane].clone()], (!job.closes).then_some(ends[lane]));
            scores[at] = (job.sequence, sums[lane] + outer);
        }
        *spare = recycle(pieces);
        Ok(())
    }

    fn work(
        &self,
        (task, next): (&Task, u32),
        desk: &mut Desk,
        out: Option<&mut [u32]>,
        visit: &mut dyn FnMut(Span, &[u32]),
    ) -> Result<()> {
        let mut own = std::mem::take(&mut desk.path);
        let path = out.unwrap_or_else(|| {
            own.resize(task.steps, 0);
            &mut own
        });
        self.trace(task, next, desk, path)?;
        desk.blocks.iter().for_each(|placed| visit(placed.span(), &path[placed.target(1)]));
        desk.path = own;
        self.batch.tick(task.steps)
    }
}

impl Plan {
    /// The most probable path of each sequence.
    pub fn viterbi(&self, sources: &[&dyn Source]) -> Result<Vec<Path>> {
        let mut states = crate::zeros(sources.iter().map(|source| source.steps()).sum());
        let scores = self.decode::<(), Error>(sources, Some(&mut states), || (), |_, _, _| {}, |_| Ok(()))?;
        if let [log_probability] = scores[..] {
            return Ok(vec![Path { states, log_probability }]);
        }
        let mut rest = &states[..];
        let mut next = |steps| rest.split_off(..steps).unwrap_or_default().to_vec();
        Ok(sources
            .iter()
            .zip(scores)
            .map(|(source, log_probability)| Path { states: next(source.steps()), log_probability })
            .collect())
    }

    /// Streams the most probable paths in bounded memory, and returns their log probabilities.
    /// `new`, `visit` and `commit` work as in [`Plan::stream_posteriors`].
    pub fn stream_paths<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        self.decode(sources, None, new, visit, commit)
    }

    fn decode<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        mut out: Option<&mut [u32]>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        let batch = Batch::new(self, sources, self.max.lanes(), Keeps::Lattices, 1)?;
        let forward = Checkpoints::sweep(&batch, &self.max, &self.max_ends, Direction::Forward)?;
        let decoder = Decoder { batch, forward };
        let batch = &decoder.batch;
        let tasks: Vec<Task> = batch.tasks(TASK_GROUPS * batch.lanes * batch.block).collect();
        let mut scores = vec![Sum::default(); sources.len()];
        batch.waves(
            tasks.iter().zip(decoder.boundaries(&tasks)?).map(|task| (task, share(&mut out, task.0.steps))),
            || (Desk::default(), new()),
            |(task, out), (desk, own)| decoder.work(task, desk, out, &mut |span, states| visit(own, span, states)),
            |(desk, own)| {
                desk.scores.drain(..).for_each(|(sequence, score)| scores[sequence] += score);
                commit(own)
            },
        )?;
        Ok(scores.into_iter().map(Sum::value).collect())
    }
}
