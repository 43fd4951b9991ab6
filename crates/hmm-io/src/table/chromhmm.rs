//! ChromHMM's binarised marks: a table with a fixed layout, which only fills in options that the user left open.

use super::request::Request;
use crate::error::Result;
use crate::input::Input;

/// Sets the options for one of ChromHMM's binarised files, and says whether it is one.
///
/// Its name ends in `_binary.txt`. The first line has the cell type and the chromosome, and the second the marks.
pub(super) fn recognise(input: &mut Input, request: &mut Request) -> Result<bool> {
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
