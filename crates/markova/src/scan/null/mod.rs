//! The distribution of scores under the background, from which come thresholds and p-values.
//!
//! | Search | Method |
//! |---|---|
//! | A motif against independent bases | [`convolution`], exact but for a grid |
//! | Windows so short that there are few words | Every word is scored |
//! | A motif against any other background | [`importance`] sampling |
//! | A model in a window, or a very wide motif | [`splitting`] |
//!
//! The simulations have a fixed seed, so a scan always gives the same hits.

pub(super) mod convolution;
pub(super) mod importance;
pub(super) mod splitting;

use super::scorer::bits_of;
use crate::{Hmm, Result};

/// Up to this many words are all scored.
const FEW_WORDS: usize = 1 << 14;
/// Scores are rounded to this many bits, so that equal scores stay equal whatever the order of their sums.
const PRECISION: f64 = 1e-6;
/// For p-values, neighbouring scores are merged until their share has grown by this factor.
const LEAST_GROWTH: f64 = 1.0005;

/// `log₂ P(word | motif or model)` for each of some words.
pub(super) type Target<'a> = &'a dyn Fn(&[&[u8]]) -> Result<Vec<f64>>;

/// For each score, the share of the background's windows that reach it.
///
/// A likelihood ratio has a mean of at most 1 under its background, so at most 2⁻ˢ of the windows reach s bits.
/// That bound serves beyond the scores that a simulation met.
#[derive(Debug)]
pub(super) struct Tail {
    /// Falling scores, each with the share that scores above the next one.
    points: Vec<(f64, f64)>,
    /// Whether no word scores above the first point.
    is_complete: bool,
}

impl Tail {
    /// From falling scores, each with the share of the windows that score it or slightly less.
    fn of_falling(shares: impl Iterator<Item = (f64, f64)>, is_complete: bool) -> Self {
        let mut points: Vec<(f64, f64)> = Vec::new();
        let mut total = 0.0;
        for (bits, share) in shares.filter(|&(_, share)| share > 0.0) {
            total += share;
            match points.last_mut() {
                Some(last) if last.0 == bits => last.1 = total,
                _ => points.push((bits, total)),
            }
        }
        Self { points, is_complete }
    }

    /// From the scores of some words, each with the share of the windows that it stands for.
    fn of_words(mut words: Vec<(f64, f64)>, is_complete: bool) -> Self {
        words.sort_by(|one, other| other.0.total_cmp(&one.0));
        Self::of_falling(words.into_iter().map(|(bits, share)| (rounded(bits) + PRECISION, share)), is_complete)
    }

    /// Scores every word of `width` letters, if there are few.
    pub fn of_every_word(target: Target, background: &Hmm, letters: &[u8], width: usize) -> Result<Option<Self>> {
        let Some(text) = every_word(letters, width, FEW_WORDS) else { return Ok(None) };
        let words: Vec<&[u8]> = text.chunks(width).collect();
        let scores = target(&words)?.into_iter().zip(bits_of(background, &words)?);
        let possible = scores.filter(|(_, rival)| rival.is_finite());
        Ok(Some(Self::of_words(possible.map(|(score, rival)| (score - rival, libm::exp2(rival))).collect(), true)))
    }

    /// The lowest score that at most `rate` of the windows reach.
    pub fn threshold(&self, rate: f64) -> f64 {
        let bound = -libm::log2(rate);
        match self.points.iter().position(|&(_, share)| share > rate * (1.0 + 1e-9)) {
            _ if rate >= 1.0 => f64::NEG_INFINITY,
            None => f64::NEG_INFINITY,
            Some(0) if !self.is_complete => bound,
            Some(too_many) => self.points[too_many].0.next_up().min(bound),
        }
    }

    /// The share of the windows that score at least `bits`.
    pub fn p_value(&self, bits: f64) -> f64 {
        let reaching = self.points.partition_point(|&(score, _)| score >= bits);
        let share = self.points.get(reaching.saturating_sub(1)).map_or(1.0, |&(_, share)| share);
        share.min(libm::exp2(-bits)).min(1.0)
    }

    /// A score that no word passes, if that is known.
    pub fn best(&self) -> Option<f64> {
        self.points.first().filter(|_| self.is_complete).map(|&(bits, _)| bits)
    }

    /// Keeps what the p-values of hits need, as a scan may have thousands of motifs.
    pub fn down_to(self, threshold: f64) -> Self {
        let needed = self.points.partition_point(|&(score, _)| score >= threshold).max(1);
        let mut points: Vec<(f64, f64)> = Vec::new();
        for &(bits, share) in self.points.iter().take(needed) {
            match &mut points[..] {
                [.., before, last] if share < before.1 * LEAST_GROWTH => last.1 = share,
                _ => points.push((bits, share)),
            }
        }
        Self { points, ..self }
    }
}

fn rounded(bits: f64) -> f64 {
    (bits / PRECISION).round() * PRECISION
}

/// All words of `width` letters, end to end and with the last letter changing fastest, if there are at most `most`.
pub(super) fn every_word(letters: &[u8], width: usize, most: usize) -> Option<Vec<u8>> {
    let count = letters.len().checked_pow(u32::try_from(width).ok()?).filter(|&count| count <= most)?;
    let mut text = vec![0; count * width];
    for (mut number, word) in text.chunks_mut(width.max(1)).enumerate() {
        for letter in word.iter_mut().rev() {
            *letter = letters[number % letters.len()];
            number /= letters.len();
        }
    }
    Some(text)
}
