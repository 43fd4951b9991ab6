//! Finding a table's header and its delimiter.

use std::collections::VecDeque;

use hmm_model::Alphabet;

use super::cells::{Cells, MAX_COLUMNS};
use super::columns::{Names, locate};
use super::numbers::{is_missing, is_number};
use super::{Decimal, TableOptions};
use crate::error::{Place, Result, quoted};
use crate::input::Input;

/// How far down a header is looked for.
const MOST_TITLE_LINES: usize = 1000;
const MOST_TITLE_BYTES: usize = 1 << 20;
/// Room for the most columns, with long names. Each delimiter is tried on such a line.
const LONGEST_HEADER: usize = 8 << 20;

/// A column to read.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    /// Without a name it is the column that is left over.
    pub name: Option<String>,
    pub numeric: bool,
}

/// What a reader needs of a table.
pub(crate) struct Request<'a> {
    pub columns: Vec<Wanted>,
    /// Whether a header with none of the names will do, if it has as many columns.
    pub or_in_order: bool,
    /// The symbols of the only column, if they are known and no other is allowed.
    pub alphabet: Option<&'a Alphabet>,
}

/// Where things are in a table.
#[derive(Debug, Default)]
pub(super) struct Layout {
    pub delimiter: u8,
    /// Up to the last column that has a name.
    pub names: Vec<String>,
    pub has_header: bool,
    pub wanted: Vec<usize>,
    pub by: Option<usize>,
    pub keep: Vec<usize>,
    /// Numbered lines that were read in the search, and belong to the data.
    pub data: VecDeque<(u64, Vec<u8>)>,
    pub notes: Vec<String>,
}

struct Search<'a> {
    input: &'a mut Input,
    options: &'a TableOptions,
    request: &'a Request<'a>,
    delimiter: Option<u8>,
    /// The names that mark the header.
    required: Vec<&'a str>,
    lines: VecDeque<(u64, Vec<u8>)>,
}

/// Reads as far as the header.
pub(super) fn find(input: &mut Input, options: &TableOptions, request: &Request) -> Result<Layout> {
    for _ in 0..options.skip {
        if input.line()?.is_none() {
            break;
        }
    }
    let named = request.columns.iter().filter(|_| !request.or_in_order);
    let named = named.filter_map(|wanted| wanted.name.as_ref().or(options.column.as_ref()));
    let required = named.chain(&options.by).chain(&options.keep).map(String::as_str).collect();
    let mut search = Search { input, options, request, delimiter: options.delimiter, required, lines: VecDeque::new() };
    let (line, mut layout) = search.layout()?;
    if layout.names.len() > MAX_COLUMNS {
        let problem = format!("the table passes the limit of {MAX_COLUMNS} columns; put each step in a row of its own");
        return Err(search.input.error(Place::Line(line), problem));
    }
    locate(&mut layout, options, request).map_err(|problem| search.input.error(Place::Line(line), problem))?;
    layout.data = search.lines;
    Ok(layout)
}

