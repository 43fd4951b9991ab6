//! Many steps in continuous time at once, where all have the same rates (uniformisation; Jensen 1953).
//!
//! With Λ the fastest rate of leaving, U = I + Q/Λ and x = Λ × distance,
//!
//! ```text
//! P = e⁻ˣ Σₖ tₖ(x) Uᵏ        where tₖ(x) = xᵏ / k!
//! ```
//!
//! The powers of U are the same for all steps, so each edge is a short sum that runs in vectors over the steps. Nothing
//! is subtracted, and every edge keeps its digits. A step that is too long for the series, or whose probabilities are too
//! small for a float, is left to [`RatesAt`].
//!
//! The E-step sums Gₖ = Σ tₖ(x) ξ / (eˣ P) over all steps. The derivative of the log-likelihood in U is then
//! D = Σₖ Σₘ (Uᵀ)ᵐ Gₖ (Uᵀ)ᵏ⁻¹⁻ᵐ. The expected moves from i to j are Uᵢⱼ Dᵢⱼ, and the expected time in i is Dᵢᵢ / Λ.

use nalgebra::DMatrix;

use super::rates_at::{Passage, RatesAt, Way};
use crate::numerics::math;
use crate::scoring::dot;

/// The steps that are worked on at once.
pub(super) const CHUNK: usize = 64;
/// The largest x, and the terms that it needs beside one for each state.
const LONGEST: f64 = 32.0;
const MOST_TERMS: usize = 120;
/// The most numbers in the powers of U.
const MOST_CELLS: usize = 1 << 22;
/// The series ends where the rest is this small a share of any edge.
const ROUNDING: f64 = 1e-17;
/// A smaller sum may have lost terms to underflow.
const SMALLEST_SUM: f64 = 1e-200;

/// A number for each step of a chunk.
type Lanes = [f64; CHUNK];

/// The number of terms that the series of so many states has room for, or 0 if they have no series.
pub(super) fn terms_for(states: usize) -> usize {
    let terms = MOST_TERMS + states;
    if terms * states * states <= MOST_CELLS { terms } else { 0 }
}

/// The series of every edge of the running chain.
#[derive(Debug)]
pub(super) struct RateSeries {
    fastest: f64,
    uniformised: DMatrix<f64>,
    /// The rates into exact states, and 0 for the others.
    into_exact: DMatrix<f64>,
    /// The largest sum of a row of `into_exact`, plus 1. Every edge is divided by it.
    mass: f64,
    terms: usize,
    /// `coefficients[passage * terms + k]`: the passage's entry of Uᵏ, or for an entry of Uᵏ × `into_exact`.
    coefficients: Vec<f64>,
    /// Over all edges, the latest k of a first coefficient that is not 0, and the smallest such coefficient.
    depth: usize,
    smallest: f64,
}

/// The terms tₖ(x) of some steps.
pub(super) struct Chunk {
    x: Lanes,
    terms: Vec<Lanes>,
    /// Which steps the series cannot serve.
    pub is_left_out: [bool; CHUNK],
}

impl Chunk {
    pub fn new() -> Self {
        Self { x: [0.0; CHUNK], terms: Vec::new(), is_left_out: [false; CHUNK] }
    }
}

impl RateSeries {
    /// The rates must have [room for terms](terms_for).
    pub fn new(rates: &RatesAt<'_>, is_exact: &[bool]) -> Self {
        let states = is_exact.len();
        let terms = terms_for(states);
        let mass = libm::exp(rates.log_mass);
        let uniformised = DMatrix::from_row_slice(states, states, &rates.generator.uniformised);
        let mut into_exact = DMatrix::zeros(states, states);
        rates.rates.iter().filter(|rate| is_exact[rate.1]).for_each(|&(from, to, rate)| into_exact[(from, to)] = rate);

        let mut coefficients = vec![0.0; rates.passages.len() * terms];
        let mut power = DMatrix::identity(states, states);
        let mut next = power.clone();
        for k in 0..terms {
            for (&Passage { from, to, way }, row) in rates.passages.iter().zip(coefficients.chunks_exact_mut(terms)) {
                let entry = || (0..states).map(|last| power[(from, last)] * into_exact[(last, to)]).sum();
                row[k] = if way == Way::Entry { entry() } else { power[(from, to)] } / mass;
            }
            power.mul_to(&uniformised, &mut next);
            std::mem::swap(&mut power, &mut next);
        }
        let mut depth = 0;
        let mut smallest = 1.0_f64;
        for row in coefficients.chunks_exact(terms) {
            // An edge whose coefficients have all underflowed is caught by its sum.
            let first = row.iter().position(|&coefficient| coefficient > 0.0).unwrap_or(0);
            depth = depth.max(first);
            smallest = smallest.min(row[first]);
        }
        Self { fastest: rates.generator.fastest, uniformised, into_exact, mass, terms, coefficients, depth, smallest }
    }

