//! Ways to divide the steps of one state in two.
//!
//! Each rule gives every step a score, and the steps above a threshold move to the new state.

use std::collections::HashMap;

use rand::RngExt;

use super::resize::Responsibilities;
use crate::data::Kind;
use crate::random::Random;

/// Rounds of the power method that looks for a direction in which a state's steps differ.
const ROUNDS: usize = 4;
/// Steps with a smaller posterior are not the state's own.
const NEGLIGIBLE: f64 = 1e-3;

/// What the two halves of a state may differ in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    /// Their single observations.
    Values,
    /// Their observations averaged over neighbouring steps.
    Level,
    /// How well the state fits them, on average over neighbouring steps.
    Spread,
    /// The states before and after them.
    Context,
    /// One has only the few steps that fit worst, as a rare state would.
    Outliers,
    /// One has only the runs of one repeated value.
    Ties,
    /// One comes before a change point, and the other after it.
    ChangePoint,
    /// One has the first half of each stay.
    Halves,
}

impl Rule {
    /// The rules for a chain in which states may come back, or for one that runs from left to right.
    pub fn all(left_to_right: bool) -> &'static [Self] {
        if left_to_right {
            &[Self::ChangePoint, Self::Halves]
        } else {
            &[Self::Values, Self::Level, Self::Spread, Self::Context, Self::Outliers, Self::Ties]
        }
    }

    /// The share of each step that moves to the new state, unless the rule finds nothing to move.
    pub fn apply(self, all: &Responsibilities<'_>, state: usize, random: &mut Random) -> Option<Vec<f64>> {
        let own = StateData { all, state, weights: all.of_state(state) };
        let moved = match self {
            Self::Values => own.above_best_threshold(&own.direction(random, &|scores| scores)),
            Self::Level => {
                let length = own.smoothing_length(random);
                own.above_best_threshold(
                    &own.smoothed(&own.direction(random, &|scores| own.smoothed(&scores, length)), length),
                )
            }
            Self::Spread => own.above_best_threshold(&own.smoothed(&own.misfit(), own.smoothing_length(random))),
            Self::Context => own.above_best_threshold(&own.direction(random, &|scores| own.given_neighbours(&scores))),
            Self::Outliers => own.outliers(random),
            Self::Ties => return own.ties(),
            Self::ChangePoint => own.after_change_point(&own.direction(random, &|scores| own.smoothed(&scores, 4.0))),
            Self::Halves => own.second_halves(),
        };
        let weight = own.sum(&|step| f64::from(moved[step]));
        // A little of every step stays on the other side, so that EM can still move it.
        let doubt = 0.02 * (weight / own.sum(&|_| 1.0)).min(0.5);
        (weight > 0.5).then(|| moved.into_iter().map(|moves| if moves { 0.99 } else { doubt }).collect())
    }
}

/// The steps of the data, weighted by one state's posteriors.
struct StateData<'a> {
    all: &'a Responsibilities<'a>,
    state: usize,
    weights: Vec<f64>,
}

