//! Random choices that a seed repeats.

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
