//! The E-step under labels. They rule out some states at each step, and if they leave only one, it is enough to count.

use std::hint::select_unpredictable;
use std::iter::repeat_n;
use std::ops::Range;

use hmm_core::{Buffer, Form, Likelihoods, Source, Sum, Table, Tree};

use super::accumulator::Accumulator;
use super::statistics::Counts;
use crate::buffer::grown;
use crate::data::labels::{Labels, Segment, clipped};
use crate::model::{Bound, Model};
use crate::numerics::math;

/// The steps that are counted at once.
const BLOCK: usize = 512;
/// The most cells for which a table per label is worth making in every iteration.
const SMALL_TABLES: usize = 1 << 16;

/// A sequence whose likelihood is zero in the states that its labels rule out.
pub(crate) struct Masked<'a> {
    pub bound: Bound<'a>,
    /// The model's index of each label that the segments use.
    pub indices: &'a [u32],
    /// From [`tables`].
    pub tables: Option<&'a Table>,
}

/// A categorical model's table, followed by a copy for each label in which the other states have zeros.
pub(crate) fn tables(model: &Model) -> Option<Table> {
    let (plain, labels) = (model.tabled.as_ref()?.table().probabilities(), model.labels().len());
    if plain.len().saturating_mul(labels + 1) > SMALL_TABLES {
        return None;
    }
    let cells = || plain.iter().zip(model.state_labels().iter().cycle());
    let masked = (0..labels as u32)
        .flat_map(|label| cells().map(move |(&p, &of_state)| if of_state == label { p } else { 0.0 }));
    Table::new(model.states().len(), plain.iter().copied().chain(masked).collect()).ok()
}

impl Source for Masked<'_> {
    fn states(&self) -> usize {
        self.bound.states()
    }

    fn steps(&self) -> usize {
        self.bound.steps()
    }

    fn table(&self) -> Option<&Table> {
        self.bound.tabled.and(self.tables)
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        if let (Some(table), Some(contexts)) = (self.tables, self.bound.tabled) {
            let (index, rows) = (grown(&mut buffer.index, steps.len()), contexts.table().rows() as u32);
            contexts.rows(self.bound.sequence.column(0), steps.start, index);
            for Segment { steps, label } in clipped(self.bound.labelled, steps) {
                index[steps].iter_mut().for_each(|row| *row += (self.indices[label as usize] + 1) * rows);
            }
            return Likelihoods::Indexed { table, index };
        }
        let logs = self.bound.logs(steps.clone(), buffer);
        for segment in clipped(self.bound.labelled, steps.clone()) {
            let model = self.bound.model;
            let labels = model.state_labels().iter().flat_map(|label| repeat_n(label, model.histories().pasts()));
            let states = logs.chunks_exact_mut(steps.len()).zip(labels);
            for (logs, _) in states.filter(|state| *state.1 != self.indices[segment.label as usize]) {
                logs[segment.steps.clone()].fill(f64::NEG_INFINITY);
            }
        }
        self.bound.likelihoods(logs, steps.len())
    }

    fn is_costly(&self) -> bool {
        self.bound.is_costly()
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        self.bound.fill_transitions(steps, buffer)
    }

    fn has_move_rows(&self) -> bool {
        self.bound.has_move_rows()
    }

    fn write_move_rows(&self, steps: Range<usize>, form: Form, rows: &mut [f64]) {
        self.bound.write_move_rows(steps, form, rows);
    }

    fn tree(&self) -> Option<&Tree> {
        self.bound.tree()
    }
}

