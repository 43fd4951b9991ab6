//! A chain's probabilities as one list: for each state in turn its edges, and then its end if the chain has ends.
//!
//! Each state's entries sum to 1, so the M-step and the parameter vector treat them as one distribution.

use std::ops::Range;

use hmm_core::{Chain, Transitions};

use crate::error::Result;
use crate::model::Model;

/// Where each state's entries lie in the list.
pub(super) fn ranges(chain: &Chain) -> Vec<Range<usize>> {
    let mut first = 0;
    let range = |state: usize| {
        let length = chain.transitions().outgoing(state).states.len() + usize::from(chain.end().is_some());
        first += length;
        first - length..first
    };
    (0..chain.states()).map(range).collect()
}

/// The key in the model file of the entry `at`, in a state's `range`.
pub(super) fn key(chain: &Chain, range: &Range<usize>, at: usize) -> &'static str {
    if chain.end().is_some() && at + 1 == range.end { "end" } else { "transitions" }
}

/// The list, from a number for each edge and one for each state's end.
pub(super) fn join(chain: &Chain, edges: &[f64], end: &[f64]) -> Vec<f64> {
    let mut rows = Vec::with_capacity(edges.len() + end.len());
    let mut rest = edges;
    for state in 0..chain.states() {
        rows.extend(rest.split_off(..chain.transitions().outgoing(state).states.len()).unwrap_or_default());
        rows.extend(chain.end().and(end.get(state)));
    }
    rows
}

/// The list of a chain's own probabilities.
pub(super) fn probabilities(chain: &Chain) -> Vec<f64> {
    let edges: Vec<f64> = chain.transitions().edges().map(|edge| edge.2).collect();
    join(chain, &edges, chain.end().unwrap_or_default())
}

/// The model with these probabilities on its edges and ends, and this start unless its own is stationary.
pub(super) fn with_probabilities(model: &Model, start: &[f64], rows: &[f64]) -> Result<Model> {
    with_probabilities_and_timing(model, start, rows, &model.dynamics.timing())
}

/// The same, with another [timing](crate::model::dynamics::Dynamics::timing) too.
pub(super) fn with_probabilities_and_timing(
    model: &Model,
    start: &[f64],
    rows: &[f64],
    timing: &[f64],
) -> Result<Model> {
    let chain = &model.chain;
    let mut edges = Vec::with_capacity(rows.len());
    let mut end = Vec::new();
    for (from, range) in ranges(chain).into_iter().enumerate() {
        let row = &rows[range];
        let targets = chain.transitions().outgoing(from).states;
        edges.extend(targets.iter().zip(row).map(|(&to, &p)| (from, to as usize, p)));
        end.extend(&row[targets.len()..]);
    }
    let transitions = Transitions::sparse(chain.states(), edges)?;
    model.with_chain_and_timing(Chain::new(start, transitions, chain.end().map(|_| &end[..]))?, timing)
}
