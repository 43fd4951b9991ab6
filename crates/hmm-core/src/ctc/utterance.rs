//! What is aligned: a network's scores for each frame, and the symbols that were said.

use std::ops::Range;

use crate::emissions::Likelihoods;
use crate::error::{Error, Result, require};

/// A network's output, in either precision.
#[derive(Clone, Copy, Debug)]
pub enum Scores<'a> {
    /// Single precision. Sums are taken in double precision all the same.
    Single(&'a [f32]),
    /// Double precision.
    Double(&'a [f64]),
}

impl<'a> From<&'a [f32]> for Scores<'a> {
    fn from(values: &'a [f32]) -> Self {
        Self::Single(values)
    }
}

impl<'a> From<&'a [f64]> for Scores<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::Double(values)
    }
}

impl Scores<'_> {
    fn len(self) -> usize {
        match self {
            Self::Single(values) => values.len(),
            Self::Double(values) => values.len(),
        }
    }
}

/// The log probability of each symbol at each frame. Rows need not be normalised, and −∞ rules a symbol out.
#[derive(Clone, Copy, Debug)]
pub struct Frames<'a> {
    scores: Scores<'a>,
    symbols: usize,
    count: usize,
    /// How far apart the rows of neighbouring frames begin.
    stride: usize,
}

impl<'a> Frames<'a> {
    /// From `scores[frame * symbols + symbol]`.
    pub fn new(symbols: usize, scores: impl Into<Scores<'a>>) -> Result<Self> {
        let scores = scores.into();
        let values = scores.len();
        require!(
            symbols > 0 && values.is_multiple_of(symbols),
            "frames: {values} scores are not whole rows of {symbols} symbols"
        );
        Self::strided(symbols, values / symbols, symbols, scores)
    }

    /// From `scores[frame * stride + symbol]` for `count` frames, as one sequence lies within a padded batch.
    pub fn strided(symbols: usize, count: usize, stride: usize, scores: impl Into<Scores<'a>>) -> Result<Self> {
        let scores = scores.into();
        let needed = count.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(symbols));
        require!(
            symbols > 0 && needed <= scores.len(),
            "frames: {} scores are too few for {count} rows of {symbols} symbols",
            scores.len()
        );
        let frames = Self { scores, symbols, count, stride };
        match scores {
            Scores::Single(values) => frames.check(values)?,
            Scores::Double(values) => frames.check(values)?,
        }
        Ok(frames)
    }

    fn check<F: Copy + Into<f64>>(&self, values: &[F]) -> Result<()> {
        let is_log = |log: f64| (log.abs() <= Likelihoods::MAX_LOG) | (log == f64::NEG_INFINITY);
        for frame in 0..self.count {
            let mut logs = values[frame * self.stride..][..self.symbols].iter().map(|&log| log.into());
            // Without an early exit, the first loop vectorises.
            if !logs.clone().fold(true, |all, log| all & is_log(log)) {
                let symbol = logs.position(|log| !is_log(log)).unwrap_or(0);
                let log = self.log(frame, symbol as u32);
                let cause = format!("the score of symbol {symbol} is {log:e}; give log probabilities, with -inf for 0");
                return Err(Error::BadSource { sequence: 0, position: frame + 1, cause });
            }
        }
        Ok(())
    }

    /// Whether every frame holds probabilities that sum to 1, where their logs were meant.
    pub(super) fn lack_logs(&self) -> bool {
        let is_distribution = |frame: usize| {
            let mut values = (0..self.symbols as u32).map(|symbol| self.log(frame, symbol));
            (values.clone().sum::<f64>() - 1.0).abs() < 0.01 && values.all(|value| value >= 0.0)
        };
        self.count > 0 && (0..self.count).all(is_distribution)
    }

    /// The number of frames.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of symbols, the blank among them.
    pub fn symbols(&self) -> usize {
        self.symbols
    }

    /// The score of one symbol at one frame.
    #[inline]
    pub fn log(&self, frame: usize, symbol: u32) -> f64 {
        let at = frame * self.stride + symbol as usize;
        match self.scores {
            Scores::Single(values) => values[at].into(),
            Scores::Double(values) => values[at],
        }
    }

    /// Copies one symbol's scores from frame `first` on, until `out` is full.
    pub(super) fn copy_column(&self, symbol: u32, first: usize, out: &mut [f64]) {
        fn copy<F: Copy + Into<f64>>(values: &[F], stride: usize, out: &mut [f64]) {
            out.iter_mut().enumerate().for_each(|(frame, slot)| *slot = values[frame * stride].into());
        }
        let start = first * self.stride + symbol as usize;
        match self.scores {
            Scores::Single(values) => copy(values.get(start..).unwrap_or_default(), self.stride, out),
            Scores::Double(values) => copy(values.get(start..).unwrap_or_default(), self.stride, out),
        }
    }
}

