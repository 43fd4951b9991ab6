//! What a scan can be told.

use super::Strand;
use crate::{Alphabet, Error, Model, Planner, Result};

/// The least score of a hit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// This many bits.
    Bits(f64),
    /// A score that at most this share of the background's windows reach, on each strand and for each motif.
    ///
    /// For a motif against independent bases it is the lowest such score, to within about 0.05 bits. Otherwise it
    /// is `−log₂ rate`, which holds for any likelihood ratio and is stricter than it need be.
    FalsePositiveRate(f64),
}

impl Threshold {
    /// One false hit in 10,000 windows.
    pub const USUAL: Self = Self::FalsePositiveRate(1e-4);

    pub(super) fn check(self) -> Result<Self> {
        match self {
            Self::Bits(bits) if bits.is_nan() => Err(Error::Scan("the threshold is not a number; give bits".into())),
            Self::FalsePositiveRate(rate) if !(rate > 0.0 && rate <= 1.0) => {
                Err(Error::Scan(format!("a false-positive rate is above 0 and at most 1, not {rate}")))
            }
            _ => Ok(self),
        }
    }
}

/// The options of a [`Scanner`](super::Scanner). By default it reads both strands of DNA, against equal frequencies.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(super) background: Option<Model>,
    pub(super) threshold: Option<Threshold>,
    pub(super) strand: Option<Strand>,
    pub(super) planner: Planner,
}

impl Options {
    /// Scores against this model, which takes each window as a whole sequence.
    pub fn against(self, background: Model) -> Self {
        Self { background: Some(background), ..self }
    }

    /// The least score of a hit.
    pub fn threshold(self, threshold: Threshold) -> Self {
        Self { threshold: Some(threshold), ..self }
    }

    /// Reads this strand alone.
    pub fn strand(self, strand: Strand) -> Self {
        Self { strand: Some(strand), ..self }
    }

    /// The backend and the threads.
    pub fn planner(self, planner: Planner) -> Self {
        Self { planner, ..self }
    }
}

/// The alphabet of a model that can read the letters of a sequence file.
pub(super) fn letters_of<'a>(model: &'a Model, role: &str) -> Result<&'a Alphabet> {
    let is_letters = |alphabet: &&Alphabet| alphabet.fits_bytes() && alphabet.symbols().iter().all(|s| s.len() == 1);
    let refusal = || Error::Scan(format!("{role} does not read letters; give one with a single categorical part"));
    model.alphabet().filter(is_letters).ok_or_else(refusal)
}
