//! Standard errors and 95% intervals, by the delta method from the [observed information](super::information).
//!
//! An interval is symmetric on the scale on which its value is unbounded: the log of a rate, the log-odds of a
//! probability. So it never leaves the value's range.

use std::f64::consts::TAU;
use std::fmt;

use libm::{exp, log, log1p};
use nalgebra::{DMatrix, DVector};

use super::information::{Information, STEP};
use super::quantities::{self, Quantity};
use crate::error::{Error, Note, NoteKind, Result};
use crate::limits;
use crate::model::Model;
use crate::parameters::Link;
use crate::train::constraints::Fixed;
use crate::train::direct::parameter_vector::ParameterVector;
use crate::train::e_step::dataset::{self, Dataset};

/// Φ⁻¹(0.975).
const Z_95: f64 = 1.959_963_984_540_054;
/// A probability this close to 0 or 1 is on the boundary, whatever the data.
const NEGLIGIBLE: f64 = 1e-10;
/// A value with a larger error than this, in logs or log-odds, could be anything.
const HOPELESS: f64 = 30.0;

/// Why a value has no standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caveat {
    /// It is at the end of its range, as a probability of 0 is.
    Boundary,
    /// It was not estimated.
    Fixed,
    /// Other values fit the data as well.
    NotIdentified,
}

impl fmt::Display for Caveat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Boundary => "boundary",
            Self::Fixed => "fixed",
            Self::NotIdentified => "not identified",
        })
    }
}

/// An estimate, and how sure it is. It has either an error and an interval, or a caveat.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Uncertainty {
    /// The value in the model.
    pub estimate: f64,
    /// The standard error, on the same scale.
    pub error: Option<f64>,
    /// The ends of the 95% interval.
    pub interval: Option<[f64; 2]>,
    /// Why there are none.
    pub caveat: Option<Caveat>,
}

/// The scale on which a value is unbounded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scale {
    Identity,
    Angle,
    Log,
    Logit,
    /// The log of the excess over 1.
    AboveOne,
}

impl Scale {
    /// The scale of a value with this link.
    pub fn of(link: Link) -> Self {
        match link {
            Link::Log | Link::Sqrt => Self::Log,
            Link::Logit | Link::Simplex => Self::Logit,
            Link::AboveOne => Self::AboveOne,
            Link::Angle => Self::Angle,
            _ => Self::Identity,
        }
    }

    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Identity | Self::Angle => value,
            Self::Log => log(value),
            Self::Logit => log(value) - log1p(-value),
            Self::AboveOne => log(value - 1.0),
        }
    }

    fn undo(self, value: f64) -> f64 {
        match self {
            Self::Identity | Self::Angle => value,
            Self::Log => exp(value),
            Self::Logit => 1.0 / (1.0 + exp(-value)),
            Self::AboveOne => 1.0 + exp(value),
        }
    }

    /// The derivative of a value in its scaled one.
    fn stretch(self, value: f64) -> f64 {
        match self {
            Self::Identity | Self::Angle => 1.0,
            Self::Log => value,
            Self::Logit => value * (1.0 - value),
            Self::AboveOne => value - 1.0,
        }
    }
}

/// The parameters of a fitted model with their standard errors; see [`Trainer::estimates`](crate::Trainer::estimates).
#[derive(Clone, Debug)]
pub struct Estimates {
    model: Model,
    information: Information,
    /// For each coordinate, the models a small step down and up.
    neighbours: Vec<Option<[Model; 2]>>,
    quantities: Vec<Quantity>,
}

