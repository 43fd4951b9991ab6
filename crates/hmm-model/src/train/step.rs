//! The M-step: from sums to the next model.

use hmm_core::{Chain, Transitions};

use super::data::Sums;
use super::fixed::Fixed;
use super::stationary_step;
use crate::builder::check_parts;
use crate::emission::Part;
use crate::error::Result;
use crate::model::Model;
use crate::summary::Summary;
use crate::update::{NO_DATA, Smoothing, Update};

/// A state, and the column of the model in which it has collapsed.
pub(super) type Collapse = Option<(usize, usize)>;

/// How parameters are estimated.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub fixed: &'a Fixed,
    pub smoothing: Smoothing,
    pub columns: &'a [Summary],
    /// The least that a transition's count may dwindle to, unless it is zero.
    pub least_count: f64,
}

impl Rules<'_> {
    pub fn maximise(&self, model: &Model, sums: &Sums) -> Result<(Model, Collapse)> {
        let (parts, collapse) =
            self.update_parts(model, |index, part, update| part.family.maximise(&sums.parts[index], update))?;
        Ok((Model::assemble(model.names.clone(), self.chain(model, sums)?, model.stationary, parts), collapse))
    }

    /// Lets `change` work on each part's parameters, and checks the result as a model file is checked.
    pub fn update_parts(
        &self,
        model: &Model,
        mut change: impl FnMut(usize, &Part, &mut Update<'_>),
    ) -> Result<(Vec<Part>, Collapse)> {
        let (mut emissions, mut collapse) = (Vec::new(), None);
        for (index, part) in model.parts.iter().enumerate() {
            let mut emission = part.to_emission();
            let mut update = Update {
                parameters: &mut emission.parameters,
                is_free: &|key, state| self.fixed.is_free(Some(index), key, state),
                columns: &self.columns[part.span.clone()],
                smoothing: self.smoothing,
                collapsed: None,
            };
            change(index, part, &mut update);
            collapse = collapse.or(update.collapsed.map(|(state, column)| (state, part.span.start + column)));
            emissions.push(emission);
        }
        Ok((check_parts(emissions, model.states(), &mut Vec::new())?, collapse))
    }

    fn chain(&self, model: &Model, sums: &Sums) -> Result<Chain> {
        let (old, states) = (model.chain.transitions(), model.states().len());
        let mut end = model.chain.end().map(<[f64]>::to_vec);
        let (mut weights, mut counts) = (Vec::with_capacity(old.edge_count()), Vec::new());
        for state in 0..states {
            let (first, row) = (weights.len(), old.outgoing(state).weights);
            counts.clear();
            let kept = |&count: &f64| if count > 0.0 { count.max(self.least_count) } else { 0.0 };
            counts.extend(sums.edges[first..first + row.len()].iter().map(kept));
            counts.extend(end.as_ref().map(|_| sums.end[state]));
            weights.extend(row.iter().copied().chain(end.as_ref().map(|end| end[state])));
            let key = |at: usize| if at < row.len() { "transitions" } else { "end" };
            self.distribute(&counts, &mut weights[first..], |at| self.fixed.is_free(None, key(at), state));
            if let Some(end) = &mut end {
                end[state] = weights.pop().unwrap_or_default();
            }
        }
        if model.stationary {
            weights = stationary_step::improve(self, model, sums, weights);
        }
        let transitions = reweighted(old, &weights)?;
        let mut start = model.chain.start().to_vec();
        if model.stationary {
            start = crate::stationary::distribution(&transitions, model.states())?;
        } else {
            self.distribute(&sums.start, &mut start, |state| self.fixed.is_free(None, "start", state));
        }
        Ok(Chain::new(&start, transitions, end.as_deref())?)
    }

    /// Shares out, by their counts, the probability that the free entries of a row have between them.
    fn distribute(&self, counts: &[f64], row: &mut [f64], is_free: impl Fn(usize) -> bool) {
        if (0..row.len()).all(&is_free) {
            return self.smoothing.distribute(counts, row);
        }
        let free: Vec<usize> = (0..row.len()).filter(|&at| is_free(at)).collect();
        let (counts, mut shares): (Vec<f64>, Vec<f64>) = free.iter().map(|&at| (counts[at], row[at])).unzip();
        let mass: f64 = shares.iter().sum();
        if counts.iter().sum::<f64>() >= NO_DATA {
            self.smoothing.distribute(&counts, &mut shares);
            free.iter().zip(shares).for_each(|(&at, share)| row[at] = mass * share);
        }
    }
}

/// The same edges with other probabilities.
pub(super) fn reweighted(transitions: &Transitions, weights: &[f64]) -> Result<Transitions> {
    let edges = transitions.edges().zip(weights).map(|((from, to, _), &weight)| (from, to, weight));
    Ok(Transitions::sparse(transitions.states(), edges)?)
}
