//! Centring the covariates for the length of a fit, without changing any likelihood.
//!
//! A model's parameters are those at the centres. Where a centre is far from the data, as 0 is from a year, they are
//! extrapolations that may not even fit in a float: a rate that doubles each year is 2⁻²⁰²⁰ in the year 0.

use libm::{exp, log};

use super::constraints::Fixed;
use super::e_step::dataset::Dataset;
use crate::data::Summary;
use crate::error::{Note, NoteKind, Result, shown};
use crate::model::builder::check_parts;
use crate::model::{Emission, Model, ModelBuilder, Part};
use crate::numerics::log_sum_exp;
use crate::parameters::EFFECTS;

/// A centre that is within this many standard deviations of its covariate's mean stays where it is.
const NEAR: f64 = 3.0;

/// The covariates whose centres a fit has moved, each with the centre that it was given.
pub(super) struct Centring(Vec<(String, f64)>);

impl Centring {
    /// Returns the model with its distant centres moved to the means of the data's `columns`.
    pub fn new(model: Model, columns: &[Summary], fixed: &Fixed) -> (Model, Self) {
        let mut given = Vec::new();
        let mut means = Vec::new();
        for (covariate, column) in model.covariates().zip(&columns[model.width()..]) {
            let is_distant = (column.mean - covariate.centre).abs() > NEAR * column.spread().sqrt();
            if is_distant && covariate.indicator.is_none() && can_move(&model, covariate.name, fixed) {
                given.push((covariate.name.to_owned(), covariate.centre));
                means.push((covariate.name.to_owned(), column.mean));
            }
        }
        match (!means.is_empty()).then(|| model.centred_at(&means)) {
            Some(Ok(centred)) => (centred, Self(given)),
            _ => (model, Self(Vec::new())),
        }
    }

    /// Moves a fitted model back to the given centres. If its parameters cannot be written there, a note says so.
    pub fn undo(&self, fitted: &mut Model, data: &dyn Dataset) -> Result<Option<Note>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let log_likelihood = data.log_likelihood(fitted)?;
        let is_as_likely = |model: &Model| {
            let tolerance = 1e-12 * log_likelihood.abs().max(1e3);
            data.log_likelihood(model).is_ok_and(|moved| (moved - log_likelihood).abs() <= tolerance)
        };
        if let Some(restored) = fitted.centred_at(&self.0).ok().filter(is_as_likely) {
            *fitted = restored;
            return Ok(None);
        }
        let moved = fitted.covariates().filter(|covariate| self.0.iter().any(|(name, _)| name == covariate.name));
        let centres: Vec<String> =
            moved.map(|covariate| format!("{} = {}", covariate.name, shown(covariate.centre))).collect();
        let text = format!(
            "the parameters are those at the new centres {}, because at the given ones they do not fit in a float",
            centres.join(", ")
        );
        Ok(Some(Note::new(NoteKind::Rescaled, text)))
    }
}

/// Whether a covariate has effects, and a move of its centre keeps the meaning of what is fixed or shared.
fn can_move(model: &Model, covariate: &str, fixed: &Fixed) -> bool {
    let is_free =
        |part: Option<usize>, key: &str| (0..model.states().len()).all(|state| fixed.is_free(part, key, state));
    let effect = format!("{EFFECTS}{covariate}");
    let intercept_can_move = |(index, part): (usize, &Part)| {
        let is_shared = |key: &str| part.parameters().is_shared(key);
        part.family
            .intercept()
            .is_some_and(|(key, _)| is_free(Some(index), key) && (is_shared(&effect) || !is_shared(key)))
    };
    let parts = model.parts.iter().enumerate().filter(|(_, part)| part.parameters().get(&effect).is_some());
    let mut verdicts: Vec<bool> = parts.map(intercept_can_move).collect();
    if model.transition_effects().any(|(name, _)| name == covariate) {
        verdicts.push(is_free(None, "transitions"));
    }
    verdicts.contains(&true) && !verdicts.contains(&false)
}

impl Model {
    /// The model with these centres for the named covariates, and with parameters that make up for the move.
    ///
    /// Fails if a parameter leaves its range. One may also be rounded, as a probability next to 1 is.
    fn centred_at(&self, centres: &[(String, f64)]) -> Result<Self> {
        let distance = |covariate: &str| {
            let moved = centres.iter().find(|(name, _)| name == covariate);
            moved.map_or(0.0, |(_, centre)| centre - self.covariate_keys.centres.of(covariate))
        };
        let emissions = self.parts.iter().map(|part| moved_emission(part, &distance)).collect();
        let parts = check_parts(emissions, self.states(), &mut Vec::new())?;
        let mut builder = self.moved_chain(self.with_parts(parts).to_builder(), &distance);
        for (name, centre) in centres {
            builder = builder.centre(name, *centre);
        }
        builder.build()
    }

    /// Gives the builder the transitions or rates that hold at each covariate's `distance` from its centre.
    fn moved_chain(&self, builder: ModelBuilder, distance: &dyn Fn(&str) -> f64) -> ModelBuilder {
        if self.transition_effects().all(|(name, _)| distance(name) == 0.0) {
            return builder;
        }
        let states = self.states().len();
        let eta = |from: usize, to: usize| -> f64 {
            self.transition_effects().map(|(name, effects)| effects[from * states + to] * distance(name)).sum()
        };
        // An edge that underflowed would be gone for good.
        let positive = |log: f64| exp(log).max(f64::MIN_POSITIVE);
        if let Some(rates) = self.transition_rates() {
            let moved = |&(from, to, rate): &(usize, usize, f64)| (from, to, positive(log(rate) + eta(from, to)));
            return builder.rate_edges(rates.iter().map(moved));
        }
        let mut edges = Vec::new();
        for from in 0..states {
            let row = self.chain.transitions().outgoing(from);
            let targets = row.states.iter().map(|&to| to as usize);
            let logs = targets.clone().zip(row.logs).map(|(to, log)| log + eta(from, to));
            let log_scale = log(row.weights.iter().sum()) - log_sum_exp(logs.clone());
            edges.extend(targets.zip(logs).map(|(to, log)| (from, to, positive(log + log_scale))));
        }
        builder.edges(edges)
    }
}

/// A part's emission with the intercepts that hold at each covariate's `distance` from its centre.
fn moved_emission(part: &Part, distance: &dyn Fn(&str) -> f64) -> Emission {
    let mut emission = part.to_emission();
    if let Some((key, link)) = part.family.intercept()
        && let Some(intercepts) = emission.parameters.numbers_mut(key)
    {
        for (cell, intercept) in intercepts.values.iter_mut().enumerate() {
            let eta = part.effects().map(|(name, effects)| effects.values()[cell] * distance(name)).sum();
            *intercept = link.shift(*intercept, eta);
        }
    }
    emission
}
