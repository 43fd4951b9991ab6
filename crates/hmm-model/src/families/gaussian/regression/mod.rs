//! Normal columns whose mean follows covariates and earlier values.
//!
//! With mₜ(s) = means(s) + Σ effect(s) × (covariateₜ − centre), and sₜ the state at step t, the mean is
//!
//! ```text
//! mₜ(sₜ) + Σₖ lagₖ(sₜ) · yₜ₋ₖ                       or, in Hamilton's form (`about_means`),
//! mₜ(sₜ) + Σₖ lagₖ(sₜ) · (yₜ₋ₖ − mₜ₋ₖ(sₜ₋ₖ))
//! ```
//!
//! The second depends on earlier states, so it has a density for each [history](crate::Family::memory) of states.
//! A step that lacks an earlier value has the factor 1.

mod design;
mod estimation;

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::normals::{Normals, padded};
use crate::buffer::{aligned, grown};
use crate::data::{Column, Domain, Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::effects::{Effects, column_extremes};
use crate::families::family::{Family, Fault};
use crate::families::mean_link::{Intercept, MeanLink};
use crate::families::update::Update;
use crate::limits;
use crate::numerics::{BATCH, Tails};
use crate::parameters::{KeyLink, Reader};
use crate::random::Random;
use crate::scoring::add_scaled;

#[derive(Debug)]
pub(crate) struct GaussianRegression {
    /// The means at the centres, and the spread of the residuals.
    normals: Normals,
    /// `[state][column]`, and then the intercept, the effects and the lags, in the order of a design's rows.
    coefficients: Vec<f64>,
    effects: Effects,
    order: usize,
    /// `lags[state][lag][column][earlier column]`.
    lags: Vec<f64>,
    about_means: bool,
    /// Whether the states share the means, each of the effects, and the lags.
    shared: Vec<bool>,
}

impl GaussianRegression {
    fn states(&self) -> usize {
        self.normals.states()
    }

    fn histories(&self) -> usize {
        self.states().pow(self.memory() as u32 + 1)
    }

    /// The state of a history, so many steps ago.
    fn state_in(&self, history: usize, ago: usize) -> usize {
        history / self.states().pow((self.memory() - ago) as u32) % self.states()
    }

    /// Where `lags` has the weight of `earlier` column, `ago` steps back, in the mean of `column`.
    fn lag_index(&self, state: usize, ago: usize, column: usize, earlier: usize) -> usize {
        ((state * self.order + ago - 1) * self.width() + column) * self.width() + earlier
    }

    fn coefficients(&self, state: usize, column: usize) -> &[f64] {
        let count = 1 + self.normals.regressors;
        &self.coefficients[(state * self.width() + column) * count..][..count]
    }

    /// Whether each state's coefficients can be estimated without the others'.
    fn is_state_by_state(&self) -> bool {
        !self.about_means && !self.shared.contains(&true)
    }

    /// Refuses a regression whose statistics or equations would be too large.
    fn check_size(&self, reader: &Reader<'_>) -> Result<()> {
        let (unknowns, what) = match self.is_state_by_state() {
            true => (1 + self.normals.regressors, "the mean, effects and lags of one column"),
            false => (self.joint_unknowns(), "the means, effects and lags, which are estimated together,"),
        };
        if unknowns > limits::COEFFICIENTS {
            let cause = format!("{what} pass the limit of {} numbers", limits::COEFFICIENTS);
            return Err(reader.error("means", None, cause));
        }
        if !self.about_means && self.statistics() > limits::CELLS {
            let cause =
                format!("states × (columns + covariates + lagged values)² passes the limit of {}", limits::CELLS);
            return Err(reader.error("means", None, cause));
        }
        Ok(())
    }

    /// The values that stand in for those before a simulation begins: where the state would settle.
    fn resting_values(&self, state: usize, covariates: &[f64]) -> DVector<f64> {
        let width = self.width();
        let level = DVector::from_fn(width, |column, _| {
            let terms = self.effects.values.iter().zip(covariates).zip(&self.effects.centres);
            let shift: f64 = terms.map(|((effects, x), centre)| effects[state * width + column] * (x - centre)).sum();
            self.normals.mean(state)[column] + shift
        });
        let reversion = DMatrix::from_fn(width, width, |column, earlier| {
            let total: f64 = (1..=self.order).map(|ago| self.lags[self.lag_index(state, ago, column, earlier)]).sum();
            f64::from(column == earlier) - total
        });
        // A random walk settles nowhere.
        let settles = !self.about_means && reversion.diagonal().min() > 0.0;
        settles.then(|| reversion.lu().solve(&level)).flatten().unwrap_or(level)
    }
}

impl Family for GaussianRegression {
    fn name() -> &'static str {
        "gaussian"
    }

    fn keys() -> &'static [&'static str] {
        Normals::KEYS
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let mut normals = Normals::read(reader, None)?;
        let width = normals.width;
        let effects = Effects::read(reader, width)?;
        let order = reader.count("order", limits::LAGS)?.unwrap_or(0);
        let about_means = reader.flag("about_means")?;
        if order == 0 && (about_means || reader.has("lags")) {
            return Err(reader.error("order", None, "lags and about_means need an order of 1 or more"));
        }
        normals.regressors = effects.count() + order * width;
        let histories = reader.states().checked_pow(order as u32 + 1);
        if about_means && histories.is_none_or(|count| count > limits::HISTORIES) {
            let cause = format!("states^(order + 1) passes the limit of {}; lower one of them", limits::HISTORIES);
            return Err(reader.error("about_means", None, cause));
        }
        let shape = [(order, "lags"), (width, "columns"), (width, "columns")];
        let lags = if order > 0 { reader.numbers("lags", &shape)? } else { Vec::new() };

        let keys = ["means"].into_iter().chain(effects.keys.iter().map(String::as_str)).chain(["lags"]);
        let shared = keys.map(|key| reader.parameters.is_shared(key)).collect();
        let mut regression = Self { normals, coefficients: Vec::new(), effects, order, lags, about_means, shared };
        regression.check_size(reader)?;
        for (state, column) in (0..reader.states()).flat_map(|state| (0..width).map(move |column| (state, column))) {
            regression.coefficients.push(regression.normals.mean(state)[column]);
            regression
                .coefficients
                .extend(regression.effects.values.iter().map(|values| values[state * width + column]));
            for ago in 1..=order {
                let first = regression.lag_index(state, ago, column, 0);
                regression.coefficients.extend(&regression.lags[first..first + width]);
            }
        }
        Ok(regression)
    }

    fn width(&self) -> usize {
        self.normals.width
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Numbers(Domain::REAL.within(-1e150, 1e150))
    }

    fn covariates(&self) -> &[String] {
        &self.effects.names
    }

    fn intercepts(&self) -> Vec<Intercept> {
        vec![Intercept::of_mean("means", MeanLink::Add)]
    }

    fn look_back(&self) -> usize {
        self.order
    }

    fn memory(&self) -> usize {
        if self.about_means { self.order } else { 0 }
    }

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let present = |step: usize| (0..self.width()).map(move |column| !sequence.numbers(column)[step].is_nan());
        let has_density = |step: usize| {
            (self.order..sequence.steps()).contains(&step)
                && present(step).any(|is_present| is_present)
                && (step - self.order..step).flat_map(present).all(|is_present| is_present)
        };
        let needed = |step: usize| (step..=step + self.memory()).any(has_density);
        Fault::first_missing(sequence, self.width()..sequence.width(), &needed)
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        let length = steps.len();
        let skipped = self.order.saturating_sub(steps.start).min(length);
        logs.chunks_exact_mut(length).for_each(|logs| logs[..skipped].fill(0.0));
        let room = self.normals.scratch_length();
        let (for_normals, design) = grown(scratch, room + (self.design_rows() + 1) * BATCH).split_at_mut(room);
        for first in (skipped..length).step_by(BATCH) {
            let count = BATCH.min(length - first);
            let batch = steps.start + first..steps.start + first + count;
            let design = &mut aligned(design)[..self.design_rows() * padded(count)];
            for (history, logs) in logs.chunks_exact_mut(length).enumerate() {
                let state = self.state_in(history, 0);
                if history == 0 || self.about_means {
                    self.write_regressors(history, sequence, batch.clone(), design);
                }
                self.write_residuals(state, sequence.slice(batch.clone()), false, design);
                let residuals = design.chunks_exact(padded(count)).take(self.width());
                let columns: Vec<Column<'_>> = residuals.map(|row| Column::Numbers(&row[..count])).collect();
                self.normals.log_densities_of(
                    state..state + 1,
                    (&columns).into(),
                    &mut logs[first..][..count],
                    for_normals,
                );
            }
        }
    }

    /// No residual can be larger than the largest value and shift of a mean, times what the lags make of them.
    fn is_bounded_on(&self, sequence: Sequence<'_>) -> bool {
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        let farthest = |column: usize, origin: f64| {
            let [low, high] = column_extremes(sequence, column, f64::MIN);
            (origin - low).max(high - origin).max(0.0)
        };
        let values = (0..self.width()).map(|column| farthest(column, 0.0));
        let means = (0..self.states()).map(|state| largest(self.normals.mean(state)));
        let effects = self.effects.values.iter().zip(&self.effects.centres).enumerate();
        let shifts = effects.map(|(at, (effects, &centre))| largest(effects) * farthest(self.width() + at, centre));
        let amplification = 1.0 + self.lags.iter().map(|lag| lag.abs()).sum::<f64>();
        let bound = values.chain(means).chain(shifts).sum::<f64>() * amplification;
        self.normals.domains.iter().all(|domain| bound.is_finite() && domain.admits(bound) && domain.admits(-bound))
    }

    fn mean(&self, state: usize, column: usize) -> Option<f64> {
        Some(self.normals.mean(state)[column])
    }

    fn variance(&self, state: usize, column: usize) -> Option<f64> {
        self.spread(state, column)
    }

    fn spread(&self, state: usize, column: usize) -> Option<f64> {
        Some(self.normals.variance(state, column))
    }

    fn conditional_mean(&self, history: usize, column: usize, earlier: &[f64], row: &[f64]) -> Option<f64> {
        Some(self.means_for_row(history, earlier, row)[column]).filter(|mean| !mean.is_nan())
    }

    fn tails(&self, history: usize, column: usize, earlier: &[f64], row: &[f64]) -> Option<Tails> {
        let deviation = self.normals.variance(self.state_in(history, 0), column).sqrt();
        Some(Tails::normal((row[column] - self.conditional_mean(history, column, earlier, row)?) / deviation))
    }

    fn sample(&self, history: usize, earlier: &[f64], random: &mut Random, row: &mut [f64]) {
        let width = self.width();
        let state = self.state_in(history, 0);
        let mut earlier = earlier.to_vec();
        for (at, absent) in earlier.chunks_exact_mut(row.len()).enumerate().filter(|(_, row)| row[0].is_nan()) {
            let then = self.state_in(history, self.memory().min(self.order - at));
            absent.copy_from_slice(row);
            absent[..width].copy_from_slice(self.resting_values(then, &row[width..]).as_slice());
        }
        let means = self.means_for_row(history, &earlier, row);
        self.normals.deviate(state, random, &mut row[..width]);
        add_scaled(row, 1.0, &means);
    }

    fn statistics(&self) -> usize {
        self.histories() * self.design_rows().pow(2)
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let skipped = self.order.saturating_sub(steps.start);
        if skipped < steps.len() {
            let posteriors = &posteriors[skipped * self.histories()..];
            self.add_steps(sequence, steps.start + skipped..steps.end, posteriors, statistics, scratch);
        }
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        self.least_squares(statistics, update);
    }

    /// Only in Hamilton's form is the mean not linear in the parameters.
    fn may_overshoot(&self) -> bool {
        self.about_means
    }

    fn links(&self) -> Vec<KeyLink> {
        self.all_links()
    }

    fn gradient(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        self.derivatives(statistics)
    }

    fn unit(&self, key: &str, state: usize, index: usize, columns: &[Summary]) -> Option<f64> {
        let width = self.width();
        let deviation = |column: usize| self.normals.variance(state, column).sqrt();
        if key == "lags" {
            let earlier = &columns[index % width];
            let origin = if self.about_means { earlier.mean } else { 0.0 };
            return Some(deviation(index / width % width) / earlier.distance_from(origin));
        }
        let covariate = self.effects.keys.iter().position(|known| known == key)?;
        Some(deviation(index) / columns[width + covariate].distance_from(self.effects.centres[covariate]))
    }
}
