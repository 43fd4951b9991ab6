//! Many steps in continuous time at once, where all have the same rates (uniformisation; Jensen 1953).
//!
//! With Λ the fastest rate of leaving, U = I + Q/Λ and x = Λ × distance,
//!
//! ```text
//! P = Σₖ tₖ(x) Uᵏ        where tₖ(x) = e⁻ˣ xᵏ / k!
//! ```
//!
//! The powers of U are the same for all steps, so the matrices of many steps are one product of matrices. Nothing
//! is subtracted, and every edge keeps its digits. A step that is too long for the series, or whose probabilities are too
//! small for a float, is left to [`RatesAt`].
//!
//! The E-step sums Gₖ = Σ tₖ(x) ξ / P over all steps. The derivative of the log-likelihood in U is then
//! D = Σₖ Σₘ (Uᵀ)ᵐ Gₖ (Uᵀ)ᵏ⁻¹⁻ᵐ. The expected moves from i to j are Uᵢⱼ Dᵢⱼ, and the expected time in i is Dᵢᵢ / Λ.

use std::ops::Range;
use std::sync::OnceLock;

use hmm_core::Form;
use hmm_vector::{Isa, Pack, Task, Vector};
use nalgebra::DMatrix;

use super::passages::{Passage, Way};
use super::rates_at::RatesAt;
use super::steps::Steps;
use crate::buffer::{LINE, aligned};
use crate::numerics::math;

/// The steps whose terms are worked out at once.
const CHUNK: usize = 64;
/// The steps whose sums stay in registers together.
const TILE: usize = 8;
/// From this many passages on, the steps are taken a tile at a time, and not a chunk.
const MANY_PASSAGES: usize = 64;
/// Beyond so many passages, the powers are read from memory. The processor does not follow so many streams by itself, so
/// each is asked for this far ahead.
const UNCACHED_PASSAGES: usize = 2048;
const AHEAD: usize = 48;
/// A row of coefficients is padded to a multiple of this, which is the most lanes that a vector has.
const WIDEST: usize = 8;
/// The largest x, and the terms that it needs beside one for each state.
const LONGEST: f64 = 32.0;
const MOST_TERMS: usize = 120;
/// The series ends where the rest is this small a share of any edge.
const ROUNDING: f64 = 1e-17;
/// A smaller sum may have lost terms to underflow.
const SMALLEST_SUM: f64 = 1e-200;

/// The most terms that the series of so many states can need.
pub(super) fn most_terms(states: usize) -> usize {
    MOST_TERMS + states
}

/// The number of sums G that a series of so many `terms` has.
pub(super) fn statistics(terms: usize, passages: usize) -> usize {
    terms * passages.next_multiple_of(WIDEST)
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
    passages: Vec<Passage>,
    /// Each is computed when a step first needs it. Training makes a series for every iteration, and most need a dozen.
    powers: Vec<OnceLock<Power>>,
}

#[derive(Debug)]
struct Power {
    /// Uᵏ.
    matrix: DMatrix<f64>,
    /// Each passage's entry of it, or for an entry of Uᵏ × `into_exact`, and then zeros up to a whole vector. They
    /// begin at `first`, which is the start of a cache line.
    coefficients: Vec<f64>,
    first: usize,
    /// Each passage's largest coefficient up to this power, and the smallest of those.
    peaks: Vec<f64>,
    lowest_peak: f64,
}

/// What is to be done with the probabilities of some steps.
pub(super) enum Work<'a> {
    /// Write them, or their logs, as `rows[step * passages + passage]`.
    Write { form: Form, rows: &'a mut [f64] },
    /// Add to the `sums` G, given ξ as `pairs[step * passages + passage]`.
    Accumulate { pairs: &'a [f64], sums: &'a mut [f64] },
}

impl RateSeries {
    pub fn new(rates: &RatesAt<'_>, is_exact: &[bool]) -> Self {
        let states = is_exact.len();
        let mut into_exact = DMatrix::zeros(states, states);
        rates.rates.iter().filter(|rate| is_exact[rate.1]).for_each(|&(from, to, rate)| into_exact[(from, to)] = rate);
        Self {
            fastest: rates.generator.fastest,
            uniformised: DMatrix::from_row_slice(states, states, &rates.generator.uniformised),
            into_exact,
            mass: libm::exp(rates.log_mass),
            passages: rates.passages.to_vec(),
            powers: (0..most_terms(states)).map(|_| OnceLock::new()).collect(),
        }
    }

