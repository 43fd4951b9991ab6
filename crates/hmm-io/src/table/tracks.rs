//! Genomic formats that are tables with a fixed layout. Each only fills in options that the user left open.

use super::Coordinates;
use super::preamble::Preamble;
use super::request::Request;
use crate::error::{Error, Place, Result};
use crate::input::Input;

/// Sets the options for a bedGraph file, which is known by its extension or its `track` line.
pub(super) fn recognise_bedgraph(input: &mut Input, request: &mut Request) -> Result<()> {
    let has_extension = input.has_extension(&["bedgraph", "bdg", "bg"]);
    let may_have_track_line = matches!(input.buffered().first(), Some(b't' | b'b' | b'#'));
    let options = &request.options;
    if !(has_extension || may_have_track_line) || !options.names.is_empty() || options.header == Some(true) {
        return Ok(());
    }
    let mut preamble = Preamble::new(request, Some(b'\t'));
    let first = input.look_ahead(|input| {
        input.skip_to_line(options.skip as u64)?;
        preamble.next(input)
    });
    let is_track_line = |text: &[u8]| String::from_utf8_lossy(text).to_lowercase().contains("type=bedgraph");
    if !has_extension && !preamble.comments.iter().any(|(_, text)| is_track_line(text)) {
        return first.map(drop).or_else(Error::unless_content);
    }
    let Some(first) = first? else { return Ok(()) };
    let cells: Vec<&[u8]> = first.row.text.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty()).collect();
    if !matches!(cells[..], [_, start, _, _] if request.is_value(start)) {
        return Ok(());
    }
    if matches!(options.coordinates, Some(Coordinates::Bins(_))) {
        let problem = "a bedGraph file has coordinates of its own, and each line is one step; leave out --bin";
        return Err(input.error(Place::File, problem));
    }

    // The fourth column is the one that the model reads, whatever it calls it.
    let value = request.column_of(0).filter(|_| request.fields.len() == 1).unwrap_or("value").to_owned();
    let options = &mut request.options;
    if request.fields[0].name.is_none() {
        options.column = Some(value.clone());
    }
    options.names = vec!["chrom".to_owned(), "start".to_owned(), "end".to_owned(), value];
    options.coordinates.get_or_insert(Coordinates::Interval { start: "start".into(), end: "end".into() });
    if options.sequence.is_none() {
        options.by.get_or_insert("chrom".into());
    }
    Ok(())
}

/// Sets the options for one of ChromHMM's binarised files, and says whether it is one.
///
/// Its name ends in `_binary.txt`. The first line has the cell type and the chromosome, and the second the marks.
pub(super) fn recognise_chromhmm(input: &mut Input, request: &mut Request) -> Result<bool> {
    let options = &request.options;
    if !input.stem().ends_with("_binary") || options.skip > 0 || !options.names.is_empty() {
        return Ok(false);
    }
    let [title, marks, calls] = input.look_ahead(|input| {
        let mut line = || Ok(String::from_utf8_lossy(input.line()?.unwrap_or_default()).into_owned());
        Ok([line()?, line()?, line()?])
    })?;
    let has_marks = marks.split('\t').all(|mark| !request.is_value(mark.as_bytes()));
    let has_calls = calls.split('\t').all(|call| matches!(call, "0" | "1" | "2"));
    let [_, chromosome] = title.split('\t').collect::<Vec<_>>()[..] else { return Ok(false) };
    if !has_marks || !has_calls {
        return Ok(false);
    }
    let options = &mut request.options;
    options.skip = 1;
    options.na.push("2".to_owned());
    if options.by.is_none() {
        options.sequence.get_or_insert(chromosome.to_owned());
    }
    Ok(true)
}
