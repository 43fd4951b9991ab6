//! What is searched for, and against which background.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::letters::{Block, reverse_complement};
use super::matrix::{Matrix, pack_words};
use super::options::{Options, Threshold, letters_of};
use super::{Hit, Motif, Strand, rate};
use crate::{Alphabet, Error, Hmm, Model, Result};

#[derive(Debug)]
pub(super) struct Search {
    target: Target,
    /// Without one, the background is in a matrix's weights or has equal frequencies.
    background: Option<Hmm>,
    thresholds: Vec<f64>,
}

#[derive(Debug)]
enum Target {
    Matrices(Vec<Matrix>),
    Windows { hmm: Box<Hmm>, width: usize, step: usize, symbols: usize },
}

/// The scanner spreads blocks over the threads itself.
fn prepare(model: Model, options: &Options) -> Result<Hmm> {
    Ok(Hmm::with_planner(model, options.planner.clone().with_threads(1)?))
}

/// The background that was given, once it is known to read the same letters.
fn background(alphabet: &Alphabet, options: &Options) -> Result<Option<Hmm>> {
    let Some(model) = &options.background else { return Ok(None) };
    let sorted = |alphabet: &Alphabet| {
        let mut symbols: Vec<String> = alphabet.symbols().iter().map(|symbol| symbol.to_ascii_uppercase()).collect();
        symbols.sort_unstable();
        symbols.concat()
    };
    let own = letters_of(model, "the background")?;
    if !(own.is_dna() && alphabet.is_dna()) && sorted(own) != sorted(alphabet) {
        let (own, wanted) = (sorted(own), sorted(alphabet));
        return Err(Error::Scan(format!("the background reads {own}; give one that reads {wanted}")));
    }
    prepare(model.clone(), options).map(Some)
}

/// The frequencies of A, C, G and T, if a background draws each base alone and can draw all.
fn independent_bases(hmm: &Hmm) -> Result<Option<[f64; 4]>> {
    let model = hmm.model();
    let is_independent = model.states().len() == 1 && model.look_back() == 0 && model.chain().end().is_none();
    let logs = hmm.score_all(["A", "C", "G", "T"])?;
    Ok((is_independent && logs.iter().all(|log| log.is_finite()))
        .then(|| std::array::from_fn(|at| libm::exp(logs[at]))))
}

/// A likelihood ratio has a mean of at most 1 under its background, so it reaches `1 / rate` at most that often.
fn in_bits(threshold: Threshold, background: Option<&Hmm>) -> Result<f64> {
    match threshold {
        Threshold::Bits(bits) => Ok(bits),
        _ if background.is_some_and(|hmm| hmm.model().chain().end().is_some()) => Err(Error::Scan(
            "a background with end probabilities sets no false-positive rate; give a threshold in bits".into(),
        )),
        Threshold::FalsePositiveRate(rate) => Ok(-libm::log2(rate)),
    }
}

/// The windows of one width on one strand of a block that are free of unknown letters.
struct Windows<'a> {
    letters: std::borrow::Cow<'a, [u8]>,
    strand: Strand,
    places: Vec<Range<usize>>,
}

impl<'a> Windows<'a> {
    fn new(block: &Block<'a>, strand: Strand, width: usize, step: usize) -> Self {
        let starts = ((step - block.starts.start % step) % step..block.windows(width)).step_by(step);
        let places = starts.map(|start| start..start + width).filter(|place| block.is_known(place.clone())).collect();
        let letters =
            if strand == Strand::Forward { block.letters.into() } else { reverse_complement(block.letters).into() };
        Self { letters, strand, places }
    }

    fn bits(&self, hmm: &Hmm) -> Result<Vec<f64>> {
        let letters = |place: &Range<usize>| match self.strand {
            Strand::Forward => &self.letters[place.clone()],
            Strand::Reverse => &self.letters[self.letters.len() - place.end..self.letters.len() - place.start],
        };
        Ok(hmm.score_all(self.places.iter().map(letters))?.into_iter().map(|log| log / LN_2).collect())
    }
}

impl Search {
    pub fn motifs(motifs: &[Motif], options: &Options) -> Result<Self> {
        let threshold = options.threshold.unwrap_or(Threshold::USUAL).check()?;
        let background = background(&Alphabet::dna(), options)?;
        let frequencies = background.as_ref().map_or(Ok(Some([0.25; 4])), independent_bases)?;
        let background = background.filter(|_| frequencies.is_none());
        let matrices: Vec<_> = motifs.iter().map(|motif| Matrix::new(motif, frequencies.unwrap_or([1.0; 4]))).collect();
        let thresholds = match (threshold, frequencies) {
            (Threshold::FalsePositiveRate(rate), Some(frequencies)) => {
                options.planner.map(&matrices, |matrix| rate::threshold(matrix, frequencies, rate))
            }
            _ => vec![in_bits(threshold, background.as_ref())?; motifs.len()],
        };
        Ok(Self { target: Target::Matrices(matrices), background, thresholds })
    }

