//! How well called intervals agree with an annotation.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::bed::Interval;

/// When a call and a true interval on one sequence count as the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Match {
    /// They share a position, on any strand.
    #[default]
    Overlap,
    /// They have the same strand and 3′ end, as genes with one stop codon do.
    Stop,
    /// They have the same start, end and strand.
    Exact,
}

/// The counts behind sensitivity and precision. A share of nothing is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Agreement {
    /// The true intervals or positions.
    pub truth: usize,
    /// The true ones that a call matches.
    pub found: usize,
    /// The called intervals or positions.
    pub calls: usize,
    /// The calls that match a true one.
    pub right: usize,
}

/// For each sequence, the positions that are covered, as ordered ranges that do not touch.
struct Cover<'a>(HashMap<&'a str, Vec<Range<usize>>>);

impl<'a> Cover<'a> {
    fn new(intervals: &'a [Interval]) -> Self {
        let mut cover: HashMap<&str, Vec<Range<usize>>> = HashMap::new();
        for interval in intervals.iter().filter(|interval| !interval.range.is_empty()) {
            cover.entry(&interval.sequence).or_default().push(interval.range.clone());
        }
        for ranges in cover.values_mut() {
            ranges.sort_unstable_by_key(|range| range.start);
            ranges.dedup_by(|next, kept| {
                let touches = next.start <= kept.end;
                kept.end = if touches { kept.end.max(next.end) } else { kept.end };
                touches
            });
        }
        Self(cover)
    }

    fn ranges(&self) -> impl Iterator<Item = (&str, &Range<usize>)> {
        self.0.iter().flat_map(|(&sequence, ranges)| ranges.iter().map(move |range| (sequence, range)))
    }

    /// The length of each covered part of a range.
    fn parts(&self, sequence: &str, range: &Range<usize>) -> impl Iterator<Item = usize> {
        let ranges = self.0.get(sequence).map_or(&[][..], Vec::as_slice);
        let near = ranges[ranges.partition_point(|other| other.end <= range.start)..].iter();
        let part = |other: &Range<usize>| other.end.min(range.end).saturating_sub(other.start.max(range.start));
        near.map(part).take_while(|&length| length > 0)
    }
}

/// How many of `these` match one of `those`.
fn matched(these: &[Interval], those: &[Interval], rule: Match) -> usize {
    /// What must be equal, on each strand that the interval may lie on.
    fn keys(interval: &Interval, rule: Match) -> impl Iterator<Item = (&str, char, Range<usize>)> {
        let strands = ['+', '-'].into_iter().filter(|&strand| interval.strand.is_none_or(|given| given == strand));
        strands.map(move |strand| {
            let Range { start, end } = interval.range;
            let stop = if strand == '-' { start } else { end };
            (&*interval.sequence, strand, if rule == Match::Stop { stop..stop } else { start..end })
        })
    }
    if rule == Match::Overlap {
        let cover = Cover::new(those);
        return these.iter().filter(|one| cover.parts(&one.sequence, &one.range).next().is_some()).count();
    }
    let known: HashSet<_> = those.iter().flat_map(|one| keys(one, rule)).collect();
    these.iter().filter(|one| keys(one, rule).any(|key| known.contains(&key))).count()
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Agreement {
    /// Counts intervals, in any order. One without a strand may be on either.
    pub fn of_intervals(calls: &[Interval], truth: &[Interval], rule: Match) -> Self {
        let (found, right) = (matched(truth, calls, rule), matched(calls, truth, rule));
        Self { truth: truth.len(), found, calls: calls.len(), right }
    }

    /// Counts the positions that the intervals cover, each once and on any strand.
    pub fn of_positions(calls: &[Interval], truth: &[Interval]) -> Self {
        let (calls, truth) = (Cover::new(calls), Cover::new(truth));
        let size = |cover: &Cover| cover.ranges().map(|(_, range)| range.len()).fold(0, usize::saturating_add);
        let shared = calls.ranges().flat_map(|(sequence, range)| truth.parts(sequence, range));
        let shared = shared.fold(0, usize::saturating_add);
        Self { truth: size(&truth), found: shared, calls: size(&calls), right: shared }
    }

    /// The share of the truth that was found.
    pub fn sensitivity(&self) -> Option<f64> {
        share(self.found, self.truth)
    }

    /// The share of the calls that are right.
    pub fn precision(&self) -> Option<f64> {
        share(self.right, self.calls)
    }

    /// The harmonic mean of sensitivity and precision; 0 if there is something to match and nothing does.
    pub fn f1(&self) -> Option<f64> {
        match (self.sensitivity(), self.precision()) {
            (None, None) => None,
            (Some(found), Some(right)) if found > 0.0 => Some(2.0 * found * right / (found + right)),
            _ => Some(0.0),
        }
    }
}
