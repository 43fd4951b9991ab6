//! Windows of the training data.

use std::ops::Range;

use rand::RngExt;

use crate::random::Random;

/// The index of a sequence, and some of its steps.
pub(crate) type SampledSteps = (usize, Range<usize>);

/// The number of windows of up to `length` steps that cover the regions.
pub(crate) fn count_windows(regions: &[SampledSteps], length: usize) -> usize {
    regions.iter().map(|(_, steps)| steps.len().div_ceil(length)).sum()
}

/// Covers regions with windows of up to `length` steps, and picks about `most` of them, evenly spread.
pub(crate) fn spread_windows(
    regions: &[SampledSteps],
    length: usize,
    most: usize,
    random: &mut Random,
) -> Vec<SampledSteps> {
    let stride = count_windows(regions, length).div_ceil(most).max(1);
    let mut windows = Vec::new();
    let mut passed = 0;
    // One window is drawn from each stride of them, so that no period in the data can hide from the choice.
    let mut next = random.random_range(0..stride);
    for (sequence, steps) in regions {
        let count = steps.len().div_ceil(length);
        while next < passed + count {
            let start = steps.start + (next - passed) * length;
            windows.push((*sequence, start..steps.end.min(start.saturating_add(length))));
            next = windows.len() * stride + random.random_range(0..stride);
        }
        passed += count;
    }
    windows
}
