//! Reading BED.

mod fields;

use std::collections::HashSet;
use std::ops::Range;

use crate::error::{Error, Place, Result, quoted};
use crate::input::Input;
use fields::coordinate;

const NUMBERED_ROWS: &str = "leave out the column of row numbers (index=False in pandas, row.names=FALSE in R)";

/// A line of a BED file, or one of its blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The name of the sequence.
    pub sequence: String,
    /// 0-based and half-open.
    pub range: Range<usize>,
    /// The fourth column.
    pub name: Option<String>,
    /// `+` or `-`, if the sixth column gives one.
    pub strand: Option<char>,
    /// Where it stands in the file, for messages.
    pub line: u64,
}

/// Reads every interval, in the file's order. Comments, `track` and `browser` lines and a header are skipped.
/// A line of BED12 gives an interval for each block.
pub fn read_bed(mut input: Input) -> Result<Vec<Interval>> {
    let mut parser = Parser::default();
    loop {
        let number = input.line_number() + 1;
        let Some(line) = input.line()? else { break };
        parser.line(line, number).map_err(|problem| input.line_error(problem))?;
    }
    parser.finish().map_err(|(line, problem)| input.error(Place::Line(line), problem))
}

/// Checks that each interval of the file `file` labels some positions of just one of these records, or lies on none.
pub(crate) fn check_labels<'a>(
    file: &str,
    intervals: &[Interval],
    records: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let mut names = HashSet::new();
    let repeated: HashSet<&str> = records.filter(|name| !names.insert(*name)).collect();
    for interval in intervals.iter().filter(|interval| names.contains(&*interval.sequence)) {
        let problem = if repeated.contains(&*interval.sequence) {
            format!("several records have the same name, {}; give each its own", quoted(&interval.sequence))
        } else if interval.range.is_empty() {
            "the interval is empty, and labels nothing; remove it, or write position 5 as the start 4 and the end 5"
                .to_owned()
        } else {
            continue;
        };
        return Err(Error::content(file, Place::Line(interval.line), problem));
    }
    Ok(())
}

/// What a header says about the lines below it.
struct Header {
    line: u64,
    width: usize,
    /// It is `0 1 2`, as pandas heads unnamed columns.
    is_numbered: bool,
    /// It has a name for a column of row numbers, or leaves room for one.
    has_index: bool,
    /// Counted from the sequence's column.
    strand_column: Option<usize>,
}

impl Header {
    fn recognise(line: &str, fields: &[&str], number: u64) -> Option<Self> {
        let is_start = |name: &&str| name.to_ascii_lowercase().contains("start") || matches!(*name, "V2" | "X2");
        let is_numbered = fields.iter().enumerate().all(|(column, name)| *name == column.to_string());
        let start = if is_numbered { 1 } else { fields.iter().take(3).position(is_start).filter(|&at| at > 0)? };
        let end = fields.get(start + 1)?;
        (is_numbered || coordinate(end).is_none()).then(|| Self {
            line: number,
            width: fields.len(),
            is_numbered,
            has_index: start == 2 || line.starts_with('\t'),
            strand_column: fields[start - 1..].iter().position(|name| name.eq_ignore_ascii_case("strand")),
        })
    }

    /// Whether a line opens with its row number. R gives that column no name.
    fn numbers(&self, fields: &[&str]) -> bool {
        let is_number = |column: usize| fields.get(column).is_some_and(|field| coordinate(field).is_some());
        is_number(2) && is_number(3) && (self.has_index || fields.len() == self.width + 1 && is_number(0))
    }
}

#[derive(Default)]
struct Parser {
    intervals: Vec<Interval>,
    header: Option<Header>,
    /// Settled by the first interval.
    has_index: bool,
    /// The first line whose sixth field is no strand, with that field.
    other_than_strand: Option<(u64, String)>,
    /// Whether some sixth field is `+` or `-`.
    has_signs: bool,
}

