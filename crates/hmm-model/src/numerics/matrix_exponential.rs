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

use hmm_vector::Vector;

use super::positive::{Log, Positive};

/// The series ends at a term this small.
const ROUNDING: f64 = 1e-17;
/// With an entry below this, or a Λd above its reciprocal, the work is done in logs.
pub(crate) const SMALLEST_PLAIN: f64 = 1e-100;
/// The most moves that one piece of the distance must allow for, beside those that its length suggests.
const MOST_MOVES: usize = 20;

/// Adds `factor` × `a` × `b` to `sums`, all row-major.
#[inline(always)]
fn add_product<T: Positive>(states: usize, factor: T, a: &[T], b: &[T], sums: &mut [T]) {
    for (row, sums) in a.chunks_exact(states).zip(sums.chunks_exact_mut(states)) {
        T::add_product(factor, row, b, sums);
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
        let mut total = T::of(0.0);
        for &entry in &matrix[from * states..][..states] {
            total = total + entry;
        }
        let factor = T::of(1.0).over(total);
        for row in matrix.chunks_exact_mut(states).skip(from).step_by(states) {
            for entry in row {
                *entry = *entry * factor;
            }
        }
    }
}

/// Writes U from `(from, to, rate)` off the diagonal, and returns Λ, or 1 if no state can be left.
#[inline(always)]
pub(crate) fn uniformise<V: Vector>(states: usize, rates: &[(usize, usize, V)], uniformised: &mut [V]) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    uniformised.fill(zero);
    // The diagonal first holds the rates of leaving.
    let mut fastest = zero;
    for &(from, _, rate) in rates {
        uniformised[from * (states + 1)] = uniformised[from * (states + 1)] + rate;
        fastest = fastest.max(uniformised[from * (states + 1)]);
    }
    let fastest = fastest.if_greater(zero, fastest, one);
    for &(from, to, rate) in rates {
        uniformised[from * states + to] = rate / fastest;
    }
    for exit in uniformised.iter_mut().step_by(states + 1) {
        *exit = one - *exit / fastest;
    }
    fastest
}

/// How a distance is cut into equal pieces.
#[derive(Clone, Copy, Default)]
struct Pieces {
    halvings: usize,
    /// The distance of one piece, and the terms that its series needs.
    distance: f64,
    terms: usize,
}

impl Pieces {
    fn new(states: usize, fastest: f64, distance: f64) -> Self {
        // With many states the pieces are so many that none needs a term for every move of the longest route.
        let fewest = if states > MOST_MOVES { states.ilog2() as i32 + 1 } else { 0 };
        let needed = if distance > 0.0 { libm::ilogb(fastest) + libm::ilogb(distance) + 3 } else { 0 };
        let halvings = needed.max(fewest);
        let distance = libm::scalbn(distance, -halvings);
        let (mut terms, mut term) = (0, 1.0);
        while term > ROUNDING {
            terms += 1;
            term *= distance * fastest / terms as f64;
        }
        Self { halvings: halvings as usize, distance, terms: terms + states.min(MOST_MOVES) }
    }
}

/// The memory of an exponential. Each is a matrix, which its derivative follows if one is wanted.
pub(crate) struct Exponential<T> {
    states: usize,
    /// U, and the direction in which it moves.
    pub step: Vec<T>,
    /// P, and its derivative in that direction.
    pub result: Vec<T>,
    next: Vec<T>,
}

impl<T: Positive> Exponential<T> {
    #[inline(always)]
    pub fn new(states: usize, step: Vec<T>) -> Self {
        Self { states, result: step.clone(), next: step.clone(), step }
    }

    /// Sums the series of one piece by Horner's rule, and squares it. `length` gives the piece's Λd for each order of
    /// term, and `choose` takes a round of squaring with an entry before and after it.
    #[inline(always)]
    fn run(&mut self, most: Pieces, length: impl Fn(usize) -> T, choose: impl Fn(usize, T, T) -> T) {
        // With few states, loops of unknown length would cost more than the arithmetic.
        match self.states {
            2 => self.run_on(2, most, length, choose),
            3 => self.run_on(3, most, length, choose),
            4 => self.run_on(4, most, length, choose),
            states => self.run_on(states, most, length, choose),
        }
    }

