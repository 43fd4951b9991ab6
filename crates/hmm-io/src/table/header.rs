//! Finding where a table starts, and whether it has a header.

use super::bare_letters;
use super::columns::mentions;
use super::numbers::{digits, is_number};
use super::preamble::{Candidate, Preamble};
use super::request::Request;
use super::split::TableRow;
use crate::error::{Error, Place, Result, quoted};
use crate::input::Input;

/// Where the names of the columns come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A line that has the names that are asked for, or that the user calls the header.
    Line,
    /// The first line, taken for a header only because it does not look like a row.
    FirstLine,
    /// `--names`.
    Option,
    /// There are none, and the columns are numbered from 1.
    Numbers,
}

/// The top of a table.
pub(super) struct Header {
    /// Up to the last column that has a name.
    pub names: Vec<String>,
    pub source: Source,
    /// The header as written, or else the first row.
    pub row: TableRow,
    pub delimiter: u8,
    /// Whether a full line of names stands directly above it, as for pandas' columns of several levels.
    pub has_upper_level: bool,
    /// Whether text other than comments was passed over.
    pub has_title: bool,
    /// The last line before the rows.
    last_line: u64,
}

impl Header {
    /// Reads up to the first row.
    pub fn find(input: &mut Input, request: &Request) -> Result<Self> {
        input.skip_to_line(request.options.skip as u64)?;
        let declared = declared_delimiter(input)?;
        let preamble = Preamble::new(request, request.options.delimiter.or(declared));
        let mut search = Search { request, preamble, top: input.line_number() };
        let header = input.look_ahead(|input| search.header(input))?;
        input.skip_to_line(header.last_line)?;
        Ok(header)
    }

    /// The header of a format that has no line for it, and whose rows begin below `last_line`.
    pub fn implied(names: Vec<String>, delimiter: u8, last_line: u64) -> Self {
        let row = TableRow::default();
        Self { names, source: Source::Option, row, delimiter, has_upper_level: false, has_title: false, last_line }
    }

    fn from_line(line: Candidate, source: Source) -> Self {
        let Candidate { row, delimiter, .. } = line;
        let names = row.cells().take(row.filled()).map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        let last_line = row.line + row.text.iter().filter(|&&byte| byte == b'\n').count() as u64;
        Self { names, source, row, delimiter, has_upper_level: false, has_title: false, last_line }
    }

    /// Whether the columns have no names, or only the numbers that pandas gives them.
    pub fn is_nameless(&self) -> bool {
        self.source == Source::Numbers || self.source != Source::Option && is_pandas_numbering(&self.row)
    }
}

/// Consumes Excel's `sep=` line.
fn declared_delimiter(input: &mut Input) -> Result<Option<u8>> {
    match input.peek_line()?.as_deref() {
        Some([b's', b'e', b'p', b'=', delimiter, rest @ ..]) if rest.iter().all(|byte| byte == delimiter) => {
            input.line()?;
            Ok(Some(*delimiter))
        }
        _ => Ok(None),
    }
}

struct Search<'a> {
    request: &'a Request<'a>,
    preamble: Preamble<'a>,
    /// The last line that was skipped before the search.
    top: u64,
}

