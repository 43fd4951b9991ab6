//! What is known of the hidden states in the training data.

use std::collections::HashMap;
use std::ops::Range;

use crate::error::{Error, Result, suggestion};
use crate::model::Model;

/// Consecutive steps with one label.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Segment {
    pub steps: Range<usize>,
    pub label: u32,
}

/// The labels of some or all steps, for each training sequence in turn.
///
/// A labelled step must be in one of the states that have its label. Any state may explain the other steps.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    names: Vec<String>,
    indices: HashMap<String, u32>,
    /// Each sequence's length, and its segments in order.
    sequences: Vec<(usize, Vec<Segment>)>,
}

impl Labels {
    /// No sequences yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a sequence with a label at every step.
    pub fn push<S: AsRef<str>>(&mut self, labels: impl IntoIterator<Item = S>) {
        self.push_partial(labels.into_iter().map(Some));
    }

    /// Adds a sequence with a label, or none, at each step.
    pub fn push_partial<S: AsRef<str>>(&mut self, labels: impl IntoIterator<Item = Option<S>>) {
        let (mut steps, mut segments) = (0, Vec::new());
        for label in labels {
            label.into_iter().for_each(|label| self.extend(&mut segments, steps..steps + 1, label.as_ref()));
            steps += 1;
        }
        self.sequences.push((steps, segments));
    }

    /// Adds a sequence of `steps` from 0-based, half-open intervals in any order. Uncovered steps get the label
    /// `rest`, or none. Intervals may overlap only if they have the same label.
    pub fn push_intervals<S: AsRef<str>>(
        &mut self,
        steps: usize,
        intervals: impl IntoIterator<Item = (Range<usize>, S)>,
        rest: Option<&str>,
    ) -> Result<()> {
        let mut intervals: Vec<_> = intervals.into_iter().filter(|interval| !interval.0.is_empty()).collect();
        intervals.sort_by_key(|interval| interval.0.start);
        let (mut covered, mut last) = (0, "");
        for (range, label) in &intervals {
            let (label, position) = (label.as_ref(), range.start + 1);
            if range.end > steps {
                return Err(Error::Invalid(format!("the interval {range:?} passes the sequence's end at {steps}")));
            }
            if range.start < covered && label != last {
                let problem = format!("intervals overlap with conflicting labels, {last:?} and {label:?}");
                return Err(Error::Invalid(format!("{problem}, at position {position}; give each position one label")));
            }
            (covered, last) = (covered.max(range.end), label);
        }
        let (mut covered, mut segments) = (0, Vec::new());
        for (range, label) in &intervals {
            rest.into_iter().for_each(|rest| self.extend(&mut segments, covered..range.start, rest));
            self.extend(&mut segments, range.start.max(covered)..range.end, label.as_ref());
            covered = covered.max(range.end);
        }
        rest.into_iter().for_each(|rest| self.extend(&mut segments, covered..steps, rest));
        self.sequences.push((steps, segments));
        Ok(())
    }

    fn extend(&mut self, segments: &mut Vec<Segment>, steps: Range<usize>, name: &str) {
        if steps.is_empty() {
            return;
        }
        let label = self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.to_owned(), self.names.len() as u32);
            self.names.push(name.to_owned());
            self.names.len() as u32 - 1
        });
        match segments.last_mut() {
            Some(last) if last.label == label && last.steps.end == steps.start => last.steps.end = steps.end,
            _ => segments.push(Segment { steps, label }),
        }
    }

    /// The labels of pieces of these sequences, each given by its sequence's index and its steps. Panics if there
    /// is no such sequence.
    pub fn pieces(&self, pieces: impl IntoIterator<Item = (usize, Range<usize>)>) -> Self {
        let mut labels = Self::new();
        for (sequence, steps) in pieces {
            let mut segments = Vec::new();
            for segment in clipped(&self.sequences[sequence].1, steps.clone()) {
                labels.extend(&mut segments, segment.steps, &self.names[segment.label as usize]);
            }
            labels.sequences.push((steps.len(), segments));
        }
        labels
    }

    /// The distinct labels, in order of first use.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether every step has a label.
    pub fn is_complete(&self) -> bool {
        self.sequences.iter().all(|(steps, segments)| *steps == segments.iter().map(|one| one.steps.len()).sum())
    }

    /// The segments of sequences with these lengths, with the model's indices for their labels.
    pub(super) fn resolve(&self, model: &Model, lengths: &[usize]) -> Result<Vec<Vec<Segment>>> {
        if lengths.len() != self.sequences.len() {
            let (labelled, given) = (self.sequences.len(), lengths.len());
            return Err(Error::Invalid(format!("there are labels for {labelled} sequences, but {given} sequences")));
        }
        let known: HashMap<&String, u32> = model.labels().iter().zip(0..).collect();
        let index = |name: &String| {
            let hint = || format!("no state has the label {name:?}; {}", suggestion(name, model.labels()));
            known.get(name).copied().ok_or_else(|| Error::Invalid(hint()))
        };
        let indices = self.names.iter().map(index).collect::<Result<Vec<u32>>>()?;
        let renamed = |segment: &Segment| Segment { label: indices[segment.label as usize], ..segment.clone() };
        let resolve = |(sequence, ((steps, segments), length)): (usize, (&(usize, Vec<Segment>), &usize))| {
            let unequal =
                || Error::Invalid(format!("it has {length} steps, but its labels cover {steps}")).within(sequence);
            if steps == length { Ok(segments.iter().map(renamed).collect()) } else { Err(unequal()) }
        };
        self.sequences.iter().zip(lengths).enumerate().map(resolve).collect()
    }
}

/// The parts of ordered segments that lie within `steps`, counted from its start.
pub(super) fn clipped(segments: &[Segment], steps: Range<usize>) -> impl Iterator<Item = Segment> {
    let first = segments.partition_point(|segment| segment.steps.end <= steps.start);
    segments[first..].iter().take_while(move |segment| segment.steps.start < steps.end).map(move |segment| Segment {
        steps: segment.steps.start.saturating_sub(steps.start)..segment.steps.end.min(steps.end) - steps.start,
        label: segment.label,
    })
}
