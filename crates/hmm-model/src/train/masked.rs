//! A sequence whose labels rule out states.

use std::ops::Range;

use hmm_core::{Block, Buffer, Source, Table};

use super::labels::{Segment, clipped};
use crate::bound::{Bound, grown};
use crate::model::Model;

/// The most cells for which a table per label is worth making in every iteration.
const SMALL_TABLES: usize = 1 << 16;

pub(super) struct Masked<'a> {
    pub bound: Bound<'a>,
    pub segments: &'a [Segment],
    /// From [`tables`].
    pub tables: Option<&'a Table>,
}

/// A categorical model's table, followed by a copy for each label in which the other states have zeros.
pub(super) fn tables(model: &Model) -> Option<Table> {
    let (plain, labels) = (model.tabled.as_ref()?.table().probabilities(), model.labels().len());
    if plain.len().saturating_mul(labels + 1) > SMALL_TABLES {
        return None;
    }
    let cells = || plain.iter().zip(model.state_labels().iter().cycle());
    let masked = (0..labels as u32).flat_map(|label| cells().map(move |(&p, &own)| if own == label { p } else { 0.0 }));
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

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Block<'a> {
        if let (Some(table), Some(contexts)) = (self.tables, self.bound.tabled) {
            let (index, rows) = (grown(&mut buffer.index, steps.len()), contexts.table().rows() as u32);
            contexts.rows(self.bound.sequence.column(0), steps.start, index);
            for Segment { steps, label } in clipped(self.segments, steps) {
                index[steps].iter_mut().for_each(|row| *row += (label + 1) * rows);
            }
            return Block::Indexed { table, index };
        }
        let logs = self.bound.logs(steps.clone(), buffer);
        for segment in clipped(self.segments, steps.clone()) {
            let states = logs.chunks_exact_mut(steps.len()).zip(self.bound.model.state_labels());
            for (logs, _) in states.filter(|state| *state.1 != segment.label) {
                logs[segment.steps.clone()].fill(f64::NEG_INFINITY);
            }
        }
        Block::Logs { logs, steps: steps.len() }
    }
}