    #[inline]
    fn power(&self, k: usize) -> &Power {
        self.powers[k].get_or_init(|| {
            let states = self.uniformised.nrows();
            let matrix =
                if k == 0 { DMatrix::identity(states, states) } else { &self.power(k - 1).matrix * &self.uniformised };
            let coefficient = |&Passage { from, to, way }: &Passage| match way {
                Way::Entry => matrix.row(from).tr_dot(&self.into_exact.column(to)) / self.mass,
                _ => matrix[(from, to)] / self.mass,
            };
            let coefficients: Vec<f64> = self.passages.iter().map(coefficient).collect();
            let before = if k == 0 { &coefficients } else { &self.power(k - 1).peaks };
            let peaks: Vec<f64> = before.iter().zip(&coefficients).map(|(peak, next)| peak.max(*next)).collect();
            let mut memory = vec![0.0; self.passages.len().next_multiple_of(WIDEST) + LINE];
            let first = memory.len() - aligned(&mut memory).len();
            memory[first..][..coefficients.len()].copy_from_slice(&coefficients);
            Power { matrix, coefficients: memory, first, lowest_peak: peaks.iter().copied().fold(1.0, f64::min), peaks }
        })
    }

    /// Whether a distance is short enough for the series.
    pub fn reaches(&self, distance: f64) -> bool {
        self.fastest * distance <= LONGEST
    }

    /// The number of terms that matter over these distances. Each later one is less than half a unit in the last place of any
    /// sum, so a step gets the same bits however many more it is given.
    #[inline(always)]
    fn terms_needed(&self, distances: &[f64]) -> usize {
        // Floats from 0 up are ordered as their bits are, and the maximum of whole numbers vectorises.
        let mut longest = 0;
        for &distance in distances {
            longest = u64::max(longest, if self.reaches(distance) { distance.abs().to_bits() } else { 0 });
        }
        let x = self.fastest * f64::from_bits(longest);
        let longest_route = (self.uniformised.nrows() - 1).max(1);
        let (mut term, mut without_route) = (1.0_f64, 1.0);
        // No edge is below this, since the terms rise from 1 and then fall. All are without their factor e⁻ˣ.
        let mut floor = 0.0_f64;
        for k in 1..self.powers.len() {
            floor = floor.max(term.min(1.0) * self.power(k - 1).lowest_peak);
            term *= x / k as f64;
            if k > longest_route {
                without_route *= x / (k - longest_route) as f64;
            }
            // No coefficient is above 1. Beyond the longest route, a walk only adds loops to a shorter one, which gives
            // a second bound.
            if term <= ROUNDING * floor || without_route <= ROUNDING {
                return k;
            }
        }
        self.powers.len()
    }

    /// Does `work` for the `steps` that the series can serve, and returns the others.
    pub fn run(&self, steps: &Steps<'_>, work: Work<'_>) -> Vec<usize> {
        let together = if self.passages.len() < MANY_PASSAGES { CHUNK } else { TILE };
        let rows = vec![0.0; together.min(steps.len()).next_multiple_of(TILE) * self.passages.len() + WIDEST];
        let pass = Pass {
            series: self,
            coefficients: Vec::with_capacity(self.powers.len()),
            terms: Vec::new(),
            together,
            rows,
            left_out: Vec::new(),
        };
        Isa::best().dispatch(Run(pass, steps, work))
    }