impl Parser {
    fn line(&mut self, line: &[u8], number: u64) -> std::result::Result<(), String> {
        if matches!(line.trim_ascii(), [] | [b'#', ..]) {
            return Ok(());
        }
        let line = str::from_utf8(line).map_err(|_| "the line is not UTF-8; save the file as UTF-8")?;
        let mut words = line.split_whitespace();
        if matches!(words.next(), Some("track" | "browser")) && words.next().and_then(coordinate).is_none() {
            return Ok(());
        }
        let fields = fields::split(line);
        if self.intervals.is_empty() {
            match &self.header {
                Some(header) => self.has_index = header.numbers(&fields),
                None => {
                    self.header = Header::recognise(line, &fields, number);
                    if self.header.is_some() {
                        return Ok(());
                    }
                }
            }
        }
        match fields.get(usize::from(self.has_index)..) {
            Some(fields @ [_, _, _, ..]) => self.interval(fields, number),
            _ => Err(format!("{} is not BED, which has a sequence, a start and an end between tabs", quoted(line))),
        }
    }

    fn interval(&mut self, fields: &[&str], line: u64) -> std::result::Result<(), String> {
        let is_shifted = fields.len() > 3 && [0, 2, 3].iter().all(|&column| coordinate(fields[column]).is_some());
        let read = |what: &str, text: &str| {
            let remedy = if is_shifted { NUMBERED_ROWS } else { "write plain digits" };
            coordinate(text)
                .ok_or_else(|| format!("the {what} {} is not a whole number of 0 or more; {remedy}", quoted(text)))
        };
        let start = read("start", fields[1])?;
        let end = read("end", fields[2])?;
        if start > end {
            return Err(format!(
                "the start {start} is after the end {end}; swap them, and give the strand in column 6"
            ));
        }
        let name = fields.get(3).filter(|name| !matches!(**name, "" | ".")).map(|&name| name.to_owned());
        let strand = self.strand(fields, line);
        for range in fields::blocks(fields, start..end)? {
            self.intervals.push(Interval { sequence: fields[0].to_owned(), range, name: name.clone(), strand, line });
        }
        Ok(())
    }

    fn strand(&mut self, fields: &[&str], line: u64) -> Option<char> {
        let column = self.header.as_ref().and_then(|header| header.strand_column).unwrap_or(5);
        let field = *fields.get(column)?;
        let strand = fields::strand(field);
        self.has_signs |= matches!(field, "+" | "-");
        if strand.is_none() && self.other_than_strand.is_none() {
            self.other_than_strand = Some((line, quoted(field)));
        }
        strand.filter(|&strand| strand != '.')
    }

    /// Settles what only the whole file shows. An error comes with its line.
    fn finish(mut self) -> std::result::Result<Vec<Interval>, (u64, String)> {
        match self.other_than_strand {
            Some((line, field)) if self.has_signs => {
                return Err((line, format!("{field} is no strand; write +, - or a dot")));
            }
            // The column holds something else, so a 1 in it is no strand either.
            Some(_) => self.intervals.iter_mut().for_each(|interval| interval.strand = None),
            None => {}
        }
        let total = self.intervals.last().filter(|last| last.sequence.eq_ignore_ascii_case("total"));
        if let (Some(_), Some(total)) = (&self.header, total) {
            return Err((total.line, "this is a spreadsheet's row of totals; remove it".to_owned()));
        }
        match &self.header {
            Some(header) if header.is_numbered && self.intervals.iter().any(|interval| interval.sequence == "0") => {
                let problem = "this may be a header or an interval; remove it, or put a header of names above it";
                Err((header.line, problem.to_owned()))
            }
            None if may_have_row_numbers(&self.intervals) => Err((
                self.intervals[0].line,
                format!("the first column may be the sequence or a row number; add a header, or {NUMBERED_ROWS}"),
            )),
            _ => Ok(self.intervals),
        }
    }
}

/// Whether the lines read as well one column further on: as a row number, a chromosome's number, a start and an end.
fn may_have_row_numbers(intervals: &[Interval]) -> bool {
    let mut numbers = HashSet::new();
    let is_shifted = |interval: &Interval| {
        let is_new_number = coordinate(&interval.sequence).is_some_and(|number| numbers.insert(number));
        let could_be_end = interval.name.as_deref().and_then(coordinate).is_some_and(|end| end > interval.range.end);
        is_new_number && (1..100).contains(&interval.range.start) && could_be_end
    };
    !intervals.is_empty() && intervals.iter().all(is_shifted)
}
