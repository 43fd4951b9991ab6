//! The names that R and pandas give to rows, where the header has no cell for them.

use std::collections::HashSet;

use super::Decimal;
use super::header::{Header, Source};
use super::numbers::{digits, is_number};
use super::request::Request;
use super::split::{Splitter, TableRow};
use crate::error::quoted;

/// An error is the cause and the remedy, for the first row.
type Decided<T> = Result<T, String>;

/// The header of a single column shows no delimiter. Finds the one after the row names, if the rows have any.
pub(super) fn delimiter_after_names(header: &Header, request: &Request, sample: &[TableRow]) -> Decided<Option<u8>> {
    let options = &request.options;
    if header.row.len() > 1 || options.delimiter.is_some() || options.row_names == Some(false) || sample.is_empty() {
        return Ok(None);
    }
    for delimiter in [b';', b' ', b','] {
        let mut splitter = Splitter::new(delimiter);
        let mut split = |row: &TableRow| Some(splitter.split_whole(row, 2)).filter(|row| row.len() == 2);
        let Some(rows) = sample.iter().map(&mut split).collect::<Option<Vec<TableRow>>>() else { continue };
        if options.row_names == Some(true) || is_quoted_name(&rows) {
            return Ok(Some(delimiter));
        }
        let is_decimal_mark = delimiter == b',' && options.decimal == Some(Decimal::Comma);
        let is_in_header = header.source != Source::Option && header.row.cell(0).contains(&delimiter);
        let is_named_number = |row: &TableRow| !is_number(row.cell(0)) && request.is_value(row.cell(1));
        let are_named_numbers = delimiter != b' ' && request.reads_numbers() && rows.iter().all(is_named_number);
        if is_decimal_mark || is_in_header || !(are_row_numbers(&rows) || are_named_numbers && are_distinct(&rows)) {
            continue;
        }
        let is_one_value = |row: &TableRow| {
            let grouped = String::from_utf8_lossy(row.cell(0)).replace(' ', "\u{a0}");
            is_number(grouped.as_bytes()) || request.reads_any_word() || request.is_symbol(row.cell(0))
        };
        if !sample.iter().all(is_one_value) {
            return Ok(Some(delimiter));
        }
        let name = if delimiter == b' ' { "space".to_owned() } else { format!("'{}'", char::from(delimiter)) };
        let as_one = if delimiter == b',' && request.reads_numbers() { "--decimal comma" } else { "--no-row-names" };
        return Err(format!(
            "{} may be a row's number and its value, or one value; say which with --row-names (or --delimiter {name}), \
             or with {as_one}",
            quoted(&sample[0].text)
        ));
    }
    Ok(None)
}

/// Whether each row opens with a name: it has one cell more than the header, and no two rows open alike.
pub(super) fn has_row_names(header: &Header, request: &Request, delimiter: u8, sample: &[TableRow]) -> Decided<bool> {
    if let Some(answer) = request.options.row_names {
        return Ok(answer);
    }
    let width = header.names.len();
    let is_longer = |row: &TableRow| row.len() == width + 1;
    let has_header = matches!(header.source, Source::Line | Source::FirstLine) && header.row.len() == width;
    let Some(first) = sample.first().filter(|_| has_header) else { return Ok(false) };
    let doubt = || {
        let remedy = "say which with --row-names or --no-row-names";
        format!("the row {} may open with a row name, or have a spare delimiter; {remedy}", quoted(&first.text))
    };
    if !is_longer(first) {
        return if delimiter == b' ' && may_hide_empty_column(header, sample) { Err(doubt()) } else { Ok(false) };
    }
    if is_quoted_name(sample) {
        return Ok(true);
    }
    // Between spaces, a row with an empty cell looks shorter than it is.
    let are_numbered = delimiter == b' ' && (counts_from(sample, 0) || counts_from(sample, 1));
    let have_names = are_distinct(sample) && sample.iter().all(is_longer);
    if !are_numbered && !have_names {
        return Ok(false);
    }
    if sample.iter().all(|row| row.cell(width).is_empty()) {
        return if first.opens_with_quote() || counts_from(sample, 1) { Err(doubt()) } else { Ok(false) };
    }
    // One row is too little to tell a row name from a decimal comma.
    Ok(sample.len() > 1 || delimiter != b',' || request.options.delimiter.is_some())
}

/// Under a header of several levels, pandas writes the name of the index in a row of its own.
pub(super) fn opens_with_index_name(header: &Header, fields: &[usize], sample: &[TableRow]) -> Decided<bool> {
    let Some(first) = sample.first().filter(|_| header.has_upper_level) else { return Ok(false) };
    let is_numeric = |row: &TableRow| row.cell(0).first().is_some_and(u8::is_ascii_digit);
    let is_before_the_data = fields.iter().all(|&column| column >= first.filled());
    if !is_before_the_data || is_numeric(first) {
        return Ok(false);
    }
    if sample.get(1).is_none_or(is_numeric) {
        return Ok(true);
    }
    Err(format!(
        "{} may be the name of pandas' index, or a row of missing values; give --skip {} with --names in the first \
         case, and --skip {} in the second",
        quoted(&first.text),
        first.line,
        header.row.line - 1
    ))
}

/// Whether the first cell is a quoted name. Above an empty last column, that needs R's style: a quoted number, in a
/// row whose other numbers have no quotes.
fn is_quoted_name(rows: &[TableRow]) -> bool {
    let first = &rows[0];
    let has_last_value = rows.iter().any(|row| row.filled() == first.len());
    let quoted_numbers = first.text.split(|&byte| byte == b'"').skip(1).step_by(2).filter(|cell| is_number(cell));
    let is_in_r_style = digits(first.cell(0)).is_some() && quoted_numbers.count() == 1 && !first.text.ends_with(b"\"");
    first.opens_with_quote() && (has_last_value || is_in_r_style)
}

/// Whether numbered rows have one space too many, as if a column without values stood between two of them.
fn may_hide_empty_column(header: &Header, rows: &[TableRow]) -> bool {
    let spaces = |row: &TableRow| row.text.iter().filter(|&&byte| byte == b' ').count();
    let width = header.names.len();
    let has_spare_space = |row: &TableRow| spaces(row) == width && !row.text.starts_with(b" ");
    spaces(&header.row) + 1 == width && counts_from(rows, 1) && rows.iter().all(has_spare_space)
}

/// Whether the first cells could be the numbers of R's rows, or of some of them, or pandas' index.
fn are_row_numbers(rows: &[TableRow]) -> bool {
    let Some(numbers) = rows.iter().map(|row| digits(row.cell(0))).collect::<Option<Vec<u64>>>() else { return false };
    match numbers[..] {
        // A few decimals that start at 0 may well count up by chance.
        [0, ..] => rows.len() > 3 && counts_from(rows, 0) || !rows[0].text.contains(&b','),
        [only] => only == 1,
        _ => numbers.is_sorted_by(|earlier, later| earlier < later),
    }
}

fn are_distinct(rows: &[TableRow]) -> bool {
    let mut seen = HashSet::new();
    rows.iter().all(|row| seen.insert(row.cell(0)))
}

fn counts_from(rows: &[TableRow], first: u64) -> bool {
    rows.iter().zip(first..).all(|(row, number)| digits(row.cell(0)) == Some(number))
}
