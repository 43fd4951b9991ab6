//! A column of numbers that is read where it lies: inside a row-major matrix, or in single precision.

use std::ops::Range;

/// Borrowed numbers of either precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Floats<'a> {
    Double(&'a [f64]),
    Single(&'a [f32]),
}

impl Floats<'_> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Double(values) => values.len(),
            Self::Single(values) => values.len(),
        }
    }
}

/// Evenly spaced numbers of a slice, as a [`Column`](crate::Column). NaN is a missing value.
///
/// A model converts them a block at a time, so the column is never copied as a whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strided<'a> {
    values: Floats<'a>,
    first: usize,
    stride: usize,
    steps: usize,
}

impl<'a> Strided<'a> {
    /// `values[0]`, `values[stride]` and so on, to the end of the slice. Panics if `stride` is 0.
    pub fn new(values: &'a [f64], stride: usize) -> Self {
        Self::starting_at(Floats::Double(values), 0, stride)
    }

    /// The same, in single precision.
    pub fn from_f32(values: &'a [f32], stride: usize) -> Self {
        Self::starting_at(Floats::Single(values), 0, stride)
    }

    pub(super) fn starting_at(values: Floats<'a>, first: usize, stride: usize) -> Self {
        assert!(stride > 0, "a stride must be at least 1");
        Self { values, first, stride, steps: values.len().saturating_sub(first).div_ceil(stride) }
    }

    /// The number of values.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The value at a step. Panics if there is no such step.
    #[inline]
    pub fn get(&self, step: usize) -> f64 {
        assert!(step < self.steps, "no such step");
        let at = self.first + step * self.stride;
        match self.values {
            Floats::Double(values) => values[at],
            Floats::Single(values) => values[at].into(),
        }
    }

    pub(super) fn slice(self, steps: Range<usize>) -> Self {
        assert!(steps.end <= self.steps, "no such step");
        Self { first: self.first + steps.start * self.stride, steps: steps.len(), ..self }
    }

    /// Hands `each` the values as slices, with the first step of each.
    pub(super) fn for_blocks(&self, each: &mut dyn FnMut(usize, &[f64])) {
        const BLOCK: usize = 256;
        let mut buffer = [0.0; BLOCK];
        for first in (0..self.steps).step_by(BLOCK) {
            let block = &mut buffer[..BLOCK.min(self.steps - first)];
            self.slice(first..first + block.len()).copy_to(block);
            each(first, block);
        }
    }

    /// Writes as many of the values as `out` holds.
    pub(super) fn copy_to(&self, out: &mut [f64]) {
        let first = self.first.min(self.values.len());
        match self.values {
            Floats::Double(values) => gather(&values[first..], self.stride, out),
            Floats::Single(values) => gather(&values[first..], self.stride, out),
        }
    }
}

/// Writes every `stride`-th value.
fn gather<T: Copy + Into<f64>>(values: &[T], stride: usize, out: &mut [f64]) {
    // Whole rows need no check of their length, so that loop is unrolled. The last row may be cut short.
    let rows = values.chunks_exact(stride);
    if let (Some(slot), Some(&last)) = (out.get_mut(rows.len()), rows.remainder().first()) {
        *slot = last.into();
    }
    out.iter_mut().zip(rows).for_each(|(slot, row)| *slot = row[0].into());
}
