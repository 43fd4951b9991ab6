//! The letters under a block of windows.

use std::ops::Range;

use hmm_model::Error::{InSequence, Observation};

use crate::{Alphabet, Error, Result};

/// The complement of each byte.
const COMPLEMENTS: [u8; 256] = {
    let (letters, complements) = (b"ACGTURYKMBDHVacgturykmbdhv", b"TGCAAYRMKVHDBtgcaayrmkvhdb");
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = byte as u8;
        byte += 1;
    }
    let mut index = 0;
    while index < letters.len() {
        table[letters[index] as usize] = complements[index];
        index += 1;
    }
    table
};

/// The other strand of DNA. Case is kept, IUPAC codes are complemented, and other bytes stay as they are.
pub fn reverse_complement(letters: &[u8]) -> Vec<u8> {
    letters.iter().rev().map(|&letter| COMPLEMENTS[usize::from(letter)]).collect()
}

/// Consecutive starts of windows, with the letters from the first start to the end of the last window.
#[derive(Default)]
pub(super) struct LetterBlock<'a> {
    pub sequence: usize,
    /// In the coordinates of the sequence. All other places count from its start.
    pub starts: Range<usize>,
    pub letters: &'a [u8],
    pub codes: Vec<u8>,
    symbols: usize,
    /// Room for [`matrix`](super::matrix).
    pub words: Vec<u8>,
}

impl<'a> LetterBlock<'a> {
    pub fn load(
        &mut self,
        alphabet: &Alphabet,
        sequence: usize,
        letters: &'a [u8],
        starts: Range<usize>,
        widest: usize,
    ) -> Result<()> {
        self.letters = &letters[starts.start..letters.len().min(starts.end.saturating_add(widest - 1))];
        self.sequence = sequence;
        self.starts = starts;
        self.symbols = alphabet.symbols().len();
        let codes = alphabet.letter_codes();
        self.codes.clear();
        self.codes.extend(self.letters.iter().map(|&letter| codes[usize::from(letter)]));
        if !self.codes.contains(&Alphabet::NO_LETTER) {
            return Ok(());
        }
        let at = self.codes.iter().take_while(|&&code| code != Alphabet::NO_LETTER).count();
        Err(self.error(at, alphabet.refusal(&self.letters[at].escape_ascii().to_string())))
    }

    /// The number of starts at which a window of this width fits.
    pub fn windows(&self, width: usize) -> usize {
        self.starts.len().min((self.letters.len() + 1).saturating_sub(width))
    }

    /// Whether a window is free of unknown and ambiguous letters.
    pub fn is_known(&self, window: Range<usize>) -> bool {
        self.codes[window].iter().all(|&code| usize::from(code) < self.symbols)
    }

    /// Keeps the rising starts whose windows are free of unknown and ambiguous letters. Each letter is read once.
    pub fn known_among(&self, starts: impl Iterator<Item = usize>, width: usize) -> Vec<usize> {
        // The letters from the current start up to here are known.
        let mut known_until = 0;
        let is_known = |&start: &usize| {
            known_until = known_until.max(start);
            let further = self.codes[known_until..start + width].iter();
            known_until += further.take_while(|&&code| usize::from(code) < self.symbols).count();
            known_until == start + width
        };
        starts.filter(is_known).collect()
    }

    pub fn error(&self, at: usize, cause: String) -> Error {
        let error = Box::new(Observation { position: self.starts.start + at + 1, column: None, cause });
        Error::Model(InSequence { sequence: self.sequence, error })
    }
}
