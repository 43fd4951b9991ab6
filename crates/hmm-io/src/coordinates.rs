//! Where the steps of a batch lie on their sequences.

use std::ops::Range;

use crate::batch::{Batch, Piece};
use crate::error::{Error, Place, Result, quoted};
use crate::table::Coordinates;

/// The furthest coordinate. Doubles hold every whole number up to here, so one written as `1e+05` is exact.
pub(crate) const MAX_COORDINATE: f64 = 1e15;

impl Batch {
    /// The interval that some steps of a piece cover, from the first one's start to the last one's end, 0-based and
    /// half-open. Without [coordinates](crate::TableOptions::coordinates), each step is one position of its record.
    ///
    /// Panics if `steps` is empty or passes the end of the piece.
    #[inline]
    pub fn interval(&self, piece: &Piece, steps: Range<usize>) -> Range<usize> {
        let size = match self.coordinates {
            None | Some(Coordinates::Rows) => 1,
            Some(Coordinates::Bins(size)) => size.get(),
            Some(_) => {
                let intervals = &self.intervals[piece.start..][steps];
                return intervals[0].start..intervals[intervals.len() - 1].end;
            }
        };
        (piece.range.start + steps.start) * size..(piece.range.start + steps.end) * size
    }

    /// The intervals that some steps of a piece cover, without the gaps between them.
    pub fn covered(&self, piece: &Piece, mut steps: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let first = steps.next()?;
            if self.intervals.is_empty() {
                steps.start = steps.end;
                return Some(self.interval(piece, first..steps.end));
            }
            let intervals = &self.intervals[piece.start..];
            let mut joined = intervals[first].clone();
            while !steps.is_empty() && intervals[steps.start].start <= joined.end {
                joined.end = joined.end.max(intervals[steps.start].end);
                steps.start += 1;
            }
            Some(joined)
        })
    }

    /// The interval that holds every step of a record.
    pub fn extent(&self, record: usize) -> Range<usize> {
        match self.pieces.iter().find(|piece| piece.record == record) {
            Some(piece) if self.has_coordinates() => {
                let parts = self.covered(piece, 0..piece.range.len());
                parts.reduce(|all, next| all.start..next.end).unwrap_or_default()
            }
            _ => 0..self.length(record),
        }
    }

    /// Whether the steps have coordinates other than their numbers.
    pub fn has_coordinates(&self) -> bool {
        !matches!(self.coordinates, None | Some(Coordinates::Rows))
    }

    /// Refuses a table that has coordinates which no option names: in BED, its row numbers would pass for them.
    pub fn require_stated_coordinates(&self) -> Result<()> {
        match &self.unstated_coordinates {
            Some((file, problem)) => Err(Error::content(file, Place::File, problem)),
            None => Ok(()),
        }
    }

    /// Refuses bins that reach past the furthest coordinate.
    pub(crate) fn check_bins(&self) -> Result<()> {
        let Some(Coordinates::Bins(size)) = self.coordinates else { return Ok(()) };
        let is_too_long = |piece: &&Piece| piece.range.end as f64 * size.get() as f64 > MAX_COORDINATE;
        let Some(piece) = self.pieces.iter().find(is_too_long) else { return Ok(()) };
        let name = quoted(self.name(piece.record));
        let problem =
            format!("the bins of {name} pass the limit of {MAX_COORDINATE:e} positions; give a smaller --bin");
        Err(Error::content(self.file(piece.record), Place::File, problem))
    }
}
