//! Rows outside a kernel: how checkpoints are kept, and how one kernel hands over to another.

use super::guard::Limits;
use super::long_log::LongLog;
use super::max_plus::on_grid;

/// Whether a row holds probabilities or their logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// Probabilities.
    #[default]
    Linear,
    /// Their natural logarithms.
    Log,
}

/// One number per state, up to a common factor.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    pub form: Form,
    pub values: Vec<f64>,
    /// What rounding dropped from each log. Empty unless a log is below [`LongLog::DEEP`].
    pub residues: Vec<f64>,
}

/// A borrowed [`Row`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RowView<'a> {
    pub form: Form,
    pub values: &'a [f64],
    pub residues: &'a [f64],
}

impl Row {
    pub fn new(form: Form, values: Vec<f64>) -> Self {
        Self { form, values, residues: Vec::new() }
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

impl<'a> RowView<'a> {
    #[inline]
    fn zero(&self) -> f64 {
        if self.form == Form::Linear { 0.0 } else { f64::NEG_INFINITY }
    }

    #[inline]
    pub fn log(&self, state: usize) -> LongLog {
        match self.form {
            Form::Linear => LongLog::of(libm::log(self.values[state])),
            Form::Log => LongLog { head: self.values[state], tail: self.residues.get(state).copied().unwrap_or(0.0) },
        }
    }

    pub fn logs(self) -> impl Iterator<Item = LongLog> + Clone + 'a {
        (0..self.values.len()).map(move |state| self.log(state))
    }

    /// In a row of Viterbi, the score of a state plus a term, as the kernel that made the row would add them.
    #[inline]
    pub fn score(&self, state: u32, term: f64) -> LongLog {
        if self.residues.is_empty() {
            LongLog::of(self.values[state as usize] + on_grid(term))
        } else {
            self.log(state as usize).plus(LongLog::of(on_grid(term)))
        }
    }

    /// The states whose probability is not zero.
    #[inline]
    pub fn living(self) -> impl Iterator<Item = u32> + 'a {
        let zero = self.zero();
        (0..).zip(self.values).filter(move |(_, value)| **value != zero).map(|(state, _)| state)
    }

    /// Whether every state has probability zero.
    #[inline]
    pub fn is_dead(&self) -> bool {
        self.living().next().is_none()
    }

    /// The log of the sum of the probabilities.
    #[inline]
    pub fn log_mass(&self) -> LongLog {
        match self.form {
            Form::Linear => LongLog::of(libm::log(self.values.iter().sum())),
            Form::Log => LongLog::sum_exp(self.logs()),
        }
    }

    /// Writes the probabilities of a row that is not dead, so that they sum to 1.
    #[inline]
    pub fn normalise(&self, out: &mut [f64]) {
        if self.form == Form::Linear {
            let total: f64 = self.values.iter().sum();
            return out.iter_mut().zip(self.values).for_each(|(share, value)| *share = value / total);
        }
        let top = LongLog::top(self.logs());
        out.iter_mut().zip(self.logs()).for_each(|(share, log)| *share = log.relative_to(top));
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|share| *share /= total);
    }

    /// Sets `shares` to the probability of each listed state times the factor whose log is beside it, up to a constant.
    pub fn shares(self, factors: impl Iterator<Item = (u32, f64)> + Clone, shares: &mut Vec<(u32, f64)>) {
        let logs = factors.map(|(state, log)| (state, self.log(state as usize).plus(LongLog::of(log))));
        let top = LongLog::top(logs.clone().map(|(_, log)| log));
        shares.clear();
        shares.extend(logs.map(|(state, log)| (state, log.relative_to(top))));
    }

    /// The log of `self / other`, if the rows have the same zeros and are proportional within `limits`.
    ///
    /// The spread of the ratios is Hilbert's projective distance, which a step never widens.
    pub fn log_ratio(&self, other: RowView<'_>, limits: Limits) -> Option<f64> {
        if !self.living().eq(other.living()) {
            return None;
        }
        let are_linear = self.form == Form::Linear && other.form == Form::Linear;
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for state in self.living().map(|state| state as usize) {
            let ratio = if are_linear {
                self.values[state] / other.values[state]
            } else {
                self.log(state).minus(other.log(state))
            };
            low = low.min(ratio);
            high = high.max(ratio);
        }
        if low > high {
            Some(0.0)
        } else if are_linear {
            (high / low - 1.0 <= limits.tolerance).then(|| libm::log(low))
        } else {
            (high - low <= limits.tolerance).then_some(low)
        }
    }
}
