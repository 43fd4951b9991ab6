//! HMMER's correction for composition, which it calls null2.
//!
//! A stretch of one or two kinds of letter matches any profile that favours them, in any order. So a second null model
//! emits each domain with the average odds of the states that the domain uses, and has a prior probability of 1/256.

use std::f64::consts::LN_2;

use crate::{Alphabet, Column, Model};

const PRIOR: f64 = 1.0 / 256.0;

/// Each state's odds of each letter, against the background.
pub(super) struct Odds {
    /// `values[state * letters + place]`.
    values: Vec<f64>,
    letters: usize,
    /// The place of each byte code in a state's row.
    places: [u8; 256],
}

impl Odds {
    pub fn new(model: &Model, background: &Model, alphabet: &Alphabet) -> Self {
        let mut codes: Vec<u8> = (0..alphabet.symbols().len() as u8).chain([Alphabet::MISSING_BYTE]).collect();
        codes.extend(alphabet.letter_codes().iter().filter(|&&code| code != Alphabet::NO_LETTER));
        codes.sort_unstable();
        codes.dedup();
        let log_densities = |model: &Model| {
            let mut logs = vec![0.0; model.states().len() * codes.len()];
            let columns = [Column::ByteCodes(&codes)];
            model.parts()[0].family().log_densities((&columns).into(), 0..codes.len(), &mut logs, &mut Vec::new());
            logs
        };
        let background = log_densities(background);
        let odds = |(log, background): (f64, &f64)| libm::exp(log - background);
        let values = log_densities(model).into_iter().zip(background.iter().cycle()).map(odds).collect();
        let mut places = [0; 256];
        codes.iter().zip(0..).for_each(|(&code, place)| places[usize::from(code)] = place);
        Self { values, letters: codes.len(), places }
    }

    /// The log-odds of a domain's letters under the average of the `states` that emit them.
    pub fn log_odds_of_composition(&self, states: &[u32], codes: &[u8]) -> f64 {
        let mut sums = vec![0.0; self.letters];
        for &state in states {
            let row = &self.values[state as usize * self.letters..][..self.letters];
            sums.iter_mut().zip(row).for_each(|(sum, odds)| *sum += odds);
        }
        let logs: Vec<f64> = sums.iter().map(|sum| libm::log(sum / states.len() as f64)).collect();
        codes.iter().map(|&code| logs[usize::from(self.places[usize::from(code)])]).sum()
    }
}

/// The bits to take from a score, given the log-odds of the composition of all its domains.
pub(super) fn bias(log_odds: f64) -> f64 {
    let log = log_odds + libm::log(PRIOR);
    (log.max(0.0) + libm::log1p(libm::exp(-log.abs()))) / LN_2
}
