//! A row of the trellis, of which only a stretch of slots is held.

use std::ops::Range;

use super::utterance::State;
use crate::numerics::{Form, LongLog, Row, RowView, Sum};

/// Logs for the blank states of some slots, and then for their label states. All other states have probability 0.
#[derive(Clone, Debug)]
pub(super) struct BandRow {
    pub slots: Range<usize>,
    row: Row,
    /// The log of what was scaled out of it.
    pub scale: Sum,
}

impl BandRow {
    /// Probability 1 in some states of one slot.
    pub fn certain(slot: usize, blank: bool, label: bool) -> Self {
        let logs = [blank, label].map(|is_certain| if is_certain { 0.0 } else { f64::NEG_INFINITY });
        Self { slots: slot..slot + 1, row: Row::new(Form::Log, logs.to_vec()), scale: Sum::default() }
    }

    /// A row that an engine gave, whose first slot is `first`.
    pub fn new(first: usize, row: RowView<'_>, scale: Sum) -> Self {
        let values = match row.form {
            Form::Log => row.values.to_vec(),
            Form::Linear => row.logs().map(|log| log.head).collect(),
        };
        let slots = first..first + values.len() / 2;
        Self { slots, row: Row { form: Form::Log, values, residues: row.residues.to_vec() }, scale }
    }

    /// The row on other slots: cut where they are fewer, and with zeros where they are more.
    pub fn on(&self, slots: Range<usize>) -> Self {
        let common = overlap(&self.slots, &slots);
        let moved = |numbers: &[f64], outside: f64| {
            let mut moved = vec![outside; 2 * slots.len()];
            for half in (0..2).filter(|_| !common.is_empty()) {
                let from = half * self.slots.len() + common.start - self.slots.start;
                let to = half * slots.len() + common.start - slots.start;
                moved[to..][..common.len()].copy_from_slice(&numbers[from..][..common.len()]);
            }
            moved
        };
        let values = moved(&self.row.values, f64::NEG_INFINITY);
        let residues = if self.row.residues.is_empty() { Vec::new() } else { moved(&self.row.residues, 0.0) };
        Self { row: Row { form: Form::Log, values, residues }, slots, scale: self.scale }
    }

    pub fn view(&self) -> RowView<'_> {
        self.row.view()
    }

    /// The log of a state's probability, without the scale.
    pub fn log(&self, state: State) -> LongLog {
        if !self.slots.contains(&state.slot) {
            return LongLog::impossible();
        }
        self.view().log(usize::from(state.is_label) * self.slots.len() + state.slot - self.slots.start)
    }

    /// The log of the likelier state of a slot, without the scale.
    pub fn slot_log(&self, slot: usize) -> f64 {
        self.log(State { slot, is_label: false }).head.max(self.log(State { slot, is_label: true }).head)
    }

    /// The bytes that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<f64>() * (self.row.values.len() + self.row.residues.len())
    }
}

/// What two ranges have in common.
pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// The slots from the first to the last that are wanted.
pub(super) fn enclosing(mut slots: Range<usize>, is_wanted: impl Fn(usize) -> bool) -> Range<usize> {
    let Some(first) = slots.find(|&slot| is_wanted(slot)) else { return 0..0 };
    first..slots.rfind(|&slot| is_wanted(slot)).unwrap_or(first) + 1
}