/// Counts along the one path of each sequence that complete labels leave, when each label has one state.
///
/// Also gives the log-probability of the observations with their paths, unless the model rules one out.
pub(crate) fn count_paths(
    model: &Model,
    bound: &[Bound<'_>],
    labels: &Labels,
    indices: &[u32],
) -> Option<(f64, Counts)> {
    let chain = &model.chain;
    let states = chain.states();
    // Labels are numbered in the order of their first states, so here a label's index is its state's.
    let state_of = |segment: &Segment| indices[segment.label as usize] as usize;
    let transitions = chain.transitions();
    let is_full = transitions.is_full();
    let edge = |from: usize, to: usize| {
        if is_full { Some(from * transitions.states() + to) } else { transitions.edge_number(from, to) }
    };

    let mut start = vec![0.0; states];
    let mut edges = vec![0.0; transitions.edge_count()];
    let mut end = vec![0.0; states];
    let mut accumulator = Accumulator::new(model);
    let mut log_terms = Vec::new();
    let mut buffer = Buffer::default();
    let (mut path, mut weights) = (Vec::new(), Vec::new());
    // With a table, the statistics are a count for each cell, and those give the log-probability too.
    let table = model.tabled.as_ref().filter(|_| bound.iter().all(|source| source.tabled.is_some()));
    for (sequence, source) in bound.iter().enumerate().filter(|(_, source)| source.steps() > 0) {
        let segments = labels.segments(sequence);
        start[state_of(segments.first()?)] += 1.0;
        end[state_of(segments.last()?)] += 1.0;
        let mut before = None;
        for segment in segments {
            let state = state_of(segment);
            if let Some(before) = before.replace(state) {
                edges[edge(before, state)?] += 1.0;
            }
            // A full matrix has every self-transition, and adding 0 costs less than a branch on the length.
            if is_full || segment.steps.len() > 1 {
                edges[edge(state, state)?] += (segment.steps.len() - 1) as f64;
            }
        }
        for first in (0..source.steps()).step_by(BLOCK) {
            let steps = first..source.steps().min(first + BLOCK);
            write_path(clipped(segments, steps.clone()), steps.len(), indices, &mut path);
            match source.fill(steps, &mut buffer) {
                Likelihoods::Indexed { index, .. } if table.is_some() => {
                    let cells = index.iter().zip(&path).map(|(&row, &state)| row as usize * states + state as usize);
                    cells.for_each(|cell| accumulator.parts[0][cell] += 1.0);
                }
                block => {
                    weights.clear();
                    weights.resize(path.len() * states, 0.0);
                    weights.chunks_exact_mut(states).zip(&path).for_each(|(row, &state)| row[state as usize] = 1.0);
                    log_terms.push(path.iter().enumerate().map(|(step, &state)| block.log(step, state as usize)).sum());
                    accumulator.add(model, source.sequence, first, &weights);
                }
            }
        }
    }
    if let Some(contexts) = table {
        let cells = accumulator.parts[0].chunks(BLOCK).zip(contexts.table().probabilities().chunks(BLOCK));
        let of_cell = |(&count, &p): (&f64, &f64)| if count > 0.0 { count * math::log(p) } else { 0.0 };
        // In vectors, the logs of all cells take less than a branch on each does.
        let mut terms = [0.0; BLOCK];
        for (counts, probabilities) in cells {
            hmm_vector::fastest(
                #[inline(always)]
                || {
                    terms
                        .iter_mut()
                        .zip(counts.iter().zip(probabilities))
                        .for_each(|(term, cell)| *term = of_cell(cell))
                },
            );
            log_terms.push(Sum::of(&terms[..counts.len()]).value());
        }
    }
    let counts = Counts { start, edges, end, parts: accumulator.parts, ..Counts::default() };
    log_terms.push(counts.log_chain_probability(chain));
    let is_possible = log_terms.iter().all(|term| term.is_finite());
    is_possible.then(|| (log_terms.into_iter().collect::<Sum>().value(), counts))
}

/// Sets `path` to the state at each of so many `steps`, which the `segments` cover. `indices` has each label's state.
fn write_path(segments: impl Iterator<Item = Segment>, steps: usize, indices: &[u32], path: &mut Vec<u32>) {
    const NO_CHANGE: u32 = u32::MAX;
    // Marking where each segment begins, and then filling in, has no branch that depends on their lengths.
    path.clear();
    path.resize(steps, NO_CHANGE);
    segments.for_each(|segment| path[segment.steps.start] = indices[segment.label as usize]);
    let mut state = 0;
    for slot in path {
        state = select_unpredictable(*slot == NO_CHANGE, state, *slot);
        *slot = state;
    }
}
