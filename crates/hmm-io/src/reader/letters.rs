//! FASTA and FASTQ records into a batch, at a byte a letter.

use hmm_model::{Alphabet, Values};

use super::{Amount, Content, Field};
use crate::Gap;
use crate::batch::{Batch, Piece};
use crate::error::{Error, Place, Result, quoted};
use crate::input::Input;
use crate::records::Records;
use crate::table::TableOptions;

/// A record's name and bookkeeping take about as much memory as this many letters.
const RECORD_COST: usize = 32;

/// Checks that the fields can be read from letters. There is no alphabet if it is to be discovered.
pub(super) fn alphabet_for<'a>(
    input: &Input,
    fields: &[Field<'a>],
    options: &TableOptions,
) -> Result<Option<&'a Alphabet>> {
    let problem = match fields {
        _ if options.by.is_some() || !options.keep.is_empty() => {
            "it has no columns for --by or --keep; leave these out"
        }
        [Field { content: Content::Words, .. }] => return Ok(None),
        [Field { content: Content::Symbols(alphabet), .. }] if alphabet.fits_bytes() => return Ok(Some(alphabet)),
        [Field { content: Content::Symbols(_), .. }] => "the model's symbols are too many to be letters; give a table",
        _ => "the model reads numbers or several columns; give a table",
    };
    Err(input.error(Place::File, format!("this is FASTA or FASTQ, and {problem}")))
}

/// The gap for the one field that letters are read into.
pub(super) fn gap(fields: &[Field<'_>], options: &TableOptions) -> Gap {
    options.gap.unwrap_or(fields[0].gap)
}

fn letters(columns: &mut [Values]) -> &mut Vec<u8> {
    match columns {
        [Values::ByteCodes(letters)] => letters,
        _ => unreachable!("a batch of letters has one column of bytes"),
    }
}

/// Appends records as they are written.
pub(super) fn fill(records: &mut Records, batch: &mut Batch, amount: Amount) -> Result<()> {
    let (Amount::Steps(most) | Amount::Arrived(most)) = amount;
    while let Some(name) = records.append(letters(&mut batch.columns))? {
        let length = letters(&mut batch.columns).len() - batch.held;
        batch.push_record(name, length);
        let would_wait = || matches!(amount, Amount::Arrived(_)) && !records.has_record();
        if batch.held + batch.records() * RECORD_COST >= most || would_wait() {
            break;
        }
    }
    Ok(())
}

/// Cuts the records at assembly gaps, and turns letters into codes in place.
pub(super) fn encode(batch: &mut Batch, alphabet: &Alphabet, gap: Gap) -> Result<()> {
    let codes = alphabet.letter_codes();
    let stop_is_symbol = alphabet.listed("*").is_some();
    let mut all = std::mem::take(letters(&mut batch.columns));
    let mut start = 0;
    for (record, length) in batch.lengths.iter_mut().enumerate() {
        let written = &all[start..start + *length];
        let letters = written.strip_suffix(b"*").filter(|_| !stop_is_symbol).unwrap_or(written);
        let piece =
            |range: std::ops::Range<usize>| Piece { record, start: start + range.start, range, continues: false };
        if alphabet.is_dna() {
            batch.pieces.extend(gap.pieces(letters).map(piece));
        } else if !letters.is_empty() {
            batch.pieces.push(piece(0..letters.len()));
        }
        start += written.len();
        *length = letters.len();
    }
    for piece in &batch.pieces {
        if let Err(step) = translate(&mut all[piece.start..][..piece.range.len()], codes) {
            let place = Place::Letter(batch.name(piece.record).to_owned(), piece.range.start + step + 1);
            return Err(Error::content(batch.file(piece.record), place, refusal(all[piece.start + step], alphabet)));
        }
    }
    *letters(&mut batch.columns) = all;
    Ok(())
}

/// Stops at the first letter without a code, which it leaves as it is.
fn translate(letters: &mut [u8], codes: &[u8; 256]) -> std::result::Result<(), usize> {
    // Codes are written singly and read as vectors, which is slow until the writes have reached the cache.
    const RUN: usize = 512;
    let mut coded = [0; RUN];
    for (number, run) in letters.chunks_mut(RUN).enumerate() {
        let coded = &mut coded[..run.len()];
        coded.iter_mut().zip(&*run).for_each(|(code, &letter)| *code = codes[usize::from(letter)]);
        if let Some(at) = memchr::memchr(Alphabet::NO_LETTER, coded) {
            return Err(number * RUN + at);
        }
        run.copy_from_slice(coded);
    }
    Ok(())
}

fn refusal(letter: u8, alphabet: &Alphabet) -> String {
    match letter {
        b'-' | b'.' => {
            let unknown = if alphabet.is_dna() { ", or write N for an unknown base" } else { "" };
            format!("{} marks a gap in an alignment; remove these{unknown}", quoted([letter]))
        }
        _ if letter.is_ascii() => alphabet.refusal(&char::from(letter).to_string()),
        _ => format!("the byte {letter:#x} is not a letter; remove it"),
    }
}

/// Chooses an alphabet for the letters, and encodes them.
pub(super) fn discover(batch: &mut Batch, gap: Gap) -> Result<()> {
    let mut counts = [0usize; 256];
    let mut rest = &letters(&mut batch.columns)[..];
    for &length in &batch.lengths {
        let record = rest.split_off(..length).unwrap_or_default();
        let record = record.strip_suffix(b"*").unwrap_or(record);
        record.iter().for_each(|letter| counts[usize::from(letter.to_ascii_uppercase())] += 1);
    }
    let alphabet = match Alphabet::of_letter_counts(&counts) {
        Some(alphabet) => alphabet,
        None => {
            let seen = ('!'..='~').filter(|&letter| counts[letter as usize] > 0).map(String::from);
            Alphabet::new(seen, None).map_err(|error| Error::content(batch.file(0), Place::File, error.to_string()))?
        }
    };
    encode(batch, &alphabet, gap)?;
    batch.alphabets[0] = Some(alphabet);
    Ok(())
}