    #[inline(always)]
    fn run_on(&mut self, states: usize, most: Pieces, length: impl Fn(usize) -> T, choose: impl Fn(usize, T, T) -> T) {
        let Self { step, result: sum, next, .. } = self;
        sum.fill(T::of(0.0));
        for order in (1..=most.terms).rev() {
            multiply(states, length(order) * T::of(1.0 / order as f64), step, sum, next);
            for state in 0..states {
                next[state * (states + 1)] = next[state * (states + 1)] + T::of(1.0);
            }
            std::mem::swap(sum, next);
        }
        normalise(states, sum);
        for round in 0..most.halvings {
            multiply(states, T::of(1.0), sum, sum, next);
            normalise(states, next);
            for (entry, &squared) in sum.iter_mut().zip(&*next) {
                *entry = choose(round, *entry, squared);
            }
        }
    }
}

impl<V: Vector<Scalar = f64>> Exponential<V> {
    /// Works out the result in each lane, with that lane's Λ and distance. A lane gets the same bits beside any others.
    #[inline(always)]
    pub fn run_in_lanes(&mut self, fastest: V, distances: V) {
        let zero = V::constant(0.0);
        let (mut pieces, mut terms, mut halvings, mut most) = (zero, zero, zero, Pieces::default());
        for lane in 0..V::WIDTH {
            let own = Pieces::new(self.states, fastest.lane(lane), distances.lane(lane));
            pieces.lanes_mut()[lane] = own.distance;
            terms.lanes_mut()[lane] = own.terms as f64;
            halvings.lanes_mut()[lane] = own.halvings as f64;
            most.terms = most.terms.max(own.terms);
            most.halvings = most.halvings.max(own.halvings);
        }
        let lengths = pieces * fastest;
        self.run(
            most,
            #[inline(always)]
            |order| terms.if_greater(V::constant(order as f64), lengths, zero),
            #[inline(always)]
            |round, before, squared| halvings.if_greater(V::constant(round as f64), squared, before),
        );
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
    pub fn new(states: usize, rates: &[(usize, usize, f64)]) -> Self {
        let mut uniformised = vec![0.0; states * states];
        Self { states, fastest: uniformise(states, rates, &mut uniformised), uniformised }
    }

    /// log P over a distance, row-major. `possible` lists the entries that the rates allow.
    pub fn logs(&self, distance: f64, possible: &[usize]) -> Vec<f64> {
        let mut matrix = self.exponential::<f64>(distance, []);
        if distance > 0.0 && possible.iter().any(|&at| matrix[at] < SMALLEST_PLAIN) {
            return self.exponential::<Log>(distance, []).into_iter().map(|entry| entry.0.min(0.0)).collect();
        }
        matrix
            .iter_mut()
            .for_each(|entry| *entry = if *entry > 0.0 { libm::log(*entry).min(0.0) } else { f64::NEG_INFINITY });
        matrix
    }

    /// For weights Wₐᵦ on the entries of P, at `[b * states + a]`: Λ Σₐᵦ Wₐᵦ ∫ Pₐᵢ(s) Pⱼᵦ(d − s) ds at `[j * states + i]`.
    ///
    /// If Wₐᵦ is the probability of a step from a to b, divided by Pₐᵦ, then that times Uᵢⱼ is the expected number of
    /// moves from i to j on the way. On the diagonal it is Λ times the expected distance spent in i.
    pub fn integrals(&self, distance: f64, weights: &[Log]) -> Vec<Log> {
        let is_plain = self.fastest * distance * SMALLEST_PLAIN < 1.0
            && weights.iter().all(|weight| weight.0 < -libm::log(SMALLEST_PLAIN));
        if !is_plain {
            return self.exponential(distance, weights.iter().copied()).split_off(weights.len());
        }
        let result = self.exponential(distance, weights.iter().map(|weight| libm::exp(weight.0)));
        result[weights.len()..].iter().copied().map(Log::of).collect()
    }

    /// P, followed by its derivative if U moves in a `direction`.
    fn exponential<T: Positive>(&self, distance: f64, direction: impl IntoIterator<Item = T>) -> Vec<T> {
        let pieces = Pieces::new(self.states, self.fastest, distance);
        let plain = pieces.distance * self.fastest;
        let length = if plain.is_normal() { T::of(plain) } else { T::of(pieces.distance) * T::of(self.fastest) };
        let step = self.uniformised.iter().copied().map(T::of).chain(direction).collect();
        let mut exponential = Exponential::new(self.states, step);
        hmm_vector::fastest(
            #[inline(always)]
            || exponential.run(pieces, |_| length, |_, _, squared| squared),
        );
        exponential.result
    }
}

#[cfg(test)]
mod tests {
    use super::Generator;

    fn logs(states: usize, rates: &[(usize, usize, f64)], distance: f64) -> Vec<f64> {
        let upper: Vec<usize> = (0..states * states).filter(|at| at / states <= at % states).collect();
        Generator::new(states, rates).logs(distance, &upper)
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
