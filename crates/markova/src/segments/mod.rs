//! Paths as segments: runs of one label, and the domains of a profile.

mod filter;
pub(crate) mod stretches;

use std::ops::Range;
use std::str::FromStr;

use crate::{Error, Hmm, Model, Observations, Result, Span};
pub use filter::SegmentFilter;
use stretches::{Joiner, Stretch};

/// Which path to decode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decoding {
    /// The most probable path; see [`Hmm::viterbi`].
    #[default]
    Viterbi,
    /// The possible path with the largest expected number of right labels; see [`Hmm::posterior_path`].
    Posterior,
}

impl FromStr for Decoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "viterbi" => Ok(Self::Viterbi),
            "posterior" => Ok(Self::Posterior),
            _ => {
                Err(hmm_model::Error::Invalid(format!("there is no method {name:?}; use viterbi or posterior")).into())
            }
        }
    }
}

/// A longest run of steps whose states share a label, or one whole domain of a profile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment<'a> {
    /// The steps, counted from 0.
    pub steps: Range<usize>,
    /// The label. A domain has that of its first state.
    pub label: &'a str,
    /// The index of the label in [`Model::labels`].
    pub label_index: usize,
    /// Whether it lies outside the domains of a profile. No other model has flanks.
    pub is_flank: bool,
}

impl<'a> Segment<'a> {
    fn new(model: &'a Model, steps: Range<usize>, label_index: usize) -> Self {
        let label = model.labels().get(label_index).map_or("", String::as_str);
        Self { steps, label, label_index, is_flank: false }
    }
}

impl Hmm {
    /// The most probable path, as segments.
    pub fn decode<'a>(&self, sequence: impl Into<Observations<'a>>) -> Result<Vec<Segment<'_>>> {
        Ok(self.segments(&self.viterbi(sequence)?.states))
    }

    /// The segments of each sequence.
    pub fn decode_all<'a>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        decoding: Decoding,
    ) -> Result<Vec<Vec<Segment<'_>>>> {
        let sequences: Vec<Observations<'a>> = sequences.into_iter().map(Into::into).collect();
        let mut segments = vec![Vec::new(); sequences.len()];
        self.stream_segments(sequences, decoding, |sequence, segment| {
            segments[sequence].push(segment);
            Result::Ok(())
        })?;
        Ok(segments)
    }

    /// Any path of a whole sequence, as segments. Two domains of a profile stay apart even if they touch. A state that
    /// the model lacks has the label "".
    pub fn segments(&self, states: &[u32]) -> Vec<Segment<'_>> {
        self.segments_of(states, Decoding::Viterbi)
    }

    /// The segments of a path that was found by `decoding`. Posterior decoding chooses labels and not states, so its
    /// path cannot tell domains that touch apart, and they are joined.
    pub fn segments_of(&self, states: &[u32], decoding: Decoding) -> Vec<Segment<'_>> {
        let model = self.model();
        let mut domains = model.domains(states);
        if decoding == Decoding::Posterior {
            domains.dedup_by(|next, kept| {
                let touches = kept.end == next.start;
                kept.end = if touches { next.end } else { kept.end };
                touches
            });
        }
        let is_flank = is_profile(model);
        let outside = |steps| label_runs(model, states, steps).map(move |run| Segment { is_flank, ..run });
        let (mut segments, mut end) = (Vec::new(), 0);
        for domain in domains {
            segments.extend(outside(end..domain.start));
            end = domain.end;
            segments.push(Segment::new(model, domain.clone(), label_of(model, states[domain.start])));
        }
        segments.extend(outside(end..states.len()));
        segments
    }

    /// Hands `visit` each segment with the index of its sequence, in order and on the calling thread. Its errors end
    /// the call. No path is held whole, except that of one sequence under a profile.
    pub fn stream_segments<'a, 'h, E: From<Error>>(
        &'h self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        decoding: Decoding,
        mut visit: impl FnMut(usize, Segment<'h>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let model = self.model();
        if is_profile(model) {
            return self.stream_whole_paths(sequences, decoding, |sequence, states| {
                self.segments_of(states, decoding).into_iter().try_for_each(|segment| visit(sequence, segment))
            });
        }
        let mut whole =
            |Stretch { sequence, steps, value }| visit(sequence, Segment::new(model, steps, value as usize));
        let mut joiner = Joiner::default();
        let find = |found: &mut _, span, states: &[u32]| find_labels(model, found, span, states);
        self.stream_decoded(sequences, decoding, Vec::new, find, |found| joiner.push(found, &mut whole))?;
        joiner.finish(whole)
    }

    /// Hands `visit` the index and the whole path of each sequence that is not empty, in order.
    pub fn stream_whole_paths<'a, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        decoding: Decoding,
        mut visit: impl FnMut(usize, &[u32]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let sequences: Vec<Observations<'a>> = sequences.into_iter().map(Into::into).collect();
        let mut path = Vec::new();
        let keep = |runs: &mut Vec<_>, span: Span, states: &[u32]| runs.push((span.sequence, states.to_vec()));
        self.stream_decoded(sequences.iter().copied(), decoding, Vec::new, keep, |runs| {
            for (sequence, states) in runs.drain(..) {
                path.extend(states);
                if path.len() == sequences[sequence].steps() {
                    visit(sequence, &path)?;
                    path.clear();
                }
            }
            Ok(())
        })
    }

    /// [`Hmm::stream_states`] or [`Hmm::stream_posterior_paths`], as `decoding` says.
    pub fn stream_decoded<'a, T: Send, E: From<Error>>(
        &self,
        sequences: impl IntoIterator<Item: Into<Observations<'a>>>,
        decoding: Decoding,
        new: impl Fn() -> T,
        visit: impl Fn(&mut T, Span, &[u32]) + Sync,
        commit: impl FnMut(&mut T) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        match decoding {
            Decoding::Viterbi => self.stream_states(sequences, new, visit, commit),
            Decoding::Posterior => self.stream_posterior_paths(sequences, new, visit, commit),
        }
    }
}

fn is_profile(model: &Model) -> bool {
    model.flanks().next().is_some()
}

/// A state that the model lacks gets an index past the labels.
fn label_of(model: &Model, state: u32) -> usize {
    model.state_labels().get(state as usize).map_or(model.labels().len(), |&label| label as usize)
}

/// The runs of one label among some steps of a path.
fn label_runs<'m>(model: &'m Model, states: &[u32], steps: Range<usize>) -> impl Iterator<Item = Segment<'m>> {
    let mut end = steps.start;
    states[steps].chunk_by(|&a, &b| label_of(model, a) == label_of(model, b)).map(move |run| {
        end += run.len();
        Segment::new(model, end - run.len()..end, label_of(model, run[0]))
    })
}

/// Appends the stretches of labels in consecutive states. Neighbours may still have to be joined.
fn find_labels(model: &Model, found: &mut Vec<Stretch>, span: Span, states: &[u32]) {
    const RUN: usize = 128;
    let labels = model.state_labels();
    for (start, run) in (span.start..).step_by(RUN).zip(states.chunks(RUN)) {
        // Most runs have one state, and this test vectorises.
        if run.iter().fold(0, |others, state| others | (state ^ run[0])) == 0 {
            let value = labels[run[0] as usize];
            found.push(Stretch { sequence: span.sequence, steps: start..start + run.len(), value });
        } else {
            stretches::find(found, Span { start, ..span }, run.iter().map(|&state| labels[state as usize]));
        }
    }
}
