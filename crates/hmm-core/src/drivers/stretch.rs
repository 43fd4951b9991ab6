//! What a sweep stores at each block edge.

use std::ops::Range;

use crate::Sum;
use crate::engine::Outcome;
use crate::row::{Form, RowView};

/// What is known about the row at one edge.
#[derive(Clone, Default)]
pub(super) struct Mark {
    pub form: Form,
    /// Whether this row follows from the one before it, or from the start of the sequence.
    pub linked: bool,
    /// Whether a row has been stored, which later rows can be compared with.
    pub reached: bool,
    /// The log of the scale between the row before and this one.
    pub gain: Sum,
    /// Whether the backpointers on the way to this row are stored.
    pub pointed: bool,
    pub residues: Box<[f64]>,
}

/// Consecutive edges that one thread works on.
pub(super) struct Stretch<'a> {
    pub first: usize,
    pub states: usize,
    pub marks: &'a mut [Mark],
    pub rows: &'a mut [f64],
    pub pointers: &'a mut [u8],
    pub pointer_bytes: usize,
}

impl<'a> Stretch<'a> {
    pub fn edges(&self) -> Range<usize> {
        self.first..self.first + self.marks.len()
    }

    pub fn split_off(&mut self, count: usize) -> Stretch<'a> {
        let (first, count) = (self.first, count.min(self.marks.len()));
        self.first += count;
        let marks = self.marks.split_off_mut(..count).unwrap_or_default();
        let rows = self.rows.split_off_mut(..count * self.states).unwrap_or_default();
        let pointers = self.pointers.split_off_mut(..count * self.pointer_bytes).unwrap_or_default();
        Stretch { first, marks, rows, pointers, ..*self }
    }

    pub fn row(&self, edge: usize) -> RowView<'_> {
        view(self.marks, self.rows, self.states, edge - self.first)
    }

    /// Takes in a newly computed row, and says whether it met the row that was there.
    pub fn record(&mut self, edge: usize, outcome: &Outcome, exact: bool) -> bool {
        let at = edge - self.first;
        let (new, old) = (outcome.carried.view(), self.row(edge));
        let ratio = match (self.marks[at].reached, exact) {
            (false, _) => None,
            (true, true) => (new.values == old.values).then_some(0.0),
            (true, false) => new.log_ratio(&old),
        };
        let mark = &mut self.marks[at];
        (mark.linked, mark.reached, mark.gain) = (true, true, outcome.carried_scale);
        mark.pointed = self.pointer_bytes > 0 && !outcome.pointers.is_empty();
        if mark.pointed {
            self.pointers[at * self.pointer_bytes..][..self.pointer_bytes].copy_from_slice(&outcome.pointers);
        }
        if let Some(ratio) = ratio {
            mark.gain += ratio;
            return true;
        }
        (mark.form, mark.residues) = (new.form, new.residues.into());
        self.rows[at * self.states..][..self.states].copy_from_slice(new.values);
        false
    }

    pub fn unlink(&mut self, edge: usize) {
        self.marks[edge - self.first].linked = false;
    }
}

pub(super) fn view<'a>(marks: &'a [Mark], rows: &'a [f64], states: usize, at: usize) -> RowView<'a> {
    RowView { form: marks[at].form, values: &rows[at * states..][..states], residues: &marks[at].residues }
}
