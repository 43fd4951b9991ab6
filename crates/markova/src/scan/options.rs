//! What a scan can be told.

use super::Strand;
use crate::{Alphabet, Emission, Error, Model, Planner, Result};

/// The least score of a hit.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Threshold {
    /// This many bits.
    Bits(f64),
    /// The lowest score that at most this share of the background's windows reach, on each strand and for each motif.
    ///
    /// For a motif against independent bases it is exact to within 0.05 bits. Otherwise it comes from a simulation
    /// with a fixed seed, unless the windows are so short that every word can be scored.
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

/// The options of a [`Scanner`](super::Scanner). By default it reads both strands of DNA and the forward strand of RNA,
/// against equal frequencies.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(super) background: Option<Model>,
    pub(super) threshold: Option<Threshold>,
    pub(super) strands: Option<Vec<Strand>>,
    pub(super) has_p_values: bool,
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
        Self { strands: Some(vec![strand]), ..self }
    }

    /// Reads both strands even for a motif or model of RNA, as a search for it in a genome needs.
    pub fn both_strands(self) -> Self {
        Self { strands: Some(vec![Strand::Forward, Strand::Reverse]), ..self }
    }

    /// Gives each hit its [p-value](super::Hit::p_value).
    pub fn p_values(self) -> Self {
        Self { has_p_values: true, ..self }
    }

    /// The backend and the threads.
    pub fn planner(self, planner: Planner) -> Self {
        Self { planner, ..self }
    }

    pub(super) fn strands_for(&self, has_one_strand: bool) -> Vec<Strand> {
        match &self.strands {
            Some(strands) => strands.clone(),
            None if has_one_strand => vec![Strand::Forward],
            None => vec![Strand::Forward, Strand::Reverse],
        }
    }

    /// The background that was given, if it reads these letters, or else one with equal frequencies.
    pub(super) fn background_for(&self, alphabet: &Alphabet) -> Result<Model> {
        let Some(model) = &self.background else {
            let symbols = alphabet.symbols();
            let emission = Emission::categorical(symbols, [vec![1.0 / symbols.len() as f64; symbols.len()]]);
            return Ok(Model::builder(["any"]).start([1.0]).transitions([[1.0]]).emission(emission).build()?);
        };
        let sorted = |alphabet: &Alphabet| {
            let mut symbols: Vec<String> =
                alphabet.symbols().iter().map(|symbol| symbol.to_ascii_uppercase()).collect();
            symbols.sort_unstable();
            symbols.concat()
        };
        let given = letters_of(model, "the background")?;
        if given.is_dna() && alphabet.is_dna() || sorted(given) == sorted(alphabet) {
            return Ok(model.clone());
        }
        Err(Error::Scan(format!("the background reads {}; give one that reads {}", sorted(given), sorted(alphabet))))
    }
}

/// The alphabet of a model that can read the letters of a sequence file.
pub(super) fn letters_of<'a>(model: &'a Model, role: &str) -> Result<&'a Alphabet> {
    let is_letters = |alphabet: &&Alphabet| alphabet.fits_bytes() && alphabet.symbols().iter().all(|s| s.len() == 1);
    let refusal = || Error::Scan(format!("{role} does not read letters; give one with a single categorical part"));
    model.alphabet().filter(is_letters).ok_or_else(refusal)
}

/// The letter of each of such a model's codes.
pub(super) fn symbols_of(model: &Model, role: &str) -> Result<Vec<u8>> {
    Ok(letters_of(model, role)?.symbols().concat().into_bytes())
}
