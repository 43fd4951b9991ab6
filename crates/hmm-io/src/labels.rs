//! The labels of a batch's pieces, for training.

use std::collections::HashMap;
use std::ops::Range;

use hmm_model::Labels;

use crate::batch::{Batch, Piece};
use crate::bed::Interval;
use crate::error::{Error, Place, Result, listed, quoted};

impl Batch {
    /// Labels from the intervals of the BED file `file`: each one's name, or `unnamed` if it has none.
    /// Uncovered positions get the label `rest`, or none. Intervals on other sequences are passed over.
    /// A row that has [coordinates](crate::TableOptions::coordinates) gets the label at its middle.
    pub fn labels_from_bed(
        &self,
        file: &str,
        intervals: &[Interval],
        unnamed: &str,
        rest: Option<&str>,
    ) -> Result<Labels> {
        self.require_stated_coordinates()?;
        let mut by_name: HashMap<&str, Vec<&Interval>> = HashMap::new();
        intervals.iter().for_each(|interval| by_name.entry(&interval.sequence).or_default().push(interval));
        let names = || (0..self.records()).map(|record| self.name(record));
        if !names().any(|name| by_name.contains_key(name)) {
            let problem = format!("no interval lies on a sequence of the input, which has {}", listed(names()));
            return Err(Error::content(file, Place::File, problem));
        }
        crate::bed::check_labels(file, intervals, names())?;
        let mut records = Labels::new();
        for ((record, name), pieces) in names().enumerate().zip(self.pieces_by_record()) {
            let of_record = by_name.get(name).map_or(&[][..], Vec::as_slice);
            let length = self.length(record);
            let labelled =
                of_record.iter().map(|interval| (interval.range.clone(), interval.name.as_deref().unwrap_or(unnamed)));
            let pushed = if self.has_coordinates() {
                let rows = self.pieces()[pieces].first().map(|piece| self.rows_within(piece, labelled));
                records.push_intervals(length, rows.unwrap_or_default(), rest)
            } else if let Some(interval) = of_record.iter().find(|interval| interval.range.end > length) {
                let end = interval.range.end;
                let problem = format!(
                    "the end {end} is past the {length} positions of {}; is this the same assembly?",
                    quoted(name)
                );
                return Err(Error::content(file, Place::Line(interval.line), problem));
            } else {
                records.push_intervals(length, labelled, rest)
            };
            pushed.map_err(|error| Error::content(file, Place::Record(name.to_owned()), error.to_string()))?;
        }
        Ok(records.pieces(self.pieces().iter().map(|piece| (piece.record, piece.range.clone()))))
    }

    /// Turns labelled intervals into the runs of rows whose middles they cover.
    fn rows_within<'a>(
        &self,
        piece: &Piece,
        intervals: impl Iterator<Item = (Range<usize>, &'a str)>,
    ) -> Vec<(Range<usize>, &'a str)> {
        let middle = |row: usize| {
            let interval = self.interval(piece, row..row + 1);
            interval.start + interval.len() / 2
        };
        // One row may lie inside another, so their middles need not be in order.
        let mut middles: Vec<(usize, usize)> = (0..piece.range.len()).map(|row| (middle(row), row)).collect();
        middles.sort_unstable();
        let first_from = |position: usize| middles.partition_point(|&(middle, _)| middle < position);
        let mut runs = Vec::new();
        for (range, label) in intervals {
            let covered = &middles[first_from(range.start)..first_from(range.end)];
            for run in covered.chunk_by(|row, next| row.1 + 1 == next.1) {
                runs.push((run[0].1..run[0].1 + run.len(), label));
            }
        }
        runs
    }
}
