//! The distribution of one numeric column at one step, as a mixture over the hidden states.

use std::f64::consts::PI;
use std::sync::Arc;

use libm::{exp, log};

use super::quantile::Search;
use crate::data::{Domain, Kind, Sequence};
use crate::model::{Model, Part};
use crate::numerics::{Tails, log_sum_exp, normal_quantile};

/// The distribution of a column at a step. Made by [`Model::distribution`] and [`Model::forecast`].
///
/// Its methods give `None` where the family cannot say, or a covariate or an earlier value that it needs is missing.
#[derive(Clone, Debug)]
pub struct Distribution<'a> {
    pub(super) part: &'a Part,
    /// The index among the part's columns.
    pub(super) column: usize,
    pub(super) components: Vec<Component>,
}

/// One state of a mixture, with what its density is conditional on.
#[derive(Clone, Debug)]
pub(super) struct Component {
    pub log_weight: f64,
    pub weight: f64,
    /// The state, or the history of states, as the family numbers them.
    pub state: usize,
    /// The rows that the family looks back on, and then the row of the step.
    pub rows: Arc<[f64]>,
}

impl Component {
    pub fn new(log_weight: f64, state: usize, rows: Arc<[f64]>) -> Self {
        Self { log_weight, weight: exp(log_weight), state, rows }
    }
}

impl Model {
    /// The distribution of one of the [`inputs`](Self::inputs) at a step of a sequence, given its covariates and the
    /// rows before, if the states of the [`chain`](Self::chain) have the probabilities `weights` there. None for
    /// symbols.
    ///
    /// The sequence must be one that the model [reads](Self::bind). Panics if there is no such step.
    pub fn distribution(
        &self,
        sequence: Sequence<'_>,
        step: usize,
        column: usize,
        weights: &[f64],
    ) -> Option<Distribution<'_>> {
        let part = self.numeric_part(column)?;
        let logs = self.part_map(part).probabilities(weights).iter().copied().map(log).collect();
        Some(Distribution::new(part, column, part.rows_up_to(sequence, step), logs))
    }

    /// The part that describes a column, if that holds numbers.
    pub(super) fn numeric_part(&self, column: usize) -> Option<&Part> {
        let part = self.parts.iter().find(|part| part.span.contains(&column))?;
        matches!(part.family.kind(column - part.span.start), Kind::Numbers(_)).then_some(part)
    }
}

impl Part {
    /// The rows that the family looks back on from a step, and then that step's row. What the sequence lacks is NaN.
    pub(super) fn rows_up_to(&self, sequence: Sequence<'_>, step: usize) -> Vec<f64> {
        let cell = |at: usize, column: usize| sequence.slice(at..at + 1).values(column).next();
        let row = |ago: usize| {
            self.all_columns()
                .map(move |column| step.checked_sub(ago).and_then(|at| cell(at, column)).unwrap_or(f64::NAN))
        };
        (0..=self.family.look_back()).rev().flat_map(row).collect()
    }
}

impl<'a> Distribution<'a> {
    /// `column` is among the model's, and `log_weights` has one entry for each of the family's states.
    pub(super) fn new(part: &'a Part, column: usize, rows: Vec<f64>, log_weights: Vec<f64>) -> Self {
        let total = log_sum_exp(log_weights.iter().copied());
        let possible = log_weights.into_iter().enumerate().filter(|(_, log)| *log > f64::NEG_INFINITY);
        let rows: Arc<[f64]> = rows.into();
        let components = possible.map(|(state, log)| Component::new(log - total, state, Arc::clone(&rows)));
        Self { part, column: column - part.span.start, components: components.collect() }
    }

    fn domain(&self) -> Domain {
        match self.part.family.kind(self.column) {
            Kind::Numbers(domain) => domain,
            Kind::Symbols(_) => Domain::REAL,
        }
    }

    /// The mean. Angles have none.
    pub fn mean(&self) -> Option<f64> {
        let term = |component: &Component| Some(component.weight * self.mean_of(component)?);
        self.components.iter().map(term).sum::<Option<f64>>().filter(|_| !self.components.is_empty())
    }

    fn mean_of(&self, component: &Component) -> Option<f64> {
        let (earlier, row) = component.rows.split_at(component.rows.len() - self.part.row_length());
        self.part.family.conditional_mean(component.state, self.column, earlier, row)
    }