    /// For each of the rates, from the `sums` G: the expected number of its moves, and the rate times the expected
    /// distance spent in its state.
    pub fn expect(&self, rates: &RatesAt<'_>, sums: &[f64]) -> Vec<[f64; 2]> {
        let states = self.uniformised.nrows();
        let zeros = || DMatrix::<f64>::zeros(states, states);
        let rows: Vec<&[f64]> = sums.chunks_exact(statistics(1, self.passages.len())).collect();
        let is_used = |row: &&[f64]| row[..self.passages.len()].iter().any(|&sum| sum != 0.0);
        // A step that adds to a row adds to all rows before it.
        let terms = rows.iter().position(|row| !is_used(row)).unwrap_or(rows.len());
        let transposed = self.uniformised.transpose();
        let has_entries = rates.passages.iter().any(|passage| passage.way == Way::Entry);
        // Horner's rule gives D, and likewise the derivative in the rates of the entries themselves.
        let (mut later, mut in_uniformised, mut in_entries) = (zeros(), zeros(), zeros());
        for k in (0..terms).rev() {
            let (mut ordinary, mut entries) = (zeros(), zeros());
            for (&Passage { from, to, way }, sum) in rates.passages.iter().zip(rows[k]) {
                let of_way = if way == Way::Entry { &mut entries } else { &mut ordinary };
                of_way[(from, to)] += sum / self.mass;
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

/// The memory of one [run](RateSeries::run). Sums and products are never fused, so all processors get the same bits.
struct Pass<'a> {
    series: &'a RateSeries,
    /// The coefficients of each power that has been needed.
    coefficients: Vec<&'a [f64]>,
    /// `terms[k][step]` for the steps of a chunk.
    terms: Vec<[f64; CHUNK]>,
    /// The steps that are taken together, their probabilities, and room for a vector to run past those.
    together: usize,
    rows: Vec<f64>,
    left_out: Vec<usize>,
}

struct Run<'a, 'b>(Pass<'a>, &'a Steps<'b>, Work<'a>);

impl Task for Run<'_, '_> {
    type Output = Vec<usize>;

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Vec<usize> {
        let Self(mut pass, steps, mut work) = self;
        Double::enter(
            #[inline(always)]
            || {
                steps.for_distances::<CHUNK>(
                    #[inline(always)]
                    |first, distances| pass.run_chunk::<Double>(first, distances, &mut work),
                );
            },
        );
        pass.left_out
    }
}

impl Pass<'_> {
    #[inline(always)]
    fn run_chunk<V: Vector>(&mut self, first_step: usize, distances: &[f64], work: &mut Work<'_>) {
        let passages = self.series.passages.len();
        self.find_terms(distances);
        for (number, distances) in distances.chunks(self.together).enumerate() {
            let first = first_step + number * self.together;
            let values = first * passages..(first + distances.len()) * passages;
            let needed = if self.together == CHUNK { self.terms.len() } else { self.series.terms_needed(distances) };
            let count = needed.min(self.terms.len());
            let tiles = (0..distances.len().div_ceil(TILE)).map(|tile| (number + tile, tile * TILE * passages));
            for (tile, offset) in tiles.clone() {
                self.sum_tile::<V>(tile, count, offset);
            }
            let known = self.left_out.len();
            if !self.is_clear_of_underflow(first - first_step..first - first_step + distances.len(), count) {
                self.note_left_out(first, distances);
            }
            match work {
                Work::Write { form: Form::Linear, rows } => {
                    rows[values.clone()].copy_from_slice(&self.rows[..values.len()]);
                }
                Work::Write { form: Form::Log, rows } => math::logs_of_probabilities(&self.rows, &mut rows[values]),
                Work::Accumulate { pairs, sums } => {
                    let (weights, rest) = self.rows.split_at_mut(values.len());
                    for (weight, &pair) in weights.iter_mut().zip(&pairs[values]) {
                        *weight = if pair > 0.0 { pair / *weight } else { 0.0 };
                    }
                    rest.fill(0.0);
                    for step in &self.left_out[known..] {
                        weights[(step - first) * passages..][..passages].fill(0.0);
                    }
                    for (tile, offset) in tiles {
                        self.add_tile::<V>(tile, count, offset, sums);
                    }
                }
            }
        }
    }

    /// Finds the terms of up to [`CHUNK`] steps. A step that is too long gets zeros.
    #[inline(always)]
    fn find_terms(&mut self, distances: &[f64]) {
        let (mut x, mut term) = ([0.0; CHUNK], [0.0; CHUNK]);
        for ((x, term), &distance) in x.iter_mut().zip(&mut term).zip(distances) {
            let is_reached = self.series.reaches(distance);
            *x = if is_reached { self.series.fastest * distance } else { 0.0 };
            *term = if is_reached { math::exp(-*x) } else { 0.0 };
        }
        let count = self.series.terms_needed(distances);
        while self.coefficients.len() < count {
            let power = self.series.power(self.coefficients.len());
            self.coefficients.push(&power.coefficients[power.first..]);
        }
        self.terms.clear();
        self.terms.reserve(count);
        for k in 1..=count {
            self.terms.push(term);
            let reciprocal = 1.0 / k as f64;
            for step in 0..CHUNK {
                term[step] *= x[step] * reciprocal;
            }
        }
    }

    /// Sums `count` terms of the series for the steps of the chunk's tile with this `number`, into the rows from `offset` on.
    #[inline(always)]
    fn sum_tile<V: Vector>(&mut self, number: usize, count: usize, offset: usize) {
        // A row's last vector runs into the next row, so it is written first.
        let mut vectors = self.series.passages.len().div_ceil(V::WIDTH);
        while V::REGISTERS > 2 * TILE && vectors >= 2 {
            vectors -= 2;
            self.sum_vectors::<V, 2>(number, count, vectors * V::WIDTH, offset);
        }
        for vector in (0..vectors).rev() {
            self.sum_vectors::<V, 1>(number, count, vector * V::WIDTH, offset);
        }
    }

    /// [`Pass::sum_tile`] for `N` vectors of passages from the `first` on.
    #[inline(always)]
    fn sum_vectors<V: Vector, const N: usize>(&mut self, number: usize, count: usize, first: usize, offset: usize) {
        let mut sums = [Pack::<V, N>::constant(0.0); TILE];
        for (terms, coefficients) in self.terms[..count].iter().zip(&self.coefficients) {
            if first >= UNCACHED_PASSAGES {
                hmm_vector::prefetch(coefficients, first - AHEAD, N * V::WIDTH);
            }
            let terms = &terms.as_chunks::<TILE>().0[number];
            let coefficients = load::<V, N>(&coefficients[first..first + N * V::WIDTH]);
            for step in 0..TILE {
                sums[step] = sums[step] + Pack::constant(terms[step]) * coefficients;
            }
        }
        let passages = self.series.passages.len();
        for (step, sums) in sums.into_iter().enumerate() {
            store(sums, &mut self.rows[offset + step * passages + first..][..N * V::WIDTH]);
        }
    }

    /// Whether `count` terms are sure to leave no probability too small, at the chunk's `steps`. The terms of a step rise
    /// and then fall, so the first or the last is the least.
    #[inline(always)]
    fn is_clear_of_underflow(&self, steps: Range<usize>, count: usize) -> bool {
        let least = SMALLEST_SUM / self.series.power(count - 1).lowest_peak;
        let ends = self.terms[0][steps.clone()].iter().zip(&self.terms[count - 1][steps]);
        ends.fold(true, |all, (&first, &last)| all & (first > least) & (last > least))
    }

    /// Notes the steps of the rows that are too long, or in which a probability is too small.
    #[inline(always)]
    fn note_left_out(&mut self, first: usize, distances: &[f64]) {
        let passages = self.series.passages.len();
        let mut small = 0;
        for &probability in &self.rows[..distances.len() * passages] {
            small |= u64::from(probability < SMALLEST_SUM);
        }
        if small == 0 {
            return;
        }
        for ((step, row), &distance) in (first..).zip(self.rows.chunks_exact(passages)).zip(distances) {
            if distance > 0.0 && row.iter().any(|&probability| probability < SMALLEST_SUM) {
                self.left_out.push(step);
            }
        }
    }

    /// Adds a tile, whose ξ / P are in the rows from `offset` on, to the `sums` G.
    #[inline(always)]
    fn add_tile<V: Vector>(&self, number: usize, count: usize, offset: usize, sums: &mut [f64]) {
        let mut vectors = self.series.passages.len().div_ceil(V::WIDTH);
        while V::REGISTERS > 2 * TILE && vectors >= 2 {
            vectors -= 2;
            self.add_vectors::<V, 2>(number, count, vectors * V::WIDTH, offset, sums);
        }
        for vector in 0..vectors {
            self.add_vectors::<V, 1>(number, count, vector * V::WIDTH, offset, sums);
        }
    }

    /// [`Pass::add_tile`] for `N` vectors of passages from the `first` on.
    #[inline(always)]
    fn add_vectors<V: Vector, const N: usize>(
        &self,
        number: usize,
        count: usize,
        first: usize,
        offset: usize,
        sums: &mut [f64],
    ) {
        let passages = self.series.passages.len();
        let mut weights = [Pack::<V, N>::constant(0.0); TILE];
        for (step, weights) in weights.iter_mut().enumerate() {
            *weights = load(&self.rows[offset + step * passages + first..][..N * V::WIDTH]);
        }
        for (terms, sums) in self.terms[..count].iter().zip(sums.chunks_exact_mut(statistics(1, passages))) {
            if first >= UNCACHED_PASSAGES {
                hmm_vector::prefetch(sums, first - AHEAD, N * V::WIDTH);
            }
            let (terms, sums) = (&terms.as_chunks::<TILE>().0[number], &mut sums[first..first + N * V::WIDTH]);
            // Two running sums, so that the additions overlap.
            let mut halves = [load::<V, N>(sums), Pack::constant(0.0)];
            for step in 0..TILE {
                halves[step % 2] = halves[step % 2] + Pack::constant(terms[step]) * weights[step];
            }
            store(halves[0] + halves[1], sums);
        }
    }
}

#[inline(always)]
fn load<V: Vector, const N: usize>(values: &[f64]) -> Pack<V, N> {
    let mut vectors = Pack::<V, N>::constant(0.0);
    for at in 0..N {
        vectors.0[at] = V::load(&values[at * V::WIDTH..]);
    }
    vectors
}

#[inline(always)]
fn store<V: Vector, const N: usize>(vectors: Pack<V, N>, values: &mut [f64]) {
    for at in 0..N {
        vectors.0[at].store(&mut values[at * V::WIDTH..]);
    }
}
