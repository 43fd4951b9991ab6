//! Beam search (Lowerre 1976): Rabiner's equation 33, on rows that hold only their best few states.
//!
//! ```text
//! δₜ₊₁(j) = [max δₜ(i) aᵢⱼ] bⱼ(xₜ₊₁), over the W states i with the largest δₜ
//! ```
//!
//! It is approximate: the best path may have been dropped on the way.

use std::cmp::Ordering;
use std::ops::Range;

use super::path::Path;
use crate::chain::Direction;
use crate::emissions::{Buffer, Likelihoods, Source, read};
use crate::error::{Error, Result, require};
use crate::moves::Moves;
use crate::numerics::{LongLog, best, on_grid};
use crate::plan::Plan;
use crate::recursion::{Step, recur};
use crate::traceback::trace_back;

const SHORTEST_BLOCK: usize = 256;
/// Scores are re-centred once they pass this, so that huge terms cannot pile up.
const LARGEST_SCORE: f64 = 1024.0;

#[derive(Clone, Copy)]
struct Entry {
    state: u32,
    /// The place, in the row before, of the state that it came from.
    link: u32,
    score: LongLog,
}

/// The recursion over one block.
struct Beam<'a> {
    emissions: Likelihoods<'a>,
    moves: Moves<'a>,
    /// The steps that have a move after them.
    moving_steps: usize,
    width: usize,
    memory: &'a mut Memory,
}

#[derive(Default)]
struct Memory {
    /// Where each state's entry is in the predicted row, if it has one.
    places: Vec<u32>,
    /// The state and the link of every entry that was kept, and where each step's begin.
    kept: Vec<(u32, u32)>,
    starts: Vec<usize>,
}

impl Step for Beam<'_> {
    type Row = Vec<Entry>;

    fn update(&mut self, step: usize, predicted: &mut Vec<Entry>, updated: &mut Vec<Entry>) {
        updated.clear();
        for entry in predicted.iter() {
            let score = entry.score.plus(LongLog::of(on_grid(self.emissions.log(step, entry.state as usize))));
            updated.extend(score.is_possible().then_some(Entry { score, ..*entry }));
        }
        if updated.len() > self.width {
            let rank = |a: &Entry, b: &Entry| b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal);
            updated.select_nth_unstable_by(self.width, |a, b| rank(a, b).then(a.state.cmp(&b.state)));
            updated.truncate(self.width);
        }
        if updated.first().is_some_and(|entry| entry.score.head.abs() > LARGEST_SCORE) {
            let shift = LongLog::top(updated.iter().map(|entry| entry.score)).negated();
            updated.iter_mut().for_each(|entry| entry.score = entry.score.plus(shift));
        }
        self.memory.starts.push(self.memory.kept.len());
        self.memory.kept.extend(updated.iter().map(|entry| (entry.state, entry.link)));
    }

    fn predict(&mut self, step: usize, updated: &Vec<Entry>, predicted: &mut Vec<Entry>) {
        predicted.clear();
        for (link, source) in (0..).zip(updated).filter(|_| step < self.moving_steps) {
            for (state, log) in self.moves.outgoing(step, source.state) {
                let entry = Entry { state, link, score: source.score.plus(LongLog::of(on_grid(log))) };
                let place = &mut self.memory.places[state as usize];
                // A stale place is harmless: it points past the end or at another state.
                match predicted.get_mut(*place as usize).filter(|rival| rival.state == state) {
                    Some(rival) if (entry.score, updated[rival.link as usize].state) > (rival.score, source.state) => {
                        *rival = entry
                    }
                    Some(_) => {}
                    None => {
                        *place = predicted.len() as u32;
                        predicted.push(entry);
                    }
                }
            }
        }
    }
}

impl Plan {
    /// A good path, found by keeping only the `width` best states at each step.
    ///
    /// It is the most probable path if `width` is at least the number of states, and otherwise may not be.
    pub fn beam_search(&self, source: &dyn Source, width: usize) -> Result<Path> {
        self.accept(source)?;
        self.check_empty_sequences(&[source])?;
        require!(width > 0, "a beam must hold at least 1 state");
        let steps = source.steps();
        let length = steps.isqrt().max(SHORTEST_BLOCK);
        let blocks: Vec<Range<usize>> =
            (0..steps).step_by(length).map(|start| start..steps.min(start + length)).collect();
        let exhausted = |position| self.check_possible(source).err().unwrap_or(Error::BeamExhausted { position });
        let [mut emission_buffer, mut move_buffer] = [Buffer::default(), Buffer::default()];
        let mut run = |block: &Range<usize>, predicted: &mut Vec<Entry>, memory: &mut Memory| -> Result<Vec<Entry>> {
            let emissions = read(source, block.clone(), &mut emission_buffer)?;
            let moves = Moves::new(self.viterbi_chain(), source, block.clone(), &mut move_buffer)?;
            memory.kept.clear();
            memory.starts.clear();
            let mut beam = Beam { emissions, moves, moving_steps: steps - 1 - block.start, width, memory };
            let mut updated = Vec::new();
            recur(&mut beam, Direction::Forward, 0..block.len(), predicted, &mut updated);
            Ok(updated)
        };

        let mut memory = Memory { places: vec![0; source.states()], ..Memory::default() };
        let start = (0..).zip(self.maxima().start.view().logs());
        let mut predicted: Vec<Entry> = start.map(|(state, score)| Entry { state, link: 0, score }).collect();
        let mut checkpoints = Vec::new();
        let mut last_row = Vec::new();
        for block in &blocks {
            self.schedule.report(block.start, 2 * steps)?;
            checkpoints.push(predicted.clone());
            last_row = run(block, &mut predicted, &mut memory)?;
            if last_row.is_empty() {
                let steps_alive = memory.starts.partition_point(|&start| start < memory.kept.len());
                return Err(exhausted(block.start + steps_alive + 1));
            }
        }

        let mut finalists: Vec<(u32, &Entry)> = (0..).zip(&last_row).collect();
        finalists.sort_unstable_by_key(|(_, entry)| entry.state);
        let end = |entry: &Entry| entry.score.plus(self.maxima().end.view().log(entry.state as usize));
        let (mut link, score) = best(finalists.iter().map(|&(place, entry)| (place, end(entry))));
        if steps > 0 && !score.is_possible() {
            return Err(exhausted(steps));
        }
        let mut states = vec![0; steps];
        for (block, mut predicted) in blocks.iter().zip(checkpoints).rev() {
            if block.end < steps {
                self.schedule.report(2 * steps - block.end, 2 * steps)?;
                run(block, &mut predicted, &mut memory)?;
            }
            trace_back(&mut states[block.clone()], 0, |step, _| {
                let (state, earlier) = memory.kept[memory.starts[step] + link as usize];
                link = earlier;
                state
            });
        }
        self.score_path(source, states)
    }
}