impl Search<'_> {
    fn header(&mut self, input: &mut Input) -> Result<Header> {
        let options = &self.request.options;
        let Some(first) = self.preamble.next(input)? else {
            return Err(input.error(
                Place::File,
                "the file is empty, or opens with too many empty lines and comments; a table needs a header and rows",
            ));
        };
        if !options.names.is_empty() {
            return Ok(self.with_given_names(first));
        }
        if options.header == Some(false) {
            return Ok(self.without_header(first));
        }
        bare_letters::refuse(input, self.request, &first)?;
        if !self.preamble.sought.is_empty()
            && let Some(header) = input.look_ahead(|input| self.by_names(input, &first))?
        {
            return Ok(header);
        }
        self.by_appearance(input, first)
    }

    fn with_given_names(&self, first: Candidate) -> Header {
        let options = &self.request.options;
        let is_name = |(cell, name): (&[u8], &String)| {
            cell.strip_prefix(b"#").unwrap_or(cell).eq_ignore_ascii_case(name.as_bytes())
        };
        let repeats_names = first.row.cells().zip(&options.names).all(is_name);
        let header = if options.header.unwrap_or(repeats_names) {
            Header::from_line(first, Source::Option)
        } else {
            self.without_header(first)
        };
        Header { names: options.names.clone(), source: Source::Option, ..header }
    }

    /// Empty lines above the first row are rows too, as they may be missing values.
    fn without_header(&self, first: Candidate) -> Header {
        let is_chosen_by_number = self.request.options.column.is_some();
        let width = if is_chosen_by_number { first.row.len() } else { first.row.filled() };
        let comments = self.preamble.comments.iter().map(|comment| comment.0);
        let last_line = comments.filter(|&line| line < first.row.line).max().unwrap_or(self.top);
        let names = (1..=width).map(|column| column.to_string()).collect();
        Header { names, last_line, ..Header::from_line(first, Source::Numbers) }
    }

    /// The first line that has the names that are asked for, or else the one that comes nearest.
    fn by_names(&mut self, input: &mut Input, first: &Candidate) -> Result<Option<Header>> {
        let required = self.request.required_names();
        let is_column_number = |name: &&str| name.parse().is_ok_and(|at| (1..=first.row.len()).contains(&at));
        if !required.is_empty() && required.iter().all(is_column_number) {
            return match self.request.options.header {
                None if first.found > 0 => Err(may_be_a_row(input, &first.row)),
                _ => Ok(None),
            };
        }
        let all = self.preamble.sought.len();
        if first.found < all
            && let Some(header) = self.comment_with_names(first)
        {
            return Ok(Some(header));
        }
        let mut nearest = Header::from_line(first.clone(), Source::Line);
        let mut most_found = first.found;
        let mut line = first.clone();
        // Log-likelihoods may lack the states' names, so `--by` and its like are enough to end the search.
        let enough = if required.is_empty() { all } else { required.len() };
        while most_found < enough && !self.request.is_values(&line.row) {
            let Some(next) = self.preamble.next(input)? else { break };
            let above = std::mem::replace(&mut line, next).row;
            let is_below_full_line = above.line + 1 == line.row.line && above.filled() == line.row.filled();
            if is_below_full_line && line.row.cells().any(is_number) {
                continue;
            }
            let is_wider = line.row.filled() > nearest.names.len() && !self.request.is_values(&line.row);
            if line.found > most_found || line.found == most_found && is_wider {
                most_found = line.found;
                nearest = Header::from_line(line.clone(), Source::Line);
                nearest.has_title = true;
                nearest.has_upper_level = is_below_full_line;
            }
        }
        let is_settled = most_found > 0 || !required.is_empty() && !self.request.is_values(&first.row);
        Ok(is_settled.then_some(nearest))
    }

    /// NumPy and BED-like files write the header as a comment. It must have a name for each cell of the first row.
    fn comment_with_names(&self, first: &Candidate) -> Option<Header> {
        let states = self.request.states();
        // Passing over a comment such as `# logp_b logp_a` would lose the order of the states.
        let mentions_states = |row: &TableRow| {
            let is_mentioned = |state| row.cells().any(|name| mentions(&String::from_utf8_lossy(name), state));
            !states.is_empty() && states.iter().copied().all(is_mentioned)
        };
        let has_names =
            |row: &TableRow| self.preamble.count_names(row) == self.preamble.sought.len() || mentions_states(row);
        let comments = self.preamble.comments.iter().rev();
        let mut readings = comments.flat_map(|(line, text)| self.preamble.split_comment(*line, text));
        let row = readings.find(|row| first.row.fits(row.filled()) && has_names(row))?;
        let header = Header::from_line(Candidate { row, ..first.clone() }, Source::Line);
        Some(Header { last_line: self.without_header(first.clone()).last_line, ..header })
    }

    /// With no names to go by, the first line is the header unless it holds values. A title needs an empty line below.
    fn by_appearance(&mut self, input: &mut Input, mut first: Candidate) -> Result<Header> {
        let mut has_title = false;
        while let Some(next) = self.line_below_title(input, &first.row)? {
            first = next;
            has_title = true;
        }
        let row = &first.row;
        let source = if self.request.options.header == Some(true) || is_pandas_header_with_index(row) {
            Source::Line
        } else if is_pandas_numbering(row) {
            return Err(may_be_a_row(input, row));
        } else if self.request.is_values(row) {
            return Ok(self.without_header(first));
        } else if row.filled() == 1 && (self.request.is_symbol(row.cell(0)) || !is_like_a_name(row.cell(0))) {
            return Err(may_be_a_row(input, row));
        } else {
            Source::FirstLine
        };
        Ok(Header { has_title, ..Header::from_line(first, source) })
    }

    /// The next candidate, if `row` is a title above it.
    fn line_below_title(&mut self, input: &mut Input, row: &TableRow) -> Result<Option<Candidate>> {
        let request = self.request;
        let is_data = |row: &TableRow| request.is_values(row) || request.is_symbol(row.cell(0));
        if is_data(row) {
            return Ok(None);
        }
        let Some(below) = input.peek_line()? else { return Ok(None) };
        // Where any word may be a value, only its spaces tell a title from a header above a missing value.
        let may_be_header = request.reads_any_word() && (!row.text.contains(&b' ') || below.contains(&b'"'));
        if may_be_header || !below.iter().all(|byte| b",;\t \"".contains(byte)) {
            return Ok(None);
        }
        Ok(self.preamble.next(input)?.filter(|next| !is_data(&next.row) || is_pandas_header_with_index(&next.row)))
    }
}

/// The error for a first line that has both readings.
pub(super) fn may_be_a_row(input: &Input, row: &TableRow) -> Error {
    let problem = "may be the header or the first row; say which with --header or --no-header";
    input.error(Place::Line(row.line), format!("{} {problem}", quoted(&row.text)))
}

/// Whether a row is the header that pandas gives to columns without names: 0, 1, …, after an index or not.
fn is_pandas_numbering(row: &TableRow) -> bool {
    let names = row.cells().take(row.filled()).skip(usize::from(row.cell(0).is_empty()));
    row.filled() > 0 && names.zip(0..).all(|(name, number)| digits(name) == Some(number))
}

/// The empty cell above the index settles that such a row is a header.
fn is_pandas_header_with_index(row: &TableRow) -> bool {
    is_pandas_numbering(row) && row.cell(0).is_empty()
}

/// A name opens with a letter. `12 kg`, `<5`, `#DIV/0!` and `inf` are more likely values that went wrong.
fn is_like_a_name(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let opens_like_a_name = text.starts_with(|first: char| first.is_alphabetic() || "_@%$[(#\u{fffd}".contains(first));
    let is_amount = !text.contains(char::is_alphabetic) && text.contains(char::is_numeric);
    opens_like_a_name && !is_amount && text.parse::<f64>().is_err() && !text.ends_with('!') && text != "#NAME?"
}
