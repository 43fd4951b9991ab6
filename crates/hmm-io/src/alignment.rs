//! Reading a multiple alignment.

use std::collections::HashMap;

use crate::error::{Place, Result, quoted};
use crate::input::{Format, Input};
use crate::records::{Record, Records};

/// Reads one alignment, as Stockholm or aligned FASTA. Its rows are equally long, in capitals, with `-` for a gap.
pub fn read_alignment(mut input: Input) -> Result<Vec<Record>> {
    let file = input.name().to_owned();
    let refuse = |place, problem: String| Err(crate::Error::content(&file, place, problem));
    let mut rows = match input.format()? {
        Format::Letters => Records::new(input).collect::<Result<_>>()?,
        Format::Table => stockholm(input)?,
    };
    let Some(width) = rows.first().map(|row| row.letters.len()).filter(|&width| width > 0) else {
        return refuse(Place::File, "it holds no alignment; give rows with at least one column".into());
    };
    for Record { name, letters } in &mut rows {
        if letters.len() != width {
            let problem = format!("it has {} columns and the first row has {width}; align the rows", letters.len());
            return refuse(Place::Record(name.clone()), problem);
        }
        for (letter, column) in letters.iter_mut().zip(1..) {
            *letter = match *letter {
                b'-' | b'.' | b'_' | b'~' | b'?' => b'-',
                letter if letter.is_ascii_alphanumeric() => letter.to_ascii_uppercase(),
                other => {
                    let problem = format!("{} is neither a letter nor a gap; replace it", quoted([other]));
                    return refuse(Place::Letter(name.clone(), column), problem);
                }
            };
        }
    }
    Ok(rows)
}

/// A row may come in several blocks. Lines that open with `#` are annotation.
fn stockholm(mut input: Input) -> Result<Vec<Record>> {
    let (mut rows, mut places, mut has_ended) = (Vec::<Record>::new(), HashMap::new(), false);
    while let Some(line) = input.line()? {
        let line = String::from_utf8_lossy(line).into_owned();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            _ if has_ended => return Err(input.line_error("a second alignment; give a file with one")),
            [first, ..] if first.starts_with('#') => {}
            ["//"] => has_ended = true,
            [name, letters] => {
                let place = *places.entry(name.to_owned()).or_insert_with(|| {
                    rows.push(Record { name: name.to_owned(), letters: Vec::new() });
                    rows.len() - 1
                });
                rows[place].letters.extend(letters.bytes());
            }
            _ => return Err(input.line_error("this is not a name and its letters; give Stockholm or aligned FASTA")),
        }
    }
    if !has_ended && !rows.is_empty() {
        return Err(input.error(Place::File, "no \"//\" ends the alignment; the file is cut short or not Stockholm"));
    }
    Ok(rows)
}
