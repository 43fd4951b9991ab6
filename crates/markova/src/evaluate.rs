//! Holding called intervals against an annotation.

use std::collections::HashSet;

use hmm_io::{Agreement, Interval, Match};
use hmm_model::{Error, Remedy, suggestion};

use crate::Result;

/// What ready models and fits call the positions that hold no feature.
const BACKGROUND: &str = "background";

/// Which calls count, and when one is right.
///
/// ```
/// use markova::Evaluator;
/// use markova::io::{Input, read_bed};
///
/// let calls = read_bed(Input::new("calls", &b"chr1\t0\t10\nchr1\t50\t60\n"[..])?)?;
/// let truth = read_bed(Input::new("truth", &b"chr1\t5\t20\n"[..])?)?;
/// assert_eq!(Evaluator::new().evaluate(calls, truth)?.intervals.precision(), Some(0.5));
/// # Ok::<(), markova::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Evaluator {
    only: Option<String>,
    min_length: usize,
    rule: Match,
    /// What messages call the calls, and the truth.
    sources: [String; 2],
}

/// How well calls agree with the truth.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// Counted by intervals.
    pub intervals: Agreement,
    /// Counted by positions.
    pub positions: Agreement,
    /// What the user should hear about.
    pub notes: Vec<String>,
}

impl Default for Evaluator {
    fn default() -> Self {
        Self { only: None, min_length: 0, rule: Match::Overlap, sources: ["calls".into(), "truth".into()] }
    }
}

impl Evaluator {
    /// Counts every call, and takes it as right if it overlaps a true interval.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts only the calls with this name; and the same in the truth, if it uses the name.
    pub fn only(self, label: impl Into<String>) -> Self {
        Self { only: Some(label.into()), ..self }
    }

    /// Passes over shorter calls.
    pub fn min_length(self, min_length: usize) -> Self {
        Self { min_length, ..self }
    }

    /// Sets what a right call shares with a true interval.
    pub fn matching(self, rule: Match) -> Self {
        Self { rule, ..self }
    }

    /// Names the calls and the truth in messages, after their files say.
    pub fn sources(self, calls: impl Into<String>, truth: impl Into<String>) -> Self {
        Self { sources: [calls.into(), truth.into()], ..self }
    }

    /// Compares two sets of intervals. A set that labels every position would match everything, so it needs
    /// [`only`](Self::only).
    pub fn evaluate(&self, mut calls: Vec<Interval>, mut truth: Vec<Interval>) -> Result<Evaluation> {
        let mut notes = Vec::from_iter(note_on_sequences(&calls, &truth));
        for (intervals, source) in [&mut calls, &mut truth].into_iter().zip(&self.sources) {
            // Nothing can overlap an empty interval.
            let empty: Vec<Interval> = intervals.extract_if(.., |interval| interval.range.is_empty()).collect();
            if let Some(Interval { line, .. }) = empty.first() {
                notes
                    .push(format!("{source}: passed over {} empty interval(s), the first at line {line}", empty.len()));
            }
            if self.rule != Match::Overlap && intervals.iter().any(|interval| interval.strand.is_none()) {
                notes.push(format!("{source}: an interval without a strand matches on either"));
            }
        }
        if let Some(label) = &self.only {
            keep_label(label, &mut calls, &mut truth)?;
        }
        self.refuse_whole_labellings(&calls, &truth)?;
        calls.retain(|call| call.range.len() >= self.min_length);
        let intervals = Agreement::of_intervals(&calls, &truth, self.rule);
        Ok(Evaluation { intervals, positions: Agreement::of_positions(&calls, &truth), notes })
    }

    fn refuse_whole_labellings(&self, calls: &[Interval], truth: &[Interval]) -> Result<()> {
        let (called, known) = (names_of(calls), names_of(truth));
        let has_background = self.only.is_none() && called.contains(BACKGROUND);
        // Features may touch, but then each has a name that no other has, and that the calls do not use.
        let truth_has_labels = known.len() < truth.len() || !known.is_disjoint(&called);
        let source = match &self.sources {
            [source, _] if has_background || is_tiling(calls) => source,
            [_, source] if truth_has_labels && is_tiling(truth) => source,
            _ => return Ok(()),
        };
        let remedy = Remedy::new("choose a label with ").option("only");
        let remedy = remedy.text(", or keep only the first three columns to count every interval");
        Err(Error::remediable(format!("{source}: it labels every position"), remedy).into())
    }
}

fn note_on_sequences(calls: &[Interval], truth: &[Interval]) -> Option<String> {
    let sequences: HashSet<&String> = truth.iter().map(|interval| &interval.sequence).collect();
    let (called, known) = (&calls.first()?.sequence, &truth.first()?.sequence);
    let share_none = !calls.iter().any(|call| sequences.contains(&call.sequence));
    share_none.then(|| format!("the two share no sequence: the calls name {called:?} and the truth {known:?}"))
}

fn keep_label(label: &str, calls: &mut Vec<Interval>, truth: &mut Vec<Interval>) -> Result<()> {
    let is_named = |interval: &Interval| interval.name.as_deref() == Some(label);
    if truth.iter().any(is_named) {
        truth.retain(is_named);
    } else if !calls.is_empty() && !calls.iter().any(is_named) {
        let mut names = Vec::from_iter(names_of(calls));
        names.sort_unstable();
        let remedy = Remedy::new("for ").option("only").text(", ").text(&suggestion(label, &names));
        return Err(Error::remediable(format!("nothing is named {label:?}"), remedy).into());
    }
    calls.retain(is_named);
    Ok(())
}

fn names_of(intervals: &[Interval]) -> HashSet<&str> {
    intervals.iter().filter_map(|interval| interval.name.as_deref()).collect()
}

/// Whether intervals of several names cover their sequences as a whole decoded path does: most of them start at 0,
/// or where one of another name ends. If names recur, a short gap may lie between, as between the rows of a table.
fn is_tiling(intervals: &[Interval]) -> bool {
    let names = names_of(intervals).len();
    let mut in_order = Vec::from_iter(intervals);
    in_order.sort_by_key(|interval| (&interval.sequence, interval.range.start));
    let follows = |before: &Interval, next: &Interval| {
        let longest_gap = if names < intervals.len() { before.range.len().max(next.range.len()) / 2 } else { 0 };
        let gap = next.range.start.checked_sub(before.range.end);
        before.sequence == next.sequence && before.name != next.name && gap.is_some_and(|gap| gap <= longest_gap)
    };
    let is_joined = |&at: &usize| in_order[at].range.start == 0 || at > 0 && follows(in_order[at - 1], in_order[at]);
    let has_strands = intervals.iter().any(|interval| interval.strand.is_some());
    !has_strands && names > 1 && 2 * (0..in_order.len()).filter(is_joined).count() > intervals.len()
}
