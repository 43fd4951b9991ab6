//! Forward-backward: the posteriors, and the E-step of Baum-Welch that sums them (Rabiner's sections III.A to III.C,
//! equations 24, 25, 27 and 37).
//!
//! ```text
//! β_T(i)   = eᵢ
//! βₜ(i)    = Σⱼ aᵢⱼ bⱼ(xₜ₊₁) βₜ₊₁(j)
//! γₜ(i)    = αₜ(i) βₜ(i) / P(x)
//! ξₜ(i, j) = αₜ(i) aᵢⱼ bⱼ(xₜ₊₁) βₜ₊₁(j) / P(x)
//! ```
//!
//! A first pass keeps β only at the checkpoints. Each block then recomputes its own α and β from the rows at its two
//! ends, so memory stays bounded and a block's lattice stays in cache.

use std::ops::Range;

use super::consumer::{Callbacks, Consumer, Span, share};
use crate::chain::{Chain, Direction};
use crate::emissions::Source;
use crate::engine::{Block, Keep};
use crate::error::{Error, Result, require};
use crate::memory::grown;
use crate::numerics::RowView;
use crate::plan::Plan;
use crate::schedule::{Batch, Checkpoints, Engines, Group, Order, Pass, Place, Tasks};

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

/// Where the results of some blocks go.
pub(crate) struct Targets<'a> {
    /// Each block's range of `posteriors`.
    pub ranges: &'a [Range<usize>],
    pub posteriors: &'a mut [f64],
    /// The count of each edge, if ξ is wanted.
    pub counts: Option<&'a mut [f64]>,
    /// For a varying chain, each block's range of `pairs`, which gets every ξ.
    pub pair_ranges: &'a [Range<usize>],
    pub pairs: &'a mut [f64],
}

/// Forward-backward over blocks whose first α and last β are known.
pub(crate) fn smooth(engines: &mut Engines, blocks: &[Block<'_>], mut targets: Targets<'_>) {
    let keep = if targets.counts.is_some() { Keep::Pairs } else { Keep::Posteriors };
    engines.run(blocks, |trellis, group, outcomes| {
        trellis.forward(&blocks[group.clone()], Keep::Lattice, outcomes);
        trellis.backward(&blocks[group.clone()], keep, outcomes);
        if outcomes.iter().all(|outcome| outcome.lost_at.is_some()) {
            return;
        }
        trellis.write_posteriors(&targets.ranges[group.clone()], targets.posteriors);
        if let Some(counts) = &mut targets.counts {
            trellis.count_pairs(counts, targets.pair_ranges.get(group).unwrap_or_default(), targets.pairs);
        }
    });
}

impl Plan {
    /// Writes P(state | sequence) to `out[step * states + state]`, the sequences one after another, and returns their
    /// log-likelihoods.
    pub fn posteriors_into(&self, sources: &[&dyn Source], out: &mut [f64]) -> Result<Vec<f64>> {
        Ok(self.forward_backward(sources, Wanted::Posteriors(Order::Any), Some(out), &mut ())?.log_likelihoods)
    }

    /// Streams the posteriors in bounded memory, and returns the log-likelihoods.
    ///
    /// The closures are the methods of a [`Consumer`]. `visit` gets consecutive runs of
    /// `posteriors[step * states + state]`, with a `T` from `new` to collect into. `commit` then gets each `T` on the
    /// calling thread, in input order, and must leave it empty for reuse.
    pub fn stream_posteriors<T: Send, E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<Vec<f64>, E> {
        Callbacks::new(&new, &visit, &mut commit).serve(|consumer| {
            Ok(self.forward_backward(sources, Wanted::Posteriors(Order::Input), None, consumer)?.log_likelihoods)
        })
    }

    /// [`Plan::expect_into`], with closures as the consumer.
    pub fn expect<T: Send>(
        &self,
        sources: &[&dyn Source],
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[f64]) + Sync,
        mut commit: impl FnMut(&mut T),
    ) -> Result<Counts> {
        let mut commit = |part: &mut T| {
            commit(part);
            Ok(())
        };
        Callbacks::new(&new, &visit, &mut commit).serve(|consumer| self.expect_into(sources, None, consumer))
    }

    /// The E-step: counts the chain's events, and shows the posteriors to `consumer`, for the statistics of the
    /// emissions. It also writes them to `out`, if that is given, as [`Plan::posteriors_into`] does.
    ///
    /// A part may see its steps out of order, and may be dropped and begun again. What is committed has each step once.
    pub fn expect_into(
        &self,
        sources: &[&dyn Source],
        out: Option<&mut [f64]>,
        consumer: &mut impl Consumer<f64>,
    ) -> Result<Counts> {
        self.forward_backward(sources, Wanted::Counts, out, consumer)
    }

    pub(super) fn forward_backward(
        &self,
        sources: &[&dyn Source],
        wanted: Wanted,
        out: Option<&mut [f64]>,
        consumer: &mut impl Consumer<f64>,
    ) -> Result<Counts> {
        let batch = &Batch::new(&self.schedule, &self.sums, sources, 2, 1)?;
        let cells = sources.iter().map(|source| source.steps()).sum::<usize>() * batch.states;
        let room = out.as_ref().map_or(cells, |out| out.len());
        require!(room == cells, "the posteriors need room for {cells} numbers, not {room}");
        let explain = |error| self.explain(sources, error);

        let betas = &Checkpoints::sweep(batch, Direction::Backward).map_err(explain)?;
        let counts = Counts { log_likelihoods: vec![0.0; sources.len()], ..wanted.zeros(self.chain()) };
        let mut totals = Totals { batch, betas, wanted, out, consumer, counts };
        let order = if let Wanted::Posteriors(order) = wanted { order } else { Order::Any };
        batch.run_forward(betas, order, &mut totals).map_err(explain)?;
        Ok(totals.counts)
    }
}

