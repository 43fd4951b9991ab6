//! Writing TSV, BED and bedGraph.

/// Copying this many bytes takes two instructions, where copying fewer takes a call.
pub(crate) const COPIED: usize = 32;

/// One line of tab-separated output, appended to a buffer cell by cell.
///
/// ```
/// let mut text = Vec::new();
/// hmm_io::Line::bed(&mut text).text("chr9").count(0).count(5).text("island").number(0.25).end();
/// assert_eq!(text, b"chr9\t0\t5\tisland\t0.25\n");
/// ```
#[must_use = "a line is finished by `end`"]
pub struct Line<'a> {
    buffer: &'a mut Vec<u8>,
    has_quoting: bool,
}

impl<'a> Line<'a> {
    /// Starts a row of TSV. Text that holds a quote, a tab or a line end is quoted, as in CSV.
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>) -> Self {
        Self { buffer, has_quoting: true }
    }

    /// Starts a line of BED or bedGraph. These have no quoting, so a tab or line end is written as `\t`, `\n` or `\r`.
    #[inline]
    pub fn bed(buffer: &'a mut Vec<u8>) -> Self {
        Self { buffer, has_quoting: false }
    }

    /// Adds text. A NUL in it, at which many readers stop, is written as `\0`.
    #[inline]
    pub fn text(self, text: &str) -> Self {
        if text.bytes().all(|byte| byte >= b' ' && byte != b'"') {
            return self.cell(text.as_bytes());
        }
        self.special_text(text)
    }

    #[cold]
    fn special_text(self, text: &str) -> Self {
        let mut text = text.replace('\0', "\\0");
        if !self.has_quoting {
            text = text.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r");
        } else if text.contains(['"', '\t', '\n', '\r']) {
            text = format!("\"{}\"", text.replace('"', "\"\""));
        }
        self.cell(text.as_bytes())
    }

    /// Adds several cells of text.
    pub fn texts(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        texts.into_iter().fold(self, |line, text| line.text(text.as_ref()))
    }

    /// Adds cells that were formatted before.
    #[inline(always)]
    pub fn cells(self, cells: &Cells) -> Self {
        let end = self.buffer.len() + cells.length;
        for chunk in cells.padded.as_chunks::<COPIED>().0 {
            self.buffer.extend_from_slice(chunk);
        }
        self.buffer.truncate(end);
        self
    }

    /// Adds a whole number.
    #[inline]
    pub fn count(self, count: usize) -> Self {
        self.cell(itoa::Buffer::new().format(count).as_bytes())
    }

    /// Adds a number with the fewest digits that read back to the same bits; log 0 is `-inf`.
    #[inline]
    pub fn number(self, number: f64) -> Self {
        self.numbers([number])
    }

    /// Adds several numbers.
    #[inline]
    pub fn numbers(self, numbers: impl IntoIterator<Item = f64>) -> Self {
        format_numbers::<4>(numbers, |digits| _ = Line { buffer: self.buffer, ..self }.cell(digits));
        self
    }

    /// Ends the line, which needs at least one cell.
    #[inline]
    pub fn end(self) {
        match self.buffer.last_mut() {
            Some(last @ b'\t') => *last = b'\n',
            _ => self.buffer.push(b'\n'),
        }
    }

    #[inline]
    fn cell(self, bytes: &[u8]) -> Self {
        self.buffer.extend_from_slice(bytes);
        self.buffer.push(b'\t');
        self
    }
}

/// Shows `write` the text of each number, as [`Line::number`] has it.
///
/// Digits that were just written are slow to copy, so `AHEAD` numbers are formatted before the first is shown.
#[inline]
pub(crate) fn format_numbers<const AHEAD: usize>(numbers: impl IntoIterator<Item = f64>, mut write: impl FnMut(&[u8])) {
    let mut numbers = numbers.into_iter();
    let mut buffers: [_; AHEAD] = std::array::from_fn(|_| zmij::Buffer::new());
    loop {
        let mut texts = [""; AHEAD];
        let mut count = 0;
        for (buffer, number) in buffers.iter_mut().zip(&mut numbers) {
            // Adding zero turns -0 into 0.
            texts[count] = buffer.format(number + 0.0);
            count += 1;
        }
        texts[..count].iter().for_each(|text| write(text.as_bytes()));
        if count < AHEAD {
            return;
        }
    }
}

/// Cells that many lines share, formatted once.
#[derive(Clone, Debug, Default)]
pub struct Cells {
    /// The text with a tab after each cell, filled up to a multiple of [`COPIED`].
    padded: Vec<u8>,
    length: usize,
}

impl Cells {
    /// The cells that `add` gives a row of TSV.
    pub fn new(add: impl FnOnce(Line<'_>) -> Line<'_>) -> Self {
        Self::of(true, add)
    }

    pub(crate) fn bed(add: impl FnOnce(Line<'_>) -> Line<'_>) -> Self {
        Self::of(false, add)
    }

    fn of(has_quoting: bool, add: impl FnOnce(Line<'_>) -> Line<'_>) -> Self {
        let mut padded = Vec::with_capacity(COPIED);
        let length = add(Line { buffer: &mut padded, has_quoting }).buffer.len();
        padded.resize(length.next_multiple_of(COPIED), 0);
        Self { padded, length }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.length
    }

    /// Writes them to the start of `text`, and may spoil up to [`COPIED`] bytes after them.
    #[inline(always)]
    pub(crate) fn copy_to(&self, text: &mut [u8]) {
        let Some((first, others)) = self.padded.split_first_chunk::<COPIED>() else { return };
        text[..COPIED].copy_from_slice(first);
        if !others.is_empty() {
            text[COPIED..][..others.len()].copy_from_slice(others);
        }
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.padded
    }

    #[cold]
    pub(crate) fn insert(&mut self, at: usize, byte: u8) {
        self.padded.insert(at, byte);
        self.length += 1;
        self.padded.resize(self.length.next_multiple_of(COPIED), 0);
    }
}
