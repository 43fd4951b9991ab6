//! The effects of covariates on the moves of a chain.

use std::sync::Arc;

use hmm_core::Transitions;

use super::parameters::{ChainParameter, Layout};
use crate::data::Sequence;
use crate::error::{Result, shown};
use crate::limits;
use crate::parameters::{EFFECTS, Link, Reader};
use crate::scoring::write_design;

/// For each covariate, what one unit of it adds to the log of each move.
#[derive(Clone, Debug)]
pub(crate) struct TransitionEffects {
    names: Arc<[String]>,
    /// The names as keys, `effects.NAME`.
    keys: Arc<[String]>,
    centres: Arc<[f64]>,
    /// `values[covariate][from][to]`.
    values: Vec<f64>,
    /// The moves whose effects are estimated, as `[from][to]`.
    is_used: Vec<bool>,
    states: usize,
}

impl TransitionEffects {
    /// Reads the effects among the chain's keys. There may be none.
    pub fn read(reader: &mut Reader<'_>) -> Result<Self> {
        let names: Vec<String> = reader.parameters.covariates().map(str::to_owned).collect();
        let states = reader.states();
        if names.len() > limits::COVARIATES || names.len() * states * states > limits::CELLS {
            let cause = format!("the limits are {} covariates and {} numbers", limits::COVARIATES, limits::CELLS);
            return Err(reader.error("effects", None, cause));
        }
        let keys: Arc<[String]> = names.iter().map(|name| format!("{EFFECTS}{name}")).collect();
        let mut values = Vec::new();
        for key in keys.iter() {
            let matrix = reader.numbers(key, &[(states, "states")])?;
            if let Some(state) = (0..states).find(|state| matrix[state * (states + 1)] != 0.0) {
                let effect = shown(matrix[state * (states + 1)]);
                let cause = format!("the effect on staying must be 0, not {effect}; subtract it from the whole row");
                return Err(reader.error(key, Some(state), cause));
            }
            values.extend(matrix);
        }
        let centres = names.iter().map(|name| reader.centres.of(name)).collect();
        Ok(Self { names: names.into(), keys, centres, values, is_used: Vec::new(), states })
    }

    /// Marks the effects on these edges as estimated, apart from each state's move to its `reference`.
    pub fn on_edges(mut self, transitions: &Transitions, reference: &dyn Fn(usize) -> Option<usize>) -> Self {
        self.is_used = vec![false; self.states * self.states];
        for (from, to, _) in transitions.edges() {
            self.is_used[from * self.states + to] = reference(from) != Some(to);
        }
        self
    }

    /// Returns these covariates with a new matrix of effects each.
    pub fn with_values(&self, matrices: &[Vec<f64>]) -> Self {
        Self { values: matrices[..self.count()].concat(), ..self.clone() }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// One parameter for each covariate.
    pub fn parameters(&self) -> impl Iterator<Item = ChainParameter<'_>> {
        let matrices = self.keys.iter().zip(self.values.chunks_exact(self.states * self.states));
        matrices.map(|(key, values)| ChainParameter {
            is_used: Some(&self.is_used),
            ..ChainParameter::new(key, Link::Identity, Layout::PerMove, values)
        })
    }

    /// A covariate's effect on a move.
    #[inline]
    pub fn value(&self, covariate: usize, from: usize, to: usize) -> f64 {
        self.values[(covariate * self.states + from) * self.states + to]
    }

    /// Subtracts the centres from some values of the covariates. One that is missing or left off becomes 0.
    pub fn centred(&self, mut covariates: impl Iterator<Item = f64>) -> Vec<f64> {
        let centred = self.centres.iter().map(|centre| covariates.next().map_or(0.0, |value| value - centre));
        centred.map(|value| if value.is_nan() { 0.0 } else { value }).collect()
    }

    /// What the covariates add to the log of a move, given their [centred](Self::centred) values.
    pub fn sum(&self, from: usize, to: usize, centred: &[f64]) -> f64 {
        centred.iter().enumerate().map(|(covariate, value)| self.value(covariate, from, to) * value).sum()
    }

    /// Writes the [design](write_design) of some steps, from a sequence whose first columns are these covariates.
    pub fn write_design(&self, covariates: Sequence<'_>, design: &mut [f64]) {
        if covariates.is_strided() {
            let mut copies = vec![0.0; covariates.width() * covariates.steps()];
            return self.write_design((&covariates.contiguous(&mut copies)).into(), design);
        }
        write_design((0..self.count()).map(|column| covariates.numbers(column)), &self.centres, design);
    }
}