/// Frames, and the symbols that they are to spell.
///
/// The chain is made of *slots*. Each has a state for a blank, and then a state for a label. Two equal symbols must
/// have a blank between them. That blank gets a slot as a label, and the blank states on both its sides are closed.
/// So every target has the same edges, and differs only in what its states emit.
#[derive(Clone, Debug)]
pub struct Utterance<'a> {
    pub(super) frames: Frames<'a>,
    pub(super) blank: u32,
    /// The label of each slot but the last, which has only the blank that ends every path.
    pub(super) labels: Vec<u32>,
}

impl<'a> Utterance<'a> {
    /// Checks that `blank` and the symbols of `target` are columns of the frames, and that the target has no blank.
    pub fn new(frames: Frames<'a>, target: &[u32], blank: u32) -> Result<Self> {
        let last = frames.symbols - 1;
        require!(blank as usize <= last, "the blank is {blank}, but the frames have the symbols 0 to {last}");
        let mut labels = Vec::with_capacity(target.len());
        for (place, &symbol) in (1..).zip(target) {
            require!(
                symbol as usize <= last,
                "symbol {place} of the target is {symbol}, but the frames have the symbols 0 to {last}"
            );
            require!(symbol != blank, "symbol {place} of the target is the blank, {blank}; leave blanks out of it");
            if labels.last() == Some(&symbol) {
                labels.push(blank);
            }
            labels.push(symbol);
        }
        Ok(Self { frames, blank, labels })
    }

    /// The utterance with one more `symbol` at the end of its target, unless the target is empty or ends with it.
    pub fn closed_by(&self, symbol: u32) -> Option<Self> {
        let is_open = self.labels.last().is_some_and(|&last| last != symbol);
        let is_label = symbol != self.blank && (symbol as usize) < self.frames.symbols;
        (is_open && is_label).then(|| Self { labels: [&self.labels[..], &[symbol]].concat(), ..*self })
    }

    /// The frames.
    pub fn frames(&self) -> &Frames<'a> {
        &self.frames
    }

    /// The fewest frames that can spell the target: one for each symbol, and one between any two that are equal.
    pub fn fewest_frames(&self) -> usize {
        self.labels.len()
    }

    pub(super) fn slots(&self) -> usize {
        self.labels.len() + 1
    }

    /// The slots that the start can have reached by `frame`, and that can still reach the end.
    pub(super) fn reachable(&self, frame: usize) -> Range<usize> {
        self.labels.len().saturating_sub(self.frames.count - frame)..self.slots().min(frame + 1)
    }

    /// What a state emits, unless it is closed.
    pub(super) fn symbol(&self, state: State) -> Option<u32> {
        let label = self.labels.get(state.slot).copied();
        if state.is_label {
            return label;
        }
        let label_before = state.slot.checked_sub(1).and_then(|before| self.labels.get(before).copied());
        let is_open = state.slot < self.slots() && label != Some(self.blank) && label_before != Some(self.blank);
        is_open.then_some(self.blank)
    }

    /// The state that every path moves into after the last frame.
    pub(super) fn end(&self) -> State {
        State { slot: self.labels.len(), is_label: false }
    }
}

/// A state of the whole chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct State {
    pub slot: usize,
    pub is_label: bool,
}
