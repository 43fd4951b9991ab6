//! The starts of lines for consecutive positions, which differ in little but a digit.

use crate::line::{Cells, Line};

/// Starts a line for each position of a sequence in turn. It counts on in the text, which is several times faster than
/// formatting the name and the position afresh.
///
/// ```
/// let mut text = Vec::new();
/// let mut lines = hmm_io::NumberedLines::bed("chr9", 8);
/// lines.start(&mut text).number(0.5).end();
/// lines.start(&mut text).number(0.25).end();
/// assert_eq!(text, b"chr9\t8\t9\t0.5\nchr9\t9\t10\t0.25\n");
/// ```
pub struct NumberedLines {
    /// The start of the next line.
    cells: Cells,
    /// For BED, the length of the last cell with its tab.
    end_length: Option<usize>,
}

impl NumberedLines {
    /// Rows of TSV that start with `name`, the number of a path if there is one, and the positions from `first` on.
    pub fn rows(name: &str, path: Option<usize>, first: usize) -> Self {
        let cells = Cells::new(|line| path.into_iter().fold(line.text(name), Line::count).count(first));
        Self { cells, end_length: None }
    }

    /// Lines of BED that start with `name` and the intervals of length 1 from `first` on.
    pub fn bed(name: &str, first: usize) -> Self {
        let cells = Cells::bed(|line| line.text(name).count(first).count(first + 1));
        Self { cells, end_length: Some(itoa::Buffer::new().format(first + 1).len() + 1) }
    }

    /// Starts the next line.
    #[inline(always)]
    pub fn start<'a>(&mut self, buffer: &'a mut Vec<u8>) -> Line<'a> {
        let line = if self.end_length.is_some() { Line::bed(buffer) } else { Line::new(buffer) }.cells(&self.cells);
        let last_tab = self.cells.len() - 1;
        let has_grown = increment(&mut self.cells, last_tab);
        if let Some(end_length) = &mut self.end_length {
            increment(&mut self.cells, last_tab - *end_length);
            *end_length += usize::from(has_grown);
        }
        line
    }
}

/// Adds 1 to the number before the tab at `end`, which also has a tab before it. Says whether it gained a digit.
#[inline(always)]
fn increment(cells: &mut Cells, end: usize) -> bool {
    let text = cells.bytes_mut();
    let mut at = end - 1;
    while text[at] == b'9' {
        text[at] = b'0';
        at -= 1;
    }
    let has_grown = text[at] == b'\t';
    if has_grown {
        cells.insert(at + 1, b'1');
    } else {
        text[at] += 1;
    }
    has_grown
}