impl Search<'_> {
    /// The delimiter and the names, and the line that they come from.
    fn layout(&mut self) -> Result<(u64, Layout)> {
        let Some(first) = self.next_filled(0)? else {
            let what = if self.lines.len() < MOST_TITLE_LINES { "is empty" } else { "opens with too many empty lines" };
            return Err(self.input.error(Place::File, format!("the file {what}; a table needs a header and rows")));
        };
        self.lines.drain(..first);
        if let [b's', b'e', b'p', b'=', delimiter, ..] = self.lines[0].1[..]
            && self.lines[0].1[5..].iter().all(|&byte| byte == delimiter)
            && self.next_filled(1)?.is_some()
        {
            self.delimiter.get_or_insert(delimiter);
            self.lines.pop_front();
        }
        let (at, has_header) = if !self.options.names.is_empty() {
            let repeats_names = |name: (&[u8], &String)| name.0.eq_ignore_ascii_case(name.1.as_bytes());
            let repeats_names = self.cells(0).iter().zip(&self.options.names).all(repeats_names);
            (0, self.options.header.unwrap_or(repeats_names))
        } else if self.required.is_empty() || self.options.header == Some(false) {
            self.first_line_of_table()?
        } else {
            self.line_with_names()?
        };
        let (number, cells) = (self.lines[at].0, self.cells(at));
        let mut layout = Layout { delimiter: cells.delimiter(), has_header, ..Layout::default() };
        layout.names = match (&self.options.names[..], has_header) {
            ([], true) => cells.iter().take(cells.filled()).map(|name| String::from_utf8_lossy(name).into()).collect(),
            ([], false) => (1..=cells.filled()).map(|column| column.to_string()).collect(),
            (names, _) => names.to_vec(),
        };
        if self.lines.drain(..at).any(|(_, line)| !is_blank(&line) && !line.starts_with(b"#")) {
            layout.notes.push(format!("the table starts at line {number}; the text above it was passed over"));
        }
        if has_header {
            self.lines.pop_front();
        }
        Ok((number, layout))
    }

    /// The first line at or after `at` that is not blank.
    fn next_filled(&mut self, mut at: usize) -> Result<Option<usize>> {
        while at < MOST_TITLE_LINES {
            if at == self.lines.len() {
                if at > 1 && self.lines.iter().map(|line| line.1.len()).sum::<usize>() > MOST_TITLE_BYTES {
                    break;
                }
                let Some(line) = self.input.line()?.map(<[u8]>::to_vec) else { break };
                if line.len() > LONGEST_HEADER {
                    let problem = format!(
                        "a table's first lines pass the limit of {} MiB; is this the right file?",
                        LONGEST_HEADER >> 20
                    );
                    return Err(self.input.line_error(problem));
                }
                self.lines.push_back((self.input.line_number(), line));
            }
            if !is_blank(&self.lines[at].1) {
                return Ok(Some(at));
            }
            at += 1;
        }
        Ok(None)
    }

    /// A line under the delimiter that reveals the most required names, and then the most cells.
    fn cells(&self, at: usize) -> Cells {
        let line = &self.lines[at].1;
        let is_one_number = self.options.decimal == Some(Decimal::Comma) && is_number(line);
        if let Some(delimiter) = self.delimiter.or(is_one_number.then_some(b'\t')) {
            return Cells::of(line, delimiter);
        }
        // NumPy separates numbers by spaces. Elsewhere a space may stand inside a name or a number.
        if self.request.or_in_order
            && line
                .split(|&byte| byte == b' ')
                .all(|cell| !cell.contains(&b',') && (cell.is_empty() || is_number(cell)))
        {
            return Cells::of(line, b' ');
        }
        let names = self.options.names.len();
        let merit = |cells: &Cells| match names {
            0 => (self.found(cells), cells.len()),
            _ => (usize::from(cells.filled() == names), usize::from(line.contains(&cells.delimiter()) == (names > 1))),
        };
        let is_from_r = line.starts_with(b"\"") && memchr::memmem::find(line, b"\" \"").is_some();
        // Of equals the last wins, so a single column is read as if with tabs, and may hold commas.
        let choices = is_from_r.then_some(b' ').into_iter().chain(*b",;\t").map(|delimiter| Cells::of(line, delimiter));
        choices.max_by_key(merit).expect("there are choices")
    }

    fn found(&self, cells: &Cells) -> usize {
        let names = Names::new(cells.iter().map(String::from_utf8_lossy));
        self.required.iter().filter(|name| !names.matching(name).is_empty()).count()
    }

    fn is_numbers(&self, at: usize) -> bool {
        self.cells(at).iter().all(|cell| is_number(cell) || is_missing(cell))
    }

    /// Whether a line is the header that pandas gives to columns without names: 0, 1, ..., after an index or not.
    fn is_numbering(&self, at: usize) -> bool {
        let cells = self.cells(at);
        let names = cells.iter().skip(usize::from(cells.get(0).is_empty()));
        cells.len() > 1 && names.enumerate().all(|(column, name)| name == column.to_string().as_bytes())
    }

    fn is_symbol(&self, at: usize) -> bool {
        let cells = self.cells(at);
        let word = str::from_utf8(cells.get(0)).ok().filter(|_| cells.filled() == 1);
        self.request.alphabet.zip(word).is_some_and(|(alphabet, word)| alphabet.listed(word).is_some())
    }

    /// The first line with every required name, or else the one that comes nearest.
    fn line_with_names(&mut self) -> Result<(usize, bool)> {
        let (mut nearest, mut best, mut from) = (0, (0, 0), 0);
        while let Some(at) = self.next_filled(from)? {
            let cells = self.cells(at);
            let found = self.found(&cells);
            if found == self.required.len() {
                return Ok((at, true));
            }
            if self.is_numbers(at) {
                if best == (0, 0) {
                    return Ok((at, false));
                }
                break;
            }
            if (found, cells.filled()) > best && (found > 0 || !cells.raw().starts_with(b"#")) {
                (nearest, best) = (at, (found, cells.filled()));
            }
            from = at + 1;
        }
        Ok((nearest, true))
    }

    /// NumPy writes a header as a comment, with spaces by default. Passing over it would lose the states' order.
    fn takes_as_names_of_states(&mut self, at: usize) -> bool {
        if !self.request.or_in_order {
            return false;
        }
        let line = &self.lines[at].1;
        let line = line.strip_prefix(b"#").map_or(&line[..], <[u8]>::trim_ascii_start).to_vec();
        let words: Vec<&[u8]> = line.split(|byte| b",;\t ".contains(byte)).filter(|word| !word.is_empty()).collect();
        if words.len() != self.request.columns.len() {
            return false;
        }
        let names = Names::new(words.into_iter().map(String::from_utf8_lossy));
        if self.request.columns.iter().flat_map(|wanted| &wanted.name).any(|name| names.matching(name).is_empty()) {
            return false;
        }
        if !line.iter().any(|byte| b",;\t".contains(byte)) {
            self.delimiter.get_or_insert(b' ');
        }
        self.lines[at].1 = line;
        true
    }

    /// With no names to go by, a title is a comment, or is set off by a blank line from a second line of words.
    fn first_line_of_table(&mut self) -> Result<(usize, bool)> {
        let mut at = self.next_filled(0)?.unwrap_or(0);
        while !self.is_numbers(at) && !self.is_symbol(at) {
            if self.takes_as_names_of_states(at) {
                break;
            }
            let Some(next) = self.next_filled(at + 1)? else { break };
            let line = &self.lines[at].1;
            let any_word_is_data = self.request.alphabet.is_none() && !self.request.columns.iter().all(|c| c.numeric);
            let next_is_data =
                self.is_numbers(next) || self.is_symbol(next) || any_word_is_data && !line.contains(&b' ');
            let is_comment = line.starts_with(b"# ") && !self.is_symbol(next) || line.starts_with(b"##");
            if !is_comment && (next == at + 1 || next_is_data) {
                break;
            }
            at = next;
        }
        match self.options.header {
            Some(has_header) => Ok((at, has_header)),
            None if self.is_numbering(at) && self.cells(at).get(0).is_empty() => Ok((at, true)),
            None if self.is_numbers(at) && !self.is_numbering(at) => Ok((at, false)),
            None if self.is_numbering(at) || self.is_symbol(at) => {
                let (number, line) = &self.lines[at];
                let problem = "may be the header or the first row; say which with --header or --no-header";
                Err(self.input.error(Place::Line(*number), format!("{} {problem}", quoted(line))))
            }
            None => Ok((at, true)),
        }
    }
}

/// Whether a line has only delimiters, spaces and empty quotes.
fn is_blank(line: &[u8]) -> bool {
    line.split(|byte| b",;\t".contains(byte)).all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
        && !is_lone_mark(line)
}

/// Whether a line opens with a comma or semicolon that is a word of a corpus.
fn is_lone_mark(line: &[u8]) -> bool {
    matches!(line, [b',' | b';', b'\t', ..])
}
