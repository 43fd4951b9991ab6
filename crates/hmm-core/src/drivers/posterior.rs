//! Posterior marginals, and the E-step that sums them.

use std::cmp::Reverse;
use std::ops::Range;

use super::batch::{Batch, Job, Keeps};
use super::checkpoints::Checkpoints;
use super::waves::{Placed, Span, Task, share};
use crate::engine::Piece;
use crate::engine::recycle;
use crate::error::require;
use crate::{Direction, Error, Plan, Result, Source};

/// A thread's task has about this many posteriors.
const TASK_CELLS: usize = 1 << 18;
/// Short sequences are sorted by length within windows of at least this many sets of lanes.
const WINDOW_GROUPS: usize = 8;

/// What an E-step expects of the hidden chain, summed over all sequences.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// log P(sequence) for each sequence.
    pub log_likelihoods: Vec<f64>,
    /// Σ γ₁(i): how many sequences start in each state.
    pub start: Vec<f64>,
    /// Σ ξₜ(i, j): how often each edge is used, in the order of [`Transitions::edges`](crate::Transitions::edges).
    pub edges: Vec<f64>,
    /// Σ γ_T(i): how many sequences end in each state.
    pub end: Vec<f64>,
}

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
    pub totals: Vec<(usize, f64)>,
    /// Empty, unless this is an E-step.
    counts: Counts,
}

impl<'a> Smoother<'a> {
    pub fn new(plan: &'a Plan, sources: &'a [&'a dyn Source]) -> Result<Self> {
        let batch = Batch::new(plan, sources, plan.sum.lanes(), Keeps::Lattices, 2)?;
        let forward = Checkpoints::sweep(&batch, &plan.sum, &plan.sum_ends, Direction::Forward)?;
        let backward = Checkpoints::sweep(&batch, &plan.sum, &plan.sum_ends, Direction::Backward)?;
        Ok(Self { batch, forward, backward })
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
                if placed.job.block == 0 {
                    add(&mut desk.counts.start, rows);
                }
                if placed.job.closes {
                    add(&mut desk.counts.end, &rows[rows.len() - batch.states..]);
                }
            }
            batch.tick(steps)?;
        }
        desk.posteriors = posteriors;
        Ok(())
    }

    fn smooth(&self, desk: &mut Desk, out: &mut [f64]) -> Result<()> {
        let (batch, Desk { window, order, targets, totals, counts, pieces: spare, .. }) = (&self.batch, desk);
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
            crew.run(&pieces, |engine, lanes, outcomes| {
                let edges = (!counts.start.is_empty()).then_some(&mut counts.edges[..]);
                engine.smooth(&pieces[lanes.clone()], outcomes, &targets[lanes], out, edges);
            });
            for (&(_, at), outcome) in group.iter().zip(&crew.outcomes) {
                let Job { sequence, closes, .. } = window[at].job;
                match outcome.lost_at {
                    Some(step) => failure = failure.into_iter().chain([(sequence, step)]).min(),
                    None if closes => totals.push((sequence, self.forward.total(batch, sequence, outcome))),
                    None => {}
                }
            }
        }
        *spare = recycle(pieces);
        failure.map_or(Ok(()), |(sequence, step)| Err(batch.explain(sequence, step)))
    }
}

fn add(totals: &mut [f64], terms: &[f64]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}

impl Counts {
    fn zeros(plan: &Plan, counting: bool) -> Self {
        let zeros = |length| vec![0.0; if counting { length } else { 0 }];
        let (states, edges) = (plan.chain.states(), plan.chain.transitions().edge_count());
        Self { log_likelihoods: Vec::new(), start: zeros(states), edges: zeros(edges), end: zeros(states) }
    }

    fn drain(&mut self, other: &mut Counts) {
        for (totals, terms) in
            [(&mut self.start, &mut other.start), (&mut self.edges, &mut other.edges), (&mut self.end, &mut other.end)]
        {
            add(totals, terms);
            terms.fill(0.0);
        }
    }
}

impl Plan {
    /// Writes P(state | sequence) to `out[step * states + state]`, the sequences one after another,
    /// and returns their log-likelihoods.
    pub fn posteriors_into(&self, sources: &[&dyn Source], out: &mut [f64]) -> Result<Vec<f64>> {
        let cells = sources.iter().map(|source| source.steps() * source.states()).sum::<usize>();
        require!(out.len() == cells, "the posteriors need room for {cells} numbers, not {}", out.len());
        Ok(self.smooth::<(), Error>(sources, false, Some(out), || (), |_, _, _| {}, |_| Ok(()))?.log_likelihoods)
    }

    /// Streams the posteriors in bounded memory, and returns the log-likelihoods.
    ///
    /// `visit` gets consecutive runs of `posteriors[step * states + state]` on a worker thread, with
    /// a `T` from `new` to collect into. `commit` then gets each `T` on the calling thread, in input
    /// order, and must leave it empty for reuse.
    pub fn stream_posteriors<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        Ok(self.smooth(sources, false, None, new, visit, commit)?.log_likelihoods)
    }

    /// The E-step: counts the chain's events, and shows the posteriors to `visit` and `commit` as
    /// [`Plan::stream_posteriors`] does, for the statistics of the emissions.
    pub fn expect<T: Send>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T),
    ) -> Result<Counts> {
        self.smooth(sources, true, None, new, visit, |tally| {
            commit(tally);
            Ok(())
        })
    }

    fn smooth<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        counting: bool,
        mut out: Option<&mut [f64]>,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Counts, E> {
        let smoother = Smoother::new(self, sources)?;
        let batch = &smoother.batch;
        let mut counts = Counts { log_likelihoods: vec![0.0; sources.len()], ..Counts::zeros(self, counting) };
        batch.waves(
            batch.tasks(TASK_CELLS / batch.states).map(|task| (task, share(&mut out, task.steps * batch.states))),
            || (Desk { counts: Counts::zeros(self, counting), ..Desk::default() }, new()),
            |(task, out), (desk, own)| smoother.work(&task, desk, out, &mut |span, rows| visit(own, span, rows)),
            |(desk, own)| {
                desk.totals.drain(..).for_each(|(sequence, total)| counts.log_likelihoods[sequence] = total);
                counts.drain(&mut desk.counts);
                commit(own)
            },
        )?;
        Ok(counts)
    }
}
