//! The starts of lines for consecutive positions, which differ in little but a digit.

use crate::line::{COPIED, Cells, Line, format_numbers};

/// The most characters that a number takes.
const LONGEST_NUMBER: usize = 24;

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
    /// The start of the next line, but for the last digit of each position. Copying text is slow just after a change.
    cells: Cells,
    /// The last digit of the last position.
    units: u8,
    /// For BED, the length of the last cell with its tab.
    end_length: Option<usize>,
}

impl NumberedLines {
    /// Rows of TSV that start with `name`, the number of a path if there is one, and the positions from `first` on.
    pub fn rows(name: &str, path: Option<usize>, first: usize) -> Self {
        let cells = Cells::new(|line| path.into_iter().fold(line.text(name), Line::count).count(first));
        Self { cells, units: (first % 10) as u8, end_length: None }
    }

    /// Lines of BED that start with `name` and the intervals of length 1 from `first` on.
    pub fn bed(name: &str, first: usize) -> Self {
        let cells = Cells::bed(|line| line.text(name).count(first).count(first + 1));
        let end_length = Some(itoa::Buffer::new().format(first + 1).len() + 1);
        Self { cells, units: ((first + 1) % 10) as u8, end_length }
    }

    /// Starts the next line.
    #[inline(always)]
    pub fn start<'a>(&mut self, buffer: &'a mut Vec<u8>) -> Line<'a> {
        _ = Line::new(buffer).cells(&self.cells);
        self.count_on(buffer);
        if self.end_length.is_some() { Line::bed(buffer) } else { Line::new(buffer) }
    }

    /// Writes whole lines, each with the next `width` of `numbers`. That is faster than a line at a time.
    pub fn write_numbers(&mut self, buffer: &mut Vec<u8>, width: usize, numbers: &[f64]) {
        // Writing into room that is there already keeps the buffer's length out of the loop.
        let mut end = buffer.len();
        let new_digits = numbers.len().max(1).ilog10() as usize + 1;
        let starts = numbers.len().div_ceil(width) * (self.cells.len() + 2 * new_digits);
        buffer.resize(end + starts + numbers.len() * (LONGEST_NUMBER + 1) + COPIED, 0);
        let text = &mut buffer[..];
        let mut column = 0;
        format_numbers::<32>(numbers.iter().copied(), |digits| {
            if column == 0 {
                self.cells.copy_to(&mut text[end..]);
                end += self.cells.len();
                self.count_on(&mut text[..end]);
            }
            copy_digits(digits, &mut text[end..][..digits.len()]);
            column = if column + 1 == width { 0 } else { column + 1 };
            text[end + digits.len()] = if column == 0 { b'\n' } else { b'\t' };
            end += digits.len() + 1;
        });
        buffer.truncate(end);
    }

    /// Sets the last digits of the cells that `text` ends with, and moves on to the next position.
    #[inline(always)]
    fn count_on(&mut self, text: &mut [u8]) {
        let (last, units) = (text.len() - 2, self.units);
        text[last] = b'0' + units;
        if let Some(end_length) = self.end_length {
            text[last - end_length] = if units == 0 { b'9' } else { b'0' + units - 1 };
        }
        self.units += 1;
        if units == 0 || units == 9 {
            self.carry();
        }
    }

    /// Carries into the tens of a position that has just ended in 9.
    fn carry(&mut self) {
        let last_tab = self.cells.len() - 1;
        if self.units == 10 {
            self.units = 0;
            let has_grown = next_ten(&mut self.cells, last_tab);
            self.end_length = self.end_length.map(|length| length + usize::from(has_grown));
        } else if let Some(end_length) = self.end_length {
            next_ten(&mut self.cells, last_tab - end_length);
        }
    }
}

/// Most numbers have over 16 characters. Those are copied as two parts that overlap, which spares a call.
#[inline(always)]
fn copy_digits(digits: &[u8], out: &mut [u8]) {
    let (Some(&head), Some(&tail)) = (digits.first_chunk::<16>(), digits.last_chunk::<16>()) else {
        return out.iter_mut().zip(digits).for_each(|(slot, digit)| *slot = *digit);
    };
    out[..16].copy_from_slice(&head);
    out[digits.len() - 16..].copy_from_slice(&tail);
}

/// Raises the number between two tabs, the second at `end`, to the next multiple of 10. Says whether it gained a digit.
fn next_ten(cells: &mut Cells, end: usize) -> bool {
    let text = cells.bytes_mut();
    let mut at = end - 1;
    text[at] = b'9';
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
