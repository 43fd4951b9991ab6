//! What a picture of a sequence shows.

use std::ops::Range;

use markova::{Error, Observations};

/// One record, and how to show it.
///
/// Each piece is run whole, so a [`region`](Self::region) shows what decoding the whole record says about it.
#[derive(Clone, Debug)]
pub struct Track<'a> {
    pub(super) name: String,
    /// Each piece, with the step of the record at which it starts.
    pub(super) pieces: Vec<(usize, Observations<'a>)>,
    /// The positions that each step of the record covers, if they are not its number.
    pub(super) intervals: Option<Vec<Range<usize>>>,
    pub(super) region: Option<Range<usize>>,
    pub(super) only: Vec<String>,
    /// The title of the axis, and the text for each step of the record.
    pub(super) times: Option<(String, Vec<&'a str>)>,
}

impl<'a, T: Into<Observations<'a>>> From<T> for Track<'a> {
    fn from(sequence: T) -> Self {
        Self::new(sequence)
    }
}

impl<'a> Track<'a> {
    /// A record that is one sequence, or one tree.
    pub fn new(sequence: impl Into<Observations<'a>>) -> Self {
        Self::of_pieces([(0, sequence.into())])
    }

    /// A record that was cut at gaps, which stay blank. Each piece comes with the step at which it starts.
    pub fn of_pieces(pieces: impl IntoIterator<Item = (usize, Observations<'a>)>) -> Self {
        let pieces = pieces.into_iter().filter(|piece| piece.1.steps() > 0).collect();
        Self { name: "sequence".into(), pieces, intervals: None, region: None, only: Vec::new(), times: None }
    }

    /// Names the record, for the axis.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Draws each step over an interval of positions, 0-based and half-open. They must be sorted by their starts.
    pub fn coordinates(self, intervals: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self { intervals: Some(intervals.into_iter().collect()), ..self }
    }

    /// Draws only these positions, counted from 0.
    pub fn region(self, positions: Range<usize>) -> Self {
        Self { region: Some(positions), ..self }
    }

    /// Draws the posteriors of only these labels.
    pub fn only(self, labels: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { only: labels.into_iter().map(Into::into).collect(), ..self }
    }

    /// Labels the axis with a text for each step. Dates that begin with their year get ticks at round dates.
    pub fn time(self, title: impl Into<String>, cells: impl IntoIterator<Item = &'a str>) -> Self {
        Self { times: Some((title.into(), cells.into_iter().collect())), ..self }
    }

    /// The steps of the record, up to the end of its last piece.
    pub(super) fn steps(&self) -> usize {
        self.pieces.iter().map(|(start, piece)| start + piece.steps()).max().unwrap_or(0)
    }

    /// The positions that some steps of the record cover. There must be at least one step.
    pub(super) fn interval(&self, steps: Range<usize>) -> Range<usize> {
        match &self.intervals {
            Some(intervals) => intervals[steps.start].start..intervals[steps.end - 1].end,
            None => steps,
        }
    }

    /// The positions that are drawn.
    pub(super) fn drawn(&self) -> Range<usize> {
        let whole = || match self.intervals.as_deref() {
            Some(all @ [first, ..]) => first.start..all.iter().map(|interval| interval.end).fold(0, usize::max),
            _ => 0..self.steps(),
        };
        self.region.clone().unwrap_or_else(whole)
    }

    pub(super) fn observations(&self) -> impl Iterator<Item = Observations<'a>> {
        self.pieces.iter().map(|piece| piece.1)
    }

    /// Turns an error about a piece into one about the record.
    pub(super) fn blame(&self, error: Error) -> Error {
        match error.sequence() {
            Some(piece) => error.relocated(0, self.pieces[piece].0),
            None => error,
        }
    }
}
