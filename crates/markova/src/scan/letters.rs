//! The letters under a block of windows.

use std::ops::Range;

use hmm_model::Error::{InSequence, Observation};

use super::{Hit, Strand};
use crate::{Alphabet, Error, Result};

/// The other strand of DNA. Case is kept, IUPAC codes are complemented, and other bytes stay as they are.
pub fn reverse_complement(letters: &[u8]) -> Vec<u8> {
    let complement = |letter: &u8| {
        let at = b"ACGTURYKMBDHV".iter().position(|known| known.eq_ignore_ascii_case(letter));
        at.map_or(*letter, |at| b"TGCAAYRMKVHDB"[at] | (letter & 0x20))
    };
    letters.iter().rev().map(complement).collect()
}

/// Consecutive starts of windows, with the letters from the first start to the end of the last window.
#[derive(Default)]
pub(super) struct Block<'a> {
    sequence: usize,
    /// In the coordinates of the sequence. All other places count from its start.
    pub starts: Range<usize>,
    pub letters: &'a [u8],
    pub codes: Vec<u8>,
    symbols: usize,
    /// Room for [`matrix`](super::matrix).
    pub words: Vec<u8>,
}

impl<'a> Block<'a> {
    pub fn load(
        &mut self,
        alphabet: &Alphabet,
        sequence: usize,
        letters: &'a [u8],
        starts: Range<usize>,
        widest: usize,
    ) -> Result<()> {
        self.letters = &letters[starts.start..letters.len().min(starts.end.saturating_add(widest - 1))];
        (self.sequence, self.starts, self.symbols) = (sequence, starts, alphabet.symbols().len());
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

    pub fn hit(&self, window: Range<usize>, strand: Strand, motif: usize, bits: f64) -> Hit {
        let range = self.starts.start + window.start..self.starts.start + window.end;
        Hit { sequence: self.sequence, range, strand, motif, bits }
    }

    pub fn error(&self, at: usize, cause: String) -> Error {
        let error = Box::new(Observation { position: self.starts.start + at + 1, column: None, cause });
        Error::Model(InSequence { sequence: self.sequence, error })
    }
}
