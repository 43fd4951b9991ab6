//! Viterbi's way back, zₜ = ψₜ₊₁(zₜ₊₁), for one task at a time (Rabiner's equation 35).
//!
//! A task can be traced as soon as the state after it is known. That state is usually settled a little further on,
//! because all paths that are still candidates there pass through it. Otherwise it comes from tracing the next task.

use std::ops::Range;

use crate::chain::Direction;
use crate::error::Result;
use crate::schedule::{Batch, Checkpoints, Group, Place, Trellis, by_length, may_forget};
use crate::traceback::{Pointers, trace_survivors};

/// The search for where the paths meet looks ahead by at most this share of a task.
const LOOKAHEAD_SHARE: usize = 16;

/// A batch, with δ at the checkpoints that have been reached.
#[derive(Clone, Copy)]
pub(super) struct Backtracking<'a> {
    pub batch: &'a Batch<'a>,
    pub deltas: &'a Checkpoints,
}

impl Backtracking<'_> {
    /// Writes the path through consecutive blocks. `next` is the state after them, if their last sequence goes on.
    pub fn trace(&self, places: &[Place], next: u32, path: &mut [u32]) -> Result<()> {
        let (batch, origin) = (self.batch, places[0].offset);
        let mut engines = batch.pool.take();
        let block = |place: &Place| batch.block(place, self.deltas.entering(batch, place));

        // The last block of a sequence starts from the best final state.
        let mut first_failure: Option<Place> = None;
        by_length(batch, places.iter().filter(|place| place.closes), |group| {
            let mut blocks = Group::new();
            blocks.extend(group.iter().map(block));
            engines.run(&blocks, |trellis, part, outcomes| {
                trellis.forward_for_tracing(&blocks[part.clone()], outcomes);
                for (at, (place, outcome)) in group[part].iter().zip(&*outcomes).enumerate() {
                    let last = batch.pool.best_end(outcome.updated.view()).filter(|_| outcome.lost_at.is_none());
                    if let (Some(last), [earlier @ .., end]) = (last, &mut path[place.steps_from(origin)]) {
                        *end = last;
                        trellis.trace(at, outcome, 0, earlier, last);
                    } else if outcome.lost_at.is_none() {
                        first_failure = first_failure.filter(|first| first.offset < place.offset).or(Some(*place));
                    }
                }
            });
            let lost = group.iter().zip(&engines.outcomes).find(|(_, outcome)| outcome.lost_at.is_some());
            lost.map_or(Ok(()), |(place, _)| Err(place.lost(0)))
        })?;
        if let Some(place) = first_failure {
            return Err(place.lost(0));
        }

        // Every other block starts from the first state of the block after it.
        let mut waiting = places;
        while let [earlier @ .., place] = waiting {
            let following = |path: &[u32], place: &Place| *path.get(place.steps_from(origin).end).unwrap_or(&next);
            if place.closes {
                waiting = earlier;
            } else if let Some(stored) = self.deltas.pointers(place) {
                let state = following(path, place);
                Pointers::follow(batch.states, stored, &mut path[place.steps_from(origin)], state);
                engines.activity.pointer_steps += place.steps as u64;
                waiting = earlier;
            } else {
                let is_needed = |place: &&Place| !place.closes && self.deltas.pointers(place).is_none();
                let mut group: Group<&Place> = waiting
                    .iter()
                    .rev()
                    .filter(|place| !place.closes)
                    .take(batch.group_size())
                    .take_while(is_needed)
                    .collect();
                group.reverse();
                let blocks: Group<_> = group.iter().map(|place| block(place)).collect();
                // A block that is lost holds up those before it, which are then run again in the next group.
                let mut untraced = group.len();
                engines.run(&blocks, |trellis, part, outcomes| {
                    trellis.forward_for_tracing(&blocks[part.clone()], outcomes);
                    for (at, outcome) in outcomes.iter().enumerate().rev() {
                        if part.start + at + 1 == untraced && outcome.lost_at.is_none() {
                            untraced -= 1;
                            let state = following(path, group[untraced]);
                            trellis.trace(at, outcome, 0, &mut path[group[untraced].steps_from(origin)], state);
                        }
                    }
                });
                let first_traced = group.get(untraced).ok_or_else(|| place.lost(0))?;
                waiting = &waiting[..waiting.partition_point(|place| place.offset < first_traced.offset)];
            }
        }
        Ok(())
    }

    /// Finds the state after as many `tasks` as can be, and returns the number of the first that is not ready to be
    /// traced. Those before `traced` are done. With `may_leak`, a sequence must first be known to be possible.
    pub fn settle(
        &self,
        tasks: &[Range<usize>],
        following: &mut Vec<Option<u32>>,
        traced: usize,
        may_leak: bool,
    ) -> Result<usize> {
        let batch = self.batch;
        let swept = self.deltas.blocks_swept(batch);
        let last_of = |number: usize| &batch.places[tasks[number].end - 1];
        let is_ready = |number: usize| {
            let sequence = last_of(number).sequence;
            let needs_its_end = may_leak && self.may_die_late(sequence);
            let end = batch.blocks_of(sequence..sequence + 1).end;
            swept >= if needs_its_end { end } else { tasks.get(number + 1).map_or(end, |next| next.end.min(end)) }
        };
        let first_new = following.len();
        let ready = (first_new..tasks.len()).find(|&number| !is_ready(number)).unwrap_or(tasks.len());

        let mut found: Vec<_> = (first_new..ready).map(|number| (number, Ok(Some(0)))).collect();
        batch.schedule.each(
            found.iter_mut().filter(|(number, _)| !last_of(*number).closes).collect::<Vec<_>>().into_iter(),
            |(number, state)| {
                *state = self.check_end(&tasks[*number], may_leak).and_then(|()| self.meeting_state(&tasks[*number]));
            },
        );
        for (_, state) in found {
            following.push(state?);
        }

        let settled = following.iter().rposition(Option::is_some).map_or(traced, |last| traced.max(last + 1));
        let mut path = Vec::new();
        for number in (traced + 1..settled).rev() {
            if let [None, Some(next)] = following[number - 1..=number] {
                let sequence = last_of(number - 1).sequence;
                let blocks = tasks[number].start..tasks[number].end.min(batch.blocks_of(sequence..sequence + 1).end);
                path.resize(batch.steps_of(blocks.clone()).len(), 0);
                self.trace(&batch.places[blocks], next, &mut path)?;
                following[number - 1] = Some(path[0]);
            }
        }
        Ok(settled)
    }

    /// False for symbols on which a chain with every edge cannot die after its first step.
    fn may_die_late(&self, sequence: usize) -> bool {
        let chain = &self.batch.pool.factories().chain;
        let can_always_go_on = chain.transitions().is_full() && !chain.varies();
        let can_always_end = chain.end().is_none_or(|end| !end.contains(&0.0));
        let is_always_emitted = self.batch.sources[sequence].table().is_some_and(|table| table.emits_every_row());
        !(can_always_go_on && can_always_end && is_always_emitted)
    }

    /// If a sequence begins in `task` and ends after it, fails unless it is possible.
    fn check_end(&self, task: &Range<usize>, may_leak: bool) -> Result<()> {
        let (batch, sequence) = (self.batch, self.batch.places[task.end - 1].sequence);
        let blocks = batch.blocks_of(sequence..sequence + 1);
        if !may_leak || blocks.start < task.start || !self.may_die_late(sequence) {
            return Ok(());
        }
        let last = &batch.places[blocks.end - 1];
        let mut engines = batch.pool.take();
        let outcome = engines.advance_one(Direction::Forward, batch.block(last, self.deltas.entering(batch, last)));
        outcome.ok().and_then(|outcome| batch.pool.best_end(outcome.updated.view())).map(drop).ok_or(last.lost(0))
    }

    /// The state after `task`, if every path that is alive a few blocks later passes through it.
    fn meeting_state(&self, task: &Range<usize>) -> Result<Option<u32>> {
        let batch = self.batch;
        let ahead = &batch.places[task.end..self.deltas.blocks_swept(batch)];
        let is_hopeless =
            batch.schedule.layout.task.is_none() && !may_forget(batch.pool.factories().chain.transitions());
        let patience = if is_hopeless { 0 } else { (task.len() / LOOKAHEAD_SHARE).max(1) };
        let reach =
            ahead.iter().take(patience).take_while(|place| !place.closes).count().min(ahead.len().saturating_sub(1));
        let mut engines = batch.pool.take();
        let mut survivors = Vec::new();
        for blocks in std::iter::successors(Some(1), |blocks| Some(4 * blocks)).take_while(|&blocks| blocks <= reach) {
            survivors.clear();
            survivors.extend(self.deltas.entering(batch, &ahead[blocks]).living());
            for place in ahead[..blocks].iter().rev() {
                let mut go_back = |trace: &dyn Fn(usize, &mut [u32], u32)| {
                    let predecessor = |step: usize, state: u32| {
                        let mut before = [0];
                        trace(step, &mut before, state);
                        before[0]
                    };
                    trace_survivors(&mut survivors, 0..place.steps, predecessor, |_, _| true);
                };
                if let Some(stored) = self.deltas.pointers(place) {
                    let bytes = Pointers::bytes(batch.states);
                    go_back(&|step, path, next| Pointers::follow(batch.states, &stored[step * bytes..], path, next));
                } else {
                    let block = batch.block(place, self.deltas.entering(batch, place));
                    let (trellis, outcome) =
                        engines.run_one(block, Trellis::forward_for_tracing).map_err(|_| place.lost(0))?;
                    go_back(&|step, path, next| trellis.trace(0, outcome, step, path, next));
                }
            }
            if let [state] = survivors[..] {
                return Ok(Some(state));
            }
        }
        Ok(None)
    }
}
