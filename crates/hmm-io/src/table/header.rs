//! Finding a table's header, its delimiter and the columns that are asked for.

use std::collections::{HashMap, VecDeque};

use hmm_model::Alphabet;

use super::cells::{Cells, MAX_COLUMNS};
use super::numbers::{is_missing, is_number};
use super::{Decimal, TableOptions};
use crate::error::{Place, Result, listed, quoted};
use crate::input::Input;

/// How far down a header is looked for.
const MOST_TITLE_LINES: usize = 1000;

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
    search.locate(&mut layout).map_err(|problem| search.input.error(Place::Line(line), problem))?;
    layout.data = search.lines;
    Ok(layout)
}

impl Search<'_> {
    /// The delimiter and the names, and the line that they come from.
    fn layout(&mut self) -> Result<(u64, Layout)> {
        let Some(first) = self.next_filled(0)? else {
            return Err(self.input.error(Place::File, "the file is empty; a table needs a header and rows"));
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
                let Some(line) = self.input.line()?.map(<[u8]>::to_vec) else { break };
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
        // Of equals the last wins, so a single column is read as if with tabs, and may hold commas.
        let choices = [b',', b';', b'\t'].map(|delimiter| Cells::of(line, delimiter));
        choices.into_iter().max_by_key(merit).expect("there are three choices")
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

    /// With no names to go by, a title is a comment, or is set off by a blank line from a second line of words.
    fn first_line_of_table(&mut self) -> Result<(usize, bool)> {
        let mut at = self.next_filled(0)?.unwrap_or(0);
        while !self.is_numbers(at) && !self.is_symbol(at) {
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

    /// Fills in the places of the columns that are asked for.
    fn locate(&self, layout: &mut Layout) -> std::result::Result<(), String> {
        let (options, wanted) = (self.options, &self.request.columns);
        let is_named = layout.has_header || !options.names.is_empty();
        let names = Names::new(&layout.names);
        let column = |name: &String| match names.matching(name) {
            &[column] => Ok(column),
            [] if is_named => Err(format!(
                "there is no column {}; the header has {}. Rename a column, or give --names if there is no header, \
                 or --delimiter if cells are not separated by commas, tabs or semicolons",
                quoted(name),
                listed(&layout.names)
            )),
            [] => Err(format!("there is no header, and so no column {}; add one, or give --names", quoted(name))),
            _ => Err(format!("several columns are called {}; rename all but one", quoted(name))),
        };
        layout.by = options.by.as_ref().map(column).transpose()?;
        layout.keep = options.keep.iter().map(column).collect::<std::result::Result<_, _>>()?;

        let name_of = |wanted: &'_ Wanted| wanted.name.clone().or_else(|| options.column.clone());
        let is_absent = |wanted: &Wanted| name_of(wanted).is_none_or(|name| names.matching(&name).is_empty());
        let is_bare_column = !is_named && layout.names.len() == 1 && wanted.len() == 1;
        let in_order = is_bare_column || self.request.or_in_order && (!is_named || wanted.iter().all(is_absent));
        let places = wanted.iter().map(|wanted| name_of(wanted).filter(|_| !in_order).as_ref().map(column).transpose());
        let places = places.collect::<std::result::Result<Vec<Option<usize>>, _>>()?;

        let needed = if in_order { wanted.len() } else { usize::from(places.contains(&None)) };
        let mut spare: Vec<usize> = (0..layout.names.len()).filter(|&at| !layout.names[at].is_empty()).collect();
        for taken in [layout.by.into_iter().collect(), places.iter().flatten().copied().collect(), layout.keep.clone()]
        {
            if needed > 0 && spare.len() > needed {
                spare.retain(|at| !taken.contains(at));
            }
        }
        if needed > 0 && spare.len() != needed {
            let (count, all) = (layout.names.len(), listed(&layout.names));
            return Err(match (self.request.or_in_order, is_named) {
                (true, _) => format!("the table's columns are {all}; it needs one for each of the {needed} states"),
                (_, true) => {
                    format!("the table has the columns {all}; choose one with --column, or name it in the model")
                }
                (_, false) => format!(
                    "there is no header, and {count} columns; choose one by its number with --column, \
                     or give --decimal comma if the comma is a decimal mark"
                ),
            });
        }
        let place =
            |(at, place): (usize, &Option<usize>)| place.unwrap_or_else(|| spare[if in_order { at } else { 0 }]);
        layout.wanted = places.iter().enumerate().map(place).collect();
        Ok(())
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

/// A header's columns by name. An exact match wins over one in another case or with other marks between words.
struct Names {
    exact: HashMap<String, Vec<usize>>,
    folded: HashMap<String, Vec<usize>>,
}

impl Names {
    fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (mut exact, mut folded) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (column, name) in names.into_iter().enumerate() {
            let name = name.as_ref();
            exact.entry(name.to_owned()).or_default().push(column);
            // BED-like files and NumPy write the header as a comment.
            folded
                .entry(fold(name.strip_prefix('#').filter(|_| column == 0).unwrap_or(name)))
                .or_default()
                .push(column);
        }
        Self { exact, folded }
    }

    fn matching(&self, name: &str) -> &[usize] {
        self.exact.get(name).or_else(|| self.folded.get(&fold(name))).map_or(&[], Vec::as_slice)
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "_")
}
