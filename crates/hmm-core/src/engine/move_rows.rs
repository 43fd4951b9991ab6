//! Loading the moves of a varying chain from sources that [give them in rows](Source::write_move_rows).

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::chain::MOST_MASS;
use crate::emissions::{Likelihoods, Source, check_logs};
use crate::kernel::{Kernel, MAX_LANES};
use crate::memory::grown;
use crate::numerics::Form;

/// A lane's rows are written about this many numbers at a time, so that they are still in the cache when they are read.
const TILE_VALUES: usize = 2048;
/// Sources may work on this many steps at once.
const STEPS_TOGETHER: usize = 16;

/// Fills `cells` with a row of `values` weights for each step of each lane, and lowers `lowest[lane]` to the lowest
/// finite log among them. Returns a bit for each lane whose source gave something unusable.
#[inline(always)]
pub(super) fn load<K: Kernel>(
    kernel: &K,
    lanes: &[(&dyn Source, Range<usize>)],
    values: usize,
    cells: &mut [K::Cell],
    scratch: &mut Vec<f64>,
    lowest: &mut [f64; MAX_LANES],
) -> u32 {
    let is_plain = K::DOMAIN.is_linear() && !lanes[0].0.holds_moves_as_logs();
    let (form, certain) = if is_plain { (Form::Linear, 1.0) } else { (Form::Log, 0.0) };
    let tile_steps = TILE_VALUES.div_ceil(values).next_multiple_of(STEPS_TOGETHER);
    let mut smallest = [1.0; MAX_LANES];
    let mut unusable = 0;
    for (number, cells) in cells.chunks_mut(tile_steps * values).enumerate() {
        let tile = grown(scratch, K::LANES * cells.len(), 0.0);
        let (in_use, idle) = tile.split_at_mut(lanes.len() * cells.len());
        idle.fill(certain);
        for (lane, ((source, steps), rows)) in lanes.iter().zip(in_use.chunks_exact_mut(cells.len())).enumerate() {
            let first = steps.start + number * tile_steps;
            let steps = first..steps.end.min(first + tile_steps);
            let (given, beyond) = rows.split_at_mut(steps.len() * values);
            beyond.fill(certain);
            if steps.is_empty() {
                continue;
            }
            source.write_move_rows(steps.clone(), form, given);
            let is_usable = match form {
                Form::Linear => check_probabilities(given, &mut smallest[lane]),
                Form::Log => check_logs(given, steps, MOST_MASS - 1.0, "").is_ok(),
            };
            if !is_usable {
                unusable |= 1 << lane;
                given.fill(certain);
            }
        }
        if const { K::DOMAIN.is_linear() } && is_plain {
            kernel.load_probabilities(tile, cells);
        } else {
            // Cells lie as the numbers of each lane do, so the whole tile passes for one column of logs.
            let column = |logs| Likelihoods::Logs { logs, steps: cells.len() };
            let columns: ArrayVec<_, MAX_LANES> = tile.chunks_exact(cells.len()).map(column).collect();
            let mut of_tile = [0.0; MAX_LANES];
            kernel.load(&columns, 1, cells, &mut [], &mut of_tile[..K::LANES]);
            lowest.iter_mut().zip(&of_tile[..K::LANES]).for_each(|(lowest, log)| *lowest = lowest.min(*log));
        }
    }
    if is_plain {
        lowest.iter_mut().zip(&smallest[..lanes.len()]).for_each(|(lowest, &smallest)| *lowest = libm::log(smallest));
    }
    unusable
}

/// Says whether all are probabilities, and lowers `smallest` to the least that is above 0.
#[inline(always)]
fn check_probabilities(probabilities: &[f64], smallest: &mut f64) -> bool {
    // Floats from 0 up are ordered as their bits are, and extremes of whole numbers vectorise. Less 1, zero is the largest.
    let (mut highest, mut least) = (0, smallest.to_bits() - 1);
    for probability in probabilities {
        highest = u64::max(highest, probability.to_bits());
        least = u64::min(least, probability.to_bits().wrapping_sub(1));
    }
    *smallest = f64::from_bits(least + 1);
    highest <= MOST_MASS.to_bits()
}
