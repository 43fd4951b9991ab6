//! A motif's scores against any background, by importance sampling.
//!
//! High scores are too rare to be drawn from the background. Words are instead drawn from several proposals, which
//! range from the background's base frequencies f to the motif m and beyond: f^(1−β) m^β at each position. A word then
//! stands for its probability under the background, divided by how often all proposals together should draw it.

use std::f64::consts::LN_2;

use hmm_model::Random;
use rand::{RngExt, SeedableRng};

use super::{Tail, Target};
use crate::scan::Motif;
use crate::scan::scorer::bits_of;
use crate::{Hmm, Result};

/// In wider motifs, what the proposals miss of the background adds up to weights that vary too much.
pub const WIDEST: usize = 32;
/// The words that are drawn from each proposal.
const DRAWS: usize = 3000;
/// The mean scores of neighbouring proposals are about this many standard deviations apart.
const SPACING: f64 = 1.5;
const MOST_PROPOSALS: usize = 8;

struct Proposal {
    beta: f64,
    /// Of A, C, G and T at each position.
    probabilities: Vec<[f64; 4]>,
    /// The log of the sum of f (m / f)^β over all words.
    log_total: f64,
    /// The standard deviation of log (m / f) among its words.
    deviation: f64,
}

impl Proposal {
    fn new(beta: f64, frequencies: [f64; 4], log_odds: &[[f64; 4]]) -> Self {
        let mut probabilities = Vec::new();
        let mut log_total = 0.0;
        let mut variance = 0.0;
        for odds in log_odds {
            let weights: [f64; 4] = std::array::from_fn(|base| frequencies[base] * libm::exp(beta * odds[base]));
            let total: f64 = weights.iter().sum();
            let column = weights.map(|weight| weight / total);
            let mean: f64 = (0..4).map(|base| column[base] * odds[base]).sum();
            variance += (0..4).map(|base| column[base] * (odds[base] - mean).powi(2)).sum::<f64>();
            log_total += libm::log(total);
            probabilities.push(column);
        }
        Self { beta, probabilities, log_total, deviation: variance.sqrt() }
    }

    /// Appends the codes of a word.
    fn draw(&self, random: &mut Random, codes: &mut Vec<u8>) {
        codes.extend(self.probabilities.iter().map(|[a, c, g, _]| {
            let uniform = f64::from(random.random::<u32>()) / 2f64.powi(32);
            u8::from(uniform >= *a) + u8::from(uniform >= a + c) + u8::from(uniform >= a + c + g)
        }));
    }
}

fn proposals(frequencies: [f64; 4], log_odds: &[[f64; 4]]) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    let mut beta = 0.0;
    // Beyond this, a proposal draws little but the best word.
    while beta < 10.0 && proposals.len() < MOST_PROPOSALS {
        let proposal = Proposal::new(beta, frequencies, log_odds);
        beta += SPACING / proposal.deviation;
        proposals.push(proposal);
    }
    proposals
}

/// Roughly the background's frequencies of A, C, G and T, none of them 0.
fn base_frequencies(background: &Hmm) -> Result<[f64; 4]> {
    let bits = bits_of(background, &[b"A", b"C", b"G", b"T"])?;
    // Rounding keeps the backend's last digits from changing the words that are drawn.
    let weights: [f64; 4] = std::array::from_fn(|base| (libm::exp2(bits[base]) * 1000.0).round() + 50.0);
    let total: f64 = weights.iter().sum();
    Ok(weights.map(|weight| weight / total))
}

pub fn tail(motif: &Motif, target: Target, background: &Hmm) -> Result<Tail> {
    let frequencies = base_frequencies(background)?;
    let log_frequencies = frequencies.map(libm::log);
    let odds = |column: [f64; 4]| std::array::from_fn(|base| libm::log(column[base]) - log_frequencies[base]);
    let log_odds: Vec<[f64; 4]> = motif.probabilities().map(odds).collect();
    let width = log_odds.len();
    let proposals = proposals(frequencies, &log_odds);

    let mut random = Random::seed_from_u64(0);
    let mut codes = Vec::new();
    for proposal in &proposals {
        (0..DRAWS).for_each(|_| proposal.draw(&mut random, &mut codes));
    }
    let text: Vec<u8> = codes.iter().map(|&code| b"ACGT"[usize::from(code)]).collect();
    let words: Vec<&[u8]> = text.chunks(width).collect();
    let scores = target(&words)?.into_iter().zip(bits_of(background, &words)?);

    let mut weighted = Vec::with_capacity(words.len());
    for (word, (score, rival)) in codes.chunks(width).zip(scores).filter(|(_, (_, rival))| rival.is_finite()) {
        let log_f: f64 = word.iter().map(|&code| log_frequencies[usize::from(code)]).sum();
        let log_odds = score * LN_2 - log_f;
        let draws_over_f =
            |proposal: &Proposal| DRAWS as f64 * libm::exp(proposal.beta * log_odds - proposal.log_total);
        let weight = libm::exp(rival * LN_2 - log_f) / proposals.iter().map(draws_over_f).sum::<f64>();
        weighted.push((score - rival, weight));
    }
    Ok(Tail::of_words(weighted, false))
}
