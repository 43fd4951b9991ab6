//! What makes a window a hit.

use super::letters::LetterBlock;
use super::null::Tail;
use super::{Hit, Options, Strand, Threshold};
use crate::{Error, Hmm, Result};

/// The threshold and strands of one motif, or of the model.
#[derive(Debug)]
pub(super) struct Criterion {
    /// The motif's index.
    pub motif: usize,
    pub threshold: f64,
    pub strands: Vec<Strand>,
    /// A score that no word passes, if that is known.
    pub best: Option<f64>,
    /// Kept only for p-values.
    pub tail: Option<Tail>,
}

impl Criterion {
    /// `tail` finds the distribution of scores under `background`. It is called only if that is needed, with the
    /// smallest share that matters.
    pub fn new(
        motif: usize,
        threshold: Threshold,
        strands: Vec<Strand>,
        background: &Hmm,
        options: &Options,
        tail: impl FnOnce(f64) -> Result<Tail>,
    ) -> Result<Self> {
        let rarest = match threshold {
            _ if options.has_p_values => 0.0,
            Threshold::FalsePositiveRate(rate) => rate,
            Threshold::Bits(threshold) => return Ok(Self { motif, threshold, strands, best: None, tail: None }),
        };
        if background.model().chain().end().is_some() {
            return Err(Error::Scan(
                "a background with end probabilities sets no false-positive rate or p-value; give a threshold in bits"
                    .into(),
            ));
        }
        let tail = tail(rarest)?;
        let threshold = match threshold {
            Threshold::FalsePositiveRate(rate) => tail.threshold(rate),
            Threshold::Bits(bits) => bits,
        };
        let best = tail.best();
        Ok(Self { motif, threshold, strands, best, tail: options.has_p_values.then(|| tail.down_to(threshold)) })
    }

    /// The hit, if a window with the log₂ probabilities `score`, and `rival` under the background, is one.
    #[inline]
    pub fn judge(&self, block: &LetterBlock, window: Site, score: f64, rival: f64) -> Result<Option<Hit>> {
        if !score.is_finite() {
            return Ok(None);
        }
        if !rival.is_finite() {
            let cause = "the window from here is impossible under the background; give one without zeros";
            return Err(block.error(window.start, cause.into()));
        }
        Ok(self.hit(block, window, score - rival))
    }

    /// The hit, if a window that scores `bits` is one.
    #[inline]
    pub fn hit(&self, block: &LetterBlock, window: Site, bits: f64) -> Option<Hit> {
        let start = block.starts.start + window.start;
        (bits >= self.threshold).then(|| Hit {
            sequence: block.sequence,
            range: start..start + window.width,
            strand: window.strand,
            motif: self.motif,
            bits,
            p_value: self.tail.as_ref().map(|tail| tail.p_value(bits)),
        })
    }
}

/// Where a window lies in a block.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub start: usize,
    pub width: usize,
    pub strand: Strand,
}
