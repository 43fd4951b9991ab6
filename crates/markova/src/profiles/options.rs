//! What a search can be told.

use crate::scan::Strand;
use crate::{Alphabet, Decoding, Error, Planner, Result};

/// The options of a [`Search`](super::Search).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    strands: Option<Vec<Strand>>,
    pub(super) evalue: Option<f64>,
    pub(super) decoding: Decoding,
    pub(super) skips_bias: bool,
    pub(super) has_best_paths: bool,
    pub(super) has_mean_posteriors: bool,
    pub(super) min_length: usize,
    pub(super) only: Vec<String>,
    pub(super) planner: Planner,
}

impl Options {
    /// The largest E-value that passes, unless [`Options::evalue`] gives another.
    pub const USUAL_EVALUE: f64 = 0.01;

    /// Reads this strand alone. By default a search reads both strands of DNA, and the forward strand of all else.
    pub fn strand(self, strand: Strand) -> Self {
        Self { strands: Some(vec![strand]), ..self }
    }

    /// Reads both strands even for a profile of RNA, as a search for it in a genome needs.
    pub fn both_strands(self) -> Self {
        Self { strands: Some(vec![Strand::Forward, Strand::Reverse]), ..self }
    }

    /// The largest E-value that passes. With infinity every sequence does, also under a profile without E-values.
    pub fn evalue(self, evalue: f64) -> Self {
        Self { evalue: Some(evalue), ..self }
    }

    /// The path that the domains are read from. The bias is always that of Viterbi's path.
    pub fn method(self, decoding: Decoding) -> Self {
        Self { decoding, ..self }
    }

    /// Takes every bias to be 0, which spares a search for scores its best paths.
    pub fn no_bias(self) -> Self {
        Self { skips_bias: true, ..self }
    }

    /// Gives each hit its [`best_path`](super::Hit::best_path).
    pub fn best_path(self) -> Self {
        Self { has_best_paths: true, ..self }
    }

    /// Gives each domain its [`mean_posterior`](super::Domain::mean_posterior).
    pub fn mean_posterior(self) -> Self {
        Self { has_mean_posteriors: true, ..self }
    }

    /// Leaves out domains of fewer letters.
    pub fn min_length(self, min_length: usize) -> Self {
        Self { min_length, ..self }
    }

    /// Searches only with the profiles of these names.
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The backend and the threads.
    pub fn planner(self, planner: Planner) -> Self {
        Self { planner, ..self }
    }

    pub(super) fn strands_for(&self, alphabet: &Alphabet) -> Result<Vec<Strand>> {
        let is_rna = alphabet.listed("U").or(alphabet.listed("u")).is_some();
        match &self.strands {
            Some(strands) if !alphabet.is_dna() && strands.contains(&Strand::Reverse) => {
                Err(Error::Scan("only DNA and RNA have a reverse strand; leave the strand out".into()))
            }
            Some(strands) => Ok(strands.clone()),
            None if alphabet.is_dna() && !is_rna => Ok(vec![Strand::Forward, Strand::Reverse]),
            None => Ok(vec![Strand::Forward]),
        }
    }
}