    /// Fills a chunk with the terms of up to [`CHUNK`] `distances`. Each step's terms become 0 where its own series ends,
    /// so a step gets the same bits in any chunk.
    #[inline(always)]
    pub fn prepare(&self, distances: &[f64], chunk: &mut Chunk) {
        chunk.x.fill(0.0);
        chunk.x.iter_mut().zip(distances).for_each(|(x, distance)| *x = self.fastest * distance);
        chunk.is_left_out = chunk.x.map(|x| x > LONGEST);
        chunk.x = chunk.x.map(|x| if x > LONGEST { 0.0 } else { x });
        let (x, terms) = (&chunk.x, &mut chunk.terms);
        let longest_route = self.uniformised.nrows() - 1;
        terms.clear();
        terms.push([1.0; CHUNK]);
        for k in 1..self.terms {
            let reciprocal = 1.0 / k as f64;
            let mut term: Lanes = std::array::from_fn(|lane| terms[k - 1][lane] * x[lane] * reciprocal);
            if k > self.depth {
                // No coefficient is above 1, and no edge is below its first term. Beyond the longest route, a walk only
                // adds loops to a shorter one, which gives a second bound.
                let (first, without_route) = (&terms[self.depth], &terms[k.saturating_sub(longest_route.max(1))]);
                for lane in 0..CHUNK {
                    let matters = term[lane] > ROUNDING * self.smallest * first[lane].min(1.0);
                    term[lane] = if matters & (without_route[lane] > ROUNDING) { term[lane] } else { 0.0 };
                }
            }
            if term.iter().fold(true, |all, &term| all & (term == 0.0)) {
                break;
            }
            terms.push(term);
        }
    }

    /// eˣ times the probability of a passage at each step of a chunk. Marks the steps at which that is too small.
    #[inline(always)]
    fn sums(&self, passage: usize, chunk: &mut Chunk) -> Lanes {
        let mut sums = [0.0; CHUNK];
        for (terms, coefficient) in chunk.terms.iter().zip(&self.coefficients[passage * self.terms..]) {
            sums = std::array::from_fn(|lane| sums[lane] + coefficient * terms[lane]);
        }
        for ((is_left_out, &sum), &x) in chunk.is_left_out.iter_mut().zip(&sums).zip(&chunk.x) {
            *is_left_out |= (sum < SMALLEST_SUM) & (x > 0.0);
        }
        sums
    }

    /// Writes the logs of a passage at the steps of a chunk.
    #[inline(always)]
    pub fn write_logs(&self, passage: usize, chunk: &mut Chunk, logs: &mut [f64]) {
        let sums = self.sums(passage, chunk);
        let all: Lanes = std::array::from_fn(|lane| (math::log(sums[lane]) - chunk.x[lane]).min(0.0));
        logs.copy_from_slice(&all[..logs.len()]);
    }

    /// Adds a chunk's steps to G, as `sums[passage * terms + k]`, given their `pairs[step * passages + passage]`.
    #[inline(always)]
    pub fn accumulate(&self, chunk: &mut Chunk, pairs: &[f64], sums: &mut [f64], scratch: &mut Vec<Lanes>) {
        let passages = sums.len() / self.terms;
        scratch.clear();
        for passage in 0..passages {
            scratch.push(self.sums(passage, chunk));
        }
        for (passage, (values, sums)) in scratch.iter().zip(sums.chunks_exact_mut(self.terms)).enumerate() {
            let mut weights = [0.0; CHUNK];
            weights.iter_mut().zip(pairs.chunks_exact(passages)).for_each(|(weight, row)| *weight = row[passage]);
            for lane in 0..CHUNK {
                let counts = (weights[lane] > 0.0) & !chunk.is_left_out[lane];
                weights[lane] = if counts { weights[lane] / values[lane] } else { 0.0 };
            }
            for (sum, terms) in sums.iter_mut().zip(&chunk.terms) {
                *sum += dot(&weights, terms);
            }
        }
    }

    /// For each of the rates, from the `sums` G: the expected number of its moves, and the rate times the expected
    /// distance spent in its state.
    pub fn expect(&self, rates: &RatesAt<'_>, sums: &[f64]) -> Vec<[f64; 2]> {
        let states = self.uniformised.nrows();
        let zeros = || DMatrix::<f64>::zeros(states, states);
        let used = |row: &[f64]| row.iter().rposition(|&sum| sum != 0.0).map_or(0, |last| last + 1);
        let terms = sums.chunks_exact(self.terms).map(used).max().unwrap_or(0);
        let transposed = self.uniformised.transpose();
        let has_entries = rates.passages.iter().any(|passage| passage.way == Way::Entry);
        // Horner's rule gives D, and likewise the derivative in the rates of the entries themselves.
        let (mut later, mut in_uniformised, mut in_entries) = (zeros(), zeros(), zeros());
        for k in (0..terms).rev() {
            let (mut ordinary, mut entries) = (zeros(), zeros());
            for (&Passage { from, to, way }, row) in rates.passages.iter().zip(sums.chunks_exact(self.terms)) {
                let of_way = if way == Way::Entry { &mut entries } else { &mut ordinary };
                of_way[(from, to)] += row[k] / self.mass;
            }
            if has_entries {
                ordinary += &entries * self.into_exact.transpose();
                in_entries = entries + &transposed * in_entries;
            }
            if k > 0 {
                later = ordinary + later * &transposed;
                in_uniformised = &later + &transposed * in_uniformised;
            }
        }
        let of_rate = |&(from, to, rate): &(usize, usize, f64)| {
            let share = rate / self.fastest;
            [share * in_uniformised[(from, to)] + rate * in_entries[(from, to)], share * in_uniformised[(from, from)]]
        };
        rates.rates.iter().map(of_rate).collect()
    }
}
