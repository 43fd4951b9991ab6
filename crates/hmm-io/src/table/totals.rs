//! Knowing a row of totals by its label.

use super::layout::Layout;
use super::split::TableRow;
use crate::reader::Content;

/// What the label of a row says that it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// `Total` or `Sum`, which may stand anywhere.
    Total,
    /// `All` or `Mean`, which are ordinary words too. They count only in a table's last row.
    Closing,
}

impl Label {
    #[inline]
    fn of(cell: &[u8]) -> Option<Self> {
        if !matches!(cell.first()?.to_ascii_lowercase(), b't' | b's' | b'g' | b'a' | b'm') {
            return None;
        }
        let label = cell.strip_suffix(b":").unwrap_or(cell);
        let is_one_of = |labels: &[&str]| labels.iter().any(|known| label.eq_ignore_ascii_case(known.as_bytes()));
        if is_one_of(&["total", "totals", "subtotal", "grand total", "sum"]) {
            Some(Self::Total)
        } else {
            is_one_of(&["all", "mean", "average"]).then_some(Self::Closing)
        }
    }
}

/// The places in a row where a label may stand.
#[derive(Default)]
pub(super) struct LabelColumns(Vec<usize>);

impl LabelColumns {
    pub fn new(layout: &Layout) -> Self {
        let mut columns: Vec<usize> = layout.unread_columns().collect();
        if layout.request.reads_numbers() {
            // Where the symbols are yet to be found, a label would become one of them.
            let fields = layout.request.fields.iter().zip(&layout.columns.fields);
            let words = fields.filter(|(field, _)| matches!(field.content, Content::Words));
            columns.extend(words.map(|(_, column)| column + layout.shift));
        }
        Self(columns)
    }

    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    #[inline]
    pub fn label_of<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> Option<Label> {
        self.0.iter().find_map(|&column| Label::of(cell(column)))
    }

    /// Stops looking for labels where this row has one, since that column has such words as ordinary values.
    pub fn accept_labels_of(&mut self, row: &TableRow) {
        self.0.retain(|&column| Label::of(row.cell(column)).is_none());
    }
}
