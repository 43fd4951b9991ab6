//! The results of a comparison, and their table.

use std::fmt;

use super::Operation;
use crate::PreciseLog;

/// Every strategy on one chain and one batch of sequences. It prints as an aligned table.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The number of states.
    pub states: usize,
    /// The number of observations in all sequences.
    pub length: usize,
    /// What was timed.
    pub operation: Operation,
    /// The true log-likelihood of all sequences together.
    pub reference: PreciseLog,
    /// A row for each strategy.
    pub rows: Vec<Row>,
}

impl Comparison {
    /// The row of a strategy.
    pub fn row(&self, strategy: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.strategy == strategy)
    }
}

/// What one strategy cost, and how wrong it was. What it failed to give is NaN or `None`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// Its name.
    pub strategy: String,
    /// The median time of the operation.
    pub seconds: f64,
    /// The interquartile range of that time.
    pub spread: f64,
    /// The median processor time of the operation, over all threads of the program.
    pub cpu_seconds: f64,
    /// The share of the timed operation's steps that the fallback took, and not the strategy itself.
    pub fallback_share: f64,
    /// The peak of the heap while a plan was made and ran the operation; see [`CountingAllocator`](crate::CountingAllocator).
    pub bytes: Option<usize>,
    /// Its log-likelihood of all sequences together.
    pub log_likelihood: f64,
    /// The absolute error of that.
    pub error: f64,
    /// The largest absolute error of a posterior.
    pub posterior_error: f64,
    /// The number of positions at which its most probable path is not the reference's.
    pub path_differences: Option<usize>,
    /// What happened to it.
    pub status: Status,
    /// Where that first happened.
    pub place: Option<Place>,
}

impl Row {
    pub(super) fn unmeasured(strategy: &str) -> Self {
        Self {
            strategy: strategy.to_owned(),
            seconds: f64::NAN,
            spread: f64::NAN,
            cpu_seconds: f64::NAN,
            fallback_share: f64::NAN,
            bytes: None,
            log_likelihood: f64::NAN,
            error: f64::NAN,
            posterior_error: f64::NAN,
            path_differences: None,
            status: Status::Ok,
            place: None,
        }
    }
}

/// What happened to a strategy. Its errors say whether it mattered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It kept every state that mattered. Rounding may still have made it inaccurate.
    Ok,
    /// Its guard fired, and its fallback took over.
    Fallback,
    /// It dropped a state, or all of them, and carried on.
    Underflow,
    /// Its numbers became infinite or NaN.
    Overflow,
    /// It returned an error, as a guard without a fallback does.
    Refused,
    /// It panicked.
    Panicked,
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(["ok", "fallback", "underflow", "overflow", "refused", "panicked"][*self as usize])
    }
}

/// An observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The index of its sequence in the batch.
    pub sequence: usize,
    /// Its position there, from 1.
    pub position: usize,
}

/// Comparisons as one table of text, whose first row is the header. It prints with its columns aligned.
#[derive(Clone, Debug)]
pub struct Report {
    /// The cells, row by row.
    pub rows: Vec<Vec<String>>,
}

impl Report {
    const HEADER: [&str; 15] = [
        "strategy",
        "seconds",
        "log_likelihood",
        "error",
        "posterior_error",
        "path_differences",
        "spread",
        "bytes",
        "status",
        "position",
        "sequence",
        "states",
        "length",
        "fallback_share",
        "cpu_seconds",
    ];

    /// With every digit, for programs. `locate` gives the name of a place's sequence, and its position there.
    pub fn exact(comparisons: &[&Comparison], locate: impl Fn(Place) -> (String, usize)) -> Self {
        Self::new(comparisons, locate, |number| format!("{number:?}"), "NA")
    }

    /// For people: times and errors have two digits, and columns that say nothing are left out.
    pub fn brief(comparisons: &[&Comparison], locate: impl Fn(Place) -> (String, usize)) -> Self {
        let short = |number: f64| match number {
            0.0 => "0".to_owned(),
            _ if number.is_nan() => "-".to_owned(),
            _ => format!("{number:.1e}"),
        };
        let Self { rows } = Self::new(comparisons, locate, short, "-");
        let says_something = |&column: &usize| {
            let mut cells = rows[1..].iter().map(|row| &row[column]).filter(|cell| *cell != "-");
            let first = cells.next();
            match Self::HEADER[column] {
                "sequence" | "states" | "length" => cells.any(|cell| Some(cell) != first),
                "fallback_share" => first.into_iter().chain(cells).any(|cell| cell != "0"),
                _ => first.is_some(),
            }
        };
        let kept: Vec<usize> = (0..Self::HEADER.len()).filter(says_something).collect();
        Self { rows: rows.iter().map(|row| kept.iter().map(|&column| row[column].clone()).collect()).collect() }
    }

    fn new(
        comparisons: &[&Comparison],
        locate: impl Fn(Place) -> (String, usize),
        number: impl Fn(f64) -> String,
        missing: &str,
    ) -> Self {
        let count = |count: Option<usize>| count.map_or(missing.to_owned(), |count| count.to_string());
        let mut rows = vec![Self::HEADER.map(str::to_owned).to_vec()];
        for (comparison, row) in comparisons.iter().flat_map(|all| all.rows.iter().map(move |row| (all, row))) {
            let (sequence, position) = row.place.map(&locate).unzip();
            rows.push(vec![
                row.strategy.clone(),
                number(row.seconds),
                if row.log_likelihood.is_nan() { number(f64::NAN) } else { format!("{:?}", row.log_likelihood) },
                number(row.error),
                number(row.posterior_error),
                count(row.path_differences),
                number(row.spread),
                count(row.bytes),
                row.status.to_string(),
                count(position),
                sequence.unwrap_or(missing.to_owned()),
                comparison.states.to_string(),
                comparison.length.to_string(),
                number(row.fallback_share),
                number(row.cpu_seconds),
            ]);
        }
        Self { rows }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in &self.rows {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                if column == 0 { write!(out, "{cell:width$}") } else { write!(out, "  {cell:>width$}") }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Report::brief(&[self], |place| (place.sequence.to_string(), place.position)).fmt(out)
    }
}
