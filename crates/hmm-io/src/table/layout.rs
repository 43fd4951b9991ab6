//! Everything about a table that its header and its first rows settle.

use super::columns::Columns;
use super::coordinates::{chromosome_column, suggested_columns};
use super::empty_rows::KeyColumns;
use super::header::{Header, Source};
use super::numbers::{Numbers, mark_shown_by};
use super::request::Request;
use super::split::{Splitter, TableRow};
use super::{Decimal, bedgraph, chromhmm, row_names};
use crate::error::{Error, Place, Result, quoted};
use crate::input::Input;
use crate::reader::{Content, Field};

/// The first rows are those within this many lines and bytes.
pub(super) const SAMPLE_LINES: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) struct Layout<'a> {
    pub request: Request<'a>,
    pub header: Header,
    pub columns: Columns,
    splitter: Splitter,
    /// Only for bedGraph: the splitter of lines without tabs.
    spaces: Option<Splitter>,
    /// Whether a row that is written as the header is must be that header again.
    has_distinct_header: bool,
    /// 1 if rows open with a name for which the header has no cell, and otherwise 0.
    pub shift: usize,
    pub numbers: Numbers,
    pub keys: KeyColumns,
    /// A column of chromosomes that `--by` should name, if the rows have coordinates.
    pub chromosome: Option<usize>,
    /// Why row numbers would pass for coordinates, and the remedy.
    pub unstated_coordinates: Option<String>,
    pub notes: Vec<String>,
}

impl<'a> Layout<'a> {
    /// Reads up to the first row.
    pub fn of_header(input: &mut Input, mut request: Request<'a>) -> Result<Self> {
        let implied_header = bedgraph::recognise(input, &mut request)?;
        let spaces = implied_header.as_ref().map(|_| Splitter::new(b' '));
        let is_chromhmm = chromhmm::recognise(input, &mut request)?;
        let header = implied_header.map_or_else(|| Header::find(input, &request), Ok)?;
        let line = header.row.line;
        let columns = Columns::locate(&header, &request).map_err(|problem| input.error(Place::Line(line), problem))?;

        let mut notes = Vec::new();
        if header.has_title {
            notes.push(format!("the table starts at line {line}; the text above it was passed over"));
        }
        let needs_bins = is_chromhmm && request.options.coordinates.is_none();
        let remedy = "ChromHMM's rows are bins, of a size that the file does not give; \
                      add it, as in --bin 200, or count rows with --at rows";
        let is_name = |column: &usize| {
            let name = header.row.cell(*column);
            !request.is_value(name) && !request.fields.iter().any(|field| is_symbol_of(field, name))
        };
        let is_written = matches!(header.source, Source::Line | Source::FirstLine);
        let has_distinct_header = is_written && header.names.len() > 1 && columns.fields.iter().any(is_name);
        let lacks_by = !columns.coordinates.is_empty() && columns.by.is_empty();
        Ok(Self {
            splitter: Splitter::new(header.delimiter),
            spaces,
            has_distinct_header,
            shift: 0,
            numbers: Numbers::default(),
            keys: KeyColumns::default(),
            chromosome: chromosome_column(&header.names).filter(|_| lacks_by),
            unstated_coordinates: needs_bins.then(|| remedy.to_owned()),
            notes,
            request,
            header,
            columns,
        })
    }

