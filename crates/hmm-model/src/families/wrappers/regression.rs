//! A distribution of one number whose mean follows covariates, as in a generalised linear model.
//!
//! At each step the linear predictor η = Σ effect × (covariate − centre) + log exposure moves one parameter, through
//! the family's [`MeanLink`]. The binomials also take their trials from the step.
//!
//! The M-step is the family's own for the other parameters, and one step of [Fisher scoring](crate::scoring) for
//! the effects.

use std::marker::PhantomData;
use std::ops::Range;

use super::predictor::Predictor;
use crate::data::{Kind, Sequence, Summary};
use crate::error::Result;
use crate::families::family::{Family, Fault};
use crate::families::mean_link::MeanLink;
use crate::families::univariate::{Estimate, Univariate, checked, links, range, tails_anywhere};
use crate::families::update::{NO_DATA, Update, is_narrow_by_chance};
use crate::numerics::Tails;
use crate::parameters::{KeyLink, Link, Reader};
use crate::random::Random;
use crate::scoring;

#[derive(Debug)]
pub(crate) struct Regression<D> {
    predictor: Predictor,
    distribution: PhantomData<D>,
}

/// The statistics of one state.
struct Sums<T> {
    /// The total weight, and the weighted sum of η.
    totals: T,
    /// The family's own terms.
    terms: T,
    /// The derivative in each of the family's keys.
    slopes: T,
    scoring: T,
}

impl<D: Univariate> Regression<D> {
    fn layout(&self) -> [usize; 4] {
        [2, D::Sums::default().as_ref().len(), D::KEYS.len(), scoring::length(self.predictor.effects.count())]
    }

    fn stride(&self) -> usize {
        self.layout().iter().sum()
    }

    fn sums<'a>(&self, mut rest: &'a [f64]) -> Sums<&'a [f64]> {
        let [totals, terms, slopes, scoring] = self.layout().map(|size| rest.split_off(..size).unwrap_or_default());
        Sums { totals, terms, slopes, scoring }
    }

    fn sums_mut<'a>(&self, mut rest: &'a mut [f64]) -> Sums<&'a mut [f64]> {
        let [totals, terms, slopes, scoring] = self.layout().map(|size| rest.split_off_mut(..size).unwrap_or_default());
        Sums { totals, terms, slopes, scoring }
    }

    /// A state's distribution at the centres, and with one trial unless their number is fixed.
    fn at_centres(&self, state: usize) -> Option<D> {
        self.moved(state, 0.0)
    }

    fn moved(&self, state: usize, eta: f64) -> Option<D> {
        let mut parameters = Vec::new();
        self.predictor.parameters_at(state, eta, self.predictor.usual_trials(), &mut parameters);
        D::new(&parameters).ok()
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
        let mut averages = D::Sums::default();
        averages.as_mut().iter_mut().zip(sums.terms).for_each(|(average, sum)| *average = sum / weight);
        cell.maximise(averages, &mut Estimate { update, state, column: 0, weight, spread });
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
        for state in 0..reader.states() {
            let mut parameters = Vec::new();
            predictor.parameters_at(state, 0.0, predictor.usual_trials(), &mut parameters);
            checked::<D>(reader, state, &parameters)?;
        }
        Ok(Self { predictor, distribution: PhantomData })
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

    fn intercept(&self) -> Option<(&'static str, MeanLink)> {
        D::MEAN.map(|(key, link)| (D::KEYS[key], link))
    }

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        self.predictor.first_fault(sequence)
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], shared: &mut Vec<f64>) {
        let block = self.predictor.block(sequence.slice(steps));
        shared.clear();
        shared.extend(block.values.iter().map(|&value| if value.is_nan() { 0.0 } else { D::shared(value) }));
        let mut parameters = Vec::new();
        for (state, logs) in logs.chunks_exact_mut(block.values.len()).enumerate() {
            self.predictor.write_etas(state, &block, logs);
            for (step, log) in logs.iter_mut().enumerate() {
                if !block.is_informative(step) {
                    *log = 0.0;
                    continue;
                }
                self.predictor.parameters_at(state, *log, block.trials[step], &mut parameters);
                *log = D::new(&parameters).map_or(f64::NAN, |cell| cell.log_density(block.values[step], shared[step]));
            }
        }
    }

    fn mean(&self, state: usize, _: usize) -> Option<f64> {
        self.at_centres(state)?.mean()
    }

    fn spread(&self, state: usize, _: usize) -> Option<f64> {
        self.at_centres(state)?.spread()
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
        let count = steps.len();
        let block = self.predictor.block(sequence.slice(steps));
        let (mean_key, link) = self.predictor.mean;
        let mut etas = vec![0.0; count];
        let mut parameters = Vec::new();
        for (state, statistics) in statistics.chunks_exact_mut(self.stride()).enumerate() {
            let sums = self.sums_mut(statistics);
            let mut in_eta = vec![0.0; count];
            let mut information = vec![0.0; count];
            self.predictor.write_etas(state, &block, &mut etas);
            for step in (0..count).filter(|&step| block.is_informative(step)) {
                let weight = posteriors[step * self.predictor.states() + state];
                self.predictor.parameters_at(state, etas[step], block.trials[step], &mut parameters);
                let Some(cell) = (weight > 0.0).then(|| D::new(&parameters).ok()).flatten() else { continue };
                let terms = cell.terms(block.values[step]);
                scoring::add_scaled(sums.totals, weight, &[1.0, etas[step]]);
                scoring::add_scaled(sums.terms, weight, terms.as_ref());
                let Some(slopes) = cell.gradient(terms) else { continue };
                scoring::add_scaled(sums.slopes, weight, &slopes);
                // A rate of 0, or a probability of 0 or 1, stays so under any η.
                let stretch = link.slope(parameters[mean_key]);
                in_eta[step] = if stretch == 0.0 { 0.0 } else { weight * slopes[mean_key] * stretch };
                information[step] = weight * cell.information();
            }
            scoring::accumulate(&block.design, &in_eta, &information, sums.scoring, scratch);
        }
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let all: Vec<Sums<&[f64]>> = statistics.chunks_exact(self.stride()).map(|own| self.sums(own)).collect();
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
            let mut slopes = sums.slopes.to_vec();
            slopes[mean_key] = sums.scoring[0] / link.slope(self.predictor.intercept(state));
            arrays.iter_mut().zip(slopes.iter().chain(&sums.scoring[1..])).for_each(|(own, &slope)| own.push(slope));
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
