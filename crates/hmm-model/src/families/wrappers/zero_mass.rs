//! A point mass at zero, on top of any family of one numeric column.
//!
//! With probability z the value is 0, and otherwise it comes from the family. Counts can be 0 in both ways, as in the
//! zero-inflated Poisson. Under a density, a 0 always comes from the point mass.

use std::ops::Range;
use std::sync::Arc;

use libm::{exp, log, log1p};
use rand::RngExt;

use crate::data::{Column, Domain, Kind, Sequence, Summary};
use crate::error::{Result, shown};
use crate::families::family::{Family, Fault};
use crate::families::mean_link::MeanLink;
use crate::families::update::{Update, slope_in_probability};
use crate::numerics::{Tails, log_add};
use crate::parameters::{KeyLink, Link, Parameters, Reader};
use crate::random::Random;

/// The statistics are the weight on the point mass and off it, state by state, and then the family's own.
#[derive(Debug)]
pub(crate) struct ZeroMass {
    family: Arc<dyn Family>,
    domain: Domain,
    zeros: Vec<f64>,
}

impl ZeroMass {
    pub(crate) fn over(family: Arc<dyn Family>, reader: &mut Reader<'_>) -> Result<Self> {
        let refuse = |cause: &str| Err(reader.error("zeros", None, cause));
        let Kind::Numbers(domain) = family.kind(0) else {
            return refuse("symbols have no zero; leave this key out of a categorical part");
        };
        if family.width() > 1 {
            return refuse("a part with zeros reads one column; give each column a part of its own");
        }
        if family.look_back() > 0 {
            return refuse("zeros and an autoregression's order cannot be combined; leave one of them out");
        }
        let zeros = reader.numbers("zeros", &[(1, "columns")])?;
        if let Some(state) = zeros.iter().position(|zero| !(0.0..=1.0).contains(zero)) {
            let cause = format!("each must be from 0 to 1, not {}", shown(zeros[state]));
            return Err(reader.error("zeros", Some(state), cause));
        }
        Ok(Self { family, domain, zeros })
    }

    /// Calls `work` with the columns as the family is to see them: under a density, the zeros are missing.
    fn for_family<T>(&self, sequence: Sequence<'_>, work: impl FnOnce(Sequence<'_>) -> T) -> T {
        if self.domain.is_whole() {
            return work(sequence);
        }
        let masked: Vec<f64> = sequence.values(0).map(|value| if value == 0.0 { f64::NAN } else { value }).collect();
        let covariates = (1..sequence.width()).map(|column| sequence.column(column));
        let columns: Vec<Column<'_>> = [Column::Numbers(&masked)].into_iter().chain(covariates).collect();
        work((&columns).into())
    }

    /// The log of the probability that the family itself gives a 0, from its log-density there.
    fn zero_from_family(&self, state: usize, log_density: f64) -> f64 {
        if self.domain.is_whole() { log1p(-self.zeros[state]) + log_density } else { f64::NEG_INFINITY }
    }

    fn split<'a>(&self, statistics: &'a [f64]) -> (&'a [[f64; 2]], &'a [f64]) {
        let (own, family) = statistics.split_at(2 * self.zeros.len());
        (own.as_chunks().0, family)
    }
}

