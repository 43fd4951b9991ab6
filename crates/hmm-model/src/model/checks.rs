//! Checking a sequence against a model, and saying what is wrong where.

use super::definition::Model;
use super::emission::Part;
use crate::buffer::grown;
use crate::data::{Domain, Kind, Sequence};
use crate::error::{Error, Result};
use crate::families::Fault;

impl Model {
    pub(super) fn check(&self, sequence: &Sequence<'_>) -> Result<()> {
        if self.parts.is_empty() {
            return Err(Error::Invalid("the model has no emissions; add some, or supply log-likelihoods".into()));
        }
        self.check_width(sequence.width())?;
        if sequence.ragged {
            return Err(Error::Invalid("the columns differ in length; give each a value for every step".into()));
        }
        let covariates = self.covariates.iter().map(|_| Kind::Numbers(Domain::COVARIATE));
        for (column, kind) in self.inputs().map(|input| input.kind).chain(covariates).enumerate() {
            if !kind.admits(sequence.column(column)) {
                let (step, cause) = kind.refusal(sequence.column(column));
                return Err(self.refused(Fault { step, column, cause }));
            }
        }
        if let Some(effects) = &self.effects {
            let columns = self.width()..self.width() + effects.count();
            // No move leads into the first step.
            if let Some(fault) = Fault::first_missing(*sequence, columns, &|step| step > 0 || self.stationary) {
                return Err(self.refused(fault));
            }
        }
        for part in self.parts.iter().filter(|part| !part.family.is_bounded()) {
            self.check_densities(part, *sequence)?;
        }
        Ok(())
    }

    fn check_width(&self, given: usize) -> Result<()> {
        let wanted = self.width() + self.covariates.len();
        if given == wanted {
            return Ok(());
        }
        let mut problem = format!("the model reads {wanted} column(s), but the sequence has {given}");
        if !self.covariates.is_empty() {
            problem += &format!("; after the observations, give the covariates {}", self.covariates.join(", "));
        }
        Err(Error::Invalid(problem))
    }

    fn check_densities(&self, part: &Part, sequence: Sequence<'_>) -> Result<()> {
        const STEPS: usize = 256;
        let histories = self.chain().states() / self.histories_sharing(part);
        let mut logs = Vec::new();
        let mut scratch = Vec::new();
        let mut copies = Vec::new();
        for first in (0..sequence.steps()).step_by(STEPS) {
            let steps = STEPS.min(sequence.steps() - first);
            let logs = grown(&mut logs, steps * histories);
            let block = sequence.slice(first.saturating_sub(part.family.look_back())..first + steps);
            let columns = block.contiguous(grown(&mut copies, block.width() * block.steps()));
            let context = block.steps() - steps;
            if let Some(fault) = part.with_columns((&columns).into(), |own| part.family.first_fault(own)) {
                let column = part.all_columns().nth(fault.column).unwrap_or(part.span.start);
                return Err(self.refused(Fault { step: first - context + fault.step, column, ..fault }));
            }
            part.with_columns((&columns).into(), |own| {
                part.family.log_densities(own, context..block.steps(), logs, &mut scratch);
            });
            let unusable = (0..logs.len()).filter(|&at| !(logs[at].abs() <= 1e280 || logs[at] == f64::NEG_INFINITY));
            if let Some(at) = unusable.min_by_key(|at| at % steps) {
                let family = part.name();
                let state = &self.states()[at / steps * self.states().len() / histories];
                let problem = match logs[at] {
                    log if log.is_nan() && !part.covariate_columns.is_empty() => {
                        format!("its covariates take the {family} of state {state:?} out of the range of numbers")
                    }
                    log => format!("its {family} log-density in state {state:?} is {log:e}"),
                };
                let cause = format!("{problem}; correct it or leave it out");
                return Err(self.refused(Fault { step: first + at % steps, column: part.span.start, cause }));
            }
        }
        Ok(())
    }

    /// The error for a fault whose column is among all those of a sequence.
    pub(crate) fn refused(&self, Fault { step, column, cause }: Fault) -> Error {
        let name = self.column_name(column).map(|name| format!("{name:?}"));
        let column = name.or_else(|| (self.width() > 1).then(|| (column + 1).to_string()));
        Error::Observation { position: step + 1, column, cause }
    }
}
