//! What is known of the hidden states in the training data.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::{Error, Result, suggestion};

/// Consecutive steps with one label.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Segment {
    pub steps: Range<usize>,
    /// An index into [`Labels::names`].
    pub label: u32,
}

/// The labels of some or all steps, for each training sequence in turn.
///
/// A labelled step must be in one of the states that have its label. Any state may explain the other steps.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    names: Vec<String>,
    indices: FxHashMap<String, u32>,
    /// Each sequence's length, and its segments in order. Copies share those, as a corpus has one for every word.
    sequences: Vec<(usize, Arc<Vec<Segment>>)>,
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
        let indices: Vec<_> = labels.into_iter().map(|label| Some(self.index_of(label?.as_ref()))).collect();
        self.push_runs(&indices, |_, &label| label);
    }

    /// Adds a sequence with a code at each step. A code without an entry in `names` has no label. `indices`
    /// remembers each code's index from call to call.
    pub(crate) fn push_coded(&mut self, codes: &[u32], names: &[Option<&str>], indices: &mut [Option<u32>]) {
        let label_of = |labels: &mut Self, &code: &u32| {
            let name = (*names.get(code as usize)?)?;
            Some(*indices[code as usize].get_or_insert_with(|| labels.index_of(name)))
        };
        self.push_runs(codes, label_of);
    }

    /// Adds a sequence with a value at each step. `label_of` is asked once for each run of equal values.
    fn push_runs<T: PartialEq>(&mut self, values: &[T], mut label_of: impl FnMut(&mut Self, &T) -> Option<u32>) {
        let changes = values.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let mut segments = hmm_core::with_room(changes + 1);
        let mut steps = 0;
        for run in values.chunk_by(T::eq) {
            if let Some(label) = label_of(self, &run[0]) {
                append(&mut segments, Segment { steps: steps..steps + run.len(), label });
            }
            steps += run.len();
        }
        self.sequences.push((steps, segments.into()));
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
        let mut covered = 0;
        let mut last = "";
        for (range, label) in &intervals {
            let label = label.as_ref();
            let position = range.start + 1;
            if range.end > steps {
                return Err(Error::Invalid(format!("the interval {range:?} passes the sequence's end at {steps}")));
            }
            if range.start < covered && label != last {
                let problem = format!("intervals overlap with conflicting labels, {last:?} and {label:?}");
                return Err(Error::Invalid(format!("{problem}, at position {position}; give each position one label")));
            }
            covered = covered.max(range.end);
            last = label;
        }
        let mut covered = 0;
        let mut segments = Vec::new();
        for (range, label) in &intervals {
            rest.into_iter().for_each(|rest| self.extend(&mut segments, covered..range.start, rest));
            self.extend(&mut segments, range.start.max(covered)..range.end, label.as_ref());
            covered = covered.max(range.end);
        }
        rest.into_iter().for_each(|rest| self.extend(&mut segments, covered..steps, rest));
        self.sequences.push((steps, segments.into()));
        Ok(())
    }

    fn extend(&mut self, segments: &mut Vec<Segment>, steps: Range<usize>, name: &str) {
        if !steps.is_empty() {
            append(segments, Segment { steps, label: self.index_of(name) });
        }
    }

    fn index_of(&mut self, name: &str) -> u32 {
        self.indices.get(name).copied().unwrap_or_else(|| {
            self.indices.insert(name.to_owned(), self.names.len() as u32);
            self.names.push(name.to_owned());
            self.names.len() as u32 - 1
        })
    }

    /// The labels of pieces of these sequences, each given by its sequence's index and its steps. Panics if there
    /// is no such sequence.
    pub fn pieces(&self, pieces: impl IntoIterator<Item = (usize, Range<usize>)>) -> Self {
        let pieces: Vec<_> = pieces.into_iter().collect();
        if pieces.iter().cloned().eq(self.sequences.iter().map(|(steps, _)| 0..*steps).enumerate()) {
            return self.clone();
        }
        let mut labels = Self::new();
        let mut indices = vec![None; self.names.len()];
        for (sequence, steps) in pieces {
            let mut segments = Vec::new();
            for segment in clipped(&self.sequences[sequence].1, steps.clone()).filter(|it| !it.steps.is_empty()) {
                let old = segment.label as usize;
                let label = *indices[old].get_or_insert_with(|| labels.index_of(&self.names[old]));
                append(&mut segments, Segment { label, ..segment });
            }
            labels.sequences.push((steps.len(), segments.into()));
        }
        labels
    }

    /// The distinct labels, in order of first use.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether every step has a label.
    pub fn is_complete(&self) -> bool {
        self.sequences
            .iter()
            .all(|(steps, segments)| *steps == segments.iter().map(|one| one.steps.len()).sum::<usize>())
    }

    /// The labelled steps of a sequence, in order.
    pub(crate) fn segments(&self, sequence: usize) -> &[Segment] {
        &self.sequences[sequence].1
    }

    /// Checks that these are the labels of sequences of these lengths.
    pub fn check_lengths(&self, lengths: &[usize]) -> Result<()> {
        if lengths.len() != self.sequences.len() {
            let (labelled, given) = (self.sequences.len(), lengths.len());
            return Err(Error::Invalid(format!("there are labels for {labelled} sequences, but {given} sequences")));
        }
        for (sequence, ((steps, _), length)) in self.sequences.iter().zip(lengths).enumerate() {
            if steps != length {
                let problem = format!("it has {length} steps, but its labels cover {steps}");
                return Err(Error::Invalid(problem).within(sequence));
            }
        }
        Ok(())
    }

    /// For each of the [`names`](Self::names), its index among a model's labels.
    pub(crate) fn indices_in(&self, known: &[String]) -> Result<Vec<u32>> {
        let indices: FxHashMap<&String, u32> = known.iter().zip(0..).collect();
        let unknown = |name: &String| format!("no state has the label {name:?}; {}", suggestion(name, known));
        self.names.iter().map(|name| indices.get(name).copied().ok_or_else(|| Error::Invalid(unknown(name)))).collect()
    }
}

/// Adds a segment, or lengthens the last one if it goes on from that.
#[inline]
fn append(segments: &mut Vec<Segment>, next: Segment) {
    match segments.last_mut() {
        Some(last) if last.label == next.label && last.steps.end == next.steps.start => last.steps.end = next.steps.end,
        _ => segments.push(next),
    }
}

/// The parts of ordered segments that lie within `steps`, counted from its start.
pub(crate) fn clipped(segments: &[Segment], steps: Range<usize>) -> impl Iterator<Item = Segment> {
    let first = segments.partition_point(|segment| segment.steps.end <= steps.start);
    segments[first..].iter().take_while(move |segment| segment.steps.start < steps.end).map(move |segment| Segment {
        steps: segment.steps.start.saturating_sub(steps.start)..segment.steps.end.min(steps.end) - steps.start,
        label: segment.label,
    })
}
