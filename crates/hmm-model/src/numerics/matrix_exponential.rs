//! The matrix exponential P = exp(Q d) of a matrix of rates, with every entry accurate however small it is.
//!
//! With Λ the fastest rate of leaving, U = I + Q/Λ has no negative entry, and (Jensen 1953)
//!
//! ```text
//! exp(Q d) = exp(−Λd) Σₖ (Λd)ᵏ Uᵏ / k!
//! ```
//!
//! The distance is halved until the series is short, and the result is squared as often. Nothing is ever subtracted, so
//! stiff, defective and triangular rates need no care of their own. Methods for general matrices, such as Padé's, are
//! accurate only beside the largest entry, and may give a small probability as 0 or below.
//!
//! The same products, on pairs (value, derivative), give the integrals that an E-step needs (Van Loan 1978).

use std::ops::{Add, Mul};

use super::logs::log_add;

/// The series ends at a term this small.
const ROUNDING: f64 = 1e-17;
/// With an entry below this, or a Λd above its reciprocal, the work is done in logs.
const SMALLEST_PLAIN: f64 = 1e-100;
/// The most moves that one piece of the distance must allow for, beside those that its length suggests.
const MOST_MOVES: usize = 20;

/// A number from 0 up.
trait Positive: Copy + PartialEq + Add<Output = Self> + Mul<Output = Self> {
    fn of(value: f64) -> Self;
    fn from_log(log: f64) -> Self;
    fn reciprocal(self) -> Self;
}

impl Positive for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn from_log(log: f64) -> Self {
        libm::exp(log)
    }

    fn reciprocal(self) -> Self {
        1.0 / self
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Log(f64);

impl Add for Log {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(log_add(self.0, other.0))
    }
}

