//! The results of a batch as one array.

use std::sync::Arc;

use crate::Lattice;

impl Lattice {
    /// The rows of several lattices, one after another. Those of one call are handed over without a copy.
    pub fn join(mut lattices: Vec<Self>) -> Vec<f64> {
        let Some(first) = lattices.first() else { return Vec::new() };
        let follows = |end: usize, lattice: &Self| {
            (Arc::ptr_eq(&lattice.values, &first.values) && lattice.cells.start == end).then_some(lattice.cells.end)
        };
        if lattices.iter().try_fold(0, follows) != Some(first.values.len()) {
            return lattices.iter().flat_map(Self::as_slice).copied().collect();
        }
        lattices.truncate(1);
        Arc::unwrap_or_clone(lattices.remove(0).values)
    }
}
