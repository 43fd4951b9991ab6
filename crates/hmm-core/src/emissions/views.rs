//! Sources that show another source in a different way.

use std::ops::Range;

use super::{Buffer, Likelihoods, Source, Table};
use crate::numerics::Form;
use crate::tree::Tree;

/// Another source's steps as the nodes of a tree.
pub struct OnTree<'a>(pub &'a dyn Source, pub &'a Tree);

impl Source for OnTree<'_> {
    fn states(&self) -> usize {
        self.0.states()
    }

    fn steps(&self) -> usize {
        self.0.steps()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        self.0.fill(steps, buffer)
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        self.0.fill_transitions(steps, buffer)
    }

    fn tree(&self) -> Option<&Tree> {
        Some(self.1)
    }
}

/// Some steps of another source, which must have them.
pub struct Excerpt<'a>(pub &'a dyn Source, pub Range<usize>);

impl Source for Excerpt<'_> {
    fn states(&self) -> usize {
        self.0.states()
    }

    fn steps(&self) -> usize {
        self.1.len()
    }

    fn table(&self) -> Option<&Table> {
        self.0.table()
    }

    fn fill<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> Likelihoods<'a> {
        self.0.fill(self.1.start + steps.start..self.1.start + steps.end, buffer)
    }

    fn fill_transitions<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Buffer) -> &'a [f64] {
        self.0.fill_transitions(self.1.start + steps.start..self.1.start + steps.end, buffer)
    }

    fn has_move_rows(&self) -> bool {
        self.0.has_move_rows()
    }

    fn write_move_rows(&self, steps: Range<usize>, form: Form, rows: &mut [f64]) {
        self.0.write_move_rows(self.1.start + steps.start..self.1.start + steps.end, form, rows);
    }
}
