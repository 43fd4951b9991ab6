//! Estimates as a table for people to read.

use std::fmt;

use super::standard_errors::{Estimates, Quantity};

const HEADINGS: [&str; 10] =
    ["parameter", "state", "to", "column", "covariate", "estimate", "se", "lower", "upper", "note"];
/// The headings of the numbers, which are aligned to the right.
const NUMBERS: std::ops::Range<usize> = 5..9;

/// A row for each parameter, with four significant digits. Columns that would be empty are left out.
impl fmt::Display for Estimates {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows: Vec<[String; 10]> = self.quantities().iter().map(cells).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let filled = (0..HEADINGS.len()).filter(|&column| width(column) > 0);
        let widths: Vec<_> = filled.map(|column| (column, width(column).max(HEADINGS[column].len()))).collect();
        for row in [&HEADINGS.map(String::from)].into_iter().chain(&rows) {
            let padded = |&(column, width): &(usize, usize)| match NUMBERS.contains(&column) {
                true => format!("{:>width$}", row[column]),
                false => format!("{:<width$}", row[column]),
            };
            writeln!(out, "{}", widths.iter().map(padded).collect::<Vec<_>>().join("  ").trim_end())?;
        }
        self.note().iter().try_for_each(|note| writeln!(out, "note: {note}"))
    }
}

fn cells(quantity: &Quantity) -> [String; 10] {
    let Quantity { parameter, state, to, column, covariate, value, .. } = quantity;
    let [state, to, column, covariate] = [state, to, column, covariate].map(|name| name.clone().unwrap_or_default());
    let [lower, upper] = value.interval.map_or([None; 2], |ends| ends.map(Some));
    let numbers = [Some(value.estimate), value.error, lower, upper];
    let [estimate, error, lower, upper] = numbers.map(|number| number.map(rounded).unwrap_or_default());
    let note = value.caveat.map(|caveat| caveat.to_string()).unwrap_or_default();
    [parameter.clone(), state, to, column, covariate, estimate, error, lower, upper, note]
}

fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size @ 1e-4..1e9 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.3e}"),
    }
}
