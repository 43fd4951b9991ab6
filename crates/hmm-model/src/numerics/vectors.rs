//! Loops over many steps that several families share.
//!
//! A sum runs in a fixed number of lanes, so every processor adds in the same order.

use std::ops::Range;

const LANES: usize = 8;
/// The most steps whose statistics are summed at once.
pub(crate) const BATCH: usize = 256;

/// A number for each step of a batch. What follows the last step means nothing.
pub(crate) type BatchRow = [f64; BATCH];

/// Combines `term(a, b)` of all pairs, lane by lane and then across the lanes. `start` must change nothing.
#[inline(always)]
fn reduce(a: &[f64], b: &[f64], start: f64, term: impl Fn(f64, f64) -> f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // If the compiler sees these pairs, it narrows the loop that feeds them to two lanes.
    let lanes = std::hint::black_box(lanes);
    let quarter = |lane: usize| combine(lanes[lane], lanes[lane + 4]);
    let whole = combine(combine(quarter(0), quarter(2)), combine(quarter(1), quarter(3)));
    a_rest.iter().zip(b_rest).fold(whole, |whole, (&a, &b)| combine(whole, term(a, b)))
}

/// Weight × term, where a term without weight counts for nothing, even if it is infinite or NaN.
#[inline(always)]
fn weighted(weight: f64, term: f64) -> f64 {
    weight * if weight > 0.0 { term } else { 0.0 }
}

/// Adds to each of `sums` the sum of the [`weighted`] terms in the next of `rows`.
pub(crate) fn add_weighted_sums(sums: &mut [f64], weights: &[f64], rows: &[BatchRow]) {
    hmm_vector::fastest(
        #[inline(always)]
        || {
            for (sum, terms) in sums.iter_mut().zip(rows) {
                *sum += reduce(weights, terms, 0.0, weighted, |sum, term| sum + term);
            }
        },
    );
}

/// Replaces each term by the [`weighted`] one.
pub(crate) fn weigh(terms: &mut [f64], weights: &[f64]) {
    hmm_vector::fastest(
        #[inline(always)]
        || terms.iter_mut().zip(weights).for_each(|(term, &weight)| *term = weighted(weight, *term)),
    );
}

/// The sum of the values.
pub(crate) fn total(values: &[f64]) -> f64 {
    hmm_vector::fastest(
        #[inline(always)]
        || reduce(values, values, 0.0, |value, _| value, |sum, value| sum + value),
    )
}

/// The least and the greatest of the values from `least` up. Without any they are +∞ and −∞.
pub(crate) fn extremes(values: &[f64], least: f64) -> [f64; 2] {
    let admitted = |value: f64, _| if value >= least { value } else { f64::INFINITY };
    hmm_vector::fastest(
        #[inline(always)]
        || {
            [
                reduce(values, values, f64::INFINITY, admitted, |a, b| if b < a { b } else { a }),
                reduce(values, values, f64::NEG_INFINITY, |value, _| value, |a, b| if b > a { b } else { a }),
            ]
        },
    )
}

/// Whether any value is NaN.
pub(crate) fn has_missing(values: &[f64]) -> bool {
    // Without an early exit, the loop runs in vectors.
    hmm_vector::fastest(
        #[inline(always)]
        || values.iter().fold(0, |any, value| any | u64::from(value.is_nan())) != 0,
    )
}

/// Splits `posteriors[step * states + state]` into batches. `each` gets the steps of one, and its weights in a row for
/// each state, which it may change. `weights` has room for those rows.
pub(crate) fn for_batches(
    posteriors: &[f64],
    weights: &mut [BatchRow],
    each: &mut dyn FnMut(Range<usize>, &mut [BatchRow]),
) {
    let states = weights.len();
    for (batch, posteriors) in posteriors.chunks(BATCH * states).enumerate() {
        transpose(posteriors, weights);
        each(batch * BATCH..batch * BATCH + posteriors.len() / states, weights);
    }
}

fn transpose(by_step: &[f64], by_state: &mut [BatchRow]) {
    /// With the number of states known, the compiler shuffles whole vectors.
    #[inline(always)]
    fn of_few<const STATES: usize>(by_step: &[f64], by_state: &mut [BatchRow]) {
        let by_state = &mut by_state[..STATES];
        for (step, row) in (0..BATCH).zip(by_step.as_chunks::<STATES>().0) {
            (0..STATES).for_each(|state| by_state[state][step] = row[state]);
        }
    }
    hmm_vector::fastest(
        #[inline(always)]
        || match by_state.len() {
            2 => of_few::<2>(by_step, by_state),
            3 => of_few::<3>(by_step, by_state),
            4 => of_few::<4>(by_step, by_state),
            states => {
                let shape = [by_step.len() / states, states];
                hmm_vector::transpose(shape, by_step, states, by_state.as_flattened_mut(), BATCH);
            }
        },
    );
}
