//! An aligned FASTA file as one sequence, with a column for each record.

use std::collections::HashMap;

use hmm_model::{Alphabet, Values};

use super::{Content, Field};
use crate::alignment::read_alignment;
use crate::batch::Batch;
use crate::error::{Error, Place, Result, listed, quoted};
use crate::input::{Format, Input};

/// Each field's name and alphabet, if all are the rows of an alignment.
pub(super) fn rows<'a>(fields: &[Field<'a>]) -> Option<Vec<(&'a str, &'a Alphabet)>> {
    let row = |field: &Field<'a>| match field.content {
        Content::Symbols(alphabet) if alphabet.is_aligned() => Some((field.name?, alphabet)),
        _ => None,
    };
    fields.iter().map(row).collect()
}

/// Appends the alignment to a batch, as a record that is named after the file.
pub(super) fn fill(input: Input, rows: &[(&str, &Alphabet)], batch: &mut Batch) -> Result<()> {
    let (file, name) = (input.name().to_owned(), input.stem());
    let records = read_alignment(input)?;
    let mut places = HashMap::new();
    if let Some(record) = records.iter().find(|record| places.insert(record.name.as_str(), *record).is_some()) {
        return Err(Error::content(
            &file,
            Place::Record(record.name.clone()),
            "two records have this name; rename one",
        ));
    }
    // In Newick's format a blank and an underscore are the same, and a record's name cannot hold a blank.
    let names: Vec<String> = rows.iter().map(|(leaf, _)| leaf.replace(' ', "_")).collect();
    for ((&(leaf, alphabet), name), column) in rows.iter().zip(&names).zip(&mut batch.columns) {
        let (Some(record), Values::ByteCodes(codes)) = (places.get(name.as_str()), column) else {
            let problem = format!(
                "the tree has the leaf {}, but no record has that name; rename a record, add one of gaps, or prune the leaf",
                quoted(leaf),
            );
            return Err(Error::content(&file, Place::File, problem));
        };
        for (&letter, position) in record.letters.iter().zip(1..) {
            codes.push(alphabet.letter_codes()[usize::from(letter)]);
            if codes.last() == Some(&Alphabet::NO_LETTER) {
                let problem = alphabet.refusal(&char::from(letter).to_string());
                return Err(Error::content(&file, Place::Letter(leaf.to_owned(), position), problem));
            }
        }
    }
    names.iter().for_each(|name| _ = places.remove(name.as_str()));
    let unused: Vec<&str> =
        records.iter().map(|record| record.name.as_str()).filter(|name| places.contains_key(name)).collect();
    if !unused.is_empty() {
        batch.notes.push(format!("{file}: passed over {}, which the tree lacks", listed(unused)));
    }
    batch.push_whole(&name, 0, records[0].letters.len());
    Ok(())
}

pub(super) fn empty_batch(rows: usize) -> Batch {
    Batch::new(Format::Letters, vec![Values::ByteCodes(Vec::new()); rows], 0)
}
