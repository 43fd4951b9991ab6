//! The labels of a batch's pieces, for training.

use std::collections::HashMap;

use hmm_model::Labels;

use crate::batch::Batch;
use crate::bed::Interval;
use crate::error::{Error, Place, Result, listed, quoted};

impl Batch {
    /// Labels from the [kept column](crate::TableOptions::keep) with this index. An empty cell, `NA` or `NaN`
    /// leaves its step unlabelled.
    pub fn labels_from_column(&self, kept: usize) -> Labels {
        let mut labels = Labels::new();
        for piece in self.pieces() {
            let cells = (0..piece.range.len()).map(|step| self.kept(piece, step).nth(kept));
            labels.push_partial(cells.map(|cell| cell.filter(|cell| !matches!(*cell, "" | "NA" | "NaN"))));
        }
        labels
    }

    /// Labels from the intervals of the BED file `file`: each one's name, or `unnamed` if it has none.
    /// Uncovered positions get the label `rest`, or none. Intervals on other sequences are passed over.
    pub fn labels_from_bed(
        &self,
        file: &str,
        intervals: &[Interval],
        unnamed: &str,
        rest: Option<&str>,
    ) -> Result<Labels> {
        let mut by_name: HashMap<&str, Vec<&Interval>> = HashMap::new();
        intervals.iter().for_each(|interval| by_name.entry(&interval.sequence).or_default().push(interval));
        let names = || (0..self.records()).map(|record| self.name(record));
        if !names().any(|name| by_name.contains_key(name)) {
            let problem = format!("no interval lies on a sequence of the input, which has {}", listed(names()));
            return Err(Error::content(file, Place::File, problem));
        }
        let mut records = Labels::new();
        for (record, name) in names().enumerate() {
            let (own, length) = (by_name.get(name).map_or(&[][..], Vec::as_slice), self.length(record));
            if let Some(interval) = own.iter().find(|interval| interval.range.end > length) {
                let (end, name) = (interval.range.end, quoted(name));
                let problem =
                    format!("the end {end} is past the {length} positions of {name}; is this the same assembly?");
                return Err(Error::content(file, Place::Line(interval.line), problem));
            }
            let labelled =
                own.iter().map(|interval| (interval.range.clone(), interval.name.as_deref().unwrap_or(unnamed)));
            let conflict = |error| Error::content(file, Place::Record(name.to_owned()), format!("{error}"));
            records.push_intervals(length, labelled, rest).map_err(conflict)?;
        }
        Ok(records.pieces(self.pieces().iter().map(|piece| (piece.record, piece.range.clone()))))
    }
}
