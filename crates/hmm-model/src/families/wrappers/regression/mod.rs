//! A distribution of one number whose mean follows covariates, as in a generalised linear model.
//!
//! At each step the linear predictor η = Σ effect × (covariate − centre) + log exposure moves one parameter, through
//! the family's [`MeanLink`]. The binomials also take their trials from the step.
//!
//! The M-step is the family's for the other parameters, and one step of [Fisher scoring](crate::scoring) for
//! the effects.

mod loops;

use std::ops::Range;

use super::count_table::CountTables;
use super::predictor::Predictor;
use super::steps::{averages, term_count};
use crate::buffer::grown_rows;
use crate::data::{Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::effects::column_extremes;
use crate::families::family::{Family, Fault};
use crate::families::mean_link::{Intercept, MeanLink};
use crate::families::univariate::{Estimate, Univariate, checked, links, range, tails_anywhere};
use crate::families::update::{NO_DATA, Update, is_narrow_by_chance, slope_of_log};
use crate::numerics::{Tails, for_batches};
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::Random;
use crate::scoring;

#[derive(Debug)]
pub(crate) struct Regression<D> {
    predictor: Predictor,
    /// Each state's distribution at the centres, with one trial unless their number is fixed.
    at_centres: Vec<D>,
    state_names: Vec<String>,
    /// For counts. Where η varies, only the [unmoved](Univariate::unmoved) terms of the log-densities are looked up.
    tables: Option<CountTables>,
}

/// The statistics of one state.
struct Sums<T> {
    /// The total weight, and the weighted sum of η.
    totals: T,
    /// The family's terms, and then the derivative in each of its keys if that [differs by step](slope_count).
    terms: T,
    scoring: T,
}

/// How many derivatives are summed step by step: none if the family gives its [`Univariate::slope_in_eta`].
#[inline(always)]
fn slope_count<D: Univariate>(cell: &D) -> usize {
    if cell.slope_in_eta(&D::Sums::default()).is_some() { 0 } else { D::KEYS.len() }
}

/// The numbers that a step adds to the statistics: the derivative in η, its information, and then [`Sums::terms`].
#[inline(always)]
fn row_count<D: Univariate>(cell: &D) -> usize {
    2 + term_count::<D>() + slope_count(cell)
}

impl<D: Univariate> Regression<D> {
    fn layout(&self) -> [usize; 3] {
        [2, row_count(&self.at_centres[0]) - 2, scoring::length(self.predictor.effects.count())]
    }

    fn stride(&self) -> usize {
        self.layout().iter().sum()
    }

    fn sums<'a>(&self, mut rest: &'a [f64]) -> Sums<&'a [f64]> {
        let [totals, terms, scoring] = self.layout().map(|size| rest.split_off(..size).unwrap_or_default());
        Sums { totals, terms, scoring }
    }

    fn sums_mut<'a>(&self, mut rest: &'a mut [f64]) -> Sums<&'a mut [f64]> {
        let [totals, terms, scoring] = self.layout().map(|size| rest.split_off_mut(..size).unwrap_or_default());
        Sums { totals, terms, scoring }
    }

    /// A state's distribution under η, unless that is out of range. Leaves its parameters in `parameters`.
    #[inline(never)]
    fn rebuilt(&self, state: usize, eta: f64, trials: f64, parameters: &mut Vec<f64>) -> Option<D> {
        self.predictor.parameters_at(state, eta, trials, parameters);
        D::new(parameters).ok()
    }

    fn moved(&self, state: usize, eta: f64) -> Option<D> {
        self.rebuilt(state, eta, self.predictor.usual_trials(), &mut Vec::new())
    }

    /// A state's distribution for one row, unless a covariate is missing or takes it out of range.
    fn for_row(&self, state: usize, row: &[f64]) -> Option<D> {
        D::new(&self.predictor.parameters_for_row(state, row)?).ok()
    }

    fn maximise_state(&self, state: usize, sums: &Sums<&[f64]>, average_spread: f64, update: &mut Update<'_>) {
        let weight = sums.totals[0];
        // The family judges its floor where the data are, which may be far from the centres.
        let usual_eta = sums.totals[1] / weight;
        let Some(cell) = self.moved(state, usual_eta) else { return };
        let spread = cell.spread().unwrap_or(f64::INFINITY);
        if is_narrow_by_chance(weight, self.predictor.effects.count(), spread, average_spread) {
            update.collapse(state, 0);
        }
        cell.maximise(averages::<D>(sums.terms, weight), &mut Estimate { update, state, column: 0, weight, spread });
        self.predictor.score(state, sums.scoring, usual_eta, update);
    }
}

