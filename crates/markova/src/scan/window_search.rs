//! The search for windows that a model explains well.

use super::criterion::{Criterion, Site};
use super::letters::LetterBlock;
use super::null::{Tail, splitting};
use super::options::symbols_of;
use super::scorer::{Scorer, bits_of};
use super::{Hit, Options, Threshold};
use crate::{Alphabet, Error, Model, Result};

#[derive(Debug)]
pub(super) struct WindowSearch {
    pub model: Scorer,
    /// Without one, every window has the log₂ probability `uniform_bits`.
    background: Option<Scorer>,
    uniform_bits: f64,
    pub criterion: Criterion,
    pub width: usize,
    step: usize,
}

impl WindowSearch {
    pub fn new(model: Model, alphabet: &Alphabet, width: usize, step: usize, options: &Options) -> Result<Self> {
        if width == 0 || step == 0 {
            return Err(Error::Scan("the window and the step must each be 1 or more".into()));
        }
        let threshold = options.threshold.unwrap_or(Threshold::Bits(f64::MIN)).check()?;
        let letters = symbols_of(&model, "the model")?;
        let has_one_strand = !alphabet.is_dna() || letters.iter().any(|letter| letter.eq_ignore_ascii_case(&b'U'));
        let mut strands = options.strands_for(has_one_strand);
        strands.truncate(if alphabet.is_dna() { 2 } else { 1 });
        let model = Scorer::new(model, width, options)?.without_bounds();
        let background = Scorer::new(options.background_for(alphabet)?, width, options)?.without_bounds();

        let target = |words: &[&[u8]]| bits_of(&model.hmm, words);
        let tail = |rarest| match Tail::of_every_word(&target, &background.hmm, &letters, width)? {
            Some(tail) => Ok(tail),
            None => splitting::tail(&target, &background.hmm, width, rarest),
        };
        let criterion = Criterion::new(0, threshold, strands, &background.hmm, options, tail)?;
        let background = options.background.is_some().then_some(background);
        let uniform_bits = -(width as f64) * libm::log2(letters.len() as f64);
        Ok(Self { model, background, uniform_bits, criterion, width, step })
    }

    /// Enough to repay a thread, and few enough that a hit in every window takes little memory.
    pub fn starts_in_a_task(&self) -> usize {
        self.step.saturating_mul(1 << 10).clamp(1 << 12, 1 << 20)
    }

    /// Appends the hits that start in a block.
    pub fn find(&self, block: &LetterBlock, hits: &mut Vec<Hit>) -> Result<()> {
        let width = self.width;
        let first = (self.step - block.starts.start % self.step) % self.step;
        let starts = block.known_among((first..block.windows(width)).step_by(self.step), width);
        for &strand in &self.criterion.strands {
            let scores = self.model.on(block, strand).bits(&starts, width)?;
            let rivals = match &self.background {
                Some(background) => background.on(block, strand).bits(&starts, width)?,
                None => vec![self.uniform_bits; starts.len()],
            };
            for ((&start, score), rival) in starts.iter().zip(scores).zip(rivals) {
                hits.extend(self.criterion.judge(block, Site { start, width, strand }, score, rival)?);
            }
        }
        Ok(())
    }
}
