//! Cutting sequences at their change points, for a left-to-right start.
//!
//! Dynamic programming finds the segments with the least squared distance from their own means (Bellman 1961).

use super::k_means::{Points, distance};
use crate::model::Model;
use crate::train::e_step::in_memory::InMemory;
use crate::train::e_step::windows::SampledSteps;

/// The most windows that one sequence is described by. The work grows with their square.
const MOST_WINDOWS: usize = 400;
/// Of many sequences, only so many are cut that all their windows number about this.
const TOTAL_WINDOWS: usize = 8000;

/// One segment for each of the model's states, in each of some sequences. With `in_spread`, the change points are
/// those of the distance from the column's mean.
pub(crate) fn segments(model: &Model, data: &InMemory<'_>, in_spread: bool) -> Vec<(SampledSteps, usize)> {
    let states = model.states().len();
    let total: usize = data.sequences.iter().map(|sequence| sequence.steps().min(MOST_WINDOWS)).sum();
    let mut segments = Vec::new();
    for (sequence, whole) in data.whole_sequences().into_iter().step_by(total.div_ceil(TOTAL_WINDOWS).max(1)) {
        let length = whole.len().div_ceil(MOST_WINDOWS).max(1);
        let window = |first: usize| (sequence, first..whole.end.min(first + length));
        let windows: Vec<SampledSteps> = whole.clone().step_by(length).map(window).collect();
        if windows.len() < states {
            continue;
        }
        let boundaries = best_boundaries(&Points::new(model, data, &windows, in_spread), states);
        let step = |boundary: usize| whole.end.min(boundary * length);
        segments.extend(boundaries.windows(2).map(|pair| (sequence, step(pair[0])..step(pair[1]))).zip(0..));
    }
    segments
}

/// Where each of the best `segments` begins, and where the last one ends.
fn best_boundaries(points: &Points, segments: usize) -> Vec<usize> {
    // `sums[n]` adds up the first n points.
    let mut sums = vec![vec![0.0; points.iter().next().map_or(0, <[f64]>::len)]];
    for point in points.iter() {
        sums.push(sums[sums.len() - 1].iter().zip(point).map(|(sum, value)| sum + value).collect());
    }
    let count = sums.len() - 1;
    // A segment of one point would have no variance.
    let shortest = if count >= 4 * segments { 2 } else { 1 };

    // `best[n][k]` has the most squared distance that k segments of the first n points explain, and where the last
    // of them begins. A segment explains |its sum|² / its length.
    let mut best = vec![vec![(f64::NEG_INFINITY, 0); segments + 1]; count + 1];
    best[0][0].0 = 0.0;
    for end in shortest..=count {
        for start in 0..=end - shortest {
            let explained = distance(&sums[end], &sums[start]) / (end - start) as f64;
            for k in 1..=segments {
                let total = best[start][k - 1].0 + explained;
                if total > best[end][k].0 {
                    best[end][k] = (total, start);
                }
            }
        }
    }
    let mut boundaries = vec![count; segments + 1];
    for k in (1..=segments).rev() {
        boundaries[k - 1] = best[boundaries[k]][k].1;
    }
    boundaries
}
