//! Viterbi's backtracking, dealt out to threads: which blocks each task traces, and where its states and scores go.

use std::ops::Range;

use super::backtracking::Backtracking;
use super::consumer::{Consumer, Span, share};
use super::meeting::Boundaries;
use super::path_scorer::PathScorer;
use crate::emissions::Source;
use crate::error::Result;
use crate::memory::grown;
use crate::numerics::Sum;
use crate::schedule::{Batch, BlockPlace, Tasks, may_forget};

/// A task has this many times the blocks that are run together.
const TASK_GROUPS: usize = 64;

/// The steps whose likelihoods Viterbi reads twice: to score the path, or to search for backpointers that it did not store.
pub(super) fn steps_read_again(batch: &Batch<'_>, is_scored: bool) -> usize {
    match (is_scored, batch.pool.factories().stores_pointers()) {
        (true, _) => batch.steps(),
        (false, true) => 0,
        (false, false) => batch.swept_steps(),
    }
}

/// The path through one task.
struct Tracer<'a> {
    /// The task's share of the caller's path. Without one, the states go to `scratch`.
    out: Option<&'a mut [u32]>,
    scratch: Vec<u32>,
    /// Each block's sequence, and its share of that sequence's score.
    scores: Vec<(usize, Sum)>,
    scorer: PathScorer<'a>,
}

impl Tracer<'_> {
    fn trace_task(
        &mut self,
        backtracking: Backtracking<'_>,
        blocks: Range<usize>,
        next: u32,
        is_scored: bool,
        visit: &mut dyn FnMut(Span, &[u32]),
    ) -> Result<()> {
        let batch = backtracking.batch;
        let (places, steps) = (&batch.places[blocks.clone()], batch.steps_of(blocks));
        let path = self.out.as_deref_mut().unwrap_or_else(|| grown(&mut self.scratch, steps.len(), 0));
        backtracking.trace(places, next, path)?;
        self.scores.reserve(places.len());
        for place in places {
            let within = place.steps_from(steps.start);
            let following = (!place.is_last).then(|| path.get(within.end).copied().unwrap_or(next));
            let (source, states) = (batch.sources[place.sequence], &path[within]);
            if is_scored {
                self.scores.push((place.sequence, self.scorer.score(source, place.start, states, following)?));
            }
            visit(Span { sequence: place.sequence, start: place.start }, states);
        }
        batch.tick(steps.len())
    }
}

/// A task, and its part of the consumer's results.
pub(super) struct PathTask<'a, C: Consumer<u32>> {
    tracer: Tracer<'a>,
    part: C::Part,
}

/// The paths of a whole batch.
pub(super) struct Paths<'a, 'c, C: Consumer<u32>> {
    batch: &'a Batch<'a>,
    out: Option<&'a mut [u32]>,
    consumer: &'c mut C,
    is_scored: bool,
    scores: Vec<Sum>,
    task_steps: usize,
    /// The states between tasks. A batch without checkpoints needs none.
    boundaries: Option<Boundaries>,
    /// The blocks that tasks have been begun for.
    traced: usize,
    /// Tasks kept for the next stretch. A part may hold megabytes of text, and fresh pages cost as much as writing it.
    spare: Vec<PathTask<'a, C>>,
}

impl<'a, 'c, C: Consumer<u32>> Paths<'a, 'c, C> {
    /// Nothing is traced yet. The states will go to `consumer`, and to `out` if that is given.
    pub fn new(batch: &'a Batch<'a>, is_scored: bool, out: Option<&'a mut [u32]>, consumer: &'c mut C) -> Self {
        let sequences = batch.sources.len();
        // Where the paths may never meet, every task but a sequence's first is traced twice. That only saves memory.
        let is_one_task =
            out.is_some() && sequences == 1 && batch.places.len() > TASK_GROUPS && !may_forget(batch.chain());
        let task_steps = if is_one_task { usize::MAX } else { TASK_GROUPS * batch.group_size() * batch.block_length };
        let scores = vec![Sum::default(); sequences];
        Self { batch, out, consumer, is_scored, scores, task_steps, boundaries: None, traced: 0, spare: Vec::new() }
    }

    /// The first block that has not been traced, if there is one.
    pub fn first_untraced(&self) -> Option<&'a BlockPlace> {
        self.batch.places.get(self.traced)
    }

    /// Traces each further task whose last state follows from the checkpoints so far.
    pub fn trace_settled(&mut self, backtracking: Backtracking<'_>) -> Result<()> {
        let mut tasks = self.batch.tasks(self.task_steps);
        if self.batch.checkpoints == 0 {
            // Each sequence is one block, which is run as it is traced.
            return self.trace(backtracking, &mut tasks, &|_| 0);
        }
        let is_streamed = self.out.is_none();
        let mut boundaries = self.boundaries.take().unwrap_or_else(|| Boundaries::new(tasks.collect(), is_streamed));
        let first = boundaries.tasks.partition_point(|task| task.start < self.traced);
        let end = boundaries.settle(backtracking, first)?;
        let settled = &mut boundaries.tasks[first..end].iter().cloned();
        self.trace(backtracking, settled, &|blocks| boundaries.state_after(blocks))?;
        self.boundaries = Some(boundaries);
        Ok(())
    }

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
            task.tracer.trace_task(backtracking, blocks, next, is_scored, visit)
        })
    }

    /// The log probability of each sequence's path.
    pub fn into_scores(self) -> Vec<f64> {
        let empty_log = self.batch.chain().empty_log();
        let score = |(sum, source): (Sum, &&dyn Source)| if source.steps() == 0 { empty_log } else { sum.value() };
        self.scores.into_iter().zip(self.batch.sources).map(score).collect()
    }
}

impl<'a, C: Consumer<u32>> Tasks for Paths<'a, '_, C> {
    type Task = PathTask<'a, C>;

    fn new_task(&mut self) -> Self::Task {
        if let Some(task) = self.spare.pop() {
            return task;
        }
        let scorer = PathScorer::new(self.batch.chain());
        PathTask {
            tracer: Tracer { out: None, scratch: Vec::new(), scores: Vec::new(), scorer },
            part: self.consumer.new_part(),
        }
    }

    fn begin(&mut self, task: &mut Self::Task, blocks: Range<usize>) {
        self.traced = blocks.end;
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
