//! Letters without a FASTA header, which would pass for a table's header with no rows, or with rows of long words.

use hmm_model::Alphabet;

use super::preamble::{Candidate, Preamble};
use super::request::Request;
use crate::error::{Place, Result, quoted};
use crate::input::Input;

/// A word of this many letters is a line of a sequence, and no name.
const SHORTEST_LINE: usize = 40;

/// Refuses a file whose first line, which has been consumed, is such letters.
pub(super) fn refuse(input: &mut Input, request: &Request, first: &Candidate) -> Result<()> {
    let row = &first.row;
    let is_header = first.found > 0 || request.options.header.is_some() || row.len() > 1;
    if is_header || !is_letters(request, &row.text) {
        return Ok(());
    }
    // A short word such as `dna` is a name, if single letters or missing values follow it.
    if row.text.len() < SHORTEST_LINE {
        let next = input.look_ahead(|input| Preamble::new(request, Some(first.delimiter)).next(input))?;
        if next.is_some_and(|next| request.is_missing(&next.row.text) || !is_letters(request, &next.row.text)) {
            return Ok(());
        }
    }
    let problem = format!(
        "{} looks like letters without a header; put a line such as \">name\" above them to make it FASTA, \
         or give --header if this is a table",
        quoted(&row.text)
    );
    Err(input.error(Place::Line(row.line), problem))
}

/// Whether a line is several of the model's letters in a row.
fn is_letters(request: &Request, line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let Some(alphabet) = request.alphabet() else {
        return !request.reads_numbers() && line.len() >= SHORTEST_LINE && line.iter().all(u8::is_ascii_alphabetic);
    };
    // One longer symbol is allowed, as it may be the unknown one.
    let is_of_letters = alphabet.symbols().iter().filter(|symbol| symbol.len() > 1).count() <= 1;
    let is_letter = |&byte: &u8| alphabet.letter_codes()[usize::from(byte)] != Alphabet::NO_LETTER;
    is_of_letters && line.len() > 1 && line.iter().all(is_letter) && !request.is_symbol(line)
}