impl Estimates {
    /// Costs two E-steps for each free parameter.
    pub fn new(model: &Model, data: &dyn Dataset, fixed: &Fixed) -> Result<Self> {
        let longest = if model.needs_horizon() { data.summary(model)?.longest } else { 0 };
        let model = &*dataset::exact_for(model, data, longest)?;
        let vector = ParameterVector::new(model, fixed);
        if vector.len() > limits::COEFFICIENTS {
            let problem =
                format!("standard errors are limited to {} parameters, not {}", limits::COEFFICIENTS, vector.len());
            return Err(Error::Invalid(format!("{problem}; hold some fixed")));
        }
        let information = Information::new(&vector, data)?;
        let moved = |at: usize, sign: f64| {
            let mut point = vector.point().to_vec();
            point[at] += sign * STEP * information.coordinates[at].unit;
            vector.model(&point).ok()
        };
        let neighbours = (0..vector.len()).map(|at| Some([moved(at, -1.0)?, moved(at, 1.0)?])).collect();
        let mut estimates = Self { model: model.clone(), information, neighbours, quantities: Vec::new() };

        let mut described = Vec::new();
        let mut scales = Vec::new();
        quantities::visit(model, &mut |_, scale, describe| {
            described.push(describe());
            scales.push(scale);
        });
        let values = estimates.judge(&scales, &|model| {
            let mut values = Vec::new();
            quantities::visit(model, &mut |value, _, _| values.push(value));
            values
        });
        estimates.quantities =
            described.into_iter().zip(values).map(|(quantity, value)| Quantity { value, ..quantity }).collect();
        Ok(estimates)
    }

    /// The chain's parameters, those of each part, and then each state's mean stay and long-run share. All are taken
    /// with the covariates at their centres.
    pub fn quantities(&self) -> &[Quantity] {
        &self.quantities
    }

    /// Any probabilities that follow from the model, such as its transitions at some value of a covariate.
    /// `function` is also called on models close to this one, and must give as many for each.
    pub fn probabilities(&self, function: impl Fn(&Model) -> Vec<f64>) -> Vec<Uncertainty> {
        self.judge(&vec![Scale::Logit; function(&self.model).len()], &function)
    }

    /// A warning if the model is not at a maximum of these data's likelihood, where alone the errors hold.
    pub fn note(&self) -> Option<Note> {
        let text = "the model is not at a maximum of the likelihood of these data, so the errors do not hold; \
                    fit it to them first, with no pseudocount, and with any labels that it had";
        (self.information.shortfall > 0.05 || self.information.is_saddle).then(|| Note::new(NoteKind::Unfinished, text))
    }

    fn judge(&self, scales: &[Scale], function: &dyn Fn(&Model) -> Vec<f64>) -> Vec<Uncertainty> {
        let values = function(&self.model);
        let mut slopes = DMatrix::zeros(self.neighbours.len(), values.len());
        for (at, neighbours) in self.neighbours.iter().enumerate() {
            let Some([down, up]) = neighbours.as_ref().map(|models| models.each_ref().map(function)) else { continue };
            let width = 2.0 * STEP * self.information.coordinates[at].unit;
            for (index, ((down, up), scale)) in down.into_iter().zip(up).zip(scales).enumerate() {
                let change = if up == down { 0.0 } else { scale.apply(up) - scale.apply(down) };
                slopes[(at, index)] =
                    if *scale == Scale::Angle { libm::remainder(change, TAU) } else { change } / width;
            }
        }
        let one = |(index, (&value, &scale)): (usize, (&f64, &Scale))| {
            self.uncertainty(value, scale, slopes.column(index).into())
        };
        values.iter().zip(scales).enumerate().map(one).collect()
    }

    fn uncertainty(&self, estimate: f64, scale: Scale, slopes: DVector<f64>) -> Uncertainty {
        let is_linear = matches!(scale, Scale::Identity | Scale::Angle);
        let is_extreme = matches!(scale, Scale::Logit | Scale::AboveOne) && scale.stretch(estimate) < NEGLIGIBLE;
        let error = match self.information.error_of(&slopes) {
            Err(Caveat::Fixed) if estimate == 0.0 => Err(Caveat::Fixed),
            _ if is_extreme || !estimate.is_finite() => Err(Caveat::Boundary),
            // A probability that is flat in mid-range is not held there by any boundary.
            Err(Caveat::Boundary) if scale == Scale::Logit && scale.stretch(estimate) > 0.02 => {
                Err(Caveat::NotIdentified)
            }
            Ok(error) if !is_linear && error > HOPELESS => Err(Caveat::NotIdentified),
            other => other,
        };
        let end = |error: f64| scale.undo(scale.apply(estimate) + Z_95 * error);
        Uncertainty {
            estimate,
            error: error.ok().map(|error| error * scale.stretch(estimate)),
            interval: error.ok().map(|error| [end(-error), end(error)]),
            caveat: error.err(),
        }
    }
}
