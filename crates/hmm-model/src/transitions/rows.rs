//! A chain's probabilities as one list: for each state in turn its edges, and then its end if the chain has ends.
//!
//! Each state's entries sum to 1, so the M-step and the parameter vector treat them as one distribution.

use std::ops::Range;

use hmm_core::{Chain, Transitions};

use crate::error::Result;

/// Where each state's entries lie in the list.
pub(crate) fn ranges(chain: &Chain) -> Vec<Range<usize>> {
    let mut first = 0;
    let range = |state: usize| {
        let length = chain.transitions().outgoing(state).states.len() + usize::from(chain.end().is_some());
        first += length;
        first - length..first
    };
    (0..chain.states()).map(range).collect()
}

/// The key in the model file of the entry `at`, in a state's `range`.
pub(crate) fn key(chain: &Chain, range: &Range<usize>, at: usize) -> &'static str {
    if chain.end().is_some() && at + 1 == range.end { "end" } else { "transitions" }
}

/// The list, from a number for each edge and one for each state's end.
pub(crate) fn join(chain: &Chain, edges: &[f64], end: &[f64]) -> Vec<f64> {
    let mut rows = Vec::with_capacity(edges.len() + end.len());
    let mut rest = edges;
    for state in 0..chain.states() {
        rows.extend(rest.split_off(..chain.transitions().outgoing(state).states.len()).unwrap_or_default());
        rows.extend(chain.end().and(end.get(state)));
    }
    rows
}

/// The list of a chain's own probabilities.
pub(crate) fn probabilities(chain: &Chain) -> Vec<f64> {
    let edges: Vec<f64> = chain.transitions().edges().map(|edge| edge.2).collect();
    join(chain, &edges, chain.end().unwrap_or_default())
}

/// The list that has the edges of `form`, with the probabilities that another chain gives them.
pub(crate) fn probabilities_on(form: &Chain, chain: &Chain) -> Vec<f64> {
    let probability = |(from, to, _): (usize, usize, f64)| {
        let edges = chain.transitions().outgoing(from);
        edges.states.binary_search(&(to as u32)).map_or(0.0, |at| edges.weights[at])
    };
    join(form, &form.transitions().edges().map(probability).collect::<Vec<_>>(), chain.end().unwrap_or_default())
}

/// A chain with the edges of `chain`, this start, and these `rows` on its edges and ends. Edges of 0 are dropped.
pub(crate) fn with_probabilities(chain: &Chain, start: &[f64], rows: &[f64]) -> Result<Chain> {
    let mut edges = Vec::with_capacity(rows.len());
    let mut end = Vec::new();
    for (from, range) in ranges(chain).into_iter().enumerate() {
        let row = &rows[range];
        let targets = chain.transitions().outgoing(from).states;
        edges.extend(targets.iter().zip(row).map(|(&to, &p)| (from, to as usize, p)));
        end.extend(&row[targets.len()..]);
    }
    Ok(Chain::new(start, Transitions::sparse(chain.states(), edges)?, chain.end().map(|_| &end[..]))?)
}

/// Whether no edge of a chain of several states leads back to an earlier one.
pub(crate) fn is_left_to_right(chain: &Chain) -> bool {
    chain.states() > 1 && chain.transitions().edges().all(|(from, to, _)| to >= from)
}
