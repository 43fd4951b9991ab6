//! The lines at the top of a file, where the delimiter is not known yet.

use super::Decimal;
use super::columns::Names;
use super::numbers::is_number;
use super::request::Request;
use super::split::{LONGEST_HEADER, MAX_COLUMNS, Splitter, TableRow, too_many_columns};
use crate::error::Result;
use crate::input::Input;

/// How far down a header is looked for.
const MOST_LINES: usize = 1000;
const MOST_BYTES: usize = 1 << 20;

/// In order of preference. A single column is thus read as if with tabs, and may hold commas.
const DELIMITERS: [u8; 4] = [b'\t', b';', b',', b' '];

/// A line that may be the header or the first row, under the delimiter that suits it best.
#[derive(Clone)]
pub(super) struct Candidate {
    pub row: TableRow,
    pub delimiter: u8,
    /// How many of the sought names it has.
    pub found: usize,
}

/// A cursor that passes over empty lines and comments.
pub(super) struct Preamble<'a> {
    request: &'a Request<'a>,
    /// The names by which the header is known.
    pub sought: Vec<&'a str>,
    splitters: Vec<Splitter>,
    /// The comments passed so far: each one's line, and its text without the `#`.
    pub comments: Vec<(u64, Vec<u8>)>,
    lines: usize,
    bytes: usize,
}

impl<'a> Preamble<'a> {
    pub fn new(request: &'a Request<'a>, delimiter: Option<u8>) -> Self {
        let delimiters = delimiter.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        Self {
            request,
            sought: [request.required_names(), request.states()].concat(),
            splitters: delimiters.into_iter().map(Splitter::new).collect(),
            comments: Vec::new(),
            lines: 0,
            bytes: 0,
        }
    }

    /// Consumes up to the end of the next candidate. `None` at the end of the file, or too far down it.
    pub fn next(&mut self, input: &mut Input) -> Result<Option<Candidate>> {
        while self.lines < MOST_LINES && (self.bytes < MOST_BYTES || self.lines < 2) {
            let Some(line) = input.peek_line()? else { break };
            self.lines += 1;
            self.bytes += line.len();
            if line.len() > LONGEST_HEADER {
                input.line()?;
                let limit = LONGEST_HEADER >> 20;
                let problem = format!("a table's first lines pass the limit of {limit} MiB; is this the right file?");
                return Err(input.line_error(problem));
            }
            if self.is_comment(&line) {
                let text = line.iter().skip_while(|&&byte| byte == b'#' || byte == b' ');
                self.comments.push((input.line_number() + 1, text.copied().collect()));
            } else if !is_empty_line(&line) {
                return self.candidate(input).map(Some);
            }
            input.line()?;
        }
        Ok(None)
    }

    /// Every way to split a comment.
    pub fn split_comment(&self, line: u64, text: &[u8]) -> impl Iterator<Item = TableRow> {
        let delimiters = self.splitters.iter().map(Splitter::delimiter).take(1).chain(DELIMITERS);
        delimiters.map(move |delimiter| Splitter::new(delimiter).split_line(text, line))
    }

    /// How many of the sought names a row has.
    pub fn count_names(&self, row: &TableRow) -> usize {
        let names = Names::new(row.cells().map(String::from_utf8_lossy));
        self.sought.iter().filter(|name| !names.matching(name).is_empty()).count()
    }

