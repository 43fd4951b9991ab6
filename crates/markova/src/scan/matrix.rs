//! A motif's weights, and a fast search with them.
//!
//! A table look-up scores four bases on both strands at once, in single precision. That only picks candidates,
//! with a margin wider than its rounding; each is then scored base by base in double precision.

use super::criterion::{Criterion, Site};
use super::letters::LetterBlock;
use super::{Motif, Strand};

/// The bases in one look-up, which make a byte.
const WORD: usize = 4;
/// The windows whose sums are held together.
pub(super) const RUN: usize = 64;

#[derive(Debug)]
pub(super) struct Matrix {
    /// In bits, for A, C, G and T at each position.
    pub weights: Vec<[f64; 4]>,
    /// For every [`WORD`] positions, the score of each word on the two strands.
    tables: Vec<[[f32; 2]; 256]>,
    margin: f64,
}

/// Packs the [`WORD`] bases from each place on into a byte, with enough after the last for whole runs.
pub(super) fn pack_words(block: &mut LetterBlock) {
    let length = block.codes.len();
    block.codes.resize(length + RUN + WORD, 0);
    let shifted = |by: usize| &block.codes[by..];
    let words = shifted(0).iter().zip(shifted(1)).zip(shifted(2)).zip(shifted(3));
    block.words.clear();
    block.words.extend(words.map(|(((a, b), c), d)| a & 3 | (b & 3) << 2 | (c & 3) << 4 | d << 6));
    block.codes.truncate(length);
}

impl Matrix {
    pub fn new(motif: &Motif, background: [f64; 4]) -> Self {
        let odds = |column: [f64; 4]| std::array::from_fn(|base| libm::log2(column[base] / background[base]));
        let weights: Vec<[f64; 4]> = motif.probabilities().map(odds).collect();
        let margin = 1e-4 * weights.iter().flatten().map(|weight| weight.abs()).sum::<f64>();
        let mut matrix = Self { weights, tables: Vec::new(), margin };
        let width = matrix.width();
        let table = |first: usize| {
            let weight = |strand, at: usize, base| if at < width { matrix.weight(strand, at, base) } else { 0.0 };
            // A word is two pairs of bases.
            let [low, high] = [first, first + 2].map(|at| -> [[f32; 2]; 16] {
                let score =
                    |pair: usize, strand| (weight(strand, at, pair % 4) + weight(strand, at + 1, pair / 4)) as f32;
                std::array::from_fn(|pair| [score(pair, Strand::Forward), score(pair, Strand::Reverse)])
            });
            let mut scores = [[0.0; 2]; 256];
            for (scores, high) in scores.as_chunks_mut::<16>().0.iter_mut().zip(high) {
                *scores = low.map(|low| [low[0] + high[0], low[1] + high[1]]);
            }
            scores
        };
        matrix.tables = (0..width).step_by(WORD).map(table).collect();
        matrix
    }

    pub fn width(&self) -> usize {
        self.weights.len()
    }

    /// The score of the best word.
    pub fn best(&self) -> f64 {
        self.weights.iter().map(|column| column.iter().copied().fold(f64::MIN, f64::max)).sum()
    }

    /// The weight of a base at a place in a window, both as the sequence is written.
    fn weight(&self, strand: Strand, at: usize, base: usize) -> f64 {
        match strand {
            Strand::Forward => self.weights[at][base],
            Strand::Reverse => self.weights[self.width() - 1 - at][3 - base],
        }
    }

    /// Sums in the motif's order, so that a word scores the same bits on either strand.
    pub fn score(&self, block: &LetterBlock, window: Site) -> f64 {
        let Site { start, width, strand } = window;
        let codes = &block.codes[start..start + width];
        let term = |at: usize| self.weight(strand, at, usize::from(codes[at]));
        match strand {
            Strand::Forward => (0..codes.len()).map(term).sum(),
            Strand::Reverse => (0..codes.len()).rev().map(term).sum(),
        }
    }

    /// Hands `each` the windows that may be hits, in a block whose words are [packed](pack_words). `gains` holds the
    /// most that the background can add to each window's score on either strand, for whole runs.
    #[inline]
    pub fn candidates(
        &self,
        block: &LetterBlock,
        gains: Option<&[[f32; 2]]>,
        criterion: &Criterion,
        mut each: impl FnMut(Site),
    ) {
        let width = self.width();
        let windows = block.windows(width);
        let bar = ((criterion.threshold - self.margin) as f32).next_down();
        for first in (0..windows).step_by(RUN) {
            let mut sums = [[0.0f32; 2]; RUN];
            if let Some(gains) = gains {
                sums.copy_from_slice(&gains[first..first + RUN]);
            }
            for (table, words) in self.tables.iter().zip((first..).step_by(WORD).map(|at| &block.words[at..at + RUN])) {
                for (sum, &word) in sums.iter_mut().zip(words) {
                    let [forward, reverse] = table[usize::from(word)];
                    *sum = [sum[0] + forward, sum[1] + reverse];
                }
            }
            // A fold without an early exit vectorises.
            if !sums.as_flattened().iter().fold(false, |any, &sum| any | (sum >= bar)) {
                continue;
            }
            for (start, sum) in (first..windows).zip(sums).filter(|(_, sum)| sum[0] >= bar || sum[1] >= bar) {
                if block.is_known(start..start + width) {
                    let strands = criterion.strands.iter().filter(|&&strand| sum[strand as usize] >= bar);
                    strands.for_each(|&strand| each(Site { start, width, strand }));
                }
            }
        }
    }
}
