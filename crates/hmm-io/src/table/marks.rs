//! Finding the delimiters, line ends and quotes of a text.
//!
//! Cells are so short that a search for each would be all overhead. So a stretch of text is compared at once, and gives a
//! bit for each mark (Langdale and Lemire 2019).

use wide::u8x16;

/// The bytes of a stretch.
const STRETCH: usize = u64::BITS as usize;

/// The places of the marks, in order.
pub(super) struct Marks<'a> {
    text: &'a [u8],
    delimiter: u8,
    /// Where the present stretch begins, and a bit for each of its marks that is yet to come.
    first: usize,
    bits: u64,
}

impl<'a> Marks<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        Self { text, delimiter, first: 0, bits: bits_of(text, delimiter) }
    }
}

/// A bit for each mark in the stretch with which `text` begins.
#[inline(always)]
fn bits_of(text: &[u8], delimiter: u8) -> u64 {
    let stretch = text.first_chunk().copied().unwrap_or_else(|| padded(text));
    let mut bits = 0;
    for (at, &bytes) in stretch.as_chunks::<16>().0.iter().enumerate() {
        let equal = |mark: u8| u8x16::from(bytes).simd_eq(u8x16::splat(mark));
        bits |= u64::from((equal(delimiter) | equal(b'\n') | equal(b'"')).to_bitmask()) << (16 * at);
    }
    bits
}

#[cold]
fn padded(text: &[u8]) -> [u8; STRETCH] {
    let mut stretch = [0; STRETCH];
    stretch[..text.len()].copy_from_slice(text);
    stretch
}

impl Iterator for Marks<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.first += STRETCH;
            self.bits = bits_of(self.text.get(self.first..)?, self.delimiter);
        }
        let place = self.first + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(place)
    }
}