impl<D: Univariate> Family for Regression<D> {
    fn name() -> &'static str {
        D::NAME
    }

    fn keys() -> &'static [&'static str] {
        D::KEYS
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let (key, link) = D::MEAN.ok_or_else(|| reader.error("effects", None, "this family has no mean to move"))?;
        let predictor = Predictor::read(reader, D::NAME, D::KEYS, (key, link), D::DOMAIN, D::HAS_TRIALS)?;
        let mut at_centres = Vec::new();
        let mut parameters = Vec::new();
        for state in 0..reader.states() {
            predictor.parameters_at(state, 0.0, predictor.usual_trials(), &mut parameters);
            at_centres.push(checked::<D>(reader, state, &parameters)?);
        }
        let tables = CountTables::new::<D>(reader.states(), row_count(&at_centres[0]), 1);
        Ok(Self { predictor, at_centres, state_names: reader.states.to_vec(), tables })
    }

    fn width(&self) -> usize {
        1
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Numbers(D::DOMAIN)
    }

    fn covariates(&self) -> &[String] {
        &self.predictor.covariates
    }

    fn intercepts(&self) -> Vec<Intercept> {
        D::MEAN.map(|(key, link)| Intercept::of_mean(D::KEYS[key], link)).into_iter().collect()
    }

    /// The first value whose distribution its covariates take out of range, or so far away that its density overflows.
    fn fault_in_whole(&self, sequence: Sequence<'_>) -> Option<Fault> {
        let is_safe = |cell: Option<D>, [least, most]: [f64; 2]| {
            cell.is_some_and(|cell| cell.safe_range().is_none_or(|[low, high]| low <= least && most <= high))
        };
        let lowest = D::DOMAIN.support()[0];
        let values = column_extremes(sequence, 0, lowest);
        let mut bounds = self.predictor.eta_bounds(sequence).into_iter().enumerate();
        if bounds.all(|(state, etas)| etas.iter().all(|&eta| is_safe(self.moved(state, eta), values))) {
            return None;
        }
        (0..sequence.steps()).find_map(|step| {
            let row: Vec<f64> = (0..sequence.width()).map(|column| sequence.strided(column).get(step)).collect();
            let is_out = |&state: &usize| !is_safe(self.for_row(state, &row), [row[0]; 2]);
            let has_density = row[0] >= lowest && self.predictor.has_eta(&row);
            let state = &self.state_names[(0..self.at_centres.len()).take_while(|_| has_density).find(is_out)?];
            let problem = format!("its covariates take the {} of state {state:?} out of the range of numbers", D::NAME);
            Some(Fault { step, column: 0, cause: format!("{problem}; correct it or leave it out") })
        })
    }

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        self.predictor.first_fault(sequence)
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        self.tables.iter().for_each(|tables| tables.expect(sequence.steps()));
        self.block_log_densities(&self.predictor.block(sequence.slice(steps)), logs, scratch);
    }

    fn is_bounded(&self) -> bool {
        self.at_centres.iter().all(|cell| cell.safe_range().is_some())
    }

    fn mean(&self, state: usize, _: usize) -> Option<f64> {
        self.at_centres[state].mean()
    }

    fn variance(&self, state: usize, _: usize) -> Option<f64> {
        self.at_centres[state].variance()
    }

    fn spread(&self, state: usize, _: usize) -> Option<f64> {
        self.at_centres[state].spread()
    }

    fn conditional_mean(&self, state: usize, _: usize, _: &[f64], row: &[f64]) -> Option<f64> {
        self.for_row(state, row)?.mean()
    }

    fn tails(&self, state: usize, _: usize, _: &[f64], row: &[f64]) -> Option<Tails> {
        tails_anywhere(&self.for_row(state, row)?, row[0])
    }

    fn sample(&self, state: usize, _: &[f64], random: &mut Random, row: &mut [f64]) {
        row[0] = self.for_row(state, row).map_or(f64::NAN, |cell| cell.sample(random));
    }

    fn statistics(&self) -> usize {
        self.predictor.states() * self.stride()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let sequence = sequence.slice(steps);
        let states = self.at_centres.len();
        let (weights, scratch) = grown_rows(scratch, states + 4 + row_count(&self.at_centres[0])).split_at_mut(states);
        for_batches(posteriors, weights, &mut |batch, weights| {
            self.accumulate_batch(&self.predictor.block(sequence.slice(batch)), weights, statistics, scratch);
        });
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let all: Vec<Sums<&[f64]>> = statistics.chunks_exact(self.stride()).map(|sums| self.sums(sums)).collect();
        let with_data = || all.iter().enumerate().filter(|(_, sums)| sums.totals[0] >= NO_DATA);
        let weighted_spread = |(state, sums): (usize, &Sums<&[f64]>)| {
            Some(sums.totals[0] * self.moved(state, sums.totals[1] / sums.totals[0])?.spread()?)
        };
        let total: f64 = with_data().map(|(_, sums)| sums.totals[0]).sum();
        let average_spread = with_data().filter_map(weighted_spread).sum::<f64>() / total;
        with_data().for_each(|(state, sums)| self.maximise_state(state, sums, average_spread, update));
    }

    fn may_overshoot(&self) -> bool {
        true
    }

    fn links(&self) -> Vec<KeyLink> {
        let effects = self.predictor.effects.keys.iter().map(|key| KeyLink::new(key.clone(), Link::Identity));
        links::<D>().into_iter().chain(effects).collect()
    }

    fn range(&self, key: &str) -> [f64; 2] {
        range::<D>(key)
    }

    fn gradient(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        let (mean_key, link) = self.predictor.mean;
        let mut arrays = vec![Vec::new(); D::KEYS.len() + self.predictor.effects.count()];
        for (state, statistics) in statistics.chunks_exact(self.stride()).enumerate() {
            let sums = self.sums(statistics);
            let (terms, slopes) = sums.terms.split_at(term_count::<D>());
            let mut slopes = slopes.to_vec();
            if slopes.is_empty() {
                let averages = self.at_centres[state].gradient(averages::<D>(terms, sums.totals[0]))?;
                slopes.extend(averages.iter().map(|average| average * sums.totals[0]));
            }
            slopes[mean_key] = slope_of_log(sums.scoring[0], link.slope(self.predictor.intercept(state)));
            slopes.extend(&sums.scoring[1..]);
            arrays.iter_mut().zip(slopes).for_each(|(array, slope)| array.push(slope));
        }
        Some(arrays)
    }

    fn unit(&self, key: &str, state: usize, _: usize, columns: &[Summary]) -> Option<f64> {
        let effects = &self.predictor.effects;
        let covariate = effects.keys.iter().position(|known| known == key)?;
        let in_eta = if self.predictor.mean.1 == MeanLink::Add { self.spread(state, 0)?.sqrt() } else { 1.0 };
        Some(in_eta / columns[1 + covariate].distance_from(effects.centres[covariate]))
    }
}
