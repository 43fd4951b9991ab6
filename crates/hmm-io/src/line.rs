//! Writing TSV, BED and bedGraph.

/// One line of tab-separated output, appended to a buffer cell by cell.
///
/// ```
/// let mut text = Vec::new();
/// hmm_io::Line::new(&mut text).text("chr9").count(0).count(5).text("island").number(0.25).end();
/// assert_eq!(text, b"chr9\t0\t5\tisland\t0.25\n");
/// ```
#[must_use = "a line is finished by `end`"]
pub struct Line<'a> {
    buffer: &'a mut Vec<u8>,
}

impl<'a> Line<'a> {
    /// Starts a line.
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>) -> Self {
        Self { buffer }
    }

    /// Adds text. A tab, line end or NUL in it is written as `\t`, `\n`, `\r` or `\0`, so that a row stays one
    /// line for `cut` and bedtools. Text that opens with a quote is quoted, or pandas and R would read past it.
    #[inline]
    pub fn text(self, text: &str) -> Self {
        let in_quotes = text.starts_with('"');
        if !in_quotes && text.bytes().all(|byte| byte >= b' ') {
            return self.cell(text.as_bytes());
        }
        let text = text.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r").replace('\0', "\\0");
        self.cell(if in_quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }.as_bytes())
    }

    /// Adds several cells of text.
    pub fn texts(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        texts.into_iter().fold(self, |line, text| line.text(text.as_ref()))
    }

    /// Adds a whole number.
    #[inline]
    pub fn count(self, count: usize) -> Self {
        self.cell(itoa::Buffer::new().format(count).as_bytes())
    }

    /// Adds a number with the fewest digits that read back to the same bits; log 0 is `-inf`.
    #[inline]
    pub fn number(self, number: f64) -> Self {
        // Adding zero turns -0 into 0.
        self.cell(zmij::Buffer::new().format(number + 0.0).as_bytes())
    }

    /// Adds several numbers.
    #[inline]
    pub fn numbers(self, numbers: impl IntoIterator<Item = f64>) -> Self {
        numbers.into_iter().fold(self, Self::number)
    }

    /// Ends the line, which needs at least one cell.
    #[inline]
    pub fn end(self) {
        self.buffer.pop_if(|last| *last == b'\t');
        self.buffer.push(b'\n');
    }

    #[inline]
    fn cell(self, bytes: &[u8]) -> Self {
        self.buffer.extend_from_slice(bytes);
        self.buffer.push(b'\t');
        self
    }
}
