//! Sequences as a byte code for each letter, on either strand.

use crate::scan::{Strand, reverse_complement};
use crate::{Alphabet, Column};

/// One strand of a sequence, or of a piece of it between gaps.
pub(super) struct Target {
    /// The index of its sequence and strand among those of one call of [`Search::add`](super::Search::add).
    pub row: usize,
    /// Where the piece starts on the forward strand.
    pub offset: usize,
    pub strand: Strand,
    /// The letters in the order in which the strand is read.
    pub codes: Vec<u8>,
}

impl Target {
    pub fn letters(&self) -> Column<'_> {
        Column::ByteCodes(&self.codes)
    }
}

/// The byte codes of a column that has been checked against `alphabet`.
pub(super) fn byte_codes(column: Column<'_>, alphabet: &Alphabet) -> Vec<u8> {
    // Ambiguous and missing values count down from the largest code, in either width.
    match column {
        Column::ByteCodes(codes) => codes.to_vec(),
        Column::Letters(letters) => {
            letters.iter().map(|&letter| alphabet.letter_codes()[usize::from(letter)]).collect()
        }
        Column::Codes(codes) => codes.iter().map(|&code| code as u8).collect(),
        Column::Words(words) => words.iter().filter_map(|word| Some(alphabet.code(word)? as u8)).collect(),
        _ => Vec::new(),
    }
}

/// For each byte code of DNA, the code of its complement.
pub(super) fn complements(alphabet: &Alphabet) -> [u8; 256] {
    let code = |letter: u8| alphabet.letter_codes()[usize::from(letter)];
    let mut complements = [Alphabet::MISSING_BYTE; 256];
    for letter in b'A'..=b'Z' {
        complements[usize::from(code(letter))] = code(reverse_complement(&[letter])[0]);
    }
    complements
}
