//! The probability of every window under a Markov chain, in constant time each.
//!
//! After a window's first few letters, each letter's probability depends only on the letters just before it. The log
//! probability of the rest of the window is then a difference of two running sums.
//!
//! With hidden states, a letter's probability also depends on the state before it. Taking the worst state at each
//! letter gives a lower bound, which rules out most windows of a search for motifs.

use super::null::every_word;
use super::options::symbols_of;
use super::scorer::bits_of;
use crate::{Hmm, Model, Result};

/// Sums are whole multiples of this many bits. Unlike floats, they give a word the same score wherever it stands.
const UNIT: f64 = 1.0 / (1u64 << 40) as f64;
/// The most bits that a window may have without overflow.
const MOST_BITS: f64 = (1 << 22) as f64;
/// The most words of a table, times the model's edges.
const MOST_WORK: usize = 1 << 22;

/// Log probabilities in [`UNIT`]s, by the number whose digits are a word's codes.
#[derive(Debug)]
pub(super) struct MarkovChain {
    /// How many letters before it a letter depends on.
    pub order: usize,
    /// Otherwise it is a lower bound.
    pub is_exact: bool,
    symbols: usize,
    codes: [u8; 256],
    /// Of the first `order` letters of a window.
    openings: Vec<i64>,
    /// Of the last of `order + 1` letters, given the others.
    steps: Vec<i64>,
}

impl MarkovChain {
    /// For windows of up to `widest` letters. None if the model has an end, too many contexts or an impossible letter.
    pub fn new(hmm: &Hmm, widest: usize) -> Result<Option<Self>> {
        let model = hmm.model();
        let letters = symbols_of(model, "the model")?;
        let is_exact = model.chain().states() == 1;
        // The letter before tells which states the chain can be in.
        let order = model.look_back().max(usize::from(!is_exact));
        let most_contexts = MOST_WORK / letters.len() / model.chain().transitions().edge_count().max(1);
        let (Some(alphabet), None, true) = (model.alphabet(), model.chain().end(), model.chain().is_plain()) else {
            return Ok(None);
        };
        let Some(contexts) = every_word(&letters, order, most_contexts) else { return Ok(None) };
        let Some(steps) = least_probabilities(model, letters.len(), order) else { return Ok(None) };
        let steps: Vec<f64> = steps.into_iter().map(libm::log2).collect();
        let openings = if order == 0 { vec![0.0] } else { bits_of(hmm, &contexts.chunks(order).collect::<Vec<_>>())? };
        if !steps.iter().chain(&openings).all(|bits| -bits * (widest as f64) < MOST_BITS) {
            return Ok(None);
        }
        let in_units = |bits: Vec<f64>| bits.into_iter().map(|bits| (bits / UNIT).round() as i64).collect();
        // No window that is scored holds an unknown letter, so any code will do for one.
        let codes = alphabet.letter_codes().map(|code| if usize::from(code) < letters.len() { code } else { 0 });
        let symbols = letters.len();
        Ok(Some(Self { order, is_exact, symbols, codes, openings: in_units(openings), steps: in_units(steps) }))
    }

    pub fn sums(&self, letters: &[u8]) -> RunningSums {
        let code = |letter: &u8| usize::from(self.codes[usize::from(*letter)]);
        let order = self.order.min(letters.len());
        let mut context = letters[..order].iter().fold(0, |context, letter| context * self.symbols + code(letter));
        let mut total = 0i64;
        let mut ends = vec![0; letters.len() + 1];
        let mut starts = vec![0; letters.len() + 1];
        let contexts = self.openings.len();
        for (start, (oldest, newest)) in letters.iter().zip(&letters[order..]).enumerate() {
            starts[start] = self.openings[context].wrapping_sub(total);
            let word = context * self.symbols + code(newest);
            total = total.wrapping_add(self.steps[word]);
            ends[start + order + 1] = total;
            context = word - code(oldest) * contexts;
        }
        starts[letters.len() - order] = self.openings[context].wrapping_sub(total);
        RunningSums { starts, ends }
    }
}

/// For each word of `order + 1` letters, the least probability of its last letter, over the states that can have
/// emitted the letter before.
fn least_probabilities(model: &Model, symbols: usize, order: usize) -> Option<Vec<f64>> {
    let states = model.chain().states();
    let model_words = symbols.pow(model.look_back() as u32 + 1);
    let emissions = model.parts().first()?.parameters().numbers("probabilities")?.values();
    if emissions.len() != states * model_words {
        return None;
    }
    let emission = |state: usize, word: usize| emissions[state * model_words + word % model_words];
    let mut least = vec![f64::INFINITY; symbols.pow(order as u32 + 1)];
    for state in 0..states {
        let can_emit = |symbol| (symbol..model_words).step_by(symbols).any(|word| emission(state, word) > 0.0);
        let can_emit: Vec<bool> = (0..symbols).map(|symbol| order == 0 || can_emit(symbol)).collect();
        let edges = model.chain().transitions().outgoing(state);
        for (word, least) in least.iter_mut().enumerate().filter(|(word, _)| can_emit[word / symbols % symbols]) {
            let terms = edges.states.iter().zip(edges.weights).map(|(&next, p)| p * emission(next as usize, word));
            *least = least.min(terms.sum());
        }
    }
    least.iter().all(|probability| probability.is_finite()).then_some(least)
}

/// The terms of a window's log probability that depend on its start, and on its end.
pub(super) struct RunningSums {
    starts: Vec<i64>,
    ends: Vec<i64>,
}

impl RunningSums {
    /// The window must be at least as wide as the chain's order.
    #[inline]
    pub fn bits(&self, window: std::ops::Range<usize>) -> f64 {
        self.starts[window.start].wrapping_add(self.ends[window.end]) as f64 * UNIT
    }

    /// The bits of every window of this width in turn, rounded down to 1/512 bit, which converts in vectors.
    #[inline]
    pub fn rough_bits(&self, width: usize) -> impl DoubleEndedIterator<Item = f32> + ExactSizeIterator {
        let ends = self.ends.get(width..).unwrap_or_default();
        self.starts.iter().zip(ends).map(|(start, end)| (start.wrapping_add(*end) >> 31) as i32 as f32 / 512.0)
    }
}
