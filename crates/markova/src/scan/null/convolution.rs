//! A motif's scores against independent bases.
//!
//! A word's score is the best score less a shortfall at each position. On a grid, the distribution of the total
//! shortfall is a convolution. Shortfalls are rounded down, so no share is underestimated.

use super::Tail;
use crate::scan::matrix::Matrix;

/// All rounding together is at most this many bits for a threshold.
pub const COARSE: f64 = 0.05;
/// All rounding together is at most this many bits for a p-value.
pub const FINE: f64 = 0.002;
/// The grid is made coarser where it would pass this.
const MOST_CELLS: f64 = 200_000.0;

/// The distribution down to the score `lowest`, if bases are drawn with these `frequencies`.
pub fn tail(matrix: &Matrix, frequencies: [f64; 4], rounding: f64, lowest: f64) -> Tail {
    let shortfalls = |column: &[f64; 4]| {
        let best = column.iter().copied().fold(f64::MIN, f64::max);
        column.map(|weight| best - weight)
    };
    let shortfalls: Vec<[f64; 4]> = matrix.weights.iter().map(shortfalls).collect();
    let largest_shortfall: f64 = shortfalls.iter().map(|column| column.iter().copied().fold(0.0, f64::max)).sum();
    let best = matrix.best();
    let range = largest_shortfall.min(best - lowest).max(0.0);
    let cell = (rounding / matrix.width() as f64).max(range / MOST_CELLS);
    let cells = (range / cell) as usize + 2;

    let mut shares = vec![1.0];
    for column in shortfalls {
        let shifts = column.map(|shortfall| ((shortfall / cell) as usize).min(cells));
        let mut next = vec![0.0; cells.min(shares.len() + shifts.into_iter().fold(0, usize::max))];
        for (shift, frequency) in shifts.into_iter().zip(frequencies) {
            next[shift..].iter_mut().zip(&shares).for_each(|(sum, share)| *sum += frequency * share);
        }
        shares = next;
    }
    // The words of a cell score at most this, but for the rounding of their sums.
    let score = |index: usize| best - index as f64 * cell + 1e-9;
    Tail::of_falling(shares.into_iter().enumerate().map(|(index, share)| (score(index), share)), true)
}