/// What a call is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Posteriors(Order),
    Counts,
}

impl Wanted {
    fn zeros(self, chain: &Chain) -> Counts {
        let zeros = |length| vec![0.0; if self == Wanted::Counts { length } else { 0 }];
        let (states, edges) = (chain.states(), chain.transitions().edge_count());
        Counts { log_likelihoods: Vec::new(), start: zeros(states), edges: zeros(edges), end: zeros(states) }
    }
}

/// The posteriors and the sums of one task.
pub(super) struct Smoother<'a> {
    batch: &'a Batch<'a>,
    betas: &'a Checkpoints,
    /// The task's share of the caller's matrix, and the step of the batch at which it begins.
    out: Option<(&'a mut [f64], usize)>,
    /// Without such a matrix, the posteriors of the latest blocks.
    posteriors: Vec<f64>,
    pairs: Vec<f64>,
    counts: Counts,
    /// Sequences, and their log-likelihoods.
    scores: Vec<(usize, f64)>,
}

impl<'a> Smoother<'a> {
    pub fn new(batch: &'a Batch<'a>, betas: &'a Checkpoints, wanted: Wanted) -> Self {
        let counts = wanted.zeros(&batch.pool.factories().chain);
        Self { batch, betas, out: None, posteriors: Vec::new(), pairs: Vec::new(), counts, scores: Vec::new() }
    }

