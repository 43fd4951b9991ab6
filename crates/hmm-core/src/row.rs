//! Rows outside a kernel: how checkpoints are kept, and how one kernel hands over to another.

use serde::{Deserialize, Serialize};

use crate::Sum;

/// Rows agree when the logs of their ratios lie this close together.
const SEAM_TOLERANCE: f64 = 1e-13;

/// Whether a row holds probabilities or their logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Form {
    #[default]
    Linear,
    Log,
}

/// One number per state, up to a common factor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    pub form: Form,
    pub values: Vec<f64>,
    /// What rounding dropped from each log. Usually empty.
    pub residues: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowView<'a> {
    pub form: Form,
    pub values: &'a [f64],
    pub residues: &'a [f64],
}

impl Row {
    pub fn new(form: Form, values: Vec<f64>) -> Self {
        Self { form, values, residues: Vec::new() }
    }

    /// Whether a row from outside can be given to a kernel.
    pub fn fits(&self, states: usize) -> bool {
        let floor = if self.form == Form::Linear { 0.0 } else { f64::NEG_INFINITY };
        self.values.len() == states
            && [0, states].contains(&self.residues.len())
            && self.values.iter().all(|value| (floor..f64::INFINITY).contains(value))
            && self.residues.iter().all(|residue| residue.is_finite())
    }

    /// Overwrites this row, in its own memory.
    pub fn assign(&mut self, other: RowView<'_>) {
        self.form = other.form;
        other.values.clone_into(&mut self.values);
        other.residues.clone_into(&mut self.residues);
    }

    #[inline]
    pub fn view(&self) -> RowView<'_> {
        RowView { form: self.form, values: &self.values, residues: &self.residues }
    }
}

/// The largest log, or 0 if all are −∞, so that it can always be subtracted.
#[inline(always)]
pub(crate) fn centre(logs: impl Iterator<Item = f64>) -> f64 {
    let top = logs.fold(f64::NEG_INFINITY, |top, log| if log > top { log } else { top });
    if top == f64::NEG_INFINITY { 0.0 } else { top }
}

/// A log in two parts, which keeps small differences between huge values.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct LongLog(pub f64, pub f64);

impl LongLog {
    /// `self − other`, for a finite `other`.
    #[inline]
    pub fn minus(self, other: LongLog) -> f64 {
        (self.0 - other.0) + (self.1 - other.1)
    }

    #[inline]
    pub fn plus(self, log: f64) -> LongLog {
        let [rounded, residue] = [self.0, log, self.1].into_iter().collect::<Sum>().parts();
        let [rounded, residue] = [rounded, residue].into_iter().collect::<Sum>().parts();
        LongLog(rounded, residue)
    }

    /// The largest, unless all are −∞.
    pub fn top(logs: impl Iterator<Item = LongLog>) -> Option<LongLog> {
        logs.filter(|log| log.0 > f64::NEG_INFINITY).reduce(|top, log| if log > top { log } else { top })
    }

    /// log Σ exp.
    pub fn total(logs: impl Iterator<Item = LongLog> + Clone) -> Sum {
        let Some(top) = Self::top(logs.clone()) else { return [f64::NEG_INFINITY].into_iter().collect() };
        [top.0, top.1, libm::log(logs.map(|log| libm::exp(log.minus(top))).sum())].into_iter().collect()
    }
}

impl<'a> RowView<'a> {
    #[inline]
    pub fn log(&self, state: usize) -> LongLog {
        match self.form {
            Form::Linear => LongLog(libm::log(self.values[state]), 0.0),
            Form::Log => LongLog(self.values[state], self.residues.get(state).copied().unwrap_or(0.0)),
        }
    }

    pub fn logs(self) -> impl Iterator<Item = LongLog> + Clone + 'a {
        (0..self.values.len()).map(move |state| self.log(state))
    }

    pub fn to_row(self) -> Row {
        Row { form: self.form, values: self.values.to_vec(), residues: self.residues.to_vec() }
    }

    /// The log of the sum of the probabilities.
    #[inline]
    pub fn log_mass(&self) -> f64 {
        if self.form == Form::Linear {
            libm::log(self.values.iter().sum())
        } else {
            LongLog::total(self.logs()).value()
        }
    }

    /// Writes the probabilities of a row that is not dead, so that they sum to 1.
    #[inline]
    pub fn normalise(&self, out: &mut [f64]) {
        if self.form == Form::Linear {
            out.copy_from_slice(self.values);
        } else if let Some(top) = LongLog::top(self.logs()) {
            out.iter_mut().zip(self.logs()).for_each(|(share, log)| *share = libm::exp(log.minus(top)));
        }
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|share| *share /= total);
    }

    /// Whether every state has probability zero.
    #[inline]
    pub fn is_dead(&self) -> bool {
        let zero = if self.form == Form::Linear { 0.0 } else { f64::NEG_INFINITY };
        self.values.iter().all(|&value| value == zero)
    }

    /// The log of `self / other`, if the rows are proportional and have the same zeros.
    ///
    /// The spread of the ratios is Hilbert's projective distance, which a step never widens.
    pub fn log_ratio(&self, other: &RowView<'_>) -> Option<f64> {
        let linear = (self.form, other.form) == (Form::Linear, Form::Linear);
        let zero = if linear { 0.0 } else { f64::NEG_INFINITY };
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for state in 0..self.values.len() {
            let (ours, theirs, ratio) = if linear {
                (self.values[state], other.values[state], self.values[state] / other.values[state])
            } else {
                let (ours, theirs) = (self.log(state), other.log(state));
                (ours.0, theirs.0, ours.minus(theirs))
            };
            match (ours == zero, theirs == zero) {
                (true, true) => {}
                (false, false) => (low, high) = (low.min(ratio), high.max(ratio)),
                _ => return None,
            }
        }
        if low > high {
            return Some(0.0);
        }
        let (spread, ratio) = if linear { (high / low - 1.0, libm::log(low)) } else { (high - low, low) };
        (spread <= SEAM_TOLERANCE).then_some(ratio)
    }
}
