//! Many steps in continuous time at once, where covariates give each its own rates or it is too long for a shared series.
//!
//! Each step has a matrix exponential of its own, in one lane of a vector. A step whose numbers are too small or too large
//! for floats is left to [`RatesAt`](super::rates_at::RatesAt).

use hmm_core::Form;
use hmm_vector::{Isa, Task, Vector};

use super::effects::TransitionEffects;
use super::passages::{Interval, Passage};
use super::rates::Rate;
use super::steps::Steps;
use crate::numerics::{Exponential, Positive, SMALLEST_PLAIN, math, uniformise};
use crate::scoring::add_scaled;

/// With more states, one step's rows fill the vectors, and its zeros can be skipped.
pub(super) const MOST_STATES: usize = 16;
/// The most lanes that a vector has.
const WIDEST: usize = 8;

/// The rates of some steps.
pub(super) struct RateLanes<'a> {
    states: usize,
    edges: &'a [Rate],
    passages: &'a [Passage],
    /// The number of steps, and those of them that are wanted.
    steps: usize,
    chosen: &'a [usize],
    /// A row for each edge, with a rate for each chosen step. These rows, the distances and the masses are padded to
    /// whole vectors.
    rates: Vec<f64>,
    distances: Vec<f64>,
    /// What each step's passages are [divided by](super::rates_at::RatesAt::log_mass).
    masses: Vec<f64>,
}

impl<'a> RateLanes<'a> {
    /// From the `edges`' rates at the centres. At least one step is `chosen`.
    pub fn new(
        edges: &'a [Rate],
        effects: &TransitionEffects,
        is_exact: &[bool],
        passages: &'a [Passage],
        steps: &Steps<'_>,
        chosen: &'a [usize],
    ) -> Self {
        let (states, padded) = (is_exact.len(), chosen.len().next_multiple_of(WIDEST));
        let mut design = vec![0.0; (1 + effects.count()) * steps.len()];
        effects.write_design(steps.covariates(), &mut design);
        let centred: Vec<f64> =
            design.chunks_exact(steps.len()).skip(1).flat_map(|row| chosen.iter().map(|&step| row[step])).collect();
        let mut distances: Vec<f64> = chosen.iter().map(|&step| steps.distance(step)).collect();
        distances.resize(padded, 0.0);
        let (mut rates, mut masses) = (vec![0.0; edges.len() * padded], vec![1.0; padded]);
        let mut into_exact = vec![0.0; states * padded];
        hmm_vector::fastest(
            #[inline(always)]
            || {
                for (&(from, to, at_centres), row) in edges.iter().zip(rates.chunks_exact_mut(padded)) {
                    for (covariate, values) in centred.chunks_exact(chosen.len()).enumerate() {
                        add_scaled(row, effects.value(covariate, from, to), values);
                    }
                    for rate in &mut *row {
                        *rate = at_centres * math::exp(*rate);
                    }
                    if is_exact[to] {
                        add_scaled(&mut into_exact[from * padded..], 1.0, row);
                    }
                }
                for row in into_exact.chunks_exact(padded) {
                    masses.iter_mut().zip(row).for_each(|(mass, rate)| *mass = f64::max(*mass, 1.0 + rate));
                }
            },
        );
        Self { states, edges, passages, steps: steps.len(), chosen, rates, distances, masses }
    }

    /// Each chosen step's [`log_mass`](super::rates_at::RatesAt::log_mass).
    pub fn log_masses(&self) -> impl Iterator<Item = f64> {
        self.masses[..self.chosen.len()].iter().copied().map(libm::log)
    }

    /// Writes `rows[step * passages + passage]`, and returns the steps that it has left out.
    pub fn write_rows(&self, form: Form, rows: &mut [f64]) -> Vec<usize> {
        Isa::best().dispatch(Run(self, Work::Write { form, rows }))
    }

    /// [`RatesAt::expect`](super::rates_at::RatesAt::expect) for the chosen steps, into a row of `moves` and one of `means` for
    /// each rate. Returns the steps that it has left out.
    pub fn expect(&self, pairs: &[f64], moves: &mut [f64], means: &mut [f64]) -> Vec<usize> {
        Isa::best().dispatch(Run(self, Work::Expect { pairs, moves, means }))
    }
}

enum Work<'a> {
    Write { form: Form, rows: &'a mut [f64] },
    Expect { pairs: &'a [f64], moves: &'a mut [f64], means: &'a mut [f64] },
}

struct Run<'a>(&'a RateLanes<'a>, Work<'a>);

impl Task for Run<'_> {
    type Output = Vec<usize>;

    fn run<Double: Vector<Scalar = f64>, Single: Vector<Scalar = f32>>(self) -> Vec<usize> {
        let Self(all, mut work) = self;
        let mut left_out = Vec::new();
        Double::enter(
            #[inline(always)]
            || {
                let mut group = Group::<Double>::new(all);
                for first in (0..all.chosen.len()).step_by(Double::WIDTH) {
                    group.load(first);
                    match &mut work {
                        Work::Write { form, rows } => group.write(*form, rows),
                        Work::Expect { pairs, moves, means } => group.expect(pairs, moves, means),
                    }
                    left_out.extend(group.left_out());
                }
            },
        );
        left_out
    }
}

