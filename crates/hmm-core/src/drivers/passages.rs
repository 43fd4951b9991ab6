//! Cutting a long batch of symbols into passages whose backpointers fit in memory.
//!
//! Take a stretch of steps, and the best path from each state at its start to each state at its end.
//! If all of these share their state at the middle, then so does the best path of the whole sequence,
//! whatever comes before and after. The two sides of that step can be decoded apart, ties included.

use std::ops::Range;

use super::waves::Span;
use crate::engine::{MaxEngine, Piece};
use crate::plan::Ends;
use crate::row::{Form, Row};
use crate::{Error, Excerpt, Plan, Pointers, Source, best_predecessor, on_grid};

/// A passage's backpointers take about this many bytes.
const PASSAGE_BYTES: usize = 32 << 20;
/// The search for a cut gives up before it has taken this share of a passage's steps.
const SEARCH_SHARE: usize = 32;

/// Some whole sequences of a call, or a part of one.
pub(super) struct Passage<'a> {
    /// Its first sequence, and its first step in that.
    pub origin: Span,
    pub ends: &'a Ends,
    /// The state that the rest of the sequence starts in.
    pub following: Option<u32>,
    /// Its share of the call's steps.
    pub share: Range<f64>,
}

impl Plan {
    /// Has `decode` done on each passage, in order.
    pub(super) fn each_passage<E: From<Error>>(
        &self,
        sources: &[&dyn Source],
        mut decode: impl FnMut(&[&dyn Source], &Passage<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let length = self.layout.passage.unwrap_or(PASSAGE_BYTES / Pointers::bytes(self.chain.states())).max(1);
        let (total, mut done) = (sources.iter().map(|source| source.steps()).sum::<usize>(), 0);
        let mut decode = |sources: &[&dyn Source], origin, ends: &Ends, following| {
            let before = done as f64 / total as f64;
            done += sources.iter().map(|source| source.steps()).sum::<usize>();
            decode(sources, &Passage { origin, ends, following, share: before..done as f64 / total as f64 })
        };
        if total <= length || self.pointing_for(sources).is_none() {
            return decode(sources, Span { sequence: 0, start: 0 }, &self.max_ends, None);
        }
        sources.iter().try_for_each(|source| self.accept(*source))?;
        let mut sequence = 0;
        while let Some(&source) = sources.get(sequence) {
            let mut steps = 0;
            let fitting = sources[sequence..].iter().take_while(|source| {
                steps += source.steps();
                steps <= length
            });
            let count = fitting.count();
            if count == 0 && self.may_cut(source) {
                self.cut(source, length, |steps, ends, following| {
                    decode(&[&Excerpt(source, steps.clone())], Span { sequence, start: steps.start }, ends, following)
                })?;
            } else {
                decode(&sources[sequence..][..count.max(1)], Span { sequence, start: 0 }, &self.max_ends, None)?;
            }
            sequence += count.max(1);
        }
        Ok(())
    }

    /// Has `decode` done on parts of about `length` steps, or longer ones where no cut is found.
    fn cut<E>(
        &self,
        source: &dyn Source,
        length: usize,
        mut decode: impl FnMut(Range<usize>, &Ends, Option<u32>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (states, steps, mut start, mut ends) = (source.states(), source.steps(), 0, self.max_ends.clone());
        let length = steps.div_ceil(steps.div_ceil(length));
        let reach = if self.layout.passage.is_some() { length } else { length / (SEARCH_SHARE * states) };
        for step in (length..steps).step_by(length) {
            let Some(next) = self.pin(source, step, reach) else { continue };
            let into = |from| on_grid(self.chain.transitions().log(from, next as usize));
            ends.end = Row::new(Form::Log, (0..states).map(into).collect());
            decode(start..step, &ends, Some(next))?;
            (start, ends.start) = (step, only(states, next as usize));
        }
        ends.end = self.max_ends.end.clone();
        decode(start..steps, &ends, None)
    }

    /// Whether these are symbols on which a chain with every edge cannot die after the first step.
    /// Nothing of an impossible sequence may be handed out.
    fn may_cut(&self, source: &dyn Source) -> bool {
        let is_emitted = |row: &[f64]| row.iter().any(|&p| p > 0.0);
        self.chain.end().is_none_or(|end| !end.contains(&0.0))
            && source.table().is_some_and(|table| table.probabilities().chunks(table.states()).all(is_emitted))
    }

    /// The best path's state at `step`, if the steps within `reach` of it settle that.
    fn pin(&self, source: &dyn Source, step: usize, reach: usize) -> Option<u32> {
        let (mut crew, mut survivors, mut pinned) = (self.max.hire(), Vec::new(), Vec::new());
        let reach = reach.min(step).min(source.steps() - step);
        let mut reaches = std::iter::successors(Some(1), |side| Some(4 * side)).take_while(|&side| side <= reach);
        reaches.find_map(|side| {
            pinned.clear();
            for first in 0..source.states() {
                let row = only(source.states(), first);
                let piece = [Piece::onward(source, step - side..step + side, row.view())];
                let (engine, outcomes) = crew.engine(&piece);
                engine.fill(&piece, outcomes);
                survivors.extend(living(&outcomes[0].weighed));
                trace_survivors(self, engine, side..2 * side - 1, &mut survivors);
                pinned.append(&mut survivors);
                pinned.dedup();
                if pinned.len() > 1 {
                    return None;
                }
            }
            pinned.pop()
        })
    }
}

/// The row of a chain that is certain to be in `state`.
fn only(states: usize, state: usize) -> Row {
    Row::new(Form::Log, (0..states).map(|other| if other == state { 0.0 } else { f64::NEG_INFINITY }).collect())
}

/// The states that some path ends in.
pub(super) fn living(weighed: &Row) -> impl Iterator<Item = u32> {
    (0..).zip(&weighed.values).filter(|(_, score)| score.is_finite()).map(|(state, _)| state)
}

/// Replaces states at the step after `steps` of an engine's lattice by their distinct ancestors at the first.
pub(super) fn trace_survivors(plan: &Plan, engine: &dyn MaxEngine, steps: Range<usize>, survivors: &mut Vec<u32>) {
    let mut row = Row::default();
    for step in steps.rev() {
        engine.row(0, step, &mut row);
        for state in &mut *survivors {
            *state = best_predecessor(plan.chain.transitions(), *state as usize, |from| row.values[from]).0;
        }
        survivors.sort_unstable();
        survivors.dedup();
    }
}
