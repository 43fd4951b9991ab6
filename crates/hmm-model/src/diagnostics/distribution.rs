//! The distribution of one numeric column at one step, as a mixture over the hidden states.

use std::f64::consts::PI;

use libm::{exp, log};

use super::quantile::Search;
use crate::data::{Domain, Kind, Sequence};
use crate::model::{Model, Part};
use crate::numerics::{Tails, log_sum_exp, math};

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
    /// The state, or the history of states, as the family numbers them.
    pub state: usize,
    /// The rows that the family looks back on, and then the row of the step.
    pub rows: Vec<f64>,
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
        let components = possible.map(|(state, log)| Component { log_weight: log - total, state, rows: rows.clone() });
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
        let term = |component: &Component| {
            let (earlier, row) = component.rows.split_at(component.rows.len() - self.part.row_length());
            let mean = self.part.family.conditional_mean(component.state, self.column, earlier, row)?;
            Some(exp(component.log_weight) * mean)
        };
        self.components.iter().map(term).sum::<Option<f64>>().filter(|_| !self.components.is_empty())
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
            let weight = math::exp(component.log_weight);
            up_to += weight * (below + at);
            beyond += weight * above;
            Some(())
        })?;
        // The weights sum to 1 only within rounding.
        Some(up_to / (up_to + beyond))
    }

    /// The least value at which the [`cdf`](Self::cdf) reaches a probability between 0 and 1. For a continuous
    /// distribution, the function there may pass the probability by 10⁻¹³ of the smaller tail.
    pub fn quantile(&self, probability: f64) -> Option<f64> {
        let likeliest = self.components.iter().max_by(|a, b| a.log_weight.total_cmp(&b.log_weight))?;
        let centre = self.mean().filter(|mean| mean.is_finite()).unwrap_or(0.0);
        let family = &self.part.family;
        let variance = (family.memory() == 0).then(|| family.spread(likeliest.state, self.column)).flatten();
        let deviation = variance.unwrap_or(centre.abs().max(1.0)).sqrt();
        let is_whole = self.domain().is_whole();
        Search { cdf: &|value| self.cdf(value), probability, is_whole, centre, deviation }.run()
    }
}