impl Family for ZeroMass {
    fn name() -> &'static str {
        "zeros"
    }

    fn keys() -> &'static [&'static str] {
        &["zeros"]
    }

    fn read(reader: &mut Reader<'_>) -> Result<Self> {
        Err(reader.error("zeros", None, "a point mass needs a family to lie on"))
    }

    fn width(&self) -> usize {
        1
    }

    fn kind(&self, _: usize) -> Kind<'_> {
        Kind::Numbers(self.domain.with_zero())
    }

    fn covariates(&self) -> &[String] {
        self.family.covariates()
    }

    fn intercept(&self) -> Option<(&'static str, MeanLink)> {
        self.family.intercept()
    }

    fn first_fault(&self, sequence: Sequence<'_>) -> Option<Fault> {
        self.for_family(sequence, |own| self.family.first_fault(own))
    }

    fn log_densities(&self, sequence: Sequence<'_>, steps: Range<usize>, logs: &mut [f64], scratch: &mut Vec<f64>) {
        let block = sequence.slice(steps);
        self.for_family(block, |own| self.family.log_densities(own, 0..block.steps(), logs, scratch));
        for (state, logs) in logs.chunks_exact_mut(block.steps()).enumerate() {
            let on_mass = log(self.zeros[state]);
            let off_mass = log1p(-self.zeros[state]);
            for (log, &value) in logs.iter_mut().zip(block.numbers(0)).filter(|(_, value)| !value.is_nan()) {
                *log =
                    if value == 0.0 { log_add(on_mass, self.zero_from_family(state, *log)) } else { *log + off_mass };
            }
        }
    }

    fn is_bounded(&self) -> bool {
        self.family.is_bounded()
    }

    fn mean(&self, state: usize, column: usize) -> Option<f64> {
        Some((1.0 - self.zeros[state]) * self.family.mean(state, column)?)
    }

    fn spread(&self, state: usize, column: usize) -> Option<f64> {
        self.family.spread(state, column)
    }

    fn conditional_mean(&self, state: usize, column: usize, earlier: &[f64], row: &[f64]) -> Option<f64> {
        Some((1.0 - self.zeros[state]) * self.family.conditional_mean(state, column, earlier, row)?)
    }

    fn tails(&self, state: usize, column: usize, earlier: &[f64], row: &[f64]) -> Option<Tails> {
        let side = |holds: bool| if holds { 0.0 } else { f64::NEG_INFINITY };
        let mass = Tails { below: side(row[0] > 0.0), at: side(row[0] == 0.0), above: side(row[0] < 0.0) };
        let zero = self.zeros[state];
        Some(Tails::mixed(&[(log(zero), mass), (log1p(-zero), self.family.tails(state, column, earlier, row)?)]))
    }

    fn sample(&self, state: usize, earlier: &[f64], random: &mut Random, row: &mut [f64]) {
        if random.random_bool(self.zeros[state]) {
            row[0] = 0.0;
        } else {
            self.family.sample(state, earlier, random, row);
        }
    }

    fn guess(reader: &mut Reader<'_>, _: &[Summary]) -> Result<Parameters> {
        Ok(reader.given().with("zeros", reader.in_every_state(&[1], &[0.2])))
    }

    fn statistics(&self) -> usize {
        2 * self.zeros.len() + self.family.statistics()
    }

    fn accumulate(
        &self,
        sequence: Sequence<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        statistics: &mut [f64],
        scratch: &mut Vec<f64>,
    ) {
        let block = sequence.slice(steps);
        let states = self.zeros.len();
        let (own, family) = statistics.split_at_mut(2 * states);
        let mut logs = vec![0.0; posteriors.len()];
        if self.domain.is_whole() {
            self.family.log_densities(block, 0..block.steps(), &mut logs, scratch);
        }
        let mut weights = posteriors.to_vec();
        for (step, &value) in block.numbers(0).iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            for (state, &zero) in self.zeros.iter().enumerate() {
                let weight = &mut weights[step * states + state];
                if value == 0.0 {
                    let otherwise = exp(self.zero_from_family(state, logs[state * block.steps() + step]));
                    let total = (zero + otherwise).max(f64::MIN_POSITIVE);
                    own[2 * state] += *weight * zero / total;
                    *weight *= otherwise / total;
                }
                own[2 * state + 1] += *weight;
            }
        }
        self.for_family(block, |own| self.family.accumulate(own, 0..block.steps(), &weights, family, scratch));
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update<'_>) {
        let (own, family) = self.split(statistics);
        let smoothing = update.smoothing();
        for (state, counts) in own.iter().enumerate() {
            let Some([zero]) = update.row("zeros", state) else { continue };
            *zero = smoothing.probability(*counts, *zero);
        }
        self.family.maximise(family, update);
    }

    fn may_overshoot(&self) -> bool {
        self.family.may_overshoot()
    }

    fn links(&self) -> Vec<KeyLink> {
        let mut links = self.family.links();
        links.push(KeyLink::new("zeros", Link::Logit));
        links
    }

    fn range(&self, key: &str) -> [f64; 2] {
        self.family.range(key)
    }

    fn gradient(&self, statistics: &[f64]) -> Option<Vec<Vec<f64>>> {
        let (own, family) = self.split(statistics);
        let mut arrays = self.family.gradient(family)?;
        arrays.push(own.iter().zip(&self.zeros).map(|(&counts, &zero)| slope_in_probability(counts, zero)).collect());
        Some(arrays)
    }

    fn unit(&self, key: &str, state: usize, index: usize, columns: &[Summary]) -> Option<f64> {
        self.family.unit(key, state, index, columns)
    }

    fn perturb(&self, random: &mut Random, update: &mut Update<'_>) {
        self.family.perturb(random, update);
    }
}
