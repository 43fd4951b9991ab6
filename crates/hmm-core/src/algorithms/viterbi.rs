//! The Viterbi algorithm: the most probable path (Rabiner's problem 2, section III.B, equations 32 to 35).
//!
//! ```text
//! δ₁(j)   = πⱼ bⱼ(x₁)
//! δₜ₊₁(j) = [maxᵢ δₜ(i) aᵢⱼ] bⱼ(xₜ₊₁)      ψₜ₊₁(j) = the i of that maximum
//! z_T     = arg maxⱼ δ_T(j) eⱼ             zₜ = ψₜ₊₁(zₜ₊₁)
//! ```
//!
//! This is the forward algorithm with max in place of Σ. `backtracking.rs` does the last line. It need not wait for
//! the end of a long sequence, so the two alternate, and the backpointers of only a stretch are held at a time.

use std::ops::Range;

use super::backtracking::Backtracking;
use super::consumer::{Callbacks, Consumer, Span, share};
use super::meeting::Boundaries;
use super::path::Path;
use super::path_scorer::PathScorer;
use super::tree::are_trees;
use crate::chain::Direction;
use crate::emissions::Source;
use crate::error::{Error, Result};
use crate::memory::{grown, zeros};
use crate::numerics::Sum;
use crate::plan::Plan;
use crate::schedule::{Batch, Checkpoints, Tasks, may_forget};

/// A task has this many times the blocks that are run together.
const TASK_GROUPS: usize = 64;

impl Plan {
    /// The most probable path of each sequence.
    pub fn viterbi(&self, sources: &[&dyn Source]) -> Result<Vec<Path>> {
        let mut states = zeros(sources.iter().map(|source| source.steps()).sum());
        let scores = self.decode(sources, true, Some(&mut states), &mut ())?;
        if let [log_probability] = scores[..] {
            return Ok(vec![Path { states, log_probability }]);
        }
        let mut rest = &states[..];
        let path = |(source, log_probability): (&&dyn Source, f64)| Path {
            states: rest.split_off(..source.steps()).unwrap_or_default().to_vec(),
            log_probability,
        };
        Ok(sources.iter().zip(scores).map(path).collect())
    }

    /// Streams the most probable paths in bounded memory, and returns their log probabilities. The closures work as
    /// in [`Plan::stream_posteriors`].
    pub fn stream_paths<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        Callbacks::new(&new, &visit, &mut commit).serve(|consumer| self.decode(sources, true, None, consumer))
    }

    /// As [`Plan::stream_paths`], without scoring the paths, which saves reading every density a second time.
    pub fn stream_states<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        Callbacks::new(&new, &visit, &mut commit).serve(|consumer| self.paths_into(sources, consumer))
    }

    /// Shows `consumer` the most probable paths, without scoring them.
    pub fn paths_into(&self, sources: &[&dyn Source], consumer: &mut impl Consumer<u32>) -> Result<()> {
        self.decode(sources, false, None, consumer).map(drop)
    }

    fn decode<C: Consumer<u32>>(
        &self,
        sources: &[&dyn Source],
        is_scored: bool,
        out: Option<&mut [u32]>,
        consumer: &mut C,
    ) -> Result<Vec<f64>> {
        if are_trees(sources) {
            return self.decode_trees(sources, out, consumer);
        }
        let batch = Batch::new(&self.schedule, self.maxima(), sources, 1, 1)?;
        let searched_steps = if self.stores_pointers() { 0 } else { batch.swept_steps() };
        let steps_again = if is_scored { batch.steps() } else { searched_steps };
        let scores = batch.with_cache(steps_again, |batch| self.run_viterbi(batch, is_scored, out, consumer));
        scores.map_err(|error| self.explain(sources, error))
    }

    fn run_viterbi<C: Consumer<u32>>(
        &self,
        batch: &Batch<'_>,
        is_scored: bool,
        out: Option<&mut [u32]>,
        consumer: &mut C,
    ) -> Result<Vec<f64>> {
        let sequences = batch.sources.len();
        // Where the paths may never meet, every task but a sequence's first is traced twice. That only saves memory.
        let is_one_task =
            out.is_some() && sequences == 1 && batch.places.len() > TASK_GROUPS && !may_forget(self.chain());
        let task_steps = if is_one_task { usize::MAX } else { TASK_GROUPS * batch.group_size() * batch.block_length };
        let is_streamed = out.is_none();
        let scores = vec![Sum::default(); sequences];
        let mut paths = Paths { batch, out, consumer, is_scored, scores, spare: Vec::new() };
        let mut deltas = Checkpoints::new(batch, Direction::Forward, true);
        if batch.checkpoints == 0 {
            // Each sequence is one block, which is run as it is traced.
            paths.trace(Backtracking { batch, deltas: &deltas }, &mut batch.tasks(task_steps), &|_| 0)?;
            return Ok(paths.scores());
        }
        let mut boundaries = Boundaries::new(batch.tasks(task_steps).collect(), is_streamed);
        let mut traced = 0;
        while let Some(task) = boundaries.tasks.get(traced) {
            // Recursion: δ and ψ for a further stretch, in the memory of the backpointers that are done with.
            deltas.drop_pointers_before(&batch.places[task.start]);
            deltas.sweep_on(batch)?;
            // Backtracking: through the tasks whose last state is known by now.
            let backtracking = Backtracking { batch, deltas: &deltas };
            let settled = boundaries.settle(backtracking, traced)?;
            let tasks = &mut boundaries.tasks[traced..settled].iter().cloned();
            paths.trace(backtracking, tasks, &|blocks| boundaries.state_after(blocks))?;
            traced = settled;
        }
        Ok(paths.scores())
    }
}

