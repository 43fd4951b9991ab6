//! What training gives back.

use std::fmt;

use hmm_core::Activity;

use crate::error::Note;
use crate::model::Model;

/// Why training stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The model is at a maximum: the exact gradient leads to no gain above the tolerance.
    Converged,
    /// The iterations ran out first.
    IterationLimit,
    /// The gradient shows that the model is at no maximum, but no step along it gains.
    Stalled,
    /// A state collapsed onto a few values, where the likelihood has no maximum, and no start did better.
    Degenerate,
    /// The caller [interrupted](crate::Trainer::interrupt) training, and the model is the best so far.
    Interrupted,
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "iteration_limit",
            Self::Stalled => "stalled",
            Self::Degenerate => "degenerate",
            Self::Interrupted => "interrupted",
        })
    }
}

/// How the starts fared. If only one reached the best likelihood, more might find a better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Starts {
    /// How many were made.
    pub tried: usize,
    /// How many were carried to the end.
    pub finished: usize,
    /// How many of those reached the best likelihood among them.
    pub agreed: usize,
    /// How often a further move, such as splitting one state and merging two, then raised it.
    pub improvements: usize,
}

/// A fitted model and the figures to judge it by.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// log P(observations) under the model, summed over the sequences.
    pub log_likelihood: f64,
    /// The number of free parameters. Zeros of the starting model and fixed parameters do not count.
    pub parameters: usize,
    /// The number of steps at which something was observed.
    pub observations: usize,
    /// Why training stopped.
    pub status: Status,
    /// The winning run's log-likelihood at its start and after each iteration. With labels, it is that of the
    /// observations and the labels together.
    pub history: Vec<f64>,
    /// How the starts fared.
    pub starts: Starts,
    /// What deserves a look, such as a constant column or a state without data.
    pub notes: Vec<Note>,
    /// What the backend did in all the runs, including whether its guard fell back to log space.
    pub activity: Activity,
}

/// The figures, the notes and then the model.
impl fmt::Display for Fit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "log-likelihood {:.4}, AIC {:.2}, BIC {:.2}", self.log_likelihood, self.aic(), self.bic())?;
        writeln!(out, "{} parameters, {} observations", self.parameters, self.observations)?;
        writeln!(out, "{} after {} iterations", self.status, self.iterations())?;
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))?;
        write!(out, "\n{}", self.model)
    }
}

impl Fit {
    /// The number of iterations in the winning run.
    pub fn iterations(&self) -> usize {
        self.history.len().saturating_sub(1)
    }

    /// Akaike's criterion: 2 × parameters − 2 × log-likelihood. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameters as f64 - self.log_likelihood)
    }

    /// The Bayesian criterion: log(observations) × parameters − 2 × log-likelihood. Lower is better.
    pub fn bic(&self) -> f64 {
        libm::log(self.observations as f64) * self.parameters as f64 - 2.0 * self.log_likelihood
    }

    /// The fit with the lowest BIC. A degenerate one is chosen only if all are.
    pub fn best(fits: &[Self]) -> Option<&Self> {
        let is_degenerate = |fit: &Self| fit.status == Status::Degenerate;
        fits.iter().min_by(|a, b| is_degenerate(a).cmp(&is_degenerate(b)).then(a.bic().total_cmp(&b.bic())))
    }
}
