//! Viterbi's way back through consecutive blocks, zₜ = ψₜ₊₁(zₜ₊₁) (Rabiner's equations 34 and 35).
//!
//! A block whose backpointers were stored is traced by them. Any other is run again from its checkpoint.

use crate::engine::Block;
use crate::error::Result;
use crate::schedule::{Batch, BlockPlace, Checkpoints, Engines, Group, GuardedEngine, by_length};
use crate::traceback::{Pointers, best_end, trace_survivors};

/// A batch, with δ at the checkpoints that have been reached.
#[derive(Clone, Copy)]
pub(super) struct Backtracking<'a> {
    pub batch: &'a Batch<'a>,
    pub deltas: &'a Checkpoints,
}

/// The states of consecutive blocks, as far as they have been traced.
struct Trace<'a> {
    states: &'a mut [u32],
    /// The step of the batch at which they begin.
    origin: usize,
    /// The state after them.
    next: u32,
}

impl Trace<'_> {
    /// A block's states, and the state after it.
    fn of(&mut self, place: &BlockPlace) -> (&mut [u32], u32) {
        let steps = place.steps_from(self.origin);
        let next = self.states.get(steps.end).copied().unwrap_or(self.next);
        (&mut self.states[steps], next)
    }
}

impl<'a> Backtracking<'a> {
    /// The block at `place`, starting from its checkpoint.
    pub fn block(&self, place: &BlockPlace) -> Block<'a> {
        self.batch.block(place, self.deltas.entering(self.batch, place))
    }

    /// Writes the path through consecutive blocks. `next` is the state after them, if their last sequence goes on.
    pub fn trace(&self, places: &[BlockPlace], next: u32, states: &mut [u32]) -> Result<()> {
        let mut trace = Trace { states, origin: places[0].offset, next };
        let mut engines = self.batch.pool.take();
        let last_blocks = places.iter().filter(|place| place.is_last);
        by_length(self.batch, last_blocks, |group| self.trace_last_blocks(&mut engines, group, &mut trace))?;

        // Every other block needs the first state of the block after it.
        let mut untraced = places;
        while let [earlier @ .., place] = untraced {
            if place.is_last {
                untraced = earlier;
            } else if let Some(pointers) = self.deltas.pointers(place) {
                let (states, next) = trace.of(place);
                Pointers::follow(self.batch.states, pointers, states, next);
                engines.activity.pointer_steps += place.steps as u64;
                untraced = earlier;
            } else {
                let first_traced = self.run_again(&mut engines, untraced, &mut trace)?;
                untraced = &untraced[..untraced.partition_point(|place| place.offset < first_traced.offset)];
            }
        }
        Ok(())
    }

    /// Termination: the last block of a sequence is traced from the best final state.
    fn trace_last_blocks(&self, engines: &mut Engines, places: &[BlockPlace], trace: &mut Trace<'_>) -> Result<()> {
        let mut blocks = Group::new();
        blocks.extend(places.iter().map(|place| self.block(place)));
        let mut impossible = None;
        engines.run_with_fallback(&blocks, |engine, blocks, members, outcomes| {
            engine.forward_for_tracing(blocks, outcomes);
            for (number, (&member, outcome)) in members.iter().zip(&*outcomes).enumerate() {
                let place = &places[member];
                if outcome.lost_at.is_some() {
                    continue;
                }
                match (best_end(outcome.updated.view(), &self.batch.pool.end), trace.of(place).0) {
                    (Some(best), [earlier @ .., last]) => {
                        *last = best;
                        engine.trace(number, outcome, 0, earlier, best);
                    }
                    _ => impossible = Some(place),
                }
            }
        });
        let lost = places.iter().zip(&engines.outcomes).find(|(_, outcome)| outcome.lost_at.is_some());
        impossible.or(lost.map(|(place, _)| place)).map_or(Ok(()), |place| Err(place.lost(0)))
    }

    /// Runs the last few of `untraced` again and traces them. Returns the first that it traced.
    fn run_again<'p>(
        &self,
        engines: &mut Engines,
        untraced: &'p [BlockPlace],
        trace: &mut Trace<'_>,
    ) -> Result<&'p BlockPlace> {
        let inner_blocks = untraced.iter().rev().filter(|place| !place.is_last);
        let without_pointers = inner_blocks.take_while(|place| self.deltas.pointers(place).is_none());
        let mut places: Group<&BlockPlace> = without_pointers.take(self.batch.group_size()).collect();
        places.reverse();
        let mut blocks = Group::new();
        blocks.extend(places.iter().map(|place| self.block(place)));
        // A block that is lost holds up those before it, which are left for the next call.
        let mut first_traced = places.len();
        engines.run_with_fallback(&blocks, |engine, blocks, members, outcomes| {
            engine.forward_for_tracing(blocks, outcomes);
            for (number, outcome) in outcomes.iter().enumerate().rev() {
                if members[number] + 1 == first_traced && outcome.lost_at.is_none() {
                    first_traced -= 1;
                    let (states, next) = trace.of(places[first_traced]);
                    engine.trace(number, outcome, 0, states, next);
                }
            }
        });
        places.get(first_traced).copied().ok_or_else(|| places[places.len() - 1].lost(0))
    }

    /// Replaces `survivors`, which are states after a block, by their distinct ancestors at its first step.
    pub fn trace_survivors(&self, engines: &mut Engines, place: &BlockPlace, survivors: &mut Vec<u32>) -> Result<()> {
        let states = self.batch.states;
        if let Some(pointers) = self.deltas.pointers(place) {
            let predecessor = |step, next| Pointers::predecessor(states, pointers, step, next);
            trace_survivors(survivors, 0..place.steps, predecessor, |_, _| true);
        } else {
            let ran = engines.run_one(self.block(place), GuardedEngine::forward_for_tracing);
            let (engine, outcome) = ran.map_err(|_| place.lost(0))?;
            let predecessor = |step, next| engine.predecessor(outcome, step, next);
            trace_survivors(survivors, 0..place.steps, predecessor, |_, _| true);
        }
        Ok(())
    }
}