/// The steps in the lanes of one vector.
struct Group<'a, V> {
    all: &'a RateLanes<'a>,
    steps: &'a [usize],
    rates: Vec<(usize, usize, V)>,
    fastest: V,
    distances: V,
    /// The smallest probability or density that should not be 0.
    smallest: V,
    /// Each passage's weight, divided by the mass, and room for those of one lane.
    weights: Vec<V>,
    row: Vec<f64>,
    /// The expected entries into exact states, along each rate.
    entries: Vec<V>,
    /// P alone, and with a derivative.
    plain: Exponential<V>,
    with_slope: Exponential<V>,
}

impl<'a, V: Vector<Scalar = f64>> Group<'a, V> {
    #[inline(always)]
    fn new(all: &'a RateLanes<'a>) -> Self {
        let (states, zero) = (all.states, V::of(0.0));
        Self {
            all,
            steps: &[],
            rates: all.edges.iter().map(|&(from, to, _)| (from, to, zero)).collect(),
            fastest: zero,
            distances: zero,
            smallest: zero,
            weights: vec![zero; all.passages.len()],
            row: vec![0.0; all.passages.len()],
            entries: vec![zero; all.edges.len()],
            plain: Exponential::new(states, vec![zero; states * states]),
            with_slope: Exponential::new(states, vec![zero; 2 * states * states]),
        }
    }

    /// Finds the weights of the chosen steps from the `first` on.
    #[inline(always)]
    fn load(&mut self, first: usize) {
        let (all, zero, one) = (self.all, V::of(0.0), V::of(1.0));
        self.steps = &all.chosen[first..all.chosen.len().min(first + V::WIDTH)];
        for (rate, row) in self.rates.iter_mut().zip(all.rates.chunks_exact(all.distances.len())) {
            rate.2 = V::load(&row[first..]);
        }
        self.fastest = uniformise(all.states, &self.rates, &mut self.plain.step);
        let distances = V::load(&all.distances[first..]);
        // A step that is too long is left out, and must not make the others wait for its squarings.
        self.smallest = (self.fastest * distances * V::of(SMALLEST_PLAIN)).if_greater(one, zero, one);
        self.distances = distances * self.smallest;
        self.plain.run_in_lanes(self.fastest, self.distances);

        let interval = Interval { states: all.states, rates: &self.rates, probabilities: &self.plain.result };
        let masses = V::load(&all.masses[first..]);
        for (weight, &passage) in self.weights.iter_mut().zip(all.passages) {
            let undivided = interval.weight(passage);
            *weight = undivided / masses;
            // Over no distance, most passages are impossible.
            self.smallest = self.smallest.min((distances + undivided).if_greater(zero, *weight, one));
        }
    }

    #[inline(always)]
    fn left_out(&self) -> impl Iterator<Item = usize> {
        let lanes = (0..self.steps.len()).filter(|&lane| self.smallest.lane(lane) < SMALLEST_PLAIN);
        lanes.map(|lane| self.steps[lane])
    }

    #[inline(always)]
    fn write(&mut self, form: Form, rows: &mut [f64]) {
        let width = self.weights.len();
        for (lane, &step) in self.steps.iter().enumerate() {
            for (slot, weight) in self.row.iter_mut().zip(&self.weights) {
                *slot = weight.lane(lane);
            }
            match form {
                Form::Linear => rows[step * width..][..width].copy_from_slice(&self.row),
                Form::Log => math::logs_of_probabilities(&self.row, &mut rows[step * width..][..width]),
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, pairs: &[f64], moves: &mut [f64], means: &mut [f64]) {
        let (all, states, width) = (self.all, self.all.states, self.weights.len());
        let interval = Interval { states, rates: &self.rates, probabilities: &self.plain.result };
        let (uniformised, slopes) = self.with_slope.step.split_at_mut(states * states);
        uniformised.copy_from_slice(&self.plain.step);
        slopes.fill(V::of(0.0));
        self.entries.fill(V::of(0.0));
        for (at, &passage) in all.passages.iter().enumerate() {
            let mut pair = V::of(0.0);
            for (slot, step) in pair.lanes_mut().iter_mut().zip(self.steps) {
                *slot = pairs[step * width + at];
            }
            interval.add_pair(passage, pair, slopes, &mut self.entries);
        }
        self.with_slope.run_in_lanes(self.fastest, self.distances);

        let integrals = &self.with_slope.result[states * states..];
        for (edge, (&(from, to, _), &entries)) in all.edges.iter().zip(&self.entries).enumerate() {
            let share = self.plain.step[from * states + to];
            let (own_moves, mean) =
                (entries + share * integrals[to * states + from], share * integrals[from * (states + 1)]);
            for (lane, &step) in self.steps.iter().enumerate() {
                moves[edge * all.steps + step] = own_moves.lane(lane);
                means[edge * all.steps + step] = mean.lane(lane);
            }
        }
    }
}