    /// Where a value lies. For counts it must be whole. Angles are measured from −π.
    pub fn tails(&self, value: f64) -> Option<Tails> {
        let mut all = Vec::with_capacity(self.components.len());
        self.for_components(value, |component, earlier, row| {
            all.push((component.log_weight, self.part.family.tails(component.state, self.column, earlier, row)?));
            Some(())
        })?;
        Some(Tails::mixed(&all))
    }

    /// Calls `each` with every component, its earlier rows, and its row with `value` in this column. Returns `None`
    /// if there is no component, or as soon as `each` does.
    fn for_components(&self, value: f64, mut each: impl FnMut(&Component, &[f64], &[f64]) -> Option<()>) -> Option<()> {
        let mut copy = Vec::new();
        for component in &self.components {
            let (earlier, row) = component.rows.split_at(component.rows.len() - self.part.row_length());
            if row.len() == 1 {
                each(component, earlier, &[value])?;
            } else {
                row.clone_into(&mut copy);
                copy[self.column] = value;
                each(component, earlier, &copy)?;
            }
        }
        (!self.components.is_empty()).then_some(())
    }

    /// P(X ≤ value), for any number.
    pub fn cdf(&self, value: f64) -> Option<f64> {
        let value = match self.domain() {
            domain if domain.is_whole() => value.floor(),
            domain if domain.is_angle() => value.clamp(-PI, PI),
            _ => value,
        };
        let [mut up_to, mut beyond] = [0.0; 2];
        self.for_components(value, |component, earlier, row| {
            let [below, at, above] = self.part.family.plain_tails(component.state, self.column, earlier, row)?;
            up_to += component.weight * (below + at);
            beyond += component.weight * above;
            Some(())
        })?;
        // The weights sum to 1 only within rounding.
        Some(up_to / (up_to + beyond))
    }

    /// The least value at which the [`cdf`](Self::cdf) reaches a probability between 0 and 1. For a continuous
    /// distribution, the function there may pass the probability by 10⁻¹³ of the smaller tail.
    pub fn quantile(&self, probability: f64) -> Option<f64> {
        let normal_score = normal_quantile(probability);
        let (centre, deviation) = self.near_quantile(probability, normal_score).or_else(|| self.rough_normal())?;
        let is_whole = self.domain().is_whole();
        Search { cdf: &|value| self.cdf(value), probability, normal_score, is_whole, centre, deviation }.run()
    }

    fn deviation_of(&self, component: &Component, mean: f64) -> f64 {
        let family = &self.part.family;
        let variance = (family.memory() == 0).then(|| family.spread(component.state, self.column)).flatten();
        variance.unwrap_or(mean.abs().max(1.0)).sqrt()
    }

    /// The mean, and the standard deviation of the likeliest component.
    fn rough_normal(&self) -> Option<(f64, f64)> {
        let likeliest = self.components.iter().max_by(|a, b| a.log_weight.total_cmp(&b.log_weight))?;
        let centre = self.mean().filter(|mean| mean.is_finite()).unwrap_or(0.0);
        Some((centre, self.deviation_of(likeliest, centre)))
    }

    /// The mean and the standard deviation of a normal that is close to a mixture of few components near one quantile.
    /// The components are taken to be normal, and not to overlap. `overall` is Φ⁻¹ of the probability.
    fn near_quantile(&self, probability: f64, overall: f64) -> Option<(f64, f64)> {
        const FEW: usize = 8;
        let mut means = [0.0; FEW];
        for (mean, component) in means.get_mut(..self.components.len())?.iter_mut().zip(&self.components) {
            *mean = self.mean_of(component)?;
        }
        let all = || self.components.iter().zip(means);
        let (component, mean, share) = all().find_map(|(component, mean)| {
            let below: f64 = all().filter(|other| other.1 < mean).map(|other| other.0.weight).sum();
            let share = (probability - below) / component.weight;
            (share > 0.0 && share < 1.0).then_some((component, mean, share))
        })?;
        let within = normal_quantile(share);
        let deviation = self.deviation_of(component, mean);
        let stretched = deviation * exp((within * within - overall * overall) / 2.0) / component.weight;
        Some((mean + deviation * within - stretched * overall, stretched))
            .filter(|(centre, _)| centre.is_finite() && stretched < 1e3 * deviation)
    }
}
