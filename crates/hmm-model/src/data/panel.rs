//! A panel of haplotypes as one matrix of bytes, and which of them have a query's alleles.

use std::ops::Range;

use super::strided::Strided;
use crate::error::{Error, Result};

/// The haplotypes whose matches are the bits of one byte.
const GROUP: usize = 8;
/// The bytes of a row of matches that are written at once.
const WORD: usize = 8;
/// The sites that are compared at once, where each haplotype's lie together.
pub(crate) const STRETCH: usize = 512;
/// The bytes of the widest vector.
const VECTOR: usize = 64;

/// The haplotypes that the `copy` family copies from, with a byte for each allele. None is missing.
///
/// [`Sequence::with_panel`](crate::Sequence::with_panel) puts it after a query's columns. Any number of queries may
/// share one, and it is read where it lies.
#[derive(Clone, Copy, Debug)]
pub struct Panel<'a> {
    alleles: &'a [i8],
    sites: usize,
    haplotypes: usize,
    /// Whether the alleles of one site lie together, and not those of one haplotype.
    is_by_site: bool,
}

impl<'a> Panel<'a> {
    /// From `alleles[site * haplotypes + haplotype]`, as a VCF file has them.
    pub fn by_site(alleles: &'a [i8], haplotypes: usize) -> Result<Self> {
        if haplotypes == 0 || !alleles.len().is_multiple_of(haplotypes) {
            let count = alleles.len();
            return Err(Error::Invalid(format!(
                "{count} alleles are no panel of {haplotypes} haplotypes; give each haplotype an allele at every site"
            )));
        }
        Ok(Self { alleles, sites: alleles.len() / haplotypes, haplotypes, is_by_site: true })
    }

    /// From `alleles[haplotype * sites + site]`.
    pub fn by_haplotype(alleles: &'a [i8], haplotypes: usize) -> Result<Self> {
        Ok(Self { is_by_site: false, ..Self::by_site(alleles, haplotypes)? })
    }

    /// The number of sites.
    pub fn sites(&self) -> usize {
        self.sites
    }

    /// The number of haplotypes.
    pub fn haplotypes(&self) -> usize {
        self.haplotypes
    }

    pub(super) fn haplotype(&self, haplotype: usize) -> Strided<'a> {
        match self.is_by_site {
            true => Strided::from_bytes(self.alleles.get(haplotype..).unwrap_or_default(), self.haplotypes),
            false => Strided::from_bytes(&self.alleles[haplotype * self.sites..][..self.sites], 1),
        }
    }

    /// Writes a row of bytes for each of at most [`STRETCH`] `sites`, with a bit for each haplotype that has the
    /// `query`'s allele there.
    #[inline(always)]
    pub(crate) fn write_matches(&self, sites: Range<usize>, query: &[i8; STRETCH], bits: &mut [u8]) {
        let width = self.haplotypes.div_ceil(GROUP);
        if self.is_by_site {
            let rows = self.alleles[sites.start * self.haplotypes..].chunks_exact(self.haplotypes);
            for ((alleles, &wanted), bits) in rows.zip(query).zip(bits.chunks_exact_mut(width)) {
                match_site(alleles, wanted, bits);
            }
            return;
        }
        let (mut bytes, mut words) = ([[0; STRETCH]; WORD], [0; STRETCH]);
        let words = &mut words[..sites.len()];
        for first in (0..width).step_by(WORD) {
            let count = WORD.min(width - first);
            for (group, bytes) in (first..first + count).zip(&mut bytes) {
                self.match_group(group, sites.clone(), query, bytes);
            }
            for (site, word) in words.iter_mut().enumerate() {
                *word = (0..WORD).fold(0, |word, at| word | u64::from(bytes[at][site]) << (8 * at));
            }
            for (row, word) in bits.chunks_exact_mut(width).zip(&*words) {
                match row[first..].first_chunk_mut() {
                    Some(whole) => *whole = word.to_le_bytes(),
                    None => copy_few(word.to_le_bytes(), &mut row[first..]),
                }
            }
        }
    }

    /// Sets a byte for each of the `sites`, with a bit for each haplotype of one `group` that has the `query`'s allele.
    #[inline(always)]
    fn match_group(&self, group: usize, sites: Range<usize>, query: &[i8; STRETCH], bytes: &mut [u8; STRETCH]) {
        // Whole vectors are faster, even if the last runs on past the sites.
        let length = sites.len().next_multiple_of(VECTOR);
        let first = GROUP * group * self.sites + sites.start;
        if first + (GROUP - 1) * self.sites + length > self.alleles.len() {
            bytes[..sites.len()].fill(0);
            for (bit, haplotype) in self.alleles[first..].chunks(self.sites).take(GROUP).enumerate() {
                for ((byte, allele), wanted) in bytes[..sites.len()].iter_mut().zip(haplotype).zip(query) {
                    *byte |= u8::from(allele == wanted) << bit;
                }
            }
            return;
        }
        let mut haplotypes: [&[[i8; VECTOR]]; GROUP] = [&[]; GROUP];
        for (bit, alleles) in haplotypes.iter_mut().enumerate() {
            *alleles = self.alleles[first + bit * self.sites..][..length].as_chunks().0;
        }
        let vectors = bytes.as_chunks_mut::<VECTOR>().0.iter_mut().zip(query.as_chunks::<VECTOR>().0);
        for (number, (bytes, query)) in vectors.take(length / VECTOR).enumerate() {
            let mut marks = [0; VECTOR];
            for (bit, alleles) in haplotypes.iter().enumerate() {
                // The processor does not follow so many short streams by itself.
                hmm_vector::prefetch(self.alleles, first + (bit + GROUP) * self.sites + number * VECTOR, 1);
                for at in 0..VECTOR {
                    marks[at] |= if alleles[number][at] == query[at] { 1 << bit } else { 0 };
                }
            }
            *bytes = marks;
        }
    }
}

/// Fills fewer than a word's `bytes`. A call that copies them would take longer.
#[inline(always)]
fn copy_few(word: [u8; WORD], bytes: &mut [u8]) {
    for (at, byte) in word.into_iter().enumerate() {
        if let Some(slot) = bytes.get_mut(at) {
            *slot = byte;
        }
    }
}

/// Sets a bit for each of one site's `alleles` that is the `wanted` one.
#[inline(always)]
fn match_site(alleles: &[i8], wanted: i8, bits: &mut [u8]) {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    const LOW_BITS: u64 = 0x7f * EACH_BYTE;
    /// A product with this moves the top bit of each byte of a word into the word's top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let (groups, rest) = alleles.as_chunks::<GROUP>();
    for (byte, group) in bits.iter_mut().zip(groups) {
        let difference =
            u64::from_le_bytes(group.map(i8::cast_unsigned)) ^ (u64::from(wanted.cast_unsigned()) * EACH_BYTE);
        // The sum carries into the top bit of each byte that has a lower bit set.
        let are_zero = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        *byte = (are_zero.wrapping_mul(GATHER) >> 56) as u8;
    }
    if !rest.is_empty() {
        bits[groups.len()] = rest.iter().rev().fold(0, |byte, &allele| byte << 1 | u8::from(allele == wanted));
    }
}
