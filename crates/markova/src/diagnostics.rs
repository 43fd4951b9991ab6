//! Standard errors and residuals.

use hmm_core::Chain;
use hmm_model::{Domain, Input, Kind};

use crate::{Estimates, Hmm, Model, Planner, Residuals, Result, Sequence, Trainer};

/// The index and the name of each column whose numbers have a distribution. Columns without names are `value`, or
/// `value1`, `value2` and so on. If there is none, the error says that `what` needs one.
pub fn numeric_columns(model: &Model, what: &str) -> Result<Vec<(usize, String)>> {
    let is_numeric = |input: &Input<'_>| matches!(input.kind, Kind::Numbers(domain) if domain != Domain::ALLELE && domain != Domain::LOG);
    let unnamed = |column: usize| if model.width() == 1 { "value".into() } else { format!("value{}", column + 1) };
    let numeric = model.inputs().enumerate().filter(|(_, input)| is_numeric(input));
    let named = |(column, input): (usize, Input<'_>)| (column, input.name.map_or(unnamed(column), str::to_owned));
    let columns: Vec<(usize, String)> = numeric.map(named).collect();
    if columns.is_empty() {
        let problem = format!(
            "{what} need a column of numbers, and the model has none; judge symbols by their predictive probability"
        );
        return Err(hmm_model::Error::Invalid(problem).into());
    }
    Ok(columns)
}

impl Hmm {
    /// The model's parameters with their standard errors and intervals, given the data that it was fitted to.
    pub fn estimates<'a>(&self, sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>) -> Result<Estimates> {
        self.planner().estimates(&Trainer::from_model(self.model().clone()), self.model(), sequences)
    }

    /// The pseudo-residuals of each of the model's columns that holds numbers. If the model is right they are
    /// standard normal. A missing value has NaN.
    pub fn residuals<'a>(&self, sequence: impl Into<Sequence<'a>>, kind: Residuals) -> Result<Vec<Option<Vec<f64>>>> {
        let sequence: Sequence<'a> = sequence.into();
        self.model().bind(sequence)?;
        let hmm = self.exact_for(&[sequence.into()])?;
        Ok(hmm.model().residuals(hmm.plan(), sequence, kind)?)
    }
}

impl Planner {
    /// A model's parameters with their errors, like [`Hmm::estimates`], allowing for the trainer's labels and for what it held fixed.
    pub fn estimates<'a>(
        &self,
        trainer: &Trainer,
        model: &Model,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
    ) -> Result<Estimates> {
        let plan = |chain: &Chain| self.plan(chain);
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        Ok(trainer.estimates(model, &trainer.dataset(sequences, &plan)?)?)
    }
}
