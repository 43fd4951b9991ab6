//! Stretches of equal values, found block by block on worker threads and joined in order.

use std::ops::Range;

use crate::Span;

/// Consecutive steps of one sequence that share a value, such as a label.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// The index of the sequence in its batch.
    pub sequence: usize,
    pub steps: Range<usize>,
    pub value: u32,
}

/// Appends the stretches among the values of the steps from `span` on.
#[inline]
pub fn find(found: &mut Vec<Stretch>, span: Span, mut values: impl ExactSizeIterator<Item = u32>) {
    let end = span.start + values.len();
    let mut next = values.next();
    while let Some(value) = next {
        let start = end - values.len() - 1;
        next = values.find(|&other| other != value);
        let steps = start..end - values.len() - usize::from(next.is_some());
        found.push(Stretch { sequence: span.sequence, steps, value });
    }
}

/// Joins stretches that a block's edge has cut.
#[derive(Default)]
pub struct Joiner {
    open: Option<Stretch>,
}

impl Joiner {
    /// Empties `found`, and hands `write` each stretch that is now known to be whole.
    pub fn push<E>(
        &mut self,
        found: &mut Vec<Stretch>,
        mut write: impl FnMut(Stretch) -> Result<(), E>,
    ) -> Result<(), E> {
        for next in found.drain(..) {
            match &mut self.open {
                Some(open) if (open.sequence, open.value) == (next.sequence, next.value) => {
                    open.steps.end = next.steps.end
                }
                open => open.replace(next).map_or(Ok(()), &mut write)?,
            }
        }
        Ok(())
    }

    /// Hands `write` the last stretch.
    pub fn finish<E>(self, write: impl FnOnce(Stretch) -> Result<(), E>) -> Result<(), E> {
        self.open.map_or(Ok(()), write)
    }
}