impl Mul for Log {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "the log of a product is a sum")]
    fn mul(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Positive for Log {
    fn of(value: f64) -> Self {
        Self(libm::log(value))
    }

    fn from_log(log: f64) -> Self {
        Self(log)
    }

    fn reciprocal(self) -> Self {
        Self(-self.0)
    }
}

/// Adds `factor` × `a` × `b` to `sums`, all row-major.
#[inline(always)]
fn add_product<T: Positive>(states: usize, factor: T, a: &[T], b: &[T], sums: &mut [T]) {
    let zero = T::of(0.0);
    for (row, sums) in a.chunks_exact(states).zip(sums.chunks_exact_mut(states)) {
        for (&entry, line) in row.iter().zip(b.chunks_exact(states)).filter(|(entry, _)| **entry != zero) {
            let entry = entry * factor;
            sums.iter_mut().zip(line).for_each(|(sum, &other)| *sum = *sum + entry * other);
        }
    }
}

/// Sets `out` to `factor` × `a` × `b`. Each is a matrix, which its derivative follows if one is wanted.
#[inline(always)]
fn multiply<T: Positive>(states: usize, factor: T, a: &[T], b: &[T], out: &mut [T]) {
    let square = states * states;
    out.fill(T::of(0.0));
    let (value, slope) = out.split_at_mut(square);
    add_product(states, factor, &a[..square], &b[..square], value);
    if !slope.is_empty() {
        add_product(states, factor, &a[..square], &b[square..], slope);
        add_product(states, factor, &a[square..], &b[..square], slope);
    }
}

/// Scales each row to sum to 1, and its derivative alike. Squaring would otherwise double the rounding in the sum.
#[inline(always)]
fn normalise<T: Positive>(states: usize, matrix: &mut [T]) {
    for from in 0..states {
        let factor = matrix[from * states..][..states].iter().fold(T::of(0.0), |sum, &entry| sum + entry).reciprocal();
        for row in matrix.chunks_exact_mut(states).skip(from).step_by(states) {
            row.iter_mut().for_each(|entry| *entry = *entry * factor);
        }
    }
}

/// A matrix of rates.
#[derive(Clone, Debug)]
pub(crate) struct Generator {
    states: usize,
    /// Λ, or 1 if no state can be left.
    pub fastest: f64,
    /// U, row-major.
    pub uniformised: Vec<f64>,
}

impl Generator {
    /// From `(from, to, rate)` off the diagonal.
    pub fn new(states: usize, rates: impl Iterator<Item = (usize, usize, f64)> + Clone) -> Self {
        let mut exits = vec![0.0; states];
        rates.clone().for_each(|(from, _, rate)| exits[from] += rate);
        let fastest = exits.iter().copied().filter(|&exit| exit > 0.0).reduce(f64::max).unwrap_or(1.0);
        let mut uniformised = vec![0.0; states * states];
        rates.for_each(|(from, to, rate)| uniformised[from * states + to] = rate / fastest);
        exits.iter().enumerate().for_each(|(state, exit)| uniformised[state * (states + 1)] = 1.0 - exit / fastest);
        Self { states, fastest, uniformised }
    }

    /// log P over a distance, row-major. `possible` lists the entries that the rates allow.
    pub fn logs(&self, distance: f64, possible: &[usize]) -> Vec<f64> {
        let mut matrix = self.exponential::<f64>(distance, &[]);
        if distance > 0.0 && possible.iter().any(|&at| matrix[at] < SMALLEST_PLAIN) {
            return self.exponential::<Log>(distance, &[]).into_iter().map(|entry| entry.0.min(0.0)).collect();
        }
        matrix
            .iter_mut()
            .for_each(|entry| *entry = if *entry > 0.0 { libm::log(*entry).min(0.0) } else { f64::NEG_INFINITY });
        matrix
    }

    /// For weights W on the entries of P, given as logs: the log of Λ Σₐᵦ Wₐᵦ ∫ Pₐᵢ(s) Pⱼᵦ(d − s) ds at `[i * states + j]`.
    ///
    /// If Wₐᵦ is the probability of a step from a to b, divided by Pₐᵦ, then that times Uᵢⱼ is the expected number of
    /// moves from i to j on the way. On the diagonal it is Λ times the expected distance spent in i.
    pub fn log_integrals(&self, distance: f64, log_weights: &[f64]) -> Vec<f64> {
        let states = self.states;
        let transposed = |matrix: &[f64]| -> Vec<f64> {
            (0..states * states).map(|at| matrix[at % states * states + at / states]).collect()
        };
        let direction = transposed(log_weights);
        let is_plain = self.fastest * distance * SMALLEST_PLAIN < 1.0
            && log_weights.iter().all(|&log| log < -libm::log(SMALLEST_PLAIN));
        let slope: Vec<f64> = match is_plain {
            true => self.exponential::<f64>(distance, &direction)[states * states..]
                .iter()
                .copied()
                .map(libm::log)
                .collect(),
            false => {
                self.exponential::<Log>(distance, &direction)[states * states..].iter().map(|entry| entry.0).collect()
            }
        };
        transposed(&slope)
    }

    /// P, followed by its derivative if U moves in the `direction` that these logs give.
    fn exponential<T: Positive>(&self, distance: f64, direction: &[f64]) -> Vec<T> {
        // With few states, loops of unknown length would cost more than the arithmetic.
        match self.states {
            2 => self.series_and_squares(2, distance, direction),
            3 => self.series_and_squares(3, distance, direction),
            4 => self.series_and_squares(4, distance, direction),
            states => self.series_and_squares(states, distance, direction),
        }
    }

    #[inline(always)]
    fn series_and_squares<T: Positive>(&self, states: usize, distance: f64, direction: &[f64]) -> Vec<T> {
        // With many states the pieces are so many that none needs a term for every move of the longest route.
        let fewest = if states > MOST_MOVES { states.ilog2() as i32 + 1 } else { 0 };
        let needed = if distance > 0.0 { libm::ilogb(self.fastest) + libm::ilogb(distance) + 3 } else { 0 };
        let halvings = needed.max(fewest);
        let piece = libm::scalbn(distance, -halvings);
        let plain_length = piece * self.fastest;
        let length = if plain_length.is_normal() { T::of(plain_length) } else { T::of(piece) * T::of(self.fastest) };
        let mut terms = 0;
        let mut term = 1.0;
        while term > ROUNDING {
            terms += 1;
            term *= plain_length / terms as f64;
        }

        let step: Vec<T> =
            self.uniformised.iter().copied().map(T::of).chain(direction.iter().copied().map(T::from_log)).collect();
        let mut sum = vec![T::of(0.0); step.len()];
        let mut next = sum.clone();
        for order in (1..=terms + states.min(MOST_MOVES)).rev() {
            multiply(states, length * T::of(1.0 / order as f64), &step, &sum, &mut next);
            (0..states).for_each(|state| next[state * (states + 1)] = next[state * (states + 1)] + T::of(1.0));
            std::mem::swap(&mut sum, &mut next);
        }
        normalise(states, &mut sum);
        for _ in 0..halvings {
            multiply(states, T::of(1.0), &sum, &sum, &mut next);
            std::mem::swap(&mut sum, &mut next);
            normalise(states, &mut sum);
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::Generator;

    fn logs(states: usize, rates: &[(usize, usize, f64)], distance: f64) -> Vec<f64> {
        let upper: Vec<usize> = (0..states * states).filter(|at| at / states <= at % states).collect();
        Generator::new(states, rates.iter().copied()).logs(distance, &upper)
    }

    fn assert_close(got: f64, expected: f64) {
        assert!((got - expected).abs() <= 2e-13 * expected.abs().max(1.0), "{got} is not {expected}");
    }

    #[test]
    fn two_states_have_their_closed_form_at_any_stiffness_and_distance() {
        for (up, down) in [(1.0, 2.0), (1e9, 1e-9), (6.7e-8, 5e-9), (1e-100, 1e50)] {
            for distance in [1e-200, 1e-12, 0.3, 7.0, 1e9, 1e140] {
                let got = logs(2, &[(0, 1, up), (1, 0, down)], distance);
                let total: f64 = up + down;
                let mixed = if total * distance < 1e-20 {
                    total.ln() + distance.ln()
                } else {
                    (-(-total * distance).exp_m1()).ln()
                };
                assert_close(got[1], (up / total).ln() + mixed);
                assert_close(got[2], (down / total).ln() + mixed);
                assert_close(got[0], ((down + up * (-total * distance).exp()) / total).ln());
            }
        }
    }

    #[test]
    fn equal_rates_in_a_row_give_poisson_probabilities() {
        for states in [3, 6, 40] {
            let rates: Vec<_> = (1..states).map(|to| (to - 1, to, 2.0)).collect();
            for distance in [1e-30, 0.01, 3.0, 5000.0, 1e20] {
                let got = logs(states, &rates, distance);
                for (moves, &log) in got.iter().enumerate().take(states - 1) {
                    let moves = moves as f64;
                    assert_close(log, moves * (2.0 * distance).ln() - 2.0 * distance - libm::lgamma(moves + 1.0));
                }
            }
        }
    }

    #[test]
    fn a_slow_state_beside_a_fast_one_keeps_its_own_rate() {
        let got = logs(3, &[(0, 1, 1e-9), (1, 2, 1e9)], 3e9);
        assert_close(got[0], -3.0);
        assert_close(got[1], -3.0 + 1e-18f64.ln());
    }

    #[test]
    fn no_distance_is_no_move() {
        assert_eq!(logs(2, &[(0, 1, 5.0)], 0.0), [0.0, f64::NEG_INFINITY, f64::NEG_INFINITY, 0.0]);
    }
}