/// The path through one task.
struct Tracer<'a> {
    /// The task's share of the caller's path. Without one, the states go to `own`.
    out: Option<&'a mut [u32]>,
    own: Vec<u32>,
    /// Each block's sequence, and its share of that sequence's score.
    scores: Vec<(usize, Sum)>,
    scorer: PathScorer<'a>,
}

impl Tracer<'_> {
    fn run(
        &mut self,
        backtracking: Backtracking<'_>,
        blocks: Range<usize>,
        next: u32,
        is_scored: bool,
        visit: &mut dyn FnMut(Span, &[u32]),
    ) -> Result<()> {
        let batch = backtracking.batch;
        let (places, steps) = (&batch.places[blocks.clone()], batch.steps_of(blocks));
        let path = self.out.as_deref_mut().unwrap_or_else(|| grown(&mut self.own, steps.len(), 0));
        backtracking.trace(places, next, path)?;
        self.scores.reserve(places.len());
        for place in places {
            let own = place.steps_from(steps.start);
            let following = (!place.is_last).then(|| path.get(own.end).copied().unwrap_or(next));
            let (source, states) = (batch.sources[place.sequence], &path[own]);
            if is_scored {
                self.scores.push((place.sequence, self.scorer.score(source, place.start, states, following)?));
            }
            visit(Span { sequence: place.sequence, start: place.start }, states);
        }
        batch.tick(steps.len())
    }
}

/// A task, and its part of the consumer's results.
struct Task<'a, C: Consumer<u32>> {
    tracer: Tracer<'a>,
    part: C::Part,
}

/// The paths of a whole batch.
struct Paths<'a, 'c, C: Consumer<u32>> {
    batch: &'a Batch<'a>,
    out: Option<&'a mut [u32]>,
    consumer: &'c mut C,
    is_scored: bool,
    scores: Vec<Sum>,
    /// Tasks kept for the next stretch. A part may hold megabytes of text, and fresh pages cost as much as writing it.
    spare: Vec<Task<'a, C>>,
}

impl<C: Consumer<u32>> Paths<'_, '_, C> {
    /// Traces some tasks, each from the state after it.
    fn trace(
        &mut self,
        backtracking: Backtracking<'_>,
        tasks: &mut dyn Iterator<Item = Range<usize>>,
        state_after: &(dyn Fn(&Range<usize>) -> u32 + Sync),
    ) -> Result<()> {
        let is_scored = self.is_scored;
        self.batch.schedule.run_tasks(tasks, self, |task, blocks| {
            let next = state_after(&blocks);
            let visit = &mut |span, states: &[u32]| C::visit(&mut task.part, span, states);
            task.tracer.run(backtracking, blocks, next, is_scored, visit)
        })
    }

    fn scores(self) -> Vec<f64> {
        self.scores.into_iter().map(Sum::value).collect()
    }
}

impl<'a, C: Consumer<u32>> Tasks for Paths<'a, '_, C> {
    type Task = Task<'a, C>;

    fn new_task(&mut self) -> Self::Task {
        if let Some(task) = self.spare.pop() {
            return task;
        }
        let scorer = PathScorer::new(&self.batch.pool.factories().chain);
        Task {
            tracer: Tracer { out: None, own: Vec::new(), scores: Vec::new(), scorer },
            part: self.consumer.new_part(),
        }
    }

    fn begin(&mut self, task: &mut Self::Task, blocks: Range<usize>) {
        task.tracer.out = share(&mut self.out, self.batch.steps_of(blocks).len());
    }

    fn commit(&mut self, task: &mut Self::Task) -> Result<()> {
        task.tracer.scores.drain(..).for_each(|(sequence, score)| self.scores[sequence] += score);
        self.consumer.commit(&mut task.part)
    }

    fn retire(&mut self, task: Self::Task) {
        // Without checkpoints there is no further stretch.
        if self.batch.checkpoints > 0 {
            self.spare.push(task);
        }
    }
}
