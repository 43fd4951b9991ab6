//! Beam search: Viterbi on rows that hold only their best few states. It is approximate.

use std::ops::Range;

use crate::error::require;
use crate::maxplus::{best, lowered_to_grid};
use crate::row::centre;
use crate::{
    Block, Buffer, Direction, Domain, Error, Front, Ledger, Path, Plan, Result, Source, Step, Transitions, Visitor,
    on_grid, recur,
};

const SHORTEST_BLOCK: usize = 256;

#[derive(Clone, Copy)]
struct Entry {
    state: u32,
    /// The state that it came from.
    from: u32,
    /// That state's place in the row before.
    link: u32,
    score: f64,
}

#[derive(Clone, Default)]
struct BeamRow {
    entries: Vec<Entry>,
    /// In a carried row: where each state's entry is, if it has one.
    places: Vec<u32>,
    /// In a row of weights: which step of the block to look up.
    step: usize,
}

struct Beam<'a> {
    transitions: &'a Transitions,
    block: Block<'a>,
    width: usize,
}

impl Step for Beam<'_> {
    type Row = BeamRow;

    fn weigh(&self, carried: &BeamRow, weights: &BeamRow, weighed: &mut BeamRow, _: &mut Ledger) {
        let weight = |entry: &Entry| lowered_to_grid(self.block.log(weights.step, entry.state as usize));
        let top = centre(carried.entries.iter().map(|entry| entry.score + weight(entry)));
        let entries =
            carried.entries.iter().map(|entry| Entry { score: entry.score + (weight(entry) - top), ..*entry });
        weighed.entries.clear();
        weighed.entries.extend(entries.filter(|entry| entry.score > f64::NEG_INFINITY));
        if weighed.entries.len() > self.width {
            weighed
                .entries
                .select_nth_unstable_by(self.width, |a, b| b.score.total_cmp(&a.score).then(a.state.cmp(&b.state)));
            weighed.entries.truncate(self.width);
        }
    }

    fn propagate(&self, _: Direction, weighed: &BeamRow, carried: &mut BeamRow) {
        carried.entries.clear();
        for (link, source) in (0..).zip(&weighed.entries) {
            let edges = self.transitions.outgoing(source.state as usize);
            for (&state, &log) in edges.states.iter().zip(edges.logs) {
                let entry = Entry { state, from: source.state, link, score: source.score + on_grid(log) };
                let place = &mut carried.places[state as usize];
                // A stale place is harmless: it points past the end or at another state.
                match carried.entries.get_mut(*place as usize).filter(|rival| rival.state == state) {
                    Some(rival) if (entry.score, rival.from) > (rival.score, entry.from) => *rival = entry,
                    Some(_) => {}
                    None => {
                        *place = carried.entries.len() as u32;
                        carried.entries.push(entry);
                    }
                }
            }
        }
    }
}

/// The surviving entries of each step of a block.
#[derive(Default)]
struct Survivors {
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

impl Visitor<BeamRow> for Survivors {
    fn leave(&mut self, _: usize, weighed: &BeamRow) {
        self.starts.push(self.entries.len());
        self.entries.extend_from_slice(&weighed.entries);
    }
}

impl Plan {
    /// A good path, found by keeping only the `width` best states at each step.
    ///
    /// It is the most probable path if `width` is at least the number of states, and otherwise may not be.
    pub fn beam_search(&self, source: &dyn Source, width: usize) -> Result<Path> {
        self.accept(source)?;
        require!(width > 0, "a beam must hold at least 1 state");
        let (transitions, steps) = (self.chain.transitions(), source.steps());
        let length = steps.isqrt().max(SHORTEST_BLOCK);
        let blocks: Vec<Range<usize>> =
            (0..steps).step_by(length).map(|start| start..steps.min(start + length)).collect();
        let mut weights: Vec<BeamRow> =
            (0..length.min(steps)).map(|step| BeamRow { step, ..BeamRow::default() }).collect();
        let (mut ledger, mut buffer) = (Ledger::new(transitions, Domain::MaxPlus, 1, usize::MAX), Buffer::default());
        let mut run = |steps: &Range<usize>, entries: Vec<Entry>, survivors: &mut Survivors| {
            let beam = Beam { transitions, block: source.fill(steps.clone(), &mut buffer), width };
            let carried = BeamRow { entries, places: vec![0; transitions.states()], step: 0 };
            survivors.starts.clear();
            survivors.entries.clear();
            let front = Front { carried, weighed: BeamRow::default() };
            recur(&beam, Direction::Forward, &mut weights, 0..steps.len(), front, &mut ledger, survivors)
        };
        let exhausted = |position| match self.death(source) {
            Some(position) => Error::Impossible { sequence: 0, position },
            None => Error::BeamExhausted { position },
        };

        let start =
            (0..).zip(&self.max_ends.start.values).map(|(state, &score)| Entry { state, from: 0, link: 0, score });
        let (mut checkpoints, mut survivors, mut last) =
            (vec![start.collect::<Vec<_>>()], Survivors::default(), Vec::new());
        for (at, block) in blocks.iter().enumerate() {
            let front = run(block, checkpoints[at].clone(), &mut survivors);
            if front.weighed.entries.is_empty() {
                let living = survivors.starts.partition_point(|&start| start < survivors.entries.len());
                return Err(exhausted(block.start + living + 1));
            }
            checkpoints.push(front.carried.entries);
            last = front.weighed.entries;
        }

        let mut ranked: Vec<(u32, &Entry)> = (0..).zip(&last).collect();
        ranked.sort_unstable_by_key(|(_, entry)| entry.state);
        let ends = &self.max_ends.end.values;
        let (mut place, score) =
            best(ranked.iter().map(|&(place, entry)| (place, entry.score + ends[entry.state as usize])));
        if steps > 0 && score == f64::NEG_INFINITY {
            return Err(exhausted(steps));
        }
        let mut states = vec![0; steps];
        for (block, entries) in blocks.iter().zip(checkpoints).rev() {
            if block.end < steps {
                run(block, entries, &mut survivors);
            }
            for (state, start) in states[block.clone()].iter_mut().zip(&survivors.starts).rev() {
                let entry = survivors.entries[start + place as usize];
                (*state, place) = (entry.state, entry.link);
            }
        }
        self.score_path(source, states)
    }
}
