//! Scores for the steps of one state, by which the [rules](super::split_rules) divide them.

use rand::RngExt;

use super::resize::Responsibilities;
use crate::data::Kind;
use crate::random::Random;

/// Rounds of the power method that looks for a direction in which a state's steps differ.
const ROUNDS: usize = 4;
/// Steps with a smaller posterior are not the state's own.
const NEGLIGIBLE: f64 = 1e-3;

/// The steps of the data, weighted by one state's posteriors.
pub(crate) struct StateData<'a> {
    pub all: &'a Responsibilities<'a>,
    pub state: usize,
    pub weights: Vec<f64>,
    /// The steps whose weight is not negligible.
    pub steps: Vec<usize>,
}

impl<'a> StateData<'a> {
    pub fn new(all: &'a Responsibilities<'a>, state: usize) -> Self {
        let weights = all.of_state(state);
        let steps = (0..weights.len()).filter(|&step| weights[step] > NEGLIGIBLE).collect();
        Self { all, state, weights, steps }
    }

    pub fn steps(&self) -> impl Iterator<Item = usize> + '_ {
        self.steps.iter().copied()
    }

    pub fn has_one_number(&self) -> bool {
        self.all.model.width() == 1 && self.all.model.alphabet().is_none()
    }

    pub fn sum(&self, term: impl Fn(usize) -> f64) -> f64 {
        self.steps().map(|step| self.weights[step] * term(step)).sum()
    }

    /// Takes the mean off the scores, and scales them to a variance of 1. NaN becomes 0.
    pub fn standardise(&self, scores: &mut [f64]) {
        let known = |step: usize, value: f64| if scores[step].is_nan() { 0.0 } else { value };
        let total = self.sum(|step| known(step, 1.0));
        let mean = self.sum(|step| known(step, scores[step])) / total;
        let deviation = (self.sum(|step| known(step, (scores[step] - mean) * (scores[step] - mean))) / total).sqrt();
        for score in scores {
            let z = (*score - mean) / deviation;
            *score = if z.is_finite() { z } else { 0.0 };
        }
    }

    pub fn column(&self, column: usize) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.weights.len());
        for sequence in &self.all.data.sequences {
            sequence.for_blocks_of_numbers(column, &mut |_, block| values.extend_from_slice(block));
        }
        values
    }

    pub fn standardised_column(&self, column: usize) -> Vec<f64> {
        let mut values = self.column(column);
        self.standardise(&mut values);
        values
    }

    /// How badly the state fits each step.
    pub fn misfit(&self) -> Vec<f64> {
        let mut scores: Vec<f64> = self.all.logs_of_state(self.state).into_iter().map(|log| -log).collect();
        self.standardise(&mut scores);
        scores
    }

    /// A function of the observations that keeps much of its variance through `transform`, by the power method. With
    /// no transformation that is the first principal component.
    pub fn direction(&self, random: &mut Random, transform: &dyn Fn(Vec<f64>) -> Vec<f64>) -> Vec<f64> {
        if self.has_one_number() {
            return self.standardised_column(0);
        }
        let noise: Vec<f64> = self.weights.iter().map(|_| random.random::<f64>() - 0.5).collect();
        let mut scores = self.given_observations(&noise);
        for _ in 0..ROUNDS {
            scores = self.given_observations(&transform(scores));
        }
        scores
    }

    /// Regresses the scores on each column, and adds up the fits.
    pub fn given_observations(&self, scores: &[f64]) -> Vec<f64> {
        let sequences = &self.all.data.sequences;
        let mut fitted = vec![0.0; scores.len()];
        for (column, input) in self.all.model.inputs().enumerate() {
            if let Kind::Symbols(alphabet) = input.kind {
                // A missing or ambiguous symbol gets the code after the last.
                let other = alphabet.symbols().len();
                let mut codes = Vec::with_capacity(scores.len());
                for sequence in sequences {
                    let each = |_, code: u32| codes.push(other.min(code as usize));
                    alphabet.for_digits(sequence.column(column), 0, 0..sequence.steps(), each);
                }
                let mut sums = vec![0.0; other + 1];
                // One more observation of score 0 keeps a rare symbol from taking the lead.
                let mut totals = vec![1.0; other + 1];
                for step in self.steps() {
                    sums[codes[step]] += self.weights[step] * scores[step];
                    totals[codes[step]] += self.weights[step];
                }
                fitted.iter_mut().zip(codes).for_each(|(fit, code)| *fit += sums[code] / totals[code]);
            } else {
                let values = self.standardised_column(column);
                let slope = self.sum(|step| values[step] * scores[step]) / self.sum(|_| 1.0);
                fitted.iter_mut().zip(values).for_each(|(fit, value)| *fit += slope * value);
            }
        }
        self.standardise(&mut fitted);
        fitted
    }

    /// Regresses the scores on the states before and after each step.
    pub fn given_neighbours(&self, scores: &[f64]) -> Vec<f64> {
        let states = self.all.states();
        let mut fitted = vec![0.0; scores.len()];
        for offset in [-1, 1] {
            let neighbour = |step: usize| step.checked_add_signed(offset).filter(|&other| other < scores.len());
            let pairs = || self.steps().filter_map(|step| Some((step, self.all.at(neighbour(step)?))));
            let mut sums = vec![0.0; states];
            let mut totals = vec![1.0; states];
            for (step, posteriors) in pairs() {
                for (state, p) in posteriors.iter().enumerate() {
                    sums[state] += self.weights[step] * p * scores[step];
                    totals[state] += self.weights[step] * p;
                }
            }
            for (step, posteriors) in pairs() {
                fitted[step] += (0..states).map(|state| posteriors[state] * sums[state] / totals[state]).sum::<f64>();
            }
        }
        fitted
    }

    /// A number of steps to average over, between 2 and a small share of the state's steps.
    pub fn smoothing_length(&self, random: &mut Random) -> f64 {
        let longest = (self.sum(|_| 1.0) / 50.0).clamp(2.0, 500.0);
        2.0 * libm::pow(longest / 2.0, random.random())
    }

    /// The weighted average of the scores around each step, with weights that fall off over about `length` steps.
    pub fn smoothed(&self, scores: &[f64], length: f64) -> Vec<f64> {
        let decay = 1.0 - 1.0 / length;
        let mut sums = vec![0.0; scores.len()];
        let mut totals = vec![f64::MIN_POSITIVE; scores.len()];
        let mut sweep = |steps: &mut dyn Iterator<Item = usize>| {
            let mut sum = 0.0;
            let mut total = 0.0;
            for step in steps {
                let weight = if self.weights[step] > NEGLIGIBLE { self.weights[step] } else { 0.0 };
                // The tiny term keeps both clear of subnormal numbers, which are slow.
                sum = decay * sum + weight * scores[step] + 1e-200;
                total = decay * total + weight + 1e-200;
                sums[step] += sum;
                totals[step] += total;
            }
        };
        for steps in self.all.boundaries.windows(2) {
            sweep(&mut (steps[0]..steps[1]));
            sweep(&mut (steps[0]..steps[1]).rev());
        }
        sums.iter().zip(totals).map(|(sum, total)| sum / total).collect()
    }
}
