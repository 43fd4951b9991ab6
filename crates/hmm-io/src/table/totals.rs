//! Knowing a row of totals by its label and its numbers.

use super::layout::Layout;
use super::split::Row;
use crate::reader::Content;

/// What the label of a row says that it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Summary {
    Sum,
    /// pandas' `All` is a sum or a mean.
    SumOrMean,
}

impl Summary {
    #[inline]
    fn named_by(cell: &[u8]) -> Option<Self> {
        if !matches!(cell.first()?.to_ascii_lowercase(), b't' | b's' | b'g' | b'a' | b'm') {
            return None;
        }
        let label = cell.strip_suffix(b":").unwrap_or(cell);
        let is_one_of = |labels: &[&str]| labels.iter().any(|known| label.eq_ignore_ascii_case(known.as_bytes()));
        if is_one_of(&["total", "totals", "subtotal", "grand total", "sum"]) {
            Some(Self::Sum)
        } else {
            is_one_of(&["all", "mean", "average"]).then_some(Self::SumOrMean)
        }
    }
}

/// The numbers of each field so far, to compare a labelled row with.
#[derive(Default)]
pub(super) struct Tallies {
    /// The places in a row where a label may stand.
    label_columns: Vec<usize>,
    of_table: Vec<Tally>,
    of_sequence: Vec<Tally>,
}

impl Tallies {
    pub fn new(layout: &Layout) -> Self {
        let fields = &layout.request.fields;
        let mut label_columns: Vec<usize> = layout.unread_columns().collect();
        if layout.request.reads_numbers() {
            // Where the symbols are yet to be found, a label would become one of them.
            let words =
                fields.iter().zip(&layout.columns.fields).filter(|(field, _)| matches!(field.content, Content::Words));
            label_columns.extend(words.map(|(_, column)| column + layout.shift));
        }
        let empty = vec![Tally::EMPTY; fields.len()];
        Self { label_columns, of_table: empty.clone(), of_sequence: empty }
    }

    #[inline]
    pub fn add(&mut self, field: usize, value: f64) {
        if !self.label_columns.is_empty() && !value.is_nan() {
            self.of_table[field].add(value);
            self.of_sequence[field].add(value);
        }
    }

    pub fn start_sequence(&mut self) {
        self.of_sequence.fill(Tally::EMPTY);
    }

    #[inline]
    pub fn label_of(&self, row: &Row) -> Option<Summary> {
        self.label_columns.iter().find_map(|&column| Summary::named_by(row.cell(column)))
    }

    /// Stops looking for labels where this row has one, since that column has such words as ordinary values.
    pub fn accept_label(&mut self, row: &Row) {
        self.label_columns.retain(|&column| Summary::named_by(row.cell(column)).is_none());
    }

    /// Whether the row's numbers are what its label says. A column may be left without a total.
    pub fn bear_out(&self, label: Summary, row: &Row, layout: &Layout) -> bool {
        let mut has_numbers = false;
        for (field, column) in layout.columns.fields.iter().enumerate() {
            let of_table = &self.of_table[field];
            let cell = String::from_utf8_lossy(row.cell(column + layout.shift));
            let Ok(value) = layout.numbers.clone().parse(&cell) else { continue };
            if of_table.count < 2 {
                continue;
            }
            let is_sum = of_table.has_sum(value, &cell) || self.of_sequence[field].has_sum(value, &cell);
            let is_mean = label == Summary::SumOrMean && (of_table.least..=of_table.greatest).contains(&value);
            if !(is_sum || is_mean || value.is_nan()) {
                return false;
            }
            has_numbers = true;
        }
        has_numbers
    }
}

#[derive(Clone, Copy)]
struct Tally {
    count: u64,
    sum: f64,
    least: f64,
    greatest: f64,
}

impl Tally {
    const EMPTY: Self = Self { count: 0, sum: 0.0, least: f64::INFINITY, greatest: f64::NEG_INFINITY };

    #[inline]
    fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
        self.least = self.least.min(value);
        self.greatest = self.greatest.max(value);
    }

    /// Whether `value`, written as `cell`, is the sum. A spreadsheet adds the numbers before it rounds them.
    fn has_sum(&self, value: f64, cell: &str) -> bool {
        let most_rounding = |decimals: usize| 0.5 * 0.1f64.powi(decimals as i32) * (self.count + 1) as f64;
        let rounding = match cell.rsplit_once(['.', ',']) {
            Some((_, fraction)) => most_rounding(fraction.len()),
            // Among many small counts, rounding alone would let any of them pass for the sum.
            None => most_rounding(0).min(0.25 * value.abs()),
        };
        let has_only_zeros = self.least == 0.0 && self.greatest == 0.0;
        self.count > 1 && !has_only_zeros && (value - self.sum).abs() <= rounding.max(0.02 * value.abs())
    }
}
