//! Any scores against any background, by multilevel splitting, also called subset simulation.
//!
//! Windows are drawn from the background. At each level, the worse half is recorded and replaced by copies of the
//! better half. Metropolis moves then set the copies apart, while every window stays a draw from the background
//! given that it scores above the level. Each level thus reaches scores that are twice as rare.

use hmm_model::{Random, Sampler};
use rand::{RngExt, SeedableRng};

use super::{Tail, Target, rounded};
use crate::scan::options::symbols_of;
use crate::scan::scorer::bits_of;
use crate::{Error, Hmm, Result, Values};

/// The widest window whose scores are simulated.
const WIDEST: usize = 20_000;
/// No rarer scores are simulated.
const RAREST: f64 = 1e-12;
/// The letters of all windows together, as far as [`WINDOWS`] allows.
const LETTERS: usize = 1 << 20;
const WINDOWS: [usize; 2] = [2048, 8192];
/// The moves that are tried on each window at each level.
const MOVES: usize = 3;

#[derive(Clone)]
struct Particle {
    letters: Vec<u8>,
    score: f64,
    /// Its log₂ probability under the background.
    rival: f64,
}

struct Simulation<'a> {
    target: Target<'a>,
    background: &'a Hmm,
    sampler: Sampler<'a>,
    symbols: Vec<u8>,
    random: Random,
}

/// The distribution down to scores that less than `rarest` of the windows reach.
pub fn tail(target: Target, background: &Hmm, width: usize, rarest: f64) -> Result<Tail> {
    if width > WIDEST {
        return Err(Error::Scan(format!(
            "rates and p-values are found for windows of up to {WIDEST} letters; give a threshold in bits"
        )));
    }
    let model = background.model();
    let symbols = symbols_of(model, "the background")?;
    let random = Random::seed_from_u64(0);
    let mut simulation = Simulation { target, background, sampler: model.sampler(1), symbols, random };
    let count = (LETTERS / width).clamp(WINDOWS[0], WINDOWS[1]);
    let words = (0..count).map(|_| simulation.draw(width)).collect();
    let mut windows = simulation.scored(words)?;

    // The share of the background that `windows` stand for.
    let mut share = 1.0;
    let mut recorded = Vec::new();
    while share >= rarest.max(RAREST) {
        windows.sort_by(|one, other| other.score.total_cmp(&one.score));
        let Some(kept) = better_half(&windows) else { break };
        let level = windows[kept].score;
        recorded.extend(windows.drain(kept..).map(|window| (window.score, share / count as f64)));
        share *= kept as f64 / count as f64;
        // Every window must have the same chance of a copy, where they cannot all have as many.
        let first = simulation.random.random_range(0..count);
        windows = (0..count).map(|index| windows[(index * kept + first) / count % kept].clone()).collect();
        for _ in 0..MOVES {
            simulation.move_above(level, &mut windows)?;
        }
    }
    recorded.extend(windows.iter().map(|window| (window.score, share / count as f64)));
    Ok(Tail::of_words(recorded, false))
}

/// How many of the windows, best first, score above the median; or reach it, if none is better. `None` if all are equal.
fn better_half(windows: &[Particle]) -> Option<usize> {
    let median = windows[windows.len() / 2].score;
    let above = windows.partition_point(|window| window.score > median);
    let reaching = windows.partition_point(|window| window.score >= median);
    [above, reaching].into_iter().find(|kept| (1..windows.len()).contains(kept))
}

impl Simulation<'_> {
    /// The first `length` letters of a new sequence from the background.
    fn draw(&mut self, length: usize) -> Vec<u8> {
        self.sampler.restart();
        match &self.sampler.take(length).columns[..] {
            [Values::Codes(codes)] => codes.iter().map(|&code| self.symbols[code as usize]).collect(),
            _ => unreachable!("a model of letters is simulated as one column of codes"),
        }
    }

    fn scored(&self, words: Vec<Vec<u8>>) -> Result<Vec<Particle>> {
        let slices: Vec<&[u8]> = words.iter().map(Vec::as_slice).collect();
        let scores = (self.target)(&slices)?.into_iter().zip(bits_of(self.background, &slices)?);
        let window = |(letters, (score, rival))| Particle { letters, score: rounded(score - rival), rival };
        Ok(words.into_iter().zip(scores).map(window).collect())
    }

    /// Tries to replace a part of each window by new letters from the background.
    fn move_above(&mut self, level: f64, windows: &mut [Particle]) -> Result<()> {
        let width = windows[0].letters.len();
        let mut parts = Vec::with_capacity(windows.len());
        let mut words = Vec::with_capacity(windows.len());
        for window in windows.iter() {
            // A part may overhang either end, so that all letters are replaced equally often.
            let length = self.random.random_range(1..=width.div_ceil(2));
            let end = self.random.random_range(1..width + length);
            let part = end.saturating_sub(length)..end.min(width);
            let mut word = window.letters.clone();
            word[part.clone()].copy_from_slice(&self.draw(part.len()));
            parts.push(part);
            words.push(word);
        }
        let proposed = self.scored(words)?;
        let drawing = |windows: &[Particle]| {
            let letters: Vec<&[u8]> =
                windows.iter().zip(&parts).map(|(one, part)| &one.letters[part.clone()]).collect();
            bits_of(self.background, &letters)
        };
        let forward = drawing(&proposed)?;
        let backward = drawing(windows)?;
        for (index, (window, new)) in windows.iter_mut().zip(proposed).enumerate() {
            let hastings_ratio = libm::exp2(new.rival - window.rival + backward[index] - forward[index]);
            if self.random.random::<f64>() < hastings_ratio && new.score > level {
                *window = new;
            }
        }
        Ok(())
    }
}