    /// Smooths some blocks, and shows `visit` the γ of each, with its ξ if those are kept.
    pub fn run(
        &mut self,
        engines: &mut Engines,
        places: &[Place],
        alphas: &[RowView<'_>],
        visit: &mut dyn FnMut(&Place, &[f64], &[f64]),
    ) {
        let Self { batch, betas, counts, .. } = self;
        let is_counting = !counts.start.is_empty();
        let pair_width = if batch.pool.factories().chain.varies() { counts.edges.len() } else { 0 };
        let mut blocks = Group::new();
        let mut ranges = Group::new();
        let mut pair_ranges = Group::new();
        let mut steps = 0;
        for (place, &alpha) in places.iter().zip(alphas) {
            let shares_a_step = !place.closes;
            let block = batch.block(place, alpha);
            let moves = place.steps - usize::from(place.closes);
            blocks.push(Block { steps: moves + 1, exit: betas.entering(batch, place), shares_a_step, ..block });
            let first_row = self.out.as_ref().map_or(steps, |(_, origin)| place.offset - origin);
            ranges.push(first_row * batch.states..(first_row + place.steps) * batch.states);
            pair_ranges.push(steps * pair_width..(steps + moves) * pair_width);
            steps += place.steps;
        }
        let posteriors = match &mut self.out {
            Some((out, _)) => out,
            None => grown(&mut self.posteriors, steps * batch.states, 0.0),
        };
        let pairs = grown(&mut self.pairs, steps * pair_width, 0.0);
        let edge_counts = is_counting.then_some(&mut counts.edges[..]);
        smooth(
            engines,
            &blocks,
            Targets { ranges: &ranges, posteriors, counts: edge_counts, pair_ranges: &pair_ranges, pairs },
        );

        for (at, (place, outcome)) in places.iter().zip(&engines.outcomes).enumerate() {
            if outcome.lost_at.is_some() {
                continue;
            }
            let gammas = &posteriors[ranges[at].clone()];
            visit(place, gammas, &pairs[pair_ranges[at].clone()]);
            if place.start == 0 {
                // P(x) = Σᵢ πᵢ bᵢ(x₁) β₁(i), times all that was scaled out of β.
                self.scores.push((place.sequence, (betas.scale_entering(batch, place) + outcome.total).value()));
                add(&mut counts.start, gammas);
            }
            if place.closes {
                add(&mut counts.end, &gammas[gammas.len() - batch.states..]);
            }
        }
    }
}

/// A task, and its part of the consumer's results.
struct Task<'a, C: Consumer<f64>> {
    smoother: Smoother<'a>,
    part: C::Part,
}

impl<C: Consumer<f64>> Pass for Task<'_, C> {
    fn run(&mut self, engines: &mut Engines, places: &[Place], alphas: &[RowView<'_>]) {
        self.smoother.run(engines, places, alphas, &mut |place, posteriors, pairs| {
            let span = Span { sequence: place.sequence, start: place.start };
            C::visit(&mut self.part, span, posteriors);
            if !pairs.is_empty() {
                C::visit_pairs(&mut self.part, span, pairs);
            }
        });
    }
}

/// The sums of a whole batch.
struct Totals<'a, 'c, C> {
    batch: &'a Batch<'a>,
    betas: &'a Checkpoints,
    wanted: Wanted,
    out: Option<&'a mut [f64]>,
    consumer: &'c mut C,
    counts: Counts,
}

impl<'a, C: Consumer<f64>> Tasks for Totals<'a, '_, C> {
    type Task = Task<'a, C>;

    fn new_task(&mut self) -> Self::Task {
        Task { smoother: Smoother::new(self.batch, self.betas, self.wanted), part: self.consumer.new_part() }
    }

    fn begin(&mut self, task: &mut Self::Task, blocks: Range<usize>) {
        let steps = self.batch.steps_of(blocks);
        task.smoother.out = share(&mut self.out, steps.len() * self.batch.states).map(|out| (out, steps.start));
    }

    fn restart(&mut self, task: &mut Self::Task) {
        let out = task.smoother.out.take();
        *task = self.new_task();
        task.smoother.out = out;
    }

    fn commit(&mut self, task: &mut Self::Task) -> Result<()> {
        let (all, Smoother { counts, scores, .. }) = (&mut self.counts, &mut task.smoother);
        scores.drain(..).for_each(|(sequence, score)| all.log_likelihoods[sequence] = score);
        for (totals, terms) in
            [(&mut all.start, &mut counts.start), (&mut all.edges, &mut counts.edges), (&mut all.end, &mut counts.end)]
        {
            add(totals, terms);
            terms.fill(0.0);
        }
        self.consumer.commit(&mut task.part)
    }
}

fn add(totals: &mut [f64], terms: &[f64]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}
