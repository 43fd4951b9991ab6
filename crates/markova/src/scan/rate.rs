//! The threshold that a false-positive rate asks for.
//!
//! A word's score is the best score less a shortfall at each position. On a grid, the distribution of the total
//! shortfall is a convolution. Shortfalls are rounded down, so the rate is never underestimated.

use super::matrix::Matrix;

/// All rounding together is at most this many bits, unless the grid would pass [`MOST_CELLS`].
const ROUNDING: f64 = 0.05;
const MOST_CELLS: f64 = 200_000.0;

/// The lowest score that at most `rate` of the words reach, if their bases are drawn from `background`.
pub(super) fn threshold(matrix: &Matrix, background: [f64; 4], rate: f64) -> f64 {
    let shortfalls = |column: &[f64; 4]| column.map(|weight| column.iter().fold(0.0, |most, w| (w - weight).max(most)));
    let shortfalls: Vec<[f64; 4]> = matrix.weights.iter().map(shortfalls).collect();
    let range: f64 = shortfalls.iter().map(|column| column.iter().copied().fold(0.0, f64::max)).sum();
    let cell = (ROUNDING / matrix.width() as f64).max(range / MOST_CELLS);
    let mut shares = vec![1.0];
    for column in shortfalls {
        let shifts = column.map(|shortfall| (shortfall / cell) as usize);
        let mut next = vec![0.0; shares.len() + shifts.into_iter().fold(0, usize::max)];
        for (shift, frequency) in shifts.into_iter().zip(background) {
            next[shift..].iter_mut().zip(&shares).for_each(|(sum, share)| *sum += frequency * share);
        }
        shares = next;
    }
    let mut reached = 0.0;
    let first_too_many = shares.iter().position(|share| {
        reached += share;
        reached > rate * (1.0 + 1e-9)
    });
    // The words of that cell score at most this, but for the rounding of their sums.
    first_too_many.map_or(f64::NEG_INFINITY, |cells| matrix.best() - cells as f64 * cell + 1e-9)
}
