//! bedGraph, read strictly: four fields on each line, among comments and the lines of a genome browser.

use super::Coordinates;
use super::header::Header;
use super::numbers::is_number;
use super::request::Request;
use super::split::{Splitter, TableRow};
use crate::error::{Place, Result};
use crate::input::Input;

/// How many lines may stand above the first row of a file that is known by its `track` line.
const MOST_OPENING_LINES: usize = 1000;

/// Whether a line is a comment, or is addressed to a genome browser.
pub(super) fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.starts_with(b"browser ") || line.starts_with(b"track ") || line == b"track"
}

/// Reads the next line, split at its tabs, or if it has none, at its runs of spaces. Returns `false` at the end.
pub(super) fn read(input: &mut Input, [tabs, spaces]: [&mut Splitter; 2], row: &mut TableRow) -> Result<bool> {
    let Some(line) = input.line()? else { return Ok(false) };
    line.clone_into(&mut row.text);
    row.line = input.line_number();
    tabs.split_plainly(row);
    if row.len() == 1 {
        spaces.split_plainly(row);
        row.drop_empty_cells();
    }
    Ok(true)
}

/// Knows a bedGraph file by its extension or its `track` line. Sets the options that the user left open, and gives the
/// header that the format implies. A wiggle track is refused.
pub(super) fn recognise(input: &mut Input, request: &mut Request) -> Result<Option<Header>> {
    if !request.options.names.is_empty() || request.options.header == Some(true) {
        return Ok(None);
    }
    input.skip_to_line(request.options.skip as u64)?;
    let mut is_bedgraph = input.has_extension(&["bedgraph", "bdg", "bg"]);
    let (first_row, line_number) = input.look_ahead(|input| {
        for _ in 0..MOST_OPENING_LINES {
            let Some(line) = input.line()? else { break };
            if !is_comment(line) && !line.trim_ascii().is_empty() {
                return Ok((line.to_vec(), input.line_number()));
            }
            is_bedgraph |= String::from_utf8_lossy(line).to_lowercase().contains("type=bedgraph");
        }
        Result::Ok((Vec::new(), 0))
    })?;
    if first_row.starts_with(b"fixedStep chrom=") || first_row.starts_with(b"variableStep chrom=") {
        let problem = "this is a wiggle track; convert it to bedGraph, as wigToBigWig and bigWigToBedGraph do";
        return Err(input.error(Place::Line(line_number), problem));
    }
    // Under a header of names, the file is an ordinary table.
    let mut fields = first_row.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty());
    if !is_bedgraph || !fields.nth(1).is_some_and(is_number) {
        return Ok(None);
    }
    if matches!(request.options.coordinates, Some(Coordinates::Bins(_))) {
        let problem = "a bedGraph file has coordinates of its own, and each line is one step; leave out --bin";
        return Err(input.error(Place::File, problem));
    }

    // The fourth column is the one that the model reads, whatever it calls it.
    let value = request.column_of(0).filter(|_| request.fields.len() == 1).unwrap_or("value").to_owned();
    let options = &mut request.options;
    if request.fields[0].name.is_none() {
        options.column = Some(value.clone());
    }
    options.coordinates.get_or_insert(Coordinates::Interval { start: "start".into(), end: "end".into() });
    if options.sequence.is_none() {
        options.by.get_or_insert("chrom".into());
    }
    let names = vec!["chrom".to_owned(), "start".to_owned(), "end".to_owned(), value];
    Ok(Some(Header::implied(names, b'\t', input.line_number())))
}