    pub fn windows(model: Model, alphabet: &Alphabet, width: usize, step: usize, options: &Options) -> Result<Self> {
        if width == 0 || step == 0 {
            return Err(Error::Scan("the window and the step must each be 1 or more".into()));
        }
        let background = background(alphabet, options)?;
        let threshold = in_bits(options.threshold.unwrap_or(Threshold::Bits(f64::MIN)).check()?, background.as_ref())?;
        let (hmm, symbols) = (Box::new(prepare(model, options)?), alphabet.symbols().len());
        Ok(Self { target: Target::Windows { hmm, width, step, symbols }, background, thresholds: vec![threshold] })
    }

    fn matrices(&self) -> &[Matrix] {
        match &self.target {
            Target::Matrices(matrices) => matrices,
            Target::Windows { .. } => &[],
        }
    }

    pub fn thresholds(&self) -> &[f64] {
        &self.thresholds
    }

    pub fn out_of_reach(&self) -> impl Iterator<Item = usize> {
        let misses = |&at: &usize| self.background.is_none() && self.matrices()[at].best() < self.thresholds[at];
        (0..self.matrices().len()).filter(misses)
    }

    pub fn hmm(&self) -> Option<&Hmm> {
        match &self.target {
            Target::Matrices(_) => self.background.as_ref(),
            Target::Windows { hmm, .. } => Some(hmm),
        }
    }

    pub fn widest(&self) -> usize {
        match &self.target {
            Target::Matrices(matrices) => matrices.iter().map(Matrix::width).fold(1, usize::max),
            Target::Windows { width, .. } => *width,
        }
    }

    /// Enough to repay a thread, and few enough that a hit in every window takes little memory.
    pub fn starts_in_a_task(&self) -> usize {
        match &self.target {
            Target::Matrices(matrices) => ((1 << 17) / matrices.len().max(4)).max(64).next_multiple_of(64),
            Target::Windows { step, .. } => step.saturating_mul(1 << 10).clamp(1 << 12, 1 << 22),
        }
    }

    /// Appends the hits that start in a block.
    pub fn find(&self, block: &mut Block, strands: &[Strand], hits: &mut Vec<Hit>) -> Result<()> {
        match (&self.target, &self.background) {
            (Target::Matrices(matrices), None) => {
                pack_words(block);
                for (motif, (matrix, &threshold)) in matrices.iter().zip(&self.thresholds).enumerate() {
                    matrix.find(block, strands, motif, threshold, hits);
                }
            }
            (Target::Matrices(matrices), Some(background)) => {
                // Motifs of one width share the background's scores.
                let mut order: Vec<usize> = (0..matrices.len()).collect();
                order.sort_by_key(|&motif| matrices[motif].width());
                for group in order.chunk_by(|&a, &b| matrices[a].width() == matrices[b].width()) {
                    for &strand in strands {
                        let windows = Windows::new(block, strand, matrices[group[0]].width(), 1);
                        let rivals = windows.bits(background)?;
                        for &motif in group {
                            let score =
                                |place: &Range<usize>| matrices[motif].score(&block.codes[place.clone()], strand);
                            self.keep(block, &windows, motif, windows.places.iter().map(score), &rivals, hits)?;
                        }
                    }
                }
            }
            (Target::Windows { hmm, width, step, symbols }, background) => {
                for &strand in strands {
                    let windows = Windows::new(block, strand, *width, *step);
                    let equal = || Ok(vec![-(*width as f64) * libm::log2(*symbols as f64); windows.places.len()]);
                    let rivals = background.as_ref().map_or_else(equal, |background| windows.bits(background))?;
                    self.keep(block, &windows, 0, windows.bits(hmm)?.into_iter(), &rivals, hits)?;
                }
            }
        }
        Ok(())
    }

    /// Appends the windows that are possible, and far enough ahead of their scores under the background.
    fn keep(
        &self,
        block: &Block,
        windows: &Windows,
        motif: usize,
        scores: impl Iterator<Item = f64>,
        rivals: &[f64],
        hits: &mut Vec<Hit>,
    ) -> Result<()> {
        for ((score, rival), place) in
            scores.zip(rivals).zip(&windows.places).filter(|((score, _), _)| score.is_finite())
        {
            if !rival.is_finite() {
                let cause = "the window from here is impossible under the background; give one without zeros";
                return Err(block.error(place.start, cause.into()));
            }
            if score - rival >= self.thresholds[motif] {
                hits.push(block.hit(place.clone(), windows.strand, motif, score - rival));
            }
        }
        Ok(())
    }
}