impl StateData<'_> {
    fn steps(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.weights.len()).filter(|&step| self.weights[step] > NEGLIGIBLE)
    }

    fn sum(&self, term: &dyn Fn(usize) -> f64) -> f64 {
        self.steps().map(|step| self.weights[step] * term(step)).sum()
    }

    /// Takes the mean off the scores, and scales them to a variance of 1. NaN becomes 0.
    fn standardise(&self, scores: &mut [f64]) {
        let known = |step: usize, value: f64| if scores[step].is_nan() { 0.0 } else { value };
        let total = self.sum(&|step| known(step, 1.0));
        let mean = self.sum(&|step| known(step, scores[step])) / total;
        let deviation = (self.sum(&|step| known(step, (scores[step] - mean) * (scores[step] - mean))) / total).sqrt();
        for score in scores {
            let z = (*score - mean) / deviation;
            *score = if z.is_finite() { z } else { 0.0 };
        }
    }

    /// How badly the state fits each step.
    fn misfit(&self) -> Vec<f64> {
        let mut scores: Vec<f64> = self.all.logs_of_state(self.state).into_iter().map(|log| -log).collect();
        self.standardise(&mut scores);
        scores
    }

    /// A function of the observations that keeps much of its variance through `transform`, by the power method. With
    /// no transformation that is the first principal component.
    fn direction(&self, random: &mut Random, transform: &dyn Fn(Vec<f64>) -> Vec<f64>) -> Vec<f64> {
        let mut scores: Vec<f64> = self.weights.iter().map(|_| random.random::<f64>() - 0.5).collect();
        let rounds = if self.all.model.width() == 1 && self.all.model.alphabet().is_none() { 0 } else { ROUNDS };
        scores = self.given_observations(&scores);
        for _ in 0..rounds {
            scores = self.given_observations(&transform(scores));
        }
        scores
    }

    /// Regresses the scores on each column, and adds up the fits.
    fn given_observations(&self, scores: &[f64]) -> Vec<f64> {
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
                let mut values: Vec<f64> = sequences.iter().flat_map(|sequence| sequence.values(column)).collect();
                self.standardise(&mut values);
                let slope = self.sum(&|step| values[step] * scores[step]) / self.sum(&|_| 1.0);
                fitted.iter_mut().zip(values).for_each(|(fit, value)| *fit += slope * value);
            }
        }
        self.standardise(&mut fitted);
        fitted
    }

    /// Regresses the scores on the states before and after each step.
    fn given_neighbours(&self, scores: &[f64]) -> Vec<f64> {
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
    fn smoothing_length(&self, random: &mut Random) -> f64 {
        let longest = (self.sum(&|_| 1.0) / 50.0).clamp(2.0, 500.0);
        2.0 * libm::pow(longest / 2.0, random.random())
    }

    /// The weighted average of the scores around each step, with weights that fall off over about `length` steps.
    fn smoothed(&self, scores: &[f64], length: f64) -> Vec<f64> {
        let decay = 1.0 - 1.0 / length;
        let mut sums = vec![0.0; scores.len()];
        let mut totals = vec![f64::MIN_POSITIVE; scores.len()];
        let mut sweep = |steps: &mut dyn Iterator<Item = usize>| {
            let mut sum = 0.0;
            let mut total = 0.0;
            for step in steps {
                // The tiny term keeps both clear of subnormal numbers, which are slow.
                let weight = if self.weights[step] > NEGLIGIBLE { self.weights[step] } else { 0.0 };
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

    /// How many of these steps to put first, so that the two groups' scores differ most (Otsu's criterion).
    fn best_cut(&self, steps: &[usize], scores: &[f64]) -> usize {
        let total: f64 = steps.iter().map(|&step| self.weights[step]).sum();
        let mean = steps.iter().map(|&step| self.weights[step] * scores[step]).sum::<f64>() / total;
        let mut weight = 0.0;
        let mut sum = 0.0;
        let mut best = (0.0, steps.len());
        for (count, &step) in (1..steps.len()).zip(steps) {
            weight += self.weights[step];
            sum += self.weights[step] * (scores[step] - mean);
            let between = sum * sum / (weight * (total - weight));
            if between > best.0 {
                best = (between, count);
            }
        }
        best.1
    }

    fn by_rising_score(&self, scores: &[f64]) -> Vec<usize> {
        let mut steps: Vec<usize> = self.steps().collect();
        steps.sort_unstable_by(|&a, &b| scores[a].total_cmp(&scores[b]).then(a.cmp(&b)));
        steps
    }

    fn above_best_threshold(&self, scores: &[f64]) -> Vec<bool> {
        let steps = self.by_rising_score(scores);
        let threshold = steps.get(self.best_cut(&steps, scores)).map_or(f64::INFINITY, |&step| scores[step]);
        scores.iter().map(|&score| score >= threshold).collect()
    }

    /// The steps around the place that the state fits worst, and those that are as far out on the same side.
    fn outliers(&self, random: &mut Random) -> Vec<bool> {
        let length = random.random_range(1.0..4.0);
        let misfit = self.smoothed(&self.misfit(), length);
        let Some(worst) =
            self.steps().max_by(|&a, &b| (self.weights[a] * misfit[a]).total_cmp(&(self.weights[b] * misfit[b])))
        else {
            return vec![false; misfit.len()];
        };
        let mut marked = vec![0.0; misfit.len()];
        marked[worst] = 1.0;
        let mut marked = self.smoothed(&marked, length);
        self.standardise(&mut marked);
        let likeness = self.smoothed(&self.given_observations(&marked), length);
        let steps = self.by_rising_score(&likeness);
        // Fewer than five steps would count as a collapse.
        let fifth = likeness[steps[steps.len().saturating_sub(5)]];
        let threshold = fifth.min(0.6 * likeness[worst]);
        likeness.iter().map(|&score| score >= threshold).collect()
    }

    /// The runs of three or more of the value that has the most steps in such runs, in any continuous column.
    fn ties(&self) -> Option<Vec<f64>> {
        let mut best: Option<(f64, Vec<f64>)> = None;
        let model = self.all.model;
        let is_continuous = |&column: &usize| model.mean_and_spread(self.state, column).is_some();
        for column in (0..model.width()).filter(is_continuous) {
            let values: Vec<f64> =
                self.all.data.sequences.iter().flat_map(|sequence| sequence.values(column)).collect();
            let in_runs: Vec<Option<u64>> = values
                .chunk_by(|a, b| a == b)
                .flat_map(|run| std::iter::repeat_n((run.len() >= 3).then_some((run[0] + 0.0).to_bits()), run.len()))
                .collect();
            let mut weights: HashMap<u64, f64> = HashMap::new();
            for step in self.steps() {
                if let Some(value) = in_runs[step] {
                    *weights.entry(value).or_default() += self.weights[step];
                }
            }
            let commonest = weights.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
            if let Some((value, weight)) = commonest
                && weight > best.as_ref().map_or(2.0, |best| best.0)
            {
                best = Some((weight, in_runs.iter().map(|&own| f64::from(own == Some(value))).collect()));
            }
        }
        best.map(|best| best.1)
    }

    /// In each sequence, the steps from the one that `cut` picks among the state's own.
    fn after(&self, cut: &dyn Fn(&[usize]) -> usize) -> Vec<bool> {
        let mut moved = vec![false; self.weights.len()];
        for bounds in self.all.boundaries.windows(2) {
            let steps: Vec<usize> = (bounds[0]..bounds[1]).filter(|&step| self.weights[step] > 0.1).collect();
            if let Some(&first) = steps.get(cut(&steps)) {
                moved[first..bounds[1]].fill(true);
            }
        }
        moved
    }

    fn after_change_point(&self, scores: &[f64]) -> Vec<bool> {
        self.after(&|steps| self.best_cut(steps, scores))
    }

    fn second_halves(&self) -> Vec<bool> {
        self.after(&|steps| steps.len() / 2)
    }
}
