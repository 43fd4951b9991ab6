//! The search for motifs.

use super::criterion::{Criterion, Site};
use super::letters::LetterBlock;
use super::matrix::{Matrix, RUN, pack_words};
use super::null::{Tail, convolution, importance, splitting};
use super::scorer::{Scorer, StrandScorer, most_gains};
use super::{Hit, Motif, Options, Strand, Threshold};
use crate::{Alphabet, Hmm, Result};

#[derive(Debug)]
pub(super) struct MotifSearch {
    matrices: Vec<Matrix>,
    pub criteria: Vec<Criterion>,
    /// Without one, the background is in the matrices' weights.
    pub background: Option<Scorer>,
    /// The motifs' indices, narrowest first.
    by_width: Vec<usize>,
}

/// The frequencies of A, C, G and T, if a background draws each base alone and can draw all.
fn independent_bases(hmm: &Hmm) -> Result<Option<[f64; 4]>> {
    let model = hmm.model();
    let is_independent = model.states().len() == 1 && model.look_back() == 0 && model.chain().end().is_none();
    let logs = hmm.score_all(["A", "C", "G", "T"])?;
    let can_draw_all = logs.iter().all(|log| log.is_finite());
    Ok((is_independent && can_draw_all).then(|| std::array::from_fn(|base| libm::exp(logs[base]))))
}

/// The distribution of a motif's scores against a background that is not in its weights.
fn simulated_tail(motif: &Motif, matrix: &Matrix, background: &Hmm, rarest: f64) -> Result<Tail> {
    let codes = *Alphabet::dna().letter_codes();
    let bits = |word: &&[u8]| {
        let weight = |(column, letter): (&[f64; 4], &u8)| column[usize::from(codes[usize::from(*letter)])];
        matrix.weights.iter().zip(*word).map(weight).sum::<f64>()
    };
    let target = |words: &[&[u8]]| Ok(words.iter().map(bits).collect());
    match Tail::of_every_word(&target, background, b"ACGT", matrix.width())? {
        Some(tail) => Ok(tail),
        None if matrix.width() <= importance::WIDEST => importance::tail(motif, &target, background),
        None => splitting::tail(&target, background, matrix.width(), rarest),
    }
}

impl MotifSearch {
    pub fn new(motifs: &[Motif], options: &Options) -> Result<Self> {
        let threshold = options.threshold.unwrap_or(Threshold::USUAL).check()?;
        let widest = motifs.iter().map(|motif| motif.counts().len()).fold(1, usize::max);
        let background = Scorer::new(options.background_for(&Alphabet::dna())?, widest, options)?;
        let hmm = &background.hmm;
        let frequencies = if options.background.is_some() { independent_bases(hmm)? } else { Some([0.25; 4]) };
        let matrices: Vec<_> = motifs.iter().map(|motif| Matrix::new(motif, frequencies.unwrap_or([1.0; 4]))).collect();

        let criterion = |&index: &usize| {
            let matrix = &matrices[index];
            let strands = options.strands_for(motifs[index].is_rna());
            let Some(frequencies) = frequencies else {
                let tail = |rarest| simulated_tail(&motifs[index], matrix, hmm, rarest);
                return Criterion::new(index, threshold, strands, hmm, options, tail);
            };
            let tail = |rounding, lowest| convolution::tail(matrix, frequencies, rounding, lowest);
            let threshold = match threshold {
                Threshold::FalsePositiveRate(rate) => tail(convolution::COARSE, f64::NEG_INFINITY).threshold(rate),
                Threshold::Bits(bits) => bits,
            };
            let tail = options.has_p_values.then(|| tail(convolution::FINE, threshold).down_to(threshold));
            Ok(Criterion { motif: index, threshold, strands, best: Some(matrix.best()), tail })
        };
        let mut by_width: Vec<usize> = (0..motifs.len()).collect();
        let criteria = options.planner.map(&by_width, criterion).into_iter().collect::<Result<_>>()?;
        by_width.sort_by_key(|&motif| matrices[motif].width());
        Ok(Self { matrices, criteria, background: frequencies.is_none().then_some(background), by_width })
    }

    pub fn widest(&self) -> usize {
        self.by_width.last().map_or(1, |&motif| self.matrices[motif].width())
    }

    /// Enough to repay a thread, and few enough that a hit in every window takes little memory.
    pub fn starts_in_a_task(&self) -> usize {
        // Running sums take 32 bytes a start, and should stay in the cache.
        let most = if self.background.is_some() { 1 << 11 } else { 1 << 15 };
        ((1 << 17) / self.matrices.len().max(1)).clamp(RUN, most).next_multiple_of(RUN)
    }

    /// Appends the hits that start in a block.
    pub fn find(&self, block: &mut LetterBlock, hits: &mut Vec<Hit>) -> Result<()> {
        pack_words(block);
        let Some(background) = &self.background else {
            for (matrix, criterion) in self.matrices.iter().zip(&self.criteria) {
                matrix.candidates(block, None, criterion, |window| {
                    hits.extend(criterion.hit(block, window, matrix.score(block, window)));
                });
            }
            return Ok(());
        };
        let rivals = [Strand::Forward, Strand::Reverse].map(|strand| background.on(block, strand));
        let is_as_wide = |&one: &usize, &other: &usize| self.matrices[one].width() == self.matrices[other].width();
        self.by_width.chunk_by(is_as_wide).try_for_each(|motifs| self.find_against(block, motifs, &rivals, hits))
    }

    /// Appends the hits of motifs of one width, which share the background's scores.
    fn find_against(
        &self,
        block: &LetterBlock,
        motifs: &[usize],
        rivals: &[StrandScorer; 2],
        hits: &mut Vec<Hit>,
    ) -> Result<()> {
        let width = self.matrices[motifs[0]].width();
        let mut gains = most_gains(rivals, width);
        gains.resize(gains.len().next_multiple_of(RUN), [0.0; 2]);
        let mut candidates = [Vec::new(), Vec::new()];
        for &motif in motifs {
            let add = |window: Site| candidates[window.strand as usize].push((window.start, motif));
            self.matrices[motif].candidates(block, Some(&gains), &self.criteria[motif], add);
        }
        for (rival, mut candidates) in rivals.iter().zip(candidates) {
            candidates.sort();
            let at_each_start = || candidates.chunk_by(|one, other| one.0 == other.0);
            let starts: Vec<usize> = at_each_start().map(|same| same[0].0).collect();
            for (same, rival_bits) in at_each_start().zip(rival.bits(&starts, width)?) {
                for &(start, motif) in same {
                    let window = Site { start, width, strand: rival.strand };
                    let score = self.matrices[motif].score(block, window);
                    hits.extend(self.criteria[motif].judge(block, window, score, rival_bits)?);
                }
            }
        }
        Ok(())
    }
}
