//! The probabilities of windows under a model.

use std::borrow::Cow;
use std::f64::consts::LN_2;
use std::ops::Range;

use super::letters::{LetterBlock, reverse_complement};
use super::running_sums::{MarkovChain, RunningSums};
use super::{Options, Strand};
use crate::{Hmm, Model, Result};

/// The log₂ probability of each word, as a whole sequence.
pub(super) fn bits_of(hmm: &Hmm, words: &[&[u8]]) -> Result<Vec<f64>> {
    Ok(hmm.score_all(words.iter().copied())?.into_iter().map(|log| log / LN_2).collect())
}

/// A model that is ready to score windows.
#[derive(Debug)]
pub(super) struct Scorer {
    pub hmm: Hmm,
    chain: Option<MarkovChain>,
}

impl Scorer {
    /// For windows of up to `widest` letters.
    pub fn new(model: Model, widest: usize, options: &Options) -> Result<Self> {
        // The scanner spreads blocks over the threads itself.
        let hmm = Hmm::with_planner(model, options.planner.clone().with_threads(1)?);
        let chain = MarkovChain::new(&hmm, widest)?;
        Ok(Self { hmm, chain })
    }

    /// Saves the work of lower bounds, for a search that scores every window anyway.
    pub fn without_bounds(mut self) -> Self {
        self.chain.take_if(|chain| !chain.is_exact);
        self
    }

    pub fn on<'a>(&'a self, block: &LetterBlock<'a>, strand: Strand) -> StrandScorer<'a> {
        let letters: Cow<[u8]> = match strand {
            Strand::Forward => block.letters.into(),
            Strand::Reverse => reverse_complement(block.letters).into(),
        };
        let sums = self.chain.as_ref().map(|chain| (chain, chain.sums(&letters)));
        StrandScorer { hmm: &self.hmm, strand, letters, sums }
    }
}

/// Scores the windows on one strand of a block. They are given by their starts as the block is written.
pub(super) struct StrandScorer<'a> {
    hmm: &'a Hmm,
    pub strand: Strand,
    /// As the strand reads.
    letters: Cow<'a, [u8]>,
    sums: Option<(&'a MarkovChain, RunningSums)>,
}

impl StrandScorer<'_> {
    #[inline]
    fn place(&self, start: usize, width: usize) -> Range<usize> {
        let start = if self.strand == Strand::Forward { start } else { self.letters.len() - start - width };
        start..start + width
    }

    /// The log₂ probability of each window.
    pub fn bits(&self, starts: &[usize], width: usize) -> Result<Vec<f64>> {
        let places = starts.iter().map(|&start| self.place(start, width));
        match &self.sums {
            _ if starts.is_empty() => Ok(Vec::new()),
            Some((chain, sums)) if chain.is_exact && width >= chain.order => {
                Ok(places.map(|place| sums.bits(place)).collect())
            }
            _ => bits_of(self.hmm, &places.map(|place| &self.letters[place]).collect::<Vec<_>>()),
        }
    }
}

/// For each window of a block, the most that the background can add to its score on the two strands.
pub(super) fn most_gains(strands: &[StrandScorer; 2], width: usize) -> Vec<[f32; 2]> {
    match strands.each_ref().map(|strand| &strand.sums) {
        [Some((chain, forward)), Some((_, reverse))] if width >= chain.order => {
            let bounds = forward.rough_bits(width).zip(reverse.rough_bits(width).rev());
            bounds.map(|(forward, reverse)| [-forward, -reverse]).collect()
        }
        _ => vec![[f32::INFINITY; 2]; strands[0].letters.len()],
    }
}
