//! Comparisons as one table.

use std::fmt;

use super::{Comparison, Place};

/// One entry of a [`Report`]. It prints with every digit, and a missing one as `NA`.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// A name.
    Text(String),
    /// A whole number.
    Count(usize),
    /// A number of which every digit matters.
    Exact(f64),
    /// A time or an error, of which two digits are enough for people.
    Measured(f64),
    /// A name or a count that a strategy failed to give.
    Missing,
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => out.write_str(text),
            Self::Count(count) => write!(out, "{count}"),
            Self::Exact(number) | Self::Measured(number) => write!(out, "{number:?}"),
            Self::Missing => out.write_str("NA"),
        }
    }
}

impl Cell {
    /// The text for people, or none if there is nothing to say.
    fn brief(&self) -> Option<String> {
        match *self {
            Self::Missing => None,
            Self::Exact(number) | Self::Measured(number) if number.is_nan() => None,
            Self::Measured(0.0) => Some("0".to_owned()),
            Self::Measured(number) => Some(format!("{number:.1e}")),
            _ => Some(self.to_string()),
        }
    }
}

/// Comparisons as one table. It prints for people: aligned, and without the columns that say nothing.
#[derive(Clone, Debug)]
pub struct Report {
    /// The names of the columns.
    pub header: Vec<&'static str>,
    /// A row for each strategy of each comparison.
    pub rows: Vec<Vec<Cell>>,
}

impl Report {
    /// `locate` gives the name of a place's sequence, and its position there.
    pub fn new(comparisons: &[&Comparison], locate: impl Fn(Place) -> (String, usize)) -> Self {
        let count = |count: Option<usize>| count.map_or(Cell::Missing, Cell::Count);
        let mut report = Self { header: Vec::new(), rows: Vec::new() };
        for (comparison, row) in comparisons.iter().flat_map(|all| all.rows.iter().map(move |row| (all, row))) {
            let (sequence, position) = row.place.map(&locate).unzip();
            let columns = [
                ("strategy", Cell::Text(row.strategy.clone())),
                ("seconds", Cell::Measured(row.seconds)),
                ("log_likelihood", Cell::Exact(row.log_likelihood)),
                ("error", Cell::Measured(row.error)),
                ("posterior_error", Cell::Measured(row.posterior_error)),
                ("path_differences", count(row.path_differences)),
                ("spread", Cell::Measured(row.spread)),
                ("bytes", count(row.bytes)),
                ("status", Cell::Text(row.status.to_string())),
                ("position", count(position)),
                ("sequence", sequence.map_or(Cell::Missing, Cell::Text)),
                ("states", Cell::Count(comparison.states)),
                ("length", Cell::Count(comparison.length)),
                ("fallback_share", Cell::Measured(row.fallback_share)),
                ("cpu_seconds", Cell::Measured(row.cpu_seconds)),
            ];
            let (header, cells) = columns.into_iter().unzip();
            report.header = header;
            report.rows.push(cells);
        }
        report
    }

    /// Adds a column for each of some [`facts`](super::facts), which hold for every row.
    pub fn with_facts(mut self, facts: impl IntoIterator<Item = (&'static str, Cell)>) -> Self {
        for (name, value) in facts {
            self.header.push(name);
            self.rows.iter_mut().for_each(|row| row.push(value.clone()));
        }
        self
    }

    /// The name and the texts of a column, unless it says nothing.
    fn brief_column(&self, column: usize) -> Option<Vec<String>> {
        let cells: Vec<Option<String>> = self.rows.iter().map(|row| row[column].brief()).collect();
        let first = cells.iter().flatten().next()?;
        let says_something = match self.header[column] {
            "sequence" | "states" | "length" => cells.iter().flatten().any(|cell| cell != first),
            "fallback_share" => cells.iter().flatten().any(|cell| cell != "0"),
            _ => true,
        };
        let texts = cells.into_iter().map(|cell| cell.unwrap_or("-".to_owned()));
        says_something.then(|| [self.header[column].to_owned()].into_iter().chain(texts).collect())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<Vec<String>> = (0..self.header.len()).filter_map(|column| self.brief_column(column)).collect();
        let width = |column: &Vec<String>| column.iter().map(|cell| cell.chars().count()).fold(0, usize::max);
        let widths: Vec<usize> = columns.iter().map(width).collect();
        for row in 0..=self.rows.len() {
            for (at, (column, width)) in columns.iter().zip(&widths).enumerate() {
                let cell = &column[row];
                if at == 0 { write!(out, "{cell:width$}") } else { write!(out, "  {cell:>width$}") }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Report::new(&[self], |place| (place.sequence.to_string(), place.position)).fmt(out)
    }
}