    /// The number of cells in a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.header.names.len() + self.shift
    }

    pub fn is_bedgraph(&self) -> bool {
        self.spaces.is_some()
    }

    /// Reads the next row, and returns `false` at the end.
    #[inline]
    pub fn read(&mut self, input: &mut Input, row: &mut TableRow) -> Result<bool> {
        let width = Some(self.width());
        match &mut self.spaces {
            Some(spaces) => bedgraph::read(input, [&mut self.splitter, spaces], row),
            None => self.splitter.read(input, width, row),
        }
    }

    /// Whether a row is the header again, as where two files were joined.
    #[inline]
    pub fn repeats_header(&self, row: &TableRow) -> bool {
        let is_header = || row.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&row.text) == self.header.row.text;
        self.has_distinct_header && row.text.last() == self.header.row.text.last() && is_header()
    }

    /// Looks ahead at the first rows. Of a live input, it waits only for one.
    pub fn study_first_rows(&mut self, input: &mut Input, is_live: bool) -> Result<()> {
        if self.is_bedgraph() {
            self.numbers.mark = self.request.options.decimal;
            return Ok(());
        }
        let mut sample = self.sample(input, is_live)?;
        let line = sample.first().map_or(0, |first| first.line);
        let doubt = |input: &Input, problem| input.error(Place::Line(line), problem);

        let after_names = row_names::delimiter_after_names(&self.header, &self.request, &sample);
        let has_row_names = match after_names.map_err(|problem| doubt(input, problem))? {
            Some(delimiter) => {
                self.splitter = Splitter::new(delimiter);
                true
            }
            None => row_names::has_row_names(&self.header, &self.request, self.splitter.delimiter(), &sample)
                .map_err(|problem| doubt(input, problem))?,
        };
        if has_row_names {
            self.shift = 1;
            sample = self.sample(input, is_live)?;
        }
        let has_index_name = row_names::opens_with_index_name(&self.header, &self.columns.fields, &sample);
        if has_index_name.map_err(|problem| doubt(input, problem))? {
            input.skip_to_line(sample.remove(0).line)?;
        }

        let options = &self.request.options;
        self.numbers = Numbers {
            mark: options.decimal.or_else(|| self.decimal_mark(&sample)),
            doubts_points: self.splitter.delimiter() == b';',
            allows_spaces: self.width() > 1 || options.row_names == Some(false),
        };
        self.keys = KeyColumns::new(self.unread_columns());
        for row in &sample {
            self.keys.observe(row, &self.request, &self.numbers);
        }
        if options.coordinates.is_none()
            && let Some(columns) = suggested_columns(&self.header.names, &sample, self.shift)
        {
            self.unstated_coordinates = Some(format!(
                "the table has coordinates of its own; use them with --at {}, or count rows with --at rows",
                columns.escape_debug()
            ));
        }
        if self.header_may_be_a_word() && sample.iter().any(|row| !self.request.is_values(row)) {
            let name = quoted(&self.header.names[0]);
            self.notes.push(format!("{name} was taken for the header; give --no-header if it is a value"));
        }
        Ok(())
    }

    /// Whether nothing but its place says that the first word of a single column is its name.
    #[inline]
    pub fn header_may_be_a_word(&self) -> bool {
        self.header.source == Source::FirstLine && self.width() == 1 && self.request.reads_any_word()
    }

    /// Whether a line below the header is a comment: it opens with `# `, and cannot be read as a row.
    #[inline]
    pub fn is_comment(&self, row: &TableRow) -> bool {
        if self.is_bedgraph() {
            return bedgraph::is_comment(&row.text);
        }
        if !row.text.starts_with(b"#") {
            return false;
        }
        let is_marked = row.text.starts_with(b"# ") && row.text.trim_ascii().len() > 1;
        let is_marked = is_marked || row.text.trim_ascii() == b"#" && self.request.reads_numbers();
        let has_numbers = || self.numeric_columns().all(|column| self.request.is_value(row.cell(column)));
        is_marked && !(self.width() > 1 && row.fits(self.width()) && has_numbers())
    }

    /// The first rows that have values. A row that cannot be split ends the sample, and is refused in its turn.
    fn sample(&mut self, input: &mut Input, is_live: bool) -> Result<Vec<TableRow>> {
        let mut sample = Vec::new();
        let mut bytes = 0;
        let width = Some(self.width());
        let outcome = input.look_ahead(|input| {
            for _ in 0..SAMPLE_LINES {
                let mut row = TableRow::default();
                let is_enough = bytes > SAMPLE_BYTES || is_live && !sample.is_empty() && !input.has_row();
                if is_enough || !self.splitter.read(input, width, &mut row)? {
                    break;
                }
                bytes += row.text.len();
                if !row.is_empty() && !self.is_comment(&row) {
                    sample.push(row);
                }
            }
            Ok(())
        });
        outcome.or_else(Error::unless_content)?;
        Ok(sample)
    }

    /// The mark that the numbers to be read show, or else that of the other columns of numbers.
    fn decimal_mark(&self, sample: &[TableRow]) -> Option<Decimal> {
        let cells = |column: usize| sample.iter().map(move |row| row.cell(column));
        let numbers = || self.numeric_columns().flat_map(cells).filter(|cell| !self.request.is_missing(cell));
        if let Some(mark) = numbers().find_map(mark_shown_by) {
            return Some(mark);
        }
        // `1,234` is always in doubt, but `1.234` only between semicolons.
        let doubts_points = self.splitter.delimiter() == b';';
        if !numbers().any(|cell| cell.contains(&b',') || doubts_points && cell.contains(&b'.')) {
            return None;
        }
        let is_numeric = |&column: &usize| cells(column).all(|cell| self.request.is_value(cell));
        self.unread_columns().filter(is_numeric).flat_map(cells).find_map(mark_shown_by)
    }

    /// The places in a row of the numbers to be read.
    fn numeric_columns(&self) -> impl Iterator<Item = usize> {
        let fields = self.request.fields.iter().zip(&self.columns.fields);
        fields
            .filter(|(field, _)| matches!(field.content, Content::Numbers(_) | Content::Times | Content::Any))
            .map(|(_, column)| column + self.shift)
    }

    /// The places in a row of the cells that the model does not read.
    pub fn unread_columns(&self) -> impl Iterator<Item = usize> + use<> {
        let mut is_read = vec![false; self.width()];
        for column in &self.columns.fields {
            is_read[column + self.shift] = true;
        }
        (0..is_read.len()).filter(move |&column| !is_read[column])
    }
}

fn is_symbol_of(field: &Field<'_>, cell: &[u8]) -> bool {
    matches!(field.content, Content::Symbols(alphabet) if alphabet.listed(&String::from_utf8_lossy(cell)).is_some())
}
