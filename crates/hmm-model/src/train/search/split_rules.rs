//! Ways to divide the steps of one state in two.
//!
//! Each rule gives every step a score, and the steps above a threshold move to the new state.

use std::collections::HashMap;

use rand::RngExt;

use super::resize::Responsibilities;
use super::split_scores::StateData;
use crate::random::Random;

/// The most steps that are sorted to find a threshold.
const SORTED: usize = 2000;

/// What the two halves of a state may differ in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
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
}

impl Rule {
    /// The rules for a chain in which states may come back, or for one that runs from left to right.
    pub fn all(left_to_right: bool) -> &'static [Self] {
        if left_to_right {
            &[Self::ChangePoint]
        } else {
            &[Self::Values, Self::Level, Self::Spread, Self::Context, Self::Outliers, Self::Ties]
        }
    }

    /// The share of each step that moves to the new state, unless the rule finds nothing to move.
    pub fn apply(self, all: &Responsibilities<'_>, state: usize, random: &mut Random) -> Option<Vec<f64>> {
        let data = StateData::new(all, state);
        let moved = match self {
            Self::Values => data.above_best_threshold(&data.direction(random, &|scores| scores)),
            Self::Level => {
                let length = data.smoothing_length(random);
                data.above_best_threshold(
                    &data.smoothed(&data.direction(random, &|scores| data.smoothed(&scores, length)), length),
                )
            }
            Self::Spread => data.above_best_threshold(&data.smoothed(&data.misfit(), data.smoothing_length(random))),
            // One number has only one direction, which the first rule has tried.
            Self::Context if data.has_one_number() => return None,
            Self::Context => {
                data.above_best_threshold(&data.direction(random, &|scores| data.given_neighbours(&scores)))
            }
            Self::Outliers => data.outliers(random),
            Self::Ties => return data.ties(),
            Self::ChangePoint => {
                data.after_change_point(&data.direction(random, &|scores| data.smoothed(&scores, 4.0)))
            }
        };
        let weight = data.sum(|step| f64::from(moved[step]));
        // A little of every step stays on the other side, so that EM can still move it.
        let doubt = 0.02 * (weight / data.sum(|_| 1.0)).min(0.5);
        (weight > 0.5).then(|| moved.into_iter().map(|moves| if moves { 0.99 } else { doubt }).collect())
    }
}

impl StateData<'_> {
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

    fn above_best_threshold(&self, scores: &[f64]) -> Vec<bool> {
        let mut steps: Vec<usize> = self.steps().step_by(self.steps.len().div_ceil(SORTED).max(1)).collect();
        steps.sort_unstable_by(|&a, &b| scores[a].total_cmp(&scores[b]).then(a.cmp(&b)));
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
        // Fewer than five steps would count as a collapse.
        let mut in_state: Vec<f64> = self.steps().map(|step| likeness[step]).collect();
        let (_, fifth, _) = in_state.select_nth_unstable_by(self.steps.len().saturating_sub(5), f64::total_cmp);
        let threshold = fifth.min(0.6 * likeness[worst]);
        likeness.iter().map(|&score| score >= threshold).collect()
    }

    /// The runs of three or more of the value that has the most steps in such runs, in any continuous column.
    fn ties(&self) -> Option<Vec<f64>> {
        let mut best: Option<(f64, Vec<f64>)> = None;
        let model = self.all.model;
        let is_continuous = |&column: &usize| model.mean_and_spread(self.state, column).is_some();
        for column in (0..model.width()).filter(is_continuous) {
            let values = self.column(column);
            if !values.windows(3).any(|run| run[0] == run[1] && run[1] == run[2]) {
                continue;
            }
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
                best = Some((weight, in_runs.iter().map(|&tied| f64::from(tied == Some(value))).collect()));
            }
        }
        best.map(|best| best.1)
    }

    /// In each sequence, the steps from the change point in the state's scores on.
    fn after_change_point(&self, scores: &[f64]) -> Vec<bool> {
        let mut moved = vec![false; self.weights.len()];
        for bounds in self.all.boundaries.windows(2) {
            let steps: Vec<usize> = (bounds[0]..bounds[1]).filter(|&step| self.weights[step] > 0.1).collect();
            if let Some(&first) = steps.get(self.best_cut(&steps, scores)) {
                moved[first..bounds[1]].fill(true);
            }
        }
        moved
    }
}
