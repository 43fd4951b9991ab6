//! Random choices that a seed repeats.

use std::ops::Range;

use rand::RngExt;

/// The generator behind every random choice. A seed gives the same numbers on every platform.
pub type Random = rand_chacha::ChaCha8Rng;

/// An index, drawn in proportion to `weights`. One whose weight is zero is never drawn, unless all are.
pub(crate) fn draw(weights: impl Iterator<Item = f64> + Clone, random: &mut Random) -> usize {
    let mut rest = random.random::<f64>() * weights.clone().sum::<f64>();
    let mut drawn = 0;
    for (index, weight) in weights.enumerate().filter(|entry| entry.1 > 0.0) {
        drawn = index;
        rest -= weight;
        if rest < 0.0 {
            break;
        }
    }
    drawn
}

/// Rows of weights that are drawn from again and again, each with the outcomes that it weighs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Urns {
    /// Where each row starts, and then the end of the last.
    starts: Vec<usize>,
    /// The running sums of each row's weights.
    sums: Vec<f64>,
    outcomes: Vec<u32>,
    likeliest: Vec<Likeliest>,
}

/// The likeliest outcome of a row, the draws that give it, and the sum of all the row's weights.
#[derive(Clone, Debug, Default)]
struct Likeliest {
    outcome: u32,
    draws: Range<f64>,
    total: f64,
}

impl Urns {
    /// From the outcomes and the weights of each row. Every row needs a weight above 0.
    pub fn new<'a>(rows: impl Iterator<Item = (&'a [u32], &'a [f64])>) -> Self {
        let mut urns = Self { starts: vec![0], ..Self::default() };
        for (outcomes, weights) in rows {
            let (mut sum, mut likeliest) = (0.0, Likeliest::default());
            for (&outcome, &weight) in outcomes.iter().zip(weights).filter(|(_, weight)| **weight > 0.0) {
                if weight > likeliest.draws.end - likeliest.draws.start {
                    likeliest = Likeliest { outcome, draws: sum..sum + weight, total: 0.0 };
                }
                sum += weight;
                urns.sums.push(sum);
                urns.outcomes.push(outcome);
            }
            urns.starts.push(urns.sums.len());
            urns.likeliest.push(Likeliest { total: sum, ..likeliest });
        }
        urns
    }

    /// The outcome that [`draw`] gives for a row, apart from rounding.
    #[inline]
    pub fn draw(&self, row: usize, random: &mut Random) -> u32 {
        let Likeliest { outcome, draws, total } = &self.likeliest[row];
        let drawn = random.random::<f64>() * total;
        // Floats from 0 up are ordered as their bits are, which gives both ends one branch.
        let [first, end] = [draws.start, draws.end].map(f64::to_bits);
        if drawn.to_bits().wrapping_sub(first) < end - first {
            return *outcome;
        }
        let places = self.starts[row]..self.starts[row + 1] - 1;
        self.outcomes[places.start + self.sums[places].partition_point(|&sum| sum <= drawn)]
    }
}
