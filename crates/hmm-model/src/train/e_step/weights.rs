//! The weights of training sequences.

use std::sync::Arc;

use hmm_core::Sum;

use crate::error::{Error, Result, shown};

/// With larger weights, sums of squares could overflow.
const LARGEST: f64 = 1e15;

/// The sum of the sequences' log-likelihoods, each times its weight. It refuses the weights that training does.
pub fn weighted_total(weights: &[f64], log_likelihoods: &[f64]) -> Result<f64> {
    Ok(Weights::new(weights, log_likelihoods.len())?.total(log_likelihoods.iter().copied()))
}

/// How often each sequence counts.
pub(super) struct Weights {
    /// Each weight over the largest, as the E-step takes them.
    pub shares: Arc<[f64]>,
    pub largest: f64,
}

impl Weights {
    pub fn new(weights: &[f64], sequences: usize) -> Result<Self> {
        if weights.len() != sequences {
            let problem = format!("there are {} weight(s) for {sequences} sequence(s)", weights.len());
            return Err(Error::Invalid(format!("{problem}; give one for each sequence")));
        }
        if let Some(sequence) = weights.iter().position(|weight| !(0.0..=LARGEST).contains(weight)) {
            let problem = format!("its weight is {}; give a number from 0 to 1e15", shown(weights[sequence]));
            return Err(Error::Invalid(problem).within(sequence));
        }
        let largest = weights.iter().copied().fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(Error::Invalid("every weight is 0, so no sequence counts; check them".into()));
        }
        Ok(Self { shares: weights.iter().map(|weight| weight / largest).collect(), largest })
    }

    /// The weights of some of the sequences.
    pub fn of(&self, sequences: impl Iterator<Item = usize>) -> Self {
        Self { shares: sequences.map(|sequence| self.shares[sequence]).collect(), largest: self.largest }
    }

    /// The weighted sum of a number for each sequence. One of weight 0 adds nothing, even if its number is infinite.
    pub fn total(&self, terms: impl IntoIterator<Item = f64>) -> f64 {
        let counted = self.shares.iter().zip(terms).filter(|(share, _)| **share > 0.0);
        self.largest * counted.map(|(share, term)| share * term).collect::<Sum>().value()
    }
}
