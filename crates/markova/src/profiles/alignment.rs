//! The nodes of a profile that a domain's letters are aligned to.

use std::ops::RangeInclusive;

use crate::Model;

/// How a domain's letters line up with the nodes of its profile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Alignment {
    /// The first and the last node that it matches, counted from 1.
    pub nodes: RangeInclusive<usize>,
    /// Runs of matches (M), inserted letters (I) and deleted nodes (D), in the order of the nodes.
    pub cigar: String,
}

impl Alignment {
    /// Reads a domain's path. There is no alignment unless its states are named as a profile's are, such as M7 and I7.
    pub(super) fn of_path(model: &Model, states: &[u32]) -> Option<Self> {
        let mut operations = Vec::with_capacity(states.len());
        let mut nodes: Option<RangeInclusive<usize>> = None;
        for &state in states {
            let (kind, node) = model.states()[state as usize].split_at_checked(1)?;
            let node: usize = node.parse().ok().filter(|&node| node <= model.states().len())?;
            match kind {
                "I" => operations.push('I'),
                "M" => {
                    let deleted = nodes.as_ref().map_or(Some(0), |nodes| node.checked_sub(nodes.end() + 1))?;
                    operations.extend(std::iter::repeat_n('D', deleted).chain(['M']));
                    nodes = Some(nodes.map_or(node, |nodes| *nodes.start())..=node);
                }
                _ => return None,
            }
        }
        let cigar = operations.chunk_by(|a, b| a == b).map(|run| format!("{}{}", run.len(), run[0])).collect();
        Some(Self { nodes: nodes?, cigar })
    }
}
