//! The most probable path, in bounded memory and in order.
//!
//! After a forward sweep, a task can be traced back as soon as the state at its end is known. That
//! state is usually settled a little further on, where all surviving paths share an ancestor. Where
//! it is not, it comes from tracing the following task first.

use super::batch::{Batch, Job, Keeps};
use super::checkpoints::Checkpoints;
use super::passages::{Passage, living, trace_survivors};
use super::traceback::{Decoder, Desk};
use super::waves::{Span, Task, share};
use crate::engine::{Engine, Roster};
use crate::{Direction, Error, Path, Plan, Pointers, Result, Source, Sum};

/// Backpointers are stored if they fit in this many bytes, and otherwise computed a second time.
const MOST_POINTER_BYTES: usize = 96 << 20;
/// A thread's task has about this many blocks for each lane.
const TASK_GROUPS: usize = 64;
/// Survivors are followed for at most this share of a task.
const LOOKAHEAD_SHARE: usize = 16;

impl Decoder<'_> {
    /// The state at the start of `first`, if every path that survives a few blocks on shares it.
    fn settled(&self, first: Job, patience: usize) -> Option<u32> {
        let Self { batch, forward, .. } = self;
        let (mut crew, mut survivors) = (batch.plan.max.hire(), Vec::new());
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
                    survivors.extend(living(&outcomes[0].weighed));
                }
                trace_survivors(batch.plan, engine, 0..piece[0].steps - 1, &mut survivors);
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
        if tasks.len() == 1 {
            return Ok(vec![0]);
        }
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
                    self.passage.ends.best_end(weighed).ok_or_else(|| batch.explain(sequence, 0))?;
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
        let origin = self.passage.origin;
        for placed in &desk.blocks {
            let span = Span { sequence: origin.sequence + placed.job.sequence, start: origin.start + placed.job.start };
            visit(span, &path[placed.target(1)]);
        }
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
        let (mut scores, mut pointers) = (vec![Sum::default(); sources.len()], Vec::new());
        self.each_passage(sources, |sources, passage| {
            let decoder = self.decoder(sources, passage, std::mem::take(&mut pointers))?;
            let batch = &decoder.batch;
            let tasks: Vec<Task> = batch.tasks(TASK_GROUPS * batch.lanes * batch.block).collect();
            batch.waves(
                tasks.iter().zip(decoder.boundaries(&tasks)?).map(|task| (task, share(&mut out, task.0.steps))),
                || (Desk::default(), new()),
                |(task, out), (desk, own)| decoder.work(task, desk, out, &mut |span, states| visit(own, span, states)),
                |(desk, own)| {
                    desk.scores
                        .drain(..)
                        .for_each(|(sequence, score)| scores[passage.origin.sequence + sequence] += score);
                    commit(own)
                },
            )?;
            pointers = decoder.forward.pointers;
            Ok::<_, E>(())
        })?;
        Ok(scores.into_iter().map(Sum::value).collect())
    }

    /// Engines that note backpointers, if there are any that can take these sequences.
    pub(super) fn pointing_for(&self, sources: &[&dyn Source]) -> Option<&Roster<dyn Engine>> {
        self.pointing.as_ref().filter(|_| sources.iter().all(|source| source.table().is_some()))
    }

    /// Makes the forward sweep, with the memory of the last passage's `pointers`.
    fn decoder<'a>(
        &'a self,
        sources: &'a [&'a dyn Source],
        passage: &'a Passage<'a>,
        pointers: Vec<u8>,
    ) -> Result<Decoder<'a>> {
        let mut batch = Batch::new(self, sources, self.max.lanes(), Keeps::Lattices, 1)?;
        (batch.first, batch.share) = (passage.origin.sequence, passage.share.clone());
        let pointing = self.pointing_for(sources);
        let bytes = batch.block * Pointers::bytes(batch.states);
        let forward =
            match pointing.filter(|_| batch.edges * bytes <= MOST_POINTER_BYTES && !self.layout.forget_pointers) {
                Some(roster) => {
                    Checkpoints::sweep_noting(&batch, roster, passage.ends, Direction::Forward, bytes, pointers)?
                }
                None => Checkpoints::sweep(&batch, &self.max, passage.ends, Direction::Forward)?,
            };
        Ok(Decoder { batch, passage, forward, pointing })
    }
}