    fn is_comment(&mut self, line: &[u8]) -> bool {
        let request = self.request;
        let is_browser_line = line.starts_with(b"browser position ") || line.starts_with(b"browser hide ");
        if is_browser_line || line.starts_with(b"track ") && line.contains(&b'=') {
            return true;
        }
        if !line.starts_with(b"#") {
            return false;
        }
        let first_cell = line.split(|byte| DELIMITERS.contains(byte)).next().unwrap_or_default();
        if request.is_missing(first_cell) || is_spreadsheet_error(first_cell) || request.is_symbol(line) {
            return false;
        }
        let width = request.options.names.len();
        if width > 1 {
            // With `--names`, the first row may open with `#`, as a word of a corpus does.
            let is_row = |row: TableRow| {
                row.len() == width && (!request.reads_numbers() || row.cells().any(|cell| request.is_value(cell)))
            };
            let is_only_choice = self.splitters.len() == 1;
            let splitters = self.splitters.iter_mut().filter(|one| is_only_choice || one.delimiter() != b' ');
            return !splitters.map(|splitter| splitter.split_line(line, 0)).any(is_row);
        }
        let could_be_a_word =
            request.reads_any_word() && self.sought.is_empty() || width == 1 && !request.reads_numbers();
        first_cell.len() < line.len() || !(could_be_a_word || request.options.header == Some(true))
    }

    /// Reads a row under each delimiter, and consumes the best reading.
    fn candidate(&mut self, input: &mut Input) -> Result<Candidate> {
        let width = Some(self.request.options.names.len()).filter(|&width| width > 0);
        let mut best = (0, None);
        for index in 0..self.splitters.len() {
            let Some(row) = self.splitters[index].peek(input, width)? else { continue };
            let merit = self.merit(input, index, &row)?;
            if merit > best.1 {
                best = (index, merit);
            }
        }
        let splitter = &mut self.splitters[best.0];
        let mut row = TableRow::default();
        splitter.read(input, width, &mut row)?;
        if row.len() > MAX_COLUMNS {
            return Err(too_many_columns(input, row.line));
        }
        Ok(Candidate { delimiter: splitter.delimiter(), found: self.count_names(&row), row })
    }

    /// How well a delimiter suits a line: whether it gives a row of the table, then its names, then its cells.
    fn merit(&mut self, input: &mut Input, index: usize, row: &TableRow) -> Result<Option<(bool, usize, usize)>> {
        let options = &self.request.options;
        let delimiter = self.splitters[index].delimiter();
        let is_values = self.request.is_values(row);
        if delimiter == b',' && options.decimal == Some(Decimal::Comma) && is_values && options.names.len() < 2 {
            return Ok(None);
        }
        if !options.names.is_empty() {
            let is_used = row.len() > 1;
            let fits = row.fits(options.names.len());
            return Ok(Some((fits, usize::from(is_used && (fits || options.names.len() > 1)), 0)));
        }
        let found = self.count_names(row);
        // Spaces also stand inside names and titles, so they need a sign that they separate cells.
        if delimiter == b' ' && !is_values {
            let is_from_r = row.opens_with_quote() && row.text.windows(3).any(|three| three == b"\" \"");
            if !is_from_r {
                let has_all_names = found > 0 && found == self.sought.len() && row.len() > 1;
                // Any other delimiter that shows the names is preferred.
                return Ok((has_all_names && self.row_follows(input, index, row.len())?).then_some((false, found, 0)));
            }
        }
        Ok(Some((is_values, found, row.len())))
    }

    /// Whether the line after the next one has this many cells, after a row name or not, and a number among them.
    fn row_follows(&mut self, input: &mut Input, index: usize, width: usize) -> Result<bool> {
        let next = input.look_ahead(|input| {
            input.line()?;
            self.splitters[index].peek(input, Some(width))
        })?;
        Ok(next.is_some_and(|row| (width..=width + 1).contains(&row.len()) && row.cells().any(is_number)))
    }
}

/// Whether a line has only delimiters, spaces and empty quotes.
pub(super) fn is_empty_line(line: &[u8]) -> bool {
    line.split(|byte| DELIMITERS.contains(byte)).all(|cell| matches!(cell, b"" | b"\"\""))
}

/// Such as `#DIV/0!` and `#NAME?`.
fn is_spreadsheet_error(cell: &[u8]) -> bool {
    matches!(cell, [b'#', b'A'..=b'Z', .., b'!' | b'?']) && !cell.iter().any(u8::is_ascii_lowercase)
}
